"""Scoring detections against true boxes."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from partloop import _core
from partloop.data import boxes
from partloop.data.labels import LabelledPhoto, Labels
from partloop.data.scores import NO_BOXES, NO_DETECTOR, PaperScores, Scores, mean_scores
from partloop.detector.detections import Detections
from partloop.detector.matching import IGNORED, RIGHT, WRONG, BoxTable, Verdicts, box_tables
from partloop.detector.matching import match as match
from partloop.detector.model import Model, as_model
from partloop.detector.thresholds import Setting
from partloop.errors import PartloopError
from partloop.formats.readable import readable_photos
from partloop.runtime.threads import thread_count

if TYPE_CHECKING:
    from partloop.backbone import FeatureCache

_COCO_DETECTIONS = 100
# Windows below these are costly to rank and add nothing to AP. The second is for an uncalibrated model.
_LOWEST_PROBABILITY = 1e-4
_SCORE_RANGE = 1.25


@dataclass(frozen=True)
class Evaluation:
    mean: Scores
    """The unweighted mean of `categories`."""
    categories: dict[str, Scores]
    unscored: dict[str, str]
    """The other categories of the model or the labels, and why each has no scores."""
    thresholds: dict[str, float]
    labels: Labels = field(repr=False)
    """The photos that were scored."""
    detections: Mapping[str, Detections] = field(repr=False)
    """By photo name, those below the threshold included."""
    unreadable: list[str] = field(default_factory=list)


def evaluate(
    model: Model | str | os.PathLike[str],
    labels: Labels | str | os.PathLike[str],
    *,
    confidence: Setting | None = None,
    threads: int | None = None,
    cache: "FeatureCache | None" = None,
    exact: bool = False,
) -> Evaluation:
    """Scores each of the model's categories that has boxes in `labels`.

    confidence: the lowest probability of a box that counts for precision, recall and F, for all
        categories or by name. By default the model's own thresholds apply.
    cache: where a deep model keeps the photos' features.
    exact: score every window in full.

    Raises PartloopError if the labels have no boxes of any of the model's categories.
    """
    from partloop.formats import as_labels

    model, labels = as_model(model).with_thresholds(confidence=confidence), as_labels(labels, purpose="test")
    thresholds = dict(model.thresholds)
    _scored_categories(thresholds, labels)
    if cache is None and model.features == "deep":
        from partloop.backbone import FeatureCache

        cache = FeatureCache(model.backbone)
    floors = {category.name: _lowest_ranked(category) for category in model.core.categories}
    limit = ranked_per_photo(labels.photos)

    def detect(photo: LabelledPhoto, path: Path) -> tuple[str, Detections]:
        found = model.detect(path, floors, exact=exact, threads=1, top=limit, cache=cache)
        shown = Counter(one.label for one in found if one.score >= thresholds[one.label])
        if limit in shown.values():  # Precision counts every box above the threshold, however many.
            found = model.detect(path, floors, exact=exact, threads=1, cache=cache)
        return photo.name, replace(found, parts=[])

    unreadable: list[str] = []
    found = dict(readable_photos(detect, labels.photos, thread_count(threads), "Evaluating", unreadable))
    readable = Labels(labels.categories, [photo for photo in labels.photos if photo.name in found])
    return replace(score_detections(found, readable, thresholds), unreadable=unreadable)


def score_detections(
    detections: Mapping[str, Detections], labels: Labels, thresholds: Mapping[str, float]
) -> Evaluation:
    """Scores detections, given by photo name, at each category's threshold on the score.

    A photo that was not checked for a category does not count for it. Raises PartloopError if the
    labels have no boxes of any category in `thresholds`.
    """
    scored, unscored = _scored_categories(thresholds, labels)
    limit = ranked_per_photo(labels.photos)
    categories = {
        name: _score_category(table, thresholds[name], limit)
        for name, table in box_tables(detections, labels.photos, scored).items()
    }
    mean = mean_scores(list(categories.values()))
    return Evaluation(mean, categories, unscored, dict(thresholds), labels, detections)


def ranked_per_photo(photos: Sequence[LabelledPhoto]) -> int:
    """How many detections of a category count for AP in each photo: COCO's 100, unless that is too few."""
    counts = (Counter(item.category for item in photo.annotations if not item.ignore) for photo in photos)
    most = max((count for each in counts for count in each.values()), default=0)
    return _COCO_DETECTIONS if most <= _COCO_DETECTIONS else 2 * most


def precision_curves(
    table: BoxTable, limit: int, areas: tuple[float, float] = (0, np.inf)
) -> tuple[NDArray[np.float64], int]:
    """For each of COCO's IoUs, the precision at 101 recalls; and the number of objects.

    areas: only objects with an area in this range count, and only such wrong detections.
    """
    sizes = (boxes.area(boxes.as_array(some)) for some in (table.true_boxes, table.boxes))
    counted, in_range = ((areas[0] <= area) & (area <= areas[1]) for area in sizes)
    verdicts = table.verdicts(_core.COCO_IOUS, counted)
    verdicts[(verdicts == WRONG) & ~in_range] = IGNORED
    verdicts[:, np.arange(len(table.photos)) - np.searchsorted(table.photos, table.photos) >= limit] = IGNORED
    objects = int((counted & ~table.ignored).sum())
    ranked = verdicts[:, np.argsort(-table.scores, kind="stable")]
    curves = [_core.interpolated_precisions(row[row != IGNORED] == RIGHT, objects) for row in ranked]
    return np.array(curves), objects


def _lowest_ranked(category: _core.Category) -> float:
    if not category.slope:
        return category.threshold - _SCORE_RANGE
    return min(category.threshold, category.score_at(_LOWEST_PROBABILITY))


def _scored_categories(thresholds: Mapping[str, float], labels: Labels) -> tuple[list[str], dict[str, str]]:
    boxed = {item.category for photo in labels.photos for item in photo.annotations if not item.ignore}
    if boxed.isdisjoint(thresholds):
        raise PartloopError(
            f"the labels have no boxes of {', '.join(thresholds)}; "
            f"they have {', '.join(sorted(boxed)) or 'none'}"
        )
    unscored = {name: NO_BOXES for name in thresholds if name not in boxed}
    unscored |= {name: NO_DETECTOR for name in labels.categories if name in boxed and name not in thresholds}
    return [name for name in thresholds if name in boxed], unscored


def _score_category(table: BoxTable, threshold: float, limit: int) -> Scores:
    curves, objects = precision_curves(table, limit)
    ap = dict(zip(_core.COCO_IOUS, curves.mean(axis=1).tolist(), strict=True))
    verdicts = table.verdicts()[0]
    shown = (table.scores >= threshold) & (verdicts != IGNORED)
    every_box = _precision_recall_f(verdicts[shown], objects - int((verdicts[shown] == RIGHT).sum()))

    answered, best = np.unique(table.photos[shown], return_index=True)
    unanswered = np.setdiff1d(table.true_photos[~table.ignored], answered)
    paper = PaperScores(*_precision_recall_f(verdicts[shown][best], len(unanswered)))
    return Scores(float(curves.mean()), ap[0.5], ap[0.75], *every_box, paper)


def _precision_recall_f(verdicts: Verdicts, missed: int) -> tuple[float, float, float]:
    right, drawn = int((verdicts == RIGHT).sum()), len(verdicts)
    return right / max(drawn, 1), right / max(right + missed, 1), 2 * right / max(drawn + right + missed, 1)
