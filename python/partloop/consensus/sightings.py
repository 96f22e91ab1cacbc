"""Who reports what: a Rasch model, in which a worker's keenness adds to a thing's salience."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, log_expit, softmax

from partloop.boxes import Floats
from partloop.consensus.groups import Flags, Ints

SALIENCE = np.linspace(-6, 6, 9)
"""The log-odds that a thing may add to every worker's. Integrating over it lets errors be shared."""
CROWD_SPREAD = 0.5
"""The prior standard deviation of the whole crowd's keenness."""


def salience_prior(mean: Floats | float, spread: float) -> Floats:
    prior: Floats = softmax(-0.5 * ((SALIENCE - np.asarray(mean)[..., None]) / spread) ** 2, axis=-1)
    return prior


def tally(thing: Ints, worker: Ints, reported: Flags, things: int, workers: int) -> csr_array:
    """A row a thing: the first `workers` columns mark who passed it over, the rest who reported it."""
    return csr_array((np.ones(len(thing)), (thing, worker + workers * reported)), shape=(things, 2 * workers))


class Keenness:
    """Each worker's log-odds of reporting one kind of thing, drawn towards the crowd's."""

    def __init__(self, workers: int, expected: float, spread: float) -> None:
        self._expected, self._spread = expected, spread
        self._crowd = expected
        self.log_odds = np.full(workers, expected)

    def log_likelihood(self, sightings: csr_array) -> Floats:
        """Of each thing's sightings, at each salience."""
        logits = self.log_odds[:, None] + SALIENCE
        return np.asarray(sightings @ log_expit(np.concatenate([-logits, logits])))

    def learn(self, counts: Floats) -> None:
        """One Newton step. `counts` is the transposed tally times each thing's posterior over salience."""
        passed, reported = np.split(counts, 2)
        rate = expit(self.log_odds[:, None] + SALIENCE)
        slope = (reported - (passed + reported) * rate).sum(axis=1)
        curvature = ((passed + reported) * rate * (1 - rate)).sum(axis=1)
        pull = curvature * self.log_odds + slope
        shrink = 1 / (1 + curvature * self._spread**2)
        self._crowd = ((shrink * pull).sum() + self._expected / CROWD_SPREAD**2) / (
            (shrink * curvature).sum() + 1 / CROWD_SPREAD**2
        )
        target = shrink * (pull * self._spread**2 + self._crowd)
        self.log_odds += np.clip(target - self.log_odds, -1, 1)
