"""What the labels of a photo's other boxes say about a box's class."""

from dataclasses import replace

import numpy as np

from partloop.context.descent import Adam, batches, step_count
from partloop.context.pairwise import Field, Pairwise, one_hot
from partloop.context.regions import Indices, Regions
from partloop.context.words import unit
from partloop.data.pooling import Float32s

_WIDTH = 64
_EPOCHS, _MOST_STEPS = 12, 1500
_RATE, _DECAY = 2e-2, 0.5
_OBSERVED = 0.6
"""The share of boxes whose labels the field is shown in training. It must name the others."""
_CERTAIN = 12.0


def field_messages(regions: Regions, appearance: Float32s, folds: Indices, seed: int) -> Float32s:
    """The CRF's messages to each box, with the other boxes fixed at their labels.

    There is one mean-field iteration, so a box's own label cannot come back to it. `appearance` is f, and g
    is fitted to the other folds.
    """
    classes, random = appearance.shape[1], np.random.default_rng(seed)
    scored, messages = replace(regions, features=appearance), np.zeros_like(appearance)
    accompanied = np.diff(regions.starts) > 1
    for fold in np.unique(folds[accompanied]):
        used, held_out = (np.flatnonzero(accompanied & side) for side in (folds != fold, folds == fold))
        field, some = _fit_field(scored.take(used), random), scored.take(held_out)
        observed = _observed(some, classes)
        messages[regions.rows(held_out)] = (
            field.problem(some.starts, some.boxes, observed, random).infer() - observed
        )
    return messages


def _observed(regions: Regions, classes: int) -> Float32s:
    return np.where(regions.classes[:, None] == np.arange(classes), _CERTAIN, 0).astype(np.float32)


def _fit_field(regions: Regions, random: np.random.Generator) -> Field:
    classes = regions.features.shape[1]
    pairwise = Pairwise(one_hot(classes), True, _WIDTH, random)
    steps = min(step_count(regions, _EPOCHS), _MOST_STEPS)
    descent = Adam(pairwise.parameters, steps, _RATE, _DECAY)
    for batch in batches(regions, steps, random):
        shown = random.random((len(batch.classes), 1)) < _OBSERVED
        unary = np.where(shown, _observed(batch, classes), batch.features)
        problem = Field(True, 1, 0, pairwise.weights()).problem(batch.starts, batch.boxes, unary, random)
        descent.update(pairwise.gradients(problem.loss_and_gradient(batch.targets(classes) * ~shown)[2]))
    return Field(True, 1, 0, pairwise.weights())


def lookalike_terms(regions: Regions, classes: int) -> list[Float32s]:
    """For each box and class: whether another box of its photo has that class, and how alike the two are."""
    present, alike = np.zeros((2, len(regions.classes), classes), np.float32)
    features = unit(regions.features - regions.features.mean(axis=0))
    for first, end in zip(regions.starts[:-1], regions.starts[1:], strict=True):
        rows, others = first + np.array(np.nonzero(~np.eye(end - first, dtype=bool)))
        cosines = (features[first:end] @ features[first:end].T)[rows - first, others - first]
        present[rows, regions.classes[others]] = 1
        np.maximum.at(alike, (rows, regions.classes[others]), cosines)
    return [present, alike, alike**3]
