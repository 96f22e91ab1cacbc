from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

import partloop
from partloop import _context, _core
from partloop.context.pairwise import Pairwise
from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.detector import Detections, Model, Training
from partloop.reference import mean_field

BOXES = np.array([[0, 0, 40, 40], [50, 50, 90, 90]], np.float32)


@pytest.fixture(scope="module")
def weights():
    own, *rest = Pairwise(np.eye(3, dtype=np.float32), True, 16, np.random.default_rng(0)).weights()
    return [40 * own, *rest]


@pytest.fixture
def rescored(model, weights):
    return Model(model.core.with_rescoring(weights), model._backbone)


def test_only_the_best_few_are_evidence_and_the_rest_never_rise(weights):
    categories, log_odds = [0, 0, 0, 0, 1, 1], np.array([2, 1, 0, -1, 0.5, -9], np.float32)
    boxes = np.arange(6)[:, None] / 12 + [0, 0, 0.3, 0.4]
    chosen, unary = _context.choose_evidence(categories, log_odds, boxes, 2)
    assert chosen == [0, 1, 4, 2]
    scores = mean_field.factored(weights, boxes[chosen], unary, _context.RESCORING_ITERATIONS)
    shifts = _context.shifts(weights, categories, log_odds, boxes)
    np.testing.assert_allclose(
        (log_odds + shifts)[chosen], scores[range(4), [0, 0, 1, 0]] - scores[:, 2], atol=1e-4
    )
    np.testing.assert_array_equal(shifts[[3, 5]], np.minimum(shifts[[2, 4]], 0))


def test_detect_applies_what_training_measured(model, rescored, weights, unseen):
    moved = 0
    for photo in unseen.photos[:8]:
        raw, found = (some.detect(photo.path, top=3, exact=True) for some in (model, rescored))
        categories = [model.categories.index(label) for label in raw.labels]
        log_odds = logit(raw.probabilities.astype(float))
        shifts = _context.shifts(weights, categories, log_odds, raw.boxes / (raw.size * 2))
        assert found.probabilities.max() == pytest.approx(expit(log_odds + shifts).max(), abs=1e-3)
        moved += np.abs(shifts).max() > 0.05
    assert moved


def test_top_and_threshold_cut_one_ranking(rescored, unseen):
    for photo in unseen.photos[:6]:
        everything = rescored.detect(photo.path, top=40, exact=True)
        assert (np.diff(everything.scores) <= 0).all()
        best, sure = rescored.detect(photo.path, top=1, exact=True), rescored.detect(photo.path, exact=True)
        for name, threshold in rescored.thresholds.items():
            scores = everything.of(name).scores
            np.testing.assert_allclose(best.of(name).scores, scores[:1], atol=1e-4)
            np.testing.assert_allclose(sure.of(name).scores[:40], scores[scores >= threshold], atol=1e-4)


def test_it_survives_saving_and_combining(hog_model, weights, pizza, tmp_path):
    rescored = Model(hog_model.core.with_rescoring(weights))
    rescored.save(tmp_path / "model")
    other = Model(_core.Detector([_core.Category("other", hog_model.core.categories[0].components)]))
    menu = partloop.combine([other, partloop.load(tmp_path / "model")])
    assert menu.core.rescored
    expected, found = (some.detect(pizza, top=3, exact=True).of("pizza") for some in (rescored, menu))
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-4)


def test_weights_that_do_not_fit_are_refused(hog_model, weights):
    own, other, *rest = weights
    for bad in ([own * np.nan, other, *rest], [own, other[1:], *rest], [np.tile(own, (2, 1))] * 2 + rest):
        with pytest.raises(partloop.PartloopError, match="context weights"):
            hog_model.core.with_rescoring(bad)


def noisy_sightings(model, together):
    """The first dish is seen clearly and the second hardly at all; they may always come together."""
    random = np.random.default_rng(0)
    photos, held_out = [], {}
    for index in range(600):
        present = random.random(2) < 0.5
        present[1] = present[0] if together else present[1]
        truth = [Annotation(name, tuple(BOXES[i])) for i, name in enumerate(model.categories) if present[i]]
        log_odds = [3 if present[0] else -3, random.normal(present[1] - 0.5)]
        scores = [
            (odds - some.offset) / some.slope
            for odds, some in zip(log_odds, model.core.categories, strict=True)
        ]
        photos.append(LabelledPhoto(str(index), annotations=truth))
        held_out[str(index)] = Detections(
            BOXES, np.float32(scores), model.categories, expit(log_odds), size=(99, 99)
        )
    return Training(model, held_out), Labels(model.categories, photos)


@pytest.mark.parametrize("together", [True, False])
def test_it_is_kept_only_where_it_helps(hog_model, together):
    training, labels = noisy_sightings(hog_model, together)
    trainer = partloop.Trainer("hog", threads=1)
    assert trainer.add_context(training, labels).model.core.rescored == together
    assert not trainer.add_context(training, replace(labels, photos=labels.photos[:50])).model.core.rescored
