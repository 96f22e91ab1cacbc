"""partloop export"""

from pathlib import Path

import click

from partloop.cli._rounds import project_folder
from partloop.errors import PartloopError


@click.command()
@project_folder
@click.argument("out", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "kind",
    type=click.Choice(["coco", "voc", "yolo", "csv"], case_sensitive=False),
    default="coco",
    show_default=True,
)
def command(folder: Path, out: Path, kind: str) -> None:
    """Write a project's labels, with their photos and credits, for another tool."""
    from partloop.formats import write_labels
    from partloop.loop.project import Project

    with Project(folder) as project:
        labels = project.labels()
    if not labels.photos:
        raise PartloopError(f"{folder} has no labels yet; `partloop run` gets some")
    for note in labels.notes:
        click.echo(note, err=True)
    if skipped := write_labels(labels, out, kind):
        raise PartloopError(f"{len(skipped)} photos could not be written, such as {skipped[0]}")
    boxes = sum(not found.ignore for photo in labels.photos for found in photo.annotations)
    click.echo(f"Wrote {len(labels.photos)} photos' labels, with {boxes} boxes, to {out}.")
