"""Scoring a grid's windows and choosing those to refine, as in detect/grid_search.cpp.

A window is a span down and a span across. For one category, the scores of all windows are one matrix product:
`down` has a row for each span down, and `across` a column for each span across.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from partloop import _core
from partloop._core import GRID_CONSTANTS
from partloop.export.parts import PartScorer
from partloop.export.pooling import area_weights, cell_edges
from partloop.export.rows import COLUMNS
from partloop.export.tracing import (
    FLOAT,
    INT,
    Tensor,
    arange,
    branch,
    concat,
    concat_each,
    constant,
    nonzero,
    op,
    stack,
    vector,
    where,
)

_LENGTHS = 64  # Enough to reach the shortest side on the largest grid.
_UNWANTED = -1e30  # Finite, so that zero times it is zero.
_LENGTHS_A_BAND = 3
_SPANS_A_BOUND = 4


class Spans:
    """The sides of windows along one axis, in patches: each length, longest first, at even steps."""

    def __init__(self, patches: Tensor, shortest: float, cells: int) -> None:
        self.patches, self.cells, self.whole = patches, cells, patches.to(FLOAT)
        lengths = self.whole / GRID_CONSTANTS["length_ratio"] ** np.arange(_LENGTHS)
        self.lengths = lengths[lengths >= shortest]
        room = self.whole - self.lengths
        step = (self.lengths / GRID_CONSTANTS["steps_per_length"]).at_least(GRID_CONSTANTS["finest_step"])
        steps = op("Ceil", room / step)
        self.ends = op("CumSum", steps + 1, 0)
        """For each length, the index after its last span."""
        self.begins = self.ends - steps - 1

        places = nonzero(arange(steps.reduce("Max") + 1) <= steps[:, None])
        self.length_index, place = places[0], places[1].to(FLOAT)
        self.has_before, self.has_after = (place > 0).to(INT), (place < steps[self.length_index]).to(INT)
        length = self.lengths[self.length_index]
        self.start = place * room[self.length_index] / steps.at_least(1)[self.length_index]
        self.end = self.start + length
        self._ring = length / (cells - 2)

    def own_lengths(self) -> Tensor:
        """(spans, lengths): 1 at each span's length."""
        return self.length_index[:, None].equals(arange(self.lengths.size())).to(FLOAT)

    def weights(self, scale: int = 1, chosen: Tensor | slice = slice(None)) -> Tensor:
        """(spans, scale * cells, patches), for a root's cells with its ring."""
        start, end = (self.start - self._ring)[chosen], (self.end + self._ring)[chosen]
        return area_weights(cell_edges(start, end, scale * self.cells), self.patches)


@dataclass(frozen=True)
class Target:
    """A category to search for, with its index in the model and the lowest score to keep."""

    index: int
    category: _core.Category
    threshold: float

    @property
    def component(self) -> _core.Component:
        return self.category.components[0]


Pick = Callable[[Callable[[Target], ArrayLike]], Tensor]
"""Gives a value of the category that the loop has reached."""


