"""Deciding which workers' boxes are about the same object."""

from dataclasses import dataclass

import numpy as np

from partloop.boxes import Floats, iou
from partloop.consensus.groups import Ints, match, median, pairs, winners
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
    clusters = _gather(table, leader)
    for _ in range(REFINE):
        clusters = _reassign(table, clusters, overlap)
    return clusters

REFINE = 1
PULL = 0.1

def _gather(table: Table, label: Ints) -> Clusters:
    """Boxes of one question with the same label form a cluster."""
    question = table.box_question
    keys = question * (label.max(initial=0) + 1) + label
    _, heads, cluster = np.unique(keys, return_index=True, return_inverse=True)
    return Clusters(question[heads], median(cluster, table.boxes, len(heads)), cluster)


def _reassign(table: Table, clusters: Clusters, overlap: float) -> Clusters:
    """Match each answer's boxes to the clusters' medians, which are surer than the boxes that led them."""
    votes = np.bincount(clusters.cluster, minlength=len(clusters))
    shared = np.flatnonzero(votes > 1)
    box, row = pairs(table.box_question, clusters.question[shared])
    closeness = iou(table.boxes[box], clusters.boxes[shared[row]])
    near = closeness >= overlap
    box, cluster, closeness = box[near], shared[row[near]], closeness[near]
    slot = np.unique(table.answer[box] * len(clusters) + cluster, return_inverse=True)[1]
    links = match(box, slot, closeness + PULL * np.log(votes[cluster]))
    label = len(clusters) + np.arange(len(table.boxes))
    label[box[links]] = cluster[links]
    return _gather(table, label)


def _renumber(ordered: Ints) -> Ints:
    return np.cumsum(np.diff(ordered, prepend=ordered[0]) > 0)
