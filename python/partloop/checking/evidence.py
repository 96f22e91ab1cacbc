"""What the detections and the patches of a photo say about any box in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from partloop.context.regions import Indices
from partloop.data.boxes import Floats, area, as_array, intersection, iou_matrix
from partloop.data.labels import Annotation, LabelledPhoto
from partloop.data.pooling import as_shares, cell_weights

NO_LABEL = -1
FILLED, MASK_IOU = -2, -1
_RIM, _REACH = 0.25, 0.4
_IOU_STEPS = np.array([0.2, 0.4, 0.55, 0.7, 0.8])
# As shares of a box: itself, its middle, the strips inside its four edges, and those outside them.
_ZONES = np.array(
    [
        [0, 0, 1, 1],
        [_RIM, _RIM, 1 - _RIM, 1 - _RIM],
        *([0, 0, _RIM, 1], [0, 0, 1, _RIM], [1 - _RIM, 0, 1, 1], [0, 1 - _RIM, 1, 1]),
        *([-_RIM, 0, 0, 1], [0, -_RIM, 1, 0], [1, 0, 1 + _RIM, 1], [0, 1, 1, 1 + _RIM]),
    ]
)


@dataclass(frozen=True, slots=True)
class PhotoBeliefs:
    boxes: NDArray[np.float32]
    """For each of `objects_of(photo)`, the probability of each class."""
    patch_classes: NDArray[np.int16]
    """(rows, cols, few): each patch's likeliest classes."""
    patch_probabilities: NDArray[np.float16]
    """Theirs. The rest is mostly the background's."""


@dataclass(frozen=True, slots=True)
class Beliefs:
    """What classifiers that did not train on a photo see in it."""

    classes: list[str]
    photos: Mapping[str, PhotoBeliefs]


def objects_of(photo: LabelledPhoto) -> list[Annotation]:
    return [item for item in photo.annotations if not item.ignore]


@dataclass(frozen=True, slots=True)
class Queries:
    """Boxes to judge, in one photo."""

    boxes: Floats
    classes: Indices
    replaced: Indices
    """The label that each stands in for, and which is taken to be absent; or NO_LABEL."""


