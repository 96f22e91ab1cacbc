"""Training f and g together, by cross-entropy."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from partloop.backbone import DEFAULT_PATCHES, FeatureCache, open_backbone
from partloop.context.aliases import class_indices, in_own_spelling, resolve
from partloop.context.descent import Adam, batches, step_count
from partloop.context.model import ContextModel, Network, blend, pooling_of
from partloop.context.pairwise import Field, Pairwise, one_hot
from partloop.context.regions import Indices, Regions, regions_of
from partloop.context.unary import Unary
from partloop.context.words import unit, word_vectors
from partloop.data.labels import Labels
from partloop.data.pooling import Float32s
from partloop.errors import PartloopError
from partloop.formats import as_labels
from partloop.runtime.progress import progress

log = logging.getLogger(__name__)
MAX_CLASSES = 5000
_FEWEST_STEPS = 300
_FOLDS, _ENOUGH_HELD_OUT = 3, 1500
_WEIGHTS = 0.0, 0.25, 0.5, 0.75, 1.0


@dataclass(frozen=True, slots=True)
class Recipe:
    factored: bool = True
    width: int = 64
    iterations: int = 2
    samples: int = 0
    hidden: int = 512
    input_dropout: float = 0.2
    hidden_dropout: float = 0.4
    epochs: int = 22
    rate: float = 2e-3
    pair_rate: float = 2e-2
    decay: float = 0.6
    pair_decay: float = 0.2
    own_loss: float = 0.3
    """The weight of f's own cross-entropy beside that of the last iteration."""


DEFAULT = Recipe()
PAPER = Recipe(
    factored=False, samples=10, hidden=256, hidden_dropout=0.3, epochs=8, pair_rate=8e-3, own_loss=0
)


def train(
    labels: Labels,
    pairwise: str | None = None,
    *,
    paper: bool = False,
    samples: int | None = None,
    vectors: Path | None = None,
    aliases: Mapping[str, str] | None = None,
    most_classes: int | None = None,
    patches: int = DEFAULT_PATCHES,
    cache: FeatureCache | None = None,
    seed: int = 0,
) -> ContextModel:
    """A model that names given boxes. The backbone and the number of threads are those of `cache`.

    pairwise: what g knows of a class: "words", "one-hot", or "none" for no g. By default "words" if
        `vectors` is given, or else "one-hot".
    paper: the paper's network and update, with `samples` Gumbel-softmax samples (10; 0 is the full sum).
    vectors: a word2vec or GloVe file. Without one, "words" downloads a multilingual text encoder.
    aliases: for a label, the name that it is merged into.
    most_classes: keep only so many of the commonest classes.

    Raises PartloopError for an unknown setting, fewer than two classes, or if no photo can be read.
    """
    labels = as_labels(labels, purpose="train")
    pairwise = pairwise or ("words" if vectors else "one-hot")
    if pairwise not in ("words", "one-hot", "none"):
        raise PartloopError(f"pairwise must be words, one-hot or none, not {pairwise!r}")
    if samples is not None and not (paper and 0 <= samples <= 1000):
        raise PartloopError(
            "samples, from 0 to 1000, are for the paper's preset; the default samples nothing"
        )
    recipe = PAPER if paper else DEFAULT
    if samples is not None:
        recipe = replace(recipe, samples=samples)
    aliases = resolve(in_own_spelling(aliases or {}, labels.categories))
    classes = _classes(labels, aliases, most_classes)
    inputs = class_vectors(classes, pairwise, vectors)
    cache = cache or FeatureCache(open_backbone())
    class_of = class_indices(labels.categories, classes, aliases)
    poolings = pooling_of(paper, inputs is not None), pooling_of(paper, False)
    regions, apart = regions_of(labels, class_of, cache, patches, poolings)
    if inputs is not None and regions.photos == len(regions.boxes):
        log.warning("No photo has two boxes, so there is no context to learn.")
        inputs = None
    threads, weight = cache.backbone.threads, 0.0
    if inputs is not None:
        weight = 1.0 if paper else context_weight(regions, apart, inputs, seed, threads)
    network = alone = fit(apart, len(classes), None, recipe, seed)
    if weight:
        network = fit(regions, len(classes), inputs, recipe, seed, threads)
    return ContextModel(classes, aliases, paper, patches, cache.backbone, network, alone, weight)


