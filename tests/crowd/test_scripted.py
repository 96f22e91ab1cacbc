from pathlib import Path

import numpy as np
import pytest

from crowd.bench import Bench
from partloop.crowd.protocols import Outcome
from partloop.crowd.replay import ByTrailingPath, ReplayCrowd
from partloop.crowd.simulated import SimulatedCrowd, make_workers
from partloop.data.boxes import iou_matrix
from partloop.data.labels import Annotation, Answer, LabelledPhoto, Labels
from partloop.data.tasks import Batch

BOX = (20.0, 20.0, 70.0, 80.0)


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("/data/search/rice/1.jpg", "search/rice/1.jpg"),
        ("/moved/soup/1.jpg", "search\\soup\\1.jpg"),
        ("/flat/1.jpg", None),
        ("/flat/2.jpg", "./search/rice/2.jpg"),
        ("/data/3.jpg", None),
    ],
)
def test_a_photo_is_found_by_the_end_of_its_path(path, found):
    names = ["search/rice/1.jpg", "search\\soup\\1.jpg", "./search/rice/2.jpg"]
    assert ByTrailingPath(zip(names, names, strict=True)).find(Path(path)) == found


def test_a_namesake_in_another_folder_is_another_photo(tmp_path):
    (tmp_path / "soup").mkdir()
    (tmp_path / "soup" / "1.jpg").touch()
    assert ByTrailingPath([("soup/1.jpg", 1)]).find(tmp_path / "rice" / "1.jpg") is None


def test_replay_keeps_the_order_and_passes_over_banned_workers(bench):
    recorded = [Answer("x/a", "Ramen", worker) for worker in ("d", "me", "b", "a")] + [
        Answer("x/a", "soup", "e")
    ]
    for batch in Batch([bench.request("a", 1)]), Batch([bench.request("a", 9)], banned={"b"}):
        ReplayCrowd(recorded, bench.store).ask(batch)
    assert [worker for _, worker, _ in bench.answers()] == ["d", "crowd:me", "a"]


def test_a_rehearsal_pays_once_for_an_answer_that_a_kill_kept_from_the_store(bench, monkeypatch):
    bench.store.budget_cents = 10
    crowd = ReplayCrowd([Answer("a", "ramen", worker) for worker in "wxyz"], bench.store, cents=3)
    with monkeypatch.context() as broken, pytest.raises(ZeroDivisionError):
        broken.setattr(bench.store, "add_responses", lambda _: 1 / 0)
        crowd.ask(Batch([bench.request("a", 2)]))
    assert crowd.ask(Batch([bench.request("a", 4)])) is Outcome.OUT_OF_BUDGET
    assert (len(bench.answers()), bench.money().rehearsed, bench.money().paid) == (3, 9, 0)


@pytest.mark.parametrize(
    ("careless", "mistakes", "low", "high"), [(0, 0, 1, 1), (0, 1, 0.7, 0.95), (0.4, 1, 0.4, 0.65)]
)
def test_simulated_workers_are_as_good_as_asked(tmp_path_factory, careless, mistakes, low, high):
    photos = [LabelledPhoto(f"{index}.jpg", annotations=[Annotation("rice", BOX)]) for index in range(60)]

    def answers(photos, *totals):
        bench = Bench(tmp_path_factory.mktemp("crowd"))
        for total in totals:
            crowd = SimulatedCrowd(
                Labels(["rice"], photos), make_workers(40, careless, mistakes, 0), bench.store
            )
            crowd.ask(Batch([bench.request(photo.name, total, "rice", (100, 100)) for photo in photos]))
        return bench.answers()

    at_once = answers(photos, 3)
    assert low <= np.mean([iou_matrix(boxes, BOX).max(initial=0) >= 0.5 for *_, boxes in at_once]) <= high
    assert set(answers(photos[::-1], 1, 2, 3)) == set(at_once)


@pytest.mark.parametrize(
    "name",
    [
        "https://example.org/rice/a%20b.jpg?signature=1",
        "/data/upload/3/0a1b2c3d-a%20b.jpg",
        "/data/local-files/?d=rice/a%20b.jpg",
    ],
)
def test_answers_may_name_photos_as_mturk_and_label_studio_do(name):
    assert ByTrailingPath([(name, 1)]).find(Path("/search/rice/a b.jpg")) == 1
