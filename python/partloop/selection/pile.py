"""Ranking a whole pile of photos by their embeddings.

Every photo is scanned with a linear classifier, and the best are scored again by kernel ridge regression,
which can follow a category that has several looks.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve

from partloop.data.pooling import Float32s
from partloop.selection.strategies import Indices

DIMENSIONS = 256
SHORT_LIST = 5000
_SAMPLE = 10_000
"""The principal components come from this many photos."""
_WHITENING = 0.25
"""Each component is divided by its variance to this power; 0.5 would whiten fully."""
_SHARPNESS, _RIDGE = 3.0, 0.5
_MOST_LABELS = 400
"""Of positives, and of negatives, so that a round's cost does not grow with the answers."""
_SAME_SCENE, _OTHER_SCENE = 0.9, 0.7
"""Cosines above which two photos are of one scene, and below which they are not."""
_REPEAT_POWER = 1.5
"""A scene's n-th photo keeps 1 / n ** 1.5 of its merit: less than a new positive, more than a negative."""
_CHUNK = 8192


@dataclass(frozen=True, slots=True)
class Labelled:
    """What is known of one category, oldest first. The photos need not be in the pile."""

    vectors: Float32s
    """From `Pile.vectors` or `Pile.project`."""
    presence: NDArray[np.float64]
    """The probability that each photo holds the category."""

    def __add__(self, other: "Labelled") -> "Labelled":
        return Labelled(np.r_[self.vectors, other.vectors], np.r_[self.presence, other.presence])

    @property
    def positives(self) -> int:
        return int((self.presence >= 0.5).sum())


class Pile:
    """Embeddings reduced to 256 principal components, of length 1: 1 kB a photo.

    Args:
        embeddings: A row for each photo. A memory map is read a part at a time.
        rows: Those that make up the pile, by default all. Results count from 0 within them.
    """

    def __init__(self, embeddings: NDArray[np.floating[Any]], rows: Indices | None = None) -> None:
        rows = np.arange(len(embeddings)) if rows is None else rows
        sample = embeddings[rows[:: -(-len(rows) // _SAMPLE)]].astype(np.float32)
        self._mean = sample.mean(axis=0)
        sample -= self._mean
        variances, axes = np.linalg.eigh(sample.T @ sample)
        variances, axes = variances[-DIMENSIONS:], axes[:, -DIMENSIONS:]
        # The floor keeps directions in which the pile does not vary from being magnified.
        self._axes = axes / np.maximum(variances, 1e-3 * variances[-1] + 1e-12) ** _WHITENING
        self.vectors = np.empty((len(rows), axes.shape[1]), np.float32)
        for start in range(0, len(rows), _CHUNK):
            self.vectors[start : start + _CHUNK] = self.project(embeddings[rows[start : start + _CHUNK]])

    def __len__(self) -> int:
        return len(self.vectors)

    def project(self, embeddings: NDArray[np.floating[Any]]) -> Float32s:
        """Other photos' embeddings, made comparable with `vectors`."""
        vectors: Float32s = (embeddings.astype(np.float32) - self._mean) @ self._axes
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors

    def rank(
        self, labelled: Labelled, free: NDArray[np.bool_], count: int = SHORT_LIST
    ) -> tuple[Indices, Float32s]:
        """The `count` likeliest of the `free` rows, best first, and their scores: about 0 without, 1 with."""
        known, presence = _newest(labelled)
        rows = np.flatnonzero(free)
        if len(rows) > count:
            rows = rows[np.argpartition(-self.scan(labelled)[rows], count)[:count]]
        weights = solve(_kernel(known, known) + _RIDGE * np.eye(len(known)), presence, assume_a="pos")
        scores = _kernel(self.vectors[rows], known) @ weights.astype(np.float32)
        order = np.argsort(-scores, kind="stable")
        return rows[order], scores[order]

    def scan(self, labelled: Labelled) -> Float32s:
        """Every photo's score under ridge regression."""
        known, presence = _newest(labelled)
        normal = solve(known.T @ known + _RIDGE * np.eye(known.shape[1]), presence @ known, assume_a="pos")
        return self.vectors @ normal.astype(np.float32)

    def varied(self, rows: Indices, merit: Float32s, count: int, seen: Float32s) -> Indices:
        """The `count` best of `rows`. A photo that is chosen or `seen` lowers the merit of its scene."""
        vectors = self.vectors[rows]
        repeats = _same_scene(vectors @ seen[-2 * _MOST_LABELS :].T).sum(axis=1)
        merit = np.maximum(merit, 0) + np.float32(1e-3)
        chosen = []
        for _ in range(min(count, len(rows))):
            chosen.append(int(np.argmax(merit / (1 + repeats) ** _REPEAT_POWER)))
            merit[chosen[-1]] = -1
            repeats += _same_scene(vectors @ vectors[chosen[-1]])
        return rows[chosen]

    def representatives(self, count: int, random: np.random.Generator) -> Indices:
        """About `count` photos that cover the pile: the one nearest to each centre of spherical k-means."""
        if count >= len(self):
            return np.arange(len(self))
        rows = random.permutation(len(self))[: max(2 * _SAMPLE, count)]
        vectors = self.vectors[rows]
        centres = vectors[_spread_out(vectors, count, random)]
        for _ in range(5):
            np.add.at(centres, (vectors @ centres.T).argmax(axis=1), vectors)
            centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-12)
        nearest: Indices = (centres @ vectors.T).argmax(axis=1)
        return rows[np.unique(nearest)]


def _newest(labelled: Labelled) -> tuple[Float32s, NDArray[np.float64]]:
    positive = labelled.presence >= 0.5
    rows = np.r_[np.flatnonzero(positive)[-_MOST_LABELS:], np.flatnonzero(~positive)[-_MOST_LABELS:]]
    return labelled.vectors[rows], labelled.presence[rows]


def _same_scene(cosines: Float32s) -> Float32s:
    return np.clip((cosines - _OTHER_SCENE) / (_SAME_SCENE - _OTHER_SCENE), 0, 1)


def _kernel(first: Float32s, second: Float32s) -> Float32s:
    """1 for equal vectors, and 0 for orthogonal ones, so that a photo unlike all that is known scores 0."""
    values: Float32s = np.expm1(_SHARPNESS * (first @ second.T))
    return values / np.float32(np.expm1(_SHARPNESS))


def _spread_out(vectors: Float32s, count: int, random: np.random.Generator) -> list[int]:
    """The seeding of k-means++, which spends few centres on many copies of one scene."""
    chosen, closest = [0], np.full(len(vectors), -1.0)
    while len(chosen) < count:
        closest = np.maximum(closest, vectors @ vectors[chosen[-1]])
        distances = np.maximum(1 - closest, 1e-9)
        chosen.append(int(random.choice(len(vectors), p=distances / distances.sum())))
    return chosen
