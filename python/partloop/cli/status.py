"""partloop status"""

import json
from dataclasses import asdict
from pathlib import Path

import click

from partloop.cli import _options
from partloop.cli._rounds import describe, print_round, project_folder


@click.command()
@project_folder
@_options.as_json
def command(folder: Path, as_json: bool) -> None:
    """Show a project's rounds, answers and spending. It works while a run goes on."""
    from partloop.loop.project import Project

    with Project(folder) as project:
        status, paper = project.status(), project.settings.preset == "paper"
        rehearsal = project.settings.is_rehearsal
    if as_json:
        fields = asdict(status)
        del fields["money"]
        click.echo(json.dumps(fields | status.money.as_json()))
        return
    for done in status.rounds:
        print_round(done, paper)
    if status.newest_model:
        print_round(status.newest_model, paper, "The newest model")
    newest = status.newest_model or next(reversed(status.rounds), None)
    for name, row in newest.categories.items() if newest else ():
        click.echo(f"  {name}: {describe(row, paper)} ({row.answers} answers, {row.positives} positives)")
    seconds, whose = status.money.seconds, "People's time, simulated" if rehearsal else "People's time"
    minutes = f" {whose}: {seconds / 60:.1f} minutes." if seconds else ""
    budget = "" if status.budget is None else f" of ${status.budget:.2f}"
    click.echo(
        f"Rounds done: {len(status.rounds)}. Answers: {status.answers}.{minutes}"
        f" Spent: ${status.spent:.2f}{budget}."
    )
    for line in (*status.money.lines(), *status.model_lines()):
        click.echo(line)
    if status.stop_reason:
        click.echo(f"The last run stopped: {status.stop_reason}.")
