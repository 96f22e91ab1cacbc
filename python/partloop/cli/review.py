"""partloop review"""

from pathlib import Path

import click

from partloop.cli._rounds import project_folder


@click.command()
@project_folder
@click.option("--count", type=click.IntRange(min=1), default=30, show_default=True, help="Labels to look at.")
def command(folder: Path, count: int) -> None:
    """Confirm or correct the most doubtful labels in a browser. Your answer outranks the crowd's."""
    from partloop.loop.project import Project
    from partloop.loop.review import review

    with Project(folder) as project:
        shown, answered = review(project, count)
    if shown:
        click.echo(f"You settled {answered} of {shown} labels. `partloop run {folder}` trains on them.")
    else:
        click.echo("No label is in doubt.")
