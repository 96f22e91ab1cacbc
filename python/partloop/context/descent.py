"""Stochastic gradient descent over photos."""

from collections.abc import Iterator, Sequence

import numpy as np

from partloop.context.regions import Regions
from partloop.data.pooling import Float32s

_BATCH_PHOTOS = 32
_WARM_UP = 0.1
_MOMENTUM, _MEMORY = 0.9, 0.99


def step_count(regions: Regions, epochs: int) -> int:
    return epochs * -(-regions.photos // _BATCH_PHOTOS)


def batches(regions: Regions, steps: int, random: np.random.Generator) -> Iterator[Regions]:
    epoch = step_count(regions, 1)
    for step in range(steps):
        if step % epoch == 0:
            shuffled = np.array_split(random.permutation(regions.photos), epoch)
        yield regions.take(shuffled[step % epoch])


class Adam:
    """AdamW (Loshchilov and Hutter 2019), whose rate rises briefly and then falls linearly to zero."""

    def __init__(self, parameters: Sequence[Float32s], steps: int, rate: float, decay: float) -> None:
        self._parameters, self._steps, self._rate, self._decay = parameters, steps, rate, decay
        self._means = [np.zeros_like(values) for values in parameters]
        self._squares = [np.zeros_like(values) for values in parameters]
        self._step = 0

    def update(self, gradients: Sequence[Float32s]) -> None:
        """Changes the parameters in place, and overwrites `gradients`."""
        done = (self._step + 0.5) / self._steps
        self._step += 1
        rate = self._rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        # Adam's bias correction, folded into the step size.
        gain = (
            (1 - _MOMENTUM) / (1 - _MOMENTUM**self._step) * ((1 - _MEMORY**self._step) / (1 - _MEMORY)) ** 0.5
        )
        for values, gradient, mean, square in zip(
            self._parameters, gradients, self._means, self._squares, strict=True
        ):
            gradient += 1e-15  # Keeps a dead unit's sums from decaying into slow denormal numbers.
            mean *= _MOMENTUM
            mean += gradient
            square *= _MEMORY
            square += np.square(gradient, out=gradient)
            np.sqrt(square, out=gradient)
            gradient += 1e-7
            np.divide(mean, gradient, out=gradient)
            gradient *= rate * gain
            values *= 1 - rate * self._decay
            values -= gradient
