"""What the loop hands to the report and to a comparison."""

from dataclasses import replace

import pytest

import partloop
from partloop.data.labels import Annotation, Answer, LabelledPhoto, Labels
from partloop.data.tasks import OWNER, Response
from partloop.loop.compare import label_accuracy
from partloop.project.reporting import round_row
from partloop.sources import Photo

BOX, INSIDE, ELSEWHERE = (10, 10, 100, 100), (20, 20, 40, 40), (120, 110, 190, 140)


@pytest.mark.usefixtures("untrained")
def test_a_round_with_no_model_has_no_scores_but_a_useless_model_has(new_project):
    project = new_project()
    project.run(1)
    page = project.write_report().read_text()
    assert "no scores yet" in page and 'data-label="F"' not in page
    assert round_row(replace(project.status().rounds[0], unscored="")).mean.f == 0


@pytest.mark.usefixtures("untrained")
def test_the_owner_is_not_scored_as_a_worker(new_project):
    project = new_project(crowd="me")
    project.store.add_photo(Photo("a.jpg", "a", 200, 150, ""))
    project.store.add_responses([Response.of(Answer("a", "pizza", OWNER, (BOX,)))])
    assert "Workers" not in project.write_report().read_text()
    project.store.add_responses([Response.of(Answer("a", "pizza", "ann", (BOX,)))])
    page = project.write_report().read_text()
    assert "<td>ann" in page and f"<td>{OWNER}" not in page


@pytest.mark.parametrize(
    ("window", "ignore", "accuracy"),
    [(BOX, False, 1), (INSIDE, False, 0), (INSIDE, True, None), (ELSEWHERE, True, 0)],
)
def test_labels_are_judged_as_in_the_scores(drawn, window, ignore, accuracy):
    path, true = drawn / "test/pizza/000.jpg", {"category": "pizza", "box": BOX, "ignore": ignore}
    ours, truth = (
        Labels(["pizza"], [LabelledPhoto(path.name, annotations=[found], checked={"pizza": 1})])
        for found in (Annotation("pizza", window), Annotation(**true))
    )
    assert label_accuracy(ours, truth, {path.name: path}) == accuracy


@pytest.mark.usefixtures("untrained")
def test_a_comparison_takes_a_path_and_says_what_the_runs_used(new_project, tmp_path):
    folder = str(new_project(features="deep").folder)
    setups = {"ours": {}, "theirs": {"preset": "paper", "strategy": "near"}}
    runs = partloop.compare(folder, setups, tmp_path / "out", seeds=1, rounds=1)
    page = (tmp_path / "out" / "comparison.html").read_text()
    assert "paper preset: features is deep, not hog; first is 12, not 100; candidates is 6, not 100." in page
    for words in ("<dd>6 a category, but 12 in the first", "<dd>by cross-validation", "Strategy: near"):
        assert words in page
    assert f"no scores, from {runs[1].rounds[0].answers} answers" in page
