"""The state that the page asks for twice a second: the project, its run, and what has changed."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol, get_args

from partloop.crowd.service import TaskService
from partloop.data.tasks import FEW_CATEGORIES
from partloop.errors import PartloopError
from partloop.project.folder import REPORT_FILE
from partloop.project.settings import Settings
from partloop.runtime.watching import RunState
from partloop.web.owner.trial import LEAST_CONFIDENCE, MOST_UPLOAD_BYTES, MOST_UPLOAD_PIXELS
from partloop.web.owner.workspace import Workspace


class Runner(Protocol):
    """Runs the project's rounds on another thread."""

    def start(self, rounds: int | None = None) -> None: ...
    def pause(self) -> None: ...
    def state(self) -> RunState: ...


class Site(Protocol):
    """What the routes need of `OwnerSite`."""

    folder: Path
    url: str
    runner: Runner
    service: TaskService | None

    @property
    def messages(self) -> list[dict[str, Any]]: ...
    def find_project(self) -> Workspace | None: ...
    def create_project(self, choices: dict[str, Any]) -> None: ...


def workspace_of(site: Site) -> Workspace:
    if (workspace := site.find_project()) is None:
        raise PartloopError("There is no project here yet.")
    workspace.watch()
    return workspace


def state_of(site: Site) -> dict[str, Any]:
    state = {"name": site.folder.resolve().name, "folder": str(site.folder.resolve())}
    if site.find_project() is None:
        features = Settings.model_fields["features"]
        kinds = sorted(get_args(features.annotation), key=lambda kind: kind != features.default)
        return state | {"project": None, "features": kinds}
    workspace, service = workspace_of(site), site.service
    settings, summary, report = workspace.project.settings, workspace.summary, site.folder / REPORT_FILE
    is_asking_owner = bool(service and service.is_for_owner)
    owners = service if service and is_asking_owner else workspace.tasks.service
    return state | {
        "project": {
            "categories": workspace.categories,
            "few_categories": len(workspace.categories) <= FEW_CATEGORIES,
            "crowd": settings.crowd_kind,
            "source": settings.source,
            "features": settings.features,
            "rounds": settings.rounds,
        },
        "problem": workspace.problem,
        "run": asdict(site.runner.state()),
        "messages": site.messages,
        "summary": summary and {key: value for key, value in summary.items() if key != "people"},
        "tasks": {
            "secret": workspace.tasks.secret,
            "wanted": owners.wanted(),
            "review": workspace.review,
            "in_round": is_asking_owner,
        },
        "versions": {
            "photos": workspace.index.version,
            "model": workspace.trial.model_time(),
            "report": report.stat().st_mtime if report.exists() else 0,
        },
        "limits": {"bytes": MOST_UPLOAD_BYTES, "pixels": MOST_UPLOAD_PIXELS, "confidence": LEAST_CONFIDENCE},
    }
