"""What the detections and the patches of a photo say about any box in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from partloop.checking.masks import SURE, Extents, components
from partloop.context.regions import Indices
from partloop.data.boxes import Floats, area, as_array, intersection, iou, iou_matrix
from partloop.data.labels import Annotation, LabelledPhoto
from partloop.data.pooling import Float32s, as_shares, cell_weights

NO_LABEL = -1
FITTED_IOU, FILLED, MASK_IOU = -3, -2, -1
_RIM = 0.25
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
    """One photo's labels, detections and beliefs, as arrays. `index` numbers the classes in order."""

    def __init__(
        self,
        photo: LabelledPhoto,
        detections: Sequence[Annotation],
        beliefs: PhotoBeliefs | None,
        index: Mapping[str, int],
    ) -> None:
        self.photo, self.beliefs, self.objects = photo, beliefs, objects_of(photo)
        self.names = list(index)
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
        """A row for each query. With beliefs, FITTED_IOU, FILLED and MASK_IOU are columns of it."""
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

    def _maps(self, queries: Queries, beliefs: PhotoBeliefs) -> Float32s:
        """(queries, rows, cols, 4): the masks of its class and of any, then each where no other label is."""
        grid, labels = beliefs.patch_probabilities.astype(np.float32), as_shares(self.boxes, self.size)
        shares, classes = (one.reshape(-1, grid.shape[2]) for one in (grid, beliefs.patch_classes))
        cover = cell_weights(grid, labels) * area(labels.astype(float))[:, None] * len(shares)
        others, same = self._others(queries), queries.classes[:, None] == self.classes
        kinds, rows = np.unique(queries.classes, return_inverse=True)
        own = np.einsum("cf,qcf->qc", shares, classes == kinds[:, None, None])[rows]
        anything = np.broadcast_to(shares.sum(axis=1), own.shape)
        unlabelled = (1 - np.minimum(which @ cover, 1) for which in (others & same, others))
        maps = np.stack([own, anything, own * next(unlabelled), anything * next(unlabelled)], axis=2)
        return maps.astype(np.float32).reshape(len(own), *grid.shape[:2], 4)

    def _patch_features(self, queries: Queries, beliefs: PhotoBeliefs) -> Floats:
        """How much the box, its inner rims and its outer rims look like its class, and like any object."""
        maps, count = self._maps(queries, beliefs), len(queries.boxes)
        cells = maps.shape[1] * maps.shape[2]
        corners, sides = queries.boxes[:, None, :2], (queries.boxes[:, 2:] - queries.boxes[:, :2])[:, None]
        zones = as_shares(np.tile(corners, 2) + np.tile(sides, 2) * _ZONES, self.size)
        weights = cell_weights(beliefs.patch_probabilities.astype(np.float32), zones).reshape(
            count, len(_ZONES), cells
        )
        means = np.sqrt(np.maximum(weights @ maps.reshape(count, cells, 4), 0))
        inner, outer = means[:, 2:6, :2], means[:, 6:, 2:]
        return np.hstack(
            [
                means[:, 0],
                means[:, 1, :2],
                inner.min(axis=1),
                inner.mean(axis=1),
                outer.max(axis=1),
                outer.mean(axis=1),
                means[:, 6:, :1].max(axis=1),
                self._extents(queries, maps).features(),
            ]
        )

    def _extents(self, queries: Queries, maps: Float32s) -> Extents:
        return Extents.of(as_shares(queries.boxes, self.size), maps[..., 0], maps[..., 2])

    def fitted_boxes(self, queries: Queries) -> Floats:
        """The boxes with each edge moved to where the patches of their class end."""
        if not self.beliefs:
            return queries.boxes
        moves = self._extents(queries, self._maps(queries, self.beliefs)).moves()
        fitted = queries.boxes + moves * np.tile(queries.boxes[:, 2:] - queries.boxes[:, :2], 2)
        return np.clip(fitted, 0, self.size * 2)

    def unlabelled_boxes(self) -> Queries:
        """Boxes around connected patches of one class that no label covers.

        Each label is also taken away in turn. The box that then fits it, if one does, replaces it.
        """
        if not self.beliefs:
            return Queries(as_array([]), *np.zeros((2, 0), np.intp))
        seen = np.unique(self.beliefs.patch_classes[self.beliefs.patch_probabilities > SURE]).astype(np.intp)
        classes = np.concatenate([self.classes, seen])
        replaced = np.concatenate([np.arange(len(self.boxes)), np.full(len(seen), NO_LABEL)])
        maps = self._maps(Queries(np.zeros((len(classes), 4)), classes, replaced), self.beliefs)
        rows, shares = components(maps[..., 2])
        boxes, kept = shares * (self.size * 2), replaced[rows] == NO_LABEL
        kept[~kept] = iou(boxes[~kept], self.boxes[rows[~kept]]) >= 0.5
        return Queries(boxes[kept], classes[rows[kept]], replaced[rows[kept]])
