"""Labelled boxes with their pooled features, many photos in one table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from partloop._context import MAX_REGIONS
from partloop.backbone import FeatureCache
from partloop.data.labels import LabelledPhoto, Labels
from partloop.data.pooling import Float32s, as_shares, cell_weights, means_under
from partloop.errors import PartloopError
from partloop.formats.readable import readable_photos
from partloop.photos import photo_size

Indices = NDArray[np.intp]
Pooling = Callable[[Float32s, Float32s], Float32s]
"""From a (rows, cols, channels) grid and boxes as shares of the photo, a row of features for each box."""

_ROI_BINS = 2
_LEAST_CLAIM = 0.02


@dataclass(frozen=True, slots=True)
class Regions:
    starts: Indices
    """Photo p has the rows starts[p]:starts[p + 1] of the other arrays."""
    boxes: Float32s
    """As shares of the photo's width and height."""
    features: Float32s
    classes: Indices
    weights: Float32s
    """How much each region counts in training."""

    @property
    def photos(self) -> int:
        return len(self.starts) - 1

    @staticmethod
    def join(photos: list[tuple[Float32s, Float32s, Indices, Float32s]]) -> "Regions":
        """From each photo's boxes, features, classes and weights."""
        boxes, features, classes, weights = zip(*photos, strict=True)
        starts = np.cumsum([0, *map(len, boxes)])
        return Regions(starts, *map(np.concatenate, (boxes, features, classes, weights)))

    def rows(self, photos: Indices) -> Indices:
        """The rows of these photos' regions."""
        counts = self.starts[photos + 1] - self.starts[photos]
        return np.arange(counts.sum()) + np.repeat(self.starts[photos + 1] - np.cumsum(counts), counts)

    def take(self, photos: Indices) -> "Regions":
        starts = np.concatenate([[0], np.cumsum(self.starts[photos + 1] - self.starts[photos])])
        rows = self.rows(photos)
        return Regions(starts, self.boxes[rows], self.features[rows], self.classes[rows], self.weights[rows])

    def targets(self, classes: int) -> Float32s:
        """One-hot rows, weighted so that the loss is a mean."""
        targets = np.zeros((len(self.classes), classes), np.float32)
        targets[np.arange(len(targets)), self.classes] = self.weights / max(self.weights.sum(), 1)
        return targets


def mean_pooling(grid: Float32s, boxes: Float32s) -> Float32s:
    """The mean under each box, followed by the box's own size and place."""
    return _with_places(means_under(grid, boxes), boxes)


def contested_pooling(grid: Float32s, boxes: Float32s) -> Float32s:
    """The same, but a cell goes mostly to the smallest box on it: a table is not the pizza that it holds."""
    weights = cell_weights(grid, boxes)
    weights *= weights / np.maximum(weights.sum(axis=0), 1e-9) + _LEAST_CLAIM
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    return _with_places(weights @ grid.reshape(-1, grid.shape[2]), boxes)


def _with_places(features: Float32s, boxes: Float32s) -> Float32s:
    return np.hstack([features, np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], 1e-4)), boxes])


def roi_pooling(grid: Float32s, boxes: Float32s) -> Float32s:
    """Girshick's ROI pooling: the greatest value in each of 2 x 2 bins, rounded outwards to whole cells."""
    rows, cols, channels = grid.shape

    def bins(low: float, high: float, cells: int) -> list[slice]:
        edges = np.linspace(low * cells, high * cells, _ROI_BINS + 1)
        firsts = np.minimum(edges[:-1].astype(int), cells - 1)
        return list(map(slice, firsts, np.maximum(np.ceil(edges[1:]).astype(int), firsts + 1)))

    pooled = [
        grid[down, across].max(axis=(0, 1))
        for x1, y1, x2, y2 in boxes
        for down in bins(y1, y2, rows)
        for across in bins(x1, x2, cols)
    ]
    return np.array(pooled, np.float32).reshape(len(boxes), _ROI_BINS**2 * channels)


def regions_of(
    labels: Labels,
    class_of: Mapping[str, int],
    cache: FeatureCache,
    patches: int,
    poolings: Sequence[Pooling],
) -> list[Regions]:
    """For each pooling, the boxes of the classes in `class_of`. Unreadable photos go to `labels.skipped`."""
    distinct = list(dict.fromkeys(poolings))
    work = []
    for photo in labels.photos:
        objects = [item for item in photo.annotations if item.category in class_of and not item.ignore]
        if len(objects) > MAX_REGIONS:
            raise PartloopError(f"{photo.name} has {len(objects):,} boxes; the limit is {MAX_REGIONS:,}")
        if objects:
            work.append(replace(photo, annotations=objects))
    if not work:
        raise PartloopError(f"the labels have no boxes of {', '.join(list(class_of)[:5]) or 'any class'}")

    def pool(photo: LabelledPhoto, path: Path) -> list[tuple[Float32s, Float32s, Indices, Float32s]]:
        objects = photo.annotations
        grid = cache.get(path, patches, threads=1).grid
        boxes = as_shares([item.box for item in objects], _size(photo, path))
        classes = np.array([class_of[item.category] for item in objects], np.intp)
        weights = np.array([item.probability for item in objects], np.float32)
        return [(boxes, pooling(grid, boxes), classes, weights) for pooling in distinct]

    unreadable: list[str] = []
    pooled = list(readable_photos(pool, work, cache.backbone.threads, "Features", unreadable))
    if not pooled:
        raise PartloopError(f"none of the photos could be read ({unreadable[0]} is one)")
    labels.skipped = list(dict.fromkeys([*labels.skipped, *unreadable]))
    joined = [Regions.join(list(photos)) for photos in zip(*pooled, strict=True)]
    return [joined[distinct.index(pooling)] for pooling in poolings]


def _size(photo: LabelledPhoto, path: Path) -> tuple[int, int]:
    return (photo.width, photo.height) if photo.width and photo.height else photo_size(path)
