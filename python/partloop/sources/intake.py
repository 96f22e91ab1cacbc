"""Fetching and cleaning one hit, in a way that survives a crash."""

import hashlib
import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from partloop.duplicates import fingerprint
from partloop.photos import PhotoError
from partloop.runtime.files import write_atomically
from partloop.sources.base import Hit, Photo, Source, Unusable
from partloop.sources.clean import clean
from partloop.sources.placeholders import placeholder_reason

_LONGEST_DOWNLOAD = 1280


@dataclass(frozen=True, slots=True)
class Arrival:
    photo: Photo
    redirected: bool


class Intake:
    """Photos wait here, with receipts, until they are judged. After a crash none is downloaded again."""

    def __init__(self, source: Source, folder: Path) -> None:
        self._source, self._folder = source, folder
        self._waiting = folder / ".incoming-1"  # The number is the version of the receipts.

    def receive(self, hit: Hit) -> Arrival | Unusable:
        try:
            file, width, height, mark, redirected = self._earlier(hit) or self._fetch(hit)
        except Unusable as error:
            return type(error)(str(error))  # Without the traceback, which holds on to the photo.
        return Arrival(Photo(file, hit.name, width, height, mark, hit.credit, hit.location), redirected)

    def keep(self, photo: Photo) -> None:
        if not (self._folder / photo.file).exists():
            (self._waiting / photo.file).replace(self._folder / photo.file)

    def clear(self) -> None:
        shutil.rmtree(self._waiting, ignore_errors=True)

    def _receipt(self, hit: Hit) -> Path:
        return self._waiting / f"{_digest(hit.name.encode())}.json"

    def _earlier(self, hit: Hit) -> tuple[str, int, int, str, bool] | None:
        with suppress(FileNotFoundError):
            file, *facts = json.loads(self._receipt(hit).read_bytes())
            if (self._waiting / file).exists() or (self._folder / file).exists():
                return (file, *facts)
        return None

    def _fetch(self, hit: Hit) -> tuple[str, int, int, str, bool]:
        if hit.objection:
            raise Unusable(hit.objection)
        remote = self._source.remote
        fetched = self._source.fetch(hit)
        try:
            cleaned = clean(fetched.content, _LONGEST_DOWNLOAD if remote else None)
        except PhotoError as error:
            raise Unusable(str(error)) from error
        if remote and (reason := placeholder_reason(cleaned.pixels, hit.location, fetched.redirected_to)):
            raise Unusable(reason)
        file = _digest(cleaned.content) + cleaned.suffix
        height, width, _ = cleaned.pixels.shape
        facts = file, width, height, fingerprint(cleaned.pixels), bool(fetched.redirected_to)
        self._waiting.mkdir(parents=True, exist_ok=True)
        write_atomically(self._waiting / file, cleaned.content)
        if remote:
            write_atomically(self._receipt(hit), json.dumps(facts).encode())
        return facts


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
