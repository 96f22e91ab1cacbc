"""Who reports what: a Rasch model, in which a worker's keenness adds to a thing's salience."""

from functools import reduce

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, log_expit, softmax

from partloop.consensus.groups import Flags, Ints
from partloop.data.boxes import Floats

SALIENCE = np.linspace(-6, 6, 11, dtype=np.float32)
"""The log-odds that a thing may add to every worker's. Summing over it allows for shared mistakes."""
CROWD_SPREAD = 0.5
"""The prior standard deviation of the whole crowd's keenness."""


def normal_salience(spread: float) -> Floats:
    prior: Floats = softmax(-0.5 * (SALIENCE / spread) ** 2)
    return prior


def heavy_tailed_salience(means: Floats, spread: float) -> Floats:
    """Student's distribution with five degrees of freedom, a row for each mean."""
    prior: Floats = 1 / (5 + ((SALIENCE - means.astype(np.float32)[:, None]) / spread) ** 2)
    prior *= prior * prior
    prior /= (prior @ np.ones_like(SALIENCE))[:, None]
    return prior


def tally(thing: Ints, worker: Ints, reported: Flags | bool, things: int, workers: int) -> csr_array:
    """A row a thing: the first `workers` columns mark who passed it over, the rest who reported it."""
    columns = worker + workers * np.asarray(reported)
    return csr_array((np.ones(len(thing), dtype=np.float32), (thing, columns)), shape=(things, 2 * workers))


class Keenness:
    """Each worker's log-odds of reporting one kind of thing, drawn towards the crowd's."""

    def __init__(self, workers: int, expected: float, spread: float) -> None:
        self._expected, self._spread = expected, spread
        self._log_odds = np.full(workers, expected, dtype=np.float64)

    def explain(self, sightings: csr_array, prior: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood of each thing's sightings, and the posterior over its salience."""
        joint = self.log_likelihood(sightings)
        # Reducing a short last axis is several times slower than going column by column, or than a product.
        peak = reduce(np.maximum, joint.T)
        joint -= peak[:, None]
        np.exp(joint, out=joint)
        joint *= prior
        mass = joint @ np.ones_like(SALIENCE)
        joint /= mass[:, None]
        return peak + np.log(mass, dtype=np.float64), joint

    def log_likelihood(self, sightings: csr_array) -> Floats:
        """Of each thing's sightings, at each salience."""
        logits = self._log_odds[:, None] + SALIENCE
        return np.asarray(sightings @ log_expit(np.concatenate([-logits, logits])).astype(np.float32))

    def learn(self, counts: Floats, lean: Floats | float = 0.0) -> None:
        """One Newton step for the workers and the crowd together.

        `counts` is the transposed tally times the things' weighted posteriors. `lean` is how far from the
        crowd each worker is expected to be.
        """
        passed, reported = np.split(counts, 2)
        rate = expit(self._log_odds[:, None] + SALIENCE)
        curvature = ((passed + reported) * rate * (1 - rate)).sum(axis=1)
        pull = curvature * (self._log_odds - lean) + (reported - (passed + reported) * rate).sum(axis=1)
        shrink = 1 / (1 + curvature * self._spread**2)
        crowd = (shrink @ pull + self._expected / CROWD_SPREAD**2) / (shrink @ curvature + CROWD_SPREAD**-2)
        target = lean + shrink * (pull * self._spread**2 + crowd)
        self._log_odds += np.clip(target - self._log_odds, -1, 1)
