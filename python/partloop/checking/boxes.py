"""Loose boxes, boxes on nothing and missing boxes.

Each is learnt from the set that is being checked: a small classifier tells its labels from faults that are
simulated in them. So a detector that is weak on this set, or boxes that are drawn freely, raise few alarms.
Some of the labels are faults themselves, so the classifier takes them for a mixture.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from partloop.checking.beliefs import FOLDS, assign_folds
from partloop.checking.evidence import FILLED, FITTED_IOU, MASK_IOU, NO_LABEL, Queries, Scene
from partloop.checking.rates import RATE_ITERATIONS, USUAL_RATE, estimate_rate
from partloop.context.descent import Adam
from partloop.context.regions import Indices
from partloop.context.unary import Unary
from partloop.data.boxes import Floats, area, as_array, intersection, iou, iou_matrix

RIGHT, LOOSE, ON_NOTHING = range(3)
_LOOSE_IOUS = 0.2, 0.65
_SIMULATED = 4000
"""About so many faults of each kind are simulated, up to `_MOST_TRIES` a label."""
_MOST_TRIES, _MOST_IN_A_PHOTO = 12, 500
_HIDDEN, _MOST_STEPS, _BATCH, _RATE = 24, 500, 256, 0.02
_USUAL_FILL = 0.3
_PENALTY = 0.3
"""The precision of the normal prior on a classifier's weights, for each feature."""
_LEAST_DETECTION = 0.02
_PATCH_WEIGHT = 7.0
_CLASS_WEIGHT = 0.75
"""Under 1, since the patches and a box's class tell partly the same."""
_COMPONENT_ODDS = -2.0
"""They stand in for a detection's log odds, for a box that comes from the patches."""


@dataclass(frozen=True, slots=True)
class _Examples:
    features: Floats
    guesses: Floats
    """Scores by rule of thumb. The classifiers add to them, and with few labels they add little."""
    folds: Indices

    @staticmethod
    def join(parts: Sequence["_Examples"]) -> "_Examples":
        features, guesses = (
            np.vstack([one.features for one in parts]),
            np.vstack([one.guesses for one in parts]),
        )
        return _Examples(features, guesses, np.concatenate([one.folds for one in parts]))

    def scores(self, classifiers: Sequence[Unary]) -> Floats:
        """By the classifiers that did not train on them: one that did has learnt their faults as right."""
        scores = self.guesses.copy()
        for fold, classifier in enumerate(classifiers):
            scores[self.folds == fold] += classifier.scores(
                self.features[self.folds == fold].astype(np.float32)
            )
        return scores


def _fit(
    examples: _Examples, sources: Indices, weights: Floats, mixtures: Floats, random: np.random.Generator
) -> list[Unary]:
    """For each fold, a classifier of the kinds' log likelihoods, from examples of known source alone.

    `mixtures[source, kind]` is proportional to the weight of the examples that have that source and kind.
    """
    features, logs = examples.features.astype(np.float32), np.log(mixtures + 1e-12)
    overall, classifiers = np.log(mixtures.sum(axis=0) + 1e-12), []
    steps = min(20 + int(weights.sum() / 3), _MOST_STEPS)
    for fold in range(FOLDS):
        classifiers.append(classifier := Unary.untrained(features, _HIDDEN, mixtures.shape[1], random))
        used = weights * (examples.folds != fold) + 1e-9
        descent = Adam(classifier.parameters, steps, _RATE, 0)
        pull = np.float32(_PENALTY * features.shape[1] / max(used.sum(), 1))
        for rows in random.choice(len(sources), (steps, _BATCH), p=used / used.sum()):
            corrections, backward = classifier.forward(features[rows])
            scores = corrections + examples.guesses[rows]
            errors = softmax(scores + overall, axis=1) - softmax(scores + logs[sources[rows]], axis=1)
            gradients = backward((errors / _BATCH).astype(np.float32))
            descent.update(
                [one + pull * values for one, values in zip(gradients, classifier.parameters, strict=True)]
            )
    return classifiers


def _box_examples(scene: Scene, queries: Queries, fold: int, patch_weight: float) -> _Examples:
    _, overlap, probability = scene.best_detections(queries)
    fitting = expit(15 * (overlap - 0.6))
    likelihoods = [
        0.15 + 3 * probability * fitting,
        0.15 + 3 * probability * (1 - fitting),
        1 - probability + 0.01,
    ]
    guesses = np.log(likelihoods).T * scene.searched[queries.classes, None]
    features = scene.features(queries)
    if scene.beliefs:
        guesses[:, RIGHT] += patch_weight * (features[:, FITTED_IOU] - 0.7)
        guesses[:, ON_NOTHING] += patch_weight * (_USUAL_FILL - features[:, FILLED])
    return _Examples(features, guesses, np.full(len(guesses), fold))


