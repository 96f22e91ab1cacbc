"""No command replaces a file that the user could miss."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from partloop.cli import main
from partloop.errors import PartloopError
from partloop.runtime.outputs import Kind, write_output

ANSWERS = "image,worker,x1,y1,x2,y2,width,height\na.jpg,ann,1,1,9,9,20,20\n"
WRITERS = [
    "train search.json --features hog -o",
    "detect dishes.partloop test --coco",
    "merge answers.csv -o",
    "merge answers.csv -o new.csv --workers",
    "context train search.json -o",
    "backbone export tiny.onnx -o",
    "convert answers.csv --format csv",
]


def run(words, status=0):
    result = CliRunner().invoke(main, words.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def _files(drawn, cache, hog_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(drawn / "test" / "pizza", "test")
    for name in ("search.json", "tiny.onnx"):
        shutil.copy(drawn / name, name)
    (tmp_path / "answers.csv").write_text(ANSWERS)
    (tmp_path / "mine.csv").write_text("an afternoon's work")


@pytest.mark.parametrize("command", WRITERS)
def test_no_command_replaces_a_photo_a_users_file_or_an_input(command, tmp_path):
    before = contents(tmp_path)
    for name in ("test/000.jpg", "mine.csv", "answers.csv", "tiny.onnx"):
        refusal = run(f"{command} {name}", status=1).stderr
        assert name in refusal and "overwrite" in refusal
    assert contents(tmp_path) == before


def test_a_glob_after_coco_spares_the_first_photo(tmp_path):
    before = contents(tmp_path)
    run("detect dishes.partloop --coco test/000.jpg test/001.jpg", status=1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("convert answers.csv out.json", "detect dishes.partloop test --coco out.json"),
        ("detect dishes.partloop test --coco out.json", "convert answers.csv out.json"),
        ("merge answers.csv -o out.csv", "merge answers.csv -o other.csv --workers out.csv"),
        ("convert answers.csv out.json", "train search.json -o out.json"),
        ("convert answers.csv out.json", "context train search.json -o dishes.partloop"),
    ],
)
def test_partloops_own_file_of_another_kind_is_kept(first, second):
    run(first)
    assert "it holds" in run(second, status=1).stderr


def test_commands_make_their_folders_and_can_be_run_again(tmp_path):
    for top in (1, 2):
        run(f"detect dishes.partloop test/000.jpg --top {top} --coco a/found.json --draw b/pictures")
        assert len(json.loads((tmp_path / "a/found.json").read_text())) == 2 * top
        (tmp_path / "answers.csv").write_text(ANSWERS.replace("ann", f"w{top}").replace("9", f"1{top}"))
        run("merge answers.csv -o c/labels.csv --workers d/workers.csv")
        assert f"w{top}" in (tmp_path / "d/workers.csv").read_text()
        run("backbone export tiny.onnx -o e/backbone.onnx")


@pytest.mark.parametrize("command", WRITERS[:-1])
def test_a_place_that_cannot_be_written_fails_before_the_work(command, tmp_path):
    for name in ("search.json", "answers.csv", "tiny.onnx", "dishes.partloop"):
        (tmp_path / name).write_text("reading this would fail")
    assert "mine.csv" in run(f"{command} mine.csv/out.csv", status=1).stderr


def test_pictures_spare_photos_of_the_same_name(tmp_path):
    shutil.copytree("test", "album")
    before = contents(tmp_path)
    assert "album/000.jpg" in run("detect dishes.partloop test --draw album", status=1).stderr
    assert contents(tmp_path) == before


def test_a_model_can_be_saved_to_a_pipe(hog_model, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit((tmp_path / "pipe").read_bytes)
        hog_model.save(tmp_path / "pipe")
    assert received.result() == hog_model.core.to_bytes() and (tmp_path / "pipe").is_fifo()


def test_standard_output_may_be_a_file_that_holds_something(tmp_path):
    (tmp_path / "a.csv").write_text("image,worker,x1,y1,x2,y2\na.jpg,w,10,10,50,50\n")
    (tmp_path / "log").write_text("earlier\n")
    with (tmp_path / "log").open("a") as log:
        command = [sys.executable, "-m", "partloop", "merge", tmp_path / "a.csv", "-o", "/dev/stdout"]
        subprocess.run(command, stdout=log, check=True)
    assert (tmp_path / "log").read_text().startswith("earlier\n")
    assert "a.jpg" in (tmp_path / "log").read_text()


def test_two_users_write_into_one_folder_without_sharing_a_file(tmp_path, monkeypatch):
    write_output(tmp_path / "first.csv", Kind.LABELS, b"first")
    mine = contents(tmp_path)
    monkeypatch.setattr("os.getuid", lambda: 54321)
    write_output(tmp_path / "theirs.csv", Kind.LABELS, b"second")
    assert all(path.read_bytes() == content for path, content in mine.items())
    write_output(tmp_path / "first.csv", Kind.LABELS, b"third")
    assert (tmp_path / "first.csv").read_bytes() == b"third"


def test_saving_a_model_spares_a_label_file(hog_model, tmp_path):
    before = contents(tmp_path)
    with pytest.raises(PartloopError, match=r"will not overwrite search\.json"):
        hog_model.save("search.json")
    assert contents(tmp_path) == before
