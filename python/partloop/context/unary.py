"""f: a two-layer network from a region's features to its score for each class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partloop.data.pooling import Float32s


def normal(random: np.random.Generator, deviation: float, *shape: int) -> Float32s:
    return deviation * random.standard_normal(shape, np.float32)


@dataclass(frozen=True, slots=True)
class Unary:
    mean: Float32s
    gain: Float32s
    first: Float32s
    first_bias: Float32s
    second: Float32s
    second_bias: Float32s

    @staticmethod
    def untrained(features: Float32s, hidden: int, classes: int, random: np.random.Generator) -> "Unary":
        sample = features[:: 1 + len(features) // 20_000]
        deviation = sample.std(axis=0)
        inputs = features.shape[1]
        return Unary(
            sample.mean(axis=0),
            1 / np.maximum(deviation, 0.1 * deviation.mean() + 1e-6),
            normal(random, (3 * inputs) ** -0.5, inputs, hidden),
            np.zeros(hidden, np.float32),
            normal(random, (3 * hidden) ** -0.5, hidden, classes),
            np.zeros(classes, np.float32),
        )

    @property
    def parameters(self) -> list[Float32s]:
        return [self.first, self.first_bias, self.second, self.second_bias]

    def scores(self, features: Float32s) -> Float32s:
        return self.forward(features)[0]

    def forward(
        self, features: Float32s, input_mask: Float32s | int = 1, hidden_mask: Float32s | int = 1
    ) -> tuple[Float32s, Callable[[Float32s], list[Float32s]]]:
        """The scores, and a function from their gradient to the parameters'. The masks are for dropout."""
        inputs: NDArray[Any] = (features - self.mean) * self.gain * input_mask
        sums = inputs @ self.first + self.first_bias
        passed: NDArray[Any] = (sums > 0).astype(sums.dtype) * hidden_mask
        hidden = sums * passed

        def backward(gradient: Float32s) -> list[Float32s]:
            inner = gradient @ self.second.T * passed
            return [inputs.T @ inner, inner.sum(axis=0), hidden.T @ gradient, gradient.sum(axis=0)]

        return hidden @ self.second + self.second_bias, backward
