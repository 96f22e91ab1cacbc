"""partloop check"""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from partloop.cli import _options

if TYPE_CHECKING:
    from partloop.data.findings import Finding

_LISTED = 20


@click.command()
@click.argument("labels", type=click.Path(exists=True, path_type=Path))
@_options.as_json
@click.option(
    "-o",
    "--report",
    "page",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The page of pictures.  [default: check.html]",
)
@click.option(
    "--detectors",
    type=click.IntRange(min=0),
    default=12,
    show_default=True,
    help="Look for missing and loose boxes in so many of the commonest categories.",
)
@click.option(
    "--features",
    type=click.Choice(["fast", "deep", "hog"]),
    help="The detectors' features.  [default: deep, or fast for small objects in up to 300 photos]",
)
@_options.images
@_options.subsets
@_options.backbone
@_options.seed
@_options.threads
def command(
    labels: Path,
    as_json: bool,
    page: Path | None,
    detectors: int,
    features: str | None,
    images: Path | None,
    subset: list[str] | None,
    backbone: str | None,
    seed: int,
    threads: int | None,
) -> None:
    """Find likely mistakes in labels, and propose fixes. LABELS is not changed.

    It lists missing boxes, wrong classes, loose boxes, boxes on nothing, and near copies across splits, the
    surest first. The exit status is 1 if a photo could not be read.
    """
    from dataclasses import replace

    from partloop.checking.run import check
    from partloop.data.findings import LIKELY
    from partloop.formats import as_labels
    from partloop.formats.repairs import counted
    from partloop.formats.subsets import choose_splits
    from partloop.report.findings import findings_page
    from partloop.runtime.outputs import Kind, check_output, write_output

    if features == "hog" and backbone:
        raise click.UsageError("--features hog has no backbone, so it takes no --backbone")
    page = page or _default_page(labels)
    check_output(page, Kind.PAGE, [labels, backbone])
    given = as_labels(labels, images)
    if subset:  # The chosen photos keep their splits, between which copies are sought.
        names = {photo.name for photo in choose_splits(given, None, subset)[0].photos}
        given = replace(given, photos=[photo for photo in given.photos if photo.name in names])
    result = check(given, features, backbone=backbone, detectors=detectors, seed=seed, threads=threads)
    write_output(page, Kind.PAGE, findings_page(str(labels), result.labels, result.findings, result.notes))
    for finding in result.findings if as_json else result.findings[:_LISTED]:
        click.echo(json.dumps(_record(finding)) if as_json else _line(finding))
    likely = sum(finding.probability >= LIKELY for finding in result.findings)
    summary = (
        f"{counted(likely, 'likely fault')}, and {len(result.findings) - likely} less likely. Wrote {page}"
    )
    click.echo(summary, err=as_json)
    if result.labels.skipped:
        raise SystemExit(1)


def _default_page(labels: Path) -> Path:
    """Never inside the input, even if that is the working directory."""
    folder = labels.resolve()
    inside = Path.cwd().is_relative_to(folder) and folder.name
    return folder.with_name(f"{folder.name}-check.html") if inside else Path("check.html")


def _record(finding: "Finding") -> dict[str, object]:
    return {
        "image": finding.image,
        "kind": finding.kind,
        "box": finding.box,
        "probability": round(finding.probability, 6),
        "category": finding.category,
        "fix": finding.fix and {"category": finding.fix.category, "box": finding.fix.box},
        "copy_of": finding.copy_of,
    }


def _line(finding: "Finding") -> str:
    box, kind = ", ".join(f"{value:.0f}" for value in finding.box), finding.kind.replace("_", " ")
    return f"{min(finding.probability, 0.99):4.0%}  {kind:11}  {finding.image} ({box}): {finding.advice}"
