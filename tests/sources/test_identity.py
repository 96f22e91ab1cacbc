"""A photo's identity is its content: neither its name nor its look."""

import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from partloop.sources import Collector, FolderSource, Hit, Photo, Rejection
from sources.pictures import encode, jpeg, picture

FRAMES = 8


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """From a fixed, noisy camera, before which a small object moves."""
    folder, rng = tmp_path_factory.mktemp("frames"), np.random.default_rng(0)
    scene = np.asarray(picture(0, (640, 360))) // 2 + 20
    for number in range(FRAMES):
        frame = scene + rng.integers(0, 6, scene.shape, np.uint8)
        frame[100:108, 50 + 12 * number : 58 + 12 * number] += 80
        Image.fromarray(frame).save(folder / f"{number}.jpg", quality=85)
    return folder


def test_frames_of_a_fixed_camera_are_all_gathered_but_test_frames(frames, tmp_path):
    with Image.open(frames / "0.jpg") as frame:
        frame.resize((320, 180)).save(tmp_path / "smaller.jpg", quality=70)
    tests = [tmp_path / "smaller.jpg", frames / "1.jpg"]
    harvest = Collector(FolderSource(frames, []), tmp_path / "out", test_photos=tests).collect(["x"], FRAMES)
    assert sorted(rejection.name for rejection in harvest.rejections) == ["0.jpg", "1.jpg"]
    assert len({photo.file for photo in harvest.photos}) == FRAMES - 2

    later = Collector(FolderSource(frames, []), tmp_path / "out", test_photos=[frames / "5.jpg"])
    assert [photo.name for photo in harvest.photos if later.test_copy(photo)] == ["5.jpg"]


def test_labelled_photos_are_merged_only_if_their_content_is_equal(frames, tmp_path):
    contents = {"a": jpeg(0), "near": jpeg(0, quality=74), "equal": jpeg(0), "test": jpeg(1), "cut": b"\xff"}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    collector = Collector(FolderSource(frames, []), tmp_path / "out", test_photos=[tmp_path / "test"])
    a, near, equal, test, cut = (collector.add(Hit(name, str(tmp_path / name))) for name in contents)
    assert a == equal != near
    assert (type(near), type(test), type(cut)) == (Photo, Rejection, Rejection)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {a.file, near.file}


@pytest.mark.parametrize("change", ["another folder", "overwritten", "version 1"])
def test_other_photos_under_the_same_names_are_gathered(tmp_path, change):
    def fill(folder, seeds):
        folder.mkdir(exist_ok=True)
        for number, seed in enumerate(seeds):
            (tmp_path / "new").write_bytes(encode(picture(seed), "BMP"))
            os.utime(tmp_path / "new", (0, 0))
            (tmp_path / "new").replace(folder / f"{number}.bmp")
        return FolderSource(folder, [])

    first = Collector(fill(tmp_path / "a", [0, 1, 2]), tmp_path / "out").collect(["x"], 3)
    cursor = first.cursor
    if change == "version 1":
        names, files = [photo.name for photo in first.photos], [photo.file for photo in first.photos]
        cursor = json.dumps({"version": 1, "tokens": {"x": None}, "seen": names, "files": files})
    source = fill(tmp_path / ("b" if change == "another folder" else "a"), [0, 11, 12])
    second = Collector(source, tmp_path / "out", known=first.photos).collect(["x"], 3, cursor)
    assert (sorted(photo.name for photo in second.photos), second.rejections) == (["1.bmp", "2.bmp"], [])

    moved = FolderSource(shutil.copytree(source.root, tmp_path / "moved"), [])
    third = Collector(moved, tmp_path / "out").collect(["x"], 3, second.cursor)
    assert (third.photos, third.rejections) == ([], [])
