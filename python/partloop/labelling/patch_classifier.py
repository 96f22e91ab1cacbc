"""Whether some part of a photo resembles what workers boxed in the other photos.

A whole photo's embedding overlooks a side dish, and a detector learns to reject whatever was wrongly given to
it as a negative. This is a linear discriminant between the mean box and all patches of all photos, so a few
wrong labels hardly move it.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from partloop.data.labels import Answer, Key
from partloop.data.pooling import Float32s, as_shares, means_under

Tiles = NDArray[np.float16]
"""A photo's mean features on a coarse grid: (side, side, channels)."""
_SIDE = 8
_TILES = as_shares([(x, y, x + 1, y + 1) for y, x in product(range(_SIDE), repeat=2)], (_SIDE, _SIDE))
_SHRINKAGE = 10.0
"""What is added to every variance, in units of the mean variance."""
_SAMPLE = 128
"""The photos from which the mean and the covariance are estimated."""
_RIM = 0.15
"""The share of a box, on each side, that is mostly background."""
_FEWEST_BOXED = 3


def tiles_of(grid: Float32s) -> Tiles:
    unit = grid / np.maximum(np.linalg.norm(grid, axis=2, keepdims=True), 1e-12)
    return means_under(unit, _TILES).reshape(_SIDE, _SIDE, -1).astype(np.float16)


class PatchClassifier:
    """It shares `tiles`, which are by photo name, and computes nothing until some photos have boxes."""

    def __init__(self, tiles: Mapping[str, Tiles]) -> None:
        self._tiles = tiles

    @cached_property
    def _background(self) -> tuple[Float32s, Float32s]:
        """The mean of the tiles, and the inverse of their shrunken scatter."""
        sample = np.array(list(self._tiles.values())[:: 1 + len(self._tiles) // _SAMPLE], np.float32)
        rows = sample.reshape(-1, sample.shape[-1])
        mean = rows.mean(axis=0)
        rows -= mean
        scatter = rows.T @ rows
        ridge = _SHRINKAGE * np.trace(scatter) / len(scatter) + 1e-9
        return mean, np.linalg.inv(scatter + ridge * np.eye(len(scatter))).astype(np.float32)

    def _centred(self, name: str) -> Float32s:
        return self._tiles[name].astype(np.float32) - self._background[0]

    def _inside(self, name: str, shares: Float32s) -> Float32s:
        rim = _RIM * (shares[:, 2:] - shares[:, :2])
        return means_under(self._centred(name), shares + np.hstack([rim, -rim]))

    def scores(self, answers: Iterable[Answer], beliefs: Mapping[Key, float]) -> dict[str, dict[str, float]]:
        """Leave-one-out scores, by category and photo. A category with too few boxed photos has none.

        Every box in `answers` counts, weighted by the belief that its photo holds the category.
        """
        drawn: dict[str, dict[str, list[Float32s]]] = {}
        for answer in answers:
            if answer.boxes and answer.size and answer.image in self._tiles:
                shares = as_shares(answer.boxes, answer.size)
                drawn.setdefault(answer.category, {}).setdefault(answer.image, []).append(shares)

        directions: dict[str, Float32s] = {}
        boxed: dict[str, dict[str, float]] = {}
        for category, photos in drawn.items():
            weights = np.array([beliefs.get((name, category), 0) for name in photos], np.float32)
            if weights.sum() >= _FEWEST_BOXED:
                inside = {name: self._inside(name, np.concatenate(shares)) for name, shares in photos.items()}
                directions[category], boxed[category] = self._fit(inside, weights)
        if not directions:
            return {}
        matrix = np.stack(list(directions.values()), axis=1)
        best = np.array([(self._centred(name) @ matrix).max(axis=(0, 1)) for name in self._tiles])
        return {
            category: dict(zip(self._tiles, column.tolist(), strict=True)) | boxed[category]
            for category, column in zip(directions, best.T, strict=True)
        }

    def _fit(self, inside: Mapping[str, Float32s], weights: Float32s) -> tuple[Float32s, dict[str, float]]:
        """The discriminant's direction, and each boxed photo's score under that of the others."""
        each = weights[:, None] * np.array([boxes.mean(axis=0) for boxes in inside.values()])
        each = each @ self._background[1]
        total, scores = each.sum(axis=0), {}
        for (name, boxes), own, weight in zip(inside.items(), each, weights, strict=True):
            others = (total - own) / (weights.sum() - weight)
            scores[name] = float((self._centred(name) @ others).max() + (boxes @ others).max()) / 2
        return total / weights.sum(), scores
