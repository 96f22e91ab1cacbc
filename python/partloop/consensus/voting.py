"""The methods that treat all workers alike."""

import numpy as np

from partloop.consensus.clusters import Clusters, cluster_boxes, match_answers
from partloop.consensus.estimate import Estimate
from partloop.consensus.groups import Grouping, Ints, largest, total, winners
from partloop.consensus.overlaps import close_pairs
from partloop.consensus.table import Table
from partloop.data.boxes import Floats, area

MIN_AREA = 0.005
"""The share of the photo under which the paper's rule drops a box."""
BANDWIDTH = 0.4
"""The IoU within which a box pulls a mode, under mean shift's flat kernel."""
MIN_VOTES = 2
"""A vote is settled once one side leads by this many."""


def paper(table: Table) -> Estimate:
    """Osawa and Yanai's rule: "no object" if most say so, or else the mean of each answer's largest box."""
    count = len(table.questions)
    kept = winners(table.answer, area(table.boxes))
    kept = kept[area(table.boxes[kept]) >= MIN_AREA * table.photo_size[table.box_question[kept]].prod(axis=1)]
    yes = np.bincount(table.box_question[kept], minlength=count)
    no = np.bincount(table.question[~table.says_present], minlength=count)
    question = np.flatnonzero(yes)
    means = Grouping(table.box_question[kept], count).total(table.boxes[kept])[question] / yes[question, None]
    return _count_votes(table, question, means, yes[question], yes + no, ties_win=True)


def majority(table: Table) -> Estimate:
    """Cluster the boxes, keep the clusters that most workers drew, and take their median."""
    return _count_clusters(table, cluster_boxes(table, np.zeros(len(table.workers))))


def mean_shift(table: Table) -> Estimate:
    """Vijayanarasimhan and Grauman's way: keep the modes of the boxes' density that most workers reach.

    Each answer pulls with its nearest box alone. The climb starts from the clusters' medians.
    """
    starts = cluster_boxes(table, np.zeros(len(table.workers)))
    modes = starts.boxes.copy()
    for _ in range(5):
        box, mode, closeness = close_pairs(table.box_question, table.boxes, starts.question, modes, BANDWIDTH)
        links = match_answers(table, box, mode, closeness + np.log(starts.votes[mode]))
        by_mode = Grouping(mode[links], len(modes))
        votes = np.bincount(mode[links], minlength=len(modes))
        np.divide(by_mode.total(table.boxes[box[links]]), votes[:, None], out=modes, where=votes[:, None] > 0)
    return _count_clusters(table, Clusters(starts.question, modes, votes, starts.cluster))


def _count_clusters(table: Table, clusters: Clusters) -> Estimate:
    voters = np.bincount(table.question[~table.unboxed], minlength=len(table.questions))
    return _count_votes(table, clusters.question, clusters.boxes, clusters.votes, voters, ties_win=False)


def _count_votes(
    table: Table, question: Ints, boxes: Floats, votes: Ints, voters: Ints, ties_win: bool
) -> Estimate:
    count = len(table.questions)
    share = votes / voters[question]
    doubt = largest(question, np.minimum(share, 1 - share), count)
    # "Present, not boxed" is a vote on presence, and abstains on the boxes.
    said_present = total(table.question, table.says_present, count) / np.bincount(table.question)
    return Estimate(
        question=question,
        boxes=boxes,
        probability=share,
        accepted=share >= 0.5 if ties_win else share > 0.5,
        disputed=(share == 0.5) & (not ties_win),
        presence=np.maximum(largest(question, share, count), said_present * table.has_unboxed),
        completeness=np.ones(count),
        doubt=doubt,
        settled=np.rint(voters * (1 - 2 * doubt)) >= MIN_VOTES,
        careless=np.zeros(len(table.workers), dtype=bool),
    )
