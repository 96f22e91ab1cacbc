"""The last step of a round: training a detector on the labels, and scoring it."""

import logging
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from partloop.backbone import DEFAULT_PATCHES
from partloop.data.labels import LabelledPhoto, Labels
from partloop.data.predictions import Predictions
from partloop.detector import Evaluation, Model, TooFewBoxes, evaluate, score_detections
from partloop.detector.resolution import choose_patches
from partloop.detector.training import report
from partloop.loop.predict import held_out_predictions
from partloop.training import Trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Trained:
    model: Model
    held_out: Predictions
    estimated: Evaluation
    """By cross-validation, against the training labels."""
    tested: Evaluation | None
    """None if the test set has none of the model's categories, or if there is none."""


def train(
    trainer: Trainer,
    labels: Labels,
    categories: Sequence[str],
    earlier: Model | None,
    test: Labels | None,
    unscored: Set[str] = frozenset(),
    taught: Sequence[LabelledPhoto] = (),
) -> Trained | None:
    """Starts from the `earlier` model. None if no category has enough boxes yet, which more rounds mend.

    The `unscored` and the `taught` photos are trained on, but left out of the estimate.
    """
    if trainer.cache:
        # One resolution for the priors, screening and training, so that the network runs once a photo.
        patches = earlier.patches if earlier else DEFAULT_PATCHES
        trainer.patches = choose_patches(labels.photos, categories, earlier=patches)
    try:
        training = trainer.fit(labels, categories, warm_start=earlier, taught=taught)
    except TooFewBoxes as error:
        log.warning("No detector yet: %s", error)
        return None
    report(training)
    model, tested = training.model, None
    if test and not set(test.categories).isdisjoint(model.categories):
        tested = evaluate(model, test, threads=trainer.threads, cache=trainer.cache)
    scored = replace(labels, photos=[photo for photo in labels.photos if photo.name not in unscored])
    estimated = score_detections(training.held_out, scored, model.thresholds)
    return Trained(model, held_out_predictions(model, training.held_out, labels), estimated, tested)
