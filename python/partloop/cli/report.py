"""partloop report"""

from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Write DIR/report.html, one page that needs no other file, and print its path."""
    from partloop.loop.project import Project

    with Project(folder) as project:
        click.echo(project.write_report())
