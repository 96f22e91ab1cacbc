"""Which patches show a labelled object itself, and not the background that its box holds too."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from partloop.context.regions import Indices
from partloop.context.words import unit
from partloop.data.pooling import Float32s

SAMPLE = 40_000
"""About so many patches are enough to fit it."""
_ANCHORS = 768
_GAMMA = 3.0
_RIDGE = 5e-4
"""For each patch of the sample."""
_CUTS = 1.05, 0.55
"""Where each pass divides its scores, as a multiple of their mean under its targets."""
_STEEPNESS = 8.0


@dataclass(frozen=True, slots=True)
class Foreground:
    """Kernel ridge regression on anchor patches, with weights for each fold from the other folds.

    The first pass predicts whether a patch lies in a box. Background near an object often does, but less
    surely than the object. So the second pass takes as foreground only the boxes' surer patches.
    """

    centre: Float32s
    anchors: Float32s
    weights: Float32s
    """(folds, anchors), scaled so that the foreground scores above 1."""

    @staticmethod
    def fit(patches: Float32s, boxed: Float32s, folds: Indices, count: int, seed: int) -> "Foreground":
        """`boxed` is the share of each patch that lies in a box, and `folds` its fold, of `count`."""
        centre, chosen = (
            patches.mean(axis=0),
            np.random.default_rng(seed).permutation(len(patches))[:_ANCHORS],
        )
        anchors = unit(patches[chosen] - centre)
        model = Foreground(centre, anchors, np.zeros((count, len(anchors)), np.float32))
        kernels = [model._kernel(patches[folds == fold]) for fold in range(count)]
        scatters = [(kernel.T @ kernel).astype(float) for kernel in kernels]
        penalty = _RIDGE * len(patches) * (model._kernel(patches[chosen]) + 1e-3 * np.eye(len(anchors)))
        for fold in range(count):
            used = [other for other in range(count) if other != fold]
            inverse = np.linalg.inv(penalty + sum(scatters[other] for other in used))
            targets = inside = np.concatenate([boxed[folds == other] for other in used])
            kernel = np.vstack([kernels[other] for other in used])
            for cut in _CUTS:
                weights = (inverse @ (targets @ kernel)).astype(np.float32)
                scores = kernel @ weights
                level = np.float32(cut * (scores @ targets) / (targets.sum() + 1e-6) + 1e-6)
                model.weights[fold], targets = weights / level, inside * _probabilities(scores / level)
        return model

    def probabilities(self, patches: Float32s, fold: int) -> Float32s:
        return _probabilities(self._kernel(patches) @ self.weights[fold])

    def _kernel(self, patches: Float32s) -> Float32s:
        return np.exp(np.float32(_GAMMA) * (unit(patches - self.centre) @ self.anchors.T - 1))


def _probabilities(scores: Float32s) -> Float32s:
    return np.asarray(expit(_STEEPNESS * (scores - 1)), np.float32)
