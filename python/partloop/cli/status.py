"""partloop status"""

import json
from dataclasses import asdict
from pathlib import Path

import click

from partloop.cli import _options
from partloop.cli._rounds import print_round, project_folder


@click.command()
@project_folder
@_options.as_json
def command(folder: Path, as_json: bool) -> None:
    """Show a project's rounds, answers and spending. It works while a run goes on."""
    from partloop.loop.project import Project

    with Project(folder) as project:
        status = project.status()
    if as_json:
        click.echo(json.dumps(asdict(status)))
        return
    for done in status.rounds:
        print_round(done)
    for name, row in status.rounds[-1].categories.items() if status.rounds else ():
        click.echo(
            f"  {name}: F {row.f:.3f}, AP {row.ap50:.3f} ({row.answers} answers, {row.positives} positives)"
        )
    click.echo(f"Rounds done: {len(status.rounds)}. Answers: {status.answers}. Spent: ${status.spent:.2f}.")
