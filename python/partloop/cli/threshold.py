from pathlib import Path

import click

from partloop.cli import _options


@click.command("threshold")
@_options.model
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Save the model here.")
@_options.confidence
@_options.precision
def command(
    model: str, output: Path | None, confidence: _options.Shares | None, precision: _options.Shares | None
) -> None:
    """Show a model's thresholds, or save it with others.

    Precision and recall are those of the training photos, each judged by a model that did not see it.
    """
    from partloop.detector import load
    from partloop.runtime.outputs import Kind, check_output

    if output:
        check_output(output, Kind.MODEL)
    changed = load(model).with_thresholds(confidence=confidence, precision=precision)
    width = max(map(len, changed.categories))
    click.echo(f"{'':{width}}  confidence   score  precision  recall")
    for category in changed.core.categories:
        likely = f"{category.probability(category.threshold):.3f}" if category.slope else "-"
        above = [point for point in category.validation.curve if point[0] >= category.threshold]
        held_out = f"{above[-1][1]:9.3f}  {above[-1][2]:6.3f}" if above else f"{'-':>9}  {'-':>6}"
        click.echo(f"{category.name:{width}}  {likely:>10}  {category.threshold:6.2f}  {held_out}")
    if output:
        changed.save(output)
        click.echo(f"Wrote {output}")
    elif confidence or precision:
        click.echo("Nothing was saved; name a file with -o", err=True)
