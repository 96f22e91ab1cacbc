"""Operations on rows that carry a group's number, without a Python loop over the groups."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csc_array

from partloop.data.boxes import Floats

Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]


class Grouping:
    """Sums whole rows by group, and copies each group's value to its rows. Both keep the dtype."""

    def __init__(self, group: Ints, count: int) -> None:
        self._group = group
        ones = np.ones(len(group), dtype=np.float32)
        self._members = csc_array((ones, group, np.arange(len(group) + 1)), shape=(count, len(group)))

    def total(self, rows: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self._members @ rows)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.take(self._group, axis=0)


def total(group: Ints, values: ArrayLike, count: int) -> Floats:
    return np.bincount(group, np.asarray(values, dtype=np.float64), count).astype(np.float64, copy=False)


def largest(group: Ints, values: Floats, count: int, floor: float = 0.0) -> Floats:
    best = np.full(count, floor)
    np.maximum.at(best, group, values)
    return best


def winners(group: Ints, values: Floats) -> Ints:
    """The row with the largest value in each group that has rows; the first, in a tie."""
    count = int(group.max(initial=-1)) + 1
    tied = np.flatnonzero(values == largest(group, values, count, -np.inf)[group])
    first = np.full(count, len(group))
    np.minimum.at(first, group[tied], tied)
    return first[first < len(group)]


def median(group: Ints, rows: Floats, count: int) -> Floats:
    """Each group's median of each column. Every group must have a row."""
    sizes = np.bincount(group, minlength=count)
    starts = np.cumsum(sizes) - sizes
    order = np.argsort(group, kind="stable")
    middles = np.empty((count, rows.shape[1]))
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        ordered = np.sort(rows.take(order[starts[alike, None] + np.arange(size)], axis=0), axis=1)
        middles[alike] = (ordered[:, (size - 1) // 2] + ordered[:, size // 2]) / 2
    return middles


def pairs(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """Every (i, j) with left[i] == right[j], in order of i. `right` is sorted."""
    starts = np.searchsorted(right, left)
    sizes = np.searchsorted(right, left, side="right") - starts
    rows = np.repeat(np.arange(len(left)), sizes)
    return rows, np.arange(len(rows)) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes)


def match(left: Ints, right: Ints, merit: Floats) -> Ints:
    """The links of the greedy one-to-one matching, best first, among links from `left` to `right`."""
    remaining = np.arange(len(merit))
    chosen = [remaining[:0]]
    left_used, right_used = (np.zeros(int(side.max(initial=0)) + 1, dtype=bool) for side in (left, right))
    while len(remaining):
        votes = np.zeros(len(remaining), dtype=np.int8)
        for side in (left, right):
            votes[winners(side[remaining], merit[remaining])] += 1
        mutual = remaining[votes == 2]
        chosen.append(mutual)
        left_used[left[mutual]] = right_used[right[mutual]] = True
        before = len(remaining)
        remaining = remaining[~left_used[left[remaining]] & ~right_used[right[remaining]]]
        if len(remaining) > 0.9 * before:  # Along a chain of links, each round would settle only one.
            break
    rest = []
    for link in remaining[np.argsort(-merit[remaining], kind="stable")].tolist():
        if not (left_used[left[link]] or right_used[right[link]]):
            left_used[left[link]] = right_used[right[link]] = True
            rest.append(link)
    return np.concatenate([*chosen, np.array(rest, dtype=np.intp)])
