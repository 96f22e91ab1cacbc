"""People at the task page: the owner alone, or anyone who has the link."""

import logging
import time
from pathlib import Path

from partloop.crowd.protocols import CrowdStore, Outcome
from partloop.crowd.service import TaskService
from partloop.crowd.settings import CrowdSettings
from partloop.data.tasks import Batch, Capabilities, Kind
from partloop.runtime.progress import check_paused, progress
from partloop.web.server import Server, create_app, current_host, open_in_browser
from partloop.web.workers import photo_routes, task_routes

log = logging.getLogger(__name__)

_PROLIFIC_QUERY = "?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
_FAREWELL_SECONDS = 2.5  # Long enough for an open page to call, and be told that the work is over.


def workers_link(url: str, service: TaskService, settings: CrowdSettings) -> str:
    """What to send to a team, or to give to Prolific, for the server at `url`."""
    return f"{url}/join/{service.invitation}{_PROLIFIC_QUERY if settings.completion_code else ''}"


class WebCrowd:
    """The server starts with the first batch. It is that of the owner's page, if `current_host` is set."""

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
        self._is_open = False
        self._host = current_host.get()
        if self._host:
            self._host.mount(self.app, self.service)

    def offer(self, batch: Batch) -> None:
        self.service.post(batch)
        self._start()

    def _start(self) -> None:
        if self._is_open:
            return
        settings, service = self._settings, self.service
        if service.rate:
            service.rate.announce("visit", settings.seconds_per_photo, self._store.cents_left())
        if self._host:
            url = self._host.listen()
        else:
            self._server = Server.of_project(self.app, settings, self._store)
            url = self._server.url
        self._is_open, for_owner = True, self.capabilities.owner
        self.link = f"{url}/work/{service.admit_owner()}" if for_owner else f"{url}/join/{service.invitation}"
        if not for_owner:
            advice = (
                "Give Prolific this study URL" if settings.completion_code else "Send your workers this link"
            )
            log.info(f"{advice}: {workers_link(url, service, settings)}")
        if self._host:
            self._host.announce("label" if for_owner else "people")
        elif for_owner:
            log.info(f"Draw the boxes at {self.link}")
            open_in_browser(self.link)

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
        if not self._is_open:
            return
        try:
            if finished:
                self._see_everyone_out()
        finally:
            if self._server:
                self._server.close()
            self._server, self._is_open = None, False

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
