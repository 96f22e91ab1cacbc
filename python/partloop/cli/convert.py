"""partloop convert"""

from pathlib import Path

import click

from partloop.cli import _options


@click.command()
@click.argument("source", metavar="IN", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@_options.label_format
@_options.images
@_options.split
@_options.subsets
@_options.ids
@click.option("--no-probabilities", is_flag=True, help="Write every box as certain.")
@_options.seed
def command(
    source: Path,
    out: Path,
    format_: str | None,
    images: Path | None,
    split: tuple[float, ...] | None,
    subset: list[str] | None,
    ids: Path | None,
    no_probabilities: bool,
    seed: int,
) -> None:
    """Convert labels to another format.

    IN is a file, folder or ZIP of COCO, Pascal VOC, YOLO, CVAT XML, Label Studio JSON, LabelMe, Create ML,
    VIA, Hugging Face's metadata.jsonl, detections, MTurk results or CSV. OUT is a file if it ends in .csv,
    .json or .xml; otherwise it is a folder, which gets copies of the photos. The exit status is 1 if any
    photo had to be skipped.
    """
    from dataclasses import replace

    from partloop.errors import PartloopError
    from partloop.formats import as_labels, format_for, write_labels
    from partloop.runtime.outputs import refuse_inputs

    format_ = format_for(out, format_)
    if out.is_file():
        refuse_inputs(out, [source, ids])
    labels = as_labels(source, images, every_annotator=True, subsets=subset, ids=ids)
    for photo in labels.photos if no_probabilities else ():
        photo.annotations = [
            item if item.ignore else replace(item, probability=1.0) for item in photo.annotations
        ]
    skipped = set(write_labels(labels, out, format_, split=split, seed=seed))
    written = [photo for photo in labels.photos if photo.name not in skipped]
    boxes = [
        item for photo in written for item in photo.annotations if not (item.ignore and format_ == "yolo")
    ]
    click.echo(f"Wrote {out}: photos {len(written)}, boxes {len(boxes)}, categories {len(labels.categories)}")
    if skipped or labels.skipped:
        raise PartloopError(f"photos skipped: {len(skipped) + len(labels.skipped)}")
