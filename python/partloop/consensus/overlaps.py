"""Finding the boxes that overlap, at a cost that follows the number of boxes and of their neighbours."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from partloop.consensus.groups import Ints, pairs
from partloop.data.boxes import Floats, iou

MAX_PAIRS = 50_000_000
"""The limit on the pairs of boxes that are compared on one question."""
_CROWDED = 64
"""With more boxes than this on both sides, a k-d tree is quicker than trying every pair."""
_PAIRS_AT_ONCE = 1 << 16


class TooCrowded(Exception):
    """A question is past MAX_PAIRS."""

    def __init__(self, question: int) -> None:
        self.question = question


def close_pairs(
    question: Ints,
    boxes: Floats,
    other_question: Ints,
    others: Floats,
    least: float,
    measure: Callable[[Floats, Floats], Floats] = iou,
) -> tuple[Ints, Ints, Floats]:
    """The rows of `boxes` and `others` that share a question and whose `measure` is at least `least`.

    Both lists of questions are sorted, and `measure` is 0 for boxes that do not overlap. Returns the two
    rows of each pair, in order, and its measure. Raises TooCrowded.
    """
    count = int(max(question.max(initial=-1), other_question.max(initial=-1))) + 1
    sizes, other_sizes = (np.bincount(side, minlength=count) for side in (question, other_question))
    crowded = np.minimum(sizes, other_sizes) > _CROWDED

    def candidates() -> Iterator[tuple[Ints, Ints]]:
        few = np.flatnonzero(~crowded[question])
        for batch in _batches(few, other_sizes[question[few]]):
            row, other = pairs(question[batch], other_question)
            yield batch[row], other
        for one in np.flatnonzero(crowded).tolist():
            (a, b), (c, d) = (np.searchsorted(side, [one, one + 1]) for side in (question, other_question))
            for row, other in _neighbours(boxes[a:b], others[c:d], one):
                yield row + a, other + c

    found = []
    for row, other in candidates():
        closeness = measure(boxes.take(row, axis=0), others.take(other, axis=0))
        near = closeness >= least
        found.append((row[near], other[near], closeness[near]))
    row, other, closeness = (np.concatenate(column) for column in zip(*found, strict=True))
    order = np.lexsort((other, row)) if crowded.any() else slice(None)
    return row[order], other[order], closeness[order]


def _batches(rows: Ints, pair_counts: Ints) -> list[Ints]:
    return np.split(rows, np.flatnonzero(np.diff(np.cumsum(pair_counts) // _PAIRS_AT_ONCE)) + 1)


def _neighbours(first: Floats, second: Floats, question: int) -> Iterator[tuple[Ints, Ints]]:
    """Batches of pairs that include every overlapping pair once.

    The centres of two overlapping boxes are closer than the longer of their long sides, so the larger box
    finds the smaller.
    """
    from scipy.spatial import KDTree

    # In these units the usual box is square, so lines of text do not each reach a hundred others.
    unit = np.median(first[:, 2:] - first[:, :2], axis=0)
    centres = [(side[:, :2] + side[:, 2:]) / (2 * unit) for side in (first, second)]
    reach = [((side[:, 2:] - side[:, :2]) / unit).max(axis=1) for side in (first, second)]
    for larger, smaller, keep in ((0, 1, np.greater_equal), (1, 0, np.greater)):
        tree, points, radii = KDTree(centres[smaller]), centres[larger], reach[larger]
        counts = np.asarray(tree.query_ball_point(points, radii, p=np.inf, return_length=True))
        if counts.sum() > MAX_PAIRS:
            raise TooCrowded(question)
        for batch in _batches(np.arange(len(points)), counts):
            lists = tree.query_ball_point(points[batch], radii[batch], p=np.inf)
            row, found = np.repeat(batch, counts[batch]), np.fromiter(chain.from_iterable(lists), np.intp)
            kept = keep(radii[row], reach[smaller][found])
            yield (found[kept], row[kept]) if larger else (row[kept], found[kept])
