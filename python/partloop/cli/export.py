"""partloop export"""

from pathlib import Path

import click

from partloop.cli import _options


@click.command()
@click.argument("source", metavar="DIR|MODEL", type=click.Path(path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "format_",
    type=click.Choice([*_options.LABEL_FORMATS, "onnx"], case_sensitive=False),
    help="The format to write.  [default: onnx for .onnx, csv for .csv, cvat for .xml, or else coco]",
)
@_options.split
@_options.seed
@_options.confidence
@_options.precision
@_options.backbone
def command(
    source: Path,
    out: Path,
    format_: str | None,
    split: tuple[float, ...] | None,
    seed: int,
    confidence: _options.Shares | None,
    precision: _options.Shares | None,
    backbone: str | None,
) -> None:
    """Write a project's labels for another tool, or a detector as one ONNX file.

    Labels come with their photos and credits. OUT is a file if it ends in .csv, .json or .xml, or else a
    folder, which gets copies of the photos.

    With --format onnx, MODEL is a model file or a project, and OUT takes pixels and gives final boxes.
    """
    if format_ == "onnx" or (format_ is None and out.suffix.lower() == ".onnx"):
        if split:
            raise click.UsageError("--split divides labels, and does not go with --format onnx")
        from partloop.detector import load

        model = load(source, backbone=backbone).with_thresholds(confidence=confidence, precision=precision)
        model.export(out)
        size = f" ({out.stat().st_size / 1e6:.1f} MB)" if out.is_file() else ""
        click.echo(f"Wrote the detector of {', '.join(model.categories)} to {out}{size}.", err=not size)
    elif source.is_file() or confidence or precision or backbone:
        raise click.UsageError(
            "to export a detector, add --format onnx; to export labels, name a project's folder and leave "
            "out --confidence, --precision and --backbone"
        )
    else:
        _export_labels(source, out, format_, split, seed)


def _export_labels(
    folder: Path, out: Path, format_: str | None, split: tuple[float, ...] | None, seed: int
) -> None:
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
