"""partloop run"""

from pathlib import Path

import click

from partloop.cli import _options
from partloop.cli._rounds import print_round, project_folder


@click.command()
@project_folder
@click.option(
    "--rounds", type=click.IntRange(min=0), help="Stop when this many are done in all.  [default: 10]"
)
@_options.threads
@_options.scheduler
def command(folder: Path, rounds: int | None, threads: int | None) -> None:
    """Find photos, ask for boxes and train, round by round. It is always safe to stop and to repeat."""
    from partloop.loop.project import Project

    with Project(folder) as project:
        reason = project.run(rounds, threads=threads, on_round=print_round)
        done = len(project.status().rounds)
        click.echo(f"Stopped: {reason}." if reason else f"Rounds done: {done}. For more, raise --rounds.")
        if project.model_path.exists():
            click.echo(f"Model: {folder / project.model_path.name}")
        if done:
            click.echo(f"Report: {folder / 'report.html'}")
