import json
from urllib.parse import parse_qs

import pytest

from crowd.bench import BOX, Visitor, in_background
from partloop.crowd.gallery import Tokens
from partloop.crowd.protocols import Outcome
from partloop.data.tasks import Batch, Example, Instructions, Kind, Request, Task
from web.pointer import drag, on_screen, ready, touch, until


def near(*boxes, within=0.6):
    return tuple(pytest.approx(box, abs=within) for box in boxes)


def stored(bench, page, count):
    def sent():
        return [answer.boxes for response in bench.store.responses() for answer in response.answers]

    until(page, lambda: len(sent()) >= count)
    return sent()


@pytest.fixture
def owner_page(bench, open_page):
    def owner_page(requests, instructions=None, phone=False, **batch):
        crowd = bench.open("me")
        crowd.offer(Batch(requests, instructions or {}, **batch))
        return ready(open_page(crowd.link, phone))

    return owner_page


def test_a_box_drawn_on_a_half_size_photo_is_stored_at_full_size(bench, owner_page):
    page = owner_page([bench.request("a", size=(1000, 500))])
    page.set_viewport_size({"width": 528, "height": 800})
    frame = until(page, lambda: (found := page.locator("#canvas").bounding_box())["width"] == 500 and found)
    assert frame["height"] == 250
    page.mouse.move(frame["x"] + 50, frame["y"] + 25)
    page.mouse.down()
    page.mouse.move(frame["x"] + 100, frame["y"] + 75)
    page.mouse.up()
    page.keyboard.press("Enter")
    assert stored(bench, page, 1) == [((100, 50, 200, 150),)]


def test_nothing_can_be_answered_before_the_photo_has_loaded(bench, owner_page):
    page, held = owner_page(bench.requests(1)), []
    page.route("**/photo/*", lambda route: held.append(route))
    page.reload(wait_until="domcontentloaded")
    page.get_by_text("Loading the photo").wait_for()
    for key in ("b", "Enter", "n"):
        page.keyboard.press(key)
    until(page, lambda: held)[0].continue_()
    drag(page, *BOX)
    page.click("#submit")
    assert stored(bench, page, 1) == [near(BOX)]


def test_mouse(bench, owner_page):
    page = owner_page(bench.requests(4))
    drag(page, 60, 70, 10, 20)
    drag(page, 70, 10, 90, 30)
    drag(page, 90, 30, 101, 40)  # A corner, pulled past the photo's edge.
    drag(page, 85, 25, 80, 25)  # The middle.
    drag(page, 2, 2, 8, 8)
    page.click("#undo")
    page.click("#submit")
    ready(page).mouse.click(*on_screen(page, 50, 40), button="right")
    ready(page).dblclick("#skip")
    drag(page, *BOX)
    page.mouse.click(*on_screen(page, 5, 5), button="right")  # This only clears the box.
    page.keyboard.press("Control+z")
    page.mouse.move(*on_screen(page, 80, 40))
    page.mouse.wheel(0, -400)
    until(page, lambda: page.evaluate("editor.viewport.zoom > 2"))
    drag(page, 75, 35, 85, 45)
    page.keyboard.press("Enter")
    assert stored(bench, page, 3) == [near(BOX, (65, 10, 95, 40)), (), near(BOX, (75, 35, 85, 45))]
    assert ("2", "me", "skip") in bench.actions()


def test_keyboard_and_suggestions(bench, owner_page):
    page = owner_page(bench.requests(3), suggestions={(name, "ramen"): (BOX,) for name in "012"})
    page.keyboard.press("Enter")
    for key in ("Delete", "b", "ArrowLeft", "Shift+ArrowDown", "f", "ArrowUp", "f", "Enter", "n"):
        ready(page).keyboard.press(key)
    page.get_by_text("Back to the last photo").click()
    drag(page, 12, 25, 55, 60)
    page.keyboard.press("Enter")
    assert stored(bench, page, 4) == [
        (BOX,),
        near((25, 19.5, 65, 64.5), within=0.01),
        (),
        near((12, 25, 55, 60)),
    ]


