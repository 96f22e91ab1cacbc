"""The weights that pool a map into cells along one axis, as features/grid.cpp computes them."""

import numpy as np

from partloop.export.tracing import FLOAT, Tensor, arange, op


def cell_edges(start: Tensor, end: Tensor, cells: int) -> Tensor:
    """(spans, cells + 1): each span cut into equal cells."""
    return start[:, None] + ((end - start) / cells)[:, None] * np.arange(cells + 1)


def area_weights(edges: Tensor, patches: Tensor) -> Tensor:
    """(spans, cells, patches): a cell is the mean of the patches that it covers, and outside is zero."""
    covered = (edges[:, :, None] - arange(patches).to(FLOAT)).clip(0, 1)
    return (covered[:, 1:] - covered[:, :-1]) / (edges[:, 1:2] - edges[:, :1])[:, :, None]


class LinearPooling:
    """Linear interpolation, widened where cells are larger than patches. `edges` are shares of the axis."""

    def __init__(self, edges: Tensor) -> None:
        low, high = edges[:, :-1, None], edges[:, 1:, None]
        self._centre, self._size = (low + high) / 2, high - low
        self.inside = (high.clip(0, 1) - low.clip(0, 1)) / self._size
        """(spans, cells, 1): the share of each cell that lies on the axis."""

    def weights(self, patches: Tensor) -> Tensor:
        """(spans, cells, patches)."""
        length = patches.to(FLOAT)
        centre, reach = (self._centre * length - 0.5).clip(0, length - 1), (self._size * length).at_least(1)
        weights = op("Relu", reach - op("Abs", centre - arange(length)))
        return weights * (self.inside / weights.reduce("Sum", 2, keep=True))
