"""The worker model."""

import numpy as np

from partloop.consensus.clusters import cluster_boxes
from partloop.consensus.edges import Edges
from partloop.consensus.estimate import Estimate
from partloop.consensus.groups import Flags, total, largest
from partloop.consensus.objects import Objects
from partloop.consensus.presence import Presence
from partloop.consensus.results import Evidence
from partloop.consensus.table import Table

STEPS = 6
PASSES = 2
OVERLAP = 0.3
ACCEPT = 0.5
SETTLED = 0.1
LOOSE = 0.15
DBG={}

def worker_model(table: Table, evidence: Evidence, is_truth: Flags, is_detector: Flags) -> Estimate:
    count = len(table.questions)
    truth = np.full(count, np.nan)
    truth[table.question[is_truth]] = table.box_counts[is_truth] > 0
    exact = is_truth[table.answer]
    presence = Presence(table, ~is_truth & ~is_detector, truth)
    edges, objects = Edges(table, exact), Objects(table, exact)
    for stage in range(PASSES):
        priority = np.where(exact, 1, -edges.variance[table.worker[table.answer]])
        clusters = cluster_boxes(table, priority, OVERLAP)
        edges.regroup(clusters)
        objects.regroup(clusters)
        for step in range(STEPS):
            density = edges.locate()
            objects.weigh(density)
            presence.weigh(density / (density + objects.chance))
            real = presence.probability[clusters.question] * objects.probability
            if evidence.presence and step % 3 == 0:
                hints = evidence.presence(dict(zip(table.questions, presence.probability.tolist(), strict=True)))
                presence.hints[:, 0] = [hints.get(question, 0.0) for question in table.questions]
            edges.learn(real[clusters.cluster])
            objects.learn(presence.probability)
            presence.learn()
    p = presence.probability
    accepted = real > ACCEPT
    loose = np.exp(-LOOSE / np.sqrt(edges.uncertainty))
    errors = total(clusters.question, np.where(accepted, 1 - real * (1-loose), real), count) + p * (objects.unseen + objects.lost)
    doubt = 1 - np.exp(-errors / np.maximum(total(clusters.question, accepted, count), 1))
    DBG.update(locals())
    return Estimate(clusters.question, edges.boxes, real, accepted, ~accepted & (real > 0.2), p,
        1 - p * (1 - np.exp(-objects.unseen) * (1 - objects.lost)), doubt, doubt < SETTLED, np.zeros(len(table.workers), bool))
