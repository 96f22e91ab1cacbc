import itertools
import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import requests
from botocore.config import Config

from crowd.bench import BOX, Bench, in_background, submission
from crowd.stand_in import data_of
from partloop.crowd.mturk import api
from partloop.crowd.protocols import Outcome
from partloop.crowd.settings import CrowdSettings
from partloop.data.tasks import Batch, Instructions
from partloop.errors import PartloopError


def open_crowd(bench, mturk, budget=1000, workers=5, pay=5, **settings):
    mturk.workers = [f"A{number}" for number in range(workers)]
    return bench.open("mturk", budget, mturk_endpoint=mturk.url, mturk_pay_cents=pay, **settings)


def wait_for_hit(mturk, asked):
    while "GetHIT" not in mturk.calls:
        assert not asked.done(), asked.result()
        time.sleep(0.01)
    return mturk.hits["H0"]


def test_the_papers_round_costs_what_the_paper_says(bench, mturk, caplog):
    caplog.set_level("DEBUG", "partloop")
    mturk.fault = lambda operation: None if operation != "CreateHIT" or "an hour" in caplog.text else 500
    assert open_crowd(bench, mturk).ask(Batch(bench.requests(20, total=5))) is Outcome.DONE
    assert [(len(data_of(hit)["tasks"]), hit["MaxAssignments"]) for hit in mturk.hits.values()] == [
        (10, 5)
    ] * 2
    assert len(bench.answers()) == 100 and bench.money().spent == mturk.cents_paid() == 60
    assert "$2.25 an hour" in caplog.text and "Consider paying more" in caplog.text
    assert "made-up" not in caplog.text and b"made-up" not in bench.store.path.read_bytes()


def test_more_answers_extend_a_hit_or_exclude_those_who_saw_it(bench, mturk):
    crowd = open_crowd(bench, mturk)
    crowd.ask(Batch(bench.requests(3)))
    crowd.ask(Batch(bench.requests(3, total=2)))
    assert [hit["MaxAssignments"] for hit in mturk.hits.values()] == [2]
    crowd.ask(Batch(bench.requests(1, total=3)))
    assert [found["WorkerId"] for found in mturk.assignments] == ["A0", "A1", "A2"]
    assert len(bench.answers()) == 7 and bench.money().spent == mturk.cents_paid() == 18


def test_a_hit_stays_under_ten_assignments(bench, mturk):
    open_crowd(bench, mturk, workers=12).ask(Batch(bench.requests(1, total=11)))
    assert [hit["MaxAssignments"] for hit in mturk.hits.values()] == [9, 2]


def test_the_budget_is_a_hard_cap(bench, mturk):
    crowd = open_crowd(bench, mturk, budget=29)
    assert crowd.ask(Batch(bench.requests(30, total=3))) is Outcome.OUT_OF_BUDGET
    assert mturk.cents_paid() == bench.money().spent == 24


@pytest.mark.parametrize(
    "nonsense", ["", "[{}]", "<b>", json.dumps([submission({"id": "0", "size": (1, 1)})])]
)
def test_unreadable_work_is_paid_but_is_no_answer(bench, mturk, nonsense):
    sensible = mturk.respond
    mturk.respond = lambda worker, tasks: nonsense if worker == "A0" else sensible(worker, tasks)
    open_crowd(bench, mturk).ask(Batch(bench.requests(1)))
    assert bench.answers() == [("0", "A1", (BOX,))] and len(mturk.payments) == 2


def test_a_check_hides_among_a_hits_photos(bench, mturk):
    open_crowd(bench, mturk).ask(Batch(bench.requests(9), checks=[bench.request("check", 9)]))
    (hit,) = mturk.hits.values()
    assert len(data_of(hit)["tasks"]) == len(bench.answers()) == 10 and "check" not in str(data_of(hit))


def test_what_expires_is_refunded_and_posted_again(bench, mturk):
    batch = Batch(bench.requests(1, total=3))
    asked = in_background(open_crowd(bench, mturk, workers=1).ask, batch)
    hit = wait_for_hit(mturk, asked)
    money = bench.money()
    assert money.spent + money.reserved == 18 and money.reserved >= 12
    assert requests.get(data_of(hit)["photos"] + data_of(hit)["tasks"][0]["photo"]).ok
    hit["Expiration"] = 0
    assert asked.result(10) is Outcome.LATER and bench.money().spent == 6
    assert open_crowd(bench, mturk).ask(batch) is Outcome.DONE
    assert len(bench.answers()) == 3 and bench.money().spent == mturk.cents_paid() == 18


