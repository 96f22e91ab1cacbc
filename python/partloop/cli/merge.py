"""partloop merge"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from partloop.consensus import Consensus
    from partloop.data.labels import Labels

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("source", metavar="ANSWERS", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-o", "--output", type=_FILE, required=True, help="The label CSV to write.")
@click.option(
    "--method",
    type=click.Choice(["auto", "paper", "majority", "mean-shift"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="auto learns a model of each worker; the rest treat all alike.",
)
@click.option("--workers", "scores", type=_FILE, help="Also write each worker's score to this CSV.")
@click.option("--trust", multiple=True, metavar="WORKER", help="Take this worker's answers as the truth.")
@click.option(
    "--min-tasks",
    type=click.IntRange(min=0),
    default=0,
    help="Leave out workers with fewer answers. The paper's experts have 10.",
)
def command(
    source: Path, output: Path, method: str, scores: Path | None, trust: tuple[str, ...], min_tasks: int
) -> None:
    """Merge several workers' boxes into one label a photo.

    ANSWERS is a CSV with the columns image, worker, x1, y1, x2, y2 and perhaps category, in which an empty
    box means "no object"; or MTurk batch results; or a Label Studio export.
    """
    import gc

    from partloop.consensus.merging import merge_table
    from partloop.errors import PartloopError
    from partloop.formats import csv_bytes, format_for, read_answers, write_labels
    from partloop.runtime.outputs import Kind, check_output, write_output

    if scores and scores.resolve() == output.resolve():
        raise PartloopError("--output and --workers must be different files")
    format_for(output, "csv")
    check_output(output, Kind.LABELS, [source])
    if scores:
        check_output(scores, Kind.WORKERS, [source])
    # Answers are millions of small objects with no cycles, which the collector would scan again and again.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    answers = read_answers(source)
    consensus = merge_table(answers, method, trust, min_tasks)
    count, images = len(answers), len({answer.image for answer in answers})
    sizes = {answer.image: answer.size for answer in answers if answer.size}
    del answers  # Writing reuses their memory.
    labels = _labels(consensus, sizes)
    write_labels(labels, output, "csv")
    if scores:
        ranked = sorted(consensus.workers.items(), key=lambda item: -item[1].score)
        rows = ([name, str(w.tasks), f"{w.score:.3f}", str(int(w.careless))] for name, w in ranked)
        write_output(scores, Kind.WORKERS, csv_bytes([["worker", "tasks", "score", "careless"], *rows]))

    boxes = sum(len(verdict.objects) for verdict in consensus.verdicts.values())
    careless = sum(worker.careless for worker in consensus.workers.values())
    click.echo(
        f"Wrote {output}: photos {len(labels.photos)}, boxes {boxes}, from answers {count}, "
        f"workers {len(consensus.workers)}" + (f" ({careless} careless)" if careless else "")
    )
    if unlabelled := images - len(labels.photos):
        click.echo(
            f"Photos left out, since no worker with {min_tasks} answers saw them: {unlabelled}", err=True
        )


def _labels(consensus: "Consensus", sizes: dict[str, tuple[int, int]]) -> "Labels":
    from partloop.data.labels import LabelledPhoto, Labels

    photos: dict[str, LabelledPhoto] = {}
    for (image, category), verdict in consensus.verdicts.items():
        if image not in photos:
            photos[image] = LabelledPhoto(image, None, *sizes.get(image, (None, None)))
        photo = photos[image]
        photo.annotations += verdict.objects + verdict.disputed
        sure = verdict.completeness if verdict.objects else 1 - verdict.presence
        photo.checked = {**(photo.checked or {}), category: sure}
    return Labels(list(dict.fromkeys(category for _, category in consensus.verdicts)), list(photos.values()))
