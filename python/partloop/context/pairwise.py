"""g: how one region's class bears on another's. The C++ core runs it through mean field."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partloop import _context
from partloop.context.regions import Indices
from partloop.context.unary import normal
from partloop.data.pooling import Float32s

_TEMPERATURE = 0.5


@dataclass(frozen=True, slots=True)
class Field:
    """See partloop/context.hpp."""

    factored: bool
    iterations: int
    samples: int
    weights: Sequence[Float32s]
    """own, other, geometry and output."""

    def problem(
        self, starts: Indices, boxes: Float32s, unary: Float32s, random: np.random.Generator
    ) -> _context.Problem:
        noise = None
        if self.samples:
            shape = (len(unary), self.iterations, self.samples, unary.shape[1])
            noise = -np.log(np.maximum(random.standard_exponential(shape, np.float32), 1e-20))
        return _context.Problem(
            self.factored, self.weights, self.iterations, starts, boxes, unary, noise, _TEMPERATURE
        )


class Pairwise:
    """The trainable form of g, in which a class's rows of weights are linear in the class's vector."""

    def __init__(self, vectors: Float32s, factored: bool, width: int, random: np.random.Generator) -> None:
        self._vectors = vectors
        inputs = vectors.shape[1]
        if factored:
            output = normal(random, 0.1, _context.HIDDEN + 1, _context.GATES)
            geometry = normal(random, 0.2, _context.GEOMETRY, _context.HIDDEN)
            own = normal(random, 0.01, inputs, width)
        else:
            output = normal(random, 0.1, 1, width)
            geometry = normal(random, 0.5, _context.PAPER_GEOMETRY, width)
            own = normal(random, 1, inputs, width)
        self.parameters = [own, normal(random, 1, inputs, width), geometry, output]

    def weights(self) -> list[Float32s]:
        own, other, *rest = self.parameters
        return [self._vectors @ own, self._vectors @ other, *rest]

    def gradients(self, of_weights: list[Float32s]) -> list[Float32s]:
        own, other, *rest = of_weights
        return [self._vectors.T @ own, self._vectors.T @ other, *rest]


def one_hot(classes: int) -> Float32s:
    """Orthonormal class vectors. They are rotated to be dense, so that Adam moves them as it does words."""
    gaussian = np.random.default_rng(0).standard_normal((max(classes, 300), classes))
    return np.linalg.qr(gaussian)[0].T.astype(np.float32)
