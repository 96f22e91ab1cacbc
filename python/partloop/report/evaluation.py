"""The page of `partloop evaluate --report`, and the parts of it that a project's report shares."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from partloop.data.scores import Analysis, mean_scores
from partloop.report.charts import OTHERS, Chart, Curve, bar_chart, calibration_chart, colour, curve_chart
from partloop.report.data import CategoryRow, Result
from partloop.report.html import render
from partloop.report.pictures import Picture, mistake_pictures

_COLOURED = 8
_MATRIX_SIDE = 12
_SIZES = ("small", "medium", "large")


@dataclass(frozen=True, slots=True)
class Matrix:
    names: Sequence[str]
    """Of the rows, which are true categories, and of the columns. The last is the background."""
    counts: Sequence[Sequence[int]]
    pooled: bool
    """Whether the last but one stands for several categories."""


@dataclass(frozen=True, slots=True)
class AnalysisParts:
    charts: Sequence[Chart]
    matrix: Matrix
    mistakes: Sequence[Picture]


def evaluation_page(
    title: str, facts: Mapping[str, str], analysis: Analysis, unscored: Mapping[str, str]
) -> bytes:
    """unscored: the categories that `analysis` lacks, and why."""
    rows = {name: CategoryRow(Result.of(one.scores)) for name, one in analysis.categories.items()}
    rows = weakest_first(rows | {name: CategoryRow(None, reason) for name, reason in unscored.items()})
    return render(
        "evaluation.html",
        title=title,
        facts=facts,
        mean=Result.of(mean_scores([one.scores for one in analysis.categories.values()])),
        categories=rows,
        parts=analysis_parts(analysis, category_colours(rows)),
    )


def weakest_first(categories: Mapping[str, CategoryRow]) -> dict[str, CategoryRow]:
    """Those with no result come before all."""
    return dict(sorted(categories.items(), key=lambda item: item[1].result.f if item[1].result else -1))


def category_colours(categories: Mapping[str, CategoryRow]) -> dict[str, str]:
    """A colour for each of the first few that have a result. The charts draw the rest in grey."""
    scored = [name for name, row in categories.items() if row.result]
    return {name: colour(index) for index, name in enumerate(scored[:_COLOURED])}


def analysis_parts(analysis: Analysis, colours: Mapping[str, str]) -> AnalysisParts:
    names = [*(name for name in colours if name in analysis.categories)]
    names += [name for name in analysis.categories if name not in colours]
    curves = [
        Curve(name, colours.get(name, OTHERS), one.precisions, (one.scores.recall, one.scores.precision))
        for name in names
        for one in [analysis.categories[name]]
    ]
    charts = [curve_chart(curves), _size_chart(analysis)]
    if analysis.calibration_error is not None:
        charts.append(calibration_chart(analysis.calibration, analysis.calibration_error))
    return AnalysisParts(charts, _matrix(analysis, names), mistake_pictures(analysis.mistakes))


def _size_chart(analysis: Analysis) -> Chart:
    bars = {}
    for size in _SIZES:
        found = [one.ap_by_size[size] for one in analysis.categories.values() if size in one.ap_by_size]
        objects = sum(count for _, count in found)
        label = f"{size}\n{objects or 'no'} object{'' if objects == 1 else 's'}"
        bars[label] = fmean(ap for ap, _ in found) if found else None
    return bar_chart("AP by object size", bars, "", "AP", scale="shares")


def _matrix(analysis: Analysis, names: Sequence[str]) -> Matrix:
    """A matrix that would be too wide to read keeps the categories that are confused most."""
    confused: Counter[str | None] = Counter()
    for actual, said, count in analysis.confusion:
        if actual != said and None not in (actual, said):
            confused.update({actual: count, said: count})
    pooled = len(names) > _MATRIX_SIDE
    kept = sorted(names, key=lambda name: -confused[name])[: _MATRIX_SIDE - 1] if pooled else list(names)
    headings = [*kept, *[f"{len(names) - len(kept)} others"] * pooled, "background"]
    places: dict[str | None, int] = {None: -1, **{name: index for index, name in enumerate(kept)}}
    counts = [[0] * len(headings) for _ in headings]
    for actual, said, count in analysis.confusion:
        counts[places.get(actual, -2)][places.get(said, -2)] += count
    return Matrix(headings, counts, pooled)
