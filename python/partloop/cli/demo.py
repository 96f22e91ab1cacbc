"""partloop demo"""

from pathlib import Path

import click

from partloop.cli import _options
from partloop.cli._rounds import print_round


@click.command()
@click.argument(
    "folder", metavar="[DIR]", default="partloop-demo", type=click.Path(file_okay=False, path_type=Path)
)
@_options.threads
def command(folder: Path, threads: int | None) -> None:
    """Run the whole loop on drawn photos with a simulated crowd, offline. DIR is partloop-demo by default."""
    from partloop.demo.show import run_demo
    from partloop.project.folder import REPORT_FILE
    from partloop.runtime.project_files import MODEL_FILE

    run_demo(folder, threads, print_round)
    click.echo(f"Model: {folder / MODEL_FILE}")
    click.echo(f"Pictures: {folder / 'detections'}")
    click.echo(f"Report: {folder / REPORT_FILE}")
