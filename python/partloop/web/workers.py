"""The routes of the task page: photos, joining, and each person's own link."""

import hmac
import logging
from typing import Any

from flask import Blueprint, Response, abort, request
from pydantic import BaseModel, ValidationError

from partloop.crowd.gallery import LONGEST_SIDE, TILE_SIDE, Gallery, shown_jpeg
from partloop.crowd.service import Call, NameTaken, TaskService
from partloop.crowd.submissions import Conflict, Refusal
from partloop.data.tasks import OWNER
from partloop.errors import PartloopError
from partloop.web.page import render_page

log = logging.getLogger(__name__)


class _Arrival(BaseModel):
    name: str = ""
    returning: bool = False
    participant: str = ""


class _Back(BaseModel):
    before: str | None = None


def photo_routes(gallery: Gallery) -> Blueprint:
    routes = Blueprint("photos", __name__)

    @routes.get("/photo/<token>")
    def photo(token: str) -> Response:
        longest = TILE_SIDE if "tile" in request.args else LONGEST_SIDE
        try:
            content = shown_jpeg(gallery.path(token) or abort(404), longest)
        except (PartloopError, OSError) as error:
            log.warning(f"A photo cannot be shown: {error}")
            abort(404)
        return Response(content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    return routes


def task_routes(service: TaskService) -> Blueprint:
    """A page keeps its submission until the reply's status is 200."""
    routes = Blueprint("tasks", __name__)

    @routes.before_request
    def require_json() -> None:
        if request.method == "POST" and not request.is_json:
            abort(415)

    @routes.errorhandler(ValidationError)
    def malformed(_: ValidationError) -> tuple[dict[str, str], int]:
        return {"error": "The server could not read that answer."}, 422

    @routes.errorhandler(PartloopError)
    def refused(error: PartloopError) -> tuple[dict[str, Any], int]:
        if isinstance(error, Conflict):
            return {"error": str(error), "revision": error.revision}, 409
        if isinstance(error, NameTaken):
            return {"error": "That name is taken.", "taken": str(error)}, 409
        if isinstance(error, Refusal):
            return {"error": str(error)}, 422
        log.error(error)  # It is the store's.
        return {"error": "The answer could not be saved yet."}, 503

    @routes.route("/join/<token>", methods=["GET", "POST"])
    def join(token: str) -> str | dict[str, str]:
        if not hmac.compare_digest(token.encode(), service.invitation.encode()):
            abort(404)
        if request.method != "POST":
            return render_page("join")
        arrival = _Arrival.model_validate_json(request.data)
        if arrival.participant:
            return {"secret": service.admit_from_prolific(arrival.participant)}
        return {"secret": service.admit_by_name(arrival.name, returning=arrival.returning)}

    @routes.route("/work/<secret>", methods=["GET", "POST"])
    def work(secret: str) -> str | dict[str, Any]:
        visitor = service.visitor(secret) or abort(404)
        if request.method == "POST":
            return service.exchange(visitor, Call.model_validate_json(request.data))
        is_owner = visitor.worker == OWNER
        name = "" if is_owner or ":" in visitor.worker else visitor.worker
        return render_page("live", {"photos": "../photo/", "owner": is_owner, "name": name})

    @routes.post("/work/<secret>/back")
    def back(secret: str) -> dict[str, Any]:
        before = _Back.model_validate_json(request.data).before
        return {"task": service.earlier(service.visitor(secret) or abort(404), before)}

    @routes.post("/work/<secret>/leave")
    def leave(secret: str) -> dict[str, Any]:
        service.leave(service.visitor(secret) or abort(404))
        return {}

    return routes
