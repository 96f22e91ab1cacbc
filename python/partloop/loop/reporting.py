"""Gathering what the report shows."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from partloop.consensus import Consensus
from partloop.crowd.tasks import OWNER
from partloop.data.labels import Annotation, Credit, LabelledPhoto, Labels
from partloop.detector import Detections, Model, load
from partloop.detector.evaluation import match
from partloop.loop.history import Round, Standing, read_rounds
from partloop.loop.judging import is_set_aside, stored_consensus
from partloop.loop.learning import best_sightings
from partloop.loop.review import in_doubt
from partloop.loop.settings import Settings
from partloop.report import DoubtfulLabel, Report, RoundRow, Scores, Trial, WorkerRow, write_report

if TYPE_CHECKING:
    from partloop.loop.project import Project

REPORT_FILE = "report.html"
_MOST_DOUBTFUL = 50


def keep_trials(project: "Project", model: Model, labels: Labels, found: Mapping[str, Detections]) -> None:
    """Keep the best window for each scored photo and category, so that a report needs no detection."""
    trials = []
    for photo in labels.photos:
        categories = [
            name for name in model.categories if name in labels.categories and photo.completeness(name)
        ]
        if photo.path and photo.name in found:
            inside = photo.path.is_relative_to(project.folder)
            path = photo.path.relative_to(project.folder) if inside else photo.path
            best = {name: best_sightings(model, found[photo.name], name)[:1] for name in categories}
            trials.append(asdict(photo) | {"path": str(path), "checked": None, "best": best})
    project.store.keep("loop/trials", "", trials)


def _kept_trials(project: "Project") -> list[Trial]:
    trials = []
    for kept in project.store.kept("loop/trials").get("", []):
        photo = LabelledPhoto(kept["name"], project.folder / kept["path"], kept["width"], kept["height"])
        photo.annotations = [Annotation(**row | {"box": tuple(row["box"])}) for row in kept["annotations"]]
        photo.credit = Credit(**kept["credit"]) if kept["credit"] else None
        for category, best in kept["best"].items():
            box, margin, _ = best[0] if best else (None, -1.0, 0.0)
            astray = bool(box and match(np.array([box], np.float32), photo.objects(category))[0] == 0)
            trials.append(Trial(photo, category, box and tuple(box), margin, astray))
    return trials


def round_row(done: Round, label_accuracy: float | None = None) -> RoundRow:
    def scores(row: Standing) -> Scores:
        return Scores(row.f, row.precision, row.recall, row.ap50)

    mean, categories = None, {}
    if done.trained:
        mean, categories = scores(done), {name: scores(row) for name, row in done.categories.items()}
    return RoundRow(done.round, done.answers, done.spent, done.positives, mean, categories, label_accuracy)


def worker_rows(consensus: Consensus) -> list[WorkerRow]:
    """The owner is left out: their answers are the labels, so they would always score 1."""
    workers = consensus.workers.items()
    return [WorkerRow(name, row.tasks, row.score, row.careless) for name, row in workers if name != OWNER]


def _doubtful(project: "Project", consensus: Consensus) -> list[DoubtfulLabel]:
    answers = defaultdict(list)
    for answer in project.store.answers():
        answers[answer.image, answer.category].append(answer)
    doubtful = []
    for key in in_doubt(consensus)[:_MOST_DOUBTFUL]:
        verdict = consensus.verdicts[key]
        stored, annotations = project.store.photo(key[0]), [*verdict.objects, *verdict.disputed]
        path = project.photo_folder / stored.file
        photo = LabelledPhoto(
            stored.name, path, stored.width, stored.height, annotations, None, stored.credit
        )
        doubtful.append(DoubtfulLabel(photo, key[1], verdict.doubt, answers[key]))
    return doubtful


def facts(settings: Settings) -> dict[str, str]:
    """The settings that shape a result, without this computer's paths."""
    crowds = {"replay": "replayed answers", "simulated": "simulated"}
    return {
        "Categories": ", ".join(settings.categories),
        "Photos": settings.source.partition(":")[0],
        "Crowd": crowds.get(settings.crowd_kind, settings.crowd),
        "Features": settings.features,
        "Strategy": settings.strategy,
        "Consensus": settings.consensus,
    }


def refresh_report(project: "Project") -> Path:
    settings, rounds, consensus = project.settings, read_rounds(project.store), stored_consensus(project)
    filters: dict[str, Any] = {}
    if project.model_path.exists() and (model := load(project.model_path)).features == "hog":
        filters = {category: model.root_filters(category) for category in model.categories}
    counts = {
        "Search results dropped before anyone saw them": len(project.store.kept("loop/rejected")),
        "Labels set aside as too doubtful": sum(
            is_set_aside(settings, v) for v in consensus.verdicts.values()
        ),
    }
    report = Report(
        project.folder.resolve().name,
        facts(settings),
        [round_row(done) for done in rounds],
        rounds[-1].measured_by != "test set" if rounds else not settings.test,
        worker_rows(consensus),
        _doubtful(project, consensus),
        _kept_trials(project),
        filters,
        [f"{what}: {count}." for what, count in counts.items() if count],
    )
    write_report(report, project.folder / REPORT_FILE)
    return project.folder / REPORT_FILE
