"""The detector's best windows in photos that it did not train on."""

from collections.abc import Mapping
from typing import NamedTuple

from partloop.data.boxes import Box
from partloop.data.labels import Key
from partloop.loop.store import Store


class Sighting(NamedTuple):
    box: Box
    margin: float
    """Its score less the detector's threshold."""
    probability: float


Sightings = Mapping[Key, list[Sighting]]
"""Best first."""


def keep_sightings(store: Store, name: str, sightings: Sightings) -> None:
    store.keep(f"loop/{name}", "", list(sightings.items()))


def kept_sightings(store: Store, name: str) -> dict[Key, list[Sighting]]:
    return {
        (image, category): [Sighting(tuple(box), margin, probability) for box, margin, probability in found]
        for (image, category), found in store.kept(f"loop/{name}").get("", [])
    }
