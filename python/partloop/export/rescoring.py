"""Rescoring detections by their context, as in context/rescoring.cpp and reference/mean_field.py."""

import numpy as np

from partloop import _core
from partloop._core import GRID_CONSTANTS
from partloop.export.rows import CATEGORY, SCORE
from partloop.export.tracing import (
    FLOAT,
    Operand,
    Tensor,
    arange,
    branch,
    concat,
    falling_order,
    nonzero,
    op,
    stack,
    vector,
    where,
)


def shifts(rescoring: _core.Rescoring, rows: Tensor, log_odds: Tensor, size: Tensor) -> Tensor:
    """What to add to each row's log odds: 0 for other categories. `size` is the photo's (width, height)."""
    members = rows[:, CATEGORY, None].equals(rescoring.first + np.arange(rescoring.count)).to(FLOAT)
    order = falling_order(log_odds)
    eligible = (members * (log_odds >= GRID_CONSTANTS["log_odds_floor"]).to(FLOAT)[:, None])[order]
    among_best = op("CumSum", eligible, 0) <= GRID_CONSTANTS["regions_per_category"]
    is_region = (eligible * among_best.to(FLOAT)).reduce("Sum", 1)
    regions = order[nonzero(is_region)[0]][: int(GRID_CONSTANTS["most_regions"])]

    def of_several() -> Tensor:
        own, before = members[regions], log_odds[regions][:, None]
        unary = concat([where(own > 0, before, GRID_CONSTANTS["impossible"]), before * 0], 1)
        scores = _mean_field(rescoring, rows[regions][:, :SCORE] / size[[0, 1, 0, 1]], unary)
        moved = (scores[:, :-1] * own).reduce("Sum", 1) - scores[:, -1] - before[:, 0]
        # A row that is no region falls with its category's weakest region, and never rises.
        is_weakest = own * op("CumSum", own, 0, reverse=1).equals(1).to(FLOAT)
        falls = (is_weakest * moved.at_most(0)[:, None]).reduce("Sum", 0)
        return op("ScatterElements", (members * falls).reduce("Sum", 1), regions, moved)

    return branch(regions.size() > 1, of_several, lambda: log_odds * 0)


def _mean_field(rescoring: _core.Rescoring, boxes: Tensor, unary: Tensor) -> Tensor:
    own, other, first, output = rescoring.weights
    place = arange(boxes.size())
    gates = op("Exp", (op("Relu", _geometry(boxes) @ first) @ output[:-1] + output[-1]).clip(-20, 20))
    gates = gates.transpose(2, 0, 1) * (~place.equals(place[:, None])).to(FLOAT)
    gates = gates / (1 + gates.reduce("Sum", 2, keep=True))
    scores = unary
    for _ in range(int(GRID_CONSTANTS["rescoring_iterations"])):
        sent = (op("Softmax", scores, axis=1) @ other).reshape(0, -1, output.shape[1])
        received = gates @ sent.transpose(2, 0, 1)
        scores = unary + received.transpose(1, 2, 0).reshape(0, -1) @ (2 * own.T)
    return scores


def _geometry(boxes: Tensor) -> Tensor:
    """(regions, regions, 15): r_ij, which partloop/context.hpp describes."""
    low, size = boxes[:, :2], (boxes[:, 2:] - boxes[:, :2]).at_least(1e-4)
    high, log_size, area = low + size, op("Log", size), size.reduce("Prod", 1)
    offset = (low + high)[None] - (low + high)[:, None]
    offset = 2 * offset / (size[None] + size[:, None] + op("Abs", offset))
    shared = op("Relu", high[None].at_most(high[:, None]) - low[None].at_least(low[:, None]))
    overlap, ratios = 2 * shared.reduce("Prod", 2), log_size[None] - log_size[:, None]
    aspect, extent = log_size[:, 0] - log_size[:, 1], op("Log", area) / 2 + 2
    count = boxes.size()
    terms: list[Operand] = [
        *(1.0, op("Abs", offset[:, :, 0]), offset[:, :, 1], ratios[:, :, 0], ratios[:, :, 1]),
        *(overlap / area[:, None], overlap / area, aspect[:, None], aspect, extent[:, None], extent),
        *(3 * (edge - edge[:, None]) for edge in (low[:, 1], high[:, 1])),
        *(op("Abs", ratios).reduce("Sum", 2) - 1, op("Log", count.to(FLOAT)) - 2),
    ]
    return stack([op("Expand", term, vector(count, count)) for term in terms], 2)
