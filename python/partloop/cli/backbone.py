"""partloop backbone"""

from pathlib import Path

import click


@click.group("backbone")
def command() -> None:
    """Fetch or export the network behind deep features."""


@command.command()
@click.argument("name", required=False)
@click.option(
    "--to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also copy it into this folder, for PARTLOOP_BACKBONE on another machine.",
)
def fetch(name: str | None, folder: Path | None) -> None:
    """Download a backbone, for nodes with no network. NAME is facebook/dinov2-small unless given."""
    from partloop.backbone.catalogue import DEFAULT_BACKBONE, WEIGHTS_FILE, fetch_weights
    from partloop.runtime.files import require_writable
    from partloop.runtime.outputs import Kind, write_output

    if folder is not None:
        require_writable(folder / WEIGHTS_FILE)
    weights = fetch_weights(name or DEFAULT_BACKBONE)
    if folder is not None:
        write_output(folder / WEIGHTS_FILE, Kind.BACKBONE, weights.read_bytes())
    click.echo(folder or weights.parent)


@command.command()
@click.argument("name", required=False)
@click.option(
    "-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The ONNX file."
)
def export(name: str | None, output: Path) -> None:
    """Write a backbone as one ONNX file, with its preprocessing inside.

    NAME is a backbone's name or folder; facebook/dinov2-small unless given.
    """
    from partloop.backbone import open_backbone
    from partloop.runtime.outputs import Kind, check_output, write_output

    check_output(output, Kind.BACKBONE, [name])
    write_output(output, Kind.BACKBONE, open_backbone(name).export())
    click.echo(output)
