"""partloop report"""

from pathlib import Path

import click

from partloop.cli._rounds import project_folder


@click.command()
@project_folder
def command(folder: Path) -> None:
    """Write DIR/report.html, one page that needs no other file, and print its path."""
    from partloop.loop.project import Project

    with Project(folder) as project:
        click.echo(project.write_report())
