import io
import socket
from urllib.parse import urljoin, urlsplit

import pytest
import requests
from PIL import Image

from crowd.bench import BOX, Visitor, in_background, submission
from partloop.crowd.protocols import Outcome
from partloop.data.tasks import OWNER, Batch, Example, Instructions
from partloop.errors import PartloopError


def team(bench, batch, *names, **settings):
    crowd = bench.open("web", **settings)
    crowd.offer(batch)
    return crowd, *(Visitor(crowd.link, name=name) for name in names)


def test_no_object_is_an_answer_and_a_skip_is_not(bench):
    a, b, c = (bench.request(name, 3) for name in "abc")
    crowd, *workers = team(bench, Batch([a]), "ann", "bob", "cy")
    for worker in workers:
        assert worker.answer(boxes=[])["done"] == 1
    crowd.offer(Batch([c, b]))
    workers[0].answer(boxes=None)
    assert bench.answers() == [("a", "ann", ()), ("a", "bob", ()), ("a", "cy", ())]
    assert bench.actions()[-1] == ("c", "ann", "skip")


def test_asking_three_times_gives_one_task_and_one_vote(bench):
    _, ann = team(bench, Batch([bench.request("a", 3)]), "ann")
    held = [ann.look()["tasks"] for _ in range(3)]
    assert held[0] == held[1] == held[2] and len(held[0]) == 1
    for (task,) in held:
        assert ann.send(submission(task)).json()["state"] == "waiting"
    assert bench.answers() == [("a", "ann", (BOX,))]


def test_an_abandoned_task_returns_and_a_late_answer_is_kept(bench, let_pass):
    _, ann, bob = team(bench, Batch(bench.requests(1)), "ann", "bob")
    (held,) = ann.look()["tasks"]
    assert bob.look()["state"] == "waiting"
    let_pass(181)
    bob.answer()
    ann.send(submission(held))
    assert [worker for _, worker, _ in bench.answers()] == ["bob", "ann"]
    assert bench.bought() == {"ramen": 1}


def test_a_late_answer_fills_a_place_that_is_still_open(bench, let_pass):
    batch = Batch(bench.requests(1))
    crowd, ann = team(bench, batch, "ann")
    (held,) = ann.look()["tasks"]
    let_pass(181)
    ann.send(submission(held))
    assert crowd.ask(batch) is Outcome.DONE
    assert bench.bought() == {"ramen": 1}


def test_three_skips_set_a_photo_aside(bench):
    batch = Batch(bench.requests(1))
    crowd, *workers = team(bench, batch, "a", "b", "c", "d")
    for worker in workers[:3]:
        worker.answer(boxes=None)
    assert workers[3].look()["state"] == "waiting"
    assert crowd.ask(batch) is Outcome.DONE


def test_a_team_that_is_too_small_is_not_waited_for(bench):
    batch = Batch(bench.requests(2, total=3))
    crowd, ann = team(bench, batch, "ann", patience_seconds=0.05)
    asked = in_background(crowd.ask, batch)
    for _ in range(500):
        if not asked.done():
            ann.answer_all()
    assert asked.result(10) is Outcome.DONE
    assert len(bench.answers()) == 2


def test_fifty_workers_lose_no_answer(bench, pool):
    batch = Batch(bench.requests(40, total=5))
    crowd, *workers = team(bench, batch, *map(str, range(50)))
    done = sum(reply["done"] for reply in pool.map(Visitor.answer_all, workers))
    assert crowd.ask(batch) is Outcome.DONE
    assert done == len(set(bench.answers())) == len(bench.answers()) == 200


def test_checks_look_like_tasks_and_examples_are_never_checks(bench):
    check, shown = bench.request("check", 9), bench.request("shown", 9)
    suggestions = {(str(name), "ramen"): (BOX,) for name in range(25)}
    instructions = {"ramen": Instructions("noodles", (Example("shown", (BOX,)),))}
    _, ann = team(
        bench, Batch(bench.requests(25), instructions, [shown, check], suggestions=suggestions), "ann"
    )
    reply, shapes = ann.look(), set()
    while reply["state"] == "working":
        task = reply["tasks"][0]
        shapes.add(str(task | {"id": len(task["id"]), "photo": len(task["photo"])}))
        assert task["suggested"] == []
        reply = ann.send(submission(task)).json()
    images = [image for image, _, _ in bench.answers()]
    assert len(shapes) == 1 and len(images) == 26
    assert "check" in images[:4] and "shown" not in images


def test_links_and_held_tasks_outlive_a_restart(bench):
    batch = Batch(bench.requests(2))
    first, ann = team(bench, batch, "ann")
    held = ann.look()["tasks"][1]
    first.close(finished=False)
    second, *_ = team(bench, batch)
    assert second.link == first.link
    assert ann.send(submission(held)).ok
    assert bench.answers() == [("1", "ann", (BOX,))]


@pytest.mark.parametrize("next_crowd", ["web", "me"])
def test_an_answer_is_stored_however_late_and_whatever_is_asked_by_then(bench, let_pass, next_crowd):
    first, ann = team(bench, Batch(bench.requests(1)), "ann")
    (held,) = ann.look()["tasks"]
    first.close(finished=False)
    let_pass(86_400)
    bench.open(next_crowd).offer(Batch([bench.request("other")]))
    assert ann.send(submission(held)).json()["state"] == {"web": "working", "me": "paused"}[next_crowd]
    assert bench.answers() == [("0", "ann", (BOX,))] and bench.bought() == {"ramen": 1}