class Scene:
    """One photo's labels, detections and beliefs, as arrays. `index` numbers the classes."""

    def __init__(
        self,
        photo: LabelledPhoto,
        detections: Sequence[Annotation],
        beliefs: PhotoBeliefs | None,
        index: Mapping[str, int],
    ) -> None:
        self.photo, self.beliefs, self.objects = photo, beliefs, objects_of(photo)
        self.detections = [item for item in detections if item.category in index]
        self.boxes, self.found = (
            as_array([one.box for one in some]) for some in (self.objects, self.detections)
        )
        self.classes, self.found_classes = (
            np.array([index[item.category] for item in some], np.intp)
            for some in (self.objects, self.detections)
        )
        self.probabilities = np.array([item.probability for item in self.detections])
        extent = np.vstack([self.boxes, self.found]).max(axis=0, initial=1)
        self.size = photo.width or int(extent[2]), photo.height or int(extent[3])
        self.overlaps = iou_matrix(self.boxes, self.found)
        """(labels, detections)"""
        labelled, found = (
            np.bincount(one, minlength=len(index)) for one in (self.classes, self.found_classes)
        )
        self.searched = found >= np.maximum(labelled, 1)
        """For each class, whether there are detections enough for a label that has none to be in doubt."""

    def labels(self, classes: Indices | None = None) -> Queries:
        """The labels themselves, or their boxes with other classes."""
        return Queries(self.boxes, self.classes if classes is None else classes, np.arange(len(self.boxes)))

    def _others(self, queries: Queries) -> NDArray[np.bool_]:
        """(queries, labels)"""
        others: NDArray[np.bool_] = queries.replaced[:, None] != np.arange(len(self.boxes))
        return others

    def support(self, queries: Queries) -> tuple[Floats, Floats]:
        """(queries, detections): the IoU; and the probability, or 0 if another label fits it better."""
        overlaps = iou_matrix(queries.boxes, self.found)
        padded = np.vstack([self.overlaps, np.zeros((2, len(self.found)))])
        second, best = np.sort(padded, axis=0)[-2:]
        rival = np.where(queries.replaced[:, None] == padded.argmax(axis=0), second, best)
        return overlaps, self.probabilities * (rival <= np.maximum(overlaps, 0.5))

    def best_detections(self, queries: Queries) -> tuple[Indices, Floats, Floats]:
        """For each query, the detection of its class that it likely means, their IoU, and its probability.

        The probability is 0 if there is none.
        """
        overlaps, free = self.support(queries)
        own = free * (queries.classes[:, None] == self.found_classes) * (overlaps > 0.1)
        overlaps, own = (np.pad(values, ((0, 0), (0, 1))) for values in (overlaps * (own > 0), own))
        rows, best = np.arange(len(own)), (own * overlaps).argmax(axis=1)
        return best, overlaps[rows, best], own[rows, best]

    def features(self, queries: Queries) -> Floats:
        """A row for each query. With beliefs, the columns FILLED and MASK_IOU come from the patches."""
        columns = [self._detection_features(queries), self._label_features(queries)]
        return np.hstack([*columns, self._patch_features(queries, self.beliefs)] if self.beliefs else columns)

    def _detection_features(self, queries: Queries) -> Floats:
        overlaps, free = self.support(queries)
        own = free * (queries.classes[:, None] == self.found_classes)
        steps = [(own * expit(25 * (overlaps - step))).max(axis=1, initial=0) for step in _IOU_STEPS]
        _, overlap, probability = self.best_detections(queries)
        any_class = (free * overlaps).max(axis=1, initial=0)
        return np.column_stack(
            [
                *np.sqrt([*steps, any_class]),
                overlap,
                np.log(probability + 0.003),
                self.searched[queries.classes],
            ]
        )

    def _label_features(self, queries: Queries) -> Floats:
        """The box's size, and how the other labels overlap it."""
        shared = intersection(queries.boxes[:, None], self.boxes[None]) * self._others(queries)
        own, theirs = np.maximum(area(queries.boxes), 1e-6)[:, None], np.maximum(area(self.boxes), 1e-6)
        overlap, same = shared / (own + theirs - shared), queries.classes[:, None] == self.classes
        tables = overlap, shared / own, overlap * same, shared / own * same, shared / theirs * same
        size = np.log(np.maximum(own[:, 0] / np.prod(self.size), 1e-5))
        return np.column_stack([*(table.max(axis=1, initial=0) for table in tables), size])

    def _patch_features(self, queries: Queries, beliefs: PhotoBeliefs) -> Floats:
        """How much the box, its inner rims and its outer rims look like its class, and like any object."""
        grid, labels = beliefs.patch_probabilities.astype(np.float32), as_shares(self.boxes, self.size)
        shares, classes = (one.reshape(-1, grid.shape[2]) for one in (grid, beliefs.patch_classes))
        cover = cell_weights(grid, labels) * area(labels.astype(float))[:, None] * len(shares)
        others, same = self._others(queries), queries.classes[:, None] == self.classes
        own = np.einsum("cf,qcf->qc", shares, classes == queries.classes[:, None, None])
        anything = np.broadcast_to(shares.sum(axis=1), own.shape)
        unlabelled = (1 - np.minimum(which @ cover, 1) for which in (others & same, others))
        maps = np.stack([own, anything, own * next(unlabelled), anything * next(unlabelled)], axis=2)

        corners, sides = queries.boxes[:, None, :2], (queries.boxes[:, 2:] - queries.boxes[:, :2])[:, None]
        zones = np.tile(corners, 2) + np.tile(sides, 2) * _ZONES
        weights = cell_weights(grid, as_shares(zones, self.size)).reshape(len(own), len(_ZONES), len(shares))
        means = np.sqrt(np.maximum(weights @ maps.astype(np.float32), 0))
        inner, outer = means[:, 2:6, :2], means[:, 6:, 2:]
        extents = self._extents(queries, maps[..., [0, 2]].reshape(len(own), *grid.shape[:2], 2))
        return np.hstack(
            [
                means[:, 0],
                means[:, 1, :2],
                inner.min(axis=1),
                inner.mean(axis=1),
                outer.max(axis=1),
                outer.mean(axis=1),
                extents,
            ]
        )

    def _extents(self, queries: Queries, maps: Floats) -> Floats:
        """How much of each box's width and height its class fills, and how far the class reaches beyond them.

        `maps` is (queries, rows, cols, 2): the class's probability, and that where no other label has it.
        """
        boxes = as_shares(queries.boxes, self.size)[..., None]
        inside, around = list[Floats](), list[Floats]()
        for axis, cells in enumerate(maps.shape[2:0:-1]):
            low, high, edges = boxes[:, axis] * cells, boxes[:, axis + 2] * cells, np.arange(cells)
            for margin, covers in ((0, inside), (_REACH * (high - low), around)):
                covers.append(
                    np.clip(np.minimum(high + margin, edges + 1) - np.maximum(low - margin, edges), 0, 1)
                )
        profiles = (
            (maps * inside[1][:, :, None, None]).max(axis=1),
            (maps * inside[0][:, None, :, None]).max(axis=2),
        )
        filled, beyond = [], []
        for profile, within, near in zip(profiles, inside, around, strict=True):
            side = within.sum(axis=1) + 1e-6
            filled.append((profile[..., 0] * within).sum(axis=1) / side)
            beyond.append((profile[..., 1] * (near - within)).sum(axis=1) / side)
        both = np.prod(filled, axis=0)
        return np.column_stack([*filled, *beyond, np.sqrt(both), both / np.prod(np.add(beyond, 1), axis=0)])
