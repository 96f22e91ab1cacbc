"""Whole photos and sheets of tiles: which is asked, and what comes of the answers."""

import json
from collections import Counter

import numpy as np
import pytest

from partloop.consensus import Consensus, Verdict
from partloop.data.boxes import iou_matrix
from partloop.data.labels import Annotation, Answer
from partloop.data.predictions import Prediction
from partloop.data.tasks import Action, Capabilities, Kind, Question, Response, Task, careless_workers
from partloop.formats import read_labels
from partloop.labelling.negatives import assumed_negatives
from partloop.labelling.priors import Priors
from partloop.loop import plan
from partloop.loop.questions import Outlook, Questions
from partloop.loop.sheets import MOST_TRIES, overrepresented, propose
from partloop.project.settings import checked_settings
from partloop.project.state import RequestState
from partloop.selection.strategies import Pool

BOX, OTHER = (10.0, 10.0, 50.0, 50.0), (60.0, 60.0, 90.0, 90.0)
CAREFUL = {"owner": True, "mistakes": 0}


def kinds(project):
    return Counter(request.task.kind for request in project.store.requests())


def test_a_careful_owner_labels_every_category_at_once_and_then_mostly_confirms(new_project, drawn, cli):
    project = new_project(simulation=CAREFUL, candidates=12)
    project.run(2)
    truth = {photo.name.partition("/")[2]: photo for photo in read_labels(drawn / "search.json").photos}
    for photo in project.labels().photos:
        screened = len(photo.checked) == 1 and not photo.annotations
        assert screened or photo.checked.keys() == {"pizza", "burger"}
        for category in photo.checked:
            ours, true = (
                [one.box for one in source.objects(category)] for source in (photo, truth[photo.name])
            )
            assert len(ours) == len(true) and (iou_matrix(ours, true).max(axis=1, initial=0) >= 0.6).all()
    first, second = project.status().rounds
    gained = second.positives - first.positives
    assert kinds(project)[Kind.CONFIRM] and gained > 5
    assert (second.minutes - first.minutes) / gained < 0.6 * first.minutes / first.positives
    assert json.loads(cli("status", project.folder, "--json").stdout)["minutes"] == round(second.minutes, 2)
    assert "simulated" in cli("status", project.folder).stdout


def test_a_noisy_crowds_sheets_hold_checks_that_catch_the_careless(new_project):
    project = new_project(
        simulation={"workers": 8, "careless": 0.25, "mistakes": 0.3}, candidates=12, first=12
    )
    project.run(2)
    sheets = [one for one in project.store.responses() if one.task.kind.is_sheet]
    assert sheets and all(len(response.checks) == 5 for response in sheets)
    assert careless_workers(project.store.responses()) <= project.store.bans()
    for request in project.store.requests():
        if request.task.kind is Kind.CONFIRM:
            assert sum(one.task == request.task and not one.fails_checks for one in sheets) == 2


@pytest.mark.usefixtures("untrained")
@pytest.mark.parametrize(
    ("settings", "kind", "first"),
    [
        ({}, Kind.PHOTO, 10),
        ({"questions": "One-Category"}, Kind.BOXES, 30),
        ({"budget": 9}, Kind.BOXES, 30),
        ({"preset": "paper"}, Kind.BOXES, 100),
    ],
)
def test_the_settings_choose_the_questions(new_project, settings, kind, first):
    assert checked_settings({"categories": "a", "crowd": "simulated:x"} | settings).first == first
    project = new_project(first=2, **settings)
    project.run(1)
    assert kinds(project).keys() == {kind}


def test_a_keyword_that_often_comes_with_a_category_gives_it_no_assumed_negatives():
    names = [f"{keyword}/{number}" for keyword in ("burger", "fries", "pizza") for number in range(6)]
    priors = Priors(["burger", "fries", "pizza"], names, [(name, name[:-2]) for name in names], None, {})
    labelled = {("burger/0", "fries"): True, ("burger/1", "fries"): False, ("pizza/0", "fries"): False}
    assumed = assumed_negatives(priors, priors.presence([], {}, {}), labelled)
    assert {name[:-2] for name, category in assumed if category == "fries"} == {"pizza"}


