"""The worker model: expectation-maximisation over presence, objects and edges."""

from dataclasses import replace

import numpy as np
from scipy.special import logit, ndtr

from partloop.consensus.clusters import Clusters, cluster_boxes
from partloop.consensus.edges import Edges
from partloop.consensus.estimate import Estimate
from partloop.consensus.groups import Flags, largest, median, total
from partloop.consensus.lumps import Lumps
from partloop.consensus.objects import Objects
from partloop.consensus.presence import Presence
from partloop.consensus.results import Evidence
from partloop.consensus.table import Table
from partloop.data.boxes import Floats, iou

STEPS = 5
"""Of EM, before and again after the boxes are regrouped around those of the most precise workers."""
DISPUTED = 0.2
"""The probability from which a box that is not accepted is still not called background."""
SETTLED = 0.3
"""No question with more doubt than this is settled."""
LEAST_GAIN = 0.0003
"""Each answer removes less doubt than the last: after n, a doubt under this times n cubed is left alone."""
OUTSIDE_OPINIONS = 3
"""The answers that outside evidence counts for, since it does not share the crowd's blind spots."""
LOOSE = 0.08
"""The standard error of the edges, as a share of the sides, at which a box is often too loose to count."""
CARELESS = 0.15
"""Careless workers box an object well hardly more often than they box an empty photo: by less than this."""


def worker_model(table: Table, evidence: Evidence, box_probability: Floats) -> Estimate:
    """`box_probability` is what the detector gave its own boxes, and 1 for people's."""
    count = len(table.questions)
    slip = _slips(table)
    slipped = total(table.answer, ~slip, len(table.question)) < np.minimum(table.box_counts, 1)
    presence = Presence(table, table.is_crowd[table.worker] & ~slipped, _detector_hints(table, evidence))
    lumps = Lumps(table)
    # A lump says that something is there, but nothing about where.
    kept = ~lumps.answers[table.answer]
    table = replace(table, boxes=table.boxes[kept], answer=table.answer[kept])
    edges, objects = Edges(table), Objects(table, (1 - box_probability + 100.0 * slip)[kept])
    for _ in range(2):
        clusters = cluster_boxes(table, -edges.variance[table.box_worker])
        presence.regroup(table, clusters)
        edges.regroup(clusters)
        objects.regroup(clusters)
        for step in range(STEPS):
            present = presence.weigh()
            if evidence.presence and step % 2 == 0:
                hints = evidence.presence(dict(zip(table.questions, present.tolist(), strict=True)))
                presence.hints[:, 1] = [hints.get(question, 0.0) for question in table.questions]
                present = presence.weigh()
            objects.weigh(edges.locate())
            real = present[clusters.question] * objects.probability
            edges.learn(real[clusters.cluster])
            objects.learn(present)
            presence.learn(present, objects.wildness)

    boxes = edges.boxes()
    by_a_person = total(clusters.cluster, ~table.is_detector[table.box_worker], len(clusters)) > 0
    # A normal tail: a box that several workers agree on draws no more answers away from the other photos.
    tight = 1 - np.exp(-((LOOSE / edges.uncertainty()) ** 2))
    opinions = table.answer_counts + OUTSIDE_OPINIONS * presence.hints.any(axis=1)
    checked = (opinions > 1) | (total(table.question, table.is_truth[table.worker], count) > 0)
    careless = _careless(table, clusters, boxes, real, present, lumps.answers, checked)
    lumped = real * lumps.suspicion(present)[clusters.question]
    accepted = (real - lumped > 0.5) & by_a_person
    disputed = ((real > DISPUTED) | ~checked[clusters.question]) & ~accepted
    unseen = present * objects.unseen
    errors = unseen + total(clusters.question, np.where(accepted, 1 - (real - lumped) * tight, real), count)
    doubt = 1 - np.exp(-errors / np.maximum(total(clusters.question, accepted, count), 1))
    return Estimate(
        question=clusters.question,
        boxes=boxes,
        probability=real - lumped,
        accepted=accepted,
        disputed=disputed,
        presence=present,
        completeness=np.exp(-unseen - total(clusters.question, real * ~accepted * ~disputed, count)),
        doubt=doubt,
        settled=doubt < np.minimum(SETTLED, LEAST_GAIN * opinions**3),
        careless=careless,
    )


def _detector_hints(table: Table, evidence: Evidence) -> Floats:
    """The log-odds of each question's best detection, beside a column for the classifier's."""
    hints = np.zeros((len(table.questions), 2))
    for row, question in enumerate(table.questions if evidence.detections else ()):
        if (found := evidence.detections.get(question)) is not None:
            best = max((probability for _, probability in found), default=0.0)
            hints[row, 0] = logit(np.clip(best, 0.05, 0.95))
    return hints


def _slips(table: Table) -> Flags:
    """Clicks with next to no drag: boxes far smaller than is usual for the category."""
    size = np.log(table.box_shares)[:, None]
    categories, category = np.unique(table.category[table.box_question], return_inverse=True)
    below = median(category, size, len(categories))[category] - size
    spread = median(category, np.abs(below), len(categories))[category]
    slip: Flags = (below > np.maximum(6 * spread, 4))[:, 0] & (table.box_shares < 1e-3)
    return slip & table.is_crowd[table.box_worker]


def _careless(
    table: Table,
    clusters: Clusters,
    boxes: Floats,
    real: Floats,
    present: Floats,
    lumps: Flags,
    checked: Flags,
) -> Flags:
    """Whether each worker is at least 90% sure to be careless, from a prior that they are not.

    Only `checked` questions count: those on which there is more than the worker's own word.
    """
    on_target = real[clusters.cluster] * (iou(table.boxes, boxes[clusters.cluster]) >= 0.5)
    counts = checked[table.question]
    there, not_there = present[table.question] * counts, (1 - present[table.question]) * counts
    hits = np.where(lumps, there, largest(table.answer, on_target, len(table.question)) * counts)
    hit_rate, hit_variance = _rate(table, hits, there, prior=0.75)
    alarm_rate, alarm_variance = _rate(table, not_there * (table.box_counts > 0), not_there, prior=0.25)
    careless: Flags = ndtr((CARELESS - hit_rate + alarm_rate) / np.sqrt(hit_variance + alarm_variance)) > 0.9
    return careless


def _rate(table: Table, events: Floats, trials: Floats, prior: float) -> tuple[Floats, Floats]:
    """The mean and variance of each worker's rate, under a Beta prior that is worth two trials."""
    count = total(table.worker, trials, len(table.workers)) + 2
    mean = (total(table.worker, events, len(table.workers)) + 2 * prior) / count
    return mean, mean * (1 - mean) / (count + 1)
