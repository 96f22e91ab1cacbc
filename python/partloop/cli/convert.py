"""partloop convert"""

from pathlib import Path

import click

from partloop.cli import _options


@click.command()
@click.argument("source", metavar="IN", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@_options.label_format
@_options.images
def command(source: Path, out: Path, format_: str | None, images: Path | None) -> None:
    """Convert labels to another format.

    IN is a file or folder of COCO, Pascal VOC, YOLO, CVAT XML, Label Studio JSON, MTurk results or CSV.
    OUT is a file for CSV, and for COCO if it ends in .json; otherwise it is a folder, which gets copies of
    the photos. The exit status is 1 if any photo had to be skipped.
    """
    from partloop.errors import PartloopError
    from partloop.formats import as_labels, format_for, write_labels
    from partloop.runtime.outputs import refuse_inputs

    format_ = format_for(out, format_)
    if out.is_file():
        refuse_inputs(out, [source])
    labels = as_labels(source, images, every_annotator=True)
    skipped = set(write_labels(labels, out, format_))
    written = [photo for photo in labels.photos if photo.name not in skipped]
    boxes = [
        item for photo in written for item in photo.annotations if not (item.ignore and format_ == "yolo")
    ]
    click.echo(f"Wrote {out}: photos {len(written)}, boxes {len(boxes)}, categories {len(labels.categories)}")
    if skipped or labels.skipped:
        raise PartloopError(f"photos skipped: {len(skipped) + len(labels.skipped)}")
