import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from partloop.cli import _options

if TYPE_CHECKING:
    from partloop.detector import Evaluation, Model


@click.command("evaluate")
@_options.model
@click.argument("labels", type=click.Path(exists=True, path_type=Path))
@_options.as_json
@_options.confidence
@_options.precision
@click.option(
    "--report",
    metavar="FILE.html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a page with the curves, the confusions and the worst mistakes.",
)
@_options.exact
@_options.images
@_options.subsets
@_options.backbone
@_options.device
@_options.threads
def command(
    model: str,
    labels: Path,
    as_json: bool,
    confidence: _options.Shares | None,
    precision: _options.Shares | None,
    report: Path | None,
    exact: bool,
    images: Path | None,
    subset: list[str] | None,
    backbone: str | None,
    device: str,
    threads: int | None,
) -> None:
    """Score a model against true boxes. MODEL is a model file or a project's folder."""
    from partloop.detector import evaluate, load
    from partloop.formats import as_labels
    from partloop.runtime.outputs import Kind, check_output, write_output

    if report:
        check_output(report, Kind.PAGE, [model, labels])
    opened = load(model, backbone=backbone, device=device)
    opened = opened.with_thresholds(confidence=confidence, precision=precision)
    truth = as_labels(labels, images, purpose="test", subsets=subset)
    result = evaluate(opened, truth, threads=threads, exact=exact)
    click.echo(_json(result) if as_json else _table(result))
    for name, reason in result.unscored.items():
        click.echo(f"{name} is not scored: {reason}", err=True)
    if report:
        write_output(report, Kind.PAGE, _page(Path(model).resolve().name, opened, labels, result))
        click.echo(f"Report: {report}", err=True)
    if truth.skipped or result.unreadable:
        raise SystemExit(1)


def _page(title: str, model: "Model", labels: Path, result: "Evaluation") -> bytes:
    from partloop.detector.analysis import analyse
    from partloop.report import evaluation_page

    analysis = analyse(result)
    facts = {
        "Labels": labels.resolve().name,
        "Photos": f"{analysis.photos:,}",
        "Objects": f"{sum(one.objects for one in analysis.categories.values()):,}",
        "Features": model.features,
    }
    confidences = [model.confidences[name] for name in result.categories if model.category(name).slope]
    if confidences:
        facts["Thresholds"] = " to ".join(dict.fromkeys(f"{end(confidences):.0%}" for end in (min, max)))
    return evaluation_page(title, facts, analysis, result.unscored)


def _json(result: "Evaluation") -> str:
    categories = {name: asdict(scores) for name, scores in result.categories.items()}
    return json.dumps({"mean": asdict(result.mean), "categories": categories, "unscored": result.unscored})


def _table(result: "Evaluation") -> str:
    rows = [*result.categories.items(), ("mean", result.mean)]
    width = max(len(name) for name, _ in rows)
    lines = [f"{'':{width}}  precision  recall      F     AP   AP50   AP75  paper's F"]
    lines += [
        f"{name:{width}}  {row.precision:9.3f}  {row.recall:6.3f}  {row.f:.3f}  "
        f"{row.ap:.3f}  {row.ap50:.3f}  {row.ap75:.3f}  {row.paper.f:9.3f}"
        for name, row in rows
    ]
    return "\n".join(lines)
