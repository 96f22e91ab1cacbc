"""What the loop hands to the report and to a comparison."""

import json
import re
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
    truth = Labels(["pizza"], [LabelledPhoto(path.name, annotations=[Annotation(**true)])])
    assert label_accuracy([(path, "pizza", window)], truth) == accuracy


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


def test_the_report_agrees_with_evaluate_and_status(new_project, drawn, tmp_path):
    """Nothing shows a cake, and the test set has no burgers."""
    tests = partloop.read_labels(drawn / "test.json")
    for photo in tests.photos:
        photo.annotations = photo.objects("pizza")
    partloop.write_labels(tests, tmp_path / "pizzas.json", "coco")
    project = new_project(categories=["pizza", "burger", "cake"], test=tmp_path / "pizzas.json", budget=5)
    project.run(1)
    project.store.add_responses([Response.of(Answer(next(iter(project.store.photos())), "cake", "ann"))])
    page, status = project.write_report().read_text(), project.status()
    assert f"<b>{partloop.evaluate(project.model_path, tmp_path / 'pizzas.json').mean.f:.2f}</b>" in page
    assert re.search(r"cake</td>\s*<td[^>]*>no detector<", page)
    assert re.search(r"burger</td>\s*<td[^>]*>no boxes to score against<", page)
    assert status.answers > status.rounds[0].answers and f"Answers<b>{status.answers}</b>" in page
    assert re.search(r"of \$5.00\s+rehearsed", page)
    assert "Precision against recall" in page and "needed for cake" in page


@pytest.mark.usefixtures("untrained")
def test_a_repeated_comparison_gives_what_a_fresh_one_would(new_project, drawn, tmp_path, monkeypatch):
    project = new_project(features="hog")

    def compared(out, **options):
        return partloop.compare(project, {"only": {}}, tmp_path / out, seeds=1, **options)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("partloop.loop.compare._save_snapshot", interrupt)
        compared("again", rounds=2)
    assert len(compared("again", rounds=2)[0].rounds) == 2
    truth = partloop.read_labels(drawn / "search.json")
    for photo in truth.photos:
        photo.annotations = photo.objects("pizza")
    partloop.write_labels(truth, tmp_path / "truth.json", "coco")
    options = {"rounds": 1, "truth": tmp_path / "truth.json"}
    assert compared("again", **options) == compared("fresh", **options) != compared("fresh", rounds=1)


@pytest.mark.usefixtures("untrained")
def test_a_comparison_follows_the_examples_and_the_test_set(new_project, drawn, tmp_path):
    tests = partloop.read_labels(drawn / "test.json")
    boxed = [photo for photo in tests.photos if photo.annotations]
    for name, photos in (("test", boxed[2:]), ("examples", boxed[:2])):
        partloop.write_labels(replace(tests, photos=photos), tmp_path / f"{name}.json", "coco")
    project = new_project(features="hog", test=tmp_path / "test.json")

    def first_round():
        return partloop.compare(project, {"only": {}}, tmp_path / "out", seeds=1, rounds=1)[0].rounds[0]

    plain = first_round()
    project.import_labels(tmp_path / "examples.json", examples=True)
    assert first_round().positives != plain.positives
    assert "<dd>2 photos" in (tmp_path / "out/comparison.html").read_text()
    labels = json.loads((tmp_path / "test.json").read_text())
    labels["annotations"][0]["bbox"][0] += 1
    (tmp_path / "test.json").write_text(json.dumps(labels))
    assert first_round().basis != plain.basis


def test_a_comparison_that_cannot_run_says_why(new_project, cli):
    result = cli(
        "compare", new_project(features="hog", budget=0).folder, "--strategies", "near", "--seeds", 1
    )
    assert result.exit_code == 1
    assert "near: no round could run (the budget is spent" in result.stdout


def test_experts_alone_give_labels_and_a_detector(new_project, tmp_path):
    runs = partloop.compare(new_project(), {"default": {}}, tmp_path / "out", seeds=1, rounds=2, experts=True)
    assert runs[1].experts and runs[1].rounds[-1].positives >= 6 and runs[1].rounds[-1].mean
