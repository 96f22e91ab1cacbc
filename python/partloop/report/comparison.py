"""The plots of Osawa and Yanai's paper, for several set-ups and seeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from partloop.data.boxes import Floats
from partloop.report.charts import Chart, Line, Scale, bar_chart, colour, line_chart
from partloop.report.data import RoundRow, Run
from partloop.report.html import write_page
from partloop.runtime.files import write_atomically

_TASK_BINS = {"1": 1, "2-4": 2, "5-9": 5, "10-29": 10, "30-99": 30, "100+": 100}
_Measure = Callable[[Run, RoundRow], float | None]


@dataclass(frozen=True, slots=True)
class _SetUp:
    name: str
    colour: str
    experts: bool
    runs: list[Run]

    def values(self, measure: _Measure) -> Floats:
        """A row for each seed and a column for each round. A run that stopped early stays where it ended."""
        length = max(len(run.rounds) for run in self.runs)
        rows = [[*run.rounds, *[run.rounds[-1]] * (length - len(run.rounds))] for run in self.runs]
        values = [[measure(run, row) for row in own] for run, own in zip(self.runs, rows, strict=True)]
        return np.array(values, dtype=np.float64)

    @property
    def facts(self) -> dict[str, str]:
        run = self.runs[0]
        basis = "by cross-validation" if run.cross_validated else "on the test set"
        return {**run.facts, "F": basis, "Seeds": str(len(self.runs))}

    def line(self, y_of: _Measure, x_of: _Measure | None = None) -> Line:
        y = self.values(y_of)
        x = self.values(x_of).mean(axis=0) if x_of else np.arange(y.shape[1]) + 1
        band = y.min(axis=0).tolist(), y.max(axis=0).tolist()
        style: Literal["dashed", "solid"] = "dashed" if self.experts else "solid"
        return Line(self.name, self.colour, x.tolist(), y.mean(axis=0).tolist(), band, style)


def write_comparison(runs: Sequence[Run], folder: Path, notes: Sequence[str] = ()) -> Path:
    """Write each plot as an SVG file, and a page that holds them all, whose path is returned."""
    set_ups = _set_ups([run for run in runs if run.rounds])
    charts = _charts(set_ups) if set_ups else {}
    folder.mkdir(parents=True, exist_ok=True)
    for name, chart in charts.items():
        write_atomically(folder / f"{name}.svg", chart.svg)
    facts = [set_up.facts for set_up in set_ups]
    shared = {
        name: value
        for one in facts
        for name, value in one.items()
        if all(f.get(name) == value for f in facts)
    }
    rows = [
        {
            "name": set_up.name,
            "facts": {name: value for name, value in set_up.facts.items() if name not in shared},
            "answers": round(set_up.values(_answers)[:, -1].mean()),
            "positives": round(set_up.values(_positives)[:, -1].mean()),
            "f": set_up.line(_f),
        }
        for set_up in set_ups
    ]
    page = folder / "comparison.html"
    write_page(
        "comparison.html",
        page,
        title="Comparison",
        facts=shared,
        notes=notes,
        rows=rows,
        charts=charts,
        cross_validated=any(run.cross_validated for run in runs),
    )
    return page


def _set_ups(runs: Sequence[Run]) -> list[_SetUp]:
    names = list(dict.fromkeys(run.name for run in runs))
    groups: dict[tuple[str, bool], list[Run]] = {}
    for run in runs:
        groups.setdefault((run.name, run.experts), []).append(run)
    return [
        _SetUp(f"{name}, experts only" if experts else name, colour(names.index(name)), experts, group)
        for (name, experts), group in groups.items()
    ]


def _f(_: Run, row: RoundRow) -> float:
    return row.mean.f if row.mean else 0.0


def _answers(run: Run, row: RoundRow) -> float:
    return row.answers / run.categories


def _positives(run: Run, row: RoundRow) -> float:
    return row.positives / run.categories


def _labels_right(_: Run, row: RoundRow) -> float | None:
    return row.label_accuracy


def _charts(set_ups: Sequence[_SetUp]) -> dict[str, Chart]:
    def by_round(
        title: str, chosen: Sequence[_SetUp], y_label: str, measure: _Measure, scale: Scale = "close-up"
    ) -> Chart:
        lines = [set_up.line(measure) for set_up in chosen]
        return line_chart(title, lines, "Round", y_label, scale=scale, standalone=True)

    plain = [set_up for set_up in set_ups if not set_up.experts] or set_ups
    spending = [set_up.line(_f, _answers) for set_up in plain]
    charts = {
        "f": by_round("F by round", plain, "F", _f),
        "f-by-answers": line_chart(
            "F by answers", spending, "Answers a category", "F", scale="close-up", standalone=True
        ),
        "positives": by_round("Positives by round", plain, "Positives a category", _positives, "counts"),
    }
    if filtered := {set_up.runs[0].name for set_up in set_ups if set_up.experts}:
        rivals = [set_up for set_up in set_ups if set_up.runs[0].name in filtered]
        charts["experts"] = by_round("F with all workers and with experts only", rivals, "F", _f)
    if checked := [set_up for set_up in plain if np.isfinite(set_up.values(_labels_right)).any()]:
        charts["label-accuracy"] = by_round(
            "Labels right by round", checked, "Share of labels right", _labels_right
        )
    runs = [run for set_up in plain for run in set_up.runs]
    if tasks := [worker.tasks for run in runs for worker in run.workers]:
        counts = np.histogram(tasks, [*_TASK_BINS.values(), np.inf])[0] / len(runs)
        bars = dict(zip(_TASK_BINS, counts.tolist(), strict=True))
        charts["tasks"] = bar_chart(
            "How the work was shared", bars, "Answers that a worker gave", "Workers in a run"
        )
    return charts
