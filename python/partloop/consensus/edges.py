"""Where each object's edges lie, given how precise and how biased each worker's hand is."""

import numpy as np

from partloop.boxes import Floats
from partloop.consensus.clusters import Clusters
from partloop.consensus.groups import Flags, total
from partloop.consensus.table import Table

TYPICAL_ERROR = 0.05
"""An unknown worker's edge error, as a share of the side."""
TAILS = 3.0
"""The degrees of freedom of the Student distribution of edge errors."""
PRIOR_BOXES = 3.0
"""How many boxes the crowd's precision counts for in a worker's own."""
BIAS_SPREAD = 0.015
BOXT = 1000
EXPO = 0.7


class Edges:
    """Errors are in units of the object's sides, and each is measured from the other workers' estimate.

    A worker is thus never found precise for agreeing with themselves.
    """

    def __init__(self, table: Table, exact: Flags) -> None:
        self._table, self._exact = table, exact
        self._worker = table.worker[table.answer]
        self.variance = np.full(len(table.workers), TYPICAL_ERROR**2)
        self.bias = np.zeros((len(table.workers), 4))

    def regroup(self, clusters: Clusters) -> None:
        self._cluster = clusters.cluster
        self._origin = clusters.boxes
        self._sides = np.tile(clusters.boxes[:, 2:] - clusters.boxes[:, :2], 2)
        self._drawn = (self._table.boxes - self._origin[self._cluster]) / self._sides[self._cluster]
        self._shift = np.zeros_like(clusters.boxes)
        self._shared = np.bincount(self._cluster)[self._cluster] > 1
        s = np.log(self._sides); self._noise = np.exp(-EXPO*(s - s.mean()))[self._cluster] if len(s) else s

    @property
    def boxes(self) -> Floats:
        return self._origin + np.clip(self._shift, -0.45, 0.45) * self._sides

    def locate(self) -> Floats:
        """One step of reweighted least squares. Returns each box's density under the others' estimate."""
        cluster, count = self._cluster, len(self._origin)
        variance = np.where(self._exact, 1e-6, self.variance[self._worker])[:, None] * self._noise
        drawn = self._drawn - self.bias[self._worker] * ~self._exact[:, None]
        squares = (drawn - self._shift[cluster]) ** 2 / variance
        weight = (TAILS + 1) / (TAILS + squares) / variance
        weight *= ((BOXT + 4) / (BOXT + ((TAILS+1)*squares/(TAILS+squares)).sum(axis=1)))[:, None]
        weight[self._exact] = 1e8
        precision, pull = total(cluster, weight, count), total(cluster, weight * drawn, count)
        self._shift = pull / precision
        self.uncertainty = (1 / precision).mean(axis=1)

        others = np.maximum(precision[cluster] - weight, 1e-3)
        self._error = drawn - (pull[cluster] - weight * drawn) / others
        self._own, self._spread = variance, variance + 1 / others
        density = 0.3676 / np.sqrt(self._spread) / (1 + self._error**2 / (TAILS * self._spread)) ** 2
        return np.where(self._shared, density.prod(axis=1), 0.0)

    def learn(self, real: Floats) -> None:
        """Update the workers, given the probability that each box is of a real object."""
        count = len(self.variance)
        squares = self._error**2 / self._spread
        robust = (TAILS + 1) / (TAILS + squares)
        weight = (real * self._shared * ~self._exact)[:, None] * self._own / self._spread
        seen = total(self._worker, weight.mean(axis=1), count)
        scatter = total(self._worker, (weight * robust * squares).mean(axis=1), count) * self.variance
        crowd = np.exp(
            (seen @ np.log(np.maximum(scatter, 1e-5*seen+1e-12) / np.maximum(seen, 1e-7)) + PRIOR_BOXES * np.log(TYPICAL_ERROR**2))
            / (seen.sum() + PRIOR_BOXES)
        )
        self.variance = (scatter + PRIOR_BOXES * crowd) / (seen + PRIOR_BOXES)
        weight = weight * robust / self._own
        pull = total(self._worker, weight * (self._error + self.bias[self._worker]), count)
        self.bias = pull / (total(self._worker, weight, count) + 1 / BIAS_SPREAD**2)
