"""Searching a pile by a name, with an open-vocabulary model that can see only a few hundred photos.

The model scores photos that cover the pile. Its scores are spread to the others through their embeddings,
it scores the most promising of those, and so on.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from partloop.data.boxes import Floats
from partloop.data.pooling import Float32s
from partloop.data.proposals import CONFIDENT
from partloop.selection.pile import Labelled, Pile
from partloop.selection.strategies import Indices

_STEPS, _PHOTOS_A_STEP = 8, 12


def cover_size(photos: int) -> int:
    """How many photos the model sees first: all of 120, 280 of 5,000 and 1,260 of 100,000."""
    return max(120, round(4 * photos**0.5))


def search_by_name(
    pile: Pile,
    score: Callable[[Indices], Floats],
    cover: Indices,
    labelled: Labelled,
    free: NDArray[np.bool_],
) -> tuple[Indices, Float32s]:
    """As `Pile.rank`, for a category of which no positive is known.

    Args:
        pile: The photos.
        score: From rows to the log-odds of each photo's best box.
        cover: The rows to score first, from `Pile.representatives`.
        labelled: The photos that are known to lack the category.
        free: The photos that may be chosen.
    """
    rows, presence, unseen = np.zeros(0, np.intp), np.zeros(0), free.copy()
    wanted = cover[free[cover]]
    for _ in range(1 + _STEPS):
        rows, presence = np.r_[rows, wanted], np.r_[presence, expit(score(wanted) - CONFIDENT)]
        unseen[wanted] = False
        order = np.argsort(presence)  # The last are kept if there are too many to learn from.
        others, merit = pile.rank(labelled + Labelled(pile.vectors[rows[order]], presence[order]), unseen)
        wanted = pile.varied(others, merit, _PHOTOS_A_STEP, pile.vectors[rows])
    rows, merit = np.r_[rows, others], np.r_[presence.astype(np.float32), merit]
    order = np.argsort(-merit, kind="stable")
    return rows[order], merit[order]
