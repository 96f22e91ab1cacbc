"""The web server: Flask under Waitress, in a thread of its own so that it serves while the loop trains."""

import hmac
import logging
import socket
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request
from pydantic import BaseModel, ValidationError
from waitress import wasyncore
from waitress.server import create_server

from partloop.crowd.gallery import Gallery, shown_jpeg
from partloop.crowd.office import Office
from partloop.crowd.page import content_policy, render_page
from partloop.crowd.settings import CrowdSettings
from partloop.crowd.tasks import OWNER, Desk
from partloop.crowd.verdicts import Refusal, Verdict
from partloop.errors import PartloopError

log = logging.getLogger(__name__)

_MOST_BYTES = 64 * 1024


class _Arrival(BaseModel):
    name: str = ""
    participant: str = ""
    session: str = ""


class _Exchange(BaseModel):
    verdict: Verdict | None = None


def photo_app(gallery: Gallery) -> Flask:
    app = Flask(__name__, static_folder=None)

    @app.get("/photo/<token>")
    def photo(token: str) -> Response:
        try:
            content = shown_jpeg(gallery.path(token) or abort(404))
        except (PartloopError, OSError) as error:
            log.warning(f"A photo cannot be shown: {error}")
            abort(404)
        return Response(content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers["Content-Security-Policy"] = content_policy()
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @app.errorhandler(404)
    def unknown(_: Exception) -> Response:
        return Response("This link is not valid. Please use the whole link.", 404, mimetype="text/plain")

    return app


def task_app(office: Office, public_url: str) -> Flask:
    app = photo_app(office.gallery)

    @app.before_request
    def refuse_other_sites() -> None:
        if request.method != "POST":
            return
        if request.origin and urlsplit(request.origin).netloc not in {
            request.host,
            urlsplit(public_url).netloc or None,
        }:
            abort(403)
        if not request.is_json:
            abort(415)

    @app.errorhandler(ValidationError)
    def malformed(_: ValidationError) -> tuple[dict[str, str], int]:
        return {"error": "The server could not read that answer."}, 400

    @app.errorhandler(PartloopError)
    def refused(error: PartloopError) -> tuple[dict[str, str], int]:
        # Any other PartloopError is the store's. The page keeps the answer and sends it again.
        if isinstance(error, Refusal):
            return {"error": str(error)}, 400
        log.error(error)
        return {"error": "The answer could not be saved yet."}, 503

    @app.route("/join/<token>", methods=["GET", "POST"])
    def join(token: str) -> str | dict[str, str]:
        if office.invitation is None or not hmac.compare_digest(token.encode(), office.invitation.encode()):
            abort(404)
        if request.method != "POST":
            return render_page("join")
        arrival = _Arrival.model_validate_json(request.data)
        if arrival.participant:
            return {"secret": office.admit_from_prolific(arrival.participant, arrival.session)}
        return {"secret": office.admit_by_name(arrival.name)}

    @app.route("/work/<secret>", methods=["GET", "POST"])
    def work(secret: str) -> str | dict[str, Any]:
        visit = office.visit(secret) or abort(404)
        if request.method != "POST":
            return render_page("live", {"photos": "../photo/", "owner": visit.worker == OWNER})
        return office.exchange(visit, _Exchange.model_validate_json(request.data).verdict)

    return app


class Server:
    def __init__(self, app: Flask, settings: CrowdSettings, desk: Desk) -> None:
        listener = _listen(settings, desk)
        host = {"0.0.0.0": socket.gethostname(), "::": socket.gethostname()}.get(settings.host, settings.host)
        host = f"[{host}]" if ":" in host else host
        self.url = settings.public_url.rstrip("/") or f"http://{host}:{listener.getsockname()[1]}"
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever a request waits.
        self._sockets: dict[int, Any] = {}
        self._server: Any = create_server(
            app,
            map=self._sockets,
            sockets=[listener],
            connection_limit=800,
            asyncore_use_poll=True,
            max_request_body_size=_MOST_BYTES,
        )
        self._thread = threading.Thread(target=self._server.run, name="task page", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.task_dispatcher.shutdown()
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
        self._thread.join()


def _listen(settings: CrowdSettings, desk: Desk) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    if not settings.port and (last := desk.kept("server").get("port")):
        with suppress(OSError):
            return socket.create_server((settings.host, last), family=family)
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise PartloopError(
            f"cannot listen on {settings.host}, port {settings.port}: {error.strerror}."
            " Change host or port in partloop.toml"
        ) from error
    desk.keep("server", "port", listener.getsockname()[1])
    return listener
