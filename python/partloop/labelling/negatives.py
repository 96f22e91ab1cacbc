"""Which photos serve as negatives."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from partloop.data.boxes import Floats
from partloop.data.labels import Key
from partloop.labelling.label_set import SUSPECT
from partloop.labelling.priors import Priors, newest


def assumed_negatives(
    priors: Priors, presence: Mapping[str, Floats] | None, side_labels: Mapping[Key, bool]
) -> set[Key]:
    """Other keywords' photos. With `presence`, only the newest of them that are not suspect.

    side_labels: whether photos hold categories that they were not chosen for. If a keyword's photos often
        do, as burgers come with fries, all of its photos are suspect for that category.
    """
    recent = np.zeros(len(priors.names), dtype=bool)
    recent[[priors.rows[name] for name in newest(priors.candidates)]] = True
    assumed: set[Key] = set()
    for category, own in priors.own.items():
        chosen = priors.searched & ~own
        if presence is not None:
            chosen &= recent & (presence[category] < SUSPECT)
            chosen[[priors.rows[name] for name in _often_with(category, priors, side_labels)]] = False
        assumed.update((priors.names[row], category) for row in np.flatnonzero(chosen).tolist())
    return assumed


def _often_with(category: str, priors: Priors, side_labels: Mapping[Key, bool]) -> list[str]:
    """The photos of those keywords whose labelled photos often hold the category."""
    labelled, holding = Counter[str](), Counter[str]()
    for name, keyword in priors.candidates:
        if (holds := side_labels.get((name, category))) is not None:
            labelled[keyword] += 1
            holding[keyword] += holds
    return [name for name, word in priors.candidates if holding[word] >= max(1, SUSPECT * labelled[word])]
