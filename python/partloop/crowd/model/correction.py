"""Correcting the model's scores by self-training, which needs no label.

The keyword sets how high a photo's best box must score. Two ridge classifiers then learn from the photos that
are clear: one on whole photos' embeddings, and one on the boxes' own. A photo is always scored by classifiers
that did not see it, so a mistake does not confirm itself.
"""

import numpy as np
from scipy.special import expit

from partloop.crowd.model.candidates import Candidates
from partloop.data.boxes import Floats, area, intersection, iou
from partloop.data.pooling import Float32s

LEAST_PROBABILITY = 0.1
"""A less likely box is left out."""
_OWN, _OTHER, _UNKNOWN = -2.0, -1.0, -1.6
"""The log-odds at which a box is as likely as not: under its keyword, under another, and under none."""
_SLOPE = 2.5
_BEHIND_THE_BEST = 1.0
"""A further box is as likely as not when its log-odds are this far below those of the photo's best."""
_PASSES, _FOLDS = 3, 4
_BOX_GAIN, _BOX_RIDGE, _BOX_DIMENSIONS = 2.0, 3.0, 96
_PHOTO_RIDGE = 2.0
_NEGATIVES_A_PHOTO = 4
_LEAST_PHOTOS = 4
"""The classifiers need this many clear photos with the category, and as many without."""
_SAME, _INSIDE = 0.4, 0.7


def correct(
    candidates: Candidates, texts: list[int], searched: Floats, photos: Float32s | None
) -> list[tuple[Floats, Floats]]:
    """Each photo's boxes, as shares of its sides, and their probabilities, the likeliest first.

    Args:
        candidates: The model's boxes.
        texts: Which of the category's texts to go by.
        searched: As for `objection`.
        photos: An embedding of each whole photo, if there is a network for that.
    """
    raw = candidates.log_odds[..., texts].max(axis=2).astype(np.float64)
    by_keyword = np.select([searched == 1, searched == 0], [_OWN, _OTHER], _UNKNOWN)
    features = _principal_components(candidates.embeddings)
    scores, thresholds = raw, by_keyword
    for _ in range(_PASSES):
        presence = expit(_SLOPE * (scores.max(axis=1) - thresholds))
        if min((presence > 0.75).sum(), (presence < 0.25).sum()) < _LEAST_PHOTOS:
            break
        if photos is not None:
            thresholds = by_keyword - _photo_margins(photos, presence)
            presence = expit(_SLOPE * (scores.max(axis=1) - thresholds))
        scores = raw + _BOX_GAIN * _box_margins(features, *_examples(candidates.boxes, scores, presence))
    return [_distinct(*photo) for photo in zip(candidates.boxes, scores, thresholds, strict=True)]


def _principal_components(embeddings: Float32s) -> Float32s:
    """With a last feature of 1, for the classifier's bias."""
    centred = embeddings - embeddings.mean(axis=(0, 1))
    centred /= max(float(np.linalg.norm(centred)) / centred[..., 0].size ** 0.5, 1e-6)
    best = centred[:, :6].reshape(-1, centred.shape[2])
    axes = np.linalg.eigh(best.T @ best)[1][:, -_BOX_DIMENSIONS:]
    return np.concatenate([centred @ axes, np.ones_like(centred[..., :1])], axis=2)


def _photo_margins(photos: Float32s, presence: Floats) -> Floats:
    """Leave-one-out scores from -1 to 1. The two kinds of photo have means of -0.5 and 0.5."""
    centred = photos - photos.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    inverse = np.linalg.inv(centred @ centred.T + _PHOTO_RIDGE * np.eye(len(centred)))
    targets = presence - presence.mean()
    held_out = targets - inverse @ targets / np.diag(inverse)
    low, high = np.average(held_out, weights=1 - presence), np.average(held_out, weights=presence)
    return np.asarray(np.clip((held_out - (low + high) / 2) / max(high - low, 0.05), -1, 1))


def _examples(boxes: Floats, scores: Floats, presence: Floats) -> tuple[Floats, Floats]:
    """The weight of each box as a positive and as a negative example.

    Parts of a photo's best box are negatives, so the usual extent wins: a heap of fries, and not one of them.
    """
    rows, order = np.arange(len(boxes)), np.argsort(-scores, axis=1)
    present, absent = np.maximum(2 * presence - 1, 0), np.maximum(1 - 2 * presence, 0)
    best = boxes[rows, order[:, 0], None]
    parts = (intersection(best, boxes) > _INSIDE * area(boxes)) & (iou(best, boxes) < _SAME)
    negative = np.where(parts, present[:, None], 0.0)
    negative[rows[:, None], order[:, :_NEGATIVES_A_PHOTO]] += absent[:, None]
    negative /= _NEGATIVES_A_PHOTO
    positive = np.zeros_like(scores)
    positive[rows, order[:, 0]] = present * np.sqrt(negative.sum() / max(present.sum(), 1))
    return positive, negative


def _box_margins(features: Float32s, positive: Floats, negative: Floats) -> Floats:
    """Cross-validated scores of ridge regression on targets of 1 and -1."""
    grams, moments = [], []
    for fold in range(_FOLDS):
        weights = (positive + negative)[fold::_FOLDS]
        used = features[fold::_FOLDS][weights > 0]
        grams.append(used.T * weights[weights > 0] @ used)
        moments.append((positive - negative)[fold::_FOLDS][weights > 0] @ used)
    gram, moment = sum(grams) + _BOX_RIDGE * np.eye(features.shape[2]), sum(moments)
    margins = np.empty_like(positive)
    for fold in range(_FOLDS):
        normal = np.linalg.solve(gram - grams[fold], moment - moments[fold])
        margins[fold::_FOLDS] = features[fold::_FOLDS] @ normal.astype(np.float32)
    return margins


def _distinct(boxes: Floats, scores: Floats, threshold: float) -> tuple[Floats, Floats]:
    """Leaves out a box that overlaps a likelier one, lies inside it or holds it."""
    probabilities = expit(_SLOPE * (scores - max(threshold, scores.max() - _BEHIND_THE_BEST)))
    probabilities[scores.argmax()] = expit(_SLOPE * (scores.max() - threshold))
    kept: list[int] = []
    for row in np.argsort(-scores, kind="stable").tolist():
        if probabilities[row] < LEAST_PROBABILITY:
            break
        others, box = boxes[kept], boxes[row]
        nested = intersection(others, box) > _INSIDE * np.minimum(area(others), area(box))
        if area(box) > 0 and not (nested | (iou(others, box) > _SAME)).any():
            kept.append(row)
    return boxes[kept], probabilities[kept]
