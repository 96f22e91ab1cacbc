"""Where photos come from: a folder or a search service, behind one protocol."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from partloop.errors import PartloopError
from partloop.sources.base import Harvest, Hit, Photo, Rejection, Source
from partloop.sources.collector import Collector
from partloop.sources.contact import check_contact, contact_question
from partloop.sources.folder import FolderSource

__all__ = [
    "Collector",
    "FolderSource",
    "Harvest",
    "Hit",
    "Photo",
    "Rejection",
    "Source",
    "check_contact",
    "contact_question",
    "open_source",
]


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

    Args:
        spec: `commons`, `openverse`, `flickr` or `folder:PATH`.
        keywords: For a folder: every search term of the project.
        base: For a folder: where a relative path starts.
        seed: For a folder: fixes the photos' order.
        contact: For a service: the user's e-mail address or web page, sent in the User-Agent.
        endpoint: For a service: another address for its API.
        licences: For a service: `open`, `noncommercial` or `any`.

    Raises:
        PartloopError: A setting is not valid, the folder has no photos, or Flickr's keys are not set.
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
