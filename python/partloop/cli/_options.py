"""Options that several commands share."""

from pathlib import Path

import click

threads = click.option(
    "--threads", type=click.IntRange(min=1), help="Threads to use.  [default: all that this job may use]"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
seed = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Fixes the result."
)
exact = click.option("--exact", is_flag=True, help="Score every window in full, at every scale.")
images = click.option(
    "--images", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Where the photos are."
)
backbone = click.option("--backbone", help="The network for deep features: a name, a folder or an ONNX file.")
device = click.option(
    "--device",
    type=click.Choice(["cpu", "cuda"]),
    default="cpu",
    show_default=True,
    help="Runs the backbone.",
)


def names(text: str) -> list[str]:
    """The items of a comma-separated option."""
    return [name.strip() for name in text.split(",") if name.strip()]