def test_touch_on_a_phone(bench, owner_page):
    page = owner_page(bench.requests(2), phone=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    touch(page, BOX)
    touch(page, (70, 10, 65, 10), (80, 10, 90, 10))
    assert page.evaluate("editor.viewport.zoom") > 2
    page.tap("#submit")
    ready(page).tap("#none")
    assert stored(bench, page, 2) == [near(BOX), ()]


def test_the_counter_follows_the_round_through_back_and_a_restart(bench, owner_page):
    def shows(place):
        until(page, lambda: " ".join(ready(page).inner_text("#place").split()) == place)

    tasks = bench.requests(5)
    page = owner_page(tasks[:3], round=1)
    for key, number in (("n", 2), ("s", 3), ("p", 2), ("n", 3)):
        page.keyboard.press(key)
        shows(f"Round 1 {number} of 3")
    stored(bench, page, 2)

    bench.crowds[0].close(finished=False)
    crowd = bench.open("me")
    crowd.offer(Batch(tasks[2:3], round=1, done=2))
    page.reload()
    shows("Round 1 3 of 3")
    page.keyboard.press("n")
    stored(bench, page, 3)
    crowd.offer(Batch(tasks[3:], round=2))
    page.get_by_text("Round 2 has begun").wait_for()
    shows("Round 2 1 of 2")


def test_suggestions_reach_the_photo_in_hand(bench, owner_page):
    page = owner_page(bench.requests(1))
    bench.crowds[0].offer(Batch(bench.requests(1), suggestions={("0", "ramen"): (BOX,)}))
    page.wait_for_selector(".box.suggested")
    page.keyboard.press("Enter")
    assert stored(bench, page, 1) == [(BOX,)]
    assert 0 < bench.money().seconds < 60


def test_back_reaches_every_earlier_photo_after_a_reload(bench, owner_page):
    page = owner_page(bench.requests(4))
    drag(page, *BOX)
    for key in ("Enter", "s", "n"):
        ready(page).keyboard.press(key)
    stored(bench, page, 2)
    page.reload()
    for count in (1, 2, 3):
        ready(page).keyboard.press("p")
        until(page, lambda count=count: page.evaluate("answered.length") == count)
    assert page.locator("#stage .box").count() == 1 and page.is_disabled("#back")
    drag(page, 70, 10, 90, 30)
    page.keyboard.press("Enter")
    assert stored(bench, page, 3)[-1] == near(BOX, (70, 10, 90, 30))
    assert bench.actions()[-1] == ("0", "me", "correction")


def test_back_then_skip_withdraws_the_answer(bench, owner_page):
    page = owner_page(bench.requests(2))
    for key in "nps":
        ready(page).keyboard.press(key)
    until(page, lambda: len(bench.actions()) == 2)
    assert bench.actions()[-1] == ("0", "me", "withdrawal") and not bench.answers() and not bench.bought()


def test_a_stale_tab_asks_before_it_replaces_an_answer(bench, owner_page):
    page = owner_page(bench.requests(2))
    other_tab = Visitor(page.url)
    for choice in ("Keep the earlier one", "Replace it"):
        other_tab.answer()
        ready(page).keyboard.press("n")
        page.get_by_text(choice).click()
    assert stored(bench, page, 3) == [(BOX,), (BOX,), ()]
    assert bench.answers() == [("0", "me", (BOX,)), ("1", "me", ())]


def test_the_run_waits_for_a_correction_to_the_very_last_photo(bench, owner_page):
    page = owner_page(bench.requests(1))
    page.keyboard.press("n")
    page.get_by_text("Back to the last photo").click()
    until(page, lambda: bench.crowds[0].service.finish().editing)
    closed = in_background(bench.crowds[0].close)
    drag(page, *BOX)
    page.keyboard.press("Enter")
    page.get_by_text("All done").wait_for()
    closed.result(30)
    assert bench.answers() == [("0", "me", near(BOX))]


def test_a_review_keeps_overlapping_boxes_and_asks_before_it_removes_one(bench, owner_page):
    page = owner_page([Request(Task(Kind.REVIEW, (bench.question(name, boxes=(BOX,)),))) for name in "ab"])
    overlapping = (28, 25, 80, 75)
    drag(page, *overlapping)
    page.keyboard.press("Enter")
    ready(page).keyboard.press("n")
    page.get_by_text("again to confirm").wait_for()
    assert stored(bench, page, 1) == [near(BOX, overlapping)]
    page.keyboard.press("n")
    page.get_by_text("Back to the last photo").click()
    ready(page).keyboard.press("Enter")
    assert stored(bench, page, 3)[1:] == [(), (BOX,)] and not bench.bought()


def test_the_page_keeps_an_answer_that_the_server_refuses(bench, owner_page):
    def refuse(route):
        if route.request.post_data_json.get("submission"):
            return route.fulfill(status=422, json={"error": "Not now."})
        return route.continue_()

    page = owner_page(bench.requests(2))
    page.route(page.url, refuse)
    drag(page, *BOX)
    page.keyboard.press("Enter")
    page.get_by_text("It was not saved").wait_for()
    assert page.locator("#stage .box").count() == 1
    page.unroute(page.url)
    page.reload()
    assert stored(bench, page, 1) == [near(BOX)]


def test_an_answer_left_unsent_by_version_1_of_the_page_arrives(bench, owner_page):
    page = owner_page(bench.requests(3))
    ticket = Tokens(bench.store)("ticket", page.url.rpartition("/")[2], "2", "ramen")
    unsent = [{"ticket": ticket, "loaded": [100, 80], "boxes": [BOX]}]
    page.evaluate("text => localStorage.setItem('partloop/1/' + location.pathname, text)", json.dumps(unsent))
    page.reload()
    stored(bench, page, 1)
    assert bench.answers() == [("2", "me", (BOX,))]


def test_the_owners_text_stays_text(bench, owner_page):
    name, text = "<img src=x onerror=alert(1)>拉麺", "</script><b>{{ 1 + 1 }}"
    example = Example(bench.photo("example"), (BOX,))
    page = owner_page([bench.request("a", category=name)], {name: Instructions(text, (example,))})
    assert (page.inner_text("#category"), page.inner_text("#description")) == (name, text)
    assert page.locator("#examples .box").count() == 1


def test_a_teammate_joins_once_and_carries_on_as_herself_on_another_device(bench, open_page):
    crowd = bench.open("web")
    crowd.offer(Batch(bench.requests(2, total=2)))
    page = open_page(crowd.link)
    page.fill("#name", "Zoë")
    page.keyboard.press("Enter")
    ready(page).keyboard.press("n")
    stored(bench, page, 1)
    page.goto(crowd.link)
    assert "You are Zoë" in ready(page).inner_text("#who") and page.url in page.inner_text("#who")

    phone = open_page(crowd.link, phone=True)
    phone.fill("#name", "zoë")
    phone.keyboard.press("Enter")
    phone.get_by_text("Carry on as Zoë").tap()
    assert ready(phone).inner_text("#me") == "Zoë" and phone.url == page.url
    phone.tap("#none")
    phone.get_by_text("No photos just now").wait_for()
    assert bench.answers() == [("0", "Zoë", ()), ("1", "Zoë", ())]


def test_a_prolific_participant_gets_the_completion_code(bench, open_page):
    crowd = bench.open("web", 100, web_pay_cents=20, photos_per_payment=2, completion_code="C0DE")
    crowd.offer(Batch(bench.requests(5)))
    page = open_page(f"{crowd.link}?PROLIFIC_PID=5f1a&STUDY_ID=60b2&SESSION_ID=61c3", phone=True)
    page.route("https://app.prolific.com/**", lambda route: route.fulfill(body="A stand-in"))
    for _ in range(2):
        ready(page).keyboard.press("n")
    page.get_by_text("C0DE").wait_for()
    page.click("#notice-action")
    page.wait_for_url("https://app.prolific.com/submissions/complete?cc=C0DE")
    assert bench.answers() == [("0", "prolific:5f1a", ()), ("1", "prolific:5f1a", ())]


def test_the_same_page_is_a_hit(bench, mturk, open_page):
    crowd = bench.open("mturk", 100, mturk_endpoint=mturk.url)
    asked = in_background(crowd.ask, Batch(bench.requests(2), {"ramen": Instructions("]]> 拉麺 </script>")}))
    page = open_page("about:blank")
    hit = until(page, lambda: mturk.hits.get("H0"))
    page.route("**/mturk/externalSubmit", lambda route: route.fulfill(body="Submitted"))

    page.goto(f"{mturk.url}/H0?assignmentId=ASSIGNMENT_ID_NOT_AVAILABLE")
    ready(page).keyboard.press("n")
    page.get_by_text("This is a preview").wait_for()

    page.goto(f"{mturk.url}/H0?assignmentId=S0&turkSubmitTo={mturk.url}")
    drag(page, *BOX)
    page.keyboard.press("Enter")
    page.reload()
    ready(page).keyboard.press("n")
    with page.expect_request("**/mturk/externalSubmit") as sent:
        page.click("#notice-action")
    form = parse_qs(sent.value.post_data)
    assert form["assignmentId"] == ["S0"]
    mturk.submit(hit, "A0", form["verdicts"][0])
    assert asked.result(30) is Outcome.DONE
    assert stored(bench, page, 2) == [near(BOX), ()]
