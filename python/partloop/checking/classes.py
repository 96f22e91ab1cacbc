"""Wrong classes: a model of how a true class turns into a given label."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import softmax

from partloop.checking.rates import RATE_ITERATIONS, USUAL_RATE, estimate_rate
from partloop.context.regions import Indices
from partloop.data.pooling import Float32s

_SAMPLE = 4000
_PULL = 1.0
"""The precision of the normal prior on each term's weight."""
_UNSEEN = 0.1
"""The belief that is kept for a class that no other photo has. Each other photo halves it."""
_PRIOR_SLIPS = 12
"""What is assumed of a class's wrong labels counts as so many of them."""


def combine(terms: Sequence[Float32s], prior: Sequence[float], given: Indices) -> Float32s:
    """The softmax of a weighted sum of (boxes, classes) scores, which must be held out.

    The weights are those under which the given labels are likeliest, if a few are wrong. So a term that
    does not help gets no weight. With few boxes they stay near `prior`.
    """
    step, classes = 1 + len(given) // _SAMPLE, terms[0].shape[1]
    sample, labels = np.stack([term[::step] for term in terms]), given[::step]
    rows = np.arange(len(labels))

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        beliefs = softmax(np.tensordot(weights.astype(np.float32), sample, 1), axis=1)
        own = (1 - USUAL_RATE) * beliefs[rows, labels].astype(float)
        likelihood = own + USUAL_RATE / classes
        slopes = sample[:, rows, labels] - np.einsum("trc,rc->tr", sample, beliefs)
        away = weights - prior
        return _PULL * away @ away / 2 - np.log(likelihood).sum(), _PULL * away - slopes @ (own / likelihood)

    weights = minimize(loss, np.array(prior, float), jac=True, method="L-BFGS-B", options={"ftol": 1e-5}).x
    scores = sum(np.float32(weight) * term for weight, term in zip(weights, terms, strict=True))
    return np.asarray(softmax(scores, axis=1), np.float32)


def wrong_classes(beliefs: Float32s, given: Indices, photos: Indices) -> tuple[Float32s, Indices]:
    """For each box, the probability that its label is wrong, and the likeliest other class.

    At first, half of all wrong labels are taken to be drawn at random, and half from the classes that look
    alike. Then the mistakes that this set repeats come to count as likelier.
    `photos` numbers each box's photo.
    """
    rows, classes = np.arange(len(given)), beliefs.shape[1]
    if classes < 2:
        return np.zeros(len(given), np.float32), given
    confusion = beliefs.T @ beliefs + 1e-6
    np.fill_diagonal(confusion, 0)
    usual = (confusion / confusion.sum(axis=1, keepdims=True) + np.float32(1 / (classes - 1))) / 2
    np.fill_diagonal(usual, 0)
    seen_in = np.bincount(np.unique(np.stack([given, photos]), axis=1)[0], minlength=classes)
    own = beliefs[rows, given] + np.float32(_UNSEEN * 0.5 ** (seen_in[given] - 1.0) + 1e-7)
    rate, slips = USUAL_RATE, usual
    for _ in range(RATE_ITERATIONS):
        others = beliefs * slips.T[given]
        shares = rate / (rate * others.sum(axis=1) + (1 - rate) * own)
        wrong = shares * others.sum(axis=1)
        rate = estimate_rate(wrong.sum(), len(given))
        counts = csr_array((shares, (given, rows)), (classes, len(given))) @ others
        slips = counts.T + _PRIOR_SLIPS * usual
        slips /= slips.sum(axis=1, keepdims=True)
    others[rows, given] = -1
    return wrong, others.argmax(axis=1)
