"""Where photos come from: a folder or a search service, behind one protocol."""

from collections.abc import Sequence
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
    if spec.startswith("folder:"):
        return FolderSource(base / Path(spec.removeprefix("folder:")).expanduser(), keywords, seed)
    raise PartloopError(f"the source must be commons, openverse, flickr or folder:PATH, not {spec!r}")
