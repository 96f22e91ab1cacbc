"""Splits, predictions, unfinished and older exports, and what writing refuses."""

import json
import math
import resource
import shutil
import signal
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.errors import PartloopError
from partloop.formats import FORMATS, as_labels, read_labels, write_labels
from partloop.formats.splitting import as_shares, assign_splits
from partloop.runtime.outputs import keep
from partloop.runtime.threads import thread_count

SOUP = Annotation("soup", (8, 8, 24, 24))
OUTPUTS = [
    *((format, "out") for format in FORMATS),
    ("coco", "a.json"),
    ("cvat", "a.xml"),
    ("label-studio", "a.json"),
]


@pytest.fixture
def pairs(scene):
    """Ten photos, each with a resized copy."""
    photos = [
        LabelledPhoto(
            f"{seed}-{side}.jpg", scene(f"in/{seed}-{side}.jpg", seed, (side, side)), side, side, [SOUP]
        )
        for seed in range(10)
        for side in (48, 64)
    ]
    return Labels(["soup"], photos)


@pytest.mark.parametrize(("format", "name"), OUTPUTS)
def test_a_split_keeps_near_copies_together(pairs, tmp_path, format, name):
    write_labels(pairs, tmp_path / name, format, split=(60, 20, 20))
    back = read_labels(tmp_path / name)
    assert Counter(photo.split for photo in back.photos) == {"train": 12, "val": 4, "test": 4}
    assert len({(photo.path.name[0], photo.split) for photo in back.photos}) == 10 and not back.notes


def test_the_command_splits_and_never_moves_a_test_photo(pairs, cli):
    write_labels(pairs, "all.json")
    assert "Split: train 14, val 4, test 2" in cli("convert all.json a.csv --split 0.7/0.2/0.1").stderr
    assert cli("convert a.csv b.csv --split 50,50 --seed 1").exit_code == 0
    first, second = (as_labels(name, purpose="test").photos for name in ("a.csv", "b.csv"))
    assert first == second
    for shares in ("80", "80,30", "0,100", "nan,1", "a,b", "120,-20"):
        assert "such as 80,10,10" in cli(f"convert all.json c.csv --split {shares}").stderr


@given(
    st.lists(st.tuples(st.sampled_from([None, *"abcd"]), st.sampled_from("xyz")), min_size=1),
    st.integers(0, 9),
)
def test_groups_stay_whole_and_splits_are_filled(drawn, seed):
    photos = [
        LabelledPhoto(str(index), annotations=[replace(SOUP, category=name)], group=group)
        for index, (group, name) in enumerate(drawn)
    ]
    split = assign_splits(photos, as_shares((80, 10, 10)), seed)
    groups = {photo.group or photo.name for photo in photos}
    assert len({(photo.group or photo.name, photo.split) for photo in split}) == len(groups)
    assert len({photo.split for photo in split}) == min(3, len(groups))
    assert any(photo.split == "train" for photo in split)


def test_a_yolo_export_does_not_validate_on_its_training_photos(pairs, tmp_path):
    write_labels(pairs, out := tmp_path / "out", "yolo")
    settings = yaml.safe_load((out / "data.yaml").read_text())
    train, val = (
        [out / line for line in (out / settings[key]).read_text().split()] for key in ("train", "val")
    )
    assert (len(train), len(val)) == (16, 4) and all(path.is_file() for path in train + val)
    assert {path.name[0] for path in train}.isdisjoint(path.name[0] for path in val)
    assert len(as_labels(out / "data.yaml", purpose="train").photos) == 20


@pytest.mark.parametrize(("format", "name"), OUTPUTS)
def test_predictions_keep_their_probabilities_and_their_mark(pairs, tmp_path, format, name):
    found = [replace(SOUP, probability=0.25), Annotation("rice", (0, 0, 12, 12))]
    photos = [replace(pairs.photos[0], annotations=found), replace(pairs.photos[2], annotations=[])]
    for is_model in (True, False):
        labels = Labels(
            ["egg", "rice", "soup"], [replace(photo, model_labelled=is_model) for photo in photos]
        )
        write_labels(labels, tmp_path / str(is_model) / name, format)
        back = read_labels(tmp_path / str(is_model) / name)
        assert back.categories == labels.categories
        assert [(one.annotations, one.model_labelled) for one in back.photos] == [
            (found, is_model),
            ([], is_model),
        ]


