"""From search results to usable photos on disk."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from partloop.files import write_atomically
from partloop.photos import PhotoError, read_photo
from partloop.sources.base import Harvest, Photo, Rejection, Source, Unusable
from partloop.sources.clean import clean
from partloop.sources.cursor import Cursor
from partloop.sources.duplicates import DuplicateIndex, fingerprint


class Collector:
    def __init__(
        self,
        source: Source,
        folder: Path,
        *,
        known: Iterable[Photo] = (),
        test_photos: Iterable[Path] = (),
        threads: int | None = None,
    ) -> None:
        self._source, self._folder = source, folder
        self._index: DuplicateIndex[Photo | Path] = DuplicateIndex()
        for path in test_photos:
            self._index.add(fingerprint(read_photo(path)), path)
        for photo in known:
            self._index.add(photo.fingerprint, photo)

    def collect(self, terms: Sequence[str], count: int, cursor: str | None = None) -> Harvest:
        state = Cursor.parse(cursor)
        hits = state.advance(self._source.search, terms)
        photos: list[Photo] = []
        rejections = []
        self._folder.mkdir(parents=True, exist_ok=True)
        while batch := list(islice(hits, count - len(photos))):
            for hit in batch:
                try:
                    cleaned = clean(self._source.fetch(hit).content)
                except (Unusable, PhotoError) as error:
                    rejections.append(Rejection(hit.name, str(error)))
                    continue
                mark = fingerprint(cleaned.pixels)
                photo = self._index.find(mark)
                if photo is None:
                    file = hashlib.sha256(cleaned.content).hexdigest()[:32] + cleaned.suffix
                    height, width, _ = cleaned.pixels.shape
                    photo = Photo(file, hit.name, width, height, mark, hit.credit)
                    write_atomically(self._folder / file, cleaned.content)
                    self._index.add(mark, photo)
                if isinstance(photo, Path):
                    rejections.append(Rejection(hit.name, f"a copy of the test photo {photo.name}"))
                elif photo.file in state.files:
                    rejections.append(Rejection(hit.name, f"a duplicate of {photo.name}"))
                else:
                    state.files.add(photo.file)
                    photos.append(photo)
        return Harvest(photos, rejections, count - len(photos), str(state))
