import io
import socket
from urllib.parse import urljoin, urlsplit

import pytest
import requests
from PIL import Image

from crowd.bench import BOX, Visitor, in_background, verdict
from partloop.crowd.tasks import OWNER, Brief, Example, Order, Outcome
from partloop.errors import PartloopError


def team(bench, order, *names, **settings):
    crowd = bench.open("web", **settings)
    crowd.offer(order)
    return crowd, *(Visitor(crowd.link, name=name) for name in names)


def test_no_object_is_an_answer_and_a_skip_is_not(bench):
    a, b, c = (bench.task(name, 3) for name in "abc")
    crowd, *workers = team(bench, Order([a]), "ann", "bob", "cy")
    for worker in workers:
        assert worker.answer(boxes=[])["done"] == 1
    crowd.offer(Order([c, b]))
    workers[0].answer(boxes=None)
    assert bench.answers() == [("a", "ann", ()), ("a", "bob", ()), ("a", "cy", ())]
    assert bench.desk.skipped_by(*c.key) == {"ann"}


def test_asking_three_times_gives_one_task_and_one_vote(bench):
    _, ann = team(bench, Order([bench.task("a", 3)]), "ann")
    hands = [ann.look()["tasks"] for _ in range(3)]
    assert hands[0] == hands[1] == hands[2] and len(hands[0]) == 1
    for (task,) in hands:
        assert ann.send(verdict(task)).json()["state"] == "waiting"
    assert bench.answers() == [("a", "ann", (BOX,))]


def test_an_abandoned_task_returns_and_a_late_answer_is_kept(bench, let_pass):
    _, ann, bob = team(bench, Order(bench.tasks(1)), "ann", "bob")
    (held,) = ann.look()["tasks"]
    assert bob.look()["state"] == "waiting"
    let_pass(181)
    bob.answer()
    ann.send(verdict(held))
    assert [worker for _, worker, _ in bench.answers()] == ["bob", "ann"]
    assert bench.store.answers_bought() == {"ramen": 1}


def test_a_late_answer_fills_a_place_that_is_still_open(bench, let_pass):
    order = Order(bench.tasks(1))
    crowd, ann = team(bench, order, "ann")
    (held,) = ann.look()["tasks"]
    let_pass(181)
    ann.send(verdict(held))
    assert crowd.ask(order) is Outcome.DONE
    assert bench.store.answers_bought() == {"ramen": 1}


def test_three_skips_set_a_photo_aside(bench):
    order = Order(bench.tasks(1))
    crowd, *workers = team(bench, order, "a", "b", "c", "d")
    for worker in workers[:3]:
        worker.answer(boxes=None)
    assert workers[3].look()["state"] == "waiting"
    assert crowd.ask(order) is Outcome.DONE


def test_a_team_that_is_too_small_is_not_waited_for(bench):
    order = Order(bench.tasks(2, total=3))
    crowd, ann = team(bench, order, "ann", patience_seconds=0.05)
    asked = in_background(crowd.ask, order)
    for _ in range(500):
        if not asked.done():
            ann.answer_all()
    assert asked.result(10) is Outcome.DONE
    assert len(bench.answers()) == 2


def test_fifty_workers_lose_no_answer(bench, pool):
    order = Order(bench.tasks(40, total=5))
    crowd, *workers = team(bench, order, *map(str, range(50)))
    done = sum(reply["done"] for reply in pool.map(Visitor.answer_all, workers))
    assert crowd.ask(order) is Outcome.DONE
    assert done == len(set(bench.answers())) == len(bench.answers()) == 200


def test_checks_look_like_tasks_and_examples_are_never_checks(bench):
    check, shown = bench.task("check", 9), bench.task("shown", 9)
    tasks = [bench.task(name, suggestion=(BOX,)) for name in range(25)]
    briefs = {"ramen": Brief("noodles", (Example(shown.path, (BOX,)),))}
    _, ann = team(bench, Order(tasks, briefs, [shown, check]), "ann")
    reply, shapes = ann.look(), set()
    while reply["state"] == "working":
        task = reply["tasks"][0]
        shapes.add(str(task | {"ticket": len(task["ticket"]), "photo": len(task["photo"])}))
        assert task["suggestion"] == []
        reply = ann.send(verdict(task)).json()
    images = [image for image, _, _ in bench.answers()]
    assert len(shapes) == 1 and len(images) == 26
    assert "check" in images[:4] and "shown" not in images


