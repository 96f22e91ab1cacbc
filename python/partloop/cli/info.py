import json

import click

from partloop.cli import _options
from partloop.cli._model_text import describe


@click.command("info")
@_options.model
@_options.as_json
def command(model: str, as_json: bool) -> None:
    """Describe a model: its categories, thresholds, sizes, training set, scores and network.

    MODEL is a model file or a project.
    """
    from partloop.detector import load

    info = load(model).info()
    click.echo(json.dumps(info) if as_json else "\n".join(describe(info)))