def context_weight(regions: Regions, apart: Regions, vectors: Float32s, seed: int, threads: int = 1) -> float:
    """How much context should count, by cross-validation. `apart` has the features for f alone."""
    folds = np.random.default_rng(seed).permutation(regions.photos) % _FOLDS
    scores, truth = [], []
    for fold in range(_FOLDS if regions.photos >= _FOLDS else 0):
        used, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        scores.append(
            [
                fit(some.take(used), len(vectors), inputs, DEFAULT, seed, threads, "Validating").scores(
                    some.take(held_out), threads
                )
                for some, inputs in ((apart, None), (regions, vectors))
            ]
        )
        truth.append(regions.classes[regions.rows(held_out)])
        if sum(map(len, truth)) >= _ENOUGH_HELD_OUT:
            break
    if not truth:
        return 0.0
    without, in_context = map(np.concatenate, zip(*scores, strict=True))
    return choose_weight(without, in_context, np.concatenate(truth))


def choose_weight(without: Float32s, in_context: Float32s, truth: Indices) -> float:
    """The weight whose gain in held-out accuracy, less its standard error, is greatest. 0 if none gains."""
    right = np.array([blend(without, in_context, weight).argmax(axis=1) == truth for weight in _WEIGHTS])
    changes = right.astype(int) - right[0]
    best = int(np.argmax(changes.sum(axis=1) - np.sqrt(np.abs(changes).sum(axis=1))))
    log.info(
        "Context has weight %g: validation accuracy %.3f, and %.3f without context",
        *(_WEIGHTS[best], right[best].mean(), right[0].mean()),
    )
    return _WEIGHTS[best]


def class_vectors(classes: list[str], pairwise: str, file: Path | None) -> Float32s | None:
    if pairwise == "words":
        words = word_vectors(classes, file)
        # Most of what all names share is taken away, so that what tells them apart is learnt as quickly.
        return unit(words - 0.85 * words.mean(axis=0))
    return one_hot(len(classes)) if pairwise == "one-hot" else None


def fit(
    regions: Regions,
    classes: int,
    vectors: Float32s | None,
    recipe: Recipe,
    seed: int,
    threads: int = 1,
    title: str = "Training",
) -> Network:
    """With no `vectors`, f alone. One seed gives f the same start, batches and dropout either way."""
    random, pair_random = np.random.default_rng(seed).spawn(2)
    steps = max(step_count(regions, recipe.epochs), _FEWEST_STEPS)
    unary = Unary.untrained(regions.features, recipe.hidden, classes, random)
    descent = Adam(unary.parameters, steps, recipe.rate, recipe.decay)
    pairwise = None if vectors is None else Pairwise(vectors, recipe.factored, recipe.width, pair_random)
    pair_descent = Adam(pairwise.parameters if pairwise else [], steps, recipe.pair_rate, recipe.pair_decay)

    def field(pairwise: Pairwise) -> Field:
        return Field(recipe.factored, recipe.iterations, recipe.samples, pairwise.weights())

    def mask(share: float, *shape: int) -> Float32s:
        return (random.random(shape, np.float32) >= share) * np.float32(1 / (1 - share))

    title += " with context" if pairwise else " without context"
    # The products are small, and BLAS's idle threads would spin against the kernels'.
    with threadpool_limits(1, "blas"):
        for batch in progress(batches(regions, steps, random), title=title, total=steps, unit="step"):
            rows, inputs = batch.features.shape
            masks = mask(recipe.input_dropout, rows, inputs), mask(recipe.hidden_dropout, rows, recipe.hidden)
            scores, backward = unary.forward(batch.features, *masks)
            targets = batch.targets(classes)
            gradient = softmax(scores, axis=1) * targets.sum(axis=1, keepdims=True) - targets
            if pairwise:
                problem = field(pairwise).problem(batch.starts, batch.boxes, scores, pair_random)
                _, in_context, of_weights = problem.loss_and_gradient(targets, threads)
                pair_descent.update(pairwise.gradients(of_weights))
                gradient = in_context + recipe.own_loss * gradient
            gradient[np.abs(gradient) < 1e-20] = 0  # Denormal numbers are slow.
            descent.update(backward(gradient))
    return Network(unary, field(pairwise) if pairwise else None)


def _classes(labels: Labels, aliases: Mapping[str, str], most: int | None) -> list[str]:
    if most is not None and most < 2:
        raise PartloopError(f"at least two classes must be kept, not {most}")
    counts = Counter(
        aliases.get(item.category, item.category)
        for photo in labels.photos
        for item in photo.annotations
        if not item.ignore
    )
    classes = sorted(name for name, _ in counts.most_common(most))
    if len(classes) < 2:
        raise PartloopError(
            f"telling classes apart needs boxes of two or more; the labels have {len(classes)}"
        )
    if len(classes) > MAX_CLASSES:
        raise PartloopError(
            f"the labels have {len(classes):,} classes and the limit is {MAX_CLASSES:,}; "
            "keep the commonest with --classes 100"
        )
    return classes
