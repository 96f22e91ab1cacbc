"""A Prolific study's awkward participants, in a real browser."""

import pytest

from crowd.bench import Visitor, in_background
from partloop.crowd.protocols import Outcome
from partloop.data.tasks import Batch, careless_workers
from web.pointer import ready, until


@pytest.fixture
def crowd(bench):
    """It has money for two visits of two photos."""
    crowd = bench.open(
        "web", 10, web_pay_cents=5, web_fee_percent=0, photos_per_payment=2, completion_code="C0DE"
    )
    crowd.offer(Batch(bench.requests(6)))
    return crowd


@pytest.fixture
def arrive(crowd, open_page):
    return lambda name, session="s1": open_page(f"{crowd.link}?PROLIFIC_PID={name}&SESSION_ID={session}")


def press(page, keys):
    for key in keys:
        ready(page).keyboard.press(key)


def test_skips_fill_no_visit_and_set_no_photo_aside(bench, crowd, arrive):
    page = arrive("p1")
    press(page, "sssss")
    page.get_by_text("no completion code").wait_for()
    for name in ("p2", "p3"):
        assert Visitor(crowd.link, participant=name).answer_all(None)["state"] == "dismissed"
    assert careless_workers(bench.store.responses()) == {"prolific:p1", "prolific:p2", "prolific:p3"}
    assert bench.store.cents_left() == 10 and not bench.money().without_code
    Visitor(crowd.link, participant="p4").answer_all()
    assert [image for image, *_ in bench.answers()] == ["0", "1"]


def test_two_sessions_of_one_participant_are_one_visit(bench, arrive):
    first, second = ready(arrive("p1")), ready(arrive("p1", "s2"))
    assert first.url == second.url and bench.money().reserved == 5
    press(first, "nn")
    for page in (first, second, arrive("p1", "s3")):
        page.get_by_text("C0DE").wait_for()
    assert (len(bench.money().visits), bench.money().paid, bench.store.cents_left()) == (1, 5, 5)


def test_the_place_of_someone_who_leaves_passes_to_the_next(bench, crowd, arrive, monkeypatch):
    monkeypatch.setattr("partloop.crowd.sessions._RELOAD_SECONDS", 0)
    Visitor(crowd.link, participant="p1").answer_all()
    leaver = arrive("p2")
    press(leaver, "n")
    until(leaver, lambda: len(bench.answers()) == 3)
    leaver.goto("about:blank")
    ready(arrive("p3"))
    assert bench.money().lines() == [
        "Paid: $0.05. Owed: $0.00. Reserved for work still out: $0.05.",
        "Visits: 1 finished, 1 open, 1 abandoned.",
        "  prolific:p2 has no completion code yet (abandoned, answers: 1)",
    ]


def test_with_the_budget_used_everyone_gets_the_right_last_word(bench, crowd, arrive, let_pass):
    def hears_from(page):
        for _ in range(2):  # The first may have been on its way already.
            with page.expect_response(page.url):
                page.evaluate("exchange()")

    finished, paused = arrive("p1"), arrive("p2")
    press(finished, "nn")
    press(paused, "n")
    finished.get_by_text("C0DE").wait_for()
    asked = in_background(crowd.ask, Batch(bench.requests(6)))
    for _ in range(4):  # Ten minutes, with the page open and untouched.
        let_pass(150)
        paused.evaluate("stopwatch.last -= 150000")
        hears_from(paused)
    assert bench.money().as_json()["without_code"] == ["prolific:p2"] and not asked.done()

    arrive("p3").get_by_text("This study is full").wait_for()
    finished.reload()
    finished.get_by_text("C0DE").wait_for()
    press(paused, "n")
    paused.get_by_text("C0DE").wait_for()
    assert asked.result(30) is Outcome.OUT_OF_BUDGET
    assert bench.money().paid_to == {"prolific:p1": 5, "prolific:p2": 5}
