"""What every crowd promises. Each is staffed by people who draw the same box."""

import time
from collections import Counter

import pytest

from crowd.annotators import annotation, export
from crowd.bench import BOX, Visitor, in_background
from partloop.crowd.protocols import Outcome
from partloop.crowd.replay import ReplayCrowd
from partloop.crowd.simulated import SimulatedCrowd, make_workers
from partloop.data.labels import Annotation, Answer, LabelledPhoto, Labels
from partloop.data.tasks import Batch, current_answers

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
            return ReplayCrowd(answers, self.bench.store)
        if self.kind == "simulated":
            photos = [LabelledPhoto(photo, annotations=[Annotation("ramen", BOX)]) for photo in PHOTOS]
            return SimulatedCrowd(
                Labels(["ramen"], photos), make_workers(len(NAMES), 0, 0, 0), self.bench.store
            )
        return self.bench.open(self.kind, 1000, **self.settings)

    def restart(self):
        self.crowd.close()
        self.crowd = self._open()

    def ask(self, batch):
        if self.kind in ("me", "web"):
            return self._ask_at_the_page(batch)
        outcome = self.crowd.ask(batch)
        if outcome is Outcome.LATER:
            users = range(1, 1 + batch.requests[0].total)
            export(self.bench.folder / "label-studio", lambda _: [annotation(user) for user in users])
            return self.crowd.ask(batch)
        return outcome

    def _ask_at_the_page(self, batch):
        self.crowd.offer(batch)
        arrivals = [{}] if self.kind == "me" else [{"name": name} for name in NAMES]
        self.visitors = self.visitors or [Visitor(self.crowd.link, **arrival) for arrival in arrivals]
        asked = in_background(self.crowd.ask, batch)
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
def test_a_batch_is_filled_once_however_often_it_is_repeated(bench, staffed):
    total = 1 if staffed.kind == "me" else 2
    batch = Batch(bench.requests(3, total))
    assert staffed.ask(Batch([])) is staffed.ask(batch) is Outcome.DONE
    answers = current_answers(bench.store.responses())
    assert Counter(answer.image for answer in answers) == dict.fromkeys("012", total)
    assert {(answer.category, answer.boxes) for answer in answers} == {("ramen", (BOX,))}
    staffed.restart()
    assert staffed.ask(batch) is Outcome.DONE
    assert current_answers(bench.store.responses()) == answers


@pytest.mark.parametrize("kind", CROWDS)
def test_nobody_answers_a_question_twice(bench, staffed):
    for total in (1, 2, 3):
        assert staffed.ask(Batch(bench.requests(2, total))) is Outcome.DONE
    assert len(set(bench.answers())) == len(bench.answers())
    assert len(bench.answers()) == (2 if staffed.kind in ("me", "label-studio") else 6)


@pytest.mark.parametrize("kind", [kind for kind in CROWDS if kind not in ("me", "label-studio")])
def test_a_banned_worker_gives_no_more_answers(bench, staffed):
    staffed.ask(Batch(bench.requests(1)))
    ((_, worker, _),) = bench.answers()
    staffed.ask(Batch(bench.requests(4, total=2)[1:], banned={worker}))
    later = [name for _, name, _ in bench.answers()[1:]]
    assert len(later) >= 3 and worker not in later
