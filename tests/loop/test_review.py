"""What `partloop review` offers, and what it says."""

from types import SimpleNamespace

import pytest

from partloop.data.labels import Answer
from partloop.data.predictions import Prediction
from partloop.data.tasks import OWNER, Action, Response
from partloop.project.review import findings
from partloop.project.store import PredictionSource
from partloop.sources import Photo

BOX, ELSEWHERE = (10.0, 10.0, 50.0, 50.0), (60.0, 60.0, 90.0, 90.0)


@pytest.fixture
def project(new_project):
    return new_project(crowd="me")


def label(project, name, *boxes, worker=OWNER):
    project.store.add_photo(Photo(f"{name}.jpg", name, 100, 100, ""))
    project.photo_folder.mkdir(exist_ok=True)
    project.path_of(name).touch()
    project.store.add_responses([Response.of(Answer(name, "pizza", worker, boxes))])


@pytest.fixture
def sit(project, cli, monkeypatch):
    """The owner answers `count` labels and presses Ctrl-C. Returns the photos offered, and the last words."""

    def sit(count=0, boxes=None):
        offered = []

        def open_crowd(kind, settings, folder, store):
            def ask(batch):
                tasks = [request.task for request in batch.requests]
                offered.extend(task.questions[0].image for task in tasks)
                for task in tasks[:count]:
                    answer = Answer(*task.keys[0], OWNER, boxes or task.questions[0].boxes)
                    store.add_responses([Response(task, OWNER, Action.ANSWER, (answer,), bought=False)])
                raise KeyboardInterrupt

            return SimpleNamespace(ask=ask, close=lambda finished: None)

        monkeypatch.setattr("partloop.web.live.open_live_crowd", open_crowd)
        return offered, cli("review", project.folder).stdout

    return sit


def test_own_labels_follow_the_doubtful_ones_from_the_most_disputed(project, sit):
    given = {"misplaced": [ELSEWHERE], "overlooked": [], "right": [BOX], "empty": [], "unseen": [BOX]}
    for name, boxes in given.items():
        label(project, name, *boxes)
    label(project, "crowd's", BOX, worker="ann")
    beliefs = {"misplaced": 0.9, "overlooked": 0.9, "right": 0.9, "empty": 0.05}
    seen = {(name, "pizza"): [Prediction(BOX, belief - 0.5, belief)] for name, belief in beliefs.items()}
    project.store.save_predictions(PredictionSource.HELD_OUT, seen)
    offered = sit()[0]
    assert offered[0] == "crowd's" and set(offered[1:3]) == {"misplaced", "overlooked"} and len(offered) == 6


def test_a_likely_fault_comes_first_until_it_is_reviewed(project, sit):
    seen = [Prediction(BOX, 0.5, 0.99), Prediction(ELSEWHERE, -0.5, 0.03)]
    label(project, "overlooked")
    for number in range(30):
        label(project, str(number), BOX)
    label(project, "crowd's", BOX, worker="ann")
    project.store.save_predictions(
        PredictionSource.HELD_OUT, {(name, "pizza"): seen for name in project.store.photos()}
    )
    first = findings(project)[0]
    assert (first.image, first.kind, first.box) == ("overlooked", "missing", BOX)
    assert sit(1)[0][:2] == ["overlooked", "crowd's"]
    assert "overlooked" not in [one.image for one in findings(project)]


def test_a_confirmed_label_waits_until_the_others_have_had_their_turn(project, sit):
    for name in "cba":
        label(project, name, BOX)
    assert ["".join(sit(1)[0]) for _ in range(4)] == ["abc", "bca", "cab", "abc"]


def test_it_advises_a_run_only_after_a_change(project, sit):
    assert "none of your own" in sit()[1]
    for name in "ab":
        label(project, name, ELSEWHERE)
    assert sit()[1] == "You answered nothing, so the labels are as they were.\n"
    assert sit(1)[1] == "You confirmed 1 of 2 labels, and changed none.\n"
    assert sit(1, (BOX,))[1].startswith("You settled 1 of 2 labels. `partloop run")
    assert [photo.annotations[0].box for photo in project.labels().photos] == [BOX, ELSEWHERE]
