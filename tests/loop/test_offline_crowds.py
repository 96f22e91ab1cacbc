from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from partloop.crowd.replay import ByTrailingPath, ReplayCrowd
from partloop.crowd.simulated import SimulatedCrowd, hire
from partloop.crowd.tasks import Order, Task
from partloop.data.boxes import iou_matrix
from partloop.data.labels import Annotation, Answer, LabelledPhoto, Labels
from partloop.loop.desk import StoreDesk
from partloop.loop.store import Store

BOX = (20.0, 20.0, 70.0, 80.0)


def answers_of(make_crowd, *orders):
    with closing(Store(Path(":memory:"))) as store:
        for order in orders:
            make_crowd(StoreDesk(store)).ask(order)
        return store.answers()


def task(name, total):
    return Task(name, "rice", Path(), (100, 100), total)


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


def test_replay_keeps_the_order_and_passes_over_banned_workers():
    recorded = [Answer("x/a.jpg", "Rice", worker) for worker in "dcba"] + [Answer("x/a.jpg", "soup", "e")]
    orders = Order([task("a.jpg", 1)]), Order([task("a.jpg", 9)], banned={"b"})
    assert [a.worker for a in answers_of(lambda desk: ReplayCrowd(recorded, desk), *orders)] == list("dca")


@pytest.mark.parametrize(
    ("careless", "mistakes", "low", "high"), [(0, 0, 1, 1), (0, 1, 0.7, 0.95), (0.4, 1, 0.4, 0.65)]
)
def test_simulated_workers_are_as_good_as_asked(careless, mistakes, low, high):
    photos = [LabelledPhoto(f"{index}.jpg", annotations=[Annotation("rice", BOX)]) for index in range(60)]

    def crowd(desk):
        return SimulatedCrowd(Labels(["rice"], photos), hire(40, careless, mistakes, 0), desk)

    at_once = answers_of(crowd, Order([task(photo.name, 3) for photo in photos]))
    assert low <= np.mean([iou_matrix(a.boxes, BOX).max(initial=0) >= 0.5 for a in at_once]) <= high
    in_turn = answers_of(crowd, *(Order([task(photo.name, n) for photo in photos[::-1]]) for n in (1, 2, 3)))
    assert set(in_turn) == set(at_once)
