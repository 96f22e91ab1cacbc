"""partloop export"""

from pathlib import Path

import click

from partloop.cli import _options
from partloop.cli._rounds import project_folder


@click.command()
@project_folder
@click.argument("out", type=click.Path(path_type=Path))
@_options.label_format
@_options.split
@_options.seed
def command(folder: Path, out: Path, format_: str | None, split: tuple[float, ...] | None, seed: int) -> None:
    """Write a project's labels, with their photos and credits, for another tool.

    OUT is a file if it ends in .csv, .json or .xml, or else a folder, which gets copies of the photos.
    """
    from partloop.loop.project import Project

    with Project(folder) as project:
        labels = project.export(out, format_, split=split, seed=seed)
    for note in labels.notes:
        click.echo(note, err=True)
    boxes = sum(not found.ignore for photo in labels.photos for found in photo.annotations)
    click.echo(f"Wrote {len(labels.photos)} photos' labels, with {boxes} boxes, to {out}.")
    if labels.skipped:
        raise click.ClickException(
            f"{len(labels.skipped)} photos could not be written, such as {labels.skipped[0]}"
        )
