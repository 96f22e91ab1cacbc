"""Deciding which workers' boxes are about the same object."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from partloop.consensus.groups import Ints, largest, match, median, pairs, winners
from partloop.consensus.table import Table
from partloop.data.boxes import Floats, iou
from partloop.errors import PartloopError

SAME_OBJECT = 0.3
"""The IoU from which two boxes may be about one object."""
MOST_PAIRS = 50_000_000
"""The limit on a question's boxes times its distinct objects, which is what clustering it costs."""
_PAIRS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Clusters:
    """Possible objects, sorted by question. Each holds at most one box of any answer."""

    question: Ints
    boxes: Floats
    votes: Ints
    cluster: Ints
    """Of each box in the table."""

    def __len__(self) -> int:
        return len(self.question)


def cluster_boxes(table: Table, priority: Floats) -> Clusters:
    """In each photo the free box of highest priority takes its closest box from every answer, and so on."""
    leader = np.empty(len(table.boxes), dtype=np.intp)
    free = np.arange(len(leader))
    drawn = np.bincount(table.box_question, minlength=len(table.questions))
    fewest = largest(table.question, table.box_counts.astype(np.float64), len(drawn))
    turn = 0
    while len(free):
        turn += 1
        photo, answer = _renumber(table.box_question[free]), _renumber(table.answer[free])
        leaders = winners(photo, priority[free])
        open_ = table.box_question[free[leaders]]
        _refuse(table, open_[drawn[open_] * np.maximum(fewest[open_], turn) > MOST_PAIRS])
        closeness = iou(table.boxes.take(free, axis=0), table.boxes.take(free[leaders][photo], axis=0))
        closeness[leaders] = np.inf
        near = np.flatnonzero(closeness >= SAME_OBJECT)
        taken = near[winners(answer[near], closeness[near])]
        leader[free[taken]] = free[leaders][photo[taken]]
        free = np.delete(free, taken)
    return reassign(table, gather(table, leader))


def gather(table: Table, label: Ints) -> Clusters:
    """The boxes of one question that have the same label form a cluster, at their median."""
    keys = table.box_question * (label.max(initial=0) + 1) + label
    _, heads, cluster, votes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return Clusters(table.box_question[heads], median(cluster, table.boxes, len(heads)), votes, cluster)


def reassign(table: Table, clusters: Clusters) -> Clusters:
    """Match each answer's boxes to the clusters' centres, which are surer than the boxes that led them."""
    shared = np.flatnonzero(clusters.votes > 1)
    box, row, closeness = close_pairs(table, clusters.question[shared], clusters.boxes[shared], SAME_OBJECT)
    cluster = shared[row]
    # Favouring the larger cluster joins the two halves of an object that was split.
    links = match_answers(table, box, cluster, closeness + 0.1 * np.log(clusters.votes[cluster]))
    label = len(clusters) + np.arange(len(table.boxes))
    label[box[links]] = cluster[links]
    return gather(table, label)


def close_pairs(
    table: Table,
    question: Ints,
    boxes: Floats,
    least: float,
    measure: Callable[[Floats, Floats], Floats] = iou,
) -> tuple[Ints, Ints, Floats]:
    """The rows of the table's boxes and of `boxes` that are close on one question, and how close.

    `question` is sorted. Pairs are tried a batch at a time, so memory follows the number that are close.
    """
    tried = np.cumsum(np.bincount(question, minlength=len(table.questions))[table.box_question])
    cuts = np.flatnonzero(np.diff(tried // _PAIRS_AT_ONCE)) + 1
    found = []
    for batch in np.split(np.arange(len(tried)), cuts):
        box, other = pairs(table.box_question[batch], question)
        closeness = measure(table.boxes.take(batch[box], axis=0), boxes.take(other, axis=0))
        near = closeness >= least
        found.append((batch[box[near]], other[near], closeness[near]))
    box, other, closeness = (np.concatenate(column) for column in zip(*found, strict=True))
    return box, other, closeness


def match_answers(table: Table, box: Ints, other: Ints, merit: Floats) -> Ints:
    """The links that pair off each answer's boxes with the `other` things, one to one."""
    slot = np.unique(table.answer[box] * (other.max(initial=0) + 1) + other, return_inverse=True)[1]
    return match(box, slot, merit)


def _refuse(table: Table, too_large: Ints) -> None:
    if len(too_large):
        raise PartloopError(
            f"on {table.questions[too_large[0]][0]}, the boxes times the objects exceed {MOST_PAIRS:,}; "
            "cut the photo into tiles, or give fewer of its answers"
        )


def _renumber(ordered: Ints) -> Ints:
    return np.cumsum(np.diff(ordered, prepend=ordered[0]) > 0)
