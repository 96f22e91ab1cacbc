import copy
import json
import pickle

import pytest
from click.testing import CliRunner

import partloop
from fruit import fruit_photos
from partloop import PartloopError
from partloop.cli import main
from partloop.data.labels import Labels


@pytest.fixture
def own(hog_model):
    return copy.copy(hog_model)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_confidence_is_the_lowest_probability(hog_model, pizza):
    everything = hog_model.detect(pizza, top=50)
    for confidence in (0.01, 0.6):
        assert len(hog_model.detect(pizza, confidence=confidence)) == sum(
            everything.probabilities >= confidence
        )
    first, second = hog_model.categories
    mixed = hog_model.detect(pizza, confidence={first: 0.001})
    assert len(mixed.of(first)) > len(hog_model.detect(pizza).of(first))
    assert len(mixed.of(second)) == len(hog_model.detect(pizza).of(second))


def test_an_assigned_threshold_is_used_and_saved(own, pizza, tmp_path):
    assert own.detect(pizza).of("pizza")
    own.thresholds["pizza"] = 50
    assert not own.detect(pizza).of("pizza")
    own.save(tmp_path / "model")
    assert partloop.load(tmp_path / "model").thresholds["pizza"] == 50
    own.confidences.update(pizza=0.25)
    assert pickle.loads(pickle.dumps(own)).confidences["pizza"] == pytest.approx(0.25)
    assert json.loads(json.dumps(own.thresholds)) == own.thresholds


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda model: model.thresholds.update(piza=0), "no category 'piza'"),
        (lambda model: model.thresholds.pop("pizza"), "only be assigned"),
        (lambda model: model.confidences.update(pizza=80), "between 0 and 1"),
        (lambda model: model.thresholds.update(pizza=float("nan")), "must be a number"),
        (lambda model: model.with_thresholds(confidence=0.5, precision=0.9), "only one of"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused(own, hog_model, change, reason):
    with pytest.raises(PartloopError, match=reason):
        change(own)
    assert own.thresholds == hog_model.thresholds


def test_a_wanted_precision_holds_on_the_held_out_detections(trainings, labels):
    training = trainings["hog"]
    for wanted in (0.5, 0.8):
        thresholds = training.model.with_thresholds(precision=wanted).thresholds
        scored = partloop.detector.score_detections(training.held_out, labels, thresholds)
        assert min(one.precision for one in scored.categories.values()) >= wanted


def test_the_file_holds_the_cross_validated_scores(trainings, hog_file, labels):
    training = trainings["hog"]
    scored = partloop.detector.score_detections(training.held_out, labels, training.model.thresholds)
    stored = partloop.load(hog_file).category("pizza").validation
    assert stored.boxes == sum(len(photo.objects("pizza")) for photo in labels.photos)
    assert stored.ap50 == pytest.approx(scored.categories["pizza"].ap50, abs=0.02)


@pytest.mark.parametrize("typed", ["0.3,pizza=0.9", "30%, pizza = 90 %", "0,3,pizza=0,9"])
def test_a_model_is_saved_with_other_thresholds(hog_file, tmp_path, typed):
    assert run("threshold", hog_file, "--confidence", typed, "-o", tmp_path / "strict").exit_code == 0
    confidences = partloop.load(tmp_path / "strict").confidences
    assert confidences == pytest.approx({name: 0.9 if name == "pizza" else 0.3 for name in confidences})


@pytest.mark.parametrize(
    ("typed", "reason"), [("80", "80%"), ("pizza", "apple=0.8"), ("tea=0.5", "no category")]
)
def test_a_mistyped_confidence_is_explained(hog_file, drawn, typed, reason):
    result = run("evaluate", hog_file, drawn / "test.json", "--confidence", typed)
    assert result.exit_code != 0
    assert reason in result.stderr


def test_evaluate_writes_a_page_and_replaces_only_its_own(hog_file, drawn, tmp_path):
    page, arguments = tmp_path / "page.html", ("evaluate", hog_file, drawn / "test.json", "--json")
    page.write_text("<!doctype html>\nMine")
    assert "will not overwrite" in run(*arguments, "--report", page).stderr
    page.unlink()
    for confidence in (0.9, 0.02):
        mean = json.loads(run(*arguments, "--confidence", confidence, "--report", page).stdout)["mean"]
        assert f"F<b>{mean['f']:.2f}</b>" in page.read_text()
    assert mean["precision"] < mean["recall"]
    for part in (
        "Precision against recall",
        "AP by object size",
        "Confusion matrix",
        "false alarm",
        "<image",
    ):
        assert part in page.read_text()


def test_a_look_alike_of_another_colour_gets_no_name(trainer, cache, tmp_path):
    orange, apple, lemon, peach = (
        fruit_photos(tmp_path, kind, 16) for kind in ("orange", "apple", "lemon", "peach")
    )

    def surest(model, photos):
        return [model.detect(photo.path, top=1, cache=cache).probabilities.max() for photo in photos]

    model = trainer("deep", patches=256).fit(Labels(["orange", "apple"], orange[:12] + apple[:12])).model
    assert (
        partloop.evaluate(model, Labels(["orange", "apple"], orange[12:] + apple[12:]), cache=cache).mean.f
        > 0.9
    )
    assert max(surest(model, peach[12:])) < 0.5
    assert max(surest(model, lemon[12:])) < 0.6
