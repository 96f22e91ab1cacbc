"""Placing the windows' edges, as in detect/edge_head.cpp and detect/refine.cpp."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from partloop import _core
from partloop._core import GRID_CONSTANTS
from partloop.export.pooling import LinearPooling, cell_edges
from partloop.export.rows import CATEGORY, COLUMNS, SCORE, with_scores
from partloop.export.tracing import FLOAT, Tensor, concat, constant, in_batches, op, stack

_BOXES_A_BATCH = 16  # Their samples stay in the CPU's cache.
_MARGIN = GRID_CONSTANTS["edge_margin"]
_PENALTY, _UNREFINED_SPREAD = GRID_CONSTANTS["spread_penalty"], GRID_CONSTANTS["unrefined_spread"]


def refine(neck: _core.Neck, reduced: list[Tensor], size: Tensor, windows: Tensor) -> Tensor:
    """The windows as detections: new boxes, and scores less a penalty. `size` is the view's."""

    def unrefined(rows: Tensor) -> Tensor:
        return with_scores(rows, rows[:, SCORE] - _PENALTY * _UNREFINED_SPREAD)

    if not neck.edge_heads:
        return unrefined(windows)
    pairs = zip(reduced, neck.reductions, strict=True)
    maps = [cells[:, :, : used.edge_channels] for cells, used in pairs if used.edge_channels]
    limits = size[[0, 1, 0, 1]]

    def refined(rows: Tensor) -> Tensor:
        boxes, spreads = rows[:, :SCORE], constant([_UNREFINED_SPREAD])
        for done, head in enumerate(neck.edge_heads):
            means, spread = _run(neck, head, _sample(maps, boxes / limits, head[-1].size))
            # Each edge is measured from the one opposite.
            opposite = boxes[:, [2, 3, 0, 1]]
            moved = (opposite + means * (boxes - opposite)).at_least(0).at_most(limits)
            # The result is the mean of the passes. A box that would have no area stays as it is.
            weight = (moved[:, 2:] > moved[:, :2]).to(FLOAT).reduce("Min", 1) / (done + 1)
            boxes, spreads = boxes + weight[:, None] * (moved - boxes), spreads + weight * (spread - spreads)
        return concat([boxes, (rows[:, SCORE] - _PENALTY * spreads)[:, None], rows[:, CATEGORY:]], 1)

    likely = windows[:, SCORE] >= GRID_CONSTANTS["lowest_refined"]
    return concat(
        [in_batches(windows[likely], _BOXES_A_BATCH, refined, COLUMNS), unrefined(windows[~likely])]
    )


def _sample(maps: list[Tensor], boxes: Tensor, bins: int) -> Tensor:
    """(boxes, bins + 2, bins + 2, channels), for boxes in shares of the view."""
    border = (_MARGIN + (1 + 2 * _MARGIN) / bins) * (boxes[:, 2:] - boxes[:, :2])
    low, high = boxes[:, :2] - border, boxes[:, 2:] + border
    across, down = (LinearPooling(cell_edges(low[:, axis], high[:, axis], bins + 2)) for axis in (0, 1))
    samples = []
    for cells in maps:
        rows, cols = cells.size(0), cells.size(1)
        lines = (down.weights(rows) @ cells.reshape(0, -1)).reshape(0, 0, cols, -1)
        samples.append(across.weights(cols)[:, None] @ lines)
    inside = down.inside * across.inside.transpose(0, 2, 1)
    return concat([*samples, (GRID_CONSTANTS["edge_outside_gain"] * (1 - inside))[:, :, :, None]], 3)


def _run(neck: _core.Neck, head: Sequence[NDArray[np.float32]], samples: Tensor) -> tuple[Tensor, Tensor]:
    """The mean position of each edge, as (boxes, 4), and each box's spread."""
    *layers, bin_bias = (layer[:, 0] for layer in head)
    shapes = _core.edge_kernel_shapes(neck)

    def convolve(planes: Tensor, layer: int, padded: bool = True, outputs: int | None = None) -> Tensor:
        weights, (rows, width) = layers[layer][:, :outputs], shapes[layer]
        kernel = weights[:-1].reshape(rows, width, -1, weights.shape[1]).transpose(3, 2, 0, 1)
        return op("Conv", planes, kernel, weights[-1], pads=[0, padded * (width // 2)] * 2)

    plane = op("Relu", samples @ layers[0][:-1] + layers[0][-1]).transpose(0, 3, 1, 2)
    plane = plane[:, :, 1:-1, 1:-1] + op("Relu", convolve(plane, 1, padded=False))
    ahead = stack([concat([plane.reduce("Mean", axis), plane.reduce("Max", axis)], 1) for axis in (2, 3)], 2)
    bins = bin_bias.size
    hidden = concat([ahead @ np.eye(bins)[::-1], ahead], 2)  # (boxes, channels, edges, bins)
    for layer in range(2, len(layers) - 1):
        hidden = op("Relu", convolve(hidden, layer))
    positions = (np.arange(bins) + 0.5) * (1 + 2 * _MARGIN) / bins - _MARGIN
    prior = bin_bias[0] - GRID_CONSTANTS["edge_prior_slope"] * np.abs(positions - 1)
    shares = op("Softmax", convolve(hidden, len(layers) - 1, outputs=1)[:, 0] + prior, axis=2)
    means = (shares * positions).reduce("Sum", 2)
    return means, (shares * op("Abs", means[:, :, None] - positions)).reduce("Sum", 1, 2) / 4
