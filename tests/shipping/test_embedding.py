import multiprocessing
import subprocess
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from PIL import Image

import partloop
from partloop.photos import find_photos, read_photo


def assert_same_boxes(studio, model, command, tmp_path):
    compared = 0
    for path in find_photos([studio / "test"]):
        pixels = read_photo(path)[:, :197]  # Rows of an odd length, which the HOG example pads.
        Image.fromarray(pixels).save(tmp_path / "photo.ppm")
        printed = subprocess.check_output([*command, tmp_path / "photo.ppm"], text=True)
        rows = [line.split(" ", 5) for line in printed.splitlines()]
        found = partloop.load(model).detect(pixels)
        assert [row[5] for row in rows] == found.labels
        numbers = np.array([row[:5] for row in rows], float).reshape(-1, 5)
        np.testing.assert_allclose(numbers[:, :4], found.boxes, atol=0.05)
        np.testing.assert_allclose(numbers[:, 4], found.scores, atol=0.001)
        compared += len(found)
    assert compared


def test_the_hog_example_finds_what_python_does(examples, studio, tmp_path):
    model = studio / "hog.partloop"
    assert_same_boxes(studio, model, [examples / "detect_hog", model], tmp_path)


def test_the_deep_example_finds_what_python_does(examples, studio, dinov2, cli, tmp_path):
    model, backbone = tmp_path / "deep.partloop", tmp_path / "backbone.onnx"
    partloop.train(studio / "search.json", backbone=dinov2, patches=144).save(model)
    cli("backbone", "export", "-o", backbone)
    assert_same_boxes(studio, model, [examples / "detect_deep", model, backbone], tmp_path)


def test_the_deep_example_runs_a_fast_model(examples, studio, cli, tmp_path):
    model, backbone = studio / "fast.partloop", tmp_path / "backbone.onnx"
    cli("backbone", "export", "--model", model, "-o", backbone)
    assert_same_boxes(studio, model, [examples / "detect_deep", model, backbone], tmp_path)


def test_an_example_names_what_is_wrong(examples, studio, tmp_path):
    Image.new("RGB", (64, 64)).save(tmp_path / "photo.ppm")
    command = [examples / "detect_hog", studio / "deep.partloop", tmp_path / "photo.ppm"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "deep" in done.stderr


def test_an_example_says_that_a_photo_is_missing(examples, studio, tmp_path):
    command = [examples / "detect_hog", studio / "hog.partloop", tmp_path / "absent.ppm"]
    assert "cannot open" in subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize("features", ["hog", "deep", "fast"])
def test_a_model_can_be_sent_to_another_process(studio, features):
    model, photos = partloop.load(studio / f"{features}.partloop"), find_photos([studio / "test"])
    here = [model.detect(photo).boxes.tolist() for photo in photos]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert [found.boxes.tolist() for found in pool.map(model.detect, photos)] == here
    assert any(here)
