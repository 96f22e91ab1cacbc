"""Which photos serve as negatives."""

from collections.abc import Mapping

import numpy as np

from partloop.data.boxes import Floats
from partloop.data.labels import Key
from partloop.labelling.priors import Priors, newest

SUSPECT = 0.1
"""A photo that is likelier than this to hold a category is not a negative, if negatives are screened."""


def assumed_negatives(priors: Priors, presence: Mapping[str, Floats] | None) -> set[Key]:
    """Other keywords' photos. With `presence`, only the newest of them that are not suspect."""
    recent = np.zeros(len(priors.names), dtype=bool)
    recent[[priors.rows[name] for name in newest(priors.candidates)]] = True
    assumed: set[Key] = set()
    for category, own in priors.own.items():
        chosen = priors.searched & ~own
        if presence is not None:
            chosen &= recent & (presence[category] < SUSPECT)
        assumed.update((priors.names[row], category) for row in np.flatnonzero(chosen).tolist())
    return assumed
