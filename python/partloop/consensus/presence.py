"""Whether a photo holds the category at all: Dawid and Skene's model, with a Rasch model of each error.

For question q in category c, with z = 1 if the category is present, and outside log-odds h:

    P(z = 1)                          = sigmoid(base[c] + weights . h[q])
    P(worker w says "present" | z, e) = sigmoid(ability[z, w] + e),    e ~ Normal(0, EASINESS_SPREAD[z]^2)

The easiness e is shared by the question's workers and summed out. The E step is Bayes' rule for z. The M step
is one Newton step for each of the abilities, `base` and `weights`.
"""

import numpy as np
from scipy.special import expit

from partloop.consensus.clusters import Clusters
from partloop.consensus.groups import Flags, largest, total
from partloop.consensus.rasch import Ability, normal_easiness, report_matrix
from partloop.consensus.table import Table
from partloop.data.boxes import Floats

ABILITY = (-1.7, 2.2)
"""An unknown worker's log-odds of saying "present", without and with an object in the photo."""
ABILITY_SPREAD = 1.2
EASINESS_SPREAD = (1.0, 0.5)
"""Without and with an object. The first is the larger since a look-alike fools many workers at once."""
MAX_LOG_ODDS = 4.0
"""The log-odds that outside evidence can reach, so that a confident crowd can always overrule it."""
WEIGHT_SPREAD = 0.5
"""The prior standard deviation, around 1, of the weight of a kind of outside evidence."""
PROMINENT = 0.1
"""The share of the photo from which a thing is an obvious guess."""
FALSE_BOX_EFFECT = 0.6
"""How far a worker's log ratio of false boxes shifts the prior towards more false alarms and misses."""


class Presence:
    def __init__(self, table: Table, votes: Flags, outside: Floats) -> None:
        """`votes` marks the answers that count. `outside` has a column of log-odds for each source."""
        self._table, self._outside = table, outside
        questions, workers = len(table.questions), len(table.workers)
        yes, true = table.says_present, table.is_truth[table.worker]
        self._truth = table.question[true], yes[true]
        self._votes = report_matrix(
            table.question[votes], table.worker[votes], yes[votes], questions, workers
        )
        self._ability = [Ability(workers, expected, ABILITY_SPREAD) for expected in ABILITY]
        self._base = np.zeros(table.category.max() + 1)
        self._weights = np.ones(outside.shape[1])

    def set_clusters(self, table: Table, clusters: Clusters) -> None:
        """Workers who guess take something large, so agreeing on a small spot is evidence of its own."""
        share = total(clusters.cluster, table.box_shares, len(clusters)) / clusters.votes
        people = total(clusters.cluster, table.is_crowd[table.box_worker], len(clusters))
        evidence = (people - 1) * np.clip(np.log(PROMINENT / share), 0, MAX_LOG_ODDS / 2)
        self._coincidence = largest(clusters.question, evidence, len(table.questions))

    def e_step(self) -> Floats:
        """The probability of presence for each question."""
        absent, present = (
            ability.posterior(self._votes, normal_easiness(spread))
            for ability, spread in zip(self._ability, EASINESS_SPREAD, strict=True)
        )
        self._easiness = absent[1], present[1]
        prior = np.clip(self._prior(), -MAX_LOG_ODDS, MAX_LOG_ODDS)
        probability: Floats = expit(prior + present[0] - absent[0] + self._coincidence)
        probability[self._truth[0]] = self._truth[1]
        return probability

    def m_step(self, probability: Floats, false_box_ratio: Floats) -> None:
        for state, (posterior, sign) in enumerate([(1 - probability, 1), (probability, -1)]):
            counts = self._votes.T @ (posterior[:, None] * self._easiness[state])
            self._ability[state].m_step(counts, sign * FALSE_BOX_EFFECT * false_box_ratio)

        category, count = self._table.category, len(self._base)
        rate = expit(self._prior())
        slope = total(category, probability - rate, count) - self._base
        self._base += np.clip(slope / (total(category, rate * (1 - rate), count) + 1), -1, 1)
        rate = expit(self._prior())
        slope = self._outside.T @ (probability - rate) - (self._weights - 1) / WEIGHT_SPREAD**2
        curvature = (self._outside.T * rate * (1 - rate)) @ self._outside + np.eye(
            len(slope)
        ) / WEIGHT_SPREAD**2
        self._weights = np.maximum(self._weights + np.clip(np.linalg.solve(curvature, slope), -1, 1), 0)

    def _prior(self) -> Floats:
        return self._base[self._table.category] + self._outside @ self._weights
