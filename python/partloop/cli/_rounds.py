"""How the commands name a project and print its rounds."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from partloop.project.history import CategoryResult, Round

project_folder = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))


def describe(result: "CategoryResult", paper: bool) -> str:
    """The leading scores: the paper's if they are wanted or are all that was measured."""
    if result.unscored:
        return "no detector yet" if result.unscored == "no detector" else result.unscored
    if paper or (scores := result.scores) is None:
        old = result.paper
        return f"the paper's F {old.f:.3f} (precision {old.precision:.3f}, recall {old.recall:.3f})"
    return (
        f"F {scores.f:.3f} (precision {scores.precision:.3f}, recall {scores.recall:.3f}),"
        f" AP {scores.ap:.3f}, AP50 {scores.ap50:.3f}, AP75 {scores.ap75:.3f}"
    )


def print_round(done: "Round", paper: bool = False, title: str = "") -> None:
    basis = " on the test set" if done.measured_by == "test set" else " estimated by cross-validation"
    if done.model_labelled:
        basis += " against model-labelled photos"
    scores = describe(done, paper) + ("" if done.unscored else basis)
    money = f", ${done.spent:.2f}" if done.spent else ""
    counts = f"{done.answers} answers, {done.positives} positives{money}"
    click.echo(f"{title or f'Round {done.round}'}: {scores} ({counts})")