def test_links_and_held_tasks_outlive_a_restart(bench):
    order = Order(bench.tasks(2))
    first, ann = team(bench, order, "ann")
    held = ann.look()["tasks"][1]
    first.close()
    second, *_ = team(bench, order)
    assert second.link == first.link
    assert ann.send(verdict(held)).ok
    assert bench.answers() == [("1", "ann", (BOX,))]


def test_a_teammates_count_outlives_a_restart(bench):
    order = Order(bench.tasks(3))
    first, ann = team(bench, order, "ann")
    ann.answer()
    first.close()
    team(bench, order)
    assert ann.answer()["done"] == 2


@pytest.mark.parametrize(
    "change",
    [
        {"loaded": [0, 0]},
        {"boxes": [[10, 10, 10, 20]]},
        {"boxes": [[-1, 0, 20, 20]]},
        {"boxes": [[0, 0, 101, 20]]},
        {"boxes": [[0, 0, 20]]},
        {"boxes": [["0", 0, 20, 20]]},
        {"boxes": [BOX] * 201},
        {"ticket": "guess"},
        {"worker": OWNER},
    ],
    ids=str,
)
def test_a_bad_submission_is_refused(bench, change):
    _, ann = team(bench, Order(bench.tasks(1)), "ann")
    response = ann.send(verdict(ann.look()["tasks"][0]) | change)
    assert response.status_code == 400 and response.json()["error"]
    assert bench.answers() == []
    ann.answer()
    assert len(bench.answers()) == 1


def test_only_a_workers_own_page_can_answer_their_task(bench):
    crowd, ann, bob = team(bench, Order(bench.tasks(1)), "ann", "bob")
    body = {"verdict": verdict(ann.look()["tasks"][0])}
    assert urlsplit(crowd.link).hostname == "127.0.0.1"
    assert requests.post(bob.link, json=body).status_code == 400
    assert requests.post(ann.link, json=body, headers={"Origin": "https://other.example"}).status_code == 403
    assert requests.post(ann.link, json=body, headers={"Origin": "null"}).status_code == 403
    assert requests.post(ann.link, data={"verdict": "{}"}).status_code == 415
    assert requests.post(ann.link, json={"padding": "x" * 66_000}).status_code == 413
    for path in ("/", "/join/guess", "/join/拉麺", "/work/guess", "/photo/0.jpg", "/photo/store.sqlite"):
        assert requests.get(urljoin(crowd.link, path)).status_code == 404
    assert bench.answers() == []


@pytest.mark.parametrize("name", ["Ann", " ann ", "me", "ME", "", "prolific:1", "a\x1b[2J", "x" * 41])
def test_nobody_can_join_as_someone_else(bench, name):
    crowd, _ = team(bench, Order([]), "ann")
    assert requests.post(crowd.link, json={"name": name}).status_code == 400


def test_a_rotated_photo_is_shown_upright(bench):
    photo, exif = Image.new("L", (40, 20)), Image.Exif()
    photo.paste(255, (0, 0, 10, 5))
    exif[0x0112] = 6
    photo.save(bench.folder / "a.jpg", exif=exif, quality=100)
    _, ann = team(bench, Order([bench.task("a", size=(20, 40))]), "ann")
    shown = Image.open(
        io.BytesIO(requests.get(urljoin(ann.link, "../photo/" + ann.look()["tasks"][0]["photo"])).content)
    )
    assert shown.size == (20, 40) and not shown.getexif()
    assert shown.convert("L").point(lambda value: value > 127).getbbox() == (15, 0, 20, 10)


def test_the_owner_gets_suggestions_and_may_change_an_answer(bench):
    crowd = bench.open("me")
    crowd.offer(Order([bench.task("a", suggestion=(BOX,))], checks=[bench.task("check", 9)]))
    owner = Visitor(crowd.link)
    (task,) = owner.look()["tasks"]
    assert task["suggestion"] == [list(BOX)]
    owner.send(verdict(task))
    owner.send(verdict(task))
    owner.send(verdict(task, []))
    assert bench.answers() == [("a", OWNER, (BOX,)), ("a", OWNER, ())]
    assert bench.store.answers_bought() == {"ramen": 1}


def test_a_port_in_use_is_explained(bench):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(PartloopError, match="Change host or port"),
    ):
        bench.open("me", port=taken.getsockname()[1]).offer(Order([]))
