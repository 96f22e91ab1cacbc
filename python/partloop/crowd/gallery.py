"""Photos as workers see them: upright, of a bounded size, and with no name or metadata to tell them apart."""

import hmac
import io
import os
import secrets
from functools import lru_cache
from pathlib import Path
from typing import Any

from PIL import Image

from partloop.crowd.tasks import Brief, Desk, Task
from partloop.photos import photo_size, read_photo

_LONGEST_SIDE = 1600


def shown_size(size: tuple[int, int]) -> tuple[int, int]:
    scale = min(1.0, _LONGEST_SIDE / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


@lru_cache(maxsize=128)
def shown_jpeg(path: Path) -> bytes:
    photo = Image.fromarray(read_photo(path, at_least=_LONGEST_SIDE))
    content = io.BytesIO()
    photo.resize(shown_size(photo_size(path))).save(content, "JPEG", quality=88)
    return content.getvalue()


class Tokens:
    """Unguessable names that stay the same from run to run, so that open pages outlive a restart."""

    def __init__(self, desk: Desk) -> None:
        self._key = desk.kept("server").get("key")
        if self._key is None:
            self._key = secrets.token_hex(32)
            desk.keep("server", "key", self._key)

    def __call__(self, *parts: str) -> str:
        return hmac.new(str(self._key).encode(), ascii(parts).encode(), "sha256").hexdigest()[:32]


class Gallery:
    """Describes tasks for the page. Only the photos that it has described can be fetched."""

    def __init__(self, folder: Path, tokens: Tokens) -> None:
        self._folder = folder
        self._tokens = tokens
        self._paths: dict[str, Path] = {}

    def path(self, token: str) -> Path | None:
        return self._paths.get(token)

    def publish(self, path: Path) -> str:
        token = self._tokens("photo", os.path.relpath(path, self._folder))
        self._paths[token] = path
        return token

    def task(self, task: Task, ticket: str) -> dict[str, Any]:
        return {
            "ticket": ticket,
            "category": task.category,
            "photo": self.publish(task.path),
            "size": task.size,
        }

    def brief(self, brief: Brief) -> dict[str, Any]:
        examples = [
            {"photo": self.publish(example.path), "size": photo_size(example.path), "boxes": example.boxes}
            for example in brief.examples
        ]
        return {"description": brief.description, "examples": examples}
