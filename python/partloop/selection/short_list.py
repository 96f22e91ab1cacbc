"""Which of a ranked pile's photos become a round's candidates."""

import numpy as np
from numpy.typing import NDArray

from partloop.data.pooling import Float32s
from partloop.selection.pile import Labelled, Pile
from partloop.selection.strategies import Indices

EXPLORED = 5
"""One candidate in so many is random: it may show a new look, or something that fools the detector."""


def likeliest(
    pile: Pile,
    ranked: tuple[Indices, Float32s],
    free: NDArray[np.bool_],
    count: int,
    random: np.random.Generator | None,
) -> Indices:
    """`count` of the best, unlike one another and those taken before. With `random`, a few are random."""
    explored = 0 if random is None else count // EXPLORED
    chosen = pile.varied(*ranked, count - explored, pile.vectors[~free])
    if random is None:
        return chosen
    rest = np.setdiff1d(np.flatnonzero(free), chosen, assume_unique=True)
    return np.concatenate([chosen, random.choice(rest, min(explored, len(rest)), replace=False)])


def by_margin(pile: Pile, labelled: Labelled, free: NDArray[np.bool_], count: int, *, near: bool) -> Indices:
    """The photos nearest to the linear classifier's boundary, or those farthest from it on each side."""
    rows = np.flatnonzero(free)
    scores = pile.scan(labelled)[rows]
    if near:
        return rows[_smallest(np.abs(scores - 0.5), count)]
    above = _smallest(-scores, count - count // 2)
    scores[above] = np.inf
    below = _smallest(scores, min(count // 2, len(rows) - len(above)))
    return np.concatenate([rows[above], rows[below]])


def _smallest(values: Float32s, count: int) -> Indices:
    rows = np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))
    return rows[np.argsort(values[rows], kind="stable")]
