"""Whole runs, with training."""

import json
import signal
import subprocess
import sys
from collections import Counter
from pkgutil import resolve_name

import pytest

import partloop
from partloop import PartloopError, Project
from partloop.formats import csv_bytes, read_labels, write_labels
from partloop.loop.run import training

KILLED_AT = """
import os, pkgutil, signal, sys
from partloop import Project

folder, owner, name, calls = sys.argv[1:]
owner, left = pkgutil.resolve_name(f"partloop.{owner}"), [int(calls)]
step = getattr(owner, name)

def doomed(*arguments, **options):
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), signal.SIGKILL)
    return step(*arguments, **options)

setattr(owner, name, doomed)
Project(folder).run(2, threads=1)
"""


def test_a_run_killed_at_each_step_ends_where_an_undisturbed_one_does(new_project, tmp_path):
    recorded = new_project("recorded", first=18, answers_per_photo=6, strategy="random")
    recorded.run(1, threads=1)
    rows = [
        [answer.image, answer.category, answer.worker, *map(str, box)]
        for answer in recorded.store.answers()
        for box in answer.boxes or [[""] * 4]
    ]
    header = ["image", "category", "worker", "x1", "y1", "x2", "y2"]
    (tmp_path / "answers.csv").write_bytes(csv_bytes([header, *rows]))
    calm, killed = (new_project(name, crowd=f"replay:{tmp_path / 'answers.csv'}") for name in "ab")
    calm.run(2, threads=1)

    for step in [
        ("project.store:Store", "add_photo", "17"),
        ("project.store:Store", "add_responses", "2"),
        ("project.store:Store", "save_bans", "1"),
        ("project.store:Store", "finish_round", "1"),
        ("loop.run.model", "publish_model", "2"),
        ("project.store:Store", "add_responses", "2"),
    ]:
        child = subprocess.run([sys.executable, "-c", KILLED_AT, killed.folder, *step], check=False)
        assert child.returncode == -signal.SIGKILL, step
    killed.run(2, threads=1)
    assert killed.store.answers() == calm.store.answers()
    assert killed.status() == calm.status()
    assert killed.model_path.read_bytes() == calm.model_path.read_bytes()


def test_a_second_run_is_refused_but_status_works(new_project, cli):
    project = new_project()
    with project.locked():
        assert "already running" in cli("run", project.folder).stderr
        assert cli("status", project.folder).exit_code == 0
        with Project(project.folder) as second, pytest.raises(PartloopError, match="already running"):
            second.run(1)


def test_new_labels_give_a_new_model_and_no_labels_the_same(new_project, drawn, cli):
    project = new_project()
    assert "estimated by cross-validation" in cli("run", project.folder, "--rounds", 1).stdout
    first = project.model_path.read_bytes()
    project.run(1)
    assert project.model_path.read_bytes() == first
    project.import_labels(drawn / "test.json")
    project.run(1)
    assert project.model_path.read_bytes() != first
    assert len(project.status().rounds) == 1


def test_the_scores_shown_are_those_of_the_newest_model(new_project, drawn):
    project = new_project(test=drawn / "test.json")
    project.run(1)
    before = project.status().rounds[-1].ap
    project.import_labels(drawn / "search.json")
    project.run(1)
    measured = partloop.evaluate(partloop.load(project.model_path), drawn / "test.json")
    assert project.status().rounds[-1].ap == pytest.approx(measured.mean.ap)
    assert measured.mean.ap != pytest.approx(before)


