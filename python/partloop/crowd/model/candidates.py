"""The model's best boxes for one category, and whether it knows the category at all."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from partloop.data.boxes import Floats
from partloop.data.proposals import CONFIDENT, Proposals

MOST_BOXES = 32
_LEAST_PHOTOS, _LEAST_SHARE, _LEAST_RATIO = 2, 0.1, 1.5
_CLEAR = CONFIDENT + 0.5
"""With no keyword to compare with, the model must be this sure of a few photos."""
_COMPARABLE = 10
"""Rates among fewer photos than this say nothing."""


@dataclass(frozen=True, slots=True)
class Candidates:
    """Arrays of (photos, boxes, ...). A photo with too few boxes repeats them."""

    boxes: Floats
    """As shares of the photo's width and height."""
    log_odds: NDArray[np.float32]
    """The last axis is the category's texts."""
    embeddings: NDArray[np.float32]
    """Of length 1."""

    @classmethod
    def of(cls, photos: Iterable[Proposals], queries: NDArray[np.float32]) -> "Candidates":
        boxes, log_odds, embeddings = [], [], []
        for photo in photos:
            odds = photo.log_odds(queries)
            # Each text keeps its own best boxes, so that a bad one cannot crowd out the others'.
            ranks = np.argsort(np.argsort(-odds, axis=0), axis=0).min(axis=1)
            rows = np.resize(np.argsort(ranks, kind="stable"), MOST_BOXES)
            boxes.append(photo.boxes[rows])
            log_odds.append(odds[rows])
            lengths = np.linalg.norm(photo.embeddings[rows], axis=1, keepdims=True)
            embeddings.append(photo.embeddings[rows] / np.maximum(lengths, 1e-12))
        return cls(np.array(boxes, np.float64), np.array(log_odds), np.array(embeddings))


def objection(log_odds: NDArray[np.float32], searched: Floats) -> str:
    """Why the model cannot be trusted with a text, or "" if it can.

    Args:
        log_odds: Of each photo's best box.
        searched: 1 for a photo that the category's keyword found, 0 for another keyword's, NaN for neither.
    """
    found = log_odds >= CONFIDENT
    own, other = found[searched == 1], found[searched == 0]
    if len(own) >= _COMPARABLE:
        tally = f"it finds one in {own.sum()} of the {len(own)} photos of that keyword"
        if own.mean() < _LEAST_SHARE:
            return tally
        if len(other) >= _COMPARABLE and own.mean() < _LEAST_RATIO * other.mean():
            return f"{tally}, but also in {other.sum()} of the {len(other)} others"
    elif (clear := int((log_odds >= _CLEAR).sum())) < min(_LEAST_PHOTOS, len(found)):
        return f"it is sure of one in {clear} of {len(found)} photos"
    return ""
