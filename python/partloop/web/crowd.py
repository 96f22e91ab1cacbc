"""People at the task page: the owner alone, or anyone who has the link."""

import logging
import os
import sys
import time
import webbrowser
from pathlib import Path

from partloop.crowd.protocols import CrowdStore, Outcome
from partloop.crowd.service import TaskService
from partloop.crowd.settings import CrowdSettings
from partloop.data.tasks import Batch, Capabilities, Kind
from partloop.runtime.progress import check_paused, progress
from partloop.web.server import Server, create_app
from partloop.web.workers import photo_routes, task_routes

log = logging.getLogger(__name__)

_PROLIFIC_QUERY = "?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
_FAREWELL_SECONDS = 2.5  # Long enough for an open page to call, and be told that the work is over.


class WebCrowd:
    """The server starts with the first batch. Until then, more routes can be registered on `app`."""

    def __init__(self, settings: CrowdSettings, folder: Path, store: CrowdStore, *, owner: bool) -> None:
        kinds = frozenset(Kind) if owner else frozenset(Kind) - {Kind.REVIEW}
        self.capabilities = Capabilities(kinds, owner=owner, people=True, interactive=True)
        self.service = TaskService(settings, folder, store, owner=owner)
        self.app = create_app(settings.public_url)
        self.app.register_blueprint(photo_routes(self.service.gallery))
        self.app.register_blueprint(task_routes(self.service))
        self.link = ""
        """What people open. It is known once the server has started."""
        self._settings = settings
        self._store = store
        self._server: Server | None = None

    def offer(self, batch: Batch) -> None:
        self.service.post(batch)
        self._start()

    def _start(self) -> None:
        if self._server:
            return
        settings, service = self._settings, self.service
        if service.rate:
            service.rate.announce("visit", settings.seconds_per_photo, self._store.cents_left())
        self._server = Server.of_project(self.app, settings, self._store)
        if self.capabilities.owner:
            self.link = f"{self._server.url}/work/{service.admit_owner()}"
            log.info(f"Draw the boxes at {self.link}")
            # With no display, a text browser would take over the terminal.
            if sys.stderr.isatty() and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
                webbrowser.open(self.link)
            return
        self.link = f"{self._server.url}/join/{service.invitation}"
        if settings.completion_code:
            log.info(f"Give Prolific this study URL: {self.link}{_PROLIFIC_QUERY}")
        else:
            log.info(f"Send your workers this link: {self.link}")

    def ask(self, batch: Batch) -> Outcome:
        self.offer(batch)
        outcome, at_first = self.service.wait()
        with progress(range(at_first), title="Waiting for answers", unit="answer") as bar:
            while outcome is None:
                check_paused()
                outcome, wanted = self.service.wait()
                if gained := at_first - wanted - bar.n:
                    bar.update(gained)
        return outcome

    def keep_open(self) -> None:
        """Serve no tasks, but late answers and completion codes, until Ctrl-C."""
        self.service.finish()
        self._start()
        log.info("The link stays up for late answers and completion codes. Ctrl-C stops.")
        while True:
            check_paused()
            time.sleep(0.5)
            self.service.finish()

    def close(self, *, finished: bool = True) -> None:
        if self._server is None:
            return
        try:
            if finished:
                self._see_everyone_out()
        finally:
            self._server.close()
            self._server = None

    def _see_everyone_out(self) -> None:
        deadline, said = time.monotonic() + _FAREWELL_SECONDS, False
        while True:
            check_paused()
            left = self.service.finish()
            if not said and (said := bool(left.without_code or left.editing)):
                awaited = "collect their completion code" if left.without_code else "send an answer"
                log.info(f"Waiting for {left.without_code or left.editing} to {awaited}. Ctrl-C stops now.")
            time.sleep(0.1)  # The last reply is still on its way out.
            if not (left.without_code or left.editing or (left.not_told and time.monotonic() < deadline)):
                return
