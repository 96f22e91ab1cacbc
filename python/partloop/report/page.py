"""A project's report."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from partloop.report.charts import INK, NEUTRAL, OTHERS, Chart, Line, Style, line_chart, worker_chart
from partloop.report.data import Report, RoundRow
from partloop.report.evaluation import analysis_parts, category_colours, weakest_first
from partloop.report.html import render
from partloop.report.outlook import outlook
from partloop.report.pictures import doubtful_pictures, filter_picture
from partloop.runtime.files import write_atomically

_SCORE_STYLES: dict[str, Style] = {"F": "bold", "precision": "dashed", "recall": "dotted"}


def write_report(report: Report, path: Path) -> None:
    """Replace the page at `path`. The same report always gives the same bytes."""
    rounds = report.rounds
    series = _series(rounds)
    categories = weakest_first(rounds[-1].categories) if rounds else {}
    colours = category_colours(categories)
    page = render(
        "report.html",
        title=report.title,
        facts=report.facts,
        report=report,
        series=series,
        outlook=outlook(rounds),
        progress=_progress(report, series),
        categories=categories,
        by_category=_by_category(series, colours) if colours else None,
        parts=analysis_parts(report.analysis, colours) if report.analysis else None,
        crowd=worker_chart(report.workers) if report.workers else None,
        workers=sorted(report.workers, key=lambda worker: (not worker.careless, -worker.tasks)),
        doubtful=doubtful_pictures(report.doubtful),
        filters={name: list(map(filter_picture, roots)) for name, roots in report.filters.items() if roots},
    )
    write_atomically(path, page)


def _series(rounds: Sequence[RoundRow]) -> list[list[RoundRow]]:
    """The rounds with scores, split wherever the way of scoring changed."""
    series: list[list[RoundRow]] = []
    for row in rounds:
        if not row.mean:
            continue
        if not series or not row.is_comparable(series[-1][-1]):
            series.append([])
        series[-1].append(row)
    return series


def _progress(report: Report, series: Sequence[Sequence[RoundRow]]) -> list[Chart]:
    charts, rounds = [], report.rounds
    if series:
        charts.append(_scores("Scores by round", series, "Round", lambda row: row.round))
        if rounds[-1].spent:
            title = "Scores by rehearsed cost" if report.totals.rehearsed else "Scores by money spent"
            charts.append(_scores(title, series, "Dollars", lambda row: row.spent))
        else:
            charts.append(_scores("Scores by answers", series, "Answers", lambda row: row.answers))
    if rounds:
        line = Line("", NEUTRAL, [row.round for row in rounds], [row.positives for row in rounds])
        charts.append(line_chart("Positives by round", [line], "Round", "Positives so far", scale="counts"))
    return charts


def _scores(
    title: str, series: Sequence[Sequence[RoundRow]], x_label: str, x_of: Callable[[RoundRow], float]
) -> Chart:
    lines = [
        Line(name, INK, list(map(x_of, rows)), [getattr(row.mean, name.lower()) for row in rows], style=style)
        for rows in series
        for name, style in _SCORE_STYLES.items()
    ]
    return line_chart(title, lines, x_label, "Mean over the categories", scale="shares")


def _by_category(series: Sequence[Sequence[RoundRow]], colours: Mapping[str, str]) -> Chart:
    lines = []
    for name in dict.fromkeys([*colours, *series[-1][-1].categories]):
        for rows in series:
            own = {row.round: row.categories[name].result for row in rows if name in row.categories}
            if f := {number: result.f for number, result in own.items() if result}:
                lines.append(Line(name, colours.get(name, OTHERS), list(f), list(f.values())))
    return line_chart("F by category", lines, "Round", "F", scale="shares")
