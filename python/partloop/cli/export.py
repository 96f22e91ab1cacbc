"""partloop export"""

from pathlib import Path

import click

from partloop.cli._rounds import project_folder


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
    from partloop.loop.project import Project

    with Project(folder) as project:
        labels = project.export(out, kind)
    for note in labels.notes:
        click.echo(note, err=True)
    boxes = sum(not found.ignore for photo in labels.photos for found in photo.annotations)
    click.echo(f"Wrote {len(labels.photos)} photos' labels, with {boxes} boxes, to {out}.")
