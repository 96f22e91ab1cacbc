"""The owner's page over HTTP: who reaches it, and what its calls do to the project."""

import io
import socket
import threading
import zipfile
from urllib.parse import urljoin, urlsplit

import pytest
import requests
from click.testing import CliRunner
from PIL import Image

import partloop
from crowd.bench import Visitor, in_background
from partloop import Project
from partloop.cli import main
from partloop.data.labels import Answer
from partloop.data.predictions import Prediction
from partloop.data.tasks import Action, Response, Task
from partloop.loop.background import ForegroundRun
from partloop.project.store import PredictionSource
from partloop.runtime.watching import check_paused
from partloop.sources import Photo
from partloop.web.owner.trial import MOST_UPLOAD_BYTES

BOX, ELSEWHERE = (10.0, 10.0, 50.0, 50.0), (60.0, 60.0, 90.0, 90.0)


def choices(drawn, **changes):
    return {
        "categories": "pizza, burger",
        "source": f"folder:{drawn / 'search'}",
        "features": "hog",
    } | changes


def edit_of(photo, *boxes, **changes):
    edit = {"boxes": boxes, "categories": ["pizza"] * len(boxes), "checked": ["pizza", "burger"]}
    return edit | {"loaded": photo["size"], "revision": photo.get("revision", 0)} | changes


def status_for_length(link, length):
    """Announces a body of that length, and sends none of it."""
    parts = urlsplit(link)
    with socket.create_connection((parts.hostname, parts.port), timeout=30) as connection:
        connection.sendall(
            f"POST {parts.path} HTTP/1.1\r\nHost: a\r\nContent-Length: {length}\r\n\r\n".encode()
        )
        return int(connection.makefile().readline().split()[1])


def test_the_address_lasts_from_before_there_is_a_project(serve, drawn, tmp_path):
    folder = tmp_path / "new" / "lunch"
    first = serve(folder)
    refusal = first.post("project", **choices(drawn, source="folder:nowhere"))
    assert refusal.status_code == 422 and "nowhere" in refusal.json()["error"]
    first.close()
    second = serve(folder)
    assert second.post("project", **choices(drawn)).json()["project"]["categories"] == ["pizza", "burger"]
    second.close()
    third = serve(folder)
    assert first.link == second.link == third.link and third.get("state").json()["project"]
    assert (folder / ".page").stat().st_mode & 0o077 == 0

    again, run = (CliRunner().invoke(main, [command, str(folder)]) for command in ("open", "run"))
    assert (
        (again.exit_code, run.exit_code) == (0, 1) and third.link in again.stderr and third.link in run.stderr
    )
    third.close()
    (folder / ".page").unlink()
    fresh = serve(folder)
    assert fresh.site.url == third.site.url and requests.get(third.link).status_code == 404


@pytest.mark.usefixtures("untrained")
def test_only_the_owners_link_reaches_the_page(serve, drawn, tmp_path):
    owner = serve(tmp_path)
    owner.post("project", **choices(drawn, crowd="web"))
    owner.post("start", rounds=1)
    owner.until(lambda state: (state["run"]["step"] or {}).get("title") == "Waiting for answers")
    invitation = owner.get("people").json()["invitation"]
    worker = Visitor(invitation, name="ann")
    task = worker.look()["tasks"][0]
    assert owner.get("people").json()["present"] == ["ann"]

    secret, url = owner.link.split("/")[-2], owner.site.url
    assert secret not in requests.get(invitation).text + requests.get(worker.link).text + worker.send().text
    known = [
        invitation.split("/")[-1],
        worker.link.split("/")[-1],
        task["id"],
        secret[:-1],
        secret + "0",
        "é",
    ]
    for path in ("/", "/owner/", "/state", *(f"/owner/{token}/state" for token in known)):
        assert requests.get(url + path).status_code == 404
    assert requests.get(worker.link + "/state").status_code == 404

    elsewhere = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    page = owner.get("", headers=elsewhere)
    assert page.ok and "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert owner.get("state", headers=elsewhere).status_code == 403
    assert owner.get("", headers=elsewhere | {"Sec-Fetch-Dest": "iframe"}).status_code == 403
    assert (
        requests.post(owner.link + "pause", json={}, headers={"Origin": "http://other.test"}).status_code
        == 403
    )
    assert requests.post(owner.link + "pause", data={"as": "a form"}).status_code == 415
    assert owner.run.state().running and not owner.run.state().pausing

    assert status_for_length(worker.link, 10**6) == 413
    assert status_for_length(owner.link + "try", MOST_UPLOAD_BYTES + 1) == 413

    owner.post("pause")
    owner.until(lambda state: state["run"]["stop_reason"] == "paused")
    assert worker.send({"task": task["id"], "boxes": None}).json()["state"] == "paused"
    owner.until(lambda state: state["summary"] and state["summary"]["workers"] == ["ann"])