def test_a_photo_that_was_tapped_as_wrong_is_put_up_again_only_with_other_boxes():
    found, shown = {"a": [Prediction(BOX, 1, 0.9), Prediction(OTHER, 0.2, 0.6)]}, []
    while proposal := propose("1.jpg", {"a": 0.9, "b": 0.02}, found, shown):
        shown.append(proposal.tile)
    assert [tile[0].boxes for tile in shown] == [(BOX, OTHER), (BOX,)] and len(shown) <= MOST_TRIES
    assert {tile[1] for tile in shown} == {Question("1.jpg", "b")}


def test_the_estimate_scores_as_many_of_the_right_tiles_as_have_been_drawn_of_the_wrong():
    sheet = Task(Kind.CONFIRM, tuple(Question(str(number), "a", (BOX,)) for number in range(12)))
    responses = [Response(sheet, "me", Action.ANSWER, tapped=(0, 1, 2, 3))]
    for number, left_out in enumerate((8, 6, 4, 2, 0)):
        assert len(overrepresented(responses)) == left_out
        responses.append(Response.of(Answer(str(number), "a", "me", (OTHER,))))


def planned(beliefs, categories=("a",), predicted=(), **settings):
    """Round 2 for an owner with ten positives. `beliefs` gives the first category's chance in each photo."""
    settings = checked_settings({"categories": list(categories)} | settings)
    names, able = [*beliefs], Capabilities(frozenset(Kind), owner=True)
    presence = {
        category: np.linspace(0.01, 0.02, len(names)) * rank / 30 for rank, category in enumerate(categories)
    }
    presence[categories[0]] = np.array([*beliefs.values()])
    verdicts = {
        (f"old {n}", categories[0]): Verdict(1, (Annotation("a", BOX),), (), 1, 0, True, 1) for n in range(10)
    }
    predictions = {(name, categories[0]): [Prediction(BOX, 1, 0.9)] for name in predicted}
    outlook = Outlook(
        {name: row for row, name in enumerate(names)}, presence, predictions, Consensus(verdicts, {})
    )
    earlier = RequestState(Task.boxes("old 0", categories[0]), 1, 1, False)
    questions = Questions(settings, able, 2, categories, plan.Tally.of([], [earlier]), outlook)
    questions.draw({categories[0]: (names, Pool(np.zeros(len(names)), presence[categories[0]]))})
    questions.confirm({categories[0]: names})
    return [request.task for request in questions.requests]


def test_found_boxes_are_confirmed_likely_photos_drawn_and_unlikely_ones_screened():
    found = [f"found {number}" for number in range(30)]
    beliefs = dict.fromkeys(found, 0.9) | {"likely": 0.8} | {f"unlikely {n}": 0.06 for n in range(50)}
    tasks = planned(beliefs, predicted=found)
    asked = {(task.kind, image.split()[0]) for task in tasks for image, _ in task.keys}
    assert asked == {(Kind.CONFIRM, "found"), (Kind.BOXES, "likely"), (Kind.SCREEN, "unlikely")}
    assert [len(task.tiles) for task in tasks if task.kind is Kind.CONFIRM] == [20]  # Two for each positive.
    assert sum(len(task.keys) for task in planned(beliefs, predicted=found, max_answers=9)) == 9


def test_with_many_categories_a_task_covers_the_likely_ones():
    categories = [f"c{number}" for number in range(30)]
    for task in planned({"x": 0.9, "y": 0.9}, categories, predicted=["y"]):
        assert {category for _, category in task.keys} == {"c0", "c26", "c27", "c28", "c29"}


@pytest.mark.usefixtures("untrained")
def test_tapped_photos_are_boxed_in_the_same_round(new_project, monkeypatch):
    project = new_project(simulation=CAREFUL, candidates=12)
    project.run(1)
    monkeypatch.setattr(
        Priors, "presence", lambda self, *_: {name: 0.06 * own for name, own in self.own.items()}
    )
    project.run(2)
    tapped = {
        (one.image, one.category) for sent in project.store.responses() for one in sent.answers if one.unboxed
    }
    boxed = {(photo.name, found.category) for photo in project.labels().photos for found in photo.annotations}
    assert tapped and tapped <= boxed
