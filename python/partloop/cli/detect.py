import json
import signal
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from partloop.cli import _options
from partloop.data.frames import frame_name
from partloop.runtime.progress import bars_hidden
from partloop.runtime.threads import without_blas_threads

if TYPE_CHECKING:
    from partloop.detector.batch import Result


@click.command("detect")
@_options.model
@click.argument(
    "inputs", metavar="PHOTO_OR_DIR_OR_VIDEO...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@_options.as_json
@click.option(
    "--draw",
    type=click.Path(path_type=Path),
    help="Write pictures and videos of the detections to this folder, or one video to this file.",
)
@click.option(
    "--labels", type=click.Path(path_type=Path), help="Write the detections here as labels, to be corrected."
)
@_options.label_format
@click.option("--every", type=click.IntRange(min=1), default=1, metavar="N", help="Search every Nth frame.")
@click.option(
    "--coco", type=click.Path(dir_okay=False, path_type=Path), help="Write COCO results to this file."
)
@click.option(
    "--ids", type=click.Path(exists=True, path_type=Path), help="Labels whose ids --coco should use."
)
@click.option(
    "--resume",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Add JSON lines to this file, and skip the photos and frames that it already has.",
)
@_options.confidence
@_options.precision
@_options.exact
@click.option(
    "--threshold",
    type=float,
    help="The lowest score to report. A score is a margin near 0, not a probability: try -0.3 to find more, "
    "or 0.2 to find fewer.  [default: the model's own]",
)
@click.option("--top", type=click.IntRange(1, 10**6), help="Each category's N best, whatever their scores.")
@click.option(
    "--min-size",
    type=click.FloatRange(min=0, min_open=True),
    metavar="PIXELS",
    help="The smallest box to look for, as the root of its area. A larger one is quicker.",
)
@_options.backbone
@_options.device
@_options.threads
@_options.scheduler
def command(
    model: str,
    inputs: tuple[Path, ...],
    as_json: bool,
    draw: Path | None,
    labels: Path | None,
    format_: str | None,
    every: int,
    coco: Path | None,
    ids: Path | None,
    resume: Path | None,
    confidence: _options.Shares | None,
    precision: _options.Shares | None,
    backbone: str | None,
    device: str,
    threads: int | None,
    **options: Any,
) -> None:
    """Find a model's objects in photos, videos, folders of them, or a camera (0, or /dev/video0).

    MODEL is a model file or a project.
    """
    context = click.get_current_context()
    context.with_resource(without_blas_threads())
    from partloop.detector.batch import Batch, Result, drawing_paths, find_inputs
    from partloop.detector.journal import as_record, open_journal
    from partloop.detector.model import load
    from partloop.runtime.outputs import Kind, check_output
    from partloop.video import is_camera

    if options["threshold"] is not None and options["top"] is not None:
        raise click.UsageError("give --threshold or --top, not both")
    if (confidence or precision) and (options["threshold"] is not None or options["top"] is not None):
        raise click.UsageError("--confidence and --precision cannot be combined with --threshold or --top")
    if ids and not coco:
        raise click.UsageError("--ids goes with --coco")
    if format_ and not labels:
        raise click.UsageError("--format goes with --labels")
    outputs = [path.resolve() for path in (coco, resume, labels, draw) if path]
    if len(set(outputs)) < len(outputs):
        raise click.UsageError("--coco, --resume, --labels and --draw must be different files")
    if any(map(is_camera, inputs)) and (resume or len(inputs) > 1):
        raise click.UsageError("a camera must be the only input, and cannot be resumed")
    if coco:
        from partloop.formats import as_labels, write_coco_results

        check_output(coco, Kind.RESULTS, [model, ids, *inputs])
        numbered = as_labels(ids) if ids else None
    opened = load(model, backbone=backbone, device=device)
    if confidence or precision:
        opened = opened.with_thresholds(confidence=confidence, precision=precision)
    paths = find_inputs(inputs)
    if labels:
        from partloop.detector.prelabels import Prelabels
        from partloop.formats import write_labels

        prelabels = Prelabels(paths, labels, format_)
    drawings = draw and drawing_paths(paths, draw)

    journal = resume and context.with_resource(open_journal(resume, opened, options | {"every": every}))
    done = journal.done() if journal else {}
    if done:
        click.echo(f"{resume} already has {len(done)} photos or videos", err=True)
    batch = Batch(opened, options, threads, every, drawings or {}, done)
    if is_camera(paths[0]):
        _finish_on_interrupt(context, batch.stop.set)

    records, failed = [], 0
    for result in batch.run(paths):
        if not isinstance(result, Result):
            with bars_hidden():
                click.echo(f"Skipped: {result}", err=True)
            failed += 1
            continue
        record = as_record(*result)
        if labels and result.frame:
            prelabels.save_frame(result.path, result.frame)
        if journal:
            journal.add(record)
            continue
        with bars_hidden():
            click.echo(json.dumps(record) if as_json else _text(result))
        if coco or labels:
            records.append(record)

    def all_records() -> Iterable[dict[str, Any]]:
        return journal.records() if journal else records

    if coco:
        write_coco_results(map(_coco_result, all_records()), coco, opened.class_names, ids_from=numbered)
    if labels and failed < len(paths):
        write_labels(prelabels.labels(all_records(), opened.class_names), labels, format_)
    if draw and failed < len(paths) and not as_json:
        click.echo(f"Drew the boxes in {draw}", err=True)
    if failed:
        raise click.ClickException(f"{failed} of {len(paths)} photos or videos could not be read")


def _finish_on_interrupt(context: click.Context, finish: Callable[[], None]) -> None:
    """A camera has no end, so the first Ctrl-C finishes the outputs. A second one aborts."""

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        finish()

    usual = signal.signal(signal.SIGINT, handle)
    context.call_on_close(lambda: signal.signal(signal.SIGINT, usual))


def _coco_result(record: dict[str, Any]) -> tuple[Path, list[Any], list[float], list[str]]:
    boxes, labels = ([one[key] for one in record["detections"]] for key in ("box", "label"))
    # Other tools take a score to be a probability. An imported model has only margins.
    scores = [one["score" if one["probability"] is None else "probability"] for one in record["detections"]]
    name = frame_name(record["image"], record["frame"]) if "frame" in record else record["image"]
    return Path(name), boxes, scores, labels


def _text(result: "Result") -> str:
    path, found, frame = result
    title = click.format_filename(path) + (f", frame {frame.number} ({frame.seconds:.2f} s)" if frame else "")
    return "\n  ".join([title, *found.describe()]) if found else f"{title}: nothing found"
