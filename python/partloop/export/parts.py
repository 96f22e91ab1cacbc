"""Scoring windows in full, with each part at its best place, as in detect/star.cpp.

Pooling is linear, so each cell of each filter is applied to the grid first. A window's responses are then
pooled at twice the root's resolution, and every placement of a filter is a sum of some of them.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partloop import _core
from partloop.export.tracing import Tensor, constant, in_batches, stack

_WINDOWS_A_BATCH = 32
_OUTSIDE = 1e9
Weights = Callable[[int, Tensor], Tensor]


class PartScorer:
    """For the category at index `member`. All the categories' roots have one shape, as have their parts."""

    def __init__(self, categories: Sequence[_core.Category], member: Tensor, grid: Tensor) -> None:
        tables = zip(*(_tables(category, categories) for category in categories), strict=True)
        filters, self.root, self.placements, self.costs = (
            constant(np.stack(all_))[member] for all_ in tables
        )
        self.cols, self.responses = grid.size(1), (grid @ filters).reshape(0, -1)

    def scores(self, ys: Tensor, xs: Tensor, down: Weights, across: Weights) -> Tensor:
        """Of the windows with these spans, without the bias and the prior."""

        def score(spans: Tensor) -> Tensor:
            lines = (down(2, spans[:, 0]) @ self.responses).reshape(0, 0, self.cols, -1)
            fine = (across(2, spans[:, 1])[:, None] @ lines).reshape(0, -1)
            parts = (fine[:, self.placements].reduce("Sum", 3) - self.costs).reduce("Max", 2)
            return fine[:, self.root].reduce("Sum", 1) / 4 + parts.reduce("Sum", 1)

        return in_batches(stack([ys, xs], 1), _WINDOWS_A_BATCH, score)


def _tables(category: _core.Category, group: Sequence[_core.Category]) -> tuple[NDArray[Any], ...]:
    """The filters' cells as (channels, cells); the root's responses, and each part's at each move, as indices
    into (fine rows, fine cols, cells); and the moves' costs. Absent parts are zeros, which add nothing.
    """
    (component,), most = category.components, max((one.components[0].parts for one in group), key=len)
    (rows, cols, channels), (height, width, _) = component.root.shape, most[0].filter.shape
    filters = np.zeros((rows * cols + len(most) * height * width, channels), np.float32)
    filters[: rows * cols] = component.root.reshape(-1, channels)
    index = np.arange(4 * rows * cols * len(filters)).reshape(2 * rows, 2 * cols, -1)
    y, x = np.indices((2 * rows, 2 * cols)).reshape(2, -1)
    root = index[y, x, y // 2 * cols + x // 2]

    reach = max(one.reach for one in group)
    moves = list(product(range(-reach, reach + 1), repeat=2))
    placements = np.full((len(most), len(moves), height * width), len(filters) - 1)
    costs = np.zeros(placements.shape[:2], np.float32)
    y, x = np.indices((height, width)).reshape(2, -1)
    for number, part in enumerate(component.parts):
        cells = rows * cols + number * height * width + np.arange(height * width)
        filters[cells] = part.filter.reshape(-1, channels)
        a_x, b_x, a_y, b_y = part.deformation
        for move, (dy, dx) in enumerate(moves):
            top, left = part.anchor_y + dy, part.anchor_x + dx
            inside = 0 <= top <= 2 * rows - height and 0 <= left <= 2 * cols - width
            if inside and max(abs(dy), abs(dx)) <= category.reach:
                placements[number, move] = index[top + y, left + x, cells]
                costs[number, move] = (a_x * dx - b_x) * dx + (a_y * dy - b_y) * dy
            else:
                costs[number, move] = _OUTSIDE
    return filters.T, root, placements, costs
