"""What `init`, `run` and `export` say, and what they refuse."""

import json
import shutil

import pytest

from partloop import PartloopError, Project, read_labels, write_labels


@pytest.fixture
def init(cli, drawn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual = ("--features", "hog", "--source", f"folder:{drawn / 'search'}")
    return lambda options, folder="lunch": cli("init", folder, *usual, *options.split())


@pytest.mark.parametrize("comma", [",", "\uff0c", "\u3001", " --categories "])
def test_a_list_may_have_any_commas_or_be_repeated(init, comma):
    result = init(f"--categories 牛丼{comma}ラーメン --background a\uff0cb --background c")
    assert "Categories (2): 牛丼, ラーメン" in result.stdout
    with Project("lunch") as project:
        assert project.settings.background == ["a", "b", "c"]


def test_a_category_with_no_subfolder_is_named_at_init_and_at_run(init, cli):
    for result in (init("--categories piza"), cli("run", "lunch", "--rounds", 0)):
        assert "is named piza; it has burger, pizza. All the photos are used" in result.stderr
    assert init("--categories Pizza", "right").stderr == ""


def test_ctrl_c_says_how_to_go_on(init, cli, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    init("--categories pizza")
    monkeypatch.setattr(Project, "run", interrupt)
    result = cli("run", "lunch", "--rounds", 3)
    assert result.exit_code == 1
    assert "saved; `partloop run lunch --rounds 3`" in result.stderr


def test_an_export_takes_its_format_from_the_suffix(init, cli, drawn, tmp_path):
    init(f"--categories pizza --examples {drawn / 'test.json'}")
    for name in ("labels.csv", "labels.json", "folder"):
        assert cli("export", "lunch", name).exit_code == 0
    assert (tmp_path / "labels.csv").read_text("utf-8-sig").startswith("image,x1")
    assert json.loads((tmp_path / "labels.json").read_text())["images"]
    assert (tmp_path / "folder/annotations.json").exists()
    assert "written to a folder" in cli("export", "lunch", "x.json", "--format", "yolo").stderr
    assert not (tmp_path / "x.json").exists()


def test_a_projects_own_files_are_kept_though_partloop_wrote_them(init, cli, drawn, tmp_path):
    write_labels(drawn / "test.json", "test.json")
    write_labels(drawn / "test.json", "held", "voc")
    write_labels(drawn / "search.json", "examples.json")
    write_labels(drawn / "search.json", "truth.json")
    init("--categories pizza --test test.json --examples examples.json --crowd simulated:truth.json")
    for name in ("test.json", "examples.json", "truth.json"):
        before = (tmp_path / name).read_bytes()
        assert "overwrite" in cli("export", "lunch", name).stderr
        with pytest.raises(PartloopError, match="a project has read"):
            write_labels("held", name)
        assert (tmp_path / name).read_bytes() == before
    settings = tmp_path / "lunch/partloop.toml"
    settings.write_text(settings.read_text().replace("test.json", "held/Annotations"))
    assert "overwrite" in cli("export", "lunch", "held", "--format", "voc").stderr
    assert len(read_labels("held").photos) == 10


def test_paths_inside_a_project_are_relative_however_it_is_named(drawn, tmp_path, monkeypatch):
    shutil.copytree(drawn / "test", tmp_path / "x/photos")
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    with Project.create("../x", categories="pizza", features="hog", source="folder:../x/photos") as project:
        assert project.settings.source == "folder:photos"
