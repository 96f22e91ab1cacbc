"""What the owner's page calls. `site` sends a request here only if its path holds the owner's secret."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from flask import Blueprint, Flask, Response, abort, request, send_file
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from partloop.crowd.gallery import LONGEST_SIDE, TILE_SIDE, shown_jpeg
from partloop.crowd.submissions import Conflict
from partloop.errors import PartloopError
from partloop.project.folder import REPORT_FILE
from partloop.project.photo_index import PhotoRow, Show, select
from partloop.web.crowd import workers_link
from partloop.web.owner.commands import LABEL_FORMATS
from partloop.web.owner.editing import Edit, details, save_edit, tile
from partloop.web.owner.state import Site, state_of, workspace_of
from partloop.web.owner.workspace import Workspace
from partloop.web.page import EDITOR_SCRIPTS, read_assets
from partloop.web.server import create_app

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self';"
    " frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
_SCRIPTS = (
    "shell.js",
    "start.js",
    "label.js",
    "grid.js",
    "bench.js",
    "photos.js",
    "viewer.js",
    "scores.js",
    "try.js",
    "people.js",
)
_MOST_TILES = 500


class _NewProject(BaseModel):
    model_config = ConfigDict(extra="forbid")

    categories: str
    source: str
    crowd: str = "me"
    contact: str | None = None
    features: str | None = None


class _Start(BaseModel):
    rounds: Annotated[int, Field(ge=0, le=10**6)] | None = None


class _Filters(BaseModel):
    show: Show = "all"
    category: str = ""
    worker: str = ""
    name: str = ""


class _Tiles(BaseModel):
    numbers: list[int] = Field(max_length=_MOST_TILES)


def owner_app(site: Site, prefix: str, public_url: str) -> Flask:
    """A refusal is JSON with `error`, and has the status 409 or 422."""
    app = create_app(public_url)

    @app.before_request
    def refuse_other_sites() -> None:
        # A link in a mail may open the page. Nothing else may come from elsewhere, even with the secret.
        is_opening = (
            request.endpoint == "page.document" and request.headers.get("Sec-Fetch-Dest") == "document"
        )
        if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and not is_opening:
            abort(403)
        if request.method == "POST" and request.mimetype not in (
            "application/json",
            "application/octet-stream",
        ):
            abort(415)

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.setdefault("Content-Security-Policy", _POLICY)
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        return response

    @app.errorhandler(ValidationError)
    def malformed(_: ValidationError) -> tuple[dict[str, str], int]:
        return {"error": "The server could not read that request."}, 422

    @app.errorhandler(PartloopError)
    @app.errorhandler(OSError)
    def refused(error: Exception) -> tuple[dict[str, Any], int]:
        if isinstance(error, Conflict):
            return {"error": str(error), "revision": error.revision}, 409
        return {"error": str(error)}, 422

    for routes in (_page_routes(), _run_routes(site), _photo_routes(site), _model_routes(site)):
        app.register_blueprint(routes, url_prefix=prefix)
    return app


@cache
def _static(*names: str) -> str:
    return "\n".join(files(__package__).joinpath("static", name).read_text("utf-8") for name in names)


def _page_routes() -> Blueprint:
    routes = Blueprint("page", __name__)

    @routes.get("/")
    def document() -> str:
        return _static("page.html")

    @routes.get("/page.css")
    def style() -> Response:
        shared = read_assets("theme.css", "editor.css", "categories.css")
        return Response(f"{shared}\n{_static('page.css')}", mimetype="text/css")

    @routes.get("/page.js")
    def script() -> Response:
        shared = read_assets("common.js", *EDITOR_SCRIPTS, "categories.js")
        return Response(f"{shared}\n{_static(*_SCRIPTS)}", mimetype="text/javascript")

    return routes


def _run_routes(site: Site) -> Blueprint:
    routes = Blueprint("run", __name__)

    @routes.get("/state")
    def state() -> dict[str, Any]:
        return state_of(site)

    @routes.post("/project")
    def create() -> dict[str, Any]:
        site.create_project(_NewProject.model_validate_json(request.data).model_dump())
        return state_of(site)

    @routes.post("/start")
    def start() -> dict[str, Any]:
        workspace_of(site).reread_settings()
        site.runner.start(_Start.model_validate_json(request.data).rounds)
        return state_of(site)

    @routes.post("/pause")
    def pause() -> dict[str, Any]:
        site.runner.pause()
        return state_of(site)

    @routes.post("/review")
    def review() -> dict[str, Any]:
        if site.service and site.service.is_for_owner:
            raise PartloopError("Pause the round first.")
        workspace_of(site).review = "wanted"
        return state_of(site)

    @routes.get("/people")
    def people() -> dict[str, Any]:
        workspace = workspace_of(site)
        settings, own = workspace.project.settings, workspace.tasks.service
        workers = site.service or workspace.tasks.workers_service
        return {
            "people": workspace.summary["people"] if workspace.summary else [],
            "present": sorted(own.present() | workers.present()),
            "url": site.url,
            "invitation": workers_link(site.url, own, settings.people) if settings.crowd == "web" else None,
            "prolific": bool(settings.people.completion_code),
        }

    return routes


def _row(workspace: Workspace, number: int) -> PhotoRow:
    return workspace.index.rows[number] if 0 <= number < len(workspace.index.rows) else abort(404)


def _picture(path: Path) -> Response:
    content = shown_jpeg(path, TILE_SIDE if "tile" in request.args else LONGEST_SIDE)
    return Response(content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})


def _photo_routes(site: Site) -> Blueprint:
    routes = Blueprint("photos", __name__)

    @routes.post("/photos")
    def numbers() -> dict[str, Any]:
        filters, index = _Filters.model_validate_json(request.data), workspace_of(site).index
        return {
            "numbers": [row.number for row in select(index.rows, **filters.model_dump())],
            "total": len(index.rows),
        }

    @routes.post("/tiles")
    def tiles() -> dict[str, Any]:
        workspace = workspace_of(site)
        return {"tiles": [tile(_row(workspace, n)) for n in _Tiles.model_validate_json(request.data).numbers]}

    @routes.get("/pictures/<int:number>/<file>")
    def picture(number: int, file: str) -> Response:
        """The file's name is in the address so that a browser may keep the picture."""
        workspace = workspace_of(site)
        if _row(workspace, number).photo.file != file:
            abort(404)
        return _picture(workspace.project.photo_folder / file)

    @routes.get("/photos/<int:number>")
    def photo(number: int) -> dict[str, Any]:
        workspace = workspace_of(site)
        return details(workspace, _row(workspace, number))

    @routes.post("/photos/<int:number>")
    def edit(number: int) -> dict[str, Any]:
        workspace = workspace_of(site)
        row = save_edit(workspace, _row(workspace, number).number, Edit.model_validate_json(request.data))
        return details(workspace, row)

    return routes


