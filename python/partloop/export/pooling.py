"""The weights that pool a map into cells along one axis, as features/grid.cpp computes them."""

import numpy as np

from partloop.export.tracing import FLOAT, Tensor, arange, op


def cell_edges(start: Tensor, end: Tensor, cells: int) -> Tensor:
    """(spans, cells + 1): each span cut into equal cells."""
    return start[:, None] + ((end - start) / cells)[:, None] * np.arange(cells + 1)


def share_inside(edges: Tensor, length: Tensor | float) -> Tensor:
    """(spans, cells): the share of each cell that lies between 0 and `length`."""
    inside = edges.clip(0, length)
    return (inside[:, 1:] - inside[:, :-1]) / (edges[:, 1:] - edges[:, :-1])


def area_weights(edges: Tensor, patches: Tensor) -> Tensor:
    """(spans, cells, patches): a cell is the mean of the patches that it covers, and outside is zero."""
    covered = (edges[:, :, None] - arange(patches).to(FLOAT)).clip(0, 1)
    return (covered[:, 1:] - covered[:, :-1]) / (edges[:, 1:2] - edges[:, :1])[:, :, None]


def linear_weights(edges: Tensor, patches: Tensor) -> Tensor:
    """(spans, cells, patches): linear interpolation, widened where cells are larger than patches."""
    length, low, high = patches.to(FLOAT), edges[:, :-1], edges[:, 1:]
    centre, reach = ((low + high - 1) / 2).clip(0, length - 1), (high - low).at_least(1)
    weights = op("Relu", reach[:, :, None] - op("Abs", centre[:, :, None] - arange(length)))
    return weights * (share_inside(edges, length) / weights.reduce("Sum", 2))[:, :, None]
