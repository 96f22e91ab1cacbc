"""Makes version1.tar.xz: three projects in the store's first format, and the drawn photos that they use.

Run it with the Python of a built checkout of commit 9d13e3a, and that checkout's tests/ on PYTHONPATH:

    PYTHONPATH=CHECKOUT/tests CHECKOUT/.venv/bin/python tests/project/make_version1.py

Each project gets an expected.json with what that version said of it.
"""

import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import requests

from partloop import Project, read_labels, write_labels
from partloop.demo.photos import write_photos
from tiny_backbone import write_tiny_backbone

ARCHIVE = Path(__file__).absolute().with_name("version1.tar.xz")
COMMON = {"categories": ["pizza", "burger"], "source": "folder:drawn/search", "first": 8, "candidates": 3}
SIMULATED = COMMON | {"crowd": "simulated:drawn/search.json", "backbone": "drawn/tiny.onnx", "budget": 5}
KILLED_IN_ROUND_2 = """
import os, signal
from partloop import Project
from partloop.loop.store import Store

add_answer, left = Store.add_answer, [3]

def doomed(*arguments, **options):
    if not left[0]:
        os.kill(os.getpid(), signal.SIGKILL)
    left[0] -= 1
    add_answer(*arguments, **options)

Store.add_answer = doomed
Project("killed").run(2, threads=1)
"""


def plain():
    """Two rounds, with a test set and the owner's examples, one of which has an ignored region."""
    examples = read_labels("drawn/test.json")
    boxed = [photo for photo in examples.photos if photo.annotations]
    boxed[0].annotations.append(replace(boxed[0].annotations[0], box=(0, 0, 20, 20), ignore=True))
    write_labels(replace(examples, photos=boxed[:2]), "drawn/examples.json", "coco")
    write_labels(replace(examples, photos=boxed[2:]), "drawn/held.json", "coco")
    with Project.create(
        "plain", examples="drawn/examples.json", test="drawn/held.json", **SIMULATED
    ) as project:
        project.run(2, threads=1)


def killed():
    """Killed in round 2, between paying for the fourth answer and storing it."""
    with Project.create("killed", **SIMULATED) as project:
        project.run(1, threads=1)
    subprocess.run([sys.executable, "-c", KILLED_IN_ROUND_2], check=False)


def paid():
    """A Prolific study: ann has finished, bo has answered one photo and skipped one, cy holds her first."""
    people = {"web_pay_cents": 50, "photos_per_payment": 3, "completion_code": "C0DE"}
    Project.create("paid", crowd="web", features="hog", budget=5, people=people, **COMMON).store.close()
    run = subprocess.Popen(
        [sys.executable, "-m", "partloop", "run", "paid"], stderr=subprocess.PIPE, text=True
    )
    link = next(found[0] for line in run.stderr if (found := re.search(r"http://127[^\s?]+", line)))
    box, pages = [[20, 20, 90, 90]], {}
    for name, answers in {"ann": [box, [], box], "bo": [box, None], "cy": []}.items():
        secret = requests.post(link, json={"participant": name, "session": "s1"}).json()["secret"]
        page = f"{link.partition('/join/')[0]}/work/{secret}"
        reply = requests.post(page, json={}).json()
        for boxes in answers:
            task = reply["tasks"][0]
            verdict = {"ticket": task["ticket"], "loaded": task["size"], "boxes": boxes}
            reply = requests.post(page, json={"verdict": verdict}).json()
        pages[name] = {"secret": secret, "last_reply": reply}
    run.kill()
    run.communicate()
    return {"invitation": link.rpartition("/")[2], "pages": pages}


def describe(name, extra):
    with Project(name) as project:
        labels = {
            photo.name: {"checked": photo.checked, "annotations": [*map(asdict, photo.annotations)]}
            for photo in project.labels().photos
        }
        answers = [*map(asdict, project.store.answers())]
        facts = {"status": asdict(project.status()), "labels": labels, "answers": answers}
    Path(name, "expected.json").write_text(json.dumps(facts | (extra or {})))
    Path(name, "report.html").unlink(missing_ok=True)
    settings = Path(name, "partloop.toml")
    settings.write_text(settings.read_text().replace(str(Path.cwd()), ".."))


def main():
    with tempfile.TemporaryDirectory() as folder, tarfile.open(ARCHIVE, "w:xz") as archive:
        os.chdir(folder)
        os.environ["PARTLOOP_CACHE"] = str(Path("cache").absolute())
        write_photos(Path("drawn"), results=14, tests=4)
        write_tiny_backbone(Path("drawn/tiny.onnx"))
        for make in (plain, killed, paid):
            describe(make.__name__, make())
        for name in ("drawn", "plain", "killed", "paid"):
            archive.add(name, filter=lambda entry: entry.replace(uname="", gname="", mtime=0, deep=False))


if __name__ == "__main__":
    main()
