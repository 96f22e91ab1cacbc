"""From a backbone's maps to the reduced maps and the searched grid, as in features/neck.cpp."""

import numpy as np

from partloop import _core
from partloop._core import GRID_CONSTANTS
from partloop.export.pooling import LinearPooling
from partloop.export.tracing import FLOAT, Tensor, arange, concat, op, vector


def reduce(neck: _core.Neck, maps: list[Tensor]) -> list[Tensor]:
    """Each (rows, cols, channels) map, projected."""
    projections = [reduction.projection[:, 0] for reduction in neck.reductions]
    return [cells @ matrix[:-1] + matrix[-1] for cells, matrix in zip(maps, projections, strict=True)]


def search_grid(neck: _core.Neck, reduced: list[Tensor], channels: int) -> Tensor:
    """(rows, cols, channels): the reduced maps at the size of the first, then zeros and a constant."""
    rows, cols = reduced[0].size(0), reduced[0].size(1)
    pieces = []
    for index, (cells, reduction) in enumerate(zip(reduced, neck.reductions, strict=True)):
        if reduction.search_channels:
            used = cells[:, :, : reduction.search_channels] * reduction.search_gain
            pieces.append(_resized(used, rows, cols) if index else used)
    rest = np.zeros(channels - sum(reduction.search_channels for reduction in neck.reductions), np.float32)
    rest[-1] = GRID_CONSTANTS["grid_constant"]
    return concat([*pieces, op("Expand", rest, vector(rows, cols, 1))], 2)


def _resized(cells: Tensor, rows: Tensor, cols: Tensor) -> Tensor:
    def weights(patches: Tensor, count: Tensor) -> Tensor:
        edges = arange(count + 1).to(FLOAT) / count.to(FLOAT)
        return LinearPooling(edges[None]).weights(patches)[0]

    lines = weights(cells.size(0), rows) @ cells.reshape(0, -1)
    return weights(cells.size(1), cols) @ lines.reshape(0, cells.size(1), -1)
