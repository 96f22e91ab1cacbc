"""What a run asks, whom it pays, and when it stops."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest

from partloop import PartloopError
from partloop.crowd.simulated import make_workers
from partloop.data.tasks import answers_bought
from partloop.formats import read_labels, write_labels
from partloop.loop.annotate import split_examples
from partloop.loop.stopping import still_improves
from partloop.project.history import CategoryResult

pytestmark = pytest.mark.usefixtures("untrained")


def answers_a_question(project):
    return Counter((answer.image, answer.category) for answer in project.store.answers())


def test_the_paper_asks_five_people_about_all_first_photos_and_half_of_the_later(new_project, cli):
    project = new_project(preset="paper")
    assert project.run(3) == ""
    assert set(answers_a_question(project).values()) == {5}
    assert all(name.startswith(category) for name, category in answers_a_question(project))
    status = json.loads(cli("status", project.folder, "--json").stdout)
    assert [(done["round"], done["answers"]) for done in status["rounds"]] == [(1, 120), (2, 150), (3, 180)]
    assert (status["answers"], status["spent"]) == (180, 0)


@pytest.mark.parametrize("preset", ["none", "paper"])
def test_the_cap_on_answers_holds(new_project, preset):
    project = new_project(preset=preset, max_answers=37)
    assert "cap of 37 answers" in project.run(9)
    assert all(33 <= count <= 37 for count in answers_bought(project.store.responses()).values())
    before = project.status()
    assert "cap of 37 answers" in project.run(9)
    assert project.status() == before


def test_the_budget_holds_and_is_shared(new_project):
    project = new_project(budget=0.5)
    for _ in range(2):
        assert "budget" in project.run(9)
        assert (project.status().spent, project.status().answers, len(project.status().rounds)) == (
            0.48,
            16,
            1,
        )
    assert answers_bought(project.store.responses()) == {"pizza": 8, "burger": 8}


def test_a_run_ends_when_the_photos_do(new_project, cli):
    project = new_project(preset="paper", candidates=20)
    result = cli("run", project.folder, "--rounds", 5)
    assert (result.exit_code, len(project.status().rounds)) == (0, 2)
    assert "ran out of photos" in result.stdout


def test_disagreement_buys_more_answers(new_project):
    project = new_project()
    project.run(2)
    counts = answers_a_question(project).values()
    assert min(counts) <= 2 and 4 <= max(counts) <= 6


def test_one_perfect_worker_is_enough(new_project, drawn):
    project = new_project(simulation={"workers": 1, "careless": 0, "mistakes": 0})
    project.run(2)
    truth = {photo.name: photo for photo in read_labels(drawn / "search.json").photos}
    checked = [(photo, category) for photo in project.labels().photos for category in photo.checked]
    assert len(checked) >= 0.9 * project.status().answers
    for photo, category in checked:
        assert len(photo.objects(category)) == len(truth[f"search/{photo.name}"].objects(category))


def test_careless_workers_get_no_more_tasks(new_project):
    project = new_project(simulation={"workers": 6, "careless": 0.3, "mistakes": 0.2}, first=20, candidates=2)
    project.run(1)
    banned, before = project.store.bans(), len(project.store.answers())
    assert banned and banned <= {worker.name for worker in make_workers(6, 0.3, 0.2, 0) if worker.careless}
    project.run(2)
    later = {answer.worker for answer in project.store.answers()[before:]}
    assert later and not later & banned


def test_examples_are_shown_or_hidden_checks_but_never_both(new_project, drawn, tmp_path):
    examples = read_labels(drawn / "test.json")
    write_labels(examples, tmp_path / "examples.json", "coco")
    project = new_project(examples=tmp_path / "examples.json")
    owned = set(answers_a_question(project))
    assert project.status().answers == 0
    project.run(1)
    shown = {example.image for example in split_examples(project.store.answers())[0]}
    checks = {key[0] for key in owned if answers_a_question(project)[key] > 1}
    assert shown and checks and not shown & checks


def test_a_lone_category_gets_background_photos(new_project):
    project = new_project(categories=["pizza"], preset="paper")
    project.run(1)
    assert Counter(keyword for _, keyword in project.store.candidates()) == {"pizza": 12, "burger": 12}
    assert len(answers_a_question(project)) == 12


def test_recorded_answers_about_other_photos_are_an_error(new_project, tmp_path):
    (tmp_path / "answers.csv").write_text("image,worker,x1,y1,x2,y2\nelse.jpg,ann,1,1,9,9\n")
    with pytest.raises(PartloopError, match="none of the photos"):
        new_project(crowd=f"replay:{tmp_path / 'answers.csv'}").run(1)


@pytest.mark.parametrize(
    ("estimates", "patience", "improves"),
    [
        ([0.5, 0.6, 0.6, 0.55], 2, False),
        ([0.5, 0.6, 0.6, 0.7], 2, True),
        ([0.8, 0.5, 0.6, 0.7], 2, False),
        ([0, 0, 0], 2, False),
        ([0, 0, 0.3], 2, True),
        ([None, None, None, 0.1], 2, True),
        ([0.5] * 9, 0, True),
    ],
)
def test_a_category_rests_when_its_estimate_stays_flat(estimates, patience, improves):
    results = [CategoryResult(answers=n, positives=n, estimate=e) for n, e in enumerate(estimates)]
    rounds = [SimpleNamespace(categories={"a": result}) for result in results]
    assert still_improves(rounds, "a", patience) == improves


def test_a_replayed_worker_called_me_is_an_ordinary_one(new_project, drawn, tmp_path):
    names = [path.relative_to(drawn) for path in (drawn / "search").rglob("*.jpg")]
    rows = [f"{name},{row}" for name in names for row in ("me,1,1,90,90", "ann,,,,", "bo,,,,")]
    (tmp_path / "answers.csv").write_text("\n".join(["image,worker,x1,y1,x2,y2", *rows]))
    project = new_project(
        crowd=f"replay:{tmp_path / 'answers.csv'}", consensus="majority", answers_per_photo=3
    )
    project.run(1)
    photos = project.labels().photos
    assert photos and not any(not found.ignore for photo in photos for found in photo.annotations)
