import json
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from partloop import PartloopError, context
from partloop.cli import main
from partloop.context.regions import contested_pooling, mean_pooling, roi_pooling
from partloop.context.training import choose_weight
from partloop.context.unary import Unary
from partloop.formats import read_labels
from tiny_backbone import write_tiny_backbone

GREY = (128, 128, 128)
MEALS = [{"steak": (200, 30, 30), "fork": GREY}, {"rice": (250, 250, 200), "spoon": GREY}]


def write_meals(folder, count, seed):
    """In Visual Genome's format. A fork and a spoon look the same: only the dish tells them apart."""
    random = np.random.default_rng(seed)
    (folder / "VG_100K_2").mkdir(parents=True)
    images = []
    for index in range(count):
        pixels, objects = np.zeros((32, 64, 3), np.uint8), []
        for left, (name, colour) in zip(random.permutation([0, 32]), MEALS[index % 2].items(), strict=True):
            x, y = int(left + random.integers(8, 12)), int(random.integers(12))
            pixels[y : y + 16, x : x + 12] = colour
            objects.append({"x": x, "y": y, "w": 12, "h": 16, "names": [name, "thing"], "synsets": []})
        Image.fromarray(pixels).save(folder / "VG_100K_2" / f"{index}.jpg", quality=95)
        images.append({"image_id": index, "objects": objects})
    (folder / "objects.json").write_text(json.dumps(images))
    return folder / "objects.json"


@pytest.fixture(scope="module")
def meals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meals")
    write_meals(folder / "train", 96, 0)
    write_meals(folder / "test", 60, 1)
    write_tiny_backbone(folder / "tiny.onnx")
    (folder / "words.txt").write_text("steak 1 0 0 0\nrice 0 1 0 0\nfork 0 0 1 .3\nspoon 0 0 .3 1\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PARTLOOP_CACHE", str(folder / "cache"))
        yield folder


def run(*arguments):
    return CliRunner().invoke(main, ["context", *map(str, arguments)], catch_exceptions=False)


def train(meals, output, *options):
    given = "--backbone", meals / "tiny.onnx", "--vectors", meals / "words.txt", "--threads", 1
    return run("train", meals / "train/objects.json", "-o", output, *given, *options)


def scores(meals, model):
    return json.loads(run("evaluate", model, meals / "test/objects.json", "--json").stdout)


@pytest.fixture(scope="module")
def model(meals):
    assert train(meals, meals / "model").exit_code == 0
    return meals / "model"


@pytest.mark.parametrize("options", ["", "--preset paper", "--preset paper --samples 0 --pairwise one-hot"])
def test_context_tells_apart_what_looks_the_same(meals, model, options, tmp_path):
    if options:
        train(meals, model := tmp_path / "model", *options.split())
    result = scores(meals, model)
    assert result["accuracy"] > 0.95
    assert 0.6 < result["accuracy_without_context"] < 0.88


def test_the_default_needs_no_text_encoder(meals, tmp_path, monkeypatch):
    monkeypatch.setattr("partloop.context.training.word_vectors", None)
    run("train", meals / "train/objects.json", "-o", tmp_path / "model", "--backbone", meals / "tiny.onnx")
    assert scores(meals, tmp_path / "model")["accuracy"] > 0.95


def test_validation_scales_context_down_unless_it_gains():
    random = np.random.default_rng(0)
    truth = random.integers(5, size=2000)
    signal, noise, other = 2 * np.eye(5)[truth], *random.normal(size=(2, 2000, 5))
    assert choose_weight(signal + noise, signal + noise + 5 * other, truth) == 0
    assert choose_weight(signal + noise, signal + other, truth) == 0.5
    assert choose_weight(signal + 4 * noise, signal + noise, truth) == 1


def test_context_that_misleads_is_left_out(meals, tmp_path, monkeypatch):
    monkeypatch.setattr("partloop.context.training.context_weight", lambda *_: 0.0)
    train(meals, tmp_path / "model")
    result = scores(meals, tmp_path / "model")
    assert result["accuracy"] == result["accuracy_without_context"] > 0.6


def test_classify_names_the_boxes_of_a_file(meals, model, tmp_path):
    truth = read_labels(write_meals(tmp_path, 8, 3))
    rows = [
        f"VG_100K_2/{photo.path.name},thing,{','.join(map(str, item.box))}\n"
        for photo in truth.photos
        for item in photo.annotations
    ]
    boxes = tmp_path / "boxes.csv"
    boxes.write_text("image,category,x1,y1,x2,y2\n" + "".join(rows))
    assert "is an input" in run("classify", model, boxes, "-o", boxes).stderr
    truth.photos.pop(2).path.write_bytes(b"broken")
    result = run("classify", model, boxes, "-o", tmp_path / "named.json")
    assert result.exit_code == 1 and "2.jpg" in result.stderr and "named 14 boxes" in result.stdout
    for found, photo in zip(read_labels(tmp_path / "named.json").photos, truth.photos, strict=True):
        assert found.model_labelled and all(0.5 < item.probability <= 1 for item in found.annotations)
        assert [replace(item, probability=1) for item in found.annotations] == photo.annotations


def test_a_model_of_version_1_opens(meals):
    """Made by 0.1.0 from the training meals, with --pairwise one-hot. The figures are what it printed."""
    old = Path(__file__).with_name("version1.context")
    result = run("evaluate", old, meals / "test/objects.json", "--backbone", meals / "tiny.onnx")
    assert result.stdout == "Accuracy 1.000; without context 0.733\n"


