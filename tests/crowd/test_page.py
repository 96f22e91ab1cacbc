from urllib.parse import parse_qs

import pytest

from crowd.bench import BOX, Visitor, in_background
from crowd.pointer import drag, on_screen, ready, touch, until
from partloop.crowd.tasks import Brief, Example, Order, Outcome


def near(*boxes, within=0.6):
    return tuple(pytest.approx(box, abs=within) for box in boxes)


def stored(bench, page, count):
    until(page, lambda: len(bench.answers()) >= count)
    return [boxes for _, _, boxes in bench.answers()]


@pytest.fixture
def owner_page(bench, open_page):
    def owner_page(tasks, briefs=None, **options):
        crowd = bench.open("me")
        crowd.offer(Order(tasks, briefs or {}))
        return ready(open_page(crowd.link, **options))

    return owner_page


def test_a_box_drawn_on_a_half_size_photo_is_stored_at_full_size(bench, owner_page):
    page = owner_page([bench.task("a", size=(1000, 500))])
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
    page, held = owner_page(bench.tasks(1)), []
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
    page = owner_page(bench.tasks(4))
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
    until(page, lambda: page.evaluate("viewport.zoom > 2"))
    drag(page, 75, 35, 85, 45)
    page.keyboard.press("Enter")
    assert stored(bench, page, 3) == [near(BOX, (65, 10, 95, 40)), (), near(BOX, (75, 35, 85, 45))]
    assert bench.desk.skipped_by("2", "ramen") == {"me"}


def test_keyboard_and_suggestions(bench, owner_page):
    page = owner_page([bench.task(name, suggestion=(BOX,)) for name in "abc"])
    page.keyboard.press("Enter")
    for key in ("Delete", "b", "ArrowLeft", "Shift+ArrowDown", "Enter", "n"):
        ready(page).keyboard.press(key)
    page.get_by_text("Back to the last photo").click()
    drag(page, 12, 25, 55, 60)
    page.keyboard.press("Enter")
    assert stored(bench, page, 4) == [(BOX,), near((29, 20, 69, 61)), (), near((12, 25, 55, 60))]


def test_touch_on_a_phone(bench, owner_page):
    page = owner_page(bench.tasks(2), phone=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    touch(page, BOX)
    touch(page, (70, 10, 65, 10), (80, 10, 90, 10))
    assert page.evaluate("viewport.zoom") > 2
    page.tap("#submit")
    ready(page).tap("#none")
    assert stored(bench, page, 2) == [near(BOX), ()]


def test_a_reload_or_a_restart_loses_nothing(bench, owner_page):
    page = owner_page(bench.tasks(3))
    drag(page, *BOX)
    page.reload()
    until(page, lambda: page.evaluate("[...sheet.photos.values()].filter(p => p.naturalWidth).length == 2"))
    bench.crowds[0].close()
    page.keyboard.press("Enter")
    ready(page).keyboard.press("n")  # The next photo was already here.
    page.get_by_text("cannot be reached").wait_for()
    page.goto("about:blank")
    crowd = bench.open("me")
    crowd.offer(Order(bench.tasks(3)))
    page.goto(crowd.link)
    assert stored(bench, page, 2) == [near(BOX), ()]


def test_the_counter_follows_the_round_through_back_and_a_restart(bench, owner_page):
    def shows(place):
        until(page, lambda: " ".join(ready(page).inner_text("#place").split()) == place)

    tasks = bench.tasks(5)
    bench.store.request({task.key: 1 for task in tasks[:3]}, 1)
    page = owner_page(tasks[:3])
    for key, number in (("n", 2), ("s", 3), ("p", 2), ("n", 3)):
        page.keyboard.press(key)
        shows(f"Round 1 {number} of 3")
    stored(bench, page, 2)

    bench.crowds[0].close()
    crowd = bench.open("me")
    crowd.offer(Order(tasks[2:3]))
    page.reload()
    shows("Round 1 3 of 3")
    page.keyboard.press("n")
    stored(bench, page, 3)
    bench.store.request({task.key: 1 for task in tasks[3:]}, 2)
    crowd.offer(Order(tasks[3:]))
    page.get_by_text("Round 2 has begun").wait_for()
    shows("Round 2 1 of 2")


def test_an_untouched_page_shows_that_the_server_stopped_and_came_back(bench, owner_page):
    page = owner_page(bench.tasks(2))
    bench.crowds[0].close()
    page.get_by_text("cannot be reached").wait_for()
    bench.open("me").offer(Order(bench.tasks(2)))
    page.wait_for_selector("#alert", state="hidden")


def test_watching_the_server_renews_no_hold(bench, open_page, let_pass):
    crowd = bench.open("web")
    crowd.offer(Order(bench.tasks(1)))
    page = ready(open_page(Visitor(crowd.link, name="ann").link))
    let_pass(181)
    page.evaluate("watchServer()")
    assert Visitor(crowd.link, name="bob").look()["state"] == "working"


def test_the_owners_text_stays_text(bench, owner_page):
    name, text = "<img src=x onerror=alert(1)>拉麺", "</script><b>{{ 1 + 1 }}"
    example = Example(bench.task("example").path, (BOX,))
    page = owner_page([bench.task("a", category=name)], {name: Brief(text, (example,))})
    assert (page.inner_text("#category"), page.inner_text("#description")) == (name, text)
    assert page.locator("#examples .box").count() == 1


def test_a_teammate_joins_once(bench, open_page):
    crowd = bench.open("web")
    crowd.offer(Order(bench.tasks(1, total=2)))
    page = open_page(crowd.link)
    page.fill("#name", "Zoë")
    page.keyboard.press("Enter")
    ready(page).keyboard.press("n")
    page.get_by_text("No photos just now").wait_for()
    page.goto(crowd.link)
    page.get_by_text("No photos just now").wait_for()
    assert bench.answers() == [("0", "Zoë", ())]


def test_a_prolific_participant_gets_the_completion_code(bench, open_page):
    crowd = bench.open("web", 100, web_pay_cents=20, photos_per_payment=2, completion_code="C0DE")
    crowd.offer(Order(bench.tasks(5)))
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
    asked = in_background(crowd.ask, Order(bench.tasks(2), {"ramen": Brief("]]> 拉麺 </script>")}))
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
