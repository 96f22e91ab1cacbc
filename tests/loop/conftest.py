from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from partloop import Project
from partloop.cli import main
from partloop.demo.photos import write_photos
from tiny_backbone import write_tiny_backbone


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    write_photos(folder, results=24, tests=5)
    write_tiny_backbone(folder / "tiny.onnx")
    write_tiny_backbone(folder / "fast.onnx", with_maps=True)
    return folder


@pytest.fixture
def new_project(drawn, tmp_path, monkeypatch):
    """Starts a quick project on the drawn photos, with these changes to its settings."""
    monkeypatch.setenv("PARTLOOP_CACHE", str(drawn / "cache"))
    usual = {
        "categories": ["pizza", "burger"],
        "source": f"folder:{drawn / 'search'}",
        "crowd": f"simulated:{drawn / 'search.json'}",
        "backbone": drawn / "tiny.onnx",
        "first": 12,
        "candidates": 6,
    }
    with ExitStack() as stack:
        yield lambda name="p", **changes: stack.enter_context(
            Project.create(tmp_path / name, **usual | changes)
        )


@pytest.fixture
def untrained(monkeypatch):
    """Rounds as they go while there are too few boxes to train on, for tests of what is asked and paid."""
    monkeypatch.setattr("partloop.loop.run.training.train", lambda *_: None)
    monkeypatch.setattr("partloop.loop.run.rounds.refresh_report", lambda _: None)


@pytest.fixture
def cli():
    return lambda *words: CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
