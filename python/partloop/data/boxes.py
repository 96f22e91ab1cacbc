"""The one box convention: float (x1, y1, x2, y2) in upright pixels, from 0, the far edges excluded."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Box = tuple[float, float, float, float]
Floats = NDArray[np.float64]


def as_array(boxes: ArrayLike) -> Floats:
    """Any number of boxes, none included, as an (n, 4) array."""
    return np.asarray(boxes, dtype=np.float64).reshape(-1, 4)


def area(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersection(first: Floats, second: Floats) -> Floats:
    """The area that boxes share; the leading axes broadcast."""
    width = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    height = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    shared: Floats = np.maximum(width, 0) * np.maximum(height, 0)
    return shared


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union; the leading axes broadcast."""
    shared = intersection(first, second)
    return shared / np.maximum(area(first) + area(second) - shared, 1e-12)


def iou_matrix(first: ArrayLike, second: ArrayLike) -> Floats:
    """The IoU of every box in `first` (rows) with every box in `second` (columns)."""
    return iou(as_array(first)[:, None], as_array(second)[None])
