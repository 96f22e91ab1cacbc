"""A store, some photos and some workers for a crowd to be tried on."""

import threading
from concurrent.futures import Future
from urllib.parse import urljoin

import requests
from PIL import Image

from partloop.crowd.gallery import shown_size
from partloop.crowd.settings import CrowdSettings
from partloop.crowd.statement import Statement
from partloop.data.tasks import Question, Request, Task, answers_bought, current_answers
from partloop.project.store import Store
from partloop.sources import Photo
from partloop.web.live import open_live_crowd

BOX = (10.0, 20.0, 60.0, 70.0)


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.store = Store(folder / "store.sqlite")
        self.crowds = []

    def photo(self, name, size=(100, 80)):
        path = self.folder / "photos" / f"{name}.jpg"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            Image.new("RGB", size, "tan").save(path)
            self.store.add_photo(Photo(path.name, str(name), *size, ""))
        return str(name)

    def request(self, name, total=1, category="ramen", size=(100, 80)):
        return Request(Task.boxes(self.photo(name, size), category), total)

    def requests(self, count, total=1):
        return [self.request(number, total) for number in range(count)]

    def question(self, name, category="ramen", boxes=(), planted=None):
        return Question(self.photo(name), category, boxes, planted)

    def open(self, kind, budget=None, **settings):
        self.store.budget_cents = budget
        self.crowds.append(open_live_crowd(kind, CrowdSettings(**settings), self.folder, self.store))
        return self.crowds[-1]

    def answers(self):
        """Those that count, after corrections and withdrawals."""
        return [(one.image, one.worker, one.boxes) for one in current_answers(self.store.responses())]

    def actions(self):
        return [(one.task.questions[0].image, one.worker, one.action) for one in self.store.responses()]

    def bought(self):
        return answers_bought(self.store.responses())

    def money(self):
        return Statement.of(self.store.payments(), self.store.sessions(), self.store.responses())

    def close(self):
        for crowd in self.crowds:
            crowd.close(finished=False)
        self.store.close()


def in_background(function, *arguments):
    """On a daemon thread, so that a test which fails does not hang."""
    future = Future()

    def run():
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def submission(task, boxes=(BOX,)):
    loaded = shown_size(task["size"])
    return {"task": task["id"], "loaded": loaded, "boxes": boxes, "revision": task.get("revision", 0)}


class Visitor:
    """Makes the requests that the task page makes."""

    def __init__(self, link, **arrival):
        if arrival:
            link = urljoin(link, "../work/" + requests.post(link, json=arrival).json()["secret"])
        self.link = link

    def send(self, submission=None, **call):
        return requests.post(self.link, json={"submission": submission, "idle": 0} | call, timeout=30)

    def look(self, **call):
        return self.send(**call).json()

    def answer(self, boxes=(BOX,)):
        return self.send(submission(self.look()["tasks"][0], boxes)).json()

    def answer_all(self, boxes=(BOX,)):
        reply = self.look()
        while reply["state"] == "working":
            reply = self.send(submission(reply["tasks"][0], boxes)).json()
        return reply
