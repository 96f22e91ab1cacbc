import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from partloop.cli import _options

if TYPE_CHECKING:
    from partloop.context.model import ContextModel
    from partloop.data.labels import Labels
    from partloop.formats.subsets import Purpose

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_labels = click.argument("labels", type=click.Path(exists=True, path_type=Path))
_vectors = click.option(
    "--vectors", type=_FILE, help="A word2vec or GloVe file. Without one, words take a 470 MB text encoder."
)


def _opening_options(function: Any) -> Any:
    """The options that `_open` takes."""
    return _options.images(_options.subsets(_options.backbone(_options.device(_options.threads(function)))))


def _open(
    model: Path,
    labels: Path,
    purpose: "Purpose | None",
    images: Path | None,
    subset: list[str] | None,
    **network: Any,
) -> "tuple[ContextModel, Labels]":
    from partloop.context import load
    from partloop.formats import as_labels

    return load(model, **network), as_labels(labels, images, purpose=purpose, subsets=subset)


@click.group("context")
def command() -> None:
    """Name given boxes by their appearance and by what occurs with them."""


@command.command()
@_labels
@click.option(
    "-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The model."
)
@click.option(
    "--pairwise",
    type=click.Choice(["words", "one-hot", "none"]),
    help="What the pairwise term knows of a class.  [default: words with --vectors, or else one-hot]",
)
@_vectors
@click.option("--preset", type=click.Choice(["paper"]), help="The paper's network and update.")
@click.option(
    "--samples", type=click.IntRange(0, 1000), help="With the preset; 0 sums over all classes.  [default: 10]"
)
@click.option("--aliases", type=_FILE, help="A table of labels to merge; see `partloop context aliases`.")
@click.option("--classes", type=click.IntRange(min=2), help="Keep only so many of the commonest classes.")
@click.option(
    "--patches",
    type=click.IntRange(16, 16384),
    default=256,
    show_default=True,
    help="The backbone's resolution.",
)
@_options.images
@_options.subsets
@_options.backbone
@_options.device
@_options.seed
@_options.threads
def train(
    labels: Path,
    output: Path,
    pairwise: str | None,
    vectors: Path | None,
    preset: str | None,
    samples: int | None,
    aliases: Path | None,
    classes: int | None,
    patches: int,
    images: Path | None,
    subset: list[str] | None,
    backbone: str | None,
    device: str,
    seed: int,
    threads: int | None,
) -> None:
    """Train on labelled boxes, in COCO, Visual Genome or any other format that partloop reads."""
    from partloop import context
    from partloop.backbone import FeatureCache, open_backbone
    from partloop.formats import as_labels
    from partloop.runtime.outputs import Kind, check_output

    check_output(output, Kind.CONTEXT, [labels, vectors, aliases, backbone])
    given = as_labels(labels, images, purpose="train", subsets=subset)
    model = context.train(
        given,
        pairwise,
        paper=preset == "paper",
        samples=samples,
        vectors=vectors,
        aliases=context.read_aliases(aliases) if aliases else None,
        most_classes=classes,
        patches=patches,
        cache=FeatureCache(open_backbone(backbone, threads=threads, device=device)),
        seed=seed,
    )
    model.save(output)
    click.echo(f"Wrote {output}: {len(model.classes)} classes")
    if given.skipped:
        raise SystemExit(1)


@command.command()
@click.argument("model", type=_FILE)
@_labels
@_options.as_json
@_opening_options
def evaluate(model: Path, labels: Path, as_json: bool, **options: Any) -> None:
    """Give the share of boxes that a model names rightly."""
    opened, truth = _open(model, labels, "test", **options)
    result = opened.evaluate(truth)
    if as_json:
        click.echo(json.dumps(asdict(result)))
    else:
        click.echo(f"Accuracy {result.accuracy:.3f}; without context {result.accuracy_without_context:.3f}")
    if truth.skipped:
        raise SystemExit(1)


@command.command()
@click.argument("model", type=_FILE)
@_labels
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="The new labels.")
@_options.label_format
@_opening_options
def classify(model: Path, labels: Path, output: Path, format_: str | None, **options: Any) -> None:
    """Give each box of LABELS its likeliest class, whatever it is called now, and write the result."""
    from partloop.formats import check_destination, write_labels
    from partloop.formats.repairs import counted
    from partloop.runtime.outputs import refuse_inputs

    refuse_inputs(output, [labels, model])
    format_ = check_destination(output, format_)
    opened, given = _open(model, labels, None, **options)
    named = opened.relabel(given)
    skipped = set(write_labels(named, output, format_))
    boxes = sum(
        not item.ignore for one in named.photos if one.name not in skipped for item in one.annotations
    )
    click.echo(f"Wrote {output}: named {counted(boxes, 'box')}")
    if skipped or named.skipped:
        raise SystemExit(1)


@command.command("aliases")
@_labels
@_vectors
def suggest(labels: Path, vectors: Path | None) -> None:
    """Suggest labels to merge, as a table to review and then give to `train --aliases`."""
    from partloop.context.aliases import as_table, suggest_aliases
    from partloop.formats import as_labels

    click.echo(as_table(suggest_aliases(as_labels(labels), vectors)), nl=False)
