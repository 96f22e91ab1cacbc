"""The plots of Osawa and Yanai's paper, for several set-ups and seeds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from partloop.data.boxes import Floats
from partloop.data.scores import NO_DETECTOR
from partloop.report.charts import Chart, Line, Scale, bar_chart, colour, line_chart
from partloop.report.data import RoundRow, Run
from partloop.report.html import render
from partloop.runtime.files import write_atomically

_TASK_BINS = {"1": 1, "2-4": 2, "5-9": 5, "10-29": 10, "30-99": 30, "100+": 100}
_PLOTS = {"f", "f-by-answers", "positives", "experts", "label-accuracy", "tasks"}
_Measure = Callable[[Run, RoundRow], float | None]


@dataclass(frozen=True, slots=True)
class Standing:
    """A set-up's means over its seeds, after the last round. Counts are for one category."""

    name: str
    facts: Mapping[str, str]
    first_f: float = 0.0
    """After the first round."""
    f: float = 0.0
    f_range: tuple[float, float] = (0.0, 0.0)
    within_spread: bool = False
    """Whether its F trails the best set-up's by no more than the seeds of either differ."""
    other_f: float = 0.0
    ap: float = 0.0
    answers: int = 0
    positives: int = 0
    empty: str = ""
    """Why it has no scores, if so."""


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

    def final(self, measure: _Measure) -> Floats:
        return self.values(measure)[:, -1]

    @property
    def facts(self) -> dict[str, str]:
        return _facts(self.runs)

    def line(self, y_of: _Measure, x_of: _Measure | None = None) -> Line:
        y = self.values(y_of)
        x = self.values(x_of).mean(axis=0) if x_of else np.arange(y.shape[1]) + 1
        band = y.min(axis=0).tolist(), y.max(axis=0).tolist()
        style: Literal["dashed", "solid"] = "dashed" if self.experts else "solid"
        return Line(self.name, self.colour, x.tolist(), y.mean(axis=0).tolist(), band, style)


def write_comparison(runs: Sequence[Run], folder: Path, notes: Sequence[str] = ()) -> Path:
    """Write each plot as an SVG file, and a page that holds them all, whose path is returned."""
    set_ups = _set_ups(runs)
    charts = _charts(set_ups) if set_ups else {}
    folder.mkdir(parents=True, exist_ok=True)
    for name in _PLOTS - charts.keys():  # Left by an earlier comparison.
        (folder / f"{name}.svg").unlink(missing_ok=True)
    for name, chart in charts.items():
        write_atomically(folder / f"{name}.svg", chart.svg)
    rows = rank_set_ups(runs)
    facts = [row.facts for row in rows]
    shared = {
        name: value
        for one in facts
        for name, value in one.items()
        if all(f.get(name) == value for f in facts)
    }
    scored = [row for set_up in set_ups for run in set_up.runs for row in run.rounds]
    page = render(
        "comparison.html",
        title="Comparison",
        facts=shared,
        notes=notes,
        rows=rows,
        charts=charts,
        paper=any(row.paper for row in scored),
        cross_validated=any(row.cross_validated for row in scored),
    )
    write_atomically(folder / "comparison.html", page)
    return folder / "comparison.html"


def rank_set_ups(runs: Sequence[Run]) -> list[Standing]:
    """The set-ups by falling F at the end. Those that never had a detector come last."""
    set_ups = sorted(_set_ups(runs), key=lambda set_up: -set_up.final(_f).mean())
    standings = []
    for set_up in set_ups:
        f, best = set_up.final(_f), set_ups[0].final(_f)
        spread = max(np.ptp(f), np.ptp(best))
        close = set_up is not set_ups[0] and min(len(f), len(best)) > 1 and best.mean() - f.mean() <= spread
        standings.append(
            Standing(
                set_up.name,
                set_up.facts,
                first_f=float(set_up.values(_f)[:, 0].mean()),
                f=float(f.mean()),
                f_range=(float(f.min()), float(f.max())),
                within_spread=bool(close),
                other_f=float(set_up.final(_other_f).mean()),
                ap=float(set_up.final(_ap).mean()),
                answers=round(set_up.final(_answers).mean()),
                positives=round(set_up.final(_positives).mean()),
            )
        )
    ranked = {standing.name for standing in standings}
    return standings + [
        Standing(name, _facts(group), empty=_why_empty(group[0]))
        for name, group in _by_name(runs).items()
        if name not in ranked
    ]


def _by_name(runs: Sequence[Run]) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(f"{run.name}, experts only" if run.experts else run.name, []).append(run)
    return groups


def _facts(runs: Sequence[Run]) -> dict[str, str]:
    facts = {**runs[0].facts, "Seeds": str(len(runs))}
    for row in runs[0].rounds[-1:]:
        facts["F"] = "by cross-validation" if row.cross_validated else "on the test set"
    return facts


def _why_empty(run: Run) -> str:
    if not run.rounds:
        return f"no round could run ({run.stopped})" if run.stopped else "no round could run"
    last = run.rounds[-1]
    return f"no scores, from {last.answers} answers and {last.positives} positives"


def _set_ups(runs: Sequence[Run]) -> list[_SetUp]:
    """Those of which some run has scores."""
    names = list(dict.fromkeys(run.name for run in runs))
    return [
        _SetUp(name, colour(names.index(group[0].name)), group[0].experts, group)
        for name, group in _by_name([run for run in runs if run.rounds]).items()
        if any(row.mean for run in group for row in run.rounds)
    ]


def _mean(row: RoundRow, score: str) -> float:
    """A category with no detector counts as 0, or a set-up would gain by failing on the hardest."""
    untrained = sum(one.unscored == NO_DETECTOR for one in row.categories.values())
    scored = sum(one.result is not None for one in row.categories.values())
    return (getattr(row.mean, score, 0.0) or 0.0) * (scored / (scored + untrained) if untrained else 1)


def _other_f(_: Run, row: RoundRow) -> float:
    return _mean(row, "other_f")


def _ap(_: Run, row: RoundRow) -> float:
    return _mean(row, "ap")


def _f(_: Run, row: RoundRow) -> float:
    return _mean(row, "f")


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
