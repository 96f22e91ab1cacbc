"""Projects in the store's first format. make_version1.py says how they were made."""

import json
import signal
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import pytest
from click.testing import CliRunner

from partloop import PartloopError, Project
from partloop.cli import main
from partloop.data.tasks import SessionState
from partloop.runtime.files import exclusively

KILLED_NEAR_THE_END = """
import os, signal, sys
from partloop.project import folder, migration

def doomed(store, _):
    store.query("PRAGMA cache_size = 1")  # So that the half-made tables reach the file.
    store.query("DROP TABLE old_answers")
    os.kill(os.getpid(), signal.SIGKILL)

migration.migrate_crowds = doomed
folder.ProjectFolder(sys.argv[1])
"""


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.setenv("PARTLOOP_CACHE", str(tmp_path / "cache"))
    with tarfile.open(Path(__file__).with_name("version1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def plain(value):
    return json.loads(json.dumps(value))


def assert_whole(project):
    before, status = expected(project.folder), project.status()
    assert status.answers == before["status"]["answers"]
    assert status.spent + status.money.reserved / 100 == pytest.approx(before["status"]["spent"])
    fields = ("image", "category", "worker", "boxes", "size")
    answers = [{name: getattr(answer, name) for name in fields} for answer in project.store.answers()]
    assert plain(answers) == before["answers"]
    for done, old in zip(status.rounds, before["status"]["rounds"], strict=True):
        for now, then in [
            (done, old),
            *zip(done.categories.values(), old["categories"].values(), strict=True),
        ]:
            assert asdict(now.paper) == {name: then[name] for name in ("precision", "recall", "f")}
            assert (now.f, now.ap50, now.answers) == (None, then["ap50"], then["answers"])
    labels = {photo.name: photo for photo in project.labels().photos}
    assert labels.keys() == before["labels"].keys()
    for name, old in before["labels"].items():
        assert labels[name].checked == pytest.approx(old["checked"], abs=0.05)
        for now, then in zip(labels[name].annotations, old["annotations"], strict=True):
            assert (now.category, now.ignore) == (then["category"], then["ignore"])
            assert now.box == pytest.approx(then["box"], abs=1)


@pytest.mark.parametrize("name", ["plain", "killed", "paid"])
def test_it_opens_whole(old, name):
    for _ in range(2):
        with Project(old / name) as project:
            assert_whole(project)
            assert project.store.path.stat().st_mode & 0o077 == 0


def test_its_model_stays_and_its_rounds_are_not_joined_to_new_ones(old):
    with Project(old / "plain") as project:
        model = project.model_path.read_bytes()
        project.run(2, threads=1)
        assert project.model_path.read_bytes() == model
        project.run(3, threads=1)
        first, second, third = project.status().rounds
    assert first.basis == second.basis != third.basis
    lines = CliRunner().invoke(main, ["status", str(old / "plain")]).stdout.splitlines()
    assert ["the paper's F" in line for line in lines[:3]] == [True, True, False]


def test_a_round_that_was_killed_goes_on_and_pays_for_no_answer_twice(old):
    with Project(old / "killed") as project:
        before = project.store.answers()
        project.run(2, threads=1)
        status = project.status()
        assert project.store.answers()[: len(before)] == before
    assert len(status.rounds) == 2 and status.answers > len(before)
    assert status.money.rehearsed == 3 * status.answers


def test_an_open_study_keeps_its_visits_and_its_money(old):
    with Project(old / "paid") as project:
        money, sessions = project.status().money, project.store.sessions()
        assert sum(response.is_skip for response in project.store.responses()) == 1
    pages = expected(old / "paid")["pages"]
    assert {one.id: one.state for one in sessions} == {
        page["secret"]: SessionState.FINISHED if name == "ann" else SessionState.OPEN
        for name, page in pages.items()
    }
    assert (money.paid_to, money.reserved) == ({"prolific:ann": 72}, 144)


def test_open_hits_keep_their_money(old):
    hit = {"endpoint": "e", "images": ["a"], "tasks": [{"category": "pizza"}], "assignments": 3, "pay": 25}
    hit |= {"cost": 30, "excluded": [], "token": "t", "id": "H", "workers": ["W"], "finished": False}
    with closing(sqlite3.connect(old / "paid/partloop.sqlite")) as db, db:
        db.executemany(
            "INSERT INTO notes VALUES (?, 't', ?)", [("crowd/hits", json.dumps(hit)), ("ledger", 90)]
        )
    with Project(old / "paid") as project:
        money, (posting,) = project.status().money, project.store.postings()
    assert (money.paid_to["W"], money.reserved, posting.remote_id, posting.closed) == (30, 204, "H", False)


def test_a_kill_during_the_migration_loses_nothing(old):
    child = subprocess.run([sys.executable, "-c", KILLED_NEAR_THE_END, old / "plain"], check=False)
    assert child.returncode == -signal.SIGKILL
    with Project(old / "plain") as project:
        assert_whole(project)


def test_it_is_not_migrated_under_a_run_of_the_old_version(old):
    before = (old / "paid/partloop.sqlite").read_bytes()
    with exclusively(old / "paid/.lock", ""), pytest.raises(PartloopError, match="already running"):
        Project(old / "paid")
    assert (old / "paid/partloop.sqlite").read_bytes() == before
