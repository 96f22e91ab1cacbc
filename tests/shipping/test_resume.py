import json
import subprocess
import sys

import pytest

from dask_cluster import wait_until


@pytest.fixture(autouse=True)
def _in_studio(studio, monkeypatch):
    monkeypatch.chdir(studio)


def test_a_killed_batch_goes_on_to_the_same_file(cli, tmp_path):
    command = ["detect", "hog.partloop", "search", "test", "--exact", "--threads", "1", "--resume"]
    whole, stopped = tmp_path / "whole.jsonl", tmp_path / "stopped.jsonl"
    cli(*command, whole)
    with subprocess.Popen([sys.executable, "-m", "partloop", *command, stopped]) as process:
        wait_until(lambda: stopped.exists() and stopped.stat().st_size)
        process.kill()
    assert "already has" in cli(*command, stopped).stderr
    assert stopped.read_bytes() == whole.read_bytes()


def test_it_goes_on_from_any_byte_and_searches_nothing_twice(cli, tmp_path):
    command, file = ["detect", "deep.partloop", "test", "--top", 1], tmp_path / "out.jsonl"
    printed = cli(*command, "--json", "--coco", tmp_path / "direct.json").stdout
    cli(*command, "--resume", file)
    whole = file.read_bytes()
    for line, direct in zip(whole.splitlines(), printed.splitlines(), strict=True):
        assert json.loads(line).items() > json.loads(direct).items()
    for size in (0, 5, whole.index(b"\n"), whole.index(b"\n") + 1, len(whole) // 2, len(whole)):
        file.write_bytes(whole[:size])
        drawn = tmp_path / str(size)
        cli(*command, "--resume", file, "--coco", tmp_path / "resumed.json", "--draw", drawn)
        assert file.read_bytes() == whole
        assert (tmp_path / "resumed.json").read_bytes() == (tmp_path / "direct.json").read_bytes()
        assert len(list(drawn.iterdir())) == whole[size:].count(b"\n")


@pytest.mark.parametrize("other", [["hog.partloop"], ["deep.partloop", "--top", 1]])
def test_two_searches_are_never_mixed(cli, tmp_path, other):
    file = tmp_path / "out.jsonl"
    cli("detect", "deep.partloop", "test", "--resume", file)
    before = file.read_bytes()
    assert "name a new file" in cli("detect", *other, "search", "--resume", file, status=1).stderr
    assert file.read_bytes() == before


def test_another_file_is_left_alone(cli, tmp_path):
    (tmp_path / "notes").write_text("no newline")
    cli("detect", "deep.partloop", "test", "--resume", tmp_path / "notes", status=1)
    assert (tmp_path / "notes").read_text() == "no newline"


def test_another_spelling_of_the_folder_is_not_searched_again(cli, studio, tmp_path, monkeypatch):
    model, file = studio / "hog.partloop", tmp_path / "out.jsonl"
    cli("detect", model, "test", studio / "test", "--resume", file)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to(studio / "test")
    for folder in (studio / "test", "link"):
        cli("detect", model, folder, "--resume", file)
    assert file.read_bytes().count(b"\n") == len(list(studio.glob("test/*/*.jpg")))


def test_a_confidence_is_applied_and_belongs_to_the_search(cli, tmp_path):
    command = "detect", "hog.partloop", "test", "--resume", tmp_path / "out.jsonl"
    cli(*command, "--confidence", "pizza=1,0.001", "--coco", tmp_path / "coco.json")
    lines = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    found = [one for line in lines for one in line["detections"]]
    assert {one["label"] for one in found} == {"burger"}
    assert 0.001 <= min(one["probability"] for one in found) < 0.1
    scores = [row["score"] for row in json.loads((tmp_path / "coco.json").read_text())]
    assert scores == pytest.approx([one["probability"] for one in found], abs=1e-5)
    assert "these options" in cli(*command, "--confidence", "0.5", status=1).stderr
    cli(*command, "--confidence", "0.5", "--top", 1, status=2)
