"""Whether a photo holds a category, judged from its keyword, its embedding and its patches.

A ridge classifier on the embeddings has leave-one-out scores in closed form, so a photo is always judged by
the labels of the others. The cost is linear in the number of photos.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from partloop.data.boxes import Floats

OWN_KEYWORD, OTHER_KEYWORD = 0.5, 0.03
"""The shares of search results that are expected to hold a category, before any answer."""
_RIDGE = 8.0
_PRIOR_PHOTOS = 10.0
_PATCH_WEIGHT = 0.8
"""The weight of the patch classifier against this one, where both have a score."""
_STEPS = 2
_PASSES = 3


class ImageClassifier:
    def __init__(self, embeddings: NDArray[np.float32], keywords: NDArray[np.intp]) -> None:
        """One row for each photo, and the number of the keyword that found it."""
        rows = embeddings / np.maximum(np.linalg.norm(embeddings, axis=1, keepdims=True), 1e-12)
        rows -= rows.mean(axis=0)
        rows /= max(float(np.linalg.norm(rows)) / len(rows) ** 0.5, 1e-6)
        self._keywords = keywords
        gram = (rows.T @ rows).astype(np.float64) + _RIDGE * np.eye(rows.shape[1])
        self._whitened = rows @ np.linalg.inv(np.linalg.cholesky(gram)).T.astype(np.float32)
        self._leverage = np.einsum("ij,ij->i", self._whitened, self._whitened) + 1 / (len(rows) + 1)

    def log_odds(self, own: NDArray[np.bool_], beliefs: Floats, patch_scores: Floats) -> Floats:
        """Each photo's leave-one-out log-odds of holding the category.

        `own` marks the category's search results. `beliefs` are NaN where nobody was asked, and
        `patch_scores` where the patch classifier has none.
        """
        answered = ~np.isnan(beliefs)
        expected = np.where(own, OWN_KEYWORD, OTHER_KEYWORD)
        group = np.where(own, 0, self._keywords + 1)
        presence = np.where(answered, beliefs, expected)
        for _ in range(_PASSES):
            margin = self._leave_one_out(presence)
            for _ in range(_STEPS):
                found, seen = np.bincount(group, presence)[group], np.bincount(group)[group]
                rate = (found - presence + _PRIOR_PHOTOS * expected) / (seen - 1 + _PRIOR_PHOTOS)
                odds: Floats = logit(rate) + _evidence(margin, patch_scores, presence)
                presence = np.where(answered, beliefs, expit(odds))
        return odds

    def _leave_one_out(self, target: Floats) -> Floats:
        centred = (target - target.mean()).astype(np.float32)
        fitted = self._whitened @ (centred @ self._whitened) + centred / (len(target) + 1)
        return np.asarray((fitted - self._leverage * centred) / (1 - self._leverage), dtype=np.float64)


def _evidence(whole: Floats, patches: Floats, presence: Floats) -> Floats:
    ratio, known = _log_ratio(whole, presence), ~np.isnan(patches)
    if known.any():
        ratio[known] += _PATCH_WEIGHT * (_log_ratio(patches[known], presence[known]) - ratio[known])
    return ratio


def _log_ratio(margin: Floats, presence: Floats) -> Floats:
    """How much likelier each margin is with the object than without, if both are normal and equally wide."""
    weights = np.stack([1 - presence, presence]) + 1e-9
    weights /= weights.sum(axis=1, keepdims=True)
    means = weights @ margin
    variance = (weights * (margin - means[:, None]) ** 2).sum() / 2 + 1e-9
    ratio: Floats = max(means[1] - means[0], 0) / variance * (margin - means.mean())
    return ratio
