"""Options that several commands share."""

import click

threads = click.option(
    "--threads", type=click.IntRange(min=1), help="Threads to use.  [default: all that this job may use]"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
seed = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Fixes the result.")


def names(text: str) -> list[str]:
    """The items of a comma-separated option."""
    return [name.strip() for name in text.split(",") if name.strip()]
