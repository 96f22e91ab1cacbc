"""Starting, watching and pausing a run from another thread."""

import threading

import pytest

from partloop.loop.background import BackgroundRun
from partloop.runtime.progress import progress


@pytest.mark.usefixtures("untrained")
def test_a_run_is_watched_paused_and_resumed(new_project, monkeypatch):
    training = threading.Event()

    def endless(*_):
        with progress(range(100), title="Training pizza") as bar:
            training.set()
            while True:
                bar.update(0)

    project = new_project()
    run = BackgroundRun(project.folder, threads=1)
    with monkeypatch.context() as patch:
        patch.setattr("partloop.loop.run.training.train", endless)
        run.start(1)
        assert training.wait(60)
        step, answers = run.state().step, project.status().answers
        run.pause()
        state = run.wait(60)
    assert (step.title, step.total, state.running, state.stop_reason) == (
        "Training pizza",
        100,
        False,
        "paused",
    )
    run.start(1)
    assert run.wait(60).stop_reason == ""
    assert [done.answers for done in project.status().rounds] == [answers]


def test_a_failure_is_kept_for_the_page(tmp_path):
    run = BackgroundRun(tmp_path)
    run.start()
    assert "partloop init" in run.wait(60).error
