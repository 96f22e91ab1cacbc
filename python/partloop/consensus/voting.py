"""The methods that treat all workers alike."""

import numpy as np

from partloop.boxes import Floats, area
from partloop.consensus.clusters import Clusters, cluster_boxes
from partloop.consensus.estimate import Estimate
from partloop.consensus.groups import Ints, largest, total, winners
from partloop.consensus.table import Table

MIN_AREA = 0.005
"""The share of the photo under which the paper's rule drops a box."""
MIN_VOTES = 2
"""A vote is settled once one side leads by this many."""


def paper(table: Table) -> Estimate:
    """Osawa and Yanai's rule: "no object" if most say so, or else the mean of each answer's largest box."""
    count = len(table.questions)
    kept = winners(table.answer, area(table.boxes))
    kept = kept[area(table.boxes[kept]) >= MIN_AREA * table.photo_size[table.box_question[kept]].prod(axis=1)]
    yes = np.bincount(table.box_question[kept], minlength=count)
    no = np.bincount(table.question[table.box_counts == 0], minlength=count)
    question = np.flatnonzero(yes)
    means = total(table.box_question[kept], table.boxes[kept], count)[question] / yes[question, None]
    return _count_votes(table, question, means, yes[question], yes + no, ties_win=True)


def majority(table: Table) -> Estimate:
    """Cluster the boxes, keep the clusters that most workers drew, and take their median."""
    return _count_clusters(table, cluster_boxes(table, np.zeros(len(table.boxes))))


def _count_clusters(table: Table, clusters: Clusters) -> Estimate:
    votes = np.bincount(clusters.cluster, minlength=len(clusters))
    return _count_votes(table, clusters.question, clusters.boxes, votes, table.answer_counts, ties_win=False)


def _count_votes(
    table: Table, question: Ints, boxes: Floats, votes: Ints, voters: Ints, ties_win: bool
) -> Estimate:
    count = len(table.questions)
    share = votes / voters[question]
    doubt = largest(question, np.minimum(share, 1 - share), count)
    return Estimate(
        question=question,
        boxes=boxes,
        probability=share,
        accepted=share >= 0.5 if ties_win else share > 0.5,
        disputed=np.zeros(len(question), dtype=bool),
        presence=largest(question, share, count),
        completeness=np.ones(count),
        doubt=doubt,
        settled=np.rint(voters * (1 - 2 * doubt)) >= MIN_VOTES,
        careless=np.zeros(len(table.workers), dtype=bool),
    )
