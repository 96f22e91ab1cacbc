"""Whole photos and sheets of tiles, on the task page."""

import pytest

from crowd.bench import BOX, Visitor
from partloop.data.tasks import Batch, Instructions, Kind, Request, Task, careless_workers, current_answers
from web.pointer import drag, ready, touch, until

FRIES = (65, 10, 95, 40)


def labels(bench, page, count=1):
    until(page, lambda: len(bench.store.responses()) >= count)
    return {
        (one.image, one.category): "present" if one.unboxed else [tuple(map(round, box)) for box in one.boxes]
        for one in current_answers(bench.store.responses())
    }


def offer(bench, kind, tasks, categories):
    crowd = bench.open(kind)
    crowd.offer(Batch([Request(task, 2) for task in tasks], dict.fromkeys(categories, Instructions())))
    return crowd


def photo_task(bench, name, *categories):
    return Task(Kind.PHOTO, tuple(bench.question(name, category) for category in categories))


def test_a_burger_and_its_fries_are_boxed_at_once(bench, open_page):
    names = ["burger", "fries", "pizza"]
    crowd = offer(bench, "me", [photo_task(bench, name, *names) for name in "ab"], names)
    page = open_page(crowd.link)
    drag(page, *BOX)
    drag(page, *FRIES)
    page.keyboard.press("2")
    assert page.locator("#stage .caption").all_inner_texts() == ["burger", "fries"]
    page.keyboard.press("Enter")
    assert labels(bench, page) == {("a", "burger"): [BOX], ("a", "fries"): [FRIES], ("a", "pizza"): []}

    phone = open_page(crowd.link, phone=True, color_scheme="dark")
    touch(phone, BOX)
    phone.tap(".chip[value=pizza]")
    phone.tap("#submit")
    assert labels(bench, phone, 2)["b", "pizza"] == [BOX]
    assert phone.evaluate("document.documentElement.scrollWidth") == 390


def test_any_of_many_categories_is_found_by_keyboard_alone(bench, open_page):
    names = [f"dish {number}" for number in range(30)] + ["牛丼 <b>"]
    page = ready(open_page(offer(bench, "me", [photo_task(bench, "a", "dish 7", "dish 3")], names).link))
    assert page.locator(".chip").count() == 2
    for key in ("b", *["ArrowLeft"] * 6, "2", "b", "/"):
        page.keyboard.press(key)
    page.keyboard.type("牛丼")
    for key in ("Enter", "Enter"):
        page.keyboard.press(key)
    assert labels(bench, page) == {
        ("a", "dish 7"): [],
        ("a", "dish 3"): [(0, 20, 40, 60)],
        ("a", "牛丼 <b>"): [(30, 20, 70, 60)],
    }


def test_sheets_are_answered_by_keyboard_and_by_taps_and_can_be_corrected(bench, open_page):
    screen = Task(Kind.SCREEN, tuple(bench.question(number) for number in range(7)))
    tiles = [(bench.question(name, boxes=(BOX,)), bench.question(name, "soup")) for name in "ab"]
    confirm = Task(Kind.CONFIRM, sum(tiles, ()))
    page = open_page(offer(bench, "me", [screen, confirm], ["ramen", "soup"]).link)
    page.wait_for_selector("#submit:enabled")
    for key in ("ArrowRight", "ArrowRight", "Space", "ArrowDown", "Space"):
        page.keyboard.press(key)
    page.reload()
    page.get_by_text("Submit 2").wait_for()
    page.wait_for_selector("#submit:enabled")
    page.keyboard.press("Enter")
    found = labels(bench, page)
    assert len(found) == 7 and [image for (image, _), label in found.items() if label] == ["1", "6"]

    page.locator(".confirm .tile").first.click()
    page.click("#submit")
    found = labels(bench, page, 2)
    assert ("a", "ramen") not in found and (found["b", "ramen"], found["b", "soup"]) == ([BOX], [])
    page.get_by_text("Back to the last photo").click()
    page.locator(".tile[aria-pressed=true]").click()
    page.click("#submit")
    assert labels(bench, page, 3)["a", "ramen"] == [BOX]


def test_a_phone_shows_every_tile_before_a_sheet_is_sent(bench, open_page):
    sheet = Task(Kind.SCREEN, tuple(bench.question(number) for number in range(10)))
    page = open_page(offer(bench, "me", [sheet], ["ramen"]).link, phone=True)
    page.get_by_text("More photos").tap()
    page.get_by_text("None shows it").wait_for()
    assert not bench.store.responses()
    page.locator(".tile").last.tap()
    page.tap("#submit")
    assert labels(bench, page)["9", "ramen"] == "present"


@pytest.fixture
def planted_sheet(bench):
    planted = [True, None, False, True, None, True, False]
    questions = (bench.question(number, boxes=(BOX,), planted=tap) for number, tap in enumerate(planted))
    return offer(bench, "web", [Task(Kind.CONFIRM, tuple(questions))], ["ramen"])


def tap(crowd, name, tapped, **more):
    worker = Visitor(crowd.link, name=name)
    (task,) = worker.look()["tasks"]
    assert len({str(tile | {"photo": ""}) for tile in task["tiles"]}) == 1  # Nothing marks a planted tile.
    return worker.send({"task": task["id"], "boxes": [], "tapped": tapped} | more)


def test_accepting_everything_is_caught_and_counts_for_nothing(bench, planted_sheet):
    assert tap(planted_sheet, "lazy", []).json()["state"] == "closed"
    assert careless_workers(bench.store.responses()) == {"lazy"} and not bench.answers()
    tap(planted_sheet, "ann", [0, 3, 4])  # One missed check is forgiven.
    assert bench.answers() == [("1", "ann", (BOX,))]


def test_one_careful_tap_overrules_an_acceptance(bench, planted_sheet):
    tap(planted_sheet, "ann", [0, 3, 5])
    tap(planted_sheet, "bob", [0, 1, 3, 5])
    assert bench.answers() == [("4", "ann", (BOX,)), ("4", "bob", (BOX,))]


def test_tiles_that_did_not_load_get_no_answer_and_fail_no_check(bench, planted_sheet):
    assert tap(planted_sheet, "eve", [7]).status_code == 422
    tap(planted_sheet, "ann", [5], unseen=[0, 1, 3])
    assert bench.answers() == [("4", "ann", (BOX,))]
