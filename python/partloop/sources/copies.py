"""Recognising a photo that the project already has, or that is in its test set.

Equal content is proof. A perceptual hash only finds candidates: a download that looks like a known photo is
taken for a copy, but a user's own photo is first compared with the candidate pixel by pixel.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from multiprocessing.pool import ThreadPool
from pathlib import Path

from partloop.duplicates import DuplicateIndex, differ_in_a_spot, fingerprint
from partloop.photos import PhotoError, read_photo
from partloop.runtime.progress import progress
from partloop.sources.base import Photo
from partloop.sources.clean import clean

log = logging.getLogger(__name__)

_MOST_COMPARED = 3
_COMPARED_SIDE = 1280


class KnownPhotos:
    """The photos in `folder`. `local` says that new photos are the user's own."""

    def __init__(self, photos: Iterable[Photo], folder: Path, local: bool) -> None:
        self._folder, self._local = folder, local
        self.by_file: dict[str, Photo] = {}
        self._index: DuplicateIndex[Photo] = DuplicateIndex(spots_matter=local)
        for photo in photos:
            self.add(photo)

    def add(self, photo: Photo) -> None:
        self.by_file.setdefault(photo.file, photo)
        self._index.add(photo.fingerprint, photo)

    def find(self, photo: Photo, path: Path) -> Photo | None:
        """The known photo of which `photo`, whose file lies at `path`, is a copy."""
        if photo.file in self.by_file:
            return self.by_file[photo.file]
        alike = self._index.find_all(photo.fingerprint)[:_MOST_COMPARED]
        return next(
            (one for one in alike if not self._local or _is_copy(path, self._folder / one.file)), None
        )


class HeldOutPhotos:
    """The test photos. One that cannot be read is skipped with a warning."""

    def __init__(self, paths: Iterable[Path], threads: int) -> None:
        self._paths = list(paths)
        self._index: DuplicateIndex[Path] = DuplicateIndex(spots_matter=False, exhaustive=True)
        with ThreadPool(threads) as pool:
            marks = pool.imap(_fingerprint_or_none, self._paths)
            shown = progress(marks, title="Reading the test photos", total=len(self._paths))
            for mark, path in zip(shown, self._paths, strict=True):
                if mark:
                    self._index.add(mark, path)

    def find(self, photo: Photo, path: Path, local: bool) -> Path | None:
        """The test photo of which `photo`, whose file lies at `path`, is a copy."""
        alike = self._index.find_all(photo.fingerprint)[:_MOST_COMPARED]
        if not alike:
            return None
        copies = (one for one in alike if not local or _is_copy(path, one))
        return next(copies, None) or self._by_file.get(photo.file)

    @cached_property
    def _by_file(self) -> dict[str, Path]:
        """Needed only among frames so alike that the closest thumbnails may be the wrong ones."""
        files = {}
        for path in self._paths:
            with suppress(OSError, PhotoError):
                files[clean(path.read_bytes()).file] = path
        return files


def _is_copy(first: Path, second: Path) -> bool:
    try:
        return not differ_in_a_spot(*(read_photo(path, at_least=_COMPARED_SIDE) for path in (first, second)))
    except PhotoError:
        return False


def _fingerprint_or_none(path: Path) -> str | None:
    try:
        return fingerprint(read_photo(path, at_least=256))
    except PhotoError as error:
        log.warning("Skipped a test photo: %s", error)
        return None