def test_filters(serve, drawn, tmp_path, monkeypatch):
    monkeypatch.setattr("partloop.web.owner.opinions._FEW_RESPONSES", 0)  # As in a large project.
    with Project.create(tmp_path / "p", **choices(drawn)) as project:
        for name in ("sure", "split", "Skipped", "disputed", "bare"):
            project.store.add_photo(Photo(f"{name}.jpg", name, 100, 100, ""))
        answers = [
            Answer("sure", "burger", "me", (BOX,)),
            Answer("split", "pizza", "ann", (BOX,)),
            Answer("split", "pizza", "bob", (ELSEWHERE,)),
            Answer("disputed", "pizza", "me", (BOX,)),
        ]
        skip = Response(Task.boxes("Skipped", "pizza"), "bob", Action.SKIP)
        project.store.add_responses([*map(Response.of, answers), skip])
        seen = {("sure", "burger"): BOX, ("disputed", "pizza"): ELSEWHERE}
        predictions = {key: [Prediction(box, 1.0, 0.9)] for key, box in seen.items()}
        project.store.save_predictions(PredictionSource.HELD_OUT, predictions)
    owner = serve(tmp_path / "p")

    def names(**filters):
        return [photo["name"] for photo in owner.photos(**filters)]

    assert names() == ["sure", "split", "Skipped", "disputed", "bare"]
    assert names(category="burger") == ["sure"]
    assert names(show="doubt") == ["split"] and not names(show="doubt", category="burger")
    assert names(worker="bob") == ["split", "Skipped"]
    assert names(show="skipped") == names(name="sKIP") == ["Skipped"]
    assert names(show="disputed") == ["disputed"]
    assert names(show="unlabelled") == ["Skipped", "bare"]
    for photo in owner.photos():
        owner.post(f"photos/{photo['number']}", **edit_of(photo, ELSEWHERE)).raise_for_status()
    assert not names(show="doubt") + names(show="skipped") + names(show="unlabelled")
    assert names(show="disputed") == ["sure"]


def test_an_edit_outranks_the_crowd_and_a_bad_or_stale_one_changes_nothing(serve, trained):
    owner = serve(trained)
    photo = owner.photos(category="burger")[0]
    path = f"photos/{photo['number']}"
    for wrong in ({"checked": ["sushi"]}, {"checked": []}, {"boxes": [(0, 0, 9999, 9)]}, {"loaded": (0, 0)}):
        assert owner.post(path, **edit_of(photo, BOX, **wrong)).status_code == 422
    assert owner.post("photos/9999", **edit_of(photo)).status_code == 404
    with Project(trained) as project, project.locked():  # As while a run goes on.
        bought = project.status().answers
        assert owner.post(path, **edit_of(photo, BOX)).json()["boxes"] == [
            {"category": "pizza", "at": [*BOX]}
        ]
        assert owner.post(path, **edit_of(photo, ELSEWHERE)).json()["revision"] == 1
        (label,) = [one for one in project.labels().photos if one.name == photo["name"]]
        assert [(found.category, found.box) for found in label.annotations] == [("pizza", BOX)]
        assert project.status().answers == bought


