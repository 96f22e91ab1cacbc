import time

import pytest
import requests

from crowd.bench import Visitor, in_background, submission
from partloop.crowd.protocols import Outcome
from partloop.data.tasks import Batch

STUDY = {"web_pay_cents": 4, "web_fee_percent": 25, "photos_per_payment": 2, "completion_code": "C0DE"}


def study(bench, batch, budget, *participants, **settings):
    crowd = bench.open("web", budget, **STUDY | settings)
    crowd.offer(batch)
    return crowd, *(Visitor(crowd.link, participant=name) for name in participants)


def test_the_budget_counts_work_that_is_still_out(bench, caplog):
    caplog.set_level("INFO", "partloop")
    batch = Batch(bench.requests(9))
    crowd, first, second, third = study(bench, batch, 14, "p1", "p2", "p3")
    assert "$9.00 an hour" in caplog.text and "PROLIFIC_PID={{%PROLIFIC_PID%}}" in caplog.text
    first.look(), second.look()
    assert (bench.store.cents_left(), bench.money().reserved, bench.money().spent) == (4, 10, 0)
    assert third.look()["state"] == "full"
    asked = in_background(crowd.ask, batch)
    assert first.answer_all()["code"] == second.answer_all()["code"] == "C0DE"
    assert asked.result(10) is Outcome.OUT_OF_BUDGET
    assert (len(bench.answers()), bench.money().spent) == (4, 10)


def test_submitting_twice_across_a_crash_is_one_answer_and_one_payment(bench, monkeypatch):
    batch = Batch(bench.requests(2))
    crowd, worker = study(bench, batch, 10, "p1", photos_per_payment=1)
    answer = submission(worker.look()["tasks"][0])
    with monkeypatch.context() as broken:
        broken.setattr(bench.store, "add_payments", lambda _: 1 / 0)
        assert worker.send(answer).status_code == 500
    crowd.close(finished=False)
    _, worker = study(bench, batch, 10, "p1", photos_per_payment=1)
    assert worker.send(answer).json()["code"] == worker.send(answer).json()["code"] == "C0DE"
    assert bench.money().paid_to == {"prolific:p1": 5}
    assert (len(bench.answers()), bench.store.cents_left()) == (1, 5)


def test_someone_who_leaves_without_answering_costs_nothing(bench, let_pass):
    batch = Batch(bench.requests(2))
    crowd, idler, worker = study(bench, batch, 5, "p1", "p2")
    idler.look()
    let_pass(181)
    asked = in_background(crowd.ask, batch)
    while bench.money().reserved and not asked.done():
        time.sleep(0.02)
    assert worker.answer_all()["state"] == "finished"
    assert asked.result(10) is Outcome.DONE and bench.money().spent == 5


@pytest.mark.parametrize("ending", ["banned", "out of work", "closing"])
def test_whoever_has_begun_gets_the_code(bench, let_pass, caplog, ending):
    caplog.set_level("INFO", "partloop")
    crowd, worker = study(bench, Batch(bench.requests(1)), 10, "p1")
    assert worker.answer()["state"] == "waiting"
    if ending == "banned":
        crowd.offer(Batch(bench.requests(3), banned={"prolific:p1"}))
    elif ending == "out of work":
        let_pass(61)
    else:
        closed = in_background(crowd.close)
        while "completion code" not in caplog.text:
            time.sleep(0.01)
    assert worker.look()["code"] == "C0DE"
    if ending == "closing":
        closed.result(10)
    assert bench.money().spent == 5


def test_someone_whose_place_has_passed_on_loses_no_answer_and_the_budget_holds(bench, let_pass):
    batch = Batch(bench.requests(9))
    crowd, sleeper, other = study(bench, batch, 5, "p1", "p2")
    held = sleeper.answer()["tasks"][0]
    let_pass(10)
    assert other.look()["state"] == "waiting"
    let_pass(600)
    assert other.answer_all()["code"] == "C0DE"
    assert sleeper.send(submission(held)).json()["state"] == "full"
    assert len(bench.answers()) == 4 and bench.money().spent == 5
    assert bench.money().as_json()["without_code"] == ["prolific:p1"]
    crowd.close(finished=False)
    study(bench, batch, 10)
    assert sleeper.look()["code"] == "C0DE" and bench.money().paid == 10


def test_someone_who_was_away_gets_the_code_if_their_place_is_still_free(bench, let_pass):
    crowd, sleeper = study(bench, Batch(bench.requests(9)), 5, "p1", photos_per_payment=4)
    held = sleeper.answer()["tasks"][0]
    let_pass(600)
    crowd.service.finish()
    assert bench.money().reserved == 0
    assert sleeper.send(submission(held)).json()["code"] == "C0DE" and bench.money().paid == 5


def test_a_page_left_open_for_an_hour_gives_up_its_place(bench, let_pass):
    _, idler, worker = study(bench, Batch(bench.requests(9)), 5, "p1", "p2")
    held = idler.look()["tasks"][0]
    for _ in range(2):
        idler.look(showing=held["id"], idle=3600)
    assert worker.answer_all()["code"] == "C0DE"


@pytest.mark.parametrize("arrival", [{"name": "ann"}, {"participant": "{{%PROLIFIC_PID%}}"}])
def test_a_study_admits_only_participants(bench, arrival):
    (crowd,) = study(bench, Batch([]), 10)
    assert "Prolific" in requests.post(crowd.link, json=arrival).json()["error"]
