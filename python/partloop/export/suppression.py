"""Greedy suppression by IoU and by cover, as in detect/suppress.cpp and detect/view_search.cpp.

ONNX's NonMaxSuppression knows only IoU. Here the best few rows that are left meet all the others at once.
"""

from collections.abc import Sequence

import numpy as np

from partloop import _core
from partloop._core import GRID_CONSTANTS
from partloop.export.rows import COLUMNS, best_first, lookup
from partloop.export.tracing import FLOAT, Tensor, arange, concat, loop, op, where

_BLOCK = 64
_NEVER = 2  # A limit that no share exceeds, even after rounding.


def suppress(categories: Sequence[_core.Category], rows: Tensor) -> Tensor:
    """The rows, best first, that no better one of their category suppresses."""

    def settle_block(_: Tensor, left: Tensor, kept: Tensor) -> list[Tensor]:
        removes = _removes(categories, left)

        # A row is alive unless a living one removes it. Each round settles at least one more row.
        def update(_: Tensor, alive: Tensor) -> list[Tensor]:
            updated = ((alive[None, :_BLOCK] @ removes)[0] < 0.5).to(FLOAT)
            return [op("Abs", updated - alive).reduce("Max") > 0, updated]

        alive = loop(update, [1 - removes.reduce("Max", 0)], [], removes.size())[0] > 0
        later = left[_BLOCK:][alive[_BLOCK:]]
        return [later.size() > 0, later, concat([kept, left[:_BLOCK][alive[:_BLOCK]]])]

    count = rows.size()
    return loop(settle_block, [best_first(rows), np.zeros((0, COLUMNS))], [COLUMNS], count, count > 0)[1]


def _removes(categories: Sequence[_core.Category], rows: Tensor) -> Tensor:
    """(block, rows): 1 where one of the first rows would suppress a later one."""

    def block(values: Tensor) -> Tensor:
        return values[:_BLOCK, None]

    def limit(shares: list[float]) -> Tensor:
        return lookup([share if share < 1 else _NEVER for share in shares], rows)

    x1, y1, x2, y2, _, category, level = rows.columns(COLUMNS)
    width = op("Relu", x2.at_most(block(x2)) - x1.at_least(block(x1)))
    shared = width * op("Relu", y2.at_most(block(y2)) - y1.at_least(block(y1)))
    area, covers = (x2 - x1) * (y2 - y1), limit([one.max_cover for one in categories])
    across_levels = covers.at_most(GRID_CONSTANTS["max_cover_across_levels"])
    covered = shared > where(level.equals(block(level)), covers * area, across_levels * area)
    overlapped = shared > limit([one.max_iou for one in categories]) * (block(area) + area - shared)
    place = arange(rows.size())
    return ((covered | overlapped) & category.equals(block(category)) & (place > block(place))).to(FLOAT)
