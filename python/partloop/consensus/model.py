"""The worker model: expectation-maximisation over presence, objects and edges.

The probability that a cluster of boxes is an object is P(present) * P(real | present). presence.py gives the
first factor, objects.py the second, and edges.py the box. Each has an E step, which infers the labels from
the workers' parameters, and an M step, which does the reverse.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logit, ndtr

from partloop.consensus.clusters import Clusters, cluster_boxes
from partloop.consensus.edges import Edges
from partloop.consensus.estimate import Estimate
from partloop.consensus.group_boxes import GroupBoxes
from partloop.consensus.groups import Flags, largest, median, total
from partloop.consensus.objects import Objects
from partloop.consensus.presence import Presence
from partloop.consensus.results import Evidence
from partloop.consensus.table import Table
from partloop.data.boxes import Floats, iou
from partloop.errors import PartloopError

STEPS = 5
"""Of EM, before and again after the boxes are clustered around those of the most precise workers."""
DISPUTED = 0.2
"""The probability from which a box that is not accepted is still not called background."""
SETTLED = 0.3
"""No question with more doubt than this is settled."""
MIN_GAIN = 0.0003
"""Each answer removes less doubt than the last, so after n answers a doubt under this * n^3 is settled."""
OUTSIDE_OPINIONS = 3
"""The answers that outside evidence counts for, since its errors are independent of the crowd's."""
LOOSE = 0.08
"""The standard error of the edges, as a share of the sides, at which a box is often too loose to count."""
CARELESS = 0.15
"""A worker is careless if their hit rate exceeds their false-alarm rate by less than this."""


def worker_model(table: Table, evidence: Evidence, box_probability: Floats) -> Estimate:
    """`box_probability` is what the detector gave its own boxes, and 1 for people's."""
    count = len(table.questions)
    click = _stray_clicks(table)
    only_clicks = total(table.answer, ~click, len(table.question)) < np.minimum(table.box_counts, 1)
    priors = _outside_log_odds(table, evidence)
    presence = Presence(table, table.is_crowd[table.worker] & ~only_clicks, priors)
    groups = GroupBoxes(table)
    # A group box says that something is there, but nothing about where.
    kept = ~groups.answers[table.answer]
    table = replace(table, boxes=table.boxes[kept], answer=table.answer[kept])
    edges, objects = Edges(table), Objects(table, (1 - box_probability + 100.0 * click)[kept])
    for _ in range(2):
        clusters = cluster_boxes(table, -edges.variance)
        presence.set_clusters(table, clusters)
        edges.set_clusters(clusters)
        objects.set_clusters(clusters)
        for _ in range(STEPS):
            present = presence.e_step()
            objects.e_step(edges.e_step())
            real = present[clusters.question] * objects.probability
            edges.m_step(real[clusters.cluster])
            objects.m_step(present)
            presence.m_step(present, objects.false_box_ratio)

    boxes = edges.boxes()
    by_a_person = total(clusters.cluster, ~table.is_detector[table.box_worker], len(clusters)) > 0
    # A normal tail: a box that several workers agree on draws no more answers away from the other photos.
    tight = 1 - np.exp(-((LOOSE / edges.uncertainty()) ** 2))
    opinions = table.answer_counts + OUTSIDE_OPINIONS * priors.any(axis=1)
    checked = (opinions > 1) | (total(table.question, table.is_truth[table.worker], count) > 0)
    careless = _careless(table, clusters, boxes, real, present, groups.answers | table.unboxed, checked)
    grouped = real * groups.all_grouped(present)[clusters.question]
    accepted = (real - grouped > 0.5) & by_a_person
    disputed = ((real > DISPUTED) | ~checked[clusters.question]) & ~accepted
    unseen = present * objects.unseen
    errors = unseen + total(clusters.question, np.where(accepted, 1 - (real - grouped) * tight, real), count)
    doubt = 1 - np.exp(-errors / np.maximum(total(clusters.question, accepted, count), 1))
    return Estimate(
        question=clusters.question,
        boxes=boxes,
        probability=real - grouped,
        accepted=accepted,
        disputed=disputed,
        presence=present,
        completeness=np.exp(-unseen - total(clusters.question, real * ~accepted * ~disputed, count)),
        doubt=doubt,
        settled=doubt < np.minimum(SETTLED, MIN_GAIN * opinions**3),
        careless=careless,
    )


def _outside_log_odds(table: Table, evidence: Evidence) -> Floats:
    """A row a question: the log-odds of its best detection, and the classifier's. Both are 0 if unknown."""
    odds = np.zeros((len(table.questions), 2))
    for row, question in enumerate(table.questions if evidence.detections else ()):
        if (found := evidence.detections.get(question)) is not None:
            best = max((probability for _, probability in found), default=0.0)
            odds[row, 0] = logit(np.clip(best, 0.05, 0.95))
    if evidence.presence:
        odds[:, 1] = [evidence.presence.get(question, 0.0) for question in table.questions]
    if len(invalid := np.flatnonzero(~np.isfinite(odds).all(axis=1))):
        raise PartloopError(f"the evidence on {table.questions[invalid[0]][0]} is not a finite number")
    return odds


def _stray_clicks(table: Table) -> Flags:
    """Clicks with next to no drag: boxes far smaller than is usual for the category."""
    size = np.log(table.box_shares)[:, None]
    categories, category = np.unique(table.category[table.box_question], return_inverse=True)
    below = median(category, size, len(categories))[category] - size
    spread = median(category, np.abs(below), len(categories))[category]
    click: Flags = (below > np.maximum(6 * spread, 4))[:, 0] & (table.box_shares < 1e-3)
    return click & table.is_crowd[table.box_worker]


def _careless(
    table: Table,
    clusters: Clusters,
    boxes: Floats,
    real: Floats,
    present: Floats,
    presence_only: Flags,
    checked: Flags,
) -> Flags:
    """Whether each worker is at least 90% sure to be careless, from a prior that they are not.

    Only `checked` questions count: those with a second opinion. A `presence_only` answer needs no good box.
    """
    on_target = real[clusters.cluster] * (iou(table.boxes, boxes[clusters.cluster]) >= 0.5)
    counts = checked[table.question]
    there, not_there = present[table.question] * counts, (1 - present[table.question]) * counts
    hits = np.where(presence_only, there, largest(table.answer, on_target, len(table.question)) * counts)
    hit_rate, hit_variance = _rate(table, hits, there, prior=0.75)
    alarm_rate, alarm_variance = _rate(
        table, not_there * (presence_only | table.says_present), not_there, prior=0.25
    )
    careless: Flags = ndtr((CARELESS - hit_rate + alarm_rate) / np.sqrt(hit_variance + alarm_variance)) > 0.9
    return careless


def _rate(table: Table, events: Floats, trials: Floats, prior: float) -> tuple[Floats, Floats]:
    """The mean and variance of each worker's rate, under a Beta prior that is worth two trials."""
    count = total(table.worker, trials, len(table.workers)) + 2
    mean = (total(table.worker, events, len(table.workers)) + 2 * prior) / count
    return mean, mean * (1 - mean) / (count + 1)
