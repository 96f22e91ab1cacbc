"""Filters' responses, and the best that a part can do by moving."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from partloop.reference.features import Cells


def correlate(features: Cells, filters: Sequence[Cells]) -> list[Cells]:
    """Each filter's response wherever it fits wholly: one matrix product for all the filters of a shape."""
    responses: dict[int, Cells] = {}
    for shape in {weights.shape for weights in filters}:
        group = [index for index, weights in enumerate(filters) if weights.shape == shape]
        rows, cols = (max(features.shape[axis] - shape[axis] + 1, 0) for axis in (0, 1))
        planes = np.zeros((len(group), rows, cols), np.float32)
        if planes.size:
            windows = sliding_window_view(features, shape).reshape(rows * cols, -1)
            planes = (np.stack([filters[index].ravel() for index in group]) @ windows.T).reshape(planes.shape)
        responses.update(zip(group, planes, strict=True))
    return [responses[index] for index in range(len(filters))]


def move_costs(square: float, linear: float, reach: int) -> Cells:
    """Along one axis, for placements from `reach` before the anchor to `reach` after it."""
    moves = np.arange(reach, -reach - 1, -1)
    return (square * moves**2 + linear * moves).astype(np.float32)


def distance_transform(responses: Cells, deformation: Sequence[float], reach: int = 4) -> Cells:
    """For each anchor, the best response within `reach` along each axis, less the cost of the move."""
    best = responses
    for square, linear in (deformation[:2], deformation[2:]):
        padded = np.full((best.shape[1] + 2 * reach, best.shape[0]), -np.inf, np.float32)
        padded[reach : reach + best.shape[1]] = best.T
        best = np.full(best.shape[::-1], -np.inf, np.float32)
        for start, cost in enumerate(move_costs(square, linear, reach)):
            np.maximum(best, padded[start : start + len(best)] - cost, out=best)
    return best


def best_placement(
    responses: Cells, deformation: Sequence[float], reach: int, x: int, y: int
) -> tuple[int, int]:
    """The (x, y) that gives the distance transform its value at one anchor."""
    left, top = max(x - reach, 0), max(y - reach, 0)
    near = responses[top : y + reach + 1, left : x + reach + 1]
    across = move_costs(deformation[0], deformation[1], reach)[left - x + reach :][: near.shape[1]]
    down = move_costs(deformation[2], deformation[3], reach)[top - y + reach :][: near.shape[0]]
    row, col = divmod(int((near - across - down[:, None]).argmax()), near.shape[1])
    return left + col, top + row
