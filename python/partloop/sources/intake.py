"""Fetching and cleaning one hit, in a way that survives a crash."""

import hashlib
import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from partloop.duplicates import fingerprint
from partloop.photos import PhotoError, is_web_photo
from partloop.runtime.files import write_atomically
from partloop.sources.base import Fetched, Fetcher, Hit, Photo, Unreachable, Unusable
from partloop.sources.clean import Cleaned, clean
from partloop.sources.placeholders import placeholder_reason

_LONGEST_DOWNLOAD = 1280
_Receipt = tuple[str, int, int, str, bool]
"""The file's name, width, height and fingerprint, and whether its link was redirected."""


@dataclass(frozen=True, slots=True)
class Arrival:
    photo: Photo
    redirected: bool
    path: Path
    """Where its file lies until it is kept."""


class Intake:
    """Photos wait here, with receipts, until they are judged. After a crash none is downloaded again."""

    def __init__(self, source: Fetcher, folder: Path) -> None:
        self._source, self._folder = source, folder
        # The number is the version of the receipts.
        self._waiting = folder / (".incoming-1" if source.remote else ".incoming-files")

    def receive(self, hit: Hit) -> Arrival | Unusable:
        try:
            file, width, height, mark, redirected = self._earlier(hit) or self._fetch(hit)
        except Unreachable as error:
            if error.asked:
                self._write(self._record(hit, "failures"), b"x" * (self.failures(hit) + 1))
            return error
        except Unusable as error:
            return Unusable(str(error))  # Without the traceback, which holds on to the photo.
        photo = Photo(file, hit.name, width, height, mark, hit.credit, hit.location)
        waiting = self._waiting / file
        return Arrival(photo, redirected, waiting if waiting.exists() else self._folder / file)

    def failures(self, hit: Hit) -> int:
        """How often it was unreachable since the last `clear`, in earlier processes too."""
        with suppress(FileNotFoundError):
            return self._record(hit, "failures").stat().st_size
        return 0

    def keep(self, arrival: Arrival) -> None:
        with suppress(FileNotFoundError):  # An equal file in the same batch has been moved already.
            arrival.path.replace(self._folder / arrival.photo.file)

    def restore(self, hit: Hit, file: str) -> bool:
        """Writes `file` again, if the hit still has that content. Raises Unusable."""
        cleaned = self._clean(self._source.fetch(hit))
        if cleaned.file == file:
            self._write(self._folder / file, cleaned.content)
        return cleaned.file == file

    def clear(self) -> None:
        shutil.rmtree(self._waiting, ignore_errors=True)

    def _record(self, hit: Hit, kind: str) -> Path:
        return self._waiting / f"{hashlib.sha256(hit.name.encode()).hexdigest()[:32]}.{kind}"

    def _earlier(self, hit: Hit) -> _Receipt | None:
        with suppress(FileNotFoundError, ValueError):
            file, *facts = json.loads(self._record(hit, "json").read_bytes())
            if (self._waiting / file).exists() or (self._folder / file).exists():
                return (file, *facts)
        return None

    def _fetch(self, hit: Hit) -> _Receipt:
        if hit.objection:
            raise Unusable(hit.objection)
        remote = self._source.remote
        fetched = self._source.fetch(hit)
        cleaned = self._clean(fetched)
        if remote and (reason := placeholder_reason(cleaned.pixels, hit.location, fetched.redirected_to)):
            raise Unusable(reason)
        height, width, _ = cleaned.pixels.shape
        receipt = cleaned.file, width, height, fingerprint(cleaned.pixels), bool(fetched.redirected_to)
        self._write(self._waiting / receipt[0], cleaned.content)
        if remote:
            self._write(self._record(hit, "json"), json.dumps(receipt).encode())
        return receipt

    def _clean(self, fetched: Fetched) -> Cleaned:
        # Strangers' files never reach the TIFF, HEIC, AVIF or BMP decoders.
        if self._source.remote and not is_web_photo(fetched.content):
            raise Unusable("cannot read the download: it is not a JPEG, PNG, WebP or GIF")
        try:
            return clean(fetched.content, _LONGEST_DOWNLOAD if self._source.remote else None)
        except PhotoError as error:
            raise Unusable(str(error)) from error

    @staticmethod
    def _write(path: Path, content: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
