"""Writing a file that the user names, without losing what was there.

A file is replaced only by another of its kind, and only if partloop wrote it. Models and pictures are known
by their first bytes. Other kinds have no place for a mark, so a hidden list beside them holds their hashes.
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
from partloop.runtime.files import PathLike, is_stream, require_writable, write_named

LIST_NAME = ".partloop-files"
EXPORT_NAME = ".partloop-export"
PICTURE_MARK = b"Drawn by partloop"
PAGE_MARK = b"<!doctype html>\n<!-- Written by partloop -->"
ONNX_PRODUCER = "partloop"
_VERSION = 1


class Kind(Enum):
    """The names are stored in the hidden list, and the values are for messages."""

    LABELS = "labels"
    RESULTS = "COCO results"
    WORKERS = "workers' scores"
    BACKBONE = "a backbone"
    MODEL = "a detector"
    ONNX = "a detector in ONNX"
    CONTEXT = "a context model"
    PICTURE = "a picture of detections"
    PAGE = "a report"


def refuse_inputs(out: Path, inputs: Iterable[PathLike | None]) -> None:
    """Raises PartloopError if `out` is one of `inputs`."""
    if out.exists() and any(given and Path(given).exists() and out.samefile(given) for given in inputs):
        raise PartloopError(f"{out} is an input, which this would overwrite; choose another name")


def check_output(out: Path, kind: Kind, inputs: Iterable[PathLike | None] = ()) -> None:
    """Raises PartloopError if `out` may not be written, and makes its folder. Call it before long work."""
    if is_stream(out):
        return
    refuse_inputs(out, inputs)
    if objection := _objection(out, kind):
        raise PartloopError(f"will not overwrite {out}: {objection}. Choose another name, or delete it first")
    require_writable(out)


def write_output(out: Path, kind: Kind, content: bytes) -> None:
    """Writes the whole file or none of it, if `check_output` allows."""
    digest = hashlib.sha256(content).hexdigest()
    if not is_stream(out):
        if out.is_file() and content_hash(out) == digest:
            return
        check_output(out, kind)
        release(out)
        if _marked_kind(content) is None:
            # Listed first, so that an interrupted command can be run again. Each user has a list of their
            # own, since another's may not be writable.
            with out.resolve().with_name(f"{LIST_NAME}-{os.getuid()}").open("a") as file:
                file.write(json.dumps([_VERSION, out.resolve().name, kind.name, digest]) + "\n")
    write_named(out, content)


def keep(path: Path) -> None:
    """Protects a file that a project reads, or the export that holds it, even if partloop wrote it."""
    path = path.resolve()
    exports = [folder for folder in (path, *path.parents[:3]) if (folder / EXPORT_NAME).is_file()]
    with suppress(OSError):  # A read-only home folder must not stop the project.
        for output in exports or ([path] if _listed(path) else []):
            _marker(output).parent.mkdir(parents=True, exist_ok=True)
            _marker(output).touch()


def is_kept(path: Path) -> bool:
    """Whether `keep` has protected this path."""
    return _marker(path).exists()


def release(path: Path) -> None:
    """Undoes `keep`, for a new output in the place of a deleted one."""
    with suppress(OSError):
        _marker(path).unlink()


def _marker(path: Path) -> Path:
    """It lies in the user's own folder, so that reading a file writes nothing beside it."""
    from platformdirs import user_state_path

    return user_state_path("partloop") / "inputs" / hashlib.sha256(bytes(path.resolve())).hexdigest()


def _objection(path: Path, kind: Kind) -> str:
    if path.is_dir():
        return "it is a folder"
    if not path.exists() or path.stat().st_size == 0:
        return ""
    with path.open("rb") as file:
        found = _marked_kind(file.read(64))
    if found is None and (listed := _listed(path)):
        if (name := listed.get(content_hash(path))) is None:
            return "it has been edited since partloop wrote it"
        if is_kept(path) or name not in Kind.__members__:
            return "a project has read labels or answers from it"
        found = Kind[name]
    if found is None:
        return f"it exists, and is not {kind.value} that partloop wrote"
    return "" if found is kind else f"it holds {found.value}, not {kind.value}"


def _marked_kind(content: bytes) -> Kind | None:
    start = content[:64]
    if start.startswith(b"PARTLOOP"):
        return Kind.MODEL
    if start.startswith(b"PK") and b"header.npy" in start:
        return Kind.CONTEXT
    if start.startswith(b"\x08") and start[4:].startswith(ONNX_PRODUCER.encode()):  # After the IR version.
        return Kind.ONNX
    if start.startswith(PAGE_MARK):
        return Kind.PAGE
    return Kind.PICTURE if start.startswith(b"\xff\xd8") and PICTURE_MARK in start else None


def _listed(path: Path) -> dict[str, str]:
    """The kind of each content that was written under this name, by its hash."""
    path, kinds = path.resolve(), {}
    for listing in sorted(path.parent.glob(f"{LIST_NAME}-*")):
        with suppress(OSError), listing.open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError):  # A damaged line lists nothing.
                    version, name, kind, digest = json.loads(line)
                    if (version, name) == (_VERSION, path.name):
                        kinds[str(digest)] = str(kind)
    return kinds
