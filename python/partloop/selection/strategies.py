"""Choosing which photos to ask about."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from partloop.data.boxes import Floats

Indices = NDArray[np.intp]
_HOPELESS = 0.05
"""A photo less likely than this to hold the category is not worth an answer."""


@dataclass(frozen=True, slots=True)
class Pool:
    """The candidates for one category, a row each."""

    margins: Floats
    """The best window's score less the detector's threshold. NaN if there is no detector yet."""
    presence: Floats
    """The probability that the photo holds the category."""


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
    """The photos that are likeliest to hold the category.

    Negatives come free from the other keywords, so answers go to boxes; and workers agree on a clear case.
    """
    rows = _best(pool.presence, count, random)
    return rows[pool.presence[rows] >= _HOPELESS]


STRATEGIES: dict[str, Strategy] = {"auto": auto, "random": at_random, "near": near, "far": far}
