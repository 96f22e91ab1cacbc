"""What the labelled boxes and the photos' patches seem to be, to classifiers that did not train on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax
from threadpoolctl import threadpool_limits

from partloop._context import MAX_REGIONS
from partloop.backbone import DEFAULT_PATCHES, FeatureCache
from partloop.checking.classes import combine
from partloop.checking.evidence import Beliefs, PhotoBeliefs, objects_of
from partloop.checking.foreground import SAMPLE, Foreground
from partloop.checking.neighbours import field_messages, lookalike_terms
from partloop.context.regions import Indices, Regions, contested_pooling
from partloop.context.training import DEFAULT, MAX_CLASSES, fit
from partloop.data.boxes import area
from partloop.data.labels import LabelledPhoto
from partloop.data.pooling import Float32s, as_shares, cell_weights
from partloop.errors import PartloopError
from partloop.formats.readable import readable_photos

FOLDS = 4
_RECIPE = replace(DEFAULT, hidden=128, epochs=12)
_SHRINKAGE = 0.3
"""What is added to every variance of the patches, in units of the mean variance."""
_CLASSES_A_PATCH = 3
_SHARPNESS = 3.0
"""Boxes hold background too, which leaves the discriminant's own probabilities too near to even."""


@dataclass(frozen=True, slots=True)
class _Discriminant:
    """Linear discriminant analysis of patches. The last class is the background."""

    weights: Float32s
    biases: Float32s

    @staticmethod
    def fit(sums: Float32s, counts: Float32s, covariance: Float32s) -> "_Discriminant":
        centre = sums.sum(axis=0) / max(counts.sum(), 1e-9)
        means = (sums + centre) / (counts[:, None] + 1) - centre
        ridge = _SHRINKAGE * np.trace(covariance) / len(covariance) + 1e-9
        weights = np.linalg.solve(covariance + ridge * np.eye(len(covariance)), means.T)
        biases = 0.5 * np.log(counts + 1e-6) - ((centre + means / 2) * weights.T).sum(axis=1)
        return _Discriminant(weights.astype(np.float32), biases.astype(np.float32))

    def scores(self, features: Float32s) -> Float32s:
        return features @ self.weights + self.biases


def held_out_beliefs(
    photos: Sequence[LabelledPhoto],
    cache: FeatureCache,
    patches: int = DEFAULT_PATCHES,
    *,
    context: bool = True,
    seed: int = 0,
) -> Beliefs:
    """Cross-validated beliefs about photos that are readable and have sizes.

    Args:
        photos: At least one must have a box.
        cache: Gives the features, and the number of threads.
        patches: The network's input resolution.
        context: Whether the labels of a photo's other boxes count, or a box's appearance alone.
        seed: Fixes the folds and the training.

    Raises:
        PartloopError: There are too many classes, or too many boxes in one photo.
    """
    classes = sorted({item.category for photo in photos for item in objects_of(photo)})
    _check_limits(photos, classes)
    folds = assign_folds(photos, seed)
    regions, discriminants, foreground = _pool(photos, classes, folds, cache, patches, seed)
    with threadpool_limits(1, "blas"):
        probabilities = _classify(regions, len(classes), folds, discriminants, context, seed)
    fold_of = {photo.name: fold for photo, fold in zip(photos, folds, strict=True)}

    def classify_patches(photo: LabelledPhoto, path: Path) -> tuple[NDArray[np.int16], NDArray[np.float16]]:
        grid, fold = cache.get(path, patches, threads=1).grid, fold_of[photo.name]
        shares = softmax(_SHARPNESS * discriminants[fold].scores(grid), axis=2)[..., :-1]
        shares *= foreground.probabilities(grid.reshape(-1, grid.shape[2]), fold).reshape(*grid.shape[:2], 1)
        best = np.argsort(-shares, axis=2)[..., :_CLASSES_A_PATCH]
        return best.astype(np.int16), np.take_along_axis(shares, best, axis=2).astype(np.float16)

    maps = readable_photos(classify_patches, photos, cache.backbone.threads, "Classifying patches", [])
    rows = np.split(probabilities, regions.starts[1:-1])
    return Beliefs(
        classes,
        {
            photo.name: PhotoBeliefs(boxes, *map_)
            for photo, boxes, map_ in zip(photos, rows, maps, strict=True)
        },
    )


