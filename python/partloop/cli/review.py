"""partloop review"""

from pathlib import Path

import click

from partloop.cli._page import with_page
from partloop.cli._rounds import project_folder


@click.command()
@project_folder
@click.option("--count", type=click.IntRange(min=1), default=30, show_default=True, help="Labels to look at.")
def command(folder: Path, count: int) -> None:
    """Confirm or correct labels in a browser. Your answer outranks the crowd's.

    Likely faults come first, as `partloop check` finds them; then the crowd's doubts, then your own labels.
    """
    from partloop.loop.project import Project

    with Project(folder) as project, with_page(project, wanted=True) as attend:
        offered, answered, has_news = attend(lambda _: project.review(count), 0)
    if not offered:
        click.echo("No label is in doubt, and you have given none of your own.")
    elif not answered:
        click.echo("You answered nothing, so the labels are as they were.")
    elif has_news:
        click.echo(f"You settled {answered} of {offered} labels. `partloop run {folder}` trains on them.")
    else:
        click.echo(f"You confirmed {answered} of {offered} labels, and changed none.")