def _patch_weight(scenes: Sequence[Scene]) -> float:
    """Masks that miss most of a set's labels say little against any one of them."""
    fills = [
        scene.features(scene.labels())[:, FILLED] for scene in scenes if scene.beliefs and len(scene.boxes)
    ]
    return _PATCH_WEIGHT * min(1, float(np.median(np.concatenate(fills))) / _USUAL_FILL) if fills else 0


def _simulate(
    scene: Scene, tries: int, shapes: Floats, random: np.random.Generator
) -> tuple[Queries, Indices]:
    """Labels with their edges moved, and boxes where no label is; and which of the two each is.

    `shapes` has a row for each label of the set: its class, and its width and height as shares of its photo.
    """
    tries = min(tries, 1 + _MOST_IN_A_PHOTO // max(len(scene.boxes), 1))
    sources, limits = np.repeat(np.arange(len(scene.boxes)), tries), np.tile(scene.size, 2)
    boxes = scene.boxes[sources]
    moves = random.normal(0, 0.15, boxes.shape) + np.tile(random.normal(0, 0.1, (len(boxes), 2)), 2)
    moves += random.normal(0.05, 0.13, (len(boxes), 1)) * [-1, -1, 1, 1]
    moved = np.clip(boxes + moves * np.tile(boxes[:, 2:] - boxes[:, :2], 2), 0, limits)
    overlaps = iou(moved, boxes)
    loose = (_LOOSE_IOUS[0] <= overlaps) & (overlaps <= _LOOSE_IOUS[1])

    drawn = shapes[random.integers(len(shapes), size=max(len(boxes), tries))]
    sides = drawn[:, 1:] * np.minimum(random.uniform(0.3, 1.5, (len(drawn), 1)), 1)
    corners = random.random(sides.shape) * (1 - sides)
    placed = np.hstack([corners, corners + sides]) * limits
    empty = iou_matrix(placed, [item.box for item in scene.photo.annotations]).max(axis=1, initial=0) < 0.15
    # Within a label of its own class, a box is on a part of that object, or on a smaller one.
    covered = intersection(placed[:, None], scene.boxes[None]) * (drawn[:, :1] == scene.classes)
    empty &= covered.max(axis=1, initial=0) < 0.7 * area(placed)
    return Queries(
        np.vstack([moved[loose], placed[empty]]),
        np.concatenate([scene.classes[sources[loose]], drawn[empty, 0].astype(np.intp)]),
        np.concatenate([sources[loose], np.full(empty.sum(), NO_LABEL)]),
    ), np.repeat([LOOSE, ON_NOTHING], [loose.sum(), empty.sum()])


def _class_evidence(scenes: Sequence[Scene]) -> Floats:
    """The log of how much likelier each label's class is for its box than for a box in general."""
    given = np.concatenate([scene.classes for scene in scenes])
    own = [one.beliefs.boxes[np.arange(len(one.classes)), one.classes] for one in scenes if one.beliefs]
    if not own:
        return np.zeros(len(given))
    evidence: Floats = np.log(np.concatenate(own) * len(given) / np.bincount(given)[given] + 0.05)
    return evidence


def judge_boxes(
    scenes: Sequence[Scene], wrong: Floats, other_classes: Indices, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """For every label, the probabilities of RIGHT, LOOSE and ON_NOTHING: with its class, and with another.

    `wrong` is each label's probability of having the wrong class, and `other_classes` the likeliest other.
    """
    starts, count = np.cumsum([0, *(len(scene.boxes) for scene in scenes)]), len(wrong)
    sides = np.vstack([(one.boxes[:, 2:] - one.boxes[:, :2]) / one.size for one in scenes])
    shapes = np.column_stack([np.concatenate([one.classes for one in scenes]), np.minimum(sides, 1)])
    tries = min(1 + 2 * _SIMULATED // max(count, len(scenes)), _MOST_TRIES)
    given, renamed, simulated, kinds, sources = [], [], [], [np.full(count, RIGHT)], [np.arange(count)]
    folds, weight = assign_folds([scene.photo for scene in scenes], 0), _patch_weight(scenes)
    for number, (scene, fold) in enumerate(zip(scenes, folds, strict=True)):
        first, end = starts[number : number + 2]
        given.append(_box_examples(scene, scene.labels(), fold, weight))
        renamed.append(_box_examples(scene, scene.labels(other_classes[first:end]), fold, weight))
        queries, made = _simulate(scene, tries, shapes, random)
        simulated.append(_box_examples(scene, queries, fold, weight))
        kinds.append(made)
        sources.append(np.where(made == LOOSE, first + queries.replaced, count))
    labels, examples = _Examples.join(given), _Examples.join(given + simulated)
    kind, source = np.concatenate(kinds), np.concatenate(sources)

    weights = np.append(1.001 - wrong, 1)[source]
    # No kind of simulated fault outweighs the labels that it was made from.
    totals = np.bincount(kind, weights, minlength=3)
    weights *= np.minimum(totals[RIGHT] / totals[kind], 1)
    rates, mixtures = (
        np.array([1 - 2 * USUAL_RATE, USUAL_RATE, USUAL_RATE]),
        np.diag(np.minimum(totals, totals[RIGHT])),
    )
    mixtures[RIGHT] = totals[RIGHT] * rates
    classifiers = _fit(examples, kind, weights, mixtures, random)
    scores = labels.scores(classifiers)
    scores[:, ON_NOTHING] -= _CLASS_WEIGHT * _class_evidence(scenes)
    for _ in range(RATE_ITERATIONS):
        beliefs = softmax(scores + np.log(rates), axis=1)
        rates[LOOSE] = estimate_rate((1 - wrong) @ beliefs[:, LOOSE], count)
        # A box on nothing also seems to have the wrong class, which must not discount it.
        rates[ON_NOTHING] = estimate_rate(beliefs[:, ON_NOTHING].sum(), count)
        rates[RIGHT] = 1 - rates[1:].sum()
    return beliefs, softmax(_Examples.join(renamed).scores(classifiers) + np.log(rates), axis=1)


def _candidates(scene: Scene) -> tuple[Queries, Floats]:
    """The boxes that found a label, which they replace, and those that might be missing labels.

    They are detections, with their probabilities, and connected patches of a class, with a probability of 0.
    """
    same = scene.classes[:, None] == scene.found_classes
    fits = np.pad((scene.overlaps >= 0.5) * same * scene.probabilities, ((0, 0), (0, 1)))
    replaced, hits = np.full(len(scene.found), NO_LABEL), np.flatnonzero(fits.max(axis=1) > 0)
    replaced[fits[hits].argmax(axis=1)] = hits
    masked, sure = scene.unlabelled_boxes(), scene.probabilities >= _LEAST_DETECTION
    boxes = np.vstack([scene.found[sure], masked.boxes])
    classes = np.concatenate([scene.found_classes[sure], masked.classes])
    replaced = np.concatenate([replaced[sure], masked.replaced])
    probabilities = np.pad(scene.probabilities[sure], (0, len(masked.boxes)))

    ignored = as_array([item.box for item in scene.photo.annotations if item.ignore])
    inside = intersection(boxes[:, None], ignored[None]).max(axis=1, initial=0)
    limits = np.where(scene.classes[:, None] == classes, 0.5, 0.7)
    possible = (iou_matrix(scene.boxes, boxes) < limits).all(axis=0) & (inside <= area(boxes) / 2)
    possible &= np.array([scene.photo.completeness(scene.names[row]) > 0 for row in classes], bool)
    rows = possible | (replaced != NO_LABEL)
    return Queries(boxes[rows], classes[rows], replaced[rows]), probabilities[rows]


def judge_candidates(scenes: Sequence[Scene], random: np.random.Generator) -> list[tuple[Queries, Floats]]:
    """For each scene, some boxes, and the probability that each is an object whose label is missing.

    A missing label looks like a box that found a label, if that label is taken away.
    """
    chosen, parts = [_candidates(scene) for scene in scenes], []
    folds = assign_folds([scene.photo for scene in scenes], 0)
    for scene, fold, (queries, probabilities) in zip(scenes, folds, chosen, strict=True):
        detected = probabilities > 0
        odds = np.where(detected, logit(np.clip(probabilities, 1e-3, 1 - 1e-3)), _COMPONENT_ODDS)
        features = scene.features(queries)
        guesses = odds + _PATCH_WEIGHT * (features[:, MASK_IOU] - 0.6) if scene.beliefs else odds
        parts.append(
            _Examples(
                np.column_stack([features, odds, detected]),
                np.column_stack([0 * odds, guesses]),
                np.full(len(odds), fold),
            )
        )
    examples = _Examples.join(parts)
    matched = np.concatenate([queries.replaced != NO_LABEL for queries, _ in chosen])
    missing, rate, hits = np.zeros(len(matched)), USUAL_RATE, matched.sum()
    if not matched.all():
        # The guesses are already odds, so each kind's total is 1 and only the real objects are divided.
        mixtures = np.array([[1, rate], [0, 1 - rate]])
        classifiers = _fit(examples, matched.astype(np.intp), np.ones(len(matched)), mixtures, random)
        odds = np.diff(examples.scores(classifiers))[:, 0]
        for _ in range(RATE_ITERATIONS):
            missing = expit(odds + np.log(rate)) * ~matched
            rate = estimate_rate(missing.sum(), hits + missing.sum())
    ends = np.cumsum([len(queries.boxes) for queries, _ in chosen])
    return [(queries, some) for (queries, _), some in zip(chosen, np.split(missing, ends[:-1]), strict=True)]