def test_a_round_that_is_scored_again_keeps_its_answers(new_project, drawn, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    project = new_project()
    project.run(1)
    bought = project.status().answers
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("partloop.loop.run.training.train", interrupt)
        project.run(2)
    project.import_labels(drawn / "test.json")
    project.run(2)
    first, second = project.status().rounds
    assert first.answers == bought < second.answers


def test_an_exported_folder_that_became_a_test_set_is_not_replaced(new_project, drawn, tmp_path):
    write_labels(drawn / "test.json", tmp_path / "tests")
    new_project(test=tmp_path / "tests")
    with pytest.raises(PartloopError, match="a project has read"):
        write_labels(drawn / "search.json", tmp_path / "tests")
    assert len(read_labels(tmp_path / "tests").photos) == 10


def test_a_category_without_boxes_does_not_end_the_run(new_project, drawn, tmp_path):
    truth = read_labels(drawn / "search.json")
    for photo in truth.photos:
        photo.annotations = photo.objects("pizza")
    write_labels(truth, drawn / f"{tmp_path.name}.json", "coco")
    project = new_project(
        crowd=f"simulated:{drawn / tmp_path.name}.json", simulation={"careless": 0, "mistakes": 0}
    )
    assert project.run(2) == ""
    assert partloop.load(project.model_path).categories == ["pizza"]
    assert project.status().rounds[-1].categories["burger"].unscored == "no detector"


def test_a_first_round_without_a_model_does_not_end_the_run(new_project):
    project = new_project(first=1, candidates=20, strategy="far")
    assert project.run(2) == ""
    assert not project.status().rounds[0].trained
    assert project.model_path.exists()


def test_compare_draws_the_plots_and_leaves_the_project_alone(new_project, cli):
    project = new_project()
    result = cli("compare", project.folder, "--strategies", "near,far", "--seeds", 1, "--rounds", 1)
    assert [line.partition(":")[0] for line in result.stdout.splitlines()] == ["near", "far", "Plots"]
    assert (project.folder / "comparison" / "label-accuracy.svg").exists()
    assert project.status().answers == 0


def test_the_demo_learns_and_leaves_its_results(tmp_path, cli):
    result = cli("demo", tmp_path / "demo", "--threads", 1)
    assert result.stdout.count(" on the test set") == 4
    rounds = json.loads(cli("status", tmp_path / "demo", "--json").stdout)["rounds"]
    assert rounds[-1]["f"] >= max(0.8, rounds[0]["f"])
    assert len(list((tmp_path / "demo" / "detections").iterdir())) == 12
    assert "simulated" in (tmp_path / "demo" / "report.html").read_text()
    assert "not empty" in cli("demo", tmp_path).stderr


def test_a_round_reads_each_response_once_and_does_no_slow_work_in_a_transaction(new_project, monkeypatch):
    project, rows, steps = new_project(questions="one-category"), [], Counter()
    query = project.store.query

    def counted(sql, *values):
        found = query(sql, *values)
        rows.extend(found if "FROM responses" in sql else ())
        return found

    def watch(target):
        def watched(*arguments):
            assert not project.store._db.in_transaction
            steps[target.rpartition(".")[2]] += 1
            return step(*arguments)

        step = resolve_name(target)
        monkeypatch.setattr(target, watched)

    monkeypatch.setattr(project.store, "query", counted)
    slow = "photos.collect labels.Priors asking.make_batch labels.merge rounds.refresh_report"
    for name in f"{slow} training.train training.save_model training.analyse".split():
        watch(f"partloop.loop.run.{name}")
    project.run(1, threads=1)
    assert len(rows) == project.status().answers
    assert steps["merge"] == steps["make_batch"]
    assert steps["Priors"] == steps["train"] == steps["refresh_report"] == 1
    assert project.store.labels().responses == len(rows)


def test_a_fast_model_is_taught_what_nobody_was_asked_and_none_of_it_is_exported(
    new_project, drawn, monkeypatch
):
    networks = {"backbone": drawn / "fast.onnx", "teacher": drawn / "tiny.onnx"}
    project, calls, train = (
        new_project(features="fast", first=12, max_answers=20, **networks),
        [],
        training.train,
    )
    monkeypatch.setattr(training, "train", lambda *arguments: calls.append(arguments) or train(*arguments))
    project.run(1, threads=1)
    assert partloop.load(project.model_path).features == "fast"

    def keys(photos):
        return {(photo.path, category) for photo in photos for category in photo.checked}

    ((_, labels, *_, taught),) = calls
    assert keys(taught) and all(photo.model_labelled for photo in taught)
    assert keys(taught).isdisjoint(keys(labels.photos) | keys(project.labels().photos))
