"""How the commands name a project and print its rounds."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from partloop.loop.history import Round

project_folder = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))


def print_round(done: "Round") -> None:
    basis = "on the test set" if done.measured_by == "test set" else "estimated by cross-validation"
    money = f", ${done.spent:.2f}" if done.spent else ""
    scores = f"F {done.f:.3f}, AP {done.ap50:.3f} {basis}" if done.trained else "no detector yet"
    click.echo(f"Round {done.round}: {scores} ({done.answers} answers, {done.positives} positives{money})")
