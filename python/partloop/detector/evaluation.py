"""Scoring detections against true boxes."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from partloop.data import boxes
from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.detector.detections import Detections
from partloop.detector.model import Model, as_model
from partloop.errors import PartloopError
from partloop.formats.readable import readable_photos
from partloop.runtime.threads import thread_count

if TYPE_CHECKING:
    from partloop.backbone import FeatureCache

log = logging.getLogger(__name__)
MATCH_IOU = 0.5
# Detections a photo and category that count towards AP, beyond twice its true boxes.
_SPARE_DETECTIONS = 10
# A window this far below the threshold is background beyond doubt, and costly to rank.
_SCORE_RANGE = 1.25


@dataclass(frozen=True)
class Scores:
    ap50: float
    """All-point VOC average precision at IoU 0.5."""
    precision: float
    recall: float
    f: float
    """These three are the paper's: one verdict a photo, on its best detection above the threshold."""


@dataclass(frozen=True)
class Evaluation:
    mean: Scores
    categories: dict[str, Scores]
    detections: Mapping[str, Detections] = field(repr=False)
    """By photo name, those below the threshold included."""
    unreadable: list[str] = field(default_factory=list)


def evaluate(
    model: Model | str | os.PathLike[str],
    labels: Labels | str | os.PathLike[str],
    *,
    threads: int | None = None,
    cache: "FeatureCache | None" = None,
    exact: bool = False,
) -> Evaluation:
    """Scores each of the model's categories that has boxes in `labels`."""
    from partloop.formats import as_labels

    model, labels = as_model(model), as_labels(labels)
    thresholds = _with_boxes(model.thresholds, labels)
    for name in model.categories:
        if name not in thresholds:
            log.warning("The labels have no %s boxes, so it is not scored", name)
    if cache is None and model.features == "deep":
        from partloop.backbone import FeatureCache

        cache = FeatureCache(model.backbone)
    # The same for every photo, so that a photo's own labels do not decide what is detected in it.
    top = _SPARE_DETECTIONS + 2 * max(
        len(photo.objects(name)) for photo in labels.photos for name in thresholds
    )

    floor = min(thresholds.values()) - _SCORE_RANGE

    def detect(photo: LabelledPhoto, path: Path) -> tuple[str, Detections]:
        return photo.name, model.detect(path, floor, exact=exact, threads=1, top=top, cache=cache)

    unreadable: list[str] = []
    found = dict(readable_photos(detect, labels.photos, thread_count(threads), "Evaluating", unreadable))
    readable = Labels(labels.categories, [photo for photo in labels.photos if photo.name in found])
    scored = score_detections(found, readable, thresholds)
    return Evaluation(scored.mean, scored.categories, found, unreadable)


def score_detections(
    detections: Mapping[str, Detections], labels: Labels, thresholds: Mapping[str, float]
) -> Evaluation:
    """Scores detections, given by photo name. A photo that was not checked for a category does not count."""
    categories = {
        name: _score_category(detections, labels.photos, name, threshold)
        for name, threshold in _with_boxes(thresholds, labels).items()
    }
    mean = np.mean([astuple(scores) for scores in categories.values()], axis=0)
    return Evaluation(Scores(*mean.tolist()), categories, detections)


def match(found: NDArray[np.float32], truth: Sequence[Annotation]) -> NDArray[np.int8]:
    """For boxes in order of score: 1 if right, 0 if wrong or repeated, -1 if on an ignored region."""
    verdicts = np.zeros(len(found), np.int8)
    if not truth or not len(found):
        return verdicts
    drawn, true = boxes.as_array(found), boxes.as_array([item.box for item in truth])
    ignored = np.array([item.ignore for item in truth])
    inside = boxes.intersection(drawn[:, None], true[ignored]) >= MATCH_IOU * boxes.area(drawn)[:, None]
    verdicts[inside.any(axis=1)] = -1
    overlaps = boxes.iou_matrix(drawn, true) * ~ignored
    for row in np.flatnonzero(overlaps.max(axis=1) >= MATCH_IOU):
        nearest = overlaps[row].argmax()
        if overlaps[row, nearest] >= MATCH_IOU:
            verdicts[row] = 1
            overlaps[:, nearest] = 0
    return verdicts


def _with_boxes(thresholds: Mapping[str, float], labels: Labels) -> dict[str, float]:
    boxed = {item.category for photo in labels.photos for item in photo.annotations if not item.ignore}
    if boxed.isdisjoint(thresholds):
        raise PartloopError(
            f"the labels have no boxes of {', '.join(thresholds)}; "
            f"they have {', '.join(sorted(boxed)) or 'none'}"
        )
    return {name: threshold for name, threshold in thresholds.items() if name in boxed}


def _score_category(
    detections: Mapping[str, Detections], photos: Sequence[LabelledPhoto], category: str, threshold: float
) -> Scores:
    scores, verdicts = [np.zeros(0, np.float32)], [np.zeros(0, np.int8)]
    objects = right = wrong = missed = 0
    for photo in photos:
        truth = photo.objects(category)
        present = sum(not item.ignore for item in truth)
        if not present and photo.completeness(category) == 0:
            continue
        objects += present
        best = None
        if photo.name in detections:
            found = detections[photo.name].of(category)
            judged = match(found.boxes, truth)
            scores.append(found.scores[judged >= 0])
            verdicts.append(judged[judged >= 0])
            if len(scores[-1]) and scores[-1][0] >= threshold:
                best = verdicts[-1][0]
        right += int(best == 1)
        wrong += int(best == 0)
        missed += best is None and present > 0

    hits = np.concatenate(verdicts)[np.argsort(-np.concatenate(scores), kind="stable")] == 1
    precisions = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    ap = np.maximum.accumulate(precisions[::-1])[::-1][hits].sum() / objects
    f = 2 * right / max(2 * right + wrong + missed, 1)
    return Scores(float(ap), right / max(right + wrong, 1), right / max(right + missed, 1), f)
