"""partloop backbone"""

from pathlib import Path

import click


@click.group("backbone")
def command() -> None:
    """Fetch or export the pretrained networks."""


@command.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="Also google/owlvit-base-patch32 (613 MB), for --crowd model and for searching a folder by name.",
)
@click.option(
    "--to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also copy them into this folder, for PARTLOOP_BACKBONE on another machine.",
)
def fetch(names: tuple[str, ...], everything: bool, folder: Path | None) -> None:
    """Download networks, for nodes with no network. With no NAME, those behind deep and fast features."""
    from partloop.backbone import open_vocabulary
    from partloop.backbone.catalogue import DEFAULT_BACKBONE, FAST_BACKBONE, WEIGHTS_FILE, fetch_weights
    from partloop.photos import content_hash
    from partloop.runtime.files import require_writable
    from partloop.runtime.outputs import Kind, write_output

    if folder is not None:
        require_writable(folder / WEIGHTS_FILE)
    wanted = [*(names or (DEFAULT_BACKBONE, FAST_BACKBONE)), *[open_vocabulary.NAME] * everything]
    for name in dict.fromkeys(wanted):
        is_backbone = name != open_vocabulary.NAME
        files = (
            [fetch_weights(name)]
            if is_backbone
            else [*map(open_vocabulary.OWL_VIT.fetch, open_vocabulary.FILES)]
        )
        if folder is None:
            click.echo(files[0].parent)
            continue
        # The first backbone lies at the top, so that the folder also serves as --backbone.
        top = folder / WEIGHTS_FILE
        at_top = is_backbone and (not top.exists() or content_hash(top) == content_hash(files[0]))
        for file in files:
            write_output((folder if at_top else folder / name) / file.name, Kind.BACKBONE, file.read_bytes())
    if folder is not None:
        click.echo(folder)


@command.command()
@click.argument("name", required=False)
@click.option(
    "-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The ONNX file."
)
@click.option(
    "--model", type=click.Path(exists=True), help="A model or a project, whose own backbone to write."
)
def export(name: str | None, output: Path, model: str | None) -> None:
    """Write a backbone as one ONNX file, with its preprocessing inside.

    NAME is a backbone's name or folder; facebook/dinov2-small unless it or --model is given.
    """
    from partloop.backbone import open_backbone
    from partloop.detector import load
    from partloop.runtime.outputs import Kind, check_output, write_output

    check_output(output, Kind.BACKBONE, [name, model])
    backbone = open_backbone(name) if model is None else load(model, backbone=name).backbone
    write_output(output, Kind.BACKBONE, backbone.export())
    click.echo(output)
