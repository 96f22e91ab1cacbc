"""Where each object's edges lie, given each worker's precision and bias.

    (drawn edge - true edge) / unit = bias[w, edge] + sqrt(variance[w]) * Student(TAILS)
    unit = the object's side + JITTER * the photo's long side

The E step is iteratively reweighted least squares for the true edges. The M step fits each worker's bias and
variance to leave-one-out residuals, shrunk towards the crowd's.
"""

import numpy as np
from scipy.special import beta

from partloop.consensus.clusters import Clusters
from partloop.consensus.groups import Grouping
from partloop.consensus.table import Table
from partloop.data.boxes import Floats

JITTER = 0.04
"""Edge errors grow with the object's side plus this share of the photo's: together, the error's unit."""
TYPICAL_ERROR = 0.04
"""An unknown worker's edge error, in that unit."""
BIAS_SPREAD = 0.025
"""The prior standard deviation of a worker's bias on one edge."""
PRIOR_BOXES = 5.0
"""How many boxes the crowd's precision counts for in a worker's own."""
TAILS = 8
"""The degrees of freedom of the Student distribution of edge errors."""
_PEAK = 1 / (TAILS**0.5 * beta(0.5, TAILS / 2))
_INWARDS = np.array([1, 1, -1, -1])


class Edges:
    """Each box's residual is measured from the other workers' estimate."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._by_worker = Grouping(table.box_worker, len(table.workers))
        # A detector's boxes are rougher than a person's, and a trusted box is the truth.
        self._expected = np.select([table.is_detector, table.is_truth], [4.0, 1e-4], 1.0)
        self.variance = TYPICAL_ERROR**2 * self._expected
        self._bias = np.zeros((len(table.workers), 4), dtype=np.float32)

    def set_clusters(self, clusters: Clusters) -> None:
        self._clusters = clusters
        self._by_cluster = by_cluster = Grouping(clusters.cluster, len(clusters))
        self._sides = np.tile(clusters.boxes[:, 2:] - clusters.boxes[:, :2], 2)
        self._unit = self._sides + JITTER * self._table.photo_size.max(axis=1)[clusters.question, None]
        offsets = self._table.boxes - by_cluster.spread(clusters.boxes)
        self._drawn = (offsets / by_cluster.spread(self._unit)).astype(np.float32)
        self._shift = np.zeros((len(clusters), 4), dtype=np.float32)
        self._shared = by_cluster.spread(clusters.votes > 1)
        self._density_scale = by_cluster.spread((self._sides / self._unit).prod(axis=1)) * self._shared

    def e_step(self) -> Floats:
        """One step of reweighted least squares.

        Returns each box's density, in units of the object's sides, under the other workers' estimate.
        """
        by_cluster = self._by_cluster
        self._own = own = self._by_worker.spread(self.variance.astype(np.float32))[:, None]
        drawn = self._drawn - self._by_worker.spread(self._bias)
        self._weight = weight = (TAILS + 1) / (TAILS * own + (drawn - by_cluster.spread(self._shift)) ** 2)
        self._precision = by_cluster.total(weight)
        self._shift = by_cluster.total(weight * drawn) / self._precision

        everyone = by_cluster.spread(self._precision)
        others = np.maximum(everyone - weight, 1e-4 * everyone)
        self._error = (drawn - by_cluster.spread(self._shift)) * everyone / others
        self._spread = own + 1 / others
        self._robust = TAILS / (TAILS + self._error**2 / self._spread)
        log_density = ((TAILS + 1) * np.log(self._robust) - np.log(self._spread)) @ np.full(4, 0.5)
        density: Floats = np.exp(log_density) * _PEAK**4 * self._density_scale
        return density

    def m_step(self, real: Floats) -> None:
        """Update the workers, given the probability that each box is of a real object."""
        by_worker, people = self._by_worker, self._expected == 1
        weight = (real * self._shared).astype(np.float32)[:, None] * self._own / self._spread
        seen = by_worker.total(weight).mean(axis=1)
        weight *= self._robust * ((TAILS + 1) / TAILS)
        scatter = by_worker.total(weight * self._error**2 / self._spread).mean(axis=1) * self.variance
        log_ratio = np.log(np.maximum(scatter / np.maximum(seen, 1e-9) / TYPICAL_ERROR**2, 0.01))
        crowd = TYPICAL_ERROR**2 * np.exp(
            seen[people] @ log_ratio[people] / (seen[people].sum() + PRIOR_BOXES)
        )
        variance = (scatter + PRIOR_BOXES * crowd * self._expected) / (seen + PRIOR_BOXES)
        self.variance = np.where(self._table.is_truth, self.variance, variance)

        weight /= self._own
        evidence = by_worker.total(weight)
        self._bias = (by_worker.total(weight * self._error) + evidence * self._bias) / (
            evidence + BIAS_SPREAD**-2
        )
        self._bias[self._table.is_truth] = 0

    def boxes(self) -> Floats:
        """Each cluster's box.

        People take care not to cut an object, so an unsteady hand errs outwards: the share of the workers'
        scatter that is due to jitter is taken off each edge.
        """
        residual = self._drawn - self._by_cluster.spread(self._shift)
        scatter = np.sqrt(self._by_cluster.total(self._weight * residual**2) / self._precision)
        move = self._shift * self._unit + _INWARDS * scatter * (self._unit - self._sides)
        origin = self._clusters.boxes
        far = np.tile(self._table.photo_size[self._clusters.question], 2)
        moved: Floats = origin + np.clip(move, -0.4 * self._sides, 0.4 * self._sides)
        return moved.clip(np.minimum(origin, 0), np.maximum(origin, far))

    def uncertainty(self) -> Floats:
        """The standard error of each cluster's edges, as a share of its sides."""
        error: Floats = np.sqrt(((self._unit / self._sides) ** 2 / self._precision).mean(axis=1))
        return error
