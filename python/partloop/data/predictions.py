"""A model's boxes for one photo and category, as the loop stores them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from partloop.data.boxes import Box
from partloop.data.labels import Key


class Prediction(NamedTuple):
    box: Box
    margin: float
    """Its score less the model's threshold, so a positive one is a detection."""
    probability: float


Predictions = Mapping[Key, Sequence[Prediction]]
"""Best first."""
