"""What every crowd promises. Each is staffed by people who draw the same box."""

import time
from collections import Counter

import pytest

from crowd.annotators import annotation, export
from crowd.bench import BOX, Visitor, in_background
from partloop.crowd.replay import ReplayCrowd
from partloop.crowd.simulated import SimulatedCrowd, hire
from partloop.crowd.tasks import Order, Outcome
from partloop.data.labels import Annotation, Answer, LabelledPhoto, Labels

NAMES = ["A0", "A1", "A2", "A3"]
PHOTOS = [str(number) for number in range(4)]
CROWDS = ["replay", "simulated", "me", "web", "mturk", "label-studio"]


class Staffed:
    def __init__(self, kind, bench, request):
        self.kind, self.bench = kind, bench
        self.settings = {"patience_seconds": 0.05}
        self.visitors = []
        if kind == "mturk":
            stand_in = request.getfixturevalue("mturk")
            stand_in.workers = NAMES
            self.settings = {"mturk_endpoint": stand_in.url}
        self.crowd = self._open()

    def _open(self):
        if self.kind == "replay":
            answers = [Answer(photo, "ramen", name, (BOX,)) for photo in PHOTOS for name in NAMES]
            return ReplayCrowd(answers, self.bench.desk)
        if self.kind == "simulated":
            photos = [LabelledPhoto(photo, annotations=[Annotation("ramen", BOX)]) for photo in PHOTOS]
            return SimulatedCrowd(Labels(["ramen"], photos), hire(len(NAMES), 0, 0, 0), self.bench.desk)
        return self.bench.open(self.kind, 1000, **self.settings)

    def restart(self):
        self.crowd.close()
        self.crowd = self._open()

    def ask(self, order):
        if self.kind in ("me", "web"):
            return self._ask_at_the_page(order)
        outcome = self.crowd.ask(order)
        if outcome is Outcome.LATER:
            users = range(1, 1 + order.tasks[0].total)
            export(self.bench.folder / "label-studio", lambda _: [annotation(user) for user in users])
            return self.crowd.ask(order)
        return outcome

    def _ask_at_the_page(self, order):
        self.crowd.offer(order)
        arrivals = [{}] if self.kind == "me" else [{"name": name} for name in NAMES]
        self.visitors = self.visitors or [Visitor(self.crowd.link, **arrival) for arrival in arrivals]
        asked = in_background(self.crowd.ask, order)
        deadline = time.monotonic() + 60
        while not asked.done() and time.monotonic() < deadline:
            for visitor in self.visitors:
                visitor.answer_all()
            time.sleep(0.02)
        return asked.result(0)


@pytest.fixture
def staffed(kind, bench, request):
    return Staffed(kind, bench, request)


@pytest.mark.parametrize("kind", CROWDS)
def test_an_order_is_filled_once_however_often_it_is_repeated(bench, staffed):
    total = 1 if staffed.kind == "me" else 2
    order = Order(bench.tasks(3, total))
    assert staffed.ask(Order([])) is staffed.ask(order) is Outcome.DONE
    answers = bench.store.answers()
    assert Counter(answer.image for answer in answers) == dict.fromkeys("012", total)
    assert {(answer.category, answer.boxes) for answer in answers} == {("ramen", (BOX,))}
    staffed.restart()
    assert staffed.ask(order) is Outcome.DONE
    assert bench.store.answers() == answers


@pytest.mark.parametrize("kind", CROWDS)
def test_nobody_answers_a_question_twice(bench, staffed):
    for total in (1, 2, 3):
        assert staffed.ask(Order(bench.tasks(2, total))) is Outcome.DONE
    assert len(set(bench.answers())) == len(bench.answers())
    assert len(bench.answers()) == (2 if staffed.kind in ("me", "label-studio") else 6)


@pytest.mark.parametrize("kind", [kind for kind in CROWDS if kind not in ("me", "label-studio")])
def test_a_banned_worker_gives_no_more_answers(bench, staffed):
    staffed.ask(Order(bench.tasks(1)))
    ((_, worker, _),) = bench.answers()
    staffed.ask(Order(bench.tasks(4, total=2)[1:], banned={worker}))
    later = [name for _, name, _ in bench.answers()[1:]]
    assert len(later) >= 3 and worker not in later
