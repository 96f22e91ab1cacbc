"""partloop compare"""

from itertools import product
from pathlib import Path

import click

from partloop.cli import _options
from partloop.cli._rounds import project_folder


@click.command()
@project_folder
@_options.names("--strategies", "Any of auto, random, near and far.")
@_options.names("--presets", "Any of none and paper.")
@click.option("--experts", is_flag=True, help="Also run each with only the workers who did ten tasks.")
@click.option("--seeds", type=click.IntRange(1, 1000), default=3, show_default=True, help="Runs of each.")
@click.option("--rounds", type=click.IntRange(min=1), help="Rounds in each run.  [default: the project's]")
@click.option(
    "--truth",
    type=click.Path(exists=True, path_type=Path),
    help="The search photos' true labels, to plot the labels' accuracy.",
)
@click.option(
    "-o", "--out", type=click.Path(file_okay=False, path_type=Path), help="[default: DIR/comparison]"
)
@_options.threads
@_options.scheduler
def command(
    folder: Path,
    strategies: list[str] | None,
    presets: list[str] | None,
    experts: bool,
    seeds: int,
    rounds: int | None,
    truth: Path | None,
    out: Path | None,
    threads: int | None,
) -> None:
    """Run a project's settings under each strategy and preset, and draw the paper's plots.

    The project needs a replayed or simulated crowd. With neither list, all four strategies are compared.
    """
    from partloop.loop.compare import compare
    from partloop.loop.project import Project
    from partloop.report import rank_set_ups

    if not strategies and not presets:
        strategies = ["auto", "random", "near", "far"]
    axes = {name: values for name, values in (("preset", presets), ("strategy", strategies)) if values}
    setups = {
        ", ".join("default" if value == "none" else value for value in values): dict(
            zip(axes, values, strict=True)
        )
        for values in product(*axes.values())
    }
    out = out or folder / "comparison"
    with Project(folder) as project:
        runs = compare(
            project, setups, out, seeds=seeds, rounds=rounds, experts=experts, truth=truth, threads=threads
        )
    standings = rank_set_ups(runs)
    for row in standings:
        close = "; within the seeds' spread of the best" if row.within_spread else ""
        scores = f"F {row.f:.3f}, AP {row.ap:.3f} after {row.answers} answers a category{close}"
        click.echo(f"{row.name}: {row.empty or scores}")
    click.echo(f"Plots: {out / 'comparison.html'}")
    if all(row.empty for row in standings):
        raise SystemExit(1)
