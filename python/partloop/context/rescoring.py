"""Learning to rescore a model's detections by one another. partloop/rescoring.hpp applies the result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from partloop import _context
from partloop.context.descent import Adam, batches, step_count
from partloop.context.pairwise import Field, Pairwise
from partloop.context.regions import Regions
from partloop.data.pooling import Float32s

_FOLDS = 3
_WIDTH = 32
_EPOCHS, _MOST_STEPS = 10, 1000
_RATE, _DECAY = 1e-2, 1.0


@dataclass(frozen=True, slots=True)
class Sightings:
    """One photo's detections, by models that did not train on it."""

    categories: list[int]
    log_odds: Float32s
    boxes: Float32s
    """As shares of the photo's width and height."""
    right: NDArray[np.bool_]
    weights: Float32s
    """How sure `right` is; 0 where it is unknown."""

    def shifts(self, weights: Sequence[Float32s]) -> Float32s:
        return _context.shifts(weights, self.categories, self.log_odds, self.boxes)


class Rescorer:
    def __init__(self, photos: Sequence[Sightings], categories: int, seed: int) -> None:
        self._photos, self._classes, self._seed = photos, categories + 1, seed
        rows = []
        for photo in photos:
            chosen, unary = _context.choose_evidence(
                photo.categories, photo.log_odds, photo.boxes, categories
            )
            classes = np.where(photo.right, photo.categories, categories).astype(np.intp)
            rows.append((photo.boxes[chosen], unary, classes[chosen], photo.weights[chosen]))
        self._regions = Regions.join(rows)

    def cross_validate(self) -> list[Float32s]:
        """Each photo's shifts in log odds, by weights that were fitted without it."""
        folds = np.random.default_rng(self._seed).permutation(len(self._photos)) % _FOLDS
        weights = [self.fit(folds != fold) for fold in range(_FOLDS)]
        return [photo.shifts(weights[fold]) for photo, fold in zip(self._photos, folds, strict=True)]

    def fit(self, allowed: NDArray[np.bool_] | bool = True) -> list[Float32s]:
        """The weights of g. f is the detector's calibrated log odds, and stays as it is."""
        random = np.random.default_rng(self._seed)
        regions = self._regions.take(np.flatnonzero(allowed & (np.diff(self._regions.starts) > 1)))
        pairwise = Pairwise(np.eye(self._classes, dtype=np.float32), True, _WIDTH, random)
        steps = min(step_count(regions, _EPOCHS), _MOST_STEPS)
        descent = Adam(pairwise.parameters, steps, _RATE, _DECAY)
        for batch in batches(regions, steps, random):
            field = Field(True, _context.RESCORING_ITERATIONS, 0, pairwise.weights())
            problem = field.problem(batch.starts, batch.boxes, batch.features, random)
            descent.update(pairwise.gradients(problem.loss_and_gradient(batch.targets(self._classes))[2]))
        return pairwise.weights()
