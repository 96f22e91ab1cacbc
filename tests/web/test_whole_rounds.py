"""Each crowd through `partloop init` and `partloop run`, to a trained model."""

import base64
import io
import json
import re
import signal
import subprocess
import sys
import time
from urllib.parse import urljoin

import numpy as np
import pytest
import requests
from click.testing import CliRunner
from PIL import Image

import partloop
from crowd.annotators import annotation, export
from crowd.bench import Visitor, submission
from crowd.stand_in import data_of
from partloop.cli import main
from partloop.data.boxes import as_array, iou
from partloop.demo.drawing import DISHES, SIZE
from partloop.demo.photos import write_photos
from partloop.formats import read_labels
from partloop.loop.project import Project
from partloop.project.queries import merged_labels
from web.pointer import Tasks, drag, ready, touch, until

DISH = next(iter(DISHES))
FIRST = 14


def thumbnail(file):
    return np.asarray(Image.open(file).resize((24, 24)), dtype=float)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    write_photos(folder, FIRST + 6, 0)
    return folder


@pytest.fixture(scope="module")
def look(photos):
    """From a picture to its true boxes. Like a person, it is told no name."""
    known = [(thumbnail(photo.path), photo) for photo in read_labels(photos / "search.json").photos]

    def look(content):
        seen = thumbnail(io.BytesIO(content))
        _, photo = min(known, key=lambda pair: np.abs(pair[0] - seen).sum())
        return [found.box for found in photo.objects(DISH)]

    return look


def owner_at(link):
    """The owner at the task page, which their own page has in a frame."""
    secret = requests.get(urljoin(link, "state")).json()["tasks"]["secret"]
    return Visitor(urljoin(link, f"/work/{secret}"))