def test_uploads_are_checked_and_join_the_project_only_when_added(serve, trained, drawn):
    owner, huge = serve(trained), io.BytesIO()
    Image.new("1", (9000, 9000)).save(huge, "PNG")
    assert "megapixels" in owner.upload(huge.getvalue()).json()["error"]
    assert "not a JPEG" in owner.upload(b"text" * 100_000).json()["error"]
    before = {*(trained / "photos").iterdir()}

    test_photo = owner.upload((drawn / "test" / "pizza" / "000.jpg").read_bytes()).json()
    assert "test photo" in owner.post(f"try/{test_photo['token']}", **edit_of(test_photo)).json()["error"]
    known = {photo["name"] for photo in owner.photos()}
    path = next(path for path in (drawn / "search").glob("pizza/*") if f"pizza/{path.name}" not in known)
    found = owner.upload(path.read_bytes(), "../../a\nb.jpg").json()
    expected = partloop.load(trained).detect(path, confidence=0.05)
    assert [box["at"] for box in found["boxes"]] == expected.boxes.tolist()
    assert {*(trained / "photos").iterdir()} == before
    assert owner.post(f"try/{found['token']}", **edit_of(found, BOX)).json()["name"] == "tried/ab.jpg"


def test_a_photo_that_is_added_during_a_round_is_trained_on_in_it(serve, trained, drawn, monkeypatch):
    trained_on = []
    monkeypatch.setattr(
        "partloop.loop.run.training.train", lambda _, labels, *__: trained_on.extend(labels.photos)
    )
    monkeypatch.setattr("partloop.loop.run.rounds.refresh_report", lambda _: None)
    settings = trained / "partloop.toml"
    lines = [line for line in settings.read_text().splitlines() if not line.startswith("crowd =")]
    settings.write_text("\n".join(lines))
    owner, blank = serve(trained), io.BytesIO()
    owner.post("start", rounds=2)
    secret = owner.until(lambda state: state["tasks"]["wanted"])["tasks"]["secret"]
    Image.new("RGB", (200, 150), "teal").save(blank, "JPEG")
    found = owner.upload(blank.getvalue()).json()
    owner.post(f"try/{found['token']}", **edit_of(found, BOX)).raise_for_status()
    trained_on.clear()
    me = Visitor(urljoin(owner.link, f"/work/{secret}"))
    while owner.run.wait(0.02).running:
        for task in me.look().get("tasks", ())[:1]:
            me.send({"task": task["id"], "boxes": None})
    assert not owner.run.state().error and "tried/photo.jpg" in [photo.name for photo in trained_on]


def test_downloads(serve, trained, tmp_path):
    owner = serve(trained)
    assert owner.get("downloads/model.partloop").content == (trained / "model.partloop").read_bytes()
    assert owner.get("downloads/partloop.sqlite").status_code == 404
    file = owner.post("exports/yolo").json()["file"]
    (tmp_path / file).write_bytes(owner.get(f"downloads/{file}").content)
    assert "data.yaml" in zipfile.ZipFile(tmp_path / file).namelist()
    with Project(trained) as project:
        assert len(partloop.read_labels(tmp_path / file).photos) == len(project.labels().photos)


def test_changed_settings_are_followed_and_spoilt_ones_named(serve, trained):
    owner, settings = serve(trained), trained / "partloop.toml"
    good = settings.read_text()
    settings.write_text("rounsd = 3\n" + good)
    owner.until(lambda state: "did you mean rounds" in state["problem"])
    assert owner.post("start").status_code == 422
    settings.write_text(good.replace('"burger"', '"burger", "fries"', 1))
    state = owner.until(lambda state: not state["problem"])
    assert state["project"]["categories"] == ["pizza", "burger", "fries"]


def test_a_command_waits_while_its_run_is_paused():
    run, calls, working = ForegroundRun(), [], threading.Event()

    def work(rounds):
        calls.append(rounds)
        working.set()
        while len(calls) == 1:
            check_paused()
        return "done"

    result = in_background(lambda: run.run(work, 2))
    assert working.wait(60)
    run.pause()
    while run.state().running:
        pass
    assert run.state().stop_reason == "paused" and not result.done()
    run.start(5)
    assert (result.result(60), calls) == ("done", [2, 5])
