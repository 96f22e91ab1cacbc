"""The web server: Flask under Waitress, in a thread of its own so that it serves while the loop trains."""

import copy
import logging
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Protocol
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server

from partloop.crowd.protocols import CrowdStore
from partloop.crowd.service import TaskService
from partloop.crowd.settings import CrowdSettings
from partloop.errors import PartloopError
from partloop.web.page import content_policy

MOST_BYTES = 256 * 1024
"""The largest body of a request."""


class Host(Protocol):
    """The owner's page. While it is up, its server carries the crowd's routes too."""

    def mount(self, app: Flask, service: TaskService | None = None) -> None:
        """Serve a crowd's routes in place of the last crowd's. `service` is the one behind them, if any."""

    def listen(self) -> str:
        """Start the server, unless it is up. Returns its address."""

    def announce(self, part: str) -> None:
        """Print the owner's link to this part of the page, and open it, unless that was done before."""


current_host: ContextVar[Host | None] = ContextVar("current_host", default=None)


def open_in_browser(link: str) -> None:
    """Only from a terminal with a display. With no display, a text browser would take over the terminal."""
    if sys.stderr.isatty() and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        webbrowser.open(link)


def create_app(public_url: str) -> Flask:
    """An application with no routes yet. It refuses posts from other sites, and sets the security headers."""
    app = Flask(__name__, static_folder=None)

    @app.before_request
    def refuse_other_sites() -> None:
        own = {request.host, urlsplit(public_url).netloc or None}
        if request.method == "POST" and request.origin and urlsplit(request.origin).netloc not in own:
            abort(403)

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers.setdefault("Content-Security-Policy", content_policy())
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @app.errorhandler(404)
    def unknown(_: Exception) -> Response:
        return Response("This link is not valid. Please use the whole link.", 404, mimetype="text/plain")

    return app


class Server:
    """Serves `app` until it is closed. With no port in the settings, it tries `last_port` first.

    `body_limit` gives the largest body, in bytes, of a request for a path.

    Raises:
        PartloopError: It cannot listen at the host and port.
    """

    def __init__(
        self,
        app: Callable[..., Any],
        settings: CrowdSettings,
        last_port: int = 0,
        body_limit: Callable[[str], int] = lambda _: MOST_BYTES,
    ) -> None:
        listener = _listen(settings, last_port)
        self.port: int = listener.getsockname()[1]
        host = {"0.0.0.0": socket.gethostname(), "::": socket.gethostname()}.get(settings.host, settings.host)
        host = f"[{host}]" if ":" in host else host
        self.url = settings.public_url.rstrip("/") or f"http://{host}:{self.port}"
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever a request waits.
        self._sockets: dict[int, Any] = {}
        server: Any = create_server(
            app,
            map=self._sockets,
            sockets=[listener],
            connection_limit=800,
            asyncore_use_poll=True,
            threads=8,
        )
        server.channel_class = _channel_with(body_limit)
        self._server = server
        self._thread = threading.Thread(target=self._server.run, name="web server", daemon=True)
        self._thread.start()

    @classmethod
    def of_project(cls, app: Flask, settings: CrowdSettings, store: CrowdStore) -> "Server":
        """A server at the project's last port, so that links outlive a restart."""
        last_port = int(store.server_value("port") or 0)
        server = cls(app, settings, last_port)
        if server.port != last_port:
            store.save_server_value("port", str(server.port))
        return server

    def close(self) -> None:
        self._server.task_dispatcher.shutdown()
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
        self._thread.join()


def _channel_with(body_limit: Callable[[str], int]) -> type[HTTPChannel]:
    """Waitress reads a whole body before the application sees the path, and has one limit for all paths."""

    class Parser(HTTPRequestParser):
        path: str

        def parse_header(self, header_plus: bytes) -> None:
            super().parse_header(header_plus)
            self.adj = copy.copy(self.adj)
            self.adj.max_request_body_size = body_limit(self.path) + 1

    class Channel(HTTPChannel):
        parser_class = Parser

    return Channel


def _listen(settings: CrowdSettings, last_port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    if last_port and not settings.port:
        with suppress(OSError):
            return socket.create_server((settings.host, last_port), family=family)
    try:
        return socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise PartloopError(
            f"cannot listen on {settings.host}, port {settings.port}: {error.strerror}."
            " Change host or port in partloop.toml"
        ) from error
