"""Whether a photo holds the category at all."""

import numpy as np
from scipy.special import expit

from partloop.boxes import Floats
from partloop.consensus.groups import Flags, largest, total
from partloop.consensus.sightings import Keenness, salience_prior, tally
from partloop.consensus.table import Table

SPREAD = 0.6
HIT, ALARM = 2.0, -1.7
WSPREAD = 1.0
AGREE = (0.25, 0.75)
APRIOR = 30
CAP = 4.0

class Presence:
    def __init__(self, table: Table, voters: Flags, truth: Floats) -> None:
        self._table, self._truth = table, truth
        questions, workers = len(table.questions), len(table.workers)
        self._drew = table.box_counts > 0
        self._votes = tally(table.question[voters], table.worker[voters], self._drew[voters], questions, workers)
        self._keenness = Keenness(workers, ALARM, WSPREAD), Keenness(workers, HIT, WSPREAD)
        self._agreement = np.array(AGREE)
        self._base = np.zeros(table.category.max() + 1)
        self._slopes = np.ones(2)
        self.hints = np.zeros((questions, 2))
        drawers = total(table.question, self._drew, questions)
        self._comparisons = (np.maximum(drawers - 1, 0) / np.maximum(drawers, 1))[table.question] * self._drew

    def _prior(self) -> Floats:
        return self._base[self._table.category] + self.hints @ self._slopes

    def weigh(self, agreement: Floats) -> None:
        table = self._table
        self._agrees = largest(table.answer, agreement, len(table.question))
        evidence, self._salience = [], []
        for keenness, rate in zip(self._keenness, self._agreement, strict=True):
            log_likelihood = keenness.log_likelihood(self._votes)
            peak = log_likelihood.max(axis=1)
            joint = np.exp(log_likelihood - peak[:, None]) * salience_prior(0.0, SPREAD)
            self._salience.append(joint / joint.sum(axis=1, keepdims=True))
            fit = self._comparisons * np.log(self._agrees * rate + (1 - self._agrees) * (1 - rate))
            evidence.append(peak + np.log(joint.sum(axis=1)) + total(table.question, fit, len(peak)))
        odds = np.clip(self._prior(), -CAP, CAP) + evidence[1] - evidence[0]
        self.probability = np.where(np.isnan(self._truth), expit(odds), self._truth)

    def learn(self) -> None:
        table = self._table
        for state, belief in enumerate((1 - self.probability, self.probability)):
            self._keenness[state].learn(self._votes.T @ (belief[:, None] * self._salience[state]))
            weight, rate = belief[table.question] * self._comparisons, self._agreement[state]
            agreed = self._agrees * rate / (self._agrees * rate + (1 - self._agrees) * (1 - rate))
            self._agreement[state] = (weight @ agreed + APRIOR * AGREE[state]) / (weight.sum() + APRIOR)
        for _ in range(2):
            rate = expit(self._prior())
            count = len(self._base)
            self._base += np.clip((total(table.category, self.probability - rate, count) - self._base) / (total(table.category, rate * (1 - rate), count) + 1),-1,1)
            rate = expit(self._prior())
            curvature = (self.hints.T * rate * (1 - rate)) @ self.hints + np.eye(2) / 4
            slope = self.hints.T @ (self.probability - rate) - (self._slopes - 1) / 4
            self._slopes = np.maximum(self._slopes + np.clip(np.linalg.solve(curvature, slope), -1, 1), 0)
