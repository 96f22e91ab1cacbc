import json
from dataclasses import asdict
from pathlib import Path

import click

from partloop.cli import _options


@click.command("evaluate")
@_options.model
@click.argument("labels", type=click.Path(exists=True, path_type=Path))
@_options.as_json
@_options.exact
@_options.images
@_options.backbone
@_options.device
@_options.threads
def command(
    model: str,
    labels: Path,
    as_json: bool,
    exact: bool,
    images: Path | None,
    backbone: str | None,
    device: str,
    threads: int | None,
) -> None:
    """Score a model against true boxes. MODEL is a model file or a project's folder."""
    from partloop.detector import evaluate, load
    from partloop.formats import as_labels

    opened = load(model, backbone=backbone, device=device)
    truth = as_labels(labels, images)
    result = evaluate(opened, truth, threads=threads, exact=exact)
    if as_json:
        categories = {name: asdict(scores) for name, scores in result.categories.items()}
        click.echo(json.dumps({"mean": asdict(result.mean), "categories": categories}))
    else:
        rows = [*result.categories.items(), ("mean", result.mean)]
        width = max(len(name) for name, _ in rows)
        click.echo(f"{'':{width}}   AP50  precision  recall      F")
        for name, row in rows:
            click.echo(
                f"{name:{width}}  {row.ap50:.3f}  {row.precision:9.3f}  {row.recall:6.3f}  {row.f:.3f}"
            )
    if truth.skipped or result.unreadable:
        raise SystemExit(1)