def test_a_hit_that_mturk_has_forgotten_stays_charged(bench, mturk):
    mturk.fault = lambda operation: mturk.hits.clear() if operation == "GetHIT" else None
    assert open_crowd(bench, mturk, budget=6).ask(Batch(bench.requests(1))) is Outcome.OUT_OF_BUDGET
    assert bench.money().spent == 6


def test_stopping_withdraws_open_hits(bench, mturk):
    crowd = open_crowd(bench, mturk, workers=0)
    asked = in_background(crowd.ask, Batch(bench.requests(1)))
    hit = wait_for_hit(mturk, asked)
    crowd.close()
    assert not mturk.is_open(hit) and asked.result(10) is Outcome.LATER


@pytest.mark.parametrize("fault", [429, 500, "lost", "slow"])
def test_every_call_may_fail_once(bench, mturk, fault, monkeypatch):
    failing = itertools.cycle([True, False])
    mturk.fault = lambda _: fault if next(failing) else None
    if fault == "slow":
        monkeypatch.setattr(api, "_CONFIG", api._CONFIG.merge(Config(read_timeout=0.5)))
        mturk.fault = lambda operation: (
            time.sleep(0.6) if mturk.calls.count(operation) == 1 and operation == "CreateHIT" else None
        )
    crowd = open_crowd(bench, mturk)
    for total in (1, 2):
        assert crowd.ask(Batch(bench.requests(2, total))) is Outcome.DONE
    assert (len(mturk.hits), len(bench.answers()), mturk.cents_paid(), bench.money().spent) == (1, 4, 12, 12)


class Killed(BaseException):
    pass


def test_a_stop_between_any_two_steps_repeats_nothing(tmp_path, mturk, monkeypatch):
    """Steps are calls to MTurk and writes to the store. Request tokens are forgotten, as after a day."""
    client = api.Api(CrowdSettings(mturk_endpoint=mturk.url))._client  # Making one is slow.
    monkeypatch.setattr("boto3.Session.client", lambda *_, **__: client)
    countdown = [-1]

    def step(*_, **__):
        countdown[0] -= 1
        if countdown[0] == 0:
            raise Killed

    client.meta.events.register("after-call", step)

    def run(bench):
        crowd = open_crowd(bench, mturk)
        try:
            for count, total in ((2, 1), (2, 2), (1, 3)):
                assert crowd.ask(Batch(bench.requests(count, total))) is Outcome.DONE
        finally:
            bench.crowds.pop()._pages.close()

    for steps in itertools.count(1):
        (folder := tmp_path / str(steps)).mkdir()
        bench = Bench(folder)
        for write in ("save_posting", "add_payments", "add_responses"):
            writing = getattr(bench.store, write)
            setattr(
                bench.store,
                write,
                lambda *values, writing=writing, **named: (step(), writing(*values, **named)),
            )
        for record in (mturk.hits, mturk.assignments, mturk.payments, mturk.tokens):
            record.clear()
        open_crowd(bench, mturk)  # Its first write is not one of the steps.
        countdown[0] = steps + 1
        try:
            run(bench)
        except Killed:
            mturk.tokens.clear()
            run(bench)
        assert sum(hit["MaxAssignments"] for hit in mturk.hits.values()) == 3, steps
        assert (len(bench.answers()), mturk.cents_paid(), bench.money().paid) == (5, 18, 18), steps
        assert bench.store.cents_left() == 1000 - 18, steps
        bench.close()
        if countdown[0] > 0:
            break
    assert steps > 30


def test_a_process_killed_between_paying_and_recording_pays_once(bench, mturk):
    script = (
        "import sys, pathlib; from crowd.bench import Bench; from partloop.data.tasks import Batch;"
        "bench = Bench(pathlib.Path(sys.argv[1]));"
        "bench.open('mturk', 10, mturk_endpoint=sys.argv[2], mturk_pay_cents=4).ask(Batch(bench.requests(1)))"
    )
    mturk.workers = ["A0"]
    mturk.respond = lambda _, tasks: json.dumps([submission(tasks[0])] * 2)
    mturk.fault = lambda operation: (process.kill() or "lost") if operation == "ApproveAssignment" else None
    process = subprocess.Popen(
        [sys.executable, "-c", script, bench.folder, mturk.url], cwd=Path(__file__).parents[1]
    )
    assert process.wait(60) == -9
    assert bench.money().owed_to == {"A0": 5} and len(bench.answers()) == 1
    assert open_crowd(bench, mturk, budget=10, pay=4).ask(Batch(bench.requests(1))) is Outcome.DONE
    assert (len(bench.answers()), len(mturk.payments), bench.store.cents_left()) == (1, 1, 5)


