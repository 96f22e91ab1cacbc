"""Gathering what the report shows."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from partloop.consensus import Consensus
from partloop.crowd.tasks import OWNER
from partloop.data.labels import LabelledPhoto, Labels
from partloop.data.scores import NO_DETECTOR, Analysis
from partloop.detector import Detections, Model, load, score_detections
from partloop.detector.analysis import analyse
from partloop.loop.history import Round, Standing, read_rounds
from partloop.loop.judging import is_set_aside, stored_consensus
from partloop.loop.review import in_doubt
from partloop.loop.settings import Settings
from partloop.report import (
    CategoryRow,
    DoubtfulLabel,
    Report,
    Result,
    RoundRow,
    Totals,
    WorkerRow,
    write_report,
)

if TYPE_CHECKING:
    from partloop.loop.project import Project

REPORT_FILE = "report.html"
_MOST_DOUBTFUL = 50


def keep_trials(project: "Project", model: Model, labels: Labels, found: Mapping[str, Detections]) -> None:
    """Keep the analysis of the model's mistakes, so that a report needs no detection."""
    analysis = analyse(score_detections(found, labels, model.thresholds))
    project.store.keep("loop/analysis", "", analysis.to_json(project.folder))


def round_row(done: Round, label_accuracy: float | None = None) -> RoundRow:
    def result(row: Standing) -> Result | None:
        return Result(row.f, row.precision, row.recall, row.ap50) if done.trained else None

    categories = {
        name: CategoryRow(result(row), "" if done.trained else NO_DETECTOR, row.answers, row.positives)
        for name, row in done.categories.items()
    }
    counts = done.round, done.answers, done.spent, done.positives
    return RoundRow(
        *counts, result(done), categories, label_accuracy, cross_validated=done.measured_by != "test set"
    )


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
    analysis = project.store.kept("loop/analysis").get("")
    report = Report(
        project.folder.resolve().name,
        facts(settings),
        [round_row(done) for done in rounds],
        Totals(rounds[-1].answers, rounds[-1].spent) if rounds else Totals(),
        worker_rows(consensus),
        _doubtful(project, consensus),
        Analysis.from_json(analysis, project.folder) if analysis else None,
        filters,
        [f"{what}: {count}." for what, count in counts.items() if count],
    )
    write_report(report, project.folder / REPORT_FILE)
    return project.folder / REPORT_FILE
