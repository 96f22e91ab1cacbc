"""Projects that start from a name: a ranked pile, a model as the crowd, and people afterwards."""

import json
import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image

from clips import write_clip
from partloop import Project, read_labels
from partloop.crowd.model.suggestions import Suggester
from partloop.crowd.protocols import Outcome
from partloop.data.boxes import iou_matrix
from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.data.tasks import Capabilities, is_model
from partloop.formats import write_labels
from partloop.loop.run import rounds, training
from partloop.project.queries import merged_labels
from tiny_owlvit import draw_photo, tiny_owlvit  # noqa: F401

pytestmark = pytest.mark.usefixtures("tiny_owlvit")
PERFECT = {"workers": 1, "careless": 0, "mistakes": 0}


def write_set(folder, contents):
    """Photos by name, each with the tiles listed, and their true boxes in truth.json beside the folder."""
    random, photos = np.random.default_rng(len(contents)), []
    for name, tiles in contents.items():
        pixels, objects = draw_photo(random, tiles)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name)
        photos.append(LabelledPhoto(name, folder / name, 128, 128, [Annotation(*one) for one in objects]))
    write_labels(Labels(["red", "blue", "green"], photos), folder.parent / "truth.json")
    return {photo.name: photo for photo in photos}


@pytest.fixture(scope="module")
def pile(tmp_path_factory):
    """Eight photos of red tiles among 140, and two more as examples."""
    root = tmp_path_factory.mktemp("pile")
    write_set(root / "examples" / "photos", {f"example{n}.png": ["red"] * 2 for n in range(2)})
    contents = {
        f"{n}.png": ["red"] * 2 if n < 8 else [("blue", "green")[n % 2]] * (n % 3) for n in range(140)
    }
    write_set(root / "photos", contents)
    return root


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """Twelve results for each keyword, a third of them wrong. The model has no name for green tiles."""
    root = tmp_path_factory.mktemp("searched")
    tiles = {"red": "red", "blue": "blue", "flumbrix": "green"}
    contents = {f"{word}/{n}.png": [tile] * (n % 3) for word, tile in tiles.items() for n in range(12)}
    return root, write_set(root / "photos", contents)


@pytest.fixture
def start(new_project, tiny_owlvit, monkeypatch):  # noqa: F811
    def start(root, **changes):
        usual = {
            "categories": ["red"],
            "source": f"folder:{root / 'photos'}",
            "crowd": f"simulated:{root / 'truth.json'}",
            "simulation": PERFECT,
            "answers_per_photo": 1,
        }
        return new_project(**usual | changes)

    return start


@pytest.fixture
def edited():
    """The project, opened again after a change to its settings file."""
    with ExitStack() as stack:

        def edited(project, old, new):
            path = project.folder / "partloop.toml"
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new))
            return stack.enter_context(Project(project.folder))

        yield edited


def asked(project, number):
    return [key for one in project.store.requests() if one.round == number for key in one.task.keys]


def is_red(key):
    return int(key[0].removesuffix(".png")) < 8


def test_a_name_puts_the_rare_photos_first(start, pile, untrained):
    project = start(pile, ranking="name")
    project.run(1, threads=1)
    assert sum(map(is_red, asked(project, 1))) >= 7 and is_red(asked(project, 1)[0])
    assert len(project.store.photos()) == 12, "only the candidates are copied"


def test_examples_and_then_answers_rank_the_pile_without_the_model(start, pile, untrained, monkeypatch):
    monkeypatch.delattr("partloop.loop.networks.OpenVocabulary")
    project = start(pile, examples=pile / "examples" / "truth.json", first=4)
    project.run(2, threads=1)
    found = [key for key in project.store.candidates() if is_red(key)]
    assert len(found) >= 6, "ten photos at random would hold none or one"


def test_far_draws_on_both_ends_of_the_whole_pile(start, pile, untrained):
    project = start(pile, examples=pile / "examples" / "truth.json", first=4, strategy="far")
    project.run(1, threads=1)
    assert [*map(is_red, project.store.candidates())] == [True, True, False, False]


def test_a_name_finds_the_frames_of_a_video(start, tmp_path, untrained):
    random = np.random.default_rng(0)
    frames = [draw_photo(random, ["red" if n == 5 else "blue", "green", "green"])[0] for n in range(8)]
    write_clip(tmp_path / "photos" / "clip.mp4", frames, fps=1)
    project = start(tmp_path, crowd="model", first=1)
    project.run(threads=1)
    assert [*project.store.candidates()] == [("clip.mp4.frame000005.jpg", "red")]
    assert [len(answer.boxes) for answer in project.store.answers()] == [1]


def test_a_pile_gives_no_negatives_that_nobody_saw(start, pile, untrained, monkeypatch):
    trained_on = []
    monkeypatch.setattr(training, "train", lambda _, labels, *rest: trained_on.append(labels))
    project = start(pile, categories=["red", "blue"], ranking="name", first=4, negatives="all")
    project.run(1, threads=1)
    checked = {(photo.name, category) for photo in trained_on[0].photos for category in photo.checked}
    assert checked == set(asked(project, 1))


