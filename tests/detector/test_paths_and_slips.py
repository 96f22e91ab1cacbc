"""Paths in place of objects, and the slips that a newcomer makes."""

import shutil
from dataclasses import replace

import pytest

import partloop
from partloop import PartloopError


def test_a_path_serves_as_a_model(hog_model, hog_file, labels, unseen, pizza):
    few = replace(unseen, photos=unseen.photos[:6])
    assert partloop.evaluate(str(hog_file), few).mean == partloop.evaluate(hog_model, few).mean
    assert list(partloop.combine([hog_file]).detect(pizza)) == list(hog_model.detect(pizza))
    from_path, from_model = (
        partloop.train(labels, "hog", categories=["pizza"], warm_start=start, threads=1).core.to_bytes()
        for start in (hog_file, hog_model)
    )
    assert from_path == from_model


def test_detections_iterate(hog_model, pizza):
    found = hog_model.detect(pizza, top=2)
    assert [one.label for one in found] == found.labels
    label, score, probability, box = next(iter(found))
    assert (label, score, probability) == (found.labels[0], found.scores[0], found.probabilities[0])
    assert box == tuple(found.boxes[0])


def test_a_slip_is_explained(hog_model, hog_file, pizza, drawn):
    for slip, message in [
        (lambda: partloop.Model(str(hog_file)), "partloop.load"),
        (lambda: hog_model.detect(pizza, threshold="0.5"), "threshold must be a number"),
        (lambda: hog_model.detect(pizza, top="1"), "top must be"),
        (lambda: hog_model.detect(["a.jpg", "b.jpg"]), "detect_many"),
        (lambda: hog_model.detect(drawn.rglob("*.jpg")), "detect_many"),
        (lambda: hog_model.detect_many(str(drawn)), "find_photos"),
        (lambda: partloop.combine(str(hog_file)), "a list"),
        (lambda: partloop.evaluate(None, drawn / "test.json"), "a Model or its path"),
        (lambda: partloop.load(drawn), "not a project"),
    ]:
        with pytest.raises(PartloopError, match=message):
            slip()


def test_a_project_stands_for_its_model_but_not_its_labels(hog_file, drawn, tmp_path):
    folder = tmp_path / "lunch"
    source = f"folder:{drawn / 'search'}"
    with partloop.Project.create(folder, categories="pizza", features="hog", source=source) as project:
        with pytest.raises(PartloopError, match=r"`partloop run \S+lunch`"):
            partloop.load(folder)
        shutil.copy(hog_file, project.model_path)
    assert partloop.load(folder).categories == ["pizza", "burger"]
    with pytest.raises(PartloopError, match=r"`partloop export \S+lunch "):
        partloop.train(folder, "hog")
