"""A project's report."""

from collections.abc import Callable, Sequence
from pathlib import Path

from partloop.report.charts import INK, Chart, Line, colour, line_chart, worker_chart
from partloop.report.data import Report, RoundRow
from partloop.report.html import write_page
from partloop.report.pictures import doubtful_pictures, filter_picture, mistake_pictures


def write_report(report: Report, path: Path) -> None:
    """Replace the page at `path`. The same report always gives the same bytes."""
    scored = [row for row in report.rounds if row.mean]
    write_page(
        "report.html",
        path,
        title=report.title,
        facts=report.facts,
        report=report,
        scored=scored,
        progress=_progress(report.rounds, scored),
        by_category=_by_category(scored) if scored and scored[-1].categories else None,
        crowd=worker_chart(report.workers) if report.workers else None,
        workers=sorted(report.workers, key=lambda worker: -worker.tasks),
        doubtful=doubtful_pictures(report.doubtful),
        mistakes=mistake_pictures(report.trials),
        filters={name: list(map(filter_picture, roots)) for name, roots in report.filters.items() if roots},
    )


def _progress(rounds: Sequence[RoundRow], scored: Sequence[RoundRow]) -> list[Chart]:
    charts = []
    if scored:
        charts.append(_scores("Scores by round", scored, "Round", lambda row: row.round))
        if scored[-1].spent:
            charts.append(_scores("Scores by money spent", scored, "Dollars", lambda row: row.spent))
        else:
            charts.append(
                _scores("Scores by answers (nothing was paid)", scored, "Answers", lambda r: r.answers)
            )
    if rounds:
        line = Line("photos with a box", colour(2), [r.round for r in rounds], [r.positives for r in rounds])
        charts.append(line_chart("Positives by round", [line], "Round", "Positives so far", scale="counts"))
    return charts


def _scores(title: str, rounds: Sequence[RoundRow], x_label: str, x_of: Callable[[RoundRow], float]) -> Chart:
    x, means = [x_of(row) for row in rounds], [row.mean for row in rounds if row.mean]
    lines = [
        Line("F", INK, x, [mean.f for mean in means], style="bold"),
        Line("precision", colour(0), x, [mean.precision for mean in means]),
        Line("recall", colour(1), x, [mean.recall for mean in means]),
    ]
    return line_chart(title, lines, x_label, "Mean over the categories", scale="shares")


def _by_category(rounds: Sequence[RoundRow]) -> Chart:
    lines = []
    for index, name in enumerate(rounds[-1].categories):
        rows = [row for row in rounds if name in row.categories]
        lines.append(Line(name, colour(index), [r.round for r in rows], [r.categories[name].f for r in rows]))
    return line_chart("F by category", lines, "Round", "F", scale="shares")
