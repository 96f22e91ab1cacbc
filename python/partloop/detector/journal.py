"""Detections as JSON lines, and a file of them that a stopped batch can go on with."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from partloop.detector.detections import Detections
from partloop.detector.model import Model
from partloop.errors import PartloopError
from partloop.runtime.files import exclusively

Record = dict[str, Any]
_FORMAT = 1


def as_record(path: Path, found: Detections) -> Record:
    width, height = found.size or (None, None)
    detections = [
        {
            "label": label,
            "score": round(score, 6),
            "probability": None if math.isnan(probability) else round(probability, 4),
            "box": [round(edge, 3) for edge in box],
        }
        for label, score, probability, box in found
    ]
    return {"image": str(path), "width": width, "height": height, "detections": detections}


class Journal:
    """Each line begins with a digest of the model and the options, so that two searches are never mixed."""

    def __init__(self, file: BinaryIO, search: str) -> None:
        self._file, self._search = file, search

    def records(self) -> Iterator[Record]:
        """Also cuts off a last line that was left half written."""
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
                yield json.loads(line)
            except ValueError:
                raise PartloopError(f"line {number} of {self._file.name} is damaged; delete it") from None

    def add(self, record: Record) -> None:
        self._file.write(json.dumps({"search": self._search} | record).encode() + b"\n")
        self._file.flush()


@contextmanager
def open_journal(path: Path, model: Model, options: Mapping[str, Any]) -> Iterator[Journal]:
    digest = hashlib.sha256(model.core.to_bytes() + json.dumps(options, sort_keys=True).encode())
    path.parent.mkdir(parents=True, exist_ok=True)
    with exclusively(path, f"another partloop is writing {path}") as file:
        yield Journal(file, f"{_FORMAT}-{digest.hexdigest()[:12]}")
