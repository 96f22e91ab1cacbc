"""Mean field on one photo's regions, in the precision of its arguments. See partloop/context.hpp."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]


def softmax(scores: Array) -> Array:
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    normalised: Array = shares / shares.sum(axis=-1, keepdims=True)
    return normalised


def geometry(boxes: Array) -> Array:
    """r_ij, as (regions, regions, 15)."""
    low, size = boxes[:, :2], np.maximum(boxes[:, 2:] - boxes[:, :2], 1e-4)
    high, log_size, area = low + size, np.log(size), size.prod(axis=1)
    offset = (low + high)[None] - (low + high)[:, None]
    shared = np.maximum(np.minimum(high[None], high[:, None]) - np.maximum(low[None], low[:, None]), 0)
    overlap = 2 * shared[..., 0] * shared[..., 1]
    aspect, extent = log_size[:, 0] - log_size[:, 1], np.log(area) / 2 + 2

    pairs = np.ones((len(boxes), len(boxes), 15), boxes.dtype)
    pairs[..., 1:3] = 2 * offset / (size[None] + size[:, None] + np.abs(offset))
    pairs[..., 1] = np.abs(pairs[..., 1])
    pairs[..., 3:5] = log_size[None] - log_size[:, None]
    pairs[..., 5], pairs[..., 6] = overlap / area[:, None], overlap / area
    pairs[..., 7], pairs[..., 8] = aspect[:, None], aspect
    pairs[..., 9], pairs[..., 10] = extent[:, None], extent
    pairs[..., 11], pairs[..., 12] = (3 * (edge - edge[:, None]) for edge in (low[:, 1], high[:, 1]))
    pairs[..., 13] = np.abs(pairs[..., 3]) + np.abs(pairs[..., 4]) - 1
    pairs[..., 14] = np.log(max(len(boxes), 1)) - 2
    return pairs


def factored(weights: Sequence[Array], boxes: Array, unary: Array, iterations: int) -> Array:
    """The last scores under the factored pairwise term."""
    own, other, first, output = weights
    count = len(boxes)
    if count < 2:
        return unary
    hidden = np.maximum(geometry(boxes).reshape(count * count, -1) @ first, 0)
    gates = np.exp(np.clip(hidden @ output[:-1] + output[-1], -20, 20))
    gates[:: count + 1] = 0
    gates = np.ascontiguousarray(gates.T).reshape(-1, count, count)
    gates /= 1 + gates.sum(axis=2, keepdims=True)
    scores = unary
    for _ in range(iterations):
        sent = (softmax(scores) @ other).reshape(count, -1, len(gates))
        received = gates @ np.ascontiguousarray(sent.transpose(2, 0, 1))
        scores = unary + received.transpose(1, 2, 0).reshape(count, -1) @ own.T * 2
    return scores


def network(
    weights: Sequence[Array],
    boxes: Array,
    unary: Array,
    iterations: int,
    noise: Array | None = None,
    temperature: float = 1.0,
) -> Array:
    """The last scores under the paper's term: by the full sum, or by samples if there is Gumbel noise."""
    own, other, first, output = weights
    count = len(boxes)
    if count < 2:
        return unary
    places = geometry(boxes)[..., : len(first)] @ first
    scores = unary
    for step in range(iterations):
        updated = (count - 1) * unary
        for j in range(count):
            if noise is None:
                partners, shares = other, softmax(scores[j])
            else:
                partners = softmax((scores[j] + noise[j, step]) / temperature) @ other
                shares = np.full(len(partners), 1 / len(partners), unary.dtype)
            pairwise = np.maximum(places[:, j, None, None] + own[:, None] + partners, 0) @ output.ravel()
            pairwise[j] = 0
            updated += pairwise @ shares
        scores = updated
    return scores