def _model_routes(site: Site) -> Blueprint:
    routes = Blueprint("model", __name__)

    @routes.get("/report")
    def report() -> Response:
        response = send_file((site.folder / REPORT_FILE).absolute(), "text/html")
        response.headers["Content-Security-Policy"] = _REPORT_POLICY
        response.headers["Cache-Control"] = "no-store"
        return response

    @routes.post("/report")
    def refresh_report() -> dict[str, str]:
        workspace = workspace_of(site)
        if summary := workspace.summary:
            workspace.commands.refresh_report((summary["responses"], summary["money"], summary["newest"]))
        return {"fault": workspace.commands.report_error}

    @routes.post("/try")
    def detect() -> dict[str, Any]:
        trial = workspace_of(site).trial
        found = trial.detect(request.data)
        return (
            found | {"token": trial.keep(request.data, request.args["name"])}
            if "name" in request.args
            else found
        )

    @routes.get("/try/<token>")
    def tried(token: str) -> Response:
        return _picture(workspace_of(site).trial.path(token))

    @routes.post("/try/<token>")
    def add(token: str) -> dict[str, Any]:
        workspace, edit = workspace_of(site), Edit.model_validate_json(request.data)
        name = workspace.trial.add(token)
        workspace.index.catch_up(workspace.project.store)
        number = workspace.index.number_of(name)
        assert number is not None
        return details(workspace, save_edit(workspace, number, edit))

    @routes.post("/exports/<format>")
    def export(format: str) -> dict[str, str]:
        if format not in ("onnx", *LABEL_FORMATS):
            abort(404)
        path, warning = workspace_of(site).commands.export(format)
        return {"file": path.name, "warning": warning}

    @routes.get("/downloads/<file>")
    def download(file: str) -> Response:
        workspace = workspace_of(site)
        project, made = (
            workspace.project,
            {path.name: path for path in workspace.commands.scratch.glob("*.*")},
        )
        path = project.model_path if file == project.model_path.name else made.get(file) or abort(404)
        name = "".join(filter(str.isprintable, f"{project.folder.resolve().name}-{file}"))
        return send_file(path, "application/octet-stream", as_attachment=True, download_name=name)

    return routes
