"""Pairing detections with true boxes. The rules are COCO's, and are written in cpp/src/evaluate."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partloop import _core
from partloop.data import boxes
from partloop.data.labels import Annotation, LabelledPhoto
from partloop.detector.detections import Detections, Floats

MATCH_IOU = 0.5
RIGHT, WRONG, IGNORED = 1, 0, -1
UNMATCHED = -1
_OBJECT, _UNCOUNTED_OBJECT, _IGNORED_REGION = range(3)  # TruthKind in C++.

Rows = NDArray[np.int32]
Flags = NDArray[np.bool_]
Verdicts = NDArray[np.int8]


@dataclass(frozen=True)
class BoxTable:
    """One category's detections and true boxes. Both are sorted by photo, and detections then by score."""

    boxes: Floats
    scores: Floats
    probabilities: Floats
    photos: Rows
    true_boxes: Floats
    true_photos: Rows
    ignored: Flags

    @staticmethod
    def of(
        found: Sequence[tuple[int, Floats, Floats, Floats]], truth: Sequence[tuple[int, Annotation]]
    ) -> "BoxTable":
        """From rows of (photo, boxes, scores, probabilities), and of (photo, true box)."""
        nothing = (0, np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.float32))
        photos, drawn, scores, probabilities = zip(nothing, *found, strict=True)
        return BoxTable(
            np.concatenate(drawn),
            np.concatenate(scores),
            np.concatenate(probabilities),
            np.repeat(np.array(photos, np.int32), [len(some) for some in scores]),
            boxes.as_array([item.box for _, item in truth]).astype(np.float32),
            np.array([index for index, _ in truth], np.int32),
            np.array([item.ignore for _, item in truth], bool),
        )

    @property
    def objects(self) -> int:
        return int((~self.ignored).sum())

    def matches(self, ious: Sequence[float] = (MATCH_IOU,), counted: Flags | None = None) -> Rows:
        """For each IoU and detection, the row of the true box that it takes, or UNMATCHED.

        counted: the objects that a detection takes by preference; by default all.
        """
        kinds = np.where(True if counted is None else counted, _OBJECT, _UNCOUNTED_OBJECT)
        kinds = np.where(self.ignored, _IGNORED_REGION, kinds)
        return _core.match_boxes(self.boxes, self.photos, self.true_boxes, self.true_photos, kinds, ious)

    def verdicts(self, ious: Sequence[float] = (MATCH_IOU,), counted: Flags | None = None) -> Verdicts:
        """For each IoU and detection: RIGHT, WRONG, or IGNORED if it takes a box that is not counted."""
        skipped = self.ignored if counted is None else self.ignored | ~counted
        by_row = np.append(np.where(skipped, IGNORED, RIGHT), WRONG).astype(np.int8)
        return by_row[self.matches(ious, counted)]


def match(found: ArrayLike, truth: Sequence[Annotation]) -> Verdicts:
    """For one photo's boxes, best first: 1 if right, 0 if wrong or repeated, -1 if on an ignored region."""
    drawn = boxes.as_array(found).astype(np.float32)
    unscored = np.zeros(len(drawn), np.float32)
    table = BoxTable.of([(0, drawn, unscored, unscored)], [(0, item) for item in truth])
    verdicts: Verdicts = table.verdicts()[0]
    return verdicts


def box_tables(
    detections: Mapping[str, Detections], photos: Sequence[LabelledPhoto], categories: Iterable[str]
) -> dict[str, BoxTable]:
    """A table for each category, of the photos that were checked for it."""
    found: dict[str, list[tuple[int, Floats, Floats, Floats]]] = {name: [] for name in categories}
    truth: dict[str, list[tuple[int, Annotation]]] = defaultdict(list)
    for index, photo in enumerate(photos):
        for item in photo.annotations:
            truth[item.category].append((index, item))
        if (some := detections.get(photo.name)) is None:
            continue
        rows_of = defaultdict(list)
        for row in np.argsort(-some.scores, kind="stable").tolist():
            rows_of[some.labels[row]].append(row)
        for name, rows in rows_of.items():
            if name in found and photo.tells_about(name):
                found[name].append((index, some.boxes[rows], some.scores[rows], some.probabilities[rows]))
    return {name: BoxTable.of(found[name], truth[name]) for name in found}
