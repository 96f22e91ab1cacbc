"""The one server of a project: the owner's page, and the routes of whichever crowd is at work."""

import hmac
import logging
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask

from partloop.crowd.service import TaskService
from partloop.crowd.settings import CrowdSettings
from partloop.project.folder import ProjectFolder, create_folder
from partloop.runtime.project_files import SETTINGS_FILE, is_project
from partloop.runtime.threads import lower_priority, priority_restored
from partloop.web.owner.address import Address
from partloop.web.owner.routes import owner_app
from partloop.web.owner.state import Runner
from partloop.web.owner.trial import MOST_UPLOAD_BYTES
from partloop.web.owner.workspace import Workspace
from partloop.web.server import MOST_BYTES, Server, create_app, current_host, open_in_browser

log = logging.getLogger(__name__)
_SWITCH_SECONDS = 0.0001
"""How long a request waits for the interpreter, after each read or write, while a run computes in Python."""


class _Messages(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.latest: deque[dict[str, Any]] = deque(maxlen=8)

    def emit(self, record: logging.LogRecord) -> None:
        if not record.name.startswith(("partloop.web.crowd", __name__)):  # Those give links.
            warning = record.levelno >= logging.WARNING
            self.latest.append({"time": record.created, "text": record.getMessage(), "warning": warning})


class OwnerSite:
    """It takes the folder's address and a port only when it is first asked to `listen`, or to `mount`.

    folder: a project, or where the page may make one.
    listening: `host` and `port`, in place of the project's settings.
    """

    runner: Runner
    """Set it before `listen`."""

    def __init__(self, folder: Path, listening: Mapping[str, Any] | None = None) -> None:
        self.folder = folder
        self.workspace: Workspace | None = None
        self.service: TaskService | None = None
        """That of the crowd at work, if it has one."""
        self.url = self.link = ""
        self._listening = listening or {}
        self._address: Address | None = None
        self._crowd: Flask | None = None
        self._messages = _Messages()
        self._announced = False
        self._lock = threading.RLock()
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The last few lines that the terminal got."""
        return list(self._messages.latest.copy())

    def _claim(self) -> Address:
        if self._address is None:
            self._address = Address(self.folder)
            self._undo.callback(self._address.close)
        return self._address

    def listen(self) -> str:
        """Start the server, unless it is up. Returns its address.

        Raises:
            AlreadyOpen: Another process serves the page.
            PartloopError: The project is damaged, or the port that was asked for is taken.
        """
        with self._lock:
            if not self.url:
                self._start(self._claim())
            return self.url

    def _start(self, address: Address) -> None:
        settings, last_port = CrowdSettings(), address.port
        self._undo.callback(lambda: self.workspace.close() if self.workspace else None)
        if is_project(self.folder):
            self.workspace = Workspace(self.folder)
            project = self.workspace.project
            settings = project.settings.people
            last_port = last_port or int(project.store.server_value("port") or 0)
        settings = settings.model_copy(update=self._listening)
        self._prefix, self._no_routes = address.prefix, create_app("")
        self._app = owner_app(self, address.prefix, settings.public_url)
        logging.getLogger("partloop").addHandler(self._messages)
        self._undo.callback(logging.getLogger("partloop").removeHandler, self._messages)
        self._undo.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_SECONDS)
        server = Server(self._dispatch, settings, last_port, self._body_limit)
        self._undo.callback(server.close)
        self._port, self.url, self.link = server.port, server.url, server.url + address.prefix
        address.save(server.port, self.link)
        self._remember_port()

    def _remember_port(self) -> None:
        """Workers' links then stay the same in a program that runs the project without this page."""
        if self.workspace:
            self.workspace.project.store.save_server_value("port", str(self._port))

    def create_project(self, choices: Mapping[str, Any]) -> None:
        """Raises PartloopError, and writes nothing, if a choice is unusable or there is a project already."""
        with self._lock:
            create_folder(self.folder, choices, None)
            self.find_project()

    def find_project(self) -> Workspace | None:
        """The project, which `partloop init` may have made since the page was opened."""
        if self.workspace is None and (self.folder / SETTINGS_FILE).exists():
            with self._lock:
                if self.workspace is None:
                    with ProjectFolder(self.folder) as project:
                        project.class_names()
                    self.workspace = Workspace(self.folder)
                    self._remember_port()
        return self.workspace

    def announce(self, part: str = "") -> None:
        if not self._announced:
            self._announced, link = True, self.link + (part and f"#{part}")
            log.info(f"Your page, whose link is for you alone: {link}")
            open_in_browser(link)
            if current_host.get() is self:  # Only now, or the browser would inherit it.
                lower_priority()

    def mount(self, app: Flask, service: TaskService | None = None) -> None:
        self._claim()
        if service and service.is_for_owner:
            service.admit_owner()
        self._crowd, self.service = app, service

    @contextmanager
    def hosting(self) -> Iterator[None]:
        """A crowd that this thread opens inside the block is served here, until the block ends.

        Once the server is up, this thread's work gives way to the server and the browser.
        """
        token = current_host.set(self)
        try:
            with priority_restored():
                if self.url:
                    lower_priority()
                yield
        finally:
            current_host.reset(token)
            try:
                if self.workspace and (self._crowd or self.workspace.project.settings.crowd == "web"):
                    self.workspace.reopen_tasks()
            finally:
                self._crowd = self.service = None

    def _is_owners(self, path: str) -> bool:
        start = (path + "/")[: len(self._prefix)]
        return hmac.compare_digest(start.encode(errors="replace"), self._prefix.encode())

    def _body_limit(self, path: str) -> int:
        return MOST_UPLOAD_BYTES if self._is_owners(path) else MOST_BYTES

    def _dispatch(self, environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        return self._app_for(environ["PATH_INFO"])(environ, respond)

    def _app_for(self, path: str) -> Flask:
        if self._is_owners(path):
            return self._app
        crowd, service = self._crowd, self.service
        if self.workspace is None:
            return crowd or self._no_routes
        own = self.workspace.tasks
        if path.startswith("/photo/") and own.service.gallery.path(path.removeprefix("/photo/")):
            return own.app
        if path.startswith(f"/work/{own.secret}") and not (service and service.is_for_owner):
            return own.app
        return crowd or own.workers_app
