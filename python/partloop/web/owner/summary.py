"""A project's figures, as the Start and People parts show them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from partloop.consensus import WorkerRecord
from partloop.data.tasks import OWNER, Response, careless_workers, latest_responses
from partloop.project.folder import ProjectFolder
from partloop.project.history import CategoryResult, Round
from partloop.project.photo_index import PhotoIndex
from partloop.project.queries import Status, status


def summarise(project: ProjectFolder, index: PhotoIndex) -> dict[str, Any]:
    """Money is in dollars."""
    now, responses = status(project), project.store.responses()
    rows = index.rows
    newest = now.newest_model or next(reversed(now.rounds), None)
    boxes: Counter[str] = Counter()
    for row in rows:
        for category, label in row.labels.items():
            boxes[category] += len(label.boxes)
    results = newest.categories if newest else {}
    people = _people(project, now, index.opinions.consensus.workers, responses)
    return {
        "photos": len(rows),
        "labelled": sum(bool(row.labels) for row in rows),
        "answers": now.answers,
        "rounds": list(map(_round, now.rounds)),
        "newest": newest and _round(newest),
        "categories": [
            {"name": name, "boxes": boxes[name], **_scores(results.get(name))}
            for name in project.categories()
        ],
        "stop_reason": now.stop_reason,
        "money": now.money.as_json() | {"spent": now.spent, "budget": now.budget},
        "people": people,
        "workers": [person["name"] for person in people if person["last"]],
        "responses": len(responses),
    }


def _scores(result: CategoryResult | None) -> dict[str, float | None]:
    if result is None or result.unscored:
        return {"f": None, "ap50": None}
    return {"f": result.f, "ap50": result.ap50}


def _round(done: Round) -> dict[str, Any]:
    basis = "on the test set" if done.measured_by == "test set" else "by cross-validation"
    basis += ", against model-labelled photos" if done.model_labelled else ""
    return {"round": done.round, "answers": done.answers, "basis": basis, **_scores(done)}


def _people(
    project: ProjectFolder, now: Status, records: Mapping[str, WorkerRecord], responses: Sequence[Response]
) -> list[dict[str, Any]]:
    """The owner first, then the careless, and then by the work that they did."""
    sessions = project.store.sessions()
    careless = careless_workers(responses) | project.store.bans()
    careless |= {name for name, record in records.items() if record.careless}
    counts = Counter((response.worker, response.is_skip) for response in latest_responses(responses))
    seconds: dict[str, float] = {}
    last: dict[str, float] = {}
    for response in responses:
        seconds[response.worker] = seconds.get(response.worker, 0) + (response.seconds or 0)
        last[response.worker] = response.time
    secrets = {session.worker: session.id for session in sessions if session.worker != OWNER}
    without_code = {visit.worker for visit in now.money.without_code}
    names = sorted(
        {*last, *secrets}, key=lambda one: (one != OWNER, one not in careless, -counts[one, False], one)
    )
    return [
        {
            "name": name,
            "tasks": counts[name, False],
            "skips": counts[name, True],
            "minutes": seconds.get(name, 0) / 60,
            "last": last.get(name),
            "score": records[name].score if name in records and name != OWNER else None,
            "careless": name in careless and name != OWNER,
            "paid": now.money.paid_to.get(name, 0) / 100,
            "owed": now.money.owed_to.get(name, 0) / 100,
            "without_code": name in without_code,
            "secret": secrets.get(name),
        }
        for name in names
    ]
