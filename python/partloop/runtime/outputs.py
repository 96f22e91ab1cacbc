"""Writing a file that the user names, without losing what was there.

A model is known by its first bytes. Other kinds have no place for a mark, so a hidden file beside them lists
what partloop wrote.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from pathlib import Path

from partloop.errors import PartloopError
from partloop.photos import content_hash
from partloop.runtime.files import is_stream, require_writable, write_named

LIST_NAME = ".partloop-files"
EXPORT_NAME = ".partloop-export"
KEPT_NAME = ".partloop-kept"
PICTURE_MARK = b"Drawn by partloop"
_VERSION = 1
_KEPT = "KEPT"
Location = str | os.PathLike[str]


class Kind(Enum):
    """The names are stored in the hidden file, and the values are for messages."""

    LABELS = "labels"
    RESULTS = "COCO results"
    WORKERS = "workers' scores"
    BACKBONE = "a backbone"
    MODEL = "a detector"
    CONTEXT = "a context model"
    PICTURE = "a picture of detections"


def refuse_inputs(out: Path, inputs: Iterable[Location | None]) -> None:
    if out.exists() and any(given and Path(given).exists() and out.samefile(given) for given in inputs):
        raise PartloopError(f"{out} is an input, which this would overwrite; choose another name")


def check_output(out: Path, kind: Kind, inputs: Iterable[Location | None] = ()) -> None:
    """Call this before the work. Only partloop's own, unedited file of the same kind may be replaced."""
    if is_stream(out):
        return
    refuse_inputs(out, inputs)
    if objection := _objection(out, kind):
        raise PartloopError(f"will not overwrite {out}: {objection}. Choose another name, or delete it first")
    require_writable(out.resolve() if out.is_symlink() else out)


def write_output(out: Path, kind: Kind, content: bytes) -> None:
    """For the kinds that the hidden file lists."""
    if is_stream(out):
        write_named(out, content)
        return
    digest = hashlib.sha256(content).hexdigest()
    if out.is_file() and content_hash(out) == digest:
        return
    check_output(out, kind)
    # Listing it first lets an interrupted command be run again.
    _add_entry(out, kind.name, digest)
    write_named(out, content)


def keep(path: Path) -> None:
    """A project reads this file or folder, so it is no longer a mere output to replace."""
    with suppress(OSError):  # In a folder that cannot be written, nothing can replace it.
        for folder in (path.resolve(), *path.resolve().parents[:2]):
            if (folder / EXPORT_NAME).is_file():
                (folder / KEPT_NAME).touch()
        if path.is_file() and (entries := _entries(path)):
            digest = content_hash(path)
            if entries.get(digest) != _KEPT:
                _add_entry(path, _KEPT, digest)


def _objection(path: Path, kind: Kind) -> str:
    if path.is_dir():
        return "it is a folder"
    if not path.exists() or path.stat().st_size == 0:
        return ""
    found = _marked_kind(path)
    if found is None and (entries := _entries(path)):
        name = entries.get(content_hash(path))
        if name == _KEPT:
            return "a project has read labels or answers from it"
        if name is None:
            return "it has been edited since partloop wrote it"
        found = Kind.__members__.get(name)
    if found is None:
        return f"it exists, and is not {kind.value} that partloop wrote"
    return "" if found is kind else f"it holds {found.value}, not {kind.value}"


def _marked_kind(path: Path) -> Kind | None:
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"PARTLOOP"):
        return Kind.MODEL
    if start.startswith(b"PK") and b"header.npy" in start:
        return Kind.CONTEXT
    return Kind.PICTURE if start.startswith(b"\xff\xd8") and PICTURE_MARK in start else None


def _entries(path: Path) -> dict[str, str]:
    """The kind of each content that was written under this name, by its hash."""
    path = path.resolve()
    entries: dict[str, str] = {}
    for listing in sorted(path.parent.glob(f"{LIST_NAME}-*")):
        with suppress(OSError), listing.open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError):  # A damaged line vouches for nothing.
                    version, name, kind, digest = json.loads(line)
                    if (version, name) == (_VERSION, path.name) and entries.get(digest) != _KEPT:
                        entries[str(digest)] = str(kind)
    return entries


def _add_entry(path: Path, kind: str, digest: str) -> None:
    """Each user appends to a list of their own, since another's may not be writable."""
    path = path.resolve()
    with path.with_name(f"{LIST_NAME}-{os.getuid()}").open("a") as file:
        file.write(json.dumps([_VERSION, path.name, kind, digest]) + "\n")