def test_the_baseline_is_the_model_trained_with_no_context(meals, model, tmp_path):
    train(meals, tmp_path / "none", "--pairwise", "none")
    baseline = scores(meals, model)["accuracy_without_context"]
    assert scores(meals, tmp_path / "none") == {"accuracy": baseline, "accuracy_without_context": baseline}


def test_a_seed_fixes_the_model_whatever_the_threads(meals, model, tmp_path):
    train(meals, tmp_path / "again", "--threads", 2)
    weights = (context.load(path).network.field.weights for path in (model, tmp_path / "again"))
    assert all(map(np.array_equal, *weights))


def test_classifying_given_boxes(meals, model):
    loaded = context.load(model)
    photo = read_labels(meals / "test/objects.json").photos[1]
    boxes = [item.box for item in photo.annotations]
    probabilities = loaded.classify(photo.path, boxes)
    assert [loaded.classes[index] for index in probabilities.argmax(axis=1)] == ["rice", "spoon"]
    np.testing.assert_allclose(
        loaded.classify(np.array(Image.open(photo.path)), boxes), probabilities, atol=1e-3
    )
    assert loaded.classify(photo.path, []).shape == (0, 4)
    assert loaded.classify(photo.path, boxes[:1]).max() > 0.5
    with pytest.raises(PartloopError, match="x1 < x2"):
        loaded.classify(photo.path, [[5, 5, 2, 9]])


def test_aliases_apply_in_training_and_in_scoring(meals, tmp_path):
    (tmp_path / "aliases.csv").write_text("alias,name\nspoon,fork\n")
    train(meals, tmp_path / "model", "--aliases", tmp_path / "aliases.csv", "--pairwise", "none")
    assert context.load(tmp_path / "model").classes == ["fork", "rice", "steak"]
    assert scores(meals, tmp_path / "model")["accuracy"] > 0.95


def test_classes_that_were_left_out_are_reported(meals, tmp_path):
    train(meals, tmp_path / "model", "--classes", 2, "--pairwise", "none")
    assert "60 boxes of classes" in run("evaluate", tmp_path / "model", meals / "test/objects.json").stderr


def test_faults_are_named(meals, model, tmp_path):
    labels = meals / "test/objects.json"
    (tmp_path / "cut").write_bytes(model.read_bytes()[:-99])
    (tmp_path / "objects.json").write_bytes(labels.read_bytes())
    (tmp_path / "bad.json").write_text('[{"image_id": 1, "objects": [{"x": 1, "names": ["a"]}]}]')
    other = write_tiny_backbone(tmp_path / "other.onnx", seed=1)
    for result, cause in [
        (run("evaluate", tmp_path / "cut", labels), "is damaged"),
        (run("evaluate", labels, labels), "not written by"),
        (run("evaluate", model, labels, "--backbone", other), "another backbone"),
        (run("evaluate", model, tmp_path / "objects.json"), "--images"),
        (run("evaluate", model, tmp_path / "bad.json"), "image 1: 'y' is missing"),
        (train(meals, tmp_path / "model", "--samples", 3), "paper's preset"),
        (train(meals, meals / "words.txt"), "overwrite"),
    ]:
        assert result.exit_code != 0
        assert cause in result.stderr


def test_a_broken_photo_is_named_and_shows_in_the_exit_status(meals, tmp_path):
    labels, model = write_meals(tmp_path, 6, 2), tmp_path / "model"
    photo = tmp_path / "VG_100K_2/3.jpg"
    photo.write_bytes(photo.read_bytes()[:-40])
    training = ("train", labels, "-o", model, "--backbone", meals / "tiny.onnx", "--pairwise", "none")
    for command in (training, training, ("evaluate", model, labels)):
        result = run(*command)
        assert result.exit_code == 1 and "3.jpg" in result.stderr and result.stdout


def test_pooling():
    grid = np.arange(16, dtype=np.float32).reshape(4, 4, 1)
    boxes = np.array([[0, 0, 1, 1], [0.125, 0, 0.5, 0.25], [0.99, 0.99, 1, 1]], np.float32)
    np.testing.assert_allclose(mean_pooling(grid, boxes)[:, 0], [7.5, 2 / 3, 15], rtol=1e-5)
    assert roi_pooling(grid, boxes).tolist() == [[5, 7, 13, 15], [1, 1, 1, 1], [15] * 4]


def test_a_box_is_not_described_by_a_smaller_one_on_it():
    grid = np.zeros((8, 8, 1), np.float32)
    grid[:4, :4] = 1
    table, pizza = boxes = np.array([[0, 0, 1, 1], [0, 0, 0.5, 0.5]], np.float32)
    described = contested_pooling(grid, boxes)[:, 0]
    assert described[0] < 0.3 * mean_pooling(grid, boxes)[0, 0] and described[1] == pytest.approx(1)
    for alone in (table[None], pizza[None]):
        np.testing.assert_allclose(contested_pooling(grid, alone), mean_pooling(grid, alone), atol=1e-6)


def test_the_gradient_of_f_matches_finite_differences():
    random = np.random.default_rng(0)
    features, upstream, mask = (random.normal(size=(9, columns)) for columns in (5, 3, 7))
    unary = Unary(*(values.astype(float) for values in astuple(Unary.untrained(features, 7, 3, random))))
    before, backward = unary.forward(features, 1, mask)
    for values, gradient in zip(unary.parameters, backward(upstream), strict=True):
        step = 1e-7 * random.normal(size=values.shape)
        values += step
        change = ((unary.forward(features, 1, mask)[0] - before) * upstream).sum()
        values -= step
        assert change == pytest.approx((gradient * step).sum(), rel=1e-4)