def test_a_hold_lasts_while_someone_draws_and_ends_when_they_walk_away(bench, let_pass):
    _, ann, bob = team(bench, Batch(bench.requests(1)), "ann", "bob")
    (held,) = ann.look()["tasks"]
    for idle, state in ((5, "waiting"), (5, "waiting"), (105, "waiting"), (205, "working")):
        let_pass(100)
        ann.look(showing=held["id"], idle=idle)
        assert bob.look()["state"] == state


def test_a_store_that_fails_is_not_taken_for_a_saved_answer(bench, monkeypatch):
    def fail(_):
        raise PartloopError("the disk is full")

    _, ann = team(bench, Batch(bench.requests(1)), "ann")
    answer = submission(ann.look()["tasks"][0])
    with monkeypatch.context() as broken:
        broken.setattr(bench.store, "add_responses", fail)
        assert ann.send(answer).status_code == 503
    assert ann.send(answer).ok and len(bench.answers()) == 1


def test_a_teammates_count_outlives_a_restart(bench):
    batch = Batch(bench.requests(3))
    first, ann = team(bench, batch, "ann")
    ann.answer()
    first.close(finished=False)
    team(bench, batch)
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
        {"boxes": [BOX] * 501},
        {"task": "guess"},
        {"categories": ["soup"]},
        {"categories": ["ramen", "ramen"]},
        {"seconds": -1},
        {"worker": OWNER},
    ],
    ids=str,
)
def test_a_bad_submission_is_refused(bench, change):
    _, ann = team(bench, Batch(bench.requests(1)), "ann")
    response = ann.send(submission(ann.look()["tasks"][0]) | change)
    assert response.status_code == 422 and response.json()["error"]
    assert bench.answers() == []
    ann.answer()
    assert len(bench.answers()) == 1


def test_only_a_workers_own_page_can_answer_their_task(bench):
    crowd, ann, bob = team(bench, Batch(bench.requests(1)), "ann", "bob")
    body = {"submission": submission(ann.look()["tasks"][0]), "idle": 0}
    assert urlsplit(crowd.link).hostname == "127.0.0.1"
    assert requests.post(bob.link, json=body).status_code == 422
    assert requests.post(ann.link, json=body, headers={"Origin": "https://other.example"}).status_code == 403
    assert requests.post(ann.link, json=body, headers={"Origin": "null"}).status_code == 403
    assert requests.post(ann.link, data={"submission": "{}"}).status_code == 415
    assert requests.post(ann.link, json={"padding": "x" * 300_000}).status_code == 413
    for path in ("/", "/join/guess", "/join/拉麺", "/work/guess", "/photo/0.jpg", "/photo/store.sqlite"):
        assert requests.get(urljoin(crowd.link, path)).status_code == 404
    assert bench.answers() == []


@pytest.mark.parametrize("name", ["Ann", " ann ", "me", "ME", "", "prolific:1", "a\x1b[2J", "x" * 41])
def test_nobody_can_join_as_someone_else(bench, name):
    crowd, _ = team(bench, Batch([]), "ann")
    assert requests.post(crowd.link, json={"name": name}).status_code in (409, 422)
    returning = requests.post(crowd.link, json={"name": name, "returning": True})
    assert returning.ok == (name.strip().lower() == "ann")


def test_a_rotated_photo_is_shown_upright(bench):
    photo, exif = Image.new("L", (40, 20)), Image.Exif()
    photo.paste(255, (0, 0, 10, 5))
    exif[0x0112] = 6
    request = bench.request("a", size=(20, 40))
    photo.save(bench.folder / "photos" / "a.jpg", exif=exif, quality=100)
    _, ann = team(bench, Batch([request]), "ann")
    shown = Image.open(
        io.BytesIO(requests.get(urljoin(ann.link, "../photo/" + ann.look()["tasks"][0]["photo"])).content)
    )
    assert shown.size == (20, 40) and not shown.getexif()
    assert shown.convert("L").point(lambda value: value > 127).getbbox() == (15, 0, 20, 10)


def test_the_owner_gets_suggestions_and_may_change_an_answer(bench):
    crowd = bench.open("me")
    crowd.offer(
        Batch([bench.request("a")], checks=[bench.request("check", 9)], suggestions={("a", "ramen"): (BOX,)})
    )
    owner = Visitor(crowd.link)
    (task,) = owner.look()["tasks"]
    assert task["suggested"] == [{"category": "ramen", "at": list(BOX)}]
    owner.send(submission(task))
    owner.send(submission(task))
    assert owner.send(submission(task, [])).status_code == 409
    owner.send(submission(task, []) | {"revision": 1})
    owner.send(submission(task))  # The first again, from a tab that never heard the reply.
    assert bench.actions() == [("a", OWNER, "answer"), ("a", OWNER, "correction")]
    assert bench.answers() == [("a", OWNER, ())]
    assert bench.bought() == {"ramen": 1}


def test_a_port_in_use_is_explained(bench):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(PartloopError, match="Change host or port"),
    ):
        bench.open("me", port=taken.getsockname()[1]).offer(Batch([]))
