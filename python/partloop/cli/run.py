"""partloop run"""

import shlex
from functools import partial
from pathlib import Path

import click

from partloop.cli import _options
from partloop.cli._page import with_page
from partloop.cli._rounds import print_round, project_folder


@click.command()
@project_folder
@click.option(
    "--rounds",
    type=click.IntRange(min=0),
    help="Stop when this many are done in all.  [default: the project's rounds]",
)
@click.option(
    "--keep-open", is_flag=True, help="Then keep the link up, for late answers and completion codes."
)
@_options.threads
@_options.scheduler
def command(folder: Path, rounds: int | None, keep_open: bool, threads: int | None) -> None:
    """Find photos, ask for boxes and train, round by round. It is always safe to stop and to repeat."""
    from partloop.loop.project import Project
    from partloop.project.folder import REPORT_FILE

    with Project(folder) as project, with_page(project, wanted=keep_open) as attend:
        show = partial(print_round, paper=project.settings.preset == "paper")
        try:
            reason = attend(lambda last: project.run(last, threads=threads, on_round=show), rounds)
        except KeyboardInterrupt:
            again = (
                f"partloop run {shlex.quote(str(folder))}{'' if rounds is None else f' --rounds {rounds}'}"
            )
            click.echo(f"\nStopped. Every answer so far is saved; `{again}` goes on from here.", err=True)
            raise SystemExit(1) from None
        done = len(project.status().rounds)
        click.echo(f"Stopped: {reason}." if reason else f"Rounds done: {done}. For more, raise --rounds.")
        if project.model_path.exists():
            click.echo(f"Model: {folder / project.model_path.name}")
        if done:
            click.echo(f"Report: {folder / REPORT_FILE}")
        if keep_open:
            attend(lambda _: project.keep_open(), done)
