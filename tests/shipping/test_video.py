import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import partloop
from clips import mark_as_turned, write_clip
from partloop.data.frames import clip_of
from partloop.photos import read_photo
from partloop.sources.folder import FolderSource
from partloop.video import Video

cv2 = pytest.importorskip("cv2")


@pytest.fixture(autouse=True)
def _in_own_folder(studio, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m").symlink_to(studio / "hog.partloop")


@pytest.fixture
def scenes(studio):
    return [read_photo(path) for path in sorted(studio.glob("test/*/*.jpg"))[:6]]


@pytest.fixture
def clip(scenes):
    return write_clip(Path("in/clip.mp4"), scenes)


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def frames_of(path):
    with Video(path) as video:
        return list(video.frames())


def differ(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_line_a_frame_as_the_library_finds(cli, clip, scenes, threads):
    printed = lines(cli("detect", "m", clip, "--json", "--every", 2, "--threads", threads).stdout)
    assert [(line["frame"], line["seconds"]) for line in printed] == [(0, 0), (2, 0.2), (4, 0.4)]
    assert any(line["detections"] for line in printed)
    for line, (frame, found) in zip(printed, partloop.load("m").detect_video(clip, 2), strict=True):
        assert differ(frame.pixels, scenes[frame.number]) < 8
        assert line["detections"] == found.to_records()


def test_a_phones_rotation_is_honoured(scenes):
    path = write_clip(Path("phone.mp4"), [np.rot90(scenes[0])] * 2)
    mark_as_turned(path)
    assert differ(frames_of(path)[0].pixels, scenes[0]) < 8


@pytest.mark.parametrize("name", ["牛丼 100%d.MP4", "a:b.mp4", os.fsdecode(b"caf\xe9.mp4")])
def test_any_file_name_is_read(clip, name):
    assert len(frames_of(clip.rename(name))) == 6


@pytest.mark.parametrize("out", ["out", "o.mp4", "o.mov", "o.avi", "o.mkv", "o.webm"])
def test_a_drawn_video_shows_the_boxes_and_can_be_drawn_again(cli, clip, out):
    for every in (1, 2):
        cli("detect", "m", clip, "--top", 1, "--draw", out, "--every", every)
    drawn = frames_of("out/clip.mp4" if out == "out" else out)
    assert [frame.seconds for frame in drawn] == pytest.approx([0, 0.2, 0.4])
    frame, found = next(partloop.load("m").detect_video(clip, top=1))
    assert differ(drawn[0].pixels, np.asarray(found.plot())) < differ(drawn[0].pixels, frame.pixels)


def test_drawing_spares_other_videos(cli, clip, scenes):
    other = write_clip(Path("holiday.mp4"), scenes)
    before = clip.read_bytes(), other.read_bytes()
    for out in (clip, other, clip.parent):
        assert "overwrite" in cli("detect", "m", clip, "--draw", out, status=1).stderr
    assert (clip.read_bytes(), other.read_bytes()) == before


def test_a_broken_video_does_not_stop_a_batch(cli, clip):
    Path("in/a.mp4").write_bytes(clip.read_bytes()[:2000])
    result = cli("detect", "m", "in", "absent.mov", "--json", status=1)
    assert len(lines(result.stdout)) == 6
    assert "a.mp4: it is damaged" in result.stderr and "absent.mov: No such file" in result.stderr


def test_a_video_resumes_at_the_next_frame(cli, clip):
    journal = Path("out.jsonl")
    cli("detect", "m", clip, "--resume", journal)
    whole = journal.read_bytes()
    for more in ([], ["--draw", "o.mp4"]):
        journal.write_bytes(whole[: len(whole) // 2])
        cli("detect", "m", clip, "--resume", journal, *more)
        assert journal.read_bytes() == whole
    assert len(frames_of("o.mp4")) == 6


def test_leaving_the_iterator_stops_its_threads(clip):
    before = set(threading.enumerate())
    results = partloop.load("m").detect_video(clip, threads=2)
    next(results)
    results.close()
    assert set(threading.enumerate()) <= before


def test_ctrl_c_ends_a_camera_and_keeps_its_video(cli, clip, monkeypatch):
    open_file = cv2.VideoCapture

    class Camera:
        """Plays the clip without end, and presses Ctrl-C at the tenth frame."""

        def __init__(self, number):
            assert number == 0
            self.file, self.grabbed = open_file(str(clip)), 0

        def __getattr__(self, name):
            return getattr(self.file, name)

        def grab(self):
            time.sleep(0.005)
            self.grabbed += 1
            if self.grabbed == 10:
                os.kill(os.getpid(), signal.SIGINT)
            return self.file.set(cv2.CAP_PROP_POS_FRAMES, 0) and self.file.grab()

    with monkeypatch.context() as patch:
        patch.setattr(cv2, "VideoCapture", Camera)
        numbers = [line["frame"] for line in lines(cli("detect", "m", 0, "--json", "--draw", "o.mp4").stdout)]
    assert numbers == sorted(set(numbers))
    assert len(frames_of("o.mp4")) >= len(numbers) > 0


def test_without_opencv_the_message_names_the_extra(cli, clip, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert "partloop[video]" in cli("detect", "m", clip, status=1).stderr


def test_a_folder_source_gives_each_scene_once(scenes):
    shots = [scenes[0], scenes[1], scenes[0], scenes[2]]
    write_clip(Path("in/pizza/lunch.mp4"), [pixels for pixels in shots for _ in range(12)])
    Path("in/pizza/broken.mp4").write_bytes(b"no video")
    source = FolderSource(Path("in"), ["pizza"])
    hits = sorted(source.search("pizza").hits, key=lambda hit: hit.name)
    assert [clip_of(hit.name) for hit in hits] == ["pizza/lunch.mp4"] * 3
    for hit, pixels in zip(hits, scenes, strict=False):
        assert differ(read_photo(source.fetch(hit).content), pixels) < 8


@pytest.mark.parametrize(
    ("out", "format"),
    [
        ("o.json", "coco"),
        ("o.csv", "csv"),
        ("o", "yolo"),
        ("o", "voc"),
        ("o.xml", "cvat"),
        ("o.json", "label-studio"),
    ],
)
def test_labels_of_photos_and_frames_read_back(cli, clip, studio, out, format):
    command = "detect", "m", clip, studio / "test/pizza", "--json", "--every", 3, "--labels", out
    cli(*command, "--format", format)
    printed = lines(cli(*command, "--format", format).stdout)
    photos = partloop.read_labels(out).photos
    assert len(photos) == len(printed) and all(photo.path.is_file() for photo in photos)
    assert [Path(photo.group).name for photo in photos if photo.group] == ["clip.mp4"] * 2
    expected = sorted(one["box"] for line in printed for one in line["detections"])
    boxes = sorted(item.box for photo in photos for item in photo.annotations)
    assert expected and np.sort(boxes, axis=0) == pytest.approx(np.sort(expected, axis=0), abs=1)
    probabilities = sorted(item.probability for photo in photos for item in photo.annotations)
    printed_probabilities = sorted(one["probability"] for line in printed for one in line["detections"])
    assert probabilities == pytest.approx(printed_probabilities, abs=1e-4)
    assert all(photo.model_labelled for photo in photos)
