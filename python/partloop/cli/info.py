import json
from pathlib import Path

import click

from partloop.cli import _options
from partloop.cli._model_text import AGREEMENT, describe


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
    if Path(model).is_dir() and _has_model_labels(Path(model)):
        click.echo(AGREEMENT, err=as_json)


def _has_model_labels(folder: Path) -> bool:
    """A model's file does not record who made its labels, but its project does."""
    from partloop.project.database import was_scored_on_model_labels
    from partloop.project.folder import STORE_FILE

    return was_scored_on_model_labels(folder / STORE_FILE)
