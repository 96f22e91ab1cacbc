"""Charts as SVG, in one style. Matplotlib's Figure is used directly, so no display is needed."""

import colorsys
import io
import math
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from partloop.data.scores import ProbabilityBin
from partloop.report.data import WorkerRow

# For categories and set-ups only. Each shows on a light page and on a dark one.
COLOURS = ("#3b82f6", "#ea7a12", "#0d9488", "#c026d3", "#65a30d", "#8b5cf6", "#a16207", "#f472b6")
INK, MUTED, RULE, NEUTRAL, OTHERS, ALARM = "#172033", "#5b6577", "#e4e8ef", "#64748b", "#c3cad6", "#dc2626"
# The same as in style.css.
_DARK = {INK: "#e8ecf3", MUTED: "#9aa5b8", RULE: "#2c3546", OTHERS: "#465166", "#ffffff": "#1a2130"}
_DARK_STYLE = "@media screen and (prefers-color-scheme: dark) {{{}}}".format(
    "".join(
        f'[style*="{paint}: {light}"] {{{paint}: {dark} !important}}'
        for light, dark in _DARK.items()
        for paint in ("fill", "stroke")
    )
)
Style = Literal["solid", "dashed", "dotted", "bold"]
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
    "text.color": INK,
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
    style: Style = "solid"


@dataclass(frozen=True, slots=True)
class Curve:
    name: str
    colour: str
    precisions: Sequence[float]
    """At a recall of 0, 0.01, ... 1."""
    at_threshold: tuple[float, float]
    """Recall and precision."""


class Key(NamedTuple):
    name: str
    colour: str
    style: Style = "solid"


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    svg: bytes
    legend: Sequence[Key] = ()
    """For the page to show, where the picture has no legend of its own."""
    remark: str = ""


def colour(index: int) -> str:
    """Never the same for two indices: past the chosen colours, hues advance by the golden angle."""
    return (
        COLOURS[index] if index < len(COLOURS) else to_hex(colorsys.hls_to_rgb(index * 0.382 % 1, 0.5, 0.55))
    )


def line_chart(
    title: str, lines: Sequence[Line], x_label: str, y_label: str, *, scale: Scale, standalone: bool = False
) -> Chart:
    """A `standalone` chart carries its own legend, under the plot so that it hides no line."""
    columns = 2 if all(len(line.name) <= _SHORT_NAME for line in lines) else 1
    legend_rows = math.ceil(len(lines) / columns) if standalone else 0
    with _canvas(x_label, y_label, footer=legend_rows * _LEGEND_ROW) as (axes, svg):
        handles = []
        for line in lines:
            bold, dashes = line.style == "bold", {"dashed": "--", "dotted": ":"}.get(line.style, "-")
            marker = {"dashed": "^", "dotted": "s"}.get(line.style, "o")
            handles += axes.plot(
                line.x, line.y, dashes, color=line.colour, linewidth=2.6 if bold else 1.5, marker=marker,
                markersize=5 if bold else 3, zorder=2 if line.colour == OTHERS else 3 + bold, clip_on=False,
            )  # fmt: skip
            if line.band:
                axes.fill_between(line.x, *line.band, color=line.colour, alpha=0.12, linewidth=0)
        _set_scale(axes, scale)
        whole = all(float(x).is_integer() for line in lines for x in line.x)
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=whole, steps=[1, 2, 5, 10], min_n_ticks=1))
        if standalone:
            names = [line.name for line in lines]
            axes.figure.legend(handles, names, loc="lower center", ncols=columns, fontsize=8, borderaxespad=0)
    keys = () if standalone else _keys(Key(line.name, line.colour, line.style) for line in lines)
    return Chart(title, svg.getvalue(), keys)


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
            ("workers (larger: several)", NEUTRAL, False),
            ("shown to be careless", ALARM, True),
        ):
            if points := Counter((w.tasks, round(w.score, 2)) for w in workers if w.careless == careless):
                x, y = np.transpose(list(points))
                sizes = 40 * np.minimum(list(points.values()), 50) ** 0.5
                axes.scatter(
                    x, y, sizes, tint, marker="X" if careless else "o", alpha=0.6, lw=0, clip_on=False
                )
                legend.append(Key(name, tint))
        axes.set(xscale="log", ylim=(0, 1), xlim=(0.8, 1.3 * max(10, *(worker.tasks for worker in workers))))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:,.0f}")
    return Chart("Tasks and accuracy by worker", svg.getvalue(), legend)


def bar_chart(
    title: str, bars: Mapping[str, float | None], x_label: str, y_label: str, *, scale: Scale = "counts"
) -> Chart:
    """A bar of None is left empty."""
    with _canvas(x_label, y_label) as (axes, svg):
        drawn = axes.bar(list(bars), [value or 0 for value in bars.values()], color=NEUTRAL, width=0.7)
        if scale == "shares":
            axes.bar_label(
                drawn, ["" if value is None else f"{value:.2f}" for value in bars.values()], padding=2
            )
        _set_scale(axes, scale)
    return Chart(title, svg.getvalue())


def curve_chart(curves: Sequence[Curve]) -> Chart:
    with _canvas("Recall", "Precision") as (axes, svg):
        for curve in curves:
            layer = 2 if curve.colour == OTHERS else 3
            reached = np.trim_zeros(np.array(curve.precisions), "b")
            axes.plot(np.arange(len(reached)) / 100, reached, color=curve.colour, zorder=layer, clip_on=False)
            axes.plot(
                *curve.at_threshold, "o", color=curve.colour, mec="white", zorder=layer + 2, clip_on=False
            )
        axes.set(xlim=(0, 1), ylim=(0, 1))
    keys = _keys(Key(curve.name, curve.colour) for curve in curves)
    return Chart("Precision against recall", svg.getvalue(), keys, "A dot marks the threshold.")


def calibration_chart(bins: Sequence[ProbabilityBin], error: float) -> Chart:
    with _canvas("Probability given", "Share of the boxes that are right") as (axes, svg):
        axes.plot([0, 1], [0, 1], "--", color=MUTED, linewidth=0.8)
        most = max(row.count for row in bins)
        x, y, sizes = zip(
            *((row.probability, row.share_right, row.count / most) for row in bins), strict=True
        )
        axes.scatter(x, y, 10 + 110 * np.array(sizes), NEUTRAL, lw=0, zorder=3, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1))
    remark = f"Mean error {error:.2f}. A larger dot has more boxes."
    return Chart("Calibration", svg.getvalue(), remark=remark)


def _keys(keys: Iterable[Key]) -> list[Key]:
    named = (key._replace(name="the others") if key.colour == OTHERS else key for key in keys if key.name)
    return list(dict.fromkeys(named))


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
        light = io.BytesIO()
        figure.savefig(light, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        svg.write(light.getvalue().replace(b"</style>", f"{_DARK_STYLE}</style>".encode(), 1))