class GridSearch:
    """The windows of one view, for categories with one grid and root shape. `size` is (width, height)."""

    def __init__(self, targets: Sequence[Target], grid: Tensor, size: Tensor, view: Tensor) -> None:
        self.targets, self.grid, self.size, self.view = targets, grid, size, view
        rows, cols, _ = targets[0].component.root.shape
        shortest = min(_core.window_limits(target.category)[0] for target in targets)
        self.ys, self.xs = ys, xs = Spans(grid.size(0), shortest, rows), Spans(grid.size(1), shortest, cols)
        self.patch = size / stack([xs.whole, ys.whole])
        self.by_channel = grid.reshape(-1, grid.size(2)).transpose(1, 0)
        self.pool_across = xs.weights().reshape(0, -1).transpose(1, 0)
        # The columns after the weights pick the prior of the span's length from the last rows of `across`.
        self.down = concat([ys.weights().reshape(0, -1), ys.own_lengths()], 1)
        self.lengths_across = xs.own_lengths().transpose(1, 0)

        # These are by (length down, length across).
        self.aspect = xs.lengths * self.patch[0] / (ys.lengths * self.patch[1])[:, None]
        area = xs.lengths * ys.lengths[:, None]
        self.is_whole, self.share = area >= xs.whole * ys.whole, area / targets[0].category.patches
        self.shorter_side = xs.lengths.at_most(ys.lengths[:, None])
        aspect, extent = op("Log", self.aspect), op("Log", self.share) / 2 + 1
        self.shape_terms = stack([aspect, aspect * aspect, extent, extent * extent], 2)

    def windows(self) -> Tensor:
        """Rows for the windows that reach their thresholds and beat those around them."""
        return concat_each(constant(len(self.targets)), self._windows_of, COLUMNS)

    def _windows_of(self, member: Tensor) -> Tensor:
        def pick(value: Callable[[Target], ArrayLike]) -> Tensor:
            return constant(np.array([value(target) for target in self.targets], np.float32))[member]

        wanted = self._wanted(pick)
        prior = (self.shape_terms * pick(lambda one: one.component.prior)).reduce("Sum", 2)
        prior = where(wanted, prior + pick(lambda one: one.component.bias), _UNWANTED)
        responses = pick(lambda one: _flat_filter(one.component)) @ self.by_channel
        responses = responses.reshape(self.ys.cells, self.xs.cells, self.ys.patches, -1).transpose(0, 2, 1, 3)
        # Most spans are short ones, which come last and which a category of large objects does without.
        ends = where(wanted, self.xs.ends, 1).reduce("Max", 1)
        count = ends.reduce("Max").to(INT)
        pooled = responses.reshape(-1, self.xs.cells * self.xs.patches) @ self.pool_across[:, :count]
        across = concat([pooled, prior @ self.lengths_across[:, :count]])

        margin = GRID_CONSTANTS["parts_margin"]
        floor = pick(lambda one: one.threshold - margin * bool(one.component.parts))
        reaches = (self._row_bounds(across, wanted, ends) > floor).to(FLOAT)

        def found() -> Tensor:
            ys, xs, scores = self._peaks(across, reaches, floor)
            if any(target.component.parts for target in self.targets):
                scorer = PartScorer([target.category for target in self.targets], member, self.grid)
                scores = scorer.scores(ys, xs, self.ys.weights, self.xs.weights)
                places = stack([self.ys.length_index[ys], self.xs.length_index[xs]], 1)
                scores = scores + op("GatherND", prior, places)
            return self._distinct(pick, ys, xs, scores)

        return branch(reaches.reduce("Max") > 0, found, lambda: constant(np.zeros((0, COLUMNS))))

    def _wanted(self, pick: Pick) -> Tensor:
        limits = pick(lambda one: (*_core.window_limits(one.category), one.category.smallest**2))
        shaped = (self.shorter_side >= limits[0]) & (self.aspect >= limits[1]) & (self.aspect <= limits[2])
        return self.is_whole | (shaped & (self.share >= limits[3]))

    def _row_bounds(self, across: Tensor, wanted: Tensor, ends: Tensor) -> Tensor:
        """A bound on each span down's scores. A band of lengths meets only the widths that it can have."""
        firsts = where(wanted, self.xs.begins, ends.reduce("Max") - 1).reduce("Min", 1)
        bounds = _max_of_each(stack([-self.ys.begins, self.ys.ends, -firsts, ends]), _LENGTHS_A_BAND)
        top, bottom, first, end = op("Abs", bounds).to(INT).transpose(1, 0).columns(4)
        # No weight in `down` is negative, so the maximum over a few neighbours bounds them all.
        coarse, left = _max_of_each(across, _SPANS_A_BOUND), first / _SPANS_A_BOUND
        right = ((end - 1) / _SPANS_A_BOUND).at_least(left) + 1

        def best(at: Tensor) -> Tensor:
            return (self.down[top[at] : bottom[at]] @ coarse[:, left[at] : right[at]]).reduce("Max", 1)

        return concat_each(top.size(), best)

    def _peaks(self, across: Tensor, reaches: Tensor, floor: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The spans and scores of the windows above the floor that beat their four neighbours."""
        beside = op("MaxPool", reaches[None, None], kernel_shape=[3], pads=[1, 1]).reshape(-1)
        chosen = nonzero(beside)[0]
        plane = self.down[chosen] @ across
        stride, above = plane.size(1), nonzero(plane > floor)
        ys, xs, at = chosen[above[0]], above[1], above[0] * stride + above[1]
        # A product of another shape may round otherwise, so a neighbour can be missing at the very floor.
        up, down = at - self.ys.has_before[ys] * stride, at + self.ys.has_after[ys] * stride
        flat = plane.reshape(-1)
        others = [up, down, at - self.xs.has_before[xs], at + self.xs.has_after[xs]]
        scores = flat[at]
        neighbours = op("Max", *(flat[other.clip(0, flat.size() - 1)] for other in others))
        peaks = nonzero(scores >= neighbours)[0]
        return ys[peaks], xs[peaks], scores[peaks]

    def _distinct(self, pick: Pick, ys: Tensor, xs: Tensor, scores: Tensor) -> Tensor:
        corners = stack([self.xs.start[xs], self.ys.start[ys], self.xs.end[xs], self.ys.end[ys]], 1)
        boxes = (corners * self.patch[[0, 1, 0, 1]]).at_most(self.size[[0, 1, 0, 1]])
        max_iou = [GRID_CONSTANTS["candidate_iou"]]
        # The operator keeps only the scores above its threshold.
        threshold = pick(lambda one: [np.nextafter(np.float32(one.threshold), np.float32(-math.inf))])
        limit = vector(scores.size())
        kept = op("NonMaxSuppression", boxes[None], scores[None, None], limit, max_iou, threshold, kind=INT)
        origin = op("Expand", stack([pick(lambda one: one.index), self.view]), vector(scores.size(), 2))
        return concat([boxes, scores[:, None], origin], 1)[kept[:, 2]]


def _max_of_each(matrix: Tensor, columns: int) -> Tensor:
    return op("MaxPool", matrix[None], kernel_shape=[columns], strides=[columns], pads=[0, columns - 1])[0]


def _flat_filter(component: _core.Component) -> ArrayLike:
    merged = _core.merged_filter(component)
    return merged.reshape(-1, merged.shape[2])
