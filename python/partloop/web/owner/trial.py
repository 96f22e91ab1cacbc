"""Trying the project's newest model on photos that the owner sends."""

import secrets
import threading
from pathlib import Path
from typing import Any

from partloop.detector import Model, load
from partloop.errors import PartloopError
from partloop.photos import photo_size
from partloop.project.folder import ProjectFolder
from partloop.project.uploads import Uploads

MOST_UPLOAD_BYTES = 30 * 10**6
MOST_UPLOAD_PIXELS = 64 * 10**6
LEAST_CONFIDENCE = 0.05
_MOST_BOXES, _MOST_KEPT = 300, 8


class Trial:
    """Any thread may call any method. The last few photos wait in `scratch`, until they are added."""

    def __init__(self, project: ProjectFolder, scratch: Path) -> None:
        self._project, self._scratch = project, scratch
        self._uploads = Uploads(project)
        self._loaded: tuple[int, Model] | None = None
        self._kept: dict[str, str] = {}
        self._lock = threading.Lock()

    def forget_settings(self) -> None:
        self._uploads = Uploads(self._project)

    def model_time(self) -> int:
        """When the model was written, in milliseconds; 0 if there is none."""
        path = self._project.model_path
        return path.stat().st_mtime_ns // 10**6 if path.exists() else 0

    def _model(self) -> Model:
        if not (written := self.model_time()):
            raise PartloopError("There is no model yet. Finish a round first.")
        if self._loaded is None or self._loaded[0] != written:
            self._loaded = written, load(self._project.model_path)
        return self._loaded[1]

    def detect(self, content: bytes) -> dict[str, Any]:
        """The boxes down to `LEAST_CONFIDENCE`, best first, and the model's own thresholds.

        Raises PartloopError if there is no model, or the photo cannot be read or is too large.
        """
        width, height = photo_size(content)
        if width * height > MOST_UPLOAD_PIXELS:
            raise PartloopError(
                f"{width}x{height} is over the limit of {MOST_UPLOAD_PIXELS // 10**6} megapixels."
            )
        with self._lock:
            model = self._model()
            own = dict(model.confidences)
            lowest = {name: min(value, LEAST_CONFIDENCE) for name, value in own.items()}
            found = model.detect(content, confidence=lowest, threads=1)[:_MOST_BOXES]
        boxes = [{"category": one.label, "at": one.box, "probability": one.probability} for one in found]
        return {"size": (width, height), "boxes": boxes, "confidences": own}

    def keep(self, content: bytes, name: str) -> str:
        """Returns the token by which `path` and `add` know the photo."""
        token = secrets.token_hex(8)
        (self._scratch / token).write_bytes(content)
        with self._lock:
            self._kept[token] = "".join(filter(str.isprintable, name.replace("\\", "/").split("/")[-1]))[
                -100:
            ]
            for old in list(self._kept)[:-_MOST_KEPT]:
                del self._kept[old]
                (self._scratch / old).unlink()
        return token

    def path(self, token: str) -> Path:
        if token not in self._kept:
            raise PartloopError("The server no longer has that photo. Please choose it again.")
        return self._scratch / token

    def add(self, token: str) -> str:
        """Make a kept photo one of the project's. Returns its name there."""
        content = self.path(token).read_bytes()
        return self._uploads.add(content, f"tried/{self._kept[token].strip('.') or 'photo.jpg'}")
