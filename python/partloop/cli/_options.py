"""Options that several commands share."""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from partloop.data.lists import split_names
from partloop.runtime.threads import limit_process

Shares = dict[str | None, float]


def _limit_threads(context: click.Context, _: click.Parameter, count: int | None) -> int | None:
    if count is not None:
        context.find_root().with_resource(limit_process(count))
    return count


def _connect(context: click.Context, _: click.Parameter, address: str | None) -> None:
    if address is not None:
        from partloop.runtime.cluster import use_cluster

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
model = click.argument("model", type=click.Path(exists=True))
LABEL_FORMATS = ["coco", "voc", "yolo", "csv", "cvat", "label-studio"]
label_format = click.option(
    "--format",
    "format_",
    type=click.Choice(LABEL_FORMATS, case_sensitive=False),
    help="The format to write.  [default: csv for .csv, cvat for .xml, or else coco]",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
seed = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Fixes the result."
)
exact = click.option("--exact", is_flag=True, help="Score every window in full.")
images = click.option(
    "--images", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Where the photos are."
)
backbone = click.option(
    "--backbone", help="The network for fast or deep features: a name, a folder or an ONNX file."
)
device = click.option(
    "--device",
    type=click.Choice(["cpu", "cuda"]),
    default="cpu",
    show_default=True,
    help="Runs the backbone.",
)


def _read_shares(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> Shares | None:
    """`P` or `NAME=P`, several with commas, as a dict in which None stands for every other category."""
    shares: Shares = {}
    for text in texts:
        with_points = re.sub(r"(?<![\d.])0,(?=\d+\s*(,|$))", "0.", text)  # A decimal comma.
        for item in split_names(with_points) or [text]:
            name, _equals, number = (part.strip() for part in item.rpartition("="))
            try:
                share = float(number[:-1]) / 100 if number.endswith("%") else float(number)
            except ValueError:
                raise click.BadParameter(f"{item!r} is neither like 0.8 nor like apple=0.8") from None
            if not 0 <= share <= 1:
                raise click.BadParameter(f"{number} does not lie between 0 and 1; write 0.8 or 80%")
            shares[name or None] = share
    return shares or None


def _shares(flag: str, help: str) -> Callable[[Any], Any]:
    return click.option(flag, metavar="P|NAME=P,...", multiple=True, callback=_read_shares, help=help)


# Their values go to `Model.with_thresholds`.
confidence = _shares(
    "--confidence", "The lowest probability of a box, for all categories or some.  [default: the model's own]"
)
precision = _shares("--precision", "The share of boxes that should be right, going by cross-validation.")


def names(flag: str, help: str, required: bool = False) -> Callable[[Any], Any]:
    """An option that takes a list: with commas, by being repeated, or both. Its value is None if absent."""

    def gather(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[str] | None:
        return [name for text in texts for name in split_names(text)] if texts else None

    return click.option(flag, multiple=True, required=required, metavar="A,B", callback=gather, help=help)


def _split_shares(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    from partloop.formats.splitting import as_shares

    try:
        shares = tuple(map(float, re.split(r"[,;/:\s]+", text.replace("%", "").strip())))
        as_shares(shares)
    except ValueError:
        raise click.BadParameter(
            "give two or three shares that add up to 100 or 1, such as 80,10,10"
        ) from None
    return shares


split = click.option(
    "--split",
    metavar="TRAIN,VAL[,TEST]",
    callback=_split_shares,
    help="Divide the photos in these shares, such as 80,10,10. Near copies stay together.",
)
ids = click.option(
    "--ids", type=click.Path(exists=True, path_type=Path), help="The labels that COCO results refer to."
)
subsets = names("--subset", "The splits to use: train, val, test or all.")
