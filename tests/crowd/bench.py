"""A store, some photos and some workers for a crowd to be tried on."""

import threading
from concurrent.futures import Future
from urllib.parse import urljoin

import requests
from PIL import Image

from partloop.crowd.gallery import shown_size
from partloop.crowd.live import open_live_crowd
from partloop.crowd.settings import CrowdSettings
from partloop.crowd.tasks import Task
from partloop.loop.desk import StoreDesk
from partloop.loop.ledger import StoreLedger
from partloop.loop.store import Store

BOX = (10.0, 20.0, 60.0, 70.0)


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.store = Store(folder / "store.sqlite")
        self.desk = StoreDesk(self.store)
        self.crowds = []

    def task(self, name, total=1, category="ramen", size=(100, 80), suggestion=()):
        path = self.folder / f"{name}.jpg"
        if not path.exists():
            Image.new("RGB", size, "tan").save(path)
        return Task(str(name), category, path, size, total, suggestion)

    def tasks(self, count, total=1):
        return [self.task(number, total) for number in range(count)]

    def open(self, kind, budget=None, **settings):
        self.ledger = StoreLedger(self.store, budget)
        self.crowds.append(
            open_live_crowd(kind, CrowdSettings(**settings), self.folder, self.desk, self.ledger)
        )
        return self.crowds[-1]

    def answers(self):
        return [(answer.image, answer.worker, answer.boxes) for answer in self.store.answers()]

    def close(self):
        for crowd in self.crowds:
            crowd.close()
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


def verdict(task, boxes=(BOX,)):
    return {"ticket": task["ticket"], "loaded": shown_size(task["size"]), "boxes": boxes}


class Visitor:
    """Makes the requests that the task page makes."""

    def __init__(self, link, **arrival):
        if arrival:
            link = urljoin(link, "../work/" + requests.post(link, json=arrival).json()["secret"])
        self.link = link

    def send(self, verdict=None):
        return requests.post(self.link, json={"verdict": verdict}, timeout=30)

    def look(self):
        return self.send().json()

    def answer(self, boxes=(BOX,)):
        return self.send(verdict(self.look()["tasks"][0], boxes)).json()

    def answer_all(self, boxes=(BOX,)):
        reply = self.look()
        while reply["state"] == "working":
            reply = self.send(verdict(reply["tasks"][0], boxes)).json()
        return reply
