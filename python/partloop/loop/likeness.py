"""Whether some part of a photo resembles what workers boxed in the other photos.

A photo's look as a whole overlooks a side dish, and a detector learns to reject whatever was wrongly given
to it as a negative. This is a linear discriminant between the mean box and all parts of all photos, so a few
wrong labels hardly move it.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from partloop.data.boxes import Floats
from partloop.data.labels import Answer
from partloop.data.pooling import as_shares, means_under

Vectors = NDArray[np.float32]
Tiles = NDArray[np.float16]
"""A photo's mean features on a coarse grid: (side, side, channels)."""
_SIDE = 8
_TILES = as_shares([(x, y, x + 1, y + 1) for y, x in product(range(_SIDE), repeat=2)], (_SIDE, _SIDE))
_SHRINKAGE = 10.0
"""What is added to every variance, in units of the mean variance."""
_SAMPLE = 128
_RIM = 0.15
"""The share of a box, on each side, that is mostly background."""
_FEWEST_BOXED = 3


def tiles_of(grid: Vectors) -> Tiles:
    unit = grid / np.maximum(np.linalg.norm(grid, axis=2, keepdims=True), 1e-12)
    return means_under(unit, _TILES).reshape(_SIDE, _SIDE, -1).astype(np.float16)


class Likeness:
    def __init__(self, names: Sequence[str], tiles: Mapping[str, Tiles]) -> None:
        """Photos that have no tiles get no score."""
        self._known = np.array([name in tiles for name in names], dtype=bool)
        self._rows = {name: row for row, name in enumerate(name for name in names if name in tiles)}
        self._drawn: dict[str, dict[int, Vectors]] = {}
        if self._rows:
            self._tiles = np.array([tiles[name] for name in self._rows], np.float32)
            self._tiles -= self._tiles.mean(axis=(0, 1, 2))
            self._precision = _precision(self._tiles[:: 1 + len(self._rows) // _SAMPLE])

    def observe(self, answers: Iterable[Answer]) -> None:
        """Take the boxes of these answers, right or wrong, in place of any earlier ones."""
        boxes: dict[tuple[str, int], list[Vectors]] = {}
        for answer in answers:
            if answer.boxes and answer.size and answer.image in self._rows:
                key = answer.category, self._rows[answer.image]
                boxes.setdefault(key, []).append(as_shares(answer.boxes, answer.size))
        self._drawn = {}
        for (category, row), drawn in boxes.items():
            shares = np.concatenate(drawn)
            rim = _RIM * (shares[:, 2:] - shares[:, :2])
            inside = means_under(self._tiles[row], shares + np.hstack([rim, -rim]))
            self._drawn.setdefault(category, {})[row] = inside

    def margins(self, category: str, beliefs: Floats) -> Floats:
        """For each photo, a score that owes nothing to its own belief. NaN while too few are boxed."""
        margins = np.full(len(beliefs), np.nan)
        drawn = self._drawn.get(category, {})
        weights = np.nan_to_num(beliefs[self._known][list(drawn)]).astype(np.float32)
        if weights.sum() < _FEWEST_BOXED:
            return margins
        each = weights[:, None] * np.array([boxes.mean(axis=0) for boxes in drawn.values()]) @ self._precision
        total = each.sum(axis=0)
        tiles = self._tiles.reshape(len(self._tiles), _SIDE**2, -1)
        scores = (tiles @ (total / weights.sum())).max(axis=1)
        for (row, boxes), own, weight in zip(drawn.items(), each, weights, strict=True):
            others = (total - own) / (weights.sum() - weight)
            scores[row] = ((tiles[row] @ others).max() + (boxes @ others).max()) / 2
        margins[self._known] = scores
        return margins


def _precision(tiles: Vectors) -> Vectors:
    rows = tiles.reshape(-1, tiles.shape[-1])
    scatter = rows.T @ rows
    ridge = _SHRINKAGE * np.trace(scatter) / len(scatter) + 1e-9
    return np.linalg.inv(scatter + ridge * np.eye(len(scatter))).astype(np.float32)
