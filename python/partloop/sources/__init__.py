"""Where photos come from: a folder or a search service, behind one protocol."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from partloop.errors import PartloopError
from partloop.sources.base import Harvest, Photo, Rejection, Source
from partloop.sources.collector import Collector
from partloop.sources.folder import FolderSource

__all__ = ["Collector", "FolderSource", "Harvest", "Photo", "Rejection", "Source", "open_source"]


def open_source(
    spec: str,
    *,
    keywords: Sequence[str] = (),
    base: Path = Path(),
    seed: int = 0,
    contact: str = "",
    endpoint: str = "",
    licences: str = "open",
) -> Source:
    """The source that `spec` names. Checks the settings, and touches no network.

    `keywords`, `base` and `seed` concern a folder: every search term of the project, where a relative path
    starts, and the photos' order. The rest concern a service; docs/sources.md describes them.
    """
    kind, colon, path = spec.partition(":")
    kind = kind.strip().lower()
    if kind == "folder" and path:
        return FolderSource(base / Path(path).expanduser(), keywords, seed)
    if colon or kind not in ("commons", "openverse", "flickr"):
        raise PartloopError(f"the source must be commons, openverse, flickr or folder:PATH, not {spec!r}")

    from partloop.sources.service import Options

    service = getattr(import_module(f"{__name__}.{kind}"), kind.title())
    source: Source = service(Options(contact, endpoint, licences))
    return source
