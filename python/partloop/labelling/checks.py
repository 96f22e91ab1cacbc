"""Which labels deserve a second look."""

from collections.abc import Sequence

import numpy as np

from partloop.data.labels import Annotation
from partloop.data.predictions import Prediction
from partloop.detector.evaluation import match

_UNSEEN = 0.5
"""Puts a label that the detector has not seen after those it disputes, and before those it confirms."""


def disagreement(label: Sequence[Annotation], predictions: Sequence[Prediction]) -> float:
    """From 0 to 2: the detector's belief in an object that has no box, plus its disbelief in the boxes."""
    if not predictions:
        return _UNSEEN
    matches = match(np.array([one.box for one in predictions], np.float32), label)
    beliefs = np.array([one.probability for one in predictions])
    # Only the best few windows are kept, so they cannot confirm more boxes than that.
    boxes = min(sum(not found.ignore for found in label), len(predictions))
    disbelief = 1 - beliefs[matches == 1].sum() / boxes if boxes else 0
    return float(beliefs[matches == 0].max(initial=0) + disbelief)
