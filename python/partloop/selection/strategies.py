"""Choosing which photos to ask about."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from partloop.data.boxes import Floats

Indices = NDArray[np.intp]
_HOPELESS = 0.05
"""A photo less likely than this to hold the category is not worth an answer."""
_FAMILIAR = 0.4
"""The share of its worth that a photo loses when the detector is sure of it already."""
_SHORTLIST = 1000
"""Variety is sought among this many runners-up, which keeps the cost linear in the pool."""


@dataclass(frozen=True, slots=True)
class Pool:
    """The candidates for one category, a row each."""

    margins: Floats
    """The best window's score less the detector's threshold. NaN if there is no detector yet."""
    presence: Floats
    """The probability that the photo holds the category."""
    looks: NDArray[np.float32] | None = None
    """A vector for each photo, if the features give one. Photos that look alike point the same way."""


class Strategy(Protocol):
    def __call__(self, pool: Pool, count: int, random: np.random.Generator) -> Indices:
        """At most `count` distinct rows, the most wanted first."""


def _best(merit: Floats, count: int, random: np.random.Generator) -> Indices:
    """Ties, and rows of unknown merit, which come last, are in random order."""
    shuffled = random.permutation(len(merit))
    return shuffled[np.argsort(-merit[shuffled], kind="stable")[:count]]


def at_random(pool: Pool, count: int, random: np.random.Generator) -> Indices:
    return _best(np.zeros(len(pool.margins)), count, random)


def near(pool: Pool, count: int, random: np.random.Generator) -> Indices:
    return _best(-np.abs(pool.margins), count, random)


def far(pool: Pool, count: int, random: np.random.Generator) -> Indices:
    return _best(np.abs(pool.margins), count, random)


def auto(pool: Pool, count: int, random: np.random.Generator) -> Indices:
    """Clear cases of the category that the detector has yet to master, and unlike one another.

    Negatives come free from the other keywords, so answers go to boxes; and workers agree on a clear case.
    """
    gain = pool.presence * (1 - _FAMILIAR * expit(4 * np.nan_to_num(pool.margins)))
    rows = _best(gain, count + _SHORTLIST, random)
    rows = rows[pool.presence[rows] >= _HOPELESS]
    if pool.looks is None:
        return rows[:count]
    looks = pool.looks[rows] / np.maximum(np.linalg.norm(pool.looks[rows], axis=1, keepdims=True), 1e-9)
    gain, likeness = gain[rows], np.zeros(len(rows))
    chosen = []
    for _ in range(min(count, len(rows))):
        chosen.append(int(np.argmax(gain * (1.01 - likeness**4))))
        gain[chosen[-1]] = -np.inf
        likeness = np.maximum(likeness, looks @ looks[chosen[-1]])
    return rows[chosen]


STRATEGIES: dict[str, Strategy] = {"auto": auto, "random": at_random, "near": near, "far": far}
