"""Where a detector goes wrong: its curves, confusions, calibration and worst mistakes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest

import numpy as np

from partloop.data import boxes
from partloop.data.labels import Annotation, LabelledPhoto
from partloop.data.scores import Analysis, CategoryAnalysis, Mistake, ProbabilityBin, Scores
from partloop.detector.evaluation import Evaluation, precision_curves, ranked_per_photo
from partloop.detector.matching import IGNORED, MATCH_IOU, RIGHT, UNMATCHED, WRONG, BoxTable, box_tables

COCO_SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
_MISTAKES_KEPT = 24
_MISTAKES_EXAMINED = 300


@dataclass(frozen=True, slots=True)
class _Error:
    """A wrong detection, or a missed object with the probability of the detection that fits it, or 0."""

    photo: int
    category: str
    box: boxes.Box
    probability: float


def analyse(evaluation: Evaluation) -> Analysis:
    """The figures and pictures of a report, for the categories that `evaluation` has scored."""
    photos = evaluation.labels.photos
    tables = box_tables(evaluation.detections, photos, evaluation.categories)
    limit = ranked_per_photo(photos)
    wrong: list[_Error] = []
    missed: list[_Error] = []
    for name, table in tables.items():
        wrong += _wrong(name, table, evaluation.thresholds[name])
        missed += _missed(name, table, evaluation.thresholds[name])
    wrong.sort(key=lambda error: -error.probability)
    missed.sort(key=lambda error: (error.probability, -boxes.area(boxes.as_array([error.box]))[0]))
    return Analysis(
        len(photos),
        {name: _category(table, evaluation.categories[name], limit) for name, table in tables.items()},
        _confusion(tables, wrong, missed),
        calibration(tables.values()),
        _worst(photos, wrong, missed),
    )


def calibration(tables: Iterable[BoxTable]) -> list[ProbabilityBin]:
    """The detections in each tenth of probability. The lowest is left out: it would swamp the others."""
    judged = [(table.probabilities, table.verdicts()[0]) for table in tables]
    said, verdicts = map(np.concatenate, zip(*judged, strict=True))
    tenths = np.where(verdicts == IGNORED, 0, np.minimum(np.floor(10 * said), 9))
    return [
        ProbabilityBin(float(said[rows].mean()), float((verdicts[rows] == RIGHT).mean()), int(rows.sum()))
        for tenth in range(1, 10)
        if (rows := tenths == tenth).any()
    ]


def _category(table: BoxTable, scores: Scores, limit: int) -> CategoryAnalysis:
    by_size = {size: precision_curves(table, limit, areas) for size, areas in COCO_SIZES.items()}
    return CategoryAnalysis(
        scores,
        table.objects,
        precision_curves(table, limit)[0][0].round(4).tolist(),
        {size: (float(curves.mean()), objects) for size, (curves, objects) in by_size.items() if objects},
    )


def _wrong(name: str, table: BoxTable, threshold: float) -> list[_Error]:
    rows = (table.scores >= threshold) & (table.verdicts()[0] == WRONG)
    columns = (table.photos[rows], table.boxes[rows], np.nan_to_num(table.probabilities[rows]))
    return [
        _Error(photo, name, tuple(box), probability)
        for photo, box, probability in zip(*(column.tolist() for column in columns), strict=True)
    ]


def _missed(name: str, table: BoxTable, threshold: float) -> list[_Error]:
    matches = table.matches()[0]
    took = matches != UNMATCHED
    found, probabilities = table.ignored.copy(), np.zeros(len(table.ignored))
    found[matches[took & (table.scores >= threshold)]] = True
    probabilities[matches[took]] = np.nan_to_num(table.probabilities[took])
    columns = (table.true_photos[~found], table.true_boxes[~found], probabilities[~found])
    return [
        _Error(photo, name, tuple(box), probability)
        for photo, box, probability in zip(*(column.tolist() for column in columns), strict=True)
    ]


def _confusion(
    tables: Mapping[str, BoxTable], wrong: Sequence[_Error], missed: Sequence[_Error]
) -> list[tuple[str | None, str | None, int]]:
    """Each object and each box counts once. A wrong box that fits a missed object confuses their names."""
    wrong, missed = (sorted(errors, key=lambda error: error.photo) for errors in (wrong, missed))
    unscored = np.zeros(len(wrong), np.float32)
    leftovers = BoxTable.of(
        [(error.photo, np.array([error.box], np.float32), unscored[:1], unscored[:1]) for error in wrong],
        [(error.photo, Annotation(error.category, error.box)) for error in missed],
    )
    counts: Counter[tuple[str | None, str | None]] = Counter()
    counts.update({(name, name): table.objects for name, table in tables.items()})
    counts.subtract((error.category, error.category) for error in missed)
    counts.update((error.category, None) for error in missed)
    for error, row in zip(wrong, leftovers.matches()[0].tolist(), strict=True):
        actual = None if row == UNMATCHED else missed[row].category
        counts[actual, error.category] += 1
        if actual is not None:
            counts[actual, None] -= 1
    return [(actual, said, count) for (actual, said), count in counts.items() if count]


def _worst(
    photos: Sequence[LabelledPhoto], wrong: Sequence[_Error], missed: Sequence[_Error]
) -> list[Mistake]:
    """Takes each kind in turn, so that none crowds out the others, and each photo once."""
    mistakes = [_explained(photos[error.photo], error) for error in wrong[:_MISTAKES_EXAMINED]]
    mistakes += [
        Mistake("missed", photos[error.photo], error.category, error.box, error.probability or None)
        for error in missed[:_MISTAKES_EXAMINED]
    ]
    kinds: dict[str, list[Mistake]] = {}
    for mistake in mistakes:
        kinds.setdefault(mistake.kind, []).append(mistake)
    by_photo: dict[str, Mistake] = {}
    for mistake in filter(None, chain.from_iterable(zip_longest(*kinds.values()))):
        by_photo.setdefault(mistake.photo.name, mistake)
    return [_with_its_labels_only(mistake) for mistake in islice(by_photo.values(), _MISTAKES_KEPT)]


def _explained(photo: LabelledPhoto, error: _Error) -> Mistake:
    mistake = Mistake("false alarm", photo, error.category, error.box, error.probability or None)
    objects = [item for item in photo.annotations if not item.ignore]
    drawn, true = boxes.as_array([error.box]), boxes.as_array([item.box for item in objects])
    overlaps = boxes.iou_matrix(drawn, true)[0]
    own = np.array([item.category == error.category for item in objects], bool)
    if (overlaps[~own] >= MATCH_IOU).any() and not (overlaps[own] >= MATCH_IOU).any():
        return replace(mistake, kind="wrong name", actual=objects[(overlaps * ~own).argmax()].category)
    smaller = np.minimum(boxes.area(drawn), boxes.area(true))
    on_an_object = (boxes.intersection(drawn, true) >= 0.3 * smaller)[own].any()
    return replace(mistake, kind="misplaced") if on_an_object else mistake


def _with_its_labels_only(mistake: Mistake) -> Mistake:
    shown = [
        item for item in mistake.photo.annotations if item.category in (mistake.category, mistake.actual)
    ]
    return replace(mistake, photo=replace(mistake.photo, annotations=shown, checked=None))
