"""Whether a photo holds the category at all."""

import numpy as np
from scipy.special import expit

from partloop.consensus.clusters import Clusters
from partloop.consensus.groups import Flags, largest, total
from partloop.consensus.sightings import Keenness, normal_salience, tally
from partloop.consensus.table import Table
from partloop.data.boxes import Floats

KEENNESS = (-1.7, 2.2)
"""An unknown worker's log-odds of drawing something, without and with an object in the photo."""
KEENNESS_SPREAD = 1.2
SALIENCE_SPREAD = (1.0, 0.5)
"""Without and with an object. The first is the larger since a look-alike fools many workers at once."""
MOST_SURE = 4.0
"""The log-odds that outside evidence can reach, so that a confident crowd can always overrule it."""
HINT_SPREAD = 0.5
"""The prior standard deviation, around 1, of the weight of a kind of outside evidence."""
PROMINENT = 0.1
"""The share of the photo from which a thing is an obvious guess."""
WILDNESS_LEAN = 0.6
"""How far a worker's wild boxes lead us to expect more false alarms and more misses from them."""


class Presence:
    """Dawid and Skene's model, with a prior that is a logistic regression on the category and the hints."""

    def __init__(self, table: Table, votes: Flags, hints: Floats) -> None:
        """`votes` marks the answers that count. `hints` has a column of log-odds for each outside source."""
        self._table, self.hints = table, hints
        questions, workers = len(table.questions), len(table.workers)
        drew, true = table.box_counts > 0, table.is_truth[table.worker]
        self._truth = table.question[true], drew[true]
        self._votes = tally(table.question[votes], table.worker[votes], drew[votes], questions, workers)
        self._keenness = [Keenness(workers, expected, KEENNESS_SPREAD) for expected in KEENNESS]
        self._base = np.zeros(table.category.max() + 1)
        self._weights = np.ones(hints.shape[1])

    def regroup(self, table: Table, clusters: Clusters) -> None:
        """Workers who guess take something large, so agreeing on a small spot is evidence of its own."""
        share = total(clusters.cluster, table.box_shares, len(clusters)) / clusters.votes
        people = total(clusters.cluster, table.is_crowd[table.box_worker], len(clusters))
        evidence = (people - 1) * np.clip(np.log(PROMINENT / share), 0, MOST_SURE / 2)
        self._coincidence = largest(clusters.question, evidence, len(table.questions))

    def weigh(self) -> Floats:
        """The probability of presence for each question."""
        absent, present = (
            keenness.explain(self._votes, normal_salience(spread))
            for keenness, spread in zip(self._keenness, SALIENCE_SPREAD, strict=True)
        )
        self._salience = absent[1], present[1]
        prior = np.clip(self._prior(), -MOST_SURE, MOST_SURE)
        probability: Floats = expit(prior + present[0] - absent[0] + self._coincidence)
        probability[self._truth[0]] = self._truth[1]
        return probability

    def learn(self, probability: Floats, wildness: Floats) -> None:
        for state, (belief, sign) in enumerate([(1 - probability, 1), (probability, -1)]):
            counts = self._votes.T @ (belief[:, None] * self._salience[state])
            self._keenness[state].learn(counts, sign * WILDNESS_LEAN * wildness)

        category, count = self._table.category, len(self._base)
        rate = expit(self._prior())
        slope = total(category, probability - rate, count) - self._base
        self._base += np.clip(slope / (total(category, rate * (1 - rate), count) + 1), -1, 1)
        rate = expit(self._prior())
        slope = self.hints.T @ (probability - rate) - (self._weights - 1) / HINT_SPREAD**2
        curvature = (self.hints.T * rate * (1 - rate)) @ self.hints + np.eye(len(slope)) / HINT_SPREAD**2
        self._weights = np.maximum(self._weights + np.clip(np.linalg.solve(curvature, slope), -1, 1), 0)

    def _prior(self) -> Floats:
        return self._base[self._table.category] + self.hints @ self._weights
