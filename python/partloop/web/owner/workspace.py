"""The project that the page has open.

Requests read what is in memory. A thread keeps that up to date, through a connection of its own, while a page
is watching.
"""

import gc
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Literal, NamedTuple

from flask import Flask

from partloop.crowd.service import TaskService
from partloop.data.tasks import OWNER
from partloop.errors import PartloopError
from partloop.project.folder import ProjectFolder
from partloop.project.photo_index import PhotoIndex
from partloop.project.review import review_batch
from partloop.project.settings_file import read_settings
from partloop.runtime.project_files import SETTINGS_FILE
from partloop.runtime.threads import lower_priority
from partloop.web.owner.commands import Commands
from partloop.web.owner.opinions import read_opinions
from partloop.web.owner.summary import summarise
from partloop.web.owner.trial import Trial
from partloop.web.server import create_app
from partloop.web.workers import photo_routes, task_routes

_POLL_SECONDS, _WATCHED_SECONDS = 0.2, 10
_REVIEW_COUNT = 30
_REST = 5
"""Work that reads the whole project waits this many times its CPU time before it is done again."""


class OwnTasks(NamedTuple):
    """The task page outside a round: Back, reviews, and late answers from anyone."""

    service: TaskService
    app: Flask
    secret: str
    workers_service: TaskService
    """Once a run with the crowd `web` has ended, it gives out completion codes. Otherwise it is `service`."""
    workers_app: Flask


def _cpu_seconds() -> float:
    """Of this thread, and of the processes that have been waited for."""
    return time.thread_time() + os.times().children_user


@contextmanager
def _kept_from_collection() -> Iterator[None]:
    """For reading a whole project. A full collection stops every thread while it visits all objects."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, 10**9)
    try:
        yield
        gc.freeze()
    finally:
        gc.set_threshold(young, middle, old)


class _Chore:
    """Work that is done again when its inputs have changed, after a rest."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work = work
        self._inputs: object = None
        self._rested = 0.0

    def do_if_changed(self, inputs: object) -> None:
        if inputs != self._inputs and time.monotonic() >= self._rested:
            start = _cpu_seconds()
            self._work()
            self._inputs, self._rested = inputs, time.monotonic() + _REST * (_cpu_seconds() - start)


class Workspace:
    """Raises PartloopError if the folder is no project, or its settings or its store are unusable."""

    def __init__(self, folder: Path) -> None:
        self.project, self._reader = ProjectFolder(folder), ProjectFolder(folder)
        self.categories = self.project.categories()
        self.index = PhotoIndex()
        self.summary: dict[str, Any] | None = None
        """None until the project has been read."""
        self.problem = ""
        """Why the project could not be read just now."""
        self.commands = Commands(self.project.folder)
        self.trial = Trial(self.project, self.commands.scratch)
        self.edit_lock = threading.Lock()
        self.review: Literal["", "wanted", "open", "empty"] = ""
        """Set it to "wanted" to have labels chosen, and offered to the owner for a second look."""
        self.reopen_tasks()
        self._settings_time = self._settings_path.stat().st_mtime_ns
        self._crowd_responses = self._responses_read = 0
        self._merging, self._summing = _Chore(self._merge), _Chore(self._sum_up)
        self._watched, self._closed = -math.inf, threading.Event()
        self._thread = threading.Thread(target=self._keep_up, name="partloop page", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self.commands.close()
        self._thread.join()
        self._reader.close()
        self.project.close()
        gc.unfreeze()

    def reopen_tasks(self) -> None:
        """A task service knows only the sessions and leases that were stored before it was made."""
        own = workers = self._finished_service(owner=True)
        if self.project.settings.crowd == "web" and self.project.store.has_run_ended():
            workers = self._finished_service(owner=False)
        self.tasks, self.review = OwnTasks(*own, own[0].admit_owner(), *workers), ""

    def _finished_service(self, *, owner: bool) -> tuple[TaskService, Flask]:
        project = self.project
        service = TaskService(project.settings.people, project.folder, project.store, owner=owner)
        service.finish()
        app = create_app(project.settings.people.public_url)
        app.register_blueprint(photo_routes(service.gallery))
        app.register_blueprint(task_routes(service))
        return service, app

    def watch(self) -> None:
        """Says that a page is open."""
        self._watched = time.monotonic()

    @property
    def _settings_path(self) -> Path:
        return self.project.folder / SETTINGS_FILE

    def _keep_up(self) -> None:
        lower_priority()
        while not self._closed.wait(_POLL_SECONDS):
            if time.monotonic() - self._watched < _WATCHED_SECONDS:
                try:
                    with nullcontext() if self.summary else _kept_from_collection():
                        self._refresh()
                    self.problem = ""
                except (PartloopError, OSError) as error:
                    self.problem = str(error)
                except Exception as error:
                    self.problem = f"This page is no longer kept up to date: {error!r}"
                    raise

    def reread_settings(self) -> None:
        """Raises PartloopError or OSError if partloop.toml has been spoilt."""
        if (changed := self._settings_path.stat().st_mtime_ns) != self._settings_time:
            settings = read_settings(self._settings_path)
            for project in (self.project, self._reader):
                project.settings, project.store.budget_cents = settings, settings.budget_cents
            self.categories, self._settings_time = self.project.categories(), changed
            self.trial.forget_settings()

    def _refresh(self) -> None:
        self.reread_settings()
        store = self._reader.store
        new = store.responses(self._responses_read)
        self._responses_read += len(new)
        self._crowd_responses += sum(response.worker != OWNER for response in new)
        self.index.catch_up(store)
        # The owner's answers need no merge: the index lets them outrank it.
        merge = self._crowd_responses, store.merge_count(), store.newest_model().id, self._settings_time
        self._merging.do_if_changed(merge)
        self._summing.do_if_changed((store.change_mark(), self._settings_time, self.index.opinions.time))
        self._keep_review()

    def _keep_review(self) -> None:
        service = self.tasks.service
        if self.review == "wanted":
            batch = review_batch(self._reader, _REVIEW_COUNT)
            service.post(batch)
            self.review = "open" if batch.requests else "empty"
        if self.review in ("open", "empty") and not service.wanted():
            service.finish()
            self.review = "" if self.review == "open" else self.review

    def _merge(self) -> None:
        self.index.adopt(read_opinions(self._reader, self._responses_read, self.commands))

    def _sum_up(self) -> None:
        self.summary = summarise(self._reader, self.index)
