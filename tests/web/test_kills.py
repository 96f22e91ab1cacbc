"""People in a real browser, and a server process that is killed or interrupted under them."""

import signal

import pytest

from crowd.bench import BOX, Visitor
from web.pointer import drag, ready, until
from web.serve import Run

NEAR_BOX = (pytest.approx(BOX, abs=0.6),)


@pytest.fixture
def run(bench):
    runs = []
    yield lambda kind, **settings: runs.append(Run(bench, kind, **settings)) or runs[-1]
    for one in runs:
        one.stop()


def has_next_photo(page):
    return until(
        page, lambda: page.evaluate("[...view.pictures.values()].filter(p => p.naturalWidth).length > 1")
    )


def test_answers_and_a_correction_given_while_the_run_is_dead_are_all_stored(bench, run, open_page):
    owner = run("me").start([0, 1, 2])
    page = ready(open_page(owner.link))
    drag(page, *BOX)
    page.reload()
    has_next_photo(page)
    owner.stop()
    page.keyboard.press("Enter")
    ready(page).keyboard.press("n")
    page.get_by_role("heading", name="Paused").wait_for()
    page.get_by_text("Back to the last photo").click()
    drag(page, *BOX)
    page.keyboard.press("Enter")
    page.goto("about:blank")

    page.goto(owner.start([7]).link)  # None of those photos is asked about any more.
    until(page, lambda: len(bench.actions()) == 3)
    assert bench.actions() == [("0", "me", "answer"), ("1", "me", "answer"), ("1", "me", "correction")]
    assert bench.answers() == [("0", "me", NEAR_BOX), ("1", "me", NEAR_BOX)]


def test_a_team_keeps_its_photos_and_boxes_across_a_restart(bench, run, open_page):
    team = run("web").start(range(6))
    ann, bob, cy = (Visitor(team.link, name=name) for name in ("ann", "bob", "cy"))
    held = [worker.look()["tasks"] for worker in (ann, bob, cy)]
    page = open_page(cy.link)
    drag(page, *BOX)
    team.stop()
    page.get_by_text("Paused.").wait_for()

    team.start(range(6))
    assert Visitor(team.link, name="newcomer").look()["state"] == "waiting"
    page.reload()
    assert ready(page).locator("#stage .box").count() == 1
    assert [worker.look()["tasks"] for worker in (cy, bob, ann)] == held[::-1]
    page.keyboard.press("Enter")
    assert until(page, bench.answers) == [("4", "cy", NEAR_BOX)]


def test_ctrl_c_pauses_a_study_and_ends_no_visit(bench, run, open_page):
    study = run("web", budget=20, web_pay_cents=5, photos_per_payment=2, completion_code="C0DE").start([0])
    working = ready(open_page(f"{study.link}?PROLIFIC_PID=p1"))
    waiting = open_page(f"{study.link}?PROLIFIC_PID=p2")
    waiting.get_by_text("No photos just now").wait_for()
    study.stop(signal.SIGINT)
    working.get_by_text("Paused.").wait_for()
    waiting.get_by_role("heading", name="Paused").wait_for()
    money = bench.money()
    assert (money.spent, money.reserved, [visit.state for visit in money.visits]) == (0, 8, ["open"])

    study.start(range(6))
    ready(waiting)
    working.wait_for_selector("#paused", state="hidden")
    for _ in range(2):
        ready(working).keyboard.press("n")
    working.get_by_text("C0DE").wait_for()
    assert bench.money().paid_to == {"prolific:p1": 8}


def test_an_answer_left_unsent_by_one_review_arrives_in_the_next(bench, run, open_page):
    owner = run("me").start([0], review=1)
    page = open_page(owner.link)
    drag(page, *BOX)
    owner.stop(signal.SIGINT)
    page.keyboard.press("Enter")
    owner.start([1], review=2)
    assert until(page, bench.answers) == [("0", "me", NEAR_BOX)]
