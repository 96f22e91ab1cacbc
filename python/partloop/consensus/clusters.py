"""Deciding which workers' boxes are about the same object."""

from dataclasses import dataclass

import numpy as np

from partloop.consensus.groups import Ints, match, median, winners
from partloop.consensus.overlaps import MAX_PAIRS, TooCrowded, close_pairs
from partloop.consensus.table import Table
from partloop.data.boxes import Floats

SAME_OBJECT = 0.3
"""The IoU from which two boxes may be about one object."""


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
    """Greedy clustering, given each worker's `priority`.

    On each question, the free boxes of the answer with the highest priority become seeds. Each seed in turn
    takes its closest free box from every other answer. That is repeated until no box is free.
    """
    seed_of = np.full(len(table.boxes), -1, dtype=np.intp)
    free = np.arange(len(seed_of))
    compared = np.zeros(len(table.questions), dtype=np.intp)
    while len(free):
        question, answer = table.box_question[free], table.answer[free]
        compared += np.bincount(question, minlength=len(compared))
        if compared.max() > MAX_PAIRS:
            raise TooCrowded(int(compared.argmax()))
        group = _renumber(question)
        is_seed = answer == answer[winners(group, priority[table.box_worker[free]])][group]
        seeds, rest = free[is_seed], free[~is_seed]
        row, seed, closeness = close_pairs(
            question[~is_seed], table.boxes[rest], question[is_seed], table.boxes[seeds], SAME_OBJECT
        )
        links = match_answers(table, rest[row], seed, closeness - seed)
        seed_of[seeds] = seeds
        seed_of[rest[row[links]]] = seeds[seed[links]]
        free = rest[seed_of[rest] < 0]
    return reassign(table, gather(table, seed_of))


def gather(table: Table, label: Ints) -> Clusters:
    """The boxes of one question that have the same label form a cluster, at their median."""
    keys = table.box_question * (label.max(initial=0) + 1) + label
    _, heads, cluster, votes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return Clusters(table.box_question[heads], median(cluster, table.boxes, len(heads)), votes, cluster)


def reassign(table: Table, clusters: Clusters) -> Clusters:
    """Match each answer's boxes to the clusters' centres, which are more precise than the seeds."""
    shared = np.flatnonzero(clusters.votes > 1)
    box, row, closeness = close_pairs(
        table.box_question, table.boxes, clusters.question[shared], clusters.boxes[shared], SAME_OBJECT
    )
    cluster = shared[row]
    # Favouring the larger cluster joins the two halves of an object that was split.
    links = match_answers(table, box, cluster, closeness + 0.1 * np.log(clusters.votes[cluster]))
    label = len(clusters) + np.arange(len(table.boxes))
    label[box[links]] = cluster[links]
    return gather(table, label)


def match_answers(table: Table, box: Ints, other: Ints, merit: Floats) -> Ints:
    """The links that pair off each answer's boxes with the `other` things, one to one."""
    slot = np.unique(table.answer[box] * (other.max(initial=0) + 1) + other, return_inverse=True)[1]
    return match(box, slot, merit)


def _renumber(ordered: Ints) -> Ints:
    return np.cumsum(np.diff(ordered, prepend=ordered[0]) > 0)