def test_a_refused_hit_costs_nothing(bench, mturk):
    mturk.funded = False
    with pytest.raises(PartloopError, match="InsufficientFunds"):
        open_crowd(bench, mturk).ask(Batch(bench.requests(1)))
    assert bench.money().spent == bench.money().reserved == 0


def test_a_refused_extension_costs_nothing_and_the_other_hits_are_collected(bench, mturk):
    crowd = open_crowd(bench, mturk, photos_per_payment=1)
    crowd.ask(Batch(bench.requests(2)))

    def run_out_of_funds(operation):
        mturk.funded = mturk.calls.count("CreateAdditionalAssignmentsForHIT") < 2

    mturk.fault, batch = run_out_of_funds, Batch(bench.requests(3, total=2))
    with pytest.raises(PartloopError, match="InsufficientFunds"):
        crowd.ask(batch)
    assert len(bench.answers()) == 3 and 1000 - bench.store.cents_left() == mturk.cents_paid() == 18
    mturk.fault, mturk.funded = lambda _: None, True
    assert open_crowd(bench, mturk, photos_per_payment=1).ask(batch) is Outcome.DONE
    assert len(bench.answers()) == 6 and 1000 - bench.store.cents_left() == mturk.cents_paid() == 36


def test_the_statement_tells_paid_from_owed_and_reserved(bench, mturk):
    def fail_to_approve_the_second(operation):
        return 500 if operation == "ApproveAssignment" and mturk.payments else None

    mturk.fault = fail_to_approve_the_second
    with pytest.raises(PartloopError):
        open_crowd(bench, mturk, workers=2).ask(Batch(bench.requests(1, total=5)))
    assert len(bench.answers()) == 2
    assert bench.money().lines() == [
        "Paid: $0.06. Owed: $0.06. Reserved for work still out: $0.18.",
        "  $0.06 is owed to A1",
    ]
    history = [(payment.state, payment.cents) for payment in bench.store.payments() if payment.worker == "A0"]
    assert history == [("owed", 6), ("paid", 6)]


def test_workers_who_skip_everything_set_no_photo_aside(bench, mturk):
    sensible = mturk.respond
    mturk.respond = lambda worker, tasks: sensible(worker, tasks) if worker == "A3" else "[]"
    assert open_crowd(bench, mturk).ask(Batch(bench.requests(6))) is Outcome.DONE
    assert [worker for _, worker, _ in bench.answers()] == ["A3"] * 6


def test_a_question_that_is_too_long_costs_nothing(bench, mturk):
    with pytest.raises(PartloopError, match="shorten the descriptions"):
        open_crowd(bench, mturk).ask(Batch(bench.requests(1), {"ramen": Instructions("x" * 60_000)}))
    assert bench.money().spent == bench.money().reserved == 0


def test_a_dead_endpoint_states_the_closure(bench, mturk):
    with socket.socket() as deaf, pytest.raises(PartloopError, match=r"does not answer.*30 September 2026"):
        deaf.bind(("127.0.0.1", 0))
        bench.open("mturk", 100, mturk_endpoint=f"http://127.0.0.1:{deaf.getsockname()[1]}").ask(
            Batch(bench.requests(1))
        )
    assert bench.money().spent == bench.money().reserved == 0


def test_missing_keys_are_explained(bench, mturk, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(PartloopError, match="AWS_ACCESS_KEY_ID"):
        open_crowd(bench, mturk).ask(Batch(bench.requests(1)))


def test_production_must_be_chosen(mturk):
    assert "sandbox" in api.choose_endpoint(CrowdSettings())
    production = api.choose_endpoint(CrowdSettings(mturk_production=True))
    with pytest.raises(PartloopError, match="real money"):
        api.choose_endpoint(CrowdSettings(mturk_endpoint=production))
