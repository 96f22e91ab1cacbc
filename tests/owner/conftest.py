import shutil
import time
from contextlib import ExitStack

import pytest
import requests

from crowd.conftest import open_page
from partloop import Project
from partloop.demo.photos import write_photos
from partloop.loop.background import BackgroundRun
from partloop.web.owner.site import OwnerSite

__all__ = ["open_page"]


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    write_photos(folder, results=12, tests=3)
    return folder


@pytest.fixture(scope="session")
def _trained(drawn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "lunch"
    with Project.create(
        folder,
        categories=["pizza", "burger"],
        source=f"folder:{drawn / 'search'}",
        crowd=f"simulated:{drawn / 'search.json'}",
        test=drawn / "test.json",
        features="hog",
        first=8,
    ) as project:
        project.run(1)
    return folder


@pytest.fixture
def trained(_trained, tmp_path):
    """A project of pizza and burger, after one round of a simulated crowd."""
    return shutil.copytree(_trained, tmp_path / "lunch")


@pytest.fixture
def untrained(monkeypatch):
    monkeypatch.setattr("partloop.loop.run.training.train", lambda *_: None)
    monkeypatch.setattr("partloop.loop.run.rounds.refresh_report", lambda _: None)


class Owner:
    """Serves a folder as `partloop open` does, and makes the requests that the page makes."""

    def __init__(self, folder):
        self._stack = ExitStack()
        self.site = self._stack.enter_context(OwnerSite(folder))
        self.site.runner = self.run = BackgroundRun(folder, 1, self.site.hosting)
        self.site.listen()
        self.link = self.site.link

    def close(self):
        self.run.pause()
        self.run.wait()
        self._stack.close()

    def get(self, path, **options):
        return requests.get(self.link + path, **options)

    def post(self, path, **body):
        return requests.post(self.link + path, json=body)

    def upload(self, content, name="photo.jpg"):
        headers = {"Content-Type": "application/octet-stream"}
        return requests.post(self.link + "try", params={"name": name}, data=content, headers=headers)

    def until(self, condition):
        """Returns the first state that meets it."""
        deadline = time.monotonic() + 120
        while not condition(state := self.get("state").json()):
            assert time.monotonic() < deadline, state
            time.sleep(0.05)
        return state

    def photos(self, **filters):
        self.until(lambda state: state["summary"])
        return self.post("tiles", numbers=self.post("photos", **filters).json()["numbers"]).json()["tiles"]


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def serve(folder):
            owner = Owner(folder)
            stack.callback(owner.close)
            return owner

        yield serve
