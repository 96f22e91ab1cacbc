"""The core and the reference against the stored output of voc-release5."""

import json
from functools import cache

import numpy as np
import pytest

import partloop
from partloop import _core
from partloop.data.boxes import iou_matrix
from partloop.photos import read_photo
from partloop.reference import detection, features

PHOTOS = ["000034", "000061", "000084"]
MODELS = ["bicycle", "car", "person"]
load = cache(partloop.load)


class Golden:
    def __init__(self, folder, name):
        self.folder = folder
        self.pixels = read_photo(folder / "images" / f"{name}.png")
        self.arrays = np.load(folder / f"{name}.npz")
        self.found = json.loads((folder / "detections.json").read_text())[name]

    def model(self, name):
        return load(self.folder / "models" / f"{name}_final.mat")


@pytest.fixture(params=PHOTOS)
def golden(request, shared_data):
    return Golden(shared_data / "voc-release5", request.param)


@pytest.fixture
def smallest(shared_data):
    return Golden(shared_data / "voc-release5", PHOTOS[0])


def from_matlab(rows):
    return np.array(rows, float).reshape(-1, np.shape(rows)[-1])[:, :4] - (1, 1, 0, 0)


def test_the_reference_has_the_original_features(smallest):
    np.testing.assert_array_equal(features.resize(smallest.pixels, 0.7), smallest.arrays["resize_0p7"])
    levels = features.pyramid(smallest.pixels)
    assert [list(level.shape[:2]) for level in levels] == smallest.found["level_sizes_unpadded"]
    for level, key in ((0, "features_sbin4"), (10, "features_sbin8"), (24, "level24_unpadded")):
        np.testing.assert_allclose(levels[level], smallest.arrays[key], atol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_the_reference_has_the_original_detections(smallest, name):
    category, original = smallest.model(name).category(name), smallest.found[name]
    threshold = original["top20_bounded"][-1]["score"] - 1e-5
    windows = detection.windows(features.pyramid(smallest.pixels), category, threshold)
    by_place = {(window.level, window.x, window.y): window for window in windows}
    assert len(by_place) == 20
    for expected in original["top20_bounded"]:
        window = by_place[expected["level"], expected["x"], expected["y"]]
        assert window.component == expected["component"]
        assert window.score == pytest.approx(expected["score"], abs=1e-4)
        assert window.filter_boxes == pytest.approx(
            from_matlab([expected["root_box"], *expected["part_boxes"]])
        )
    boxes, _ = detection.detect(smallest.pixels, category, threshold)
    assert boxes == pytest.approx(from_matlab(original["final_after_nms"]), abs=1e-3)


def test_features_and_pyramid_sizes(golden, instruction_set):
    for cell in (4, 8):
        np.testing.assert_allclose(
            _core.hog(golden.pixels, cell), golden.arrays[f"features_sbin{cell}"], atol=1e-4
        )
    levels = _core.pyramid(golden.pixels)
    assert [list(level.shape[:2]) for level in levels] == golden.found["level_sizes_unpadded"]
    # The original's rounding noise splits tied gradients between two bins, which raises a level's sum.
    np.testing.assert_allclose(
        [level[..., :31].sum() for level in levels], golden.arrays["level_sums"], rtol=0.03
    )


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_the_original_detections_are_found(golden, name, exact, instruction_set):
    original = np.array(golden.found[name]["final_after_nms"]).reshape(-1, 5)
    found = golden.model(name).detect(
        golden.pixels, original[0, 4] - 0.2 if original[0, 4] < -0.5 else -0.7, exact
    )
    assert found.scores[0] == pytest.approx(original[0, 4], abs=0.1)
    confident = original[original[:, 4] > -0.5]
    if len(confident):
        overlaps = iou_matrix(from_matlab(confident), found.boxes)
        assert overlaps.max(axis=1).min() > 0.8
        assert found.scores[overlaps.argmax(axis=1)] == pytest.approx(confident[:, 4], abs=0.1)


def test_exact_detection_is_the_reference_on_the_same_features(smallest, instruction_set, monkeypatch):
    monkeypatch.setattr(detection, "pyramid", _core.pyramid)
    model = smallest.model("car")
    boxes, scores = detection.detect(smallest.pixels, model.category("car"), -1.05)
    found = model.detect(smallest.pixels, -1.05, exact=True)
    assert len(scores) > 1
    assert found.scores == pytest.approx(scores, abs=1e-4)
    assert found.boxes == pytest.approx(boxes, abs=0.01)


@pytest.mark.parametrize("name", MODELS)
def test_the_default_returns_what_exact_does(golden, name):
    exact, default = (golden.model(name).detect(golden.pixels, -0.8, exact) for exact in (True, False))
    assert default.scores == pytest.approx(exact.scores, abs=1e-4)
    assert default.boxes == pytest.approx(exact.boxes, abs=0.01)


def test_the_parts_are_the_originals(shared_data):
    cyclist = Golden(shared_data / "voc-release5", "000084")
    found = cyclist.model("bicycle").detect(cyclist.pixels, top=1)
    expected = cyclist.found["bicycle"]["top20_bounded"][0]["part_boxes"]
    assert found.parts[0] == pytest.approx(from_matlab(expected), abs=0.01)
