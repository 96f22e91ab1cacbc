"""Options that several commands share."""

import logging
from pathlib import Path

import click

from partloop.threads import limit_process


def _limit_threads(context: click.Context, _: click.Parameter, count: int | None) -> int | None:
    if count is not None:
        context.find_root().with_resource(limit_process(count))
    return count


def _connect(context: click.Context, _: click.Parameter, address: str | None) -> None:
    if address is not None:
        from partloop.cluster import use_cluster

        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # It logs tracebacks of what we report.
        context.find_root().with_resource(use_cluster(address))


threads = click.option(
    "--threads",
    type=click.IntRange(min=1),
    callback=_limit_threads,
    is_eager=True,  # BLAS reads its limit when it loads, which Dask may cause.
    help="Threads to use.  [default: all that this job may use]",
)
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    callback=_connect,
    expose_value=False,
    help="Run the heavy work on this Dask scheduler's workers.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
seed = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Fixes the result."
)
exact = click.option("--exact", is_flag=True, help="Score every window in full.")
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
