"""Which clusters are real objects, given that the photo holds any.

For a cluster of n boxes, among the workers who drew anything on that photo:

    odds(real) = L * prod_b (1 / fit[b] + REPEAT / f[b])^-(1 - 1/n) / prod_b f'[b]

L is the Rasch likelihood of who drew it and who missed it. fit[b] is box b's density under the others'
estimate (edges.py) over its density as a random box. f[b] is its worker's rate of false boxes, and f'[b]
adds the odds that it is a misplaced box of a stronger cluster. The M step updates recall and f.
"""

import numpy as np
from scipy.special import expit

from partloop.consensus.clusters import Clusters
from partloop.consensus.groups import Flags, Grouping, Ints, pairs, total
from partloop.consensus.overlaps import close_pairs
from partloop.consensus.rasch import Ability, heavy_tailed_easiness, report_matrix
from partloop.consensus.table import Table
from partloop.data.boxes import Floats, area, intersection

RECALL = 2.0
"""An unknown worker's log-odds of boxing an object of ordinary easiness."""
RECALL_SPREAD = 1.5
EASINESS_SPREAD = 1.5
EASINESS_OF_SIZE = 0.5
"""The easiness that an object gains as its log area outgrows that of the photo's other objects."""
FALSE_BOXES = 0.05
"""An unknown worker's false boxes for each real object."""
PRIOR_OBJECTS = 10.0
"""How many objects the crowd's rate of false boxes counts for in a worker's own."""
CHANCE = 3.0
"""The density of a false box that fills the photo. A smaller one has more places to be."""
REPEAT = 0.05
"""The probability that a worker repeats someone else's false box, which limits what agreement can prove."""
WORST_FIT = 0.2
"""A box that fits its cluster badly is no less likely than a miss and a false box."""
MISPLACED = 0.3
"""The odds that a worker who seems to have missed an object has boxed it badly."""
ALL_MISSED = 0.1
"""The odds that every box on a photo is beside its objects, against those of a single false box."""


class Objects:
    """Only answers with a box count here; the others are weighed by `Presence`."""

    def __init__(self, table: Table, extra_false_rate: Floats) -> None:
        """`extra_false_rate` is added, box by box, to the worker's rate of false boxes."""
        self._table, self._extra_false_rate = table, extra_false_rate
        questions, workers = len(table.questions), len(table.workers)
        self._recall = Ability(workers, RECALL, RECALL_SPREAD)
        self._false_rate = np.full(workers, FALSE_BOXES)
        self._boxed_answers = np.flatnonzero(table.box_counts)
        question, worker = table.question[self._boxed_answers], table.worker[self._boxed_answers]
        self._nobody = report_matrix(question, worker, False, questions, workers)
        self._drawers = np.maximum(np.bincount(question, minlength=questions), 1)
        typical_count = np.bincount(table.box_question, minlength=questions) / self._drawers
        self._chance = CHANCE * table.box_shares * typical_count[table.box_question]

    def set_clusters(self, clusters: Clusters) -> None:
        table, self._clusters = self._table, clusters
        questions, answers = len(table.questions), len(table.question)
        self._by_question = Grouping(clusters.question, questions)
        drawn = np.sort(clusters.cluster * answers + table.answer)

        def drew(cluster: Ints, answer: Ints) -> Flags:
            keys = cluster * answers + answer
            return np.asarray(drawn.take(np.searchsorted(drawn, keys), mode="clip") == keys)

        cluster, row = pairs(clusters.question, table.question[self._boxed_answers])
        answer = self._boxed_answers[row]
        self._seen = report_matrix(
            cluster, table.worker[answer], drew(cluster, answer), len(clusters), len(table.workers)
        )
        box, rival, _ = close_pairs(
            table.box_question, table.boxes, clusters.question, clusters.boxes, 0.5, _cover
        )
        passed_over = ~drew(rival, table.answer[box])
        self._rivals = box[passed_over], rival[passed_over]

        size, weight = np.log(area(clusters.boxes)), clusters.votes**2
        usual = total(clusters.question, weight * size, questions)[clusters.question]
        usual /= total(clusters.question, weight, questions)[clusters.question]
        # A few objects, far off or half hidden, are missed by most of even a careful crowd.
        self._prior = heavy_tailed_easiness(EASINESS_OF_SIZE * np.clip(size - usual, -3, 3), EASINESS_SPREAD)
        self._true = total(clusters.cluster, table.is_truth[table.box_worker], len(clusters)) > 0
        self._known = total(clusters.question, self._true, questions)[clusters.question] > 0
        self.probability = clusters.votes / self._drawers[clusters.question]

    def e_step(self, density: Floats) -> None:
        """Set `probability` for each cluster and `unseen`, the objects nobody drew, for each question."""
        clusters, by_question = self._clusters, self._by_question
        cluster, count = clusters.cluster, len(clusters)
        odds, self._easiness = self._recall.posterior(self._seen, self._prior)
        fit = np.maximum(density / self._chance, WORST_FIT)
        stray = self._false_rate[self._table.box_worker] + self._extra_false_rate
        # Every box but one is evidence of agreement.
        odds -= total(cluster, np.log(1 / fit + REPEAT / stray), count) * (1 - 1 / clusters.votes)

        alone = odds - total(cluster, np.log(stray), count)
        box, rival = self._rivals
        stronger = alone[rival] > alone[cluster[box]]
        false = stray + MISPLACED * total(box, self.probability[rival] * stronger, len(cluster))
        self._stray_share = stray / false
        odds -= total(cluster, np.log(false), count)

        none = np.exp(-by_question.total(np.logaddexp(0, odds)))
        some = 1 - none * (1 - ALL_MISSED)
        given_some = np.minimum(expit(odds) / some[clusters.question], 1)
        self.probability = np.where(self._known, self._true, given_some)

        # Each object that was found stands for others like it that everyone missed (Horvitz and Thompson).
        missed = by_question.spread(np.exp(self._recall.log_likelihood(self._nobody))) * self._prior
        missed *= (self.probability * ~self._known / (1 - np.einsum("ij->i", missed)))[:, None]
        self._missed = by_question.total(missed)
        self.unseen = self._missed.sum(axis=1) + none * ALL_MISSED / some

    def m_step(self, presence: Floats) -> None:
        table, clusters = self._table, self._clusters
        real = presence[clusters.question] * self.probability
        found = self._seen.T @ (real.astype(np.float32)[:, None] * self._easiness)
        self._recall.m_step(found + self._nobody.T @ (presence[:, None] * self._missed))

        wrong = (presence[clusters.question] - real)[clusters.cluster]
        false = total(table.box_worker, wrong * self._stray_share, len(table.workers))
        objects = presence * np.maximum(self._by_question.total(self.probability), 1)
        chances = (self._nobody.T @ objects)[: len(table.workers)]
        crowd = (false.sum() + FALSE_BOXES * 5 * PRIOR_OBJECTS) / (chances.sum() + 5 * PRIOR_OBJECTS)
        self._false_rate = (false + crowd * PRIOR_OBJECTS) / (chances + PRIOR_OBJECTS)
        self.false_box_ratio = np.log(self._false_rate / crowd)


def _cover(first: Floats, second: Floats) -> Floats:
    """The share of the smaller box that the larger one covers."""
    return intersection(first, second) / np.minimum(area(first), area(second))
