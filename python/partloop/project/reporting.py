"""Gathering what the report shows."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from partloop.data.scores import Analysis
from partloop.data.tasks import OWNER, careless_workers
from partloop.detector import load
from partloop.errors import PartloopError
from partloop.labelling.fusion import MergedLabels
from partloop.project.folder import REPORT_FILE, ProjectFolder
from partloop.project.history import TEST_SET, CategoryResult, Round
from partloop.project.queries import merged_labels, status, unlabelled
from partloop.project.settings import Settings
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

_MOST_DOUBTFUL = 50


def round_row(done: Round, paper: bool = False, label_accuracy: float | None = None) -> RoundRow:
    """paper: lead with the paper's scores, as a round of version 0.1 always does."""

    def result(row: CategoryResult) -> Result | None:
        if row.unscored:
            return None
        if row.scores:
            return Result.of(row.scores, paper)
        return Result(row.paper.f, row.paper.precision, row.paper.recall, row.ap50)

    categories = {
        name: CategoryRow(result(row), row.unscored, row.answers, row.positives)
        for name, row in done.categories.items()
    }
    return RoundRow(
        *(done.round, done.answers, done.spent, done.positives, result(done), categories, label_accuracy),
        paper=paper or done.f is None,
        cross_validated=done.measured_by != TEST_SET,
        basis=done.basis,
        minutes=done.minutes,
        model_labelled=done.model_labelled,
    )


def worker_rows(project: ProjectFolder, merged: MergedLabels) -> list[WorkerRow]:
    """The owner is left out: their answers are the labels, so they would always score 1."""
    careless = careless_workers(project.store.responses())
    workers = merged.consensus.workers
    rows = [
        WorkerRow(name, one.tasks, one.score, one.careless or name in careless)
        for name, one in workers.items()
    ]
    rows += [WorkerRow(name, 0, 0.0, True) for name in sorted(careless - workers.keys())]
    return [row for row in rows if row.name != OWNER]


def _doubtful(project: ProjectFolder, merged: MergedLabels) -> list[DoubtfulLabel]:
    answers, photos = defaultdict(list), project.store.photos()
    for answer in project.store.answers():
        answers[answer.image, answer.category].append(answer)
    keys, doubtful = merged.in_doubt()[:_MOST_DOUBTFUL], []
    for key, photo in zip(
        keys, unlabelled((photos[name] for name, _ in keys), project.photo_folder), strict=True
    ):
        verdict = merged.consensus.verdicts[key]
        photo.annotations = [*verdict.objects, *verdict.disputed]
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


def refresh_report(project: ProjectFolder) -> Path:
    settings, now, merged = project.settings, status(project), merged_labels(project)
    filters: dict[str, Any] = {}
    if settings.features == "hog":
        with suppress(PartloopError, OSError):  # The next run mends a lost model.
            if (model := load(project.model_path)).features == "hog":
                filters = {category: model.root_filters(category) for category in model.categories}
    counts = {
        "Search results dropped before anyone saw them": len(project.store.rejections()),
        "Labels set aside as too doubtful": merged.count_set_aside(),
    }
    rounds = [*now.rounds, now.newest_model] if now.newest_model else now.rounds
    analysis = project.store.newest_analysis()
    report = Report(
        project.folder.resolve().name,
        facts(settings),
        [round_row(done, settings.preset == "paper") for done in rounds],
        Totals(
            now.answers,
            now.spent,
            now.budget,
            rehearsed=settings.is_rehearsal and not (now.money.paid or now.money.owed),
            stopped=now.stop_reason,
            minutes=now.money.seconds / 60,
            simulated=settings.is_rehearsal,
            owed=now.money.owed / 100,
            reserved=now.money.reserved / 100,
        ),
        worker_rows(project, merged),
        _doubtful(project, merged),
        Analysis.from_json(analysis, project.folder) if analysis else None,
        filters,
        [
            *(f"{what}: {count}." for what, count in counts.items() if count),
            *now.money.lines(),
            *now.model_lines(),
        ],
    )
    write_report(report, project.folder / REPORT_FILE)
    return project.folder / REPORT_FILE
