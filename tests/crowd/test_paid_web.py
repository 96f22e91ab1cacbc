import time

import pytest
import requests

from crowd.bench import Visitor, in_background, verdict
from partloop.crowd.tasks import Order, Outcome

STUDY = {"web_pay_cents": 4, "web_fee_percent": 25, "photos_per_payment": 2, "completion_code": "C0DE"}


def study(bench, order, budget, *participants, **settings):
    crowd = bench.open("web", budget, **STUDY | settings)
    crowd.offer(order)
    return crowd, *(Visitor(crowd.link, participant=name, session="s1") for name in participants)


def test_the_budget_counts_work_that_is_still_out(bench, caplog):
    caplog.set_level("INFO", "partloop")
    order = Order(bench.tasks(9))
    crowd, first, second, third = study(bench, order, 14, "p1", "p2", "p3")
    assert "$9.00 an hour" in caplog.text and "PROLIFIC_PID={{%PROLIFIC_PID%}}" in caplog.text
    first.look(), second.look()
    assert bench.ledger.left() == 4
    assert third.look() == {"state": "closed", "unpaid": True, "done": 0}
    asked = in_background(crowd.ask, order)
    assert first.answer_all() == second.answer_all() == {"state": "finished", "code": "C0DE", "done": 2}
    assert asked.result(10) is Outcome.OUT_OF_BUDGET
    assert (len(bench.answers()), bench.ledger.spent()) == (4, 10)


def test_submitting_twice_across_a_crash_is_one_answer_and_one_payment(bench, monkeypatch):
    order = Order(bench.tasks(2))
    crowd, worker = study(bench, order, 10, "p1", photos_per_payment=1)
    answer = verdict(worker.look()["tasks"][0])
    with monkeypatch.context() as broken:
        broken.setattr(bench.store, "add_answer", lambda _: 1 / 0)
        assert worker.send(answer).status_code == 500
    crowd._server.close()
    bench.crowds.clear()
    _, worker = study(bench, order, 10, "p1", photos_per_payment=1)
    assert (
        worker.send(answer).json()
        == worker.send(answer).json()
        == {"state": "finished", "code": "C0DE", "done": 1}
    )
    assert (len(bench.answers()), bench.ledger.left()) == (1, 5)


def test_someone_who_leaves_without_answering_costs_nothing(bench, let_pass):
    order = Order(bench.tasks(2))
    crowd, idler, worker = study(bench, order, 5, "p1", "p2")
    idler.look()
    let_pass(181)
    asked = in_background(crowd.ask, order)
    while bench.ledger.spent() and not asked.done():
        time.sleep(0.02)
    assert worker.answer_all()["state"] == "finished"
    assert asked.result(10) is Outcome.DONE and bench.ledger.spent() == 5


@pytest.mark.parametrize("ending", ["banned", "out of work", "closing"])
def test_whoever_has_begun_gets_the_code(bench, let_pass, caplog, ending):
    caplog.set_level("INFO", "partloop")
    crowd, worker = study(bench, Order(bench.tasks(1)), 10, "p1")
    assert worker.answer()["state"] == "waiting"
    if ending == "banned":
        crowd.offer(Order(bench.tasks(3), banned={"prolific:p1"}))
    elif ending == "out of work":
        let_pass(61)
    else:
        closed = in_background(crowd.close)
        while "completion code" not in caplog.text:
            time.sleep(0.01)
    assert worker.look()["code"] == "C0DE"
    if ending == "closing":
        closed.result(10)
    assert bench.ledger.spent() == 5


def test_a_second_session_is_the_same_worker(bench):
    crowd, worker = study(bench, Order(bench.tasks(2, total=2)), 10, "p1")
    worker.answer_all()
    assert Visitor(crowd.link, participant="p1", session="s2").look()["state"] == "waiting"
    assert bench.ledger.spent() == 5


@pytest.mark.parametrize("arrival", [{"name": "ann"}, {"participant": "{{%PROLIFIC_PID%}}"}])
def test_a_study_admits_only_participants(bench, arrival):
    (crowd,) = study(bench, Order([]), 10)
    assert "Prolific" in requests.post(crowd.link, json=arrival).json()["error"]