def test_what_a_person_accepts_in_label_studio_is_no_longer_a_prediction(pairs, put, tmp_path):
    photo = replace(pairs.photos[0], annotations=[replace(SOUP, probability=0.25)], model_labelled=True)
    write_labels(Labels(["soup"], [photo]), tmp_path / "tasks.json", "label-studio")
    (task,) = json.loads((tmp_path / "tasks.json").read_text())
    assert task["data"]["image"] == "/data/local-files/?d=in/0-48.jpg" and "annotations" not in task
    (back,) = read_labels(put("export.json", [task | {"annotations": task["predictions"]}])).photos
    assert (back.annotations, back.model_labelled, back.path) == ([SOUP], False, photo.path)


def test_yolo_has_a_sixth_column_only_for_predictions(pairs, cli):
    photo = replace(pairs.photos[0], annotations=[replace(SOUP, probability=0.25)])
    write_labels(Labels(["soup"], [photo]), "people", "yolo")
    write_labels(Labels(["soup"], [replace(photo, model_labelled=True)]), "model", "yolo")
    cli("convert model plain --format yolo --no-probabilities")
    lines = [Path(name, "labels/0-48.txt").read_text().split() for name in ("people", "model", "plain")]
    assert [line[5:] for line in lines] == [[], ["0.2500"], []]


@pytest.mark.parametrize("format", [format for format in FORMATS if format != "csv"])
def test_an_export_that_filled_the_disk_is_refused_until_it_is_run_again(pairs, put, tmp_path, format):
    large = put("in/large.bmp", (200, 200))
    pairs.photos[3:] = [LabelledPhoto("large.bmp", large, 200, 200)]
    write_labels(replace(pairs, photos=pairs.photos[:2]), out := tmp_path / "out", format)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_labels(pairs, out, format)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not any((out / name).exists() for name in ("data.yaml", "annotations.json", "tasks.json"))
    for place in (tmp_path, out, *(path for path in out.iterdir() if path.is_dir())):
        with pytest.raises(PartloopError, match="unfinished export"):
            read_labels(place)
    write_labels(pairs, out, format)
    assert len(read_labels(out).photos) == 4


def test_an_export_that_was_killed_is_refused(pairs, tmp_path):
    write_labels(pairs, tmp_path / "all.json")
    script = """import os, sys, partloop
def kill(event, arguments):
    if event == "open" and str(arguments[0]).endswith("5-48.txt"):
        os.kill(os.getpid(), 9)
sys.addaudithook(kill)
partloop.write_labels("all.json", "out", "yolo")"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode
        == -signal.SIGKILL
    )
    with pytest.raises(PartloopError, match="unfinished export"):
        read_labels(tmp_path / "out/labels/0-48.txt")


def test_a_version_1_export_opens_and_can_be_replaced(tmp_path):
    shutil.copytree(Path(__file__).with_name("version1") / "yolo", out := tmp_path / "out")
    for given_path in (out, out / "data.yaml"):
        labels = as_labels(given_path, purpose="train")
        first, second = labels.photos
        assert first.annotations == [
            Annotation("soup", (20, 20, 60, 60)),
            Annotation("egg", (1, 2, 30, 40), 0.5, True),
        ]
        assert (first.credit.author, second.checked, labels.categories[0]) == ("A cook", {"soup": 1}, "rice")
    write_labels(labels, out, "yolo")
    assert read_labels(out).photos == labels.photos


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "changes",
    [{"box": (1, 1, math.nan, 9)}, {"box": (1, 1, math.inf, 9)}, {"box": (1, 1)}, {"probability": math.nan}],
)
def test_a_number_that_is_not_one_is_refused(tmp_path, format, changes):
    photo = LabelledPhoto("a.jpg", None, 99, 99, [replace(SOUP, **changes)])
    with pytest.raises(PartloopError, match=r"a box on a\.jpg"):
        write_labels(Labels(["soup"], [photo]), tmp_path / "out", format)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("threads", [1.5, "2", True])
def test_threads_must_be_a_whole_number(threads):
    with pytest.raises(PartloopError, match="whole number"):
        thread_count(threads)


@pytest.mark.parametrize("name", ["out", "out.json"])
def test_a_projects_input_is_protected_with_nothing_written_beside_it(pairs, tmp_path, name):
    write_labels(pairs, out := tmp_path / name)
    before, fewer = sorted(tmp_path.rglob("*")), replace(pairs, photos=pairs.photos[:1])
    contents = [path.read_bytes() for path in before if path.is_file()]
    read_labels(out), keep(out)
    assert [path.read_bytes() for path in sorted(tmp_path.rglob("*")) if path.is_file()] == contents
    with pytest.raises(PartloopError, match="a project has read"):
        write_labels(fewer, out)
    shutil.rmtree(out) if out.is_dir() else out.unlink()
    write_labels(pairs, out), write_labels(fewer, out)
    assert len(read_labels(out).photos) == 1
