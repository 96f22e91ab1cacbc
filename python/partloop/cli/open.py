"""partloop open"""

import signal
import threading
from pathlib import Path

import click

from partloop.cli import _options


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--host", metavar="ADDRESS", help="Where to listen; 0.0.0.0 lets your phone in.  [default: the project's]"
)
@click.option("--port", type=click.IntRange(1, 65535), help="[default: the one that was used last]")
@_options.threads
def command(folder: Path, host: str | None, port: int | None, threads: int | None) -> None:
    """Open your page for the project in DIR, or for making one there. Ctrl-C closes it.

    On it you start and pause rounds, label, look through the photos, and try the detector.
    """
    from partloop.loop.background import BackgroundRun
    from partloop.web.owner.address import AlreadyOpen
    from partloop.web.owner.site import OwnerSite
    from partloop.web.server import open_in_browser

    listening = {name: value for name, value in (("host", host), ("port", port)) if value}
    with OwnerSite(folder, listening) as site:
        site.runner = run = BackgroundRun(folder, threads, site.hosting)
        try:
            site.listen()
        except AlreadyOpen as other:
            click.echo(f"Another partloop already serves your page: {other.link}", err=True)
            open_in_browser(other.link)
            return
        try:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            site.announce()
            threading.Event().wait()
        except KeyboardInterrupt:
            run.pause()
            run.wait()
            click.echo("\nClosed. Every answer so far is saved.", err=True)
