import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from partloop.cli import _options
from partloop.cli._model_text import AGREEMENT, describe

if TYPE_CHECKING:
    from partloop.data.labels import Labels
    from partloop.detector import Training

log = logging.getLogger(__name__)


@click.command("train")
@click.argument("labels", type=click.Path(exists=True, path_type=Path))
@click.option(
    "-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The model."
)
@click.option(
    "--features",
    type=click.Choice(["fast", "deep", "hog"], case_sensitive=False),
    help="[default: fast, or deep with another --backbone]",
)
@click.option(
    "--unlabelled",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of more photos, which a deep model labels for this one.",
)
@_options.names("--categories", "What to train.  [default: all that have boxes]")
@_options.images
@_options.subsets
@_options.backbone
@_options.device
@click.option(
    "--patches",
    type=click.IntRange(16, 16384),
    help="The backbone's resolution.  [default: to suit the boxes]",
)
@click.option("--warm-start", type=click.Path(exists=True), help="A model of similar labels.")
@click.option(
    "--context/--no-context",
    default=True,
    help="Rescore detections by one another, if that helps.  [default: context]",
)
@_options.seed
@_options.threads
@_options.scheduler
def command(
    labels: Path,
    output: Path,
    features: str | None,
    unlabelled: Path | None,
    categories: list[str] | None,
    images: Path | None,
    subset: list[str] | None,
    backbone: str | None,
    device: str,
    patches: int | None,
    warm_start: str | None,
    context: bool,
    seed: int,
    threads: int | None,
) -> None:
    """Train a detector on labelled photos."""
    from partloop.detector.training import report
    from partloop.formats import as_labels
    from partloop.runtime.outputs import Kind, check_output
    from partloop.training import Trainer
    from partloop.training.teaching import photos_not_in

    deep_only = {"--backbone": backbone, "--device": device != "cpu", "--patches": patches}
    if features == "hog" and (unused := [flag for flag, value in deep_only.items() if value]):
        raise click.UsageError(f"--features hog has no backbone, so it takes no {' or '.join(unused)}")
    check_output(output, Kind.MODEL, [labels, backbone])
    network = None
    if features != "hog":
        from partloop.backbone import FAST_BACKBONE, open_backbone

        default = None if features == "deep" else FAST_BACKBONE
        network = open_backbone(backbone or default, threads=threads, device=device)
    trainer = Trainer(
        features, backbone=network, patches=patches, context=context, seed=seed, threads=threads
    )
    everything = as_labels(labels, images)
    given = as_labels(everything, purpose="train", subsets=subset)
    others = None if unlabelled is None else photos_not_in(everything, unlabelled)
    training = trainer.fit(given, categories, warm_start, unlabelled=others)
    report(training)
    training.model.save(output)
    click.echo(f"Wrote {output}: {', '.join(training.model.categories)}")
    caveats = [AGREEMENT] if any(photo.model_labelled for photo in given.photos) else []
    log.info("\n".join([*describe(training.model.info()), *caveats, "", *_cost(training, given)]))
    if given.skipped or training.unreadable or (categories and training.skipped):
        raise SystemExit(1)


def _cost(training: "Training", labels: "Labels") -> list[str]:
    """The time that a middling photo takes, and what would shorten it."""
    from partloop.detector.resolution import RESOLUTIONS, choose_patches
    from partloop.photos import read_photo

    model = training.model
    photos = [photo for photo in labels.photos if photo.name in training.held_out and photo.path]
    middle = sorted(photos, key=lambda photo: (photo.width or 0) * (photo.height or 0))[len(photos) // 2]
    assert middle.path
    pixels = read_photo(middle.path)
    for _ in range(2):  # The first call loads the network.
        start = time.thread_time()
        model.detect(pixels, threads=1)
    milliseconds = 1000 * (time.thread_time() - start)
    lines = [f"A {pixels.shape[1]}x{pixels.shape[0]} photo takes {milliseconds:.0f} ms on one thread."]
    if model.features != "hog" and model.patches > (lowest := RESOLUTIONS[model.features][0]):
        needs = {name: choose_patches(photos, [name], 0, model.features) for name in model.categories}
        if small := [name for name, patches in needs.items() if patches == model.patches]:
            lines.append(
                f"The small boxes of {', '.join(small)} raised the resolution from {lowest:,} patches. "
                f"--patches {lowest} is about {model.patches / lowest:.0f} times as quick, "
                "and misses more of them."
            )
    return lines