def _check_limits(photos: Sequence[LabelledPhoto], classes: Sequence[str]) -> None:
    if len(classes) > MAX_CLASSES:
        raise PartloopError(f"the labels have {len(classes):,} classes; the limit is {MAX_CLASSES:,}")
    for photo in photos:
        if (count := len(objects_of(photo))) > MAX_REGIONS:
            raise PartloopError(f"{photo.name} has {count:,} boxes; the limit is {MAX_REGIONS:,}")


def assign_folds(photos: Sequence[LabelledPhoto], seed: int) -> Indices:
    """A group shares a fold. If there are too few groups, the photos are cut into runs by name."""
    groups = np.unique([photo.group or photo.name for photo in photos], return_inverse=True)[1]
    if groups.max() + 1 < FOLDS:
        return np.argsort(np.argsort([photo.name for photo in photos])) * FOLDS // len(photos)
    return np.random.default_rng(seed).permutation(int(groups.max()) + 1)[groups] % FOLDS


def _pool(
    photos: Sequence[LabelledPhoto],
    classes: list[str],
    folds: Indices,
    cache: FeatureCache,
    patches: int,
    seed: int,
) -> tuple[Regions, list[_Discriminant], Foreground]:
    """The boxes' features, and for each fold the classifiers of patches, fitted to the other folds."""
    index, channels = {name: row for row, name in enumerate(classes)}, cache.backbone.channels
    sums = np.zeros((FOLDS, len(classes) + 1, channels), np.float32)
    counts = np.zeros(sums.shape[:2], np.float32)
    pooled, sampled, random = [], [], np.random.default_rng(seed)
    features = cache.stream([photo.path for photo in photos if photo.path], patches)
    for photo, fold, found in zip(photos, folds, features, strict=True):
        objects, cells = objects_of(photo), found.grid.reshape(-1, channels)
        boxes = as_shares([item.box for item in objects], (photo.width or 1, photo.height or 1))
        given = np.array([index[item.category] for item in objects], np.intp)
        weights = np.array([item.probability for item in objects], np.float32)
        pooled.append((boxes, contested_pooling(found.grid, boxes), given, weights))

        # A patch belongs mostly to the smallest box on it, and otherwise to the background.
        density = cell_weights(found.grid, boxes)
        cover = density * area(boxes.astype(float))[:, None] * len(cells)
        shares = cover * density / np.maximum(density.sum(axis=0), 1e-9)
        shares = np.vstack([shares, np.maximum(1 - cover.sum(axis=0), 0)]).astype(np.float32)
        np.add.at(sums[fold], [*given, -1], shares @ cells)
        np.add.at(counts[fold], [*given, -1], shares.sum(axis=1))
        chosen = random.permutation(len(cells))[: 1 + SAMPLE // len(photos)]
        sampled.append((cells[chosen], 1 - shares[-1, chosen], np.full(len(chosen), fold)))
    sample, boxed, sample_folds = map(np.concatenate, zip(*sampled, strict=True))
    # The scatter is about the origin and not the mean, which only lessens the weight of the mean's direction.
    scatter = sample.T @ sample / np.float32(len(sample))
    discriminants = [
        _Discriminant.fit(sums.sum(axis=0) - own, counts.sum(axis=0) - count, scatter)
        for own, count in zip(sums, counts, strict=True)
    ]
    return Regions.join(pooled), discriminants, Foreground.fit(sample, boxed, sample_folds, FOLDS, seed)


def _classify(
    regions: Regions, classes: int, folds: Indices, patches: list[_Discriminant], context: bool, seed: int
) -> Float32s:
    """Each box's probability of each class. Its own label has no part in it."""
    network, linear = np.zeros((2, len(regions.classes), classes), np.float32)
    boxed = np.diff(regions.starts) > 0
    for fold, discriminant in enumerate(patches if classes > 1 else []):
        used, held_out = (np.flatnonzero(boxed & side) for side in (folds != fold, folds == fold))
        if len(used) and len(held_out):
            rows, unary = regions.rows(held_out), fit(regions.take(used), classes, None, _RECIPE, seed).unary
            network[rows] = log_softmax(unary.scores(regions.features[rows]), axis=1)
            means = regions.features[rows, : len(discriminant.weights)]
            linear[rows] = np.maximum(log_softmax(discriminant.scores(means)[:, :-1], axis=1), -20)
    probabilities = combine([network, linear], [0.7, 0.1], regions.classes)
    if not context or classes == 1:
        return probabilities
    appearance = np.log(np.maximum(probabilities, 1e-9))
    terms = [field_messages(regions, appearance, folds, seed), *lookalike_terms(regions, classes)]
    return combine([appearance, *terms], [1, *[0] * len(terms)], regions.classes)
