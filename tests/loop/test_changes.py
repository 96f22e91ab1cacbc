"""A project whose settings or files change between runs."""

import json
import logging
import re
import shutil

import pytest
from PIL import Image, ImageOps

import partloop
from partloop import PartloopError, Project, read_labels, write_labels
from partloop.data.labels import Labels
from partloop.data.tasks import answers_bought
from partloop.loop.run import training
from partloop.project.store import Store


@pytest.fixture(scope="module")
def after_one_round(drawn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("played") / "p"
    shutil.copytree(drawn / "search", folder / "search")
    settings = {"source": f"folder:{folder / 'search'}", "crowd": f"simulated:{drawn / 'search.json'}"}
    settings |= {"features": "deep", "backbone": drawn / "tiny.onnx", "first": 12, "candidates": 4}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PARTLOOP_CACHE", str(drawn / "cache"))
        with Project.create(folder, categories=["pizza", "burger"], **settings) as project:
            project.run(1, threads=1)
    shutil.rmtree(folder / "search")
    return folder


@pytest.fixture
def folder(after_one_round, drawn, tmp_path, monkeypatch):
    monkeypatch.setenv("PARTLOOP_CACHE", str(drawn / "cache"))
    shutil.copytree(after_one_round, tmp_path / "p")
    shutil.copytree(drawn / "search", tmp_path / "p/search")
    return tmp_path / "p"


def change(folder, name, value):
    path = folder / "partloop.toml"
    path.write_text(re.sub(f"(?m)^(# )?{name} = .*", f"{name} = {json.dumps(value)}", path.read_text()))


def play(folder, rounds):
    with Project(folder) as project:
        project.run(rounds, threads=1)
        return project.status()


@pytest.fixture
def trainings(monkeypatch):
    """The labels and the warm start of each training."""
    calls, train = [], training.train

    def watched(trainer, labels, categories, earlier, *rest):
        calls.append((labels, earlier))
        return train(trainer, labels, categories, earlier, *rest)

    monkeypatch.setattr(training, "train", watched)
    return calls


def test_photos_that_become_test_photos_leave_training_first(folder, drawn, tmp_path, trainings, caplog):
    with Project(folder) as project:
        before, names = project.status().rounds, {photo.name for photo in project.labels().photos[::4]}
    truth = read_labels(drawn / "search.json")
    tests = [photo for photo in truth.photos if photo.name.removeprefix("search/") in names]
    write_labels(Labels(truth.categories, tests), tmp_path / "tests")
    change(folder, "test", str(tmp_path / "tests"))

    with Project(folder) as project:
        assert names.isdisjoint(photo.name for photo in project.labels().photos)
        assert names.isdisjoint(photo.name for photo in project.export(tmp_path / "out.json").photos)
    status = play(folder, 1)
    assert f"{len(names)} of the project's photos are in the test set" in caplog.text
    assert status.rounds == before and status.newest_model.measured_by == "test set"
    read_labels(tmp_path / "tests").photos[0].path.unlink()
    first, second = play(folder, 2).rounds
    assert first.basis != second.basis
    assert [earlier is None for _, earlier in trainings] == [True, False]
    with Project(folder) as project:
        for labels in (project.labels(), *(labels for labels, _ in trainings)):
            assert names.isdisjoint(photo.name for photo in labels.photos)
    assert second.f == pytest.approx(partloop.evaluate(folder / "model.partloop", tmp_path / "tests").mean.f)


@pytest.mark.parametrize("damage", ["emptied", "deleted", "cut", "new"])
def test_a_lost_store_is_refused_and_nothing_is_overwritten(folder, cli, damage):
    store = folder / "partloop.sqlite"
    content = {"emptied": b"", "cut": store.read_bytes()[:20_000]}.get(damage)
    store.unlink()
    if damage == "new":
        Store(store).close()
    elif content is not None:
        store.write_bytes(content)
    before = {path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file()}
    result = cli("run", folder, "--rounds", 1)
    assert result.exit_code == 1 and "backup" in result.stderr
    assert {path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file()} == before


def test_a_lost_photo_is_restored_or_skipped_by_name(folder, tmp_path, cli, caplog):
    caplog.set_level(logging.INFO)
    with Project(folder) as project:
        deleted, cut, gone = project.labels().photos[:3]
    contents = deleted.path.read_bytes(), cut.path.read_bytes()
    cut.path.write_bytes(contents[1][:900])
    for path in (deleted.path, gone.path, folder / "search" / gone.name):
        path.unlink()
    assert len(play(folder, 2).rounds) == 2
    assert (deleted.path.read_bytes(), cut.path.read_bytes()) == contents
    assert f"Skipped {gone.name}" in caplog.text
    result = cli("export", folder, tmp_path / "out")
    assert result.exit_code == 1 and gone.name in result.stderr
    assert read_labels(tmp_path / "out").photos


def test_a_damaged_model_is_restored_from_its_copy_or_trained_again(folder, trainings):
    copies = [folder / "model.partloop", folder / "models/round-1.partloop"]
    model = copies[0].read_bytes()
    for path in copies:
        path.write_bytes(model[:100])
        play(folder, 1)
        assert (path.read_bytes(), trainings) == (model, [])
    copies[0].unlink()
    copies[1].write_bytes(model[:100])
    play(folder, 1)
    assert partloop.load(copies[0]).categories == ["pizza", "burger"]


@pytest.mark.usefixtures("untrained")
def test_other_photos_under_the_same_names_are_gathered(folder):
    with Project(folder) as project:
        before = project.store.photos()
    for name in before:
        (folder / "other" / name).parent.mkdir(parents=True, exist_ok=True)
        ImageOps.invert(Image.open(folder / "search" / name)).save(folder / "other" / name)
    change(folder, "source", "folder:other")
    play(folder, 2)
    with Project(folder) as project:
        assert len(project.store.photos()) == len(before) + 8


def test_reordering_the_categories_changes_no_class_id(folder, trainings):
    change(folder, "categories", ["burger", "pizza"])
    play(folder, 1)
    assert not trainings
    first, second = play(folder, 2).rounds
    assert first.basis == second.basis
    assert partloop.load(folder / "model.partloop").categories == ["pizza", "burger"]


def test_a_removed_category_keeps_its_class_id_in_the_model(folder, drawn):
    change(folder, "categories", ["burger"])
    play(folder, 1)
    model = partloop.load(folder / "model.partloop")
    assert (model.categories, model.class_names) == (["burger"], ["pizza", "burger"])
    assert model.detect(drawn / "test/burger/000.jpg", -9, top=1).class_ids.tolist() == [1]


@pytest.mark.usefixtures("untrained")
def test_nothing_is_bought_for_a_category_that_was_removed_in_mid_round(folder, monkeypatch):
    def fail(*_):
        raise PartloopError("stopped")

    with monkeypatch.context() as patch, pytest.raises(PartloopError, match="stopped"):
        patch.setattr("partloop.crowd.simulated.SimulatedCrowd.ask", fail)
        play(folder, 2)
    change(folder, "categories", ["burger"])
    with Project(folder) as project:
        before = answers_bought(project.store.responses())
        project.run(2)
        after = answers_bought(project.store.responses())
        assert project.labels().categories == ["pizza", "burger"]
    assert after["pizza"] == before["pizza"] and after["burger"] > before["burger"]
