"""Tasks as the page gets them. Photos are upright, of a bounded size, and carry no name or metadata."""

import hmac
import io
import os
import secrets
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from PIL import Image

from partloop.crowd.protocols import CrowdStore
from partloop.data.boxes import Box
from partloop.data.labels import Key
from partloop.data.tasks import Instructions, PhotoFile, Response, Task
from partloop.photos import photo_size, read_photo

LONGEST_SIDE = 1600
TILE_SIDE = 480


def shown_size(size: Sequence[int], longest: int = LONGEST_SIDE) -> tuple[int, int]:
    scale = min(1.0, longest / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


@lru_cache(maxsize=256)
def shown_jpeg(path: Path, longest: int = LONGEST_SIDE) -> bytes:
    photo = Image.fromarray(read_photo(path, at_least=longest))
    content = io.BytesIO()
    photo.resize(shown_size(photo_size(path), longest)).save(content, "JPEG", quality=88)
    return content.getvalue()


class Tokens:
    """Unguessable names that stay the same from run to run, so that open pages outlive a restart."""

    def __init__(self, store: CrowdStore) -> None:
        key = store.server_value("key")
        if key is None:
            store.save_server_value("key", key := secrets.token_hex(32))
        self._key = key.encode()

    def __call__(self, *parts: str) -> str:
        return hmac.new(self._key, ascii(parts).encode(), "sha256").hexdigest()[:32]


class Gallery:
    """Describes tasks for the page. Only the photos that it has published can be fetched."""

    def __init__(self, folder: Path, store: CrowdStore, tokens: Tokens) -> None:
        self._folder = folder
        self._store = store
        self._tokens = tokens
        self._published: dict[str, tuple[str, PhotoFile]] = {}
        self._paths: dict[str, Path] = {}

    def path(self, token: str) -> Path | None:
        return self._paths.get(token)

    def publish(self, image: str) -> dict[str, Any]:
        """Make a photo fetchable. Returns its token and size."""
        if image not in self._published:
            file = self._store.photo_file(image)
            token = self._tokens("photo", os.path.relpath(file.path, self._folder))
            self._paths[token], self._published[image] = file.path, (token, file)
        token, file = self._published[image]
        return {"photo": token, "size": file.size}

    def size(self, image: str) -> tuple[int, int]:
        self.publish(image)
        return self._published[image][1].size

    def task(
        self,
        task: Task,
        token: str,
        suggestions: Mapping[Key, tuple[Box, ...]] | None = None,
        history: Sequence[Response] = (),
    ) -> dict[str, Any]:
        """`history` is what this worker has already sent for the task."""
        questions = task.questions
        described: dict[str, Any] = {
            "id": token,
            "kind": task.kind.value,
            "categories": list(dict.fromkeys(question.category for question in questions)),
            "revision": len(history),
        }
        if history and not history[-1].is_skip:
            boxes = [] if task.kind.is_sheet else [(one.category, one.boxes) for one in history[-1].answers]
            described["earlier"] = {"boxes": _labelled(boxes), "tapped": history[-1].tapped}
        if task.kind.is_sheet:
            tiles = [
                self.publish(tile[0].image)
                | {"boxes": _labelled([(one.category, one.boxes) for one in tile])}
                for tile in task.tiles
            ]
            return described | {"tiles": tiles}
        return described | {
            **self.publish(questions[0].image),
            "stored": _labelled([(one.category, one.boxes) for one in questions]),
            "suggested": _labelled(
                [(one.category, (suggestions or {}).get(one.key, ())) for one in questions]
            ),
        }

    def instructions(self, told: Instructions) -> dict[str, Any]:
        examples = [self.publish(example.image) | {"boxes": example.boxes} for example in told.examples]
        return {"description": told.description, "examples": examples}


def _labelled(boxes: Sequence[tuple[str, Sequence[Box]]]) -> list[dict[str, Any]]:
    return [{"category": category, "at": box} for category, own in boxes for box in own]