class Terminal:
    def __init__(self, folder, photos):
        self.folder, self.photos, self.processes = folder, photos, []

    def type(self, command, *options):
        result = CliRunner().invoke(main, [command, str(self.folder), *options], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    def init(self, *options):
        source, background = f"folder:{self.photos / 'search'}", list(DISHES)[1]
        common = (
            f"--categories {DISH} --features hog --first {FIRST} --candidates 6 --background {background}"
        )
        self.type("init", "--source", source, *common.split(), *options)

    def start(self, command, *options):
        """Returns the link that the command prints."""
        arguments = [sys.executable, "-m", "partloop", command, self.folder, *options]
        self.process = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.processes.append(self.process)
        said = ""
        while not (link := re.search(r"http://127\S+", said)):
            said += self.process.stderr.readline() or pytest.fail(said)
        return link[0]

    def finish(self):
        out, err = self.process.communicate(timeout=300)
        assert self.process.returncode == 0, err
        return out

    def status(self):
        return json.loads(self.type("status", "--json").stdout)

    def has_model(self):
        return list(partloop.load(self.folder / "model.partloop").categories) == [DISH]


@pytest.fixture
def terminal(tmp_path, photos):
    terminal = Terminal(tmp_path / "lunch", photos)
    yield terminal
    for process in terminal.processes:
        process.kill()
        process.communicate()


def test_the_owner_labels_a_round_on_two_screens_across_a_kill(terminal, look, open_page):
    def label(page, count, draw):
        for _ in range(count):
            boxes = look(requests.get(ready(page).locator("#canvas img").evaluate("img => img.src")).content)
            for box in boxes:
                draw(box)
            page.keyboard.press("Enter" if boxes else "n")
        until(page, lambda: page.evaluate("outbox.entries.length == 0"))

    def kill():
        terminal.process.kill()
        terminal.process.wait()

    terminal.init()
    link = terminal.start("run", "--rounds", "2")
    desktop = Tasks(open_page(link))
    label(desktop, FIRST // 2, lambda box: drag(desktop, *box))
    kill()
    desktop.close()

    assert terminal.start("run", "--rounds", "2") == link
    phone = Tasks(open_page(link, phone=True))
    label(phone, FIRST - FIRST // 2, lambda box: touch(phone, box))
    phone.locator("#round", has_text="Round 2").wait_for(timeout=300_000)  # The first round is training.
    ready(phone)
    kill()
    phone.keyboard.press("n")
    trained = bool(terminal.status()["rounds"])  # On a quick machine, before the kill.

    owner = owner_at(terminal.start("run", "--rounds", "2"))
    until(phone, lambda: terminal.status()["answers"] == FIRST + 1)
    assert trained or "Round 1" in terminal.process.stdout.readline()
    assert terminal.has_model()
    reply, offered = owner.look(), []
    while reply["state"] == "working":
        task = reply["tasks"][0]
        offered += task.get("suggested") or [box for tile in task.get("tiles", ()) for box in tile["boxes"]]
        reply = owner.send({"task": task["id"], "boxes": None}).json()
    assert offered and terminal.status()["minutes"] > 0


def work_until_the_end(workers, look):
    """They take turns until the server has sent each of them home. Returns its last words to them."""
    farewells, deadline = {}, time.monotonic() + 300
    while len(farewells) < len(workers):
        assert time.monotonic() < deadline
        for worker in set(workers) - set(farewells):
            reply = worker.look()
            for task in reply.get("tasks", ())[:1]:
                photo = requests.get(urljoin(worker.link, "../photo/" + task["photo"]))
                reply = worker.send(submission(task, look(photo.content))).json()
            if reply["state"] in ("closed", "finished", "full"):
                farewells[worker] = reply
        time.sleep(0.02)
    return list(farewells.values())


def test_a_team_labels_a_round_and_the_owner_overrules_it(terminal, look):
    terminal.init("--crowd", "web")
    link = terminal.start("run", "--rounds", "1")
    team = [Visitor(link, name=f"worker {number}") for number in range(6)]
    work_until_the_end(team, look)
    terminal.finish()
    assert terminal.has_model()

    bought = terminal.status()["answers"]
    with Project(terminal.folder) as project:
        consensus = merged_labels(project).consensus
    image, _ = worst = max(consensus.verdicts, key=lambda key: consensus.verdicts[key].doubt)
    boxes = [found.box for found in consensus.verdicts[worst].objects]
    owner = owner_at(terminal.start("review"))
    task = owner.look()["tasks"][0]
    assert np.allclose([box["at"] for box in task["stored"]], boxes)
    owner.send(submission(task, [(1, 2, 31, 42)]))
    terminal.process.send_signal(signal.SIGINT)
    assert "You settled 1 of" in terminal.finish()
    with Project(terminal.folder) as project:
        (photo,) = [photo for photo in project.labels().photos if photo.name.endswith(image)]
    assert [(found.box, found.probability) for found in photo.objects(DISH)] == [((1, 2, 31, 42), 1)]
    assert terminal.status()["answers"] == bought


def test_turned_photos_are_upright_from_the_page_to_the_export(terminal, photos, look, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    terminal.photos = tmp_path / "turned"
    for path in (photos / "search").rglob("*.jpg"):
        turned = terminal.photos / path.relative_to(photos)
        turned.parent.mkdir(parents=True, exist_ok=True)
        Image.open(path).rotate(90, expand=True).save(turned, exif=exif, quality=95)
    terminal.init()
    owner = owner_at(terminal.start("run", "--rounds", "1"))
    assert {tuple(task["size"]) for task in owner.look()["tasks"]} == {SIZE}
    work_until_the_end([owner], look)
    terminal.finish()

    terminal.type("export", str(tmp_path / "out"), "--format", "coco")
    exported = read_labels(tmp_path / "out").photos
    assert len(exported) == FIRST
    for photo in exported:
        assert Image.open(photo.path).size == (photo.width, photo.height) == SIZE
        boxes = sorted(found.box for found in photo.annotations)
        assert np.allclose(boxes, sorted(look(photo.path.read_bytes())), atol=0.01)

    model, overlaps = partloop.load(terminal.folder / "model.partloop"), []
    for path in (terminal.photos / "search" / DISH).iterdir():
        if truth := look((photos / "search" / DISH / path.name).read_bytes()):
            overlaps.append(iou(model.detect(path, top=1).boxes, as_array(truth)).max())
    assert np.median(overlaps) > 0.5


def test_a_panel_is_paid_up_to_the_budget(terminal, look):
    terminal.init("--crowd", "web", "--budget", "3")
    settings = terminal.folder / "partloop.toml"
    study = '[people]\nweb_pay_cents = 100\nphotos_per_payment = 8\ncompletion_code = "C0DE"'
    settings.write_text(settings.read_text().replace("\n[people]", f"\n{study}"))
    link = terminal.start("run", "--rounds", "3", "--keep-open").partition("?")[0]
    panel = [Visitor(link, participant=f"p{n}") for n in range(3)]
    panel[0].look()
    assert (terminal.status()["spent"], terminal.status()["reserved"]) == (0, 1.43)
    assert "Visits: 0 finished, 1 open" in terminal.type("status").stdout
    farewells = work_until_the_end(panel, look)
    assert sorted(reply.get("code", "") for reply in farewells) == ["", "C0DE", "C0DE"]
    assert any("link stays up" in line for line in terminal.process.stderr)
    assert panel[0].look()["code"] == "C0DE" and Visitor(link, participant="late").look()["state"] == "full"
    terminal.process.send_signal(signal.SIGINT)
    assert "budget is spent" in terminal.finish()
    assert (terminal.status()["spent"], terminal.status()["answers"]) == (2.86, 16)


def test_mturk_stops_at_the_budget(terminal, look, mturk, monkeypatch):
    def respond(_, tasks):
        photos = data_of(mturk.hits["H0"])["photos"]
        return json.dumps(
            [submission(task, look(requests.get(photos + task["photo"]).content)) for task in tasks]
        )

    monkeypatch.setenv("AWS_ENDPOINT_URL_MTURK", mturk.url)
    mturk.workers, mturk.respond = [f"A{number}" for number in range(9)], respond
    terminal.init("--crowd", "mturk", "--budget", "1.25")
    result = terminal.type("run", "--rounds", "3")
    assert "$11.25 an hour" in result.stderr and "budget is spent" in result.stdout
    assert terminal.has_model() and terminal.status()["spent"] == mturk.cents_paid() / 100 == 1.2
    assert not any(b"made-up" in file.read_bytes() for file in terminal.folder.rglob("*") if file.is_file())


def test_label_studio_answers_in_a_later_run(terminal, look):
    def annotate(data):
        return [annotation(1, look(base64.b64decode(data["image"].partition(",")[2])), SIZE)]

    terminal.init("--crowd", "label-studio")
    assert "tasks-001.json" in terminal.type("run", "--rounds", "1").stderr
    export(terminal.folder / "label-studio", annotate)
    terminal.type("run", "--rounds", "1")
    assert terminal.has_model() and terminal.status()["answers"] == FIRST
