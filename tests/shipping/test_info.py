import json

import numpy as np
import pytest

import partloop
from partloop import _core
from partloop.backbone import open_backbone
from partloop.backbone.catalogue import _PUBLISHED, licence_of


def box_side(box):
    return np.sqrt((box[2] - box[0]) * (box[3] - box[1]))


@pytest.mark.parametrize("features", ["hog", "deep"])
def test_it_describes_the_training(cli, studio, features):
    file = studio / f"{features}.partloop"
    model, labels = partloop.load(file), partloop.read_labels(studio / "search.json")
    info = json.loads(cli("info", file, "--json").stdout)
    assert info == model.info() and info["features"] == features
    assert list(info["categories"]) == model.categories
    text = cli("info", file).stdout
    for name, about in info["categories"].items():
        boxes = sum(len(photo.objects(name)) for photo in labels.photos)
        assert about["trained_on"] == {"photos": len(labels.photos), "boxes": boxes}
        sides = [box_side(item.box) for photo in labels.photos for item in photo.objects(name)]
        learnt = about["sizes"]["min_pixels"], about["sizes"]["max_pixels"]
        assert learnt == pytest.approx((min(sides), max(sides)), rel=0.01)
        assert (about["threshold"], about["confidence"]) == (model.thresholds[name], model.confidences[name])
        assert 0 < about["cross_validated"]["ap"] <= about["cross_validated"]["ap50"] <= 1
        assert f"{about['confidence']:.3f}" in text and f"{about['cross_validated']['ap']:.3f}" in text
    assert ("tiny.onnx\nIts licence: unknown" in text) == (features == "deep")


def test_the_scores_follow_the_threshold(studio):
    model = partloop.load(studio / "hog.partloop")
    assert model.info()["cross_validated"]["recall"] > 0
    assert model.with_thresholds(threshold=99).info()["cross_validated"]["recall"] == 0


def test_what_a_file_does_not_record_is_null(cli, tmp_path):
    category = _core.Category("牛丼", [_core.Component(np.zeros((4, 4, 32), np.float32), [])])
    partloop.Model(_core.Detector([category])).save(tmp_path / "m")
    about = json.loads(cli("info", tmp_path / "m", "--json").stdout)["categories"]["牛丼"]
    assert about["confidence"] is about["trained_on"] is about["cross_validated"] is None
    assert "no cross-validated scores" in cli("info", tmp_path / "m").stdout


def test_every_published_network_has_a_licence():
    assert all(licence_of(open_backbone(name).identity) for name in _PUBLISHED)
