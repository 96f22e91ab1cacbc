"""Deciding which workers' boxes are about the same object."""

from dataclasses import dataclass

import numpy as np

from partloop.boxes import Floats, iou
from partloop.consensus.groups import Ints, median, winners
from partloop.consensus.table import Table

SAME_OBJECT = 0.3
"""The IoU from which two boxes may be about one object."""


@dataclass(frozen=True)
class Clusters:
    """Possible objects, sorted by question. Each holds at most one box of any answer."""

    question: Ints
    boxes: Floats
    cluster: Ints
    """Of each box in the table."""

    def __len__(self) -> int:
        return len(self.question)


def cluster_boxes(table: Table, priority: Floats, overlap: float = SAME_OBJECT) -> Clusters:
    """In each photo the free box of highest priority takes its closest box from every answer, and so on."""
    question = table.box_question
    leader = np.empty(len(question), dtype=np.intp)
    free = np.arange(len(question))
    while len(free):
        photo, answer = _renumber(question[free]), _renumber(table.answer[free])
        leaders = winners(photo, priority[free])
        closeness = iou(table.boxes[free], table.boxes[free[leaders]][photo])
        closeness[leaders] = np.inf
        taken = winners(answer, closeness)
        taken = taken[closeness[taken] >= overlap]
        leader[free[taken]] = free[leaders][photo[taken]]
        free = np.delete(free, taken)
    heads, cluster = np.unique(leader, return_inverse=True)
    return Clusters(question[heads], median(cluster, table.boxes, len(heads)), cluster)


def _renumber(ordered: Ints) -> Ints:
    return np.cumsum(np.diff(ordered, prepend=ordered[0]) > 0)
