from pathlib import Path

import click

from partloop.cli import _options


@click.command("train")
@click.argument("labels", type=click.Path(exists=True, path_type=Path))
@click.option(
    "-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The model."
)
@click.option("--features", type=click.Choice(["deep", "hog"]), default="deep", show_default=True)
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
    features: str,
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

    deep_only = {"--backbone": backbone, "--device": device != "cpu", "--patches": patches}
    if features == "hog" and (unused := [flag for flag, value in deep_only.items() if value]):
        raise click.UsageError(f"--features hog has no backbone, so it takes no {' or '.join(unused)}")
    check_output(output, Kind.MODEL, [labels, backbone])
    network = None
    if features == "deep":
        from partloop.backbone import open_backbone

        network = open_backbone(backbone, threads=threads, device=device)
    trainer = Trainer(
        features, backbone=network, patches=patches, context=context, seed=seed, threads=threads
    )
    given = as_labels(labels, images, purpose="train", subsets=subset)
    training = trainer.fit(given, categories, warm_start)
    report(training)
    training.model.save(output)
    click.echo(f"Wrote {output}: {', '.join(training.model.categories)}")
    if given.skipped or training.unreadable or (categories and training.skipped):
        raise SystemExit(1)
