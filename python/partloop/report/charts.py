"""Charts as SVG, in one style. Matplotlib's Figure is used directly, so no display is needed."""

import io
import math
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from partloop.report.data import WorkerRow

COLOURS = ("#2563eb", "#ea7a12", "#0d9488", "#c026d3", "#65a30d", "#7c3aed", "#0891b2", "#a16207", "#e11d48")
INK, MUTED, RULE, ALARM = "#172033", "#5b6577", "#e4e8ef", "#dc2626"
Scale = Literal["counts", "shares", "close-up"]
"""A y axis: from 0 up, from 0 to 1, or the part of 0 to 1 that the lines are in."""
_LEAST_SPAN = 0.1  # A closer view would make noise look like a difference.
_SHORT_NAME = 22
_WIDTH, _HEIGHT, _LEGEND_ROW = 4, 2.7, 0.18  # Inches.
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "svg.fonttype": "none",
    "svg.hashsalt": "partloop",
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "ytick.major.size": 0,
    "legend.frameon": False,
}


@dataclass(frozen=True, slots=True)
class Line:
    name: str
    colour: str
    x: Sequence[float]
    y: Sequence[float]
    band: tuple[Sequence[float], Sequence[float]] | None = None
    style: Literal["solid", "dashed", "bold"] = "solid"


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    svg: bytes
    legend: Sequence[tuple[str, str]] = ()
    """Names and colours for the page to show, where the picture has no legend of its own."""


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def line_chart(
    title: str, lines: Sequence[Line], x_label: str, y_label: str, *, scale: Scale, standalone: bool = False
) -> Chart:
    """A `standalone` chart carries its own legend, under the plot so that it hides no line."""
    columns = 2 if all(len(line.name) <= _SHORT_NAME for line in lines) else 1
    legend_rows = math.ceil(len(lines) / columns) if standalone else 0
    with _canvas(x_label, y_label, footer=legend_rows * _LEGEND_ROW) as (axes, svg):
        handles = []
        for line in lines:
            bold, dashes = line.style == "bold", "--" if line.style == "dashed" else "-"
            handles += axes.plot(
                line.x, line.y, dashes, color=line.colour, linewidth=2.6 if bold else 1.5, marker="o",
                markersize=5 if bold else 3, zorder=4 if bold else 3, clip_on=False,
            )  # fmt: skip
            if line.band:
                axes.fill_between(line.x, *line.band, color=line.colour, alpha=0.12, linewidth=0)
        _set_scale(axes, scale)
        whole = all(float(x).is_integer() for line in lines for x in line.x)
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=whole, steps=[1, 2, 5, 10], min_n_ticks=1))
        if standalone:
            names = [line.name for line in lines]
            axes.figure.legend(handles, names, loc="lower center", ncols=columns, fontsize=8, borderaxespad=0)
    return Chart(title, svg.getvalue(), () if standalone else [(line.name, line.colour) for line in lines])


def _set_scale(axes: Axes, scale: Scale) -> None:
    low, high = axes.get_ylim()
    if scale == "counts":
        axes.set_ylim(0, max(high, 1))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    elif scale == "shares":
        axes.set_ylim(0, 1)
    else:
        spare = max(0, _LEAST_SPAN - (high - low)) / 2
        ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(max(low - spare, 0), min(high + spare, 1))
        axes.set(yticks=ticks, ylim=(ticks[0], ticks[-1]))


def worker_chart(workers: Sequence[WorkerRow]) -> Chart:
    legend = []
    with _canvas("Tasks", "Accuracy") as (axes, svg):
        for name, tint, careless in (
            ("workers (larger: several)", colour(0), False),
            ("shown to be careless", ALARM, True),
        ):
            if points := Counter((w.tasks, round(w.score, 2)) for w in workers if w.careless == careless):
                x, y = np.transpose(list(points))
                sizes = 40 * np.minimum(list(points.values()), 50) ** 0.5
                axes.scatter(
                    x, y, sizes, tint, marker="X" if careless else "o", alpha=0.6, lw=0, clip_on=False
                )
                legend.append((name, tint))
        axes.set(xscale="log", ylim=(0, 1), xlim=(0.8, 1.3 * max(10, *(worker.tasks for worker in workers))))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:,.0f}")
    return Chart("Tasks and accuracy by worker", svg.getvalue(), legend)


def bar_chart(title: str, bars: dict[str, float], x_label: str, y_label: str) -> Chart:
    with _canvas(x_label, y_label) as (axes, svg):
        axes.bar(list(bars), list(bars.values()), color=colour(0), width=0.7)
    return Chart(title, svg.getvalue())


@contextmanager
def _canvas(x_label: str, y_label: str, footer: float = 0) -> Iterator[tuple[Axes, io.BytesIO]]:
    """Axes to draw on, and the buffer that holds their picture once the block ends."""
    with rc_context(_STYLE), warnings.catch_warnings():
        # Text stays text in the SVG, so it is the viewer's fonts that need the glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        height = _HEIGHT + footer
        figure, svg = Figure((_WIDTH, height)), io.BytesIO()
        frame = 0.14, (0.16 * _HEIGHT + footer) / height, 0.83, 0.8 * _HEIGHT / height
        axes = figure.add_axes(frame, xlabel=x_label, ylabel=y_label)
        yield axes, svg
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
