"""People at the task page: the owner alone, or anyone who has the link."""

import logging
import os
import sys
import time
import webbrowser
from pathlib import Path

from partloop.crowd.office import Office
from partloop.crowd.server import Server, task_app
from partloop.crowd.settings import CrowdSettings
from partloop.crowd.tasks import Desk, Ledger, Order, Outcome
from partloop.runtime.progress import progress

log = logging.getLogger(__name__)

_PROLIFIC_QUERY = "?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
_FAREWELL_SECONDS = 1.5  # Long enough for a waiting page to call, and be told that the work is over.


class WebCrowd:
    def __init__(
        self, settings: CrowdSettings, folder: Path, desk: Desk, ledger: Ledger, *, owner: bool
    ) -> None:
        self._settings = settings
        self._desk = desk
        self._ledger = ledger
        self._office = Office(settings, folder, desk, ledger, owner=owner)
        self._server: Server | None = None
        self.link = ""
        """What people open. It is known once there has been an order."""

    def offer(self, order: Order) -> None:
        self._office.post(order)
        if self._server is None:
            self._start()

    def _start(self) -> None:
        settings, office = self._settings, self._office
        if office.rate:
            office.rate.announce("visit", settings.seconds_per_photo, self._ledger.left())
        self._server = Server(task_app(office, settings.public_url), settings, self._desk)
        if office.invitation is None:
            self.link = f"{self._server.url}/work/{office.admit_owner()}"
            log.info(f"Draw the boxes at {self.link}")
            # With no display, a text browser would take over the terminal.
            if sys.stderr.isatty() and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
                webbrowser.open(self.link)
            return
        self.link = f"{self._server.url}/join/{office.invitation}"
        if settings.completion_code:
            log.info(f"Give Prolific this study URL: {self.link}{_PROLIFIC_QUERY}")
        else:
            log.info(f"Send your workers this link: {self.link}")

    def ask(self, order: Order) -> Outcome:
        self.offer(order)
        outcome, at_first = self._office.wait()
        with progress(range(at_first), title="Waiting for answers", unit="answer") as bar:
            while outcome is None:
                outcome, wanted = self._office.wait()
                if gained := at_first - wanted - bar.n:
                    bar.update(gained)
        return outcome

    def close(self) -> None:
        if self._server is None:
            return
        try:
            if owed := self._office.close()[0]:
                log.info(
                    f"Waiting for {owed} paid workers to collect their completion code. Ctrl-C stops now."
                )
            deadline = time.monotonic() + _FAREWELL_SECONDS
            while True:
                owed, listening = self._office.close()
                time.sleep(0.1)  # The last reply is still on its way out.
                if not owed and (not listening or time.monotonic() > deadline):
                    break
        finally:
            self._server.close()
            self._server = None
