"""Suppression within a view and between views, as in detect/matrix_nms.cpp and detect/view_search.cpp.

ONNX's NonMaxSuppression knows only IoU. Here a block of rows meets all the others at once.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from partloop import _core
from partloop._core import GRID_CONSTANTS
from partloop.export.rows import CATEGORY, COLUMNS, SCORE, VIEW, best_first, lookup, with_scores
from partloop.export.tracing import FLOAT, Tensor, arange, branch, concat, in_batches, loop, op

_BLOCK = 64


class _Overlaps(NamedTuple):
    """Each is (stronger, weaker). Rows of different categories, or in the other order, do not overlap."""

    iou: Tensor
    of_stronger: Tensor
    """The share of the stronger box that the weaker covers."""
    of_weaker: Tensor


def _overlaps(rows: Tensor, stronger: Tensor) -> _Overlaps:
    """`rows` are best first, and `stronger` indexes some of them."""

    def chosen(values: Tensor) -> Tensor:
        return values[stronger][:, None]

    x1, y1, x2, y2 = rows.columns(SCORE)
    width = op("Relu", x2.at_most(chosen(x2)) - x1.at_least(chosen(x1)))
    height = op("Relu", y2.at_most(chosen(y2)) - y1.at_least(chosen(y1)))
    meet = rows[:, CATEGORY].equals(chosen(rows[:, CATEGORY])) & (arange(rows.size()) > stronger[:, None])
    shared, area = width * height * meet.to(FLOAT), (x2 - x1) * (y2 - y1)
    return _Overlaps(shared / (chosen(area) + area - shared), shared / chosen(area), shared / area)


def matrix_nms(rows: Tensor) -> Tensor:
    """One view's rows without near duplicates, and with lower scores where they overlap stronger ones."""
    kept = _suppress(rows, lambda left, block: _overlaps(left, block).iou > GRID_CONSTANTS["duplicate_iou"])

    def least_over_stronger(value: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        def of_block(block: Tensor) -> Tensor:
            iou, cover, _ = _overlaps(kept, block)
            left = 1 - iou - GRID_CONSTANTS["cover_weight"] * cover * cover
            return value(left.at_least(GRID_CONSTANTS["least_share"]), block).reduce("Min", 0)

        return in_batches(arange(kept.size()), _BLOCK, of_block).reshape(-1, kept.size()).reduce("Min", 0)

    def decayed() -> Tensor:
        least = least_over_stronger(lambda left, _: left)
        share = least_over_stronger(lambda left, block: left / least[block][:, None]).at_most(1)
        scores = kept[:, SCORE]
        return with_scores(kept, scores - (1 - share) * op("Relu", scores - GRID_CONSTANTS["decay_floor"]))

    return branch(kept.size() > 1, decayed, lambda: kept)


def merge_views(categories: Sequence[_core.Category], rows: Tensor) -> Tensor:
    """The rows, best first, that no better one of another view suppresses."""

    def removes(left: Tensor, block: Tensor) -> Tensor:
        overlaps, view = _overlaps(left, block), left[:, VIEW]
        overlapped = overlaps.iou > lookup([one.max_iou for one in categories], left)
        covered = overlaps.of_weaker > GRID_CONSTANTS["max_cover_across_views"]
        return (overlapped | covered) & ~view.equals(view[block][:, None])

    return _suppress(rows, removes)


def _suppress(rows: Tensor, rule: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Greedy suppression. `rule` takes what `_overlaps` does, and says which row would remove which."""

    def settle_block(_: Tensor, left: Tensor, kept: Tensor) -> list[Tensor]:
        removes = rule(left, arange(left.size().at_most(_BLOCK))).to(FLOAT)

        # A row is alive unless a living one removes it. Each round settles at least one more row.
        def update(_: Tensor, alive: Tensor) -> list[Tensor]:
            updated = ((alive[None, :_BLOCK] @ removes)[0] < 0.5).to(FLOAT)
            return [op("Abs", updated - alive).reduce("Max") > 0, updated]

        alive = loop(update, [1 - removes.reduce("Max", 0)], [], removes.size())[0] > 0
        later = left[_BLOCK:][alive[_BLOCK:]]
        return [later.size() > 0, later, concat([kept, left[:_BLOCK][alive[:_BLOCK]]])]

    count = rows.size()
    return loop(settle_block, [best_first(rows), np.zeros((0, COLUMNS))], [COLUMNS], count, count > 0)[1]
