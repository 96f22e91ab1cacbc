"""From the store's format 1, in one transaction, so that a kill leaves the old store as it was.

Format 1 had tables for categories, photos, candidates, answers, requests and rounds. All else was JSON in
`notes`, by kind and key.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from partloop.data.labels import Answer, Key
from partloop.data.predictions import Prediction
from partloop.data.scores import NO_DETECTOR, PaperScores
from partloop.data.tasks import OWNER, Action, Kind, Question, Request, Response, Task
from partloop.labelling.fusion import FusionOptions, fuse
from partloop.photos import content_hash
from partloop.project.history import TEST_SET, CategoryResult, ModelInputs, ModelRecord, Round, label_settings
from partloop.project.migration_of_crowds import migrate_crowds
from partloop.project.settings import Settings
from partloop.project.store import PredictionSource, Store

Notes = Mapping[str, Mapping[str, Any]]
_OLD_TABLES = ("categories", "photos", "candidates", "answers", "requests", "rounds", "notes")


def migrate(store: Store, settings: Settings) -> None:
    """Call it with the project locked."""
    with store.transaction():
        if store.version() != 1:
            return
        for table in _OLD_TABLES:
            store.query(f"ALTER TABLE {table} RENAME TO old_{table}")
        store.create_tables()
        notes: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for kind, key, value in store.query("SELECT kind, key, value FROM old_notes ORDER BY rowid"):
            notes[kind][key] = json.loads(value)
        _photos(store, notes)
        _responses(store, notes)
        _rounds(store, notes)
        _labels(store, notes, settings)
        _model(store, notes)
        migrate_crowds(store, notes)
        for table in _OLD_TABLES:
            store.query(f"DROP TABLE old_{table}")


def _key(text: str) -> Key:
    image, category = json.loads(text)
    return image, category


def _boxes(rows: list[list[float]]) -> tuple[Any, ...]:
    return tuple(tuple(row) for row in rows)


def _copy(store: Store, table: str, columns: str, **constants: object) -> None:
    rows = store.query(f"SELECT {columns} FROM old_{table} ORDER BY id")
    store.insert(table, (dict(zip(columns.split(", "), row, strict=True)) | constants for row in rows))


def _photos(store: Store, notes: Notes) -> None:
    _copy(store, "categories", "name")
    _copy(store, "photos", "name, file, width, height, fingerprint, credit", location="")
    _copy(store, "candidates", "image, keyword, round")
    store.insert(
        "rejections", ({"name": name, "reason": why} for name, why in notes["loop/rejected"].items())
    )
    searches = (
        {"keyword": keyword, "round": search["round"], "cursor": search["cursor"], "exhausted": search["dry"]}
        for keyword, search in notes["loop/search"].items()
    )
    store.insert("searches", searches)


def _responses(store: Store, notes: Notes) -> None:
    responses = [
        Response(Task.boxes(*_key(kind.removeprefix("crowd/skips/"))), worker, Action.SKIP)
        for kind, workers in notes.items()
        if kind.startswith("crowd/skips/")
        for worker in workers
    ]
    latest: dict[tuple[str, str, str], Answer] = {}
    for image, category, worker, boxes, bought, width, height in store.query(
        "SELECT image, category, worker, boxes, bought, width, height"
        " FROM old_answers LEFT JOIN old_photos ON name = image ORDER BY old_answers.id"
    ):
        answer = Answer(
            image, category, worker, _boxes(json.loads(boxes)), (width, height) if width else None
        )
        action = Action.CORRECTION if (image, category, worker) in latest else Action.ANSWER
        responses.append(replace(Response.of(answer, bought=bool(bought)), action=action))
        latest[image, category, worker] = answer
    for text, sitting in notes["loop/reviews"].items():
        answer = latest[*_key(text), OWNER]
        task = Task(Kind.REVIEW, (Question(*_key(text), answer.boxes),), sitting)
        responses.append(Response(task, OWNER, Action.ANSWER, (answer,), bought=False))
    store.add_responses(responses)
    store.save_ignored_regions({_key(text): _boxes(boxes) for text, boxes in notes["loop/ignored"].items()})
    store.save_bans(notes["loop/banned"].get("", ()))


def _rounds(store: Store, notes: Notes) -> None:
    for image, category, total, number, is_open in store.query(
        "SELECT image, category, total, round, open FROM old_requests ORDER BY id"
    ):
        task = Task.boxes(image, category)
        store.save_requests([Request(task, total)], number)
        store.query("UPDATE requests SET open = ? WHERE task = ?", is_open, task.id)
    for number, limits in notes["loop/limits"].items():
        store.start_round(int(number), limits)
    for (text,) in store.query("SELECT summary FROM old_rounds"):
        old = json.loads(text)
        trained = old.get("trained", True)
        summary = Round(
            **_result(old, trained),
            round=old["round"],
            spent=old["spent"],
            measured_by=old["measured_by"],
            basis=f"the paper's scores, by {old['measured_by']}",
            categories={
                name: CategoryResult(**_result(row, trained)) for name, row in old["categories"].items()
            },
            trained=trained,
        )
        store.finish_round(summary)


def _result(old: Mapping[str, Any], trained: bool) -> dict[str, Any]:
    """The old precision, recall and F were the paper's."""
    return {
        **{name: old[name] for name in ("answers", "positives", "ap50")},
        **dict.fromkeys(("f", "precision", "recall", "ap", "ap75", "estimate")),
        "paper": PaperScores(old["precision"], old["recall"], old["f"]),
        "unscored": "" if trained else NO_DETECTOR,
    }


def _labels(store: Store, notes: Notes, settings: Settings) -> None:
    """Format 1 kept the evidence of the last merge, and not its result."""
    for source in (PredictionSource.HELD_OUT, PredictionSource.VOTES):
        predictions = {
            (image, category): [Prediction(tuple(box), *scores) for box, *scores in found]
            for (image, category), found in notes[f"loop/{source}"].get("", [])
        }
        store.save_predictions(source, predictions)
    priors = {(image, category): odds for (image, category), odds in notes["loop/hints"].get("", [])}
    names = (name for (name,) in store.query("SELECT name FROM categories ORDER BY id"))
    categories = tuple(name for name in names if name in settings.categories)
    options = FusionOptions(categories, settings.consensus, settings.min_tasks)
    store.save_labels(fuse(store.responses(), options, priors, store.predictions(PredictionSource.VOTES)))


def _model(store: Store, notes: Notes) -> None:
    if not (old := notes["loop/model"].get("")):
        return
    # The model stays as far behind the responses as it was behind the answers.
    answers = dict(store.query("SELECT bought, COUNT(*) FROM old_answers GROUP BY bought"))
    now = ModelInputs.counting(store.responses())
    last = next(reversed(store.rounds()), None)
    inputs = ModelInputs(
        old["features"],
        label_settings(**json.loads(old["settings"])),
        given=now.given - (answers.get(0, 0) - old["given"]),
        bought=now.bought - (answers.get(1, 0) - old["bought"]),
        test=None if last is None or last.measured_by == TEST_SET else "",
    )
    path = store.path.parent / old["file"]
    store.add_model(ModelRecord(old["file"], content_hash(path) if path.is_file() else "", inputs, last))
