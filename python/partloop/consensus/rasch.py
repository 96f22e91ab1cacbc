"""The Rasch model: P(worker w reports item i) = sigmoid(ability[w] + easiness[i]).

An item's easiness is summed out over a grid. Abilities have a hierarchical prior:

    ability[w] ~ Normal(crowd + offset[w], spread^2),    crowd ~ Normal(expected, CROWD_SPREAD^2)
"""

from functools import reduce

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, log_expit, softmax

from partloop.consensus.groups import Flags, Ints
from partloop.data.boxes import Floats

EASINESS = np.linspace(-6, 6, 11, dtype=np.float32)
"""The grid. Summing over it allows for mistakes that workers share."""
CROWD_SPREAD = 0.5
"""The prior standard deviation of the whole crowd's ability."""


def normal_easiness(spread: float) -> Floats:
    prior: Floats = softmax(-0.5 * (EASINESS / spread) ** 2)
    return prior


def heavy_tailed_easiness(means: Floats, spread: float) -> Floats:
    """Student's distribution with five degrees of freedom, a row for each mean."""
    prior: Floats = 1 / (5 + ((EASINESS - means.astype(np.float32)[:, None]) / spread) ** 2)
    prior *= prior * prior
    prior /= (prior @ np.ones_like(EASINESS))[:, None]
    return prior


def report_matrix(item: Ints, worker: Ints, reported: Flags | bool, items: int, workers: int) -> csr_array:
    """A row an item: the first `workers` columns mark who missed it, the rest who reported it."""
    columns = worker + workers * np.asarray(reported)
    return csr_array((np.ones(len(item), dtype=np.float32), (item, columns)), shape=(items, 2 * workers))


class Ability:
    """Each worker's log-odds of reporting one kind of item, shrunk towards the crowd's."""

    def __init__(self, workers: int, expected: float, spread: float) -> None:
        self._expected, self._spread = expected, spread
        self._log_odds = np.full(workers, expected, dtype=np.float64)

    def posterior(self, reports: csr_array, prior: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood of each item's reports, and the posterior over its easiness."""
        joint = self.log_likelihood(reports)
        # Reducing a short last axis is several times slower than going column by column, or than a product.
        peak = reduce(np.maximum, joint.T)
        joint -= peak[:, None]
        np.exp(joint, out=joint)
        joint *= prior
        mass = joint @ np.ones_like(EASINESS)
        joint /= mass[:, None]
        return peak + np.log(mass, dtype=np.float64), joint

    def log_likelihood(self, reports: csr_array) -> Floats:
        """Of each item's reports, at each easiness."""
        logits = self._log_odds[:, None] + EASINESS
        return np.asarray(reports @ log_expit(np.concatenate([-logits, logits])).astype(np.float32))

    def m_step(self, counts: Floats, offset: Floats | float = 0.0) -> None:
        """One Newton step for the workers and the crowd together.

        `counts` is the transposed report matrix times the items' weighted posteriors. `offset` is each
        worker's expected distance from the crowd.
        """
        missed, reported = np.split(counts, 2)
        rate = expit(self._log_odds[:, None] + EASINESS)
        curvature = ((missed + reported) * rate * (1 - rate)).sum(axis=1)
        information = curvature * (self._log_odds - offset) + (reported - (missed + reported) * rate).sum(
            axis=1
        )
        shrink = 1 / (1 + curvature * self._spread**2)
        crowd = (shrink @ information + self._expected / CROWD_SPREAD**2) / (
            shrink @ curvature + CROWD_SPREAD**-2
        )
        target = offset + shrink * (information * self._spread**2 + crowd)
        self._log_odds += np.clip(target - self._log_odds, -1, 1)
