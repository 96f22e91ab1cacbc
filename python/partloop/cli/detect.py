import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from partloop.cli import _options

if TYPE_CHECKING:
    from partloop.detector import Detections


@click.command("detect")
@_options.model
@click.argument("photos", nargs=-1, required=True, type=click.Path(path_type=Path))
@_options.as_json
@click.option(
    "--draw", type=click.Path(file_okay=False, path_type=Path), help="Write pictures to this folder."
)
@click.option(
    "--coco", type=click.Path(dir_okay=False, path_type=Path), help="Write COCO results to this file."
)
@click.option(
    "--ids", type=click.Path(exists=True, path_type=Path), help="Labels whose ids --coco should use."
)
@click.option(
    "--resume",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Add JSON lines to this file, and skip the photos that it already has.",
)
@_options.exact
@click.option(
    "--threshold",
    type=float,
    help="The lowest score to report. A score is a margin near 0, not a probability: try -0.3 to find more, "
    "or 0.2 to find fewer.  [default: the model's own]",
)
@click.option("--top", type=click.IntRange(1, 10**6), help="Each category's N best, whatever their scores.")
@_options.backbone
@_options.device
@_options.threads
@_options.scheduler
def command(
    model: str,
    photos: tuple[Path, ...],
    as_json: bool,
    draw: Path | None,
    coco: Path | None,
    ids: Path | None,
    resume: Path | None,
    exact: bool,
    threshold: float | None,
    top: int | None,
    backbone: str | None,
    device: str,
    threads: int | None,
) -> None:
    """Find a model's objects in photos, or in folders of them. MODEL is a model file or a project."""
    from partloop.detector import load
    from partloop.detector.batch import detect_files
    from partloop.detector.journal import as_record, open_journal
    from partloop.errors import PartloopError
    from partloop.photos import find_photos
    from partloop.runtime.outputs import Kind, check_output

    if threshold is not None and top is not None:
        raise click.UsageError("give --threshold or --top, not both")
    if ids and not coco:
        raise click.UsageError("--ids goes with --coco")
    if coco and resume and coco.resolve() == resume.resolve():
        raise click.UsageError("--coco and --resume must be different files")
    if coco:
        check_output(coco, Kind.RESULTS, [model, ids, *photos])
    opened = load(model, backbone=backbone, device=device)
    paths = find_photos(photos)
    if not paths:
        raise PartloopError(f"there are no photos in {', '.join(map(str, photos))}")
    if coco:
        from partloop.formats import read_labels, write_coco_results

        numbered = read_labels(ids) if ids else None

    options: dict[str, Any] = {"threshold": threshold, "top": top, "exact": exact}
    journal, done = None, set()
    if resume:
        journal = click.get_current_context().with_resource(open_journal(resume, opened, options))
        done = {record["image"] for record in journal.records()}
        if done:
            click.echo(f"{resume} already has {len(done)} photos", err=True)

    records, failed = [], 0
    for path, found in detect_files(opened, paths, threads=threads, pictures=draw, done=done, **options):
        if isinstance(found, PartloopError):
            click.echo(f"Skipped: {found}", err=True)
            failed += 1
            continue
        record = as_record(path, found)
        if journal:
            journal.add(record)
            continue
        click.echo(json.dumps(record) if as_json else _text(path, found))
        if coco:
            records.append(record)
    if coco:
        results = map(_coco_result, journal.records() if journal else records)
        write_coco_results(results, coco, opened.categories, ids_from=numbered)
    if failed:
        raise click.ClickException(f"{failed} of {len(paths)} photos could not be read")


def _coco_result(record: dict[str, Any]) -> tuple[Path, list[Any], list[float], list[str]]:
    boxes, scores, labels = ([one[key] for one in record["detections"]] for key in ("box", "score", "label"))
    return Path(record["image"]), boxes, scores, labels


def _text(path: Path, found: "Detections") -> str:
    lines = [click.format_filename(path) + ("" if found else ": nothing found")]
    for label, score, probability, box in found:
        sure = "" if math.isnan(probability) else f"probability {probability:.0%}, "
        lines.append(f"  {label}: {sure}score {score:.2f}, at {', '.join(f'{edge:.0f}' for edge in box)}")
    return "\n".join(lines)
