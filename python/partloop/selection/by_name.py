"""Searching a pile by a name, with an open-vocabulary model that can see only a few hundred photos.

The model scores photos that cover the pile. Its scores are spread to the others through their embeddings,
it scores the most promising of those, and so on.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from partloop.selection.pile import Indices, Labelled, Pile, Vectors

_STEP = 12
_EVEN_ODDS = -2.0
"""The log-odds of the model's best box at which a photo is as likely as not to hold the category."""


def cover_size(photos: int) -> int:
    """How many photos the model sees first: all of 120, 280 of 5,000 and 1,260 of 100,000."""
    return max(120, round(4 * photos**0.5))


def search_by_name(
    pile: Pile,
    score: Callable[[Indices], NDArray[np.floating]],
    cover: Indices,
    labelled: Labelled,
    free: NDArray[np.bool_],
    count: int,
) -> tuple[Indices, Vectors]:
    """The likeliest `free` rows that the model saw, best first, and how likely each is.

    Args:
        pile: The photos.
        score: From rows to the log-odds of each photo's best box.
        cover: The rows to score first, from `Pile.representatives`.
        labelled: What people have said so far, which is only that some photos lack the category.
        free: The photos that may be chosen.
        count: How many are wanted. The model sees three times as many besides `cover`.
    """
    rows = cover[free[cover]]
    presence = expit(score(rows) - _EVEN_ODDS)
    unseen = free.copy()
    for _ in range(-(-3 * count // _STEP)):
        unseen[rows] = False
        if not unseen.any():
            break
        # The likeliest come last, so that they are kept if there are too many to learn from.
        order = np.argsort(presence)
        known = Labelled(pile.vectors[rows[order]], presence[order]) + labelled
        promising = pile.varied(*pile.rank(known, unseen, 1000), _STEP, pile.vectors[rows])
        rows, presence = np.r_[rows, promising], np.r_[presence, expit(score(promising) - _EVEN_ODDS)]
    order = np.argsort(-presence, kind="stable")
    return rows[order], presence[order].astype(np.float32)