def test_without_the_model_the_search_says_so_and_goes_on(
    start, pile, untrained, tmp_path, monkeypatch, caplog
):
    (tmp_path / "google" / "owlvit-base-patch32").mkdir(parents=True)
    monkeypatch.setenv("PARTLOOP_BACKBONE", str(tmp_path))
    project = start(pile, ranking="name")
    assert project.run(1, threads=1) == ""
    assert "cannot be searched by name" in caplog.text and len(asked(project, 1)) >= 10


def test_a_model_labels_what_it_knows_and_its_mark_goes_everywhere(start, searched, cli, tmp_path):
    root, truth = searched
    project = start(root, categories=["red", "blue", "flumbrix"], crowd="model", max_answers=1)
    said = cli("run", project.folder, "--threads", 1).output
    assert "against model-labelled photos (0 answers" in said
    assert "show agreement" in cli("info", project.folder).output

    status = json.loads(cli("status", project.folder, "--json").output)
    assert (status["answers"], status["model_labelled"], status["untrusted"]) == (0, 72, ["flumbrix"])
    report = (project.folder / "report.html").read_text()
    for text in (cli("status", project.folder).output, report):
        for words in (
            "Model-labelled labels: 72",
            "cannot be trusted with flumbrix",
            "by hand",
            "against model-labelled",
        ):
            assert words in text

    for format, name in {"coco": "a.json", "csv": "b.csv", "voc": "c", "yolo": "d", "cvat": "e.xml"}.items():
        project.export(tmp_path / name, format)
        photos = read_labels(tmp_path / name).photos
        assert all(photo.model_labelled for photo in photos if photo.annotations) and photos, format
    for (name, category), verdict in merged_labels(project).consensus.verdicts.items():
        overlaps = iou_matrix(
            [o.box for o in verdict.objects], [o.box for o in truth[name].objects(category)]
        )
        assert len(overlaps) == overlaps.shape[1] and (overlaps.max(axis=1, initial=0) > 0.3).all()


def test_a_made_up_name_stops_the_run_until_it_is_described(start, pile, untrained, edited, caplog):
    project = start(pile, categories=["flumbrix"], crowd="model", about={"flumbrix": {"description": "qzx"}})
    assert "cannot be trusted with flumbrix" in project.run(threads=1)
    assert "sure of one in 0 of 12 photos" in caplog.text and not project.store.answers()
    project = edited(project, '"qzx"', '"red"')
    assert project.run(threads=1) == "" and project.status().untrusted == ()
    boxed = [is_red((answer.image,)) for answer in project.store.answers() if answer.boxes]
    assert len(boxed) >= 5 and all(boxed)


def test_an_interrupted_model_answers_each_question_once(start, searched, untrained, monkeypatch):
    project = start(searched[0], categories=["red", "blue"], crowd="model")
    add = project.store.add_responses

    def interrupted(responses):
        add(responses)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(project.store, "add_responses", interrupted)
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                project.run(threads=1)
    assert project.run(threads=1) == ""
    assert len(project.store.responses()) == 48 and len(project.status().rounds) == 1


def test_people_get_the_doubts_first_and_outrank_the_model(start, searched, untrained, edited, monkeypatch):
    root, truth = searched
    # A threshold among the scores of the true boxes makes the model unsure of them.
    monkeypatch.setattr("partloop.crowd.model.correction._OWN", 3.0)
    monkeypatch.setattr("partloop.crowd.model.correction._PASSES", 0)
    project = start(root, categories=["red", "blue"], crowd="model", first=10, max_answers=3)
    project.run(threads=1)
    before = merged_labels(project)
    project = edited(project, 'crowd = "model"', f'crowd = "simulated:{root / "truth.json"}"')
    project.run(2, threads=1)
    first = asked(project, 2)[0]
    assert first == before.in_doubt()[0] and before.consensus.verdicts[first].by_model
    after = merged_labels(project).consensus.verdicts[first]
    assert not after.by_model and len(after.objects) == len(truth[first[0]].objects(first[1]))
    assert (
        0 < sum(not is_model(one.worker) for one in project.store.answers()) == project.status().answers <= 6
    )


def test_the_owner_gets_suggestions_without_waiting_for_them(start, searched, untrained, monkeypatch):
    root, truth = searched
    page_is_up, shown = threading.Event(), {}
    suggest = Suggester._suggest
    monkeypatch.setattr(Suggester, "_suggest", lambda *given: page_is_up.wait(60) and suggest(*given))

    class Owner:
        capabilities = Capabilities(owner=True, people=True)

        def ask(self, batch):
            assert not batch.suggestions
            page_is_up.set()
            deadline = time.monotonic() + 120
            while len(batch.suggestions) < len(batch.requests) and time.monotonic() < deadline:
                time.sleep(0.01)
            shown.update(batch.suggestions)
            return Outcome.LATER

        def close(self, finished):
            pass

    monkeypatch.setattr(rounds, "open_crowd", lambda *_: Owner())
    project = start(root, crowd="me", suggest=True)
    project.run(1, threads=1)
    assert len(shown) == len(asked(project, 1)) and not project.store.answers()
    assert all(len(boxes) == len(truth[name].objects("red")) for (name, _), boxes in shown.items())
