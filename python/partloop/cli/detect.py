import json
import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from partloop.cli import _options

if TYPE_CHECKING:
    from partloop.detector import Detections


@click.command("detect")
@click.argument("model", type=click.Path(exists=True, dir_okay=False))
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
@_options.exact
@click.option("--threshold", type=float, help="The lowest score to report.  [default: the model's own]")
@click.option("--top", type=click.IntRange(1, 10**6), help="Each category's N best, whatever their scores.")
@_options.backbone
@_options.device
@_options.threads
def command(
    model: str,
    photos: tuple[Path, ...],
    as_json: bool,
    draw: Path | None,
    coco: Path | None,
    ids: Path | None,
    exact: bool,
    threshold: float | None,
    top: int | None,
    backbone: str | None,
    device: str,
    threads: int | None,
) -> None:
    """Find a model's objects in photos, or in folders of them."""
    from partloop.detector import load
    from partloop.detector.batch import detect_files
    from partloop.errors import PartloopError
    from partloop.files import require_writable
    from partloop.photos import find_photos

    if threshold is not None and top is not None:
        raise click.UsageError("give --threshold or --top, not both")
    if ids and not coco:
        raise click.UsageError("--ids goes with --coco")
    opened = load(model, backbone=backbone, device=device)
    paths = find_photos(photos)
    if not paths:
        raise PartloopError(f"there are no photos in {', '.join(map(str, photos))}")
    if coco:
        from partloop.formats import read_labels, write_coco_results

        require_writable(coco)
        numbered = read_labels(ids) if ids else None

    results, failed = [], 0
    options = {"threshold": threshold, "top": top, "exact": exact}
    for path, found in detect_files(opened, paths, threads=threads, pictures=draw, **options):
        if isinstance(found, PartloopError):
            click.echo(f"Skipped: {found}", err=True)
            failed += 1
            continue
        click.echo(_json_line(path, found) if as_json else _text(path, found))
        if coco:
            results.append((path, found.boxes, found.scores, found.labels))
    if coco:
        write_coco_results(results, coco, opened.categories, ids_from=numbered)
    if failed:
        raise click.ClickException(f"{failed} of {len(paths)} photos could not be read")


def _json_line(path: Path, found: "Detections") -> str:
    width, height = found.size or (None, None)
    rows = zip(
        found.labels, found.scores.tolist(), found.probabilities.tolist(), found.boxes.tolist(), strict=True
    )
    detections = [
        {
            "label": label,
            "score": round(score, 6),
            "probability": None if math.isnan(probability) else round(probability, 4),
            "box": [round(edge, 3) for edge in box],
        }
        for label, score, probability, box in rows
    ]
    return json.dumps({"image": str(path), "width": width, "height": height, "detections": detections})


def _text(path: Path, found: "Detections") -> str:
    lines = [click.format_filename(path) + ("" if found else ": nothing found")]
    for label, score, probability, box in zip(
        found.labels, found.scores, found.probabilities, found.boxes, strict=True
    ):
        sure = "" if math.isnan(probability) else f" ({probability:.0%})"
        lines.append(f"  {label} {score:.2f}{sure} at {', '.join(f'{edge:.0f}' for edge in box)}")
    return "\n".join(lines)
