"""Detections as JSON lines, and a file of them from which a stopped batch can resume."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from partloop.detector.detections import Detections
from partloop.detector.model import Model
from partloop.errors import PartloopError
from partloop.runtime.files import exclusively
from partloop.video import Frame

Record = dict[str, Any]
_FORMAT = 1


def as_record(path: Path, found: Detections, frame: Frame | None = None) -> Record:
    """The JSON object for a photo, or for a frame of the video at `path`."""
    width, height = found.size or (None, None)
    when = {"frame": frame.number, "seconds": round(frame.seconds, 4)} if frame else {}
    return {"image": str(path), **when, "width": width, "height": height, "detections": found.to_records()}


def full_path(path: str | Path) -> str:
    """The same text however a file's folder is spelled. A link to a file counts as a file of its own."""
    folder, name = os.path.split(path)
    return str(Path(os.path.realpath(folder), name))


class Journal:
    """Each line begins with a digest of the model and the options, so that two searches are never mixed."""

    def __init__(self, file: BinaryIO, search: str) -> None:
        self._file, self._search = file, search

    def records(self) -> Iterator[Record]:
        """Cuts off a last line that was left half written. Raises PartloopError for any other fault."""
        start = json.dumps({"search": self._search}).removesuffix("}").encode()
        self._file.seek(0)
        for number, line in enumerate(self._file, 1):
            if line[: len(start)] != start[: len(line)]:
                raise PartloopError(
                    f"{self._file.name} is not the output of this model with these options; name a new file"
                )
            if not line.endswith(b"\n"):
                self._file.truncate(self._file.tell() - len(line))
                return
            try:
                record = json.loads(line)
            except ValueError:
                raise PartloopError(f"line {number} of {self._file.name} is damaged; delete it") from None
            yield {"path": record["image"]} | record

    def done(self) -> dict[str, int]:
        """For each `full_path` in the file, the number of its first frame not yet searched; 1 for a photo."""
        done = {}
        for record in self.records():
            # The name as typed counts too, so that a folder can be moved with its journal.
            path = record["path"] if Path(record["path"]).exists() else record["image"]
            done[full_path(path)] = record.get("frame", 0) + 1
        return done

    def add(self, record: Record) -> None:
        """Appends a line, with the file's full path as `path`."""
        line = {"search": self._search, **record, "path": full_path(record["image"])}
        self._file.write(json.dumps(line).encode() + b"\n")
        self._file.flush()


@contextmanager
def open_journal(path: Path, model: Model, options: Mapping[str, Any]) -> Iterator[Journal]:
    """Opens or makes the file. Raises PartloopError if another process has it open."""
    digest = hashlib.sha256(model.core.to_bytes() + json.dumps(options, sort_keys=True).encode())
    path.parent.mkdir(parents=True, exist_ok=True)
    with exclusively(path, f"another partloop is writing {path}") as file:
        yield Journal(file, f"{_FORMAT}-{digest.hexdigest()[:12]}")
