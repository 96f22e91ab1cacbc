"""partloop init"""

import sys
from pathlib import Path
from typing import Any

import click

from partloop.cli import _options


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@_options.names("--categories", "What to find.", required=True)
@click.option("--source", metavar="WHERE", help="commons (the default), openverse, flickr or folder:PATH.")
@click.option(
    "--crowd",
    metavar="WHO",
    help="me (the default), web, mturk, label-studio, model, replay:ANSWERS or simulated:LABELS.",
)
@click.option("--suggest", is_flag=True, default=None, help="Have OWL-ViT (613 MB) suggest your first boxes.")
@click.option("--ranking", metavar="auto|name|examples|none", help="How an unsorted folder is searched.")
@click.option("--test", metavar="LABELS", help="Labelled photos to score each round on.")
@click.option("--examples", type=click.Path(exists=True, path_type=Path), help="A few trusted boxes.")
@click.option(
    "--features",
    metavar="fast|deep|hog",
    help="fast (the default) is real time; deep learns more from few labels; hog needs no download.",
)
@click.option("--backbone", metavar="NAME", help="Another network, or an ONNX file, for deep features.")
@click.option("--strategy", metavar="auto|random|near|far", help="Which photos to ask about.")
@click.option("--consensus", metavar="auto|paper|majority|mean-shift", help="How answers are merged.")
@click.option("--preset", metavar="paper", help="Osawa and Yanai's loop. Other options override parts of it.")
@_options.names("--background", "Keywords whose photos serve only as negatives.")
@click.option("--contact", metavar="ADDRESS", help="Your e-mail address or URL, for the photo service.")
@click.option("--budget", metavar="DOLLARS", help="A hard cap, fees included.")
@click.option("--max-answers", type=int, help="A cap on each category's answers.")
@click.option("--first", type=int, help="Photos taken for a category in the first round.")
@click.option("--candidates", type=int, help="Photos taken for a category in each later round.")
@click.option("--seed", type=int, help="Fixes every random choice.")
def command(folder: Path, examples: Path | None, **settings: Any) -> None:
    """Start a project in DIR. Its partloop.toml lists every setting."""
    from partloop.loop.project import Project
    from partloop.runtime.project_files import SETTINGS_FILE

    if not settings["contact"] and sys.stdin.isatty() and sys.stdout.isatty():
        settings["contact"] = _ask_for_contact(settings["source"] or "commons") or None
    with Project.create(folder, examples=examples, **settings) as project:
        categories = project.settings.categories
        click.echo(f"Categories ({len(categories)}): {', '.join(categories)}")
        click.echo(f"Wrote {folder / SETTINGS_FILE}. Next, in a browser: partloop open {folder}")
        click.echo(f"Or in this terminal: partloop run {folder}")


def _ask_for_contact(source: str) -> str:
    from partloop.errors import PartloopError
    from partloop.sources import check_contact, contact_question

    while question := contact_question(source):
        try:
            return check_contact(click.prompt(question, default="", show_default=False))
        except PartloopError as error:
            click.echo(error, err=True)
    return ""
