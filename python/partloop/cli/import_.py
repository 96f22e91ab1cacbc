"""partloop import"""

from pathlib import Path

import click

from partloop.cli import _options
from partloop.cli._rounds import project_folder


@click.command("import")
@project_folder
@click.argument("labels", type=click.Path(exists=True, path_type=Path))
@_options.images
@_options.subsets
@_options.ids
@click.option(
    "--examples", is_flag=True, help="Take only the boxes: a photo may hold other categories, unboxed."
)
def command(
    folder: Path,
    labels: Path,
    images: Path | None,
    subset: list[str] | None,
    ids: Path | None,
    examples: bool,
) -> None:
    """Add your own labels to a project. They are trusted, shown to workers, and used as hidden checks.

    A model's boxes, such as `partloop detect` writes, become suggestions that you accept or correct.
    """
    from partloop.loop.project import Project

    with Project(folder) as project:
        added, lost, suggested = project.import_labels(
            labels, examples=examples, images=images, subsets=subset, ids=ids
        )
    if added or not suggested:
        click.echo(f"Added {added} labels. The next `partloop run` trains on them.")
    if suggested:
        click.echo(
            f"Added a model's boxes on {suggested} photos as suggestions, for `partloop run` to ask about."
        )
    if lost:
        raise SystemExit(1)
