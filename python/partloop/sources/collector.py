"""From search terms to new, usable photos on disk."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from multiprocessing.pool import ThreadPool
from pathlib import Path

from partloop.errors import PartloopError
from partloop.runtime.progress import progress
from partloop.runtime.threads import thread_count
from partloop.sources.base import Harvest, Hit, Page, Photo, Rejection, Source, Unreachable, Unusable
from partloop.sources.copies import HeldOutPhotos, KnownPhotos
from partloop.sources.cursor import Cursor, Search
from partloop.sources.folder import FolderSource, LocalFiles, file_stamp
from partloop.sources.intake import Arrival, Intake

log = logging.getLogger(__name__)

_OUTAGE = 6
"""This many unreachable photos in a row mean that the service is down."""
_MOST_FAILURES = 2
"""A hit that failed this often is tried only once the searches run out, so that it blocks no other."""
_SHARED_TARGET = "a placeholder: several links are redirected to it"


@dataclass(slots=True)
class _Gathered:
    """One call's findings so far."""

    cursor: Cursor
    seen_before: frozenset[str]
    kept: dict[str, tuple[Hit, Photo]] = field(default_factory=dict)
    rejections: list[Rejection] = field(default_factory=list)
    failures: list[Unreachable] = field(default_factory=list)
    failures_in_a_row: int = 0


class Collector:
    """Fills a folder from a source. One serves all of a project's categories, from one thread at a time.

    Args:
        source: Where to search.
        folder: Where photos are kept, each under the hash of its content.
        known: The photos that earlier calls gave.
        test_photos: Files of which no copy is ever kept.
        threads: How many local photos to read at once.
    """

    def __init__(
        self,
        source: Source,
        folder: Path,
        *,
        known: Iterable[Photo] = (),
        test_photos: Iterable[Path] = (),
        threads: int | None = None,
    ) -> None:
        self._source, self._intake = source, Intake(source, folder)
        self._folder = folder
        self._local_intake = Intake(LocalFiles(), folder)
        self._threads = thread_count(threads)
        self._last_pages: dict[str, tuple[str | None, Page]] = {}
        self._redirects: dict[str, set[str]] = {}
        self._known = KnownPhotos(known, folder, local=not source.remote)
        self._tests = HeldOutPhotos(test_photos, self._threads)

    def collect(
        self, terms: Sequence[str], count: int, cursor: str | None = None, ranked: list[Hit] | None = None
    ) -> Harvest:
        """Up to `count` photos that this category has not had, taking from each term in turn.

        A copy of a photo that only other categories have comes back as that same `Photo`. A hit that the
        service cannot deliver now stays in the harvest's cursor, and a later call tries it again.
        `ranked` hits of the source take the place of its search results.

        Raises:
            PartloopError: The service is down or asks for a long pause. The same call can be repeated, also
                after a crash.
        """
        position = Cursor.parse(cursor, type(self._source).__name__)
        found = _Gathered(position, frozenset(position.seen))
        new = self._hits(position, terms, self._search if ranked is None else lambda *_: Page(ranked))
        with progress(range(count), title=f"Finding {', '.join(terms)}") as bar:
            for hits, last_resort in ((new, False), (_stuck_hits(position), True)):
                for hit, outcome in self._receive(hits, found, count):
                    self._judge(found, hit, outcome, last_resort)
                    bar.update(len(found.kept) - bar.n)
                pauses = (failure for failure in found.failures if failure.own_host and failure.throttled)
                if len(found.kept) < count and not last_resort and (pause := next(pauses, None)):
                    raise _outage(pause)
        if found.failures:
            log.warning("%d photos will be tried again later (%s).", len(found.failures), found.failures[0])
        photos = [photo for _, photo in found.kept.values()]
        self._intake.clear()
        return Harvest(photos, found.rejections, count - len(photos), str(position))

    def add(self, hit: Hit) -> Photo | Rejection:
        """Keeps the file at `hit.location`, which the user labelled, whatever the source is.

        Returns a known photo only if its content is equal. Rejects what cannot be read, and test photos.
        """
        outcome = self._local_intake.receive(hit)
        try:
            if isinstance(outcome, Unusable):
                return Rejection(hit.name, str(outcome))
            if test_photo := self._tests.find(outcome.photo, outcome.path, local=True):
                return Rejection(hit.name, f"a copy of the test photo {test_photo.name}")
            self._local_intake.keep(outcome)
            self._known.add(outcome.photo)
            return self._known.by_file[outcome.photo.file]
        finally:
            self._local_intake.clear()

    def test_copy(self, photo: Photo) -> Path | None:
        """The test photo of which a photo that was kept earlier is a copy."""
        local = Path(photo.location).is_absolute() if photo.location else not self._source.remote
        return self._tests.find(photo, self._folder / photo.file, local)

    def restore(self, photo: Photo) -> bool:
        """Fetches a lost or damaged file again, and says whether it is back. Only equal content will do."""
        places = [photo.location]
        if isinstance(self._source, FolderSource):
            places.append(str(self._source.root / photo.name))
        for place in filter(None, places):
            intake = self._local_intake if Path(place).is_absolute() else self._intake
            with suppress(Unusable):
                if intake.restore(Hit(photo.name, place), photo.file):
                    return True
        return False

    def _hits(self, cursor: Cursor, terms: Sequence[str], search: Search) -> Iterator[Hit]:
        """The postponed hits, then new ones. Those that keep failing are left in the cursor."""
        again = [hit for hit, failures in cursor.postponed.values() if failures < _MOST_FAILURES]
        for hit in chain(again, cursor.advance(search, terms, None if self._source.remote else file_stamp)):
            # A call that raised returned no cursor, so its failures were counted on disk.
            if (failures := self._intake.failures(hit)) >= _MOST_FAILURES:
                cursor.postponed[hit.name] = hit, failures
            else:
                yield hit

    def _receive(
        self, hits: Iterator[Hit], found: _Gathered, count: int
    ) -> Iterator[tuple[Hit, Arrival | Unusable]]:
        """Fetches as many as are still wanted, and yields them in the search's order."""
        # Unlike an executor's threads, this pool's do not hold up Ctrl-C while they wait for a service.
        with ThreadPool(self._source.parallel or self._threads) as pool:
            while batch := list(islice(hits, count - len(found.kept))):
                yield from zip(batch, pool.imap(self._intake.receive, batch), strict=True)

    def _search(self, term: str, token: str | None) -> Page:
        """Saves a service the call for the page at which the last round stopped."""
        last = self._last_pages.get(term)
        if not (last and last[0] == token and last[1].hits and self._source.remote):
            last = self._last_pages[term] = token, self._source.search(term, token)
        return last[1]

    def _judge(self, found: _Gathered, hit: Hit, outcome: Arrival | Unusable, last_resort: bool) -> None:
        _, failures = found.cursor.postponed.pop(hit.name, (hit, 0))
        if isinstance(outcome, Unreachable):
            found.cursor.postponed[hit.name] = hit, failures + outcome.asked
            found.failures.append(outcome)
            found.failures_in_a_row += outcome.own_host and not last_resort
            if found.failures_in_a_row == _OUTAGE and not last_resort:
                raise _outage(outcome)
            return
        if isinstance(outcome, Arrival):
            found.failures_in_a_row = 0
        if reason := self._admit(found, hit, outcome) if isinstance(outcome, Arrival) else outcome:
            found.rejections.append(Rejection(hit.name, str(reason)))

    def _admit(self, found: _Gathered, hit: Hit, arrival: Arrival) -> str:
        """Keeps the photo, or returns the reason to report."""
        if test_photo := self._tests.find(arrival.photo, arrival.path, local=not self._source.remote):
            return f"a copy of the test photo {test_photo.name}"
        photo = self._known.find(arrival.photo, arrival.path) or arrival.photo
        if arrival.redirected:
            links = self._redirects.setdefault(photo.file, set())
            links.add(hit.location)
            if len(links) > 1:
                first, _ = found.kept.get(photo.file, (None, None))
                if first and first.location in links:
                    del found.kept[photo.file]
                    found.rejections.append(Rejection(first.name, _SHARED_TARGET))
                return _SHARED_TARGET
        if photo.file in found.cursor.files:
            # A file that was only moved or touched is no news.
            return "" if hit.name in found.seen_before else f"a duplicate of {photo.name}"
        if photo.file == arrival.photo.file:
            self._intake.keep(arrival)
            self._known.add(photo)
        found.cursor.files.add(photo.file)
        found.kept[photo.file] = hit, photo
        return ""


def _stuck_hits(cursor: Cursor) -> Iterator[Hit]:
    yield from [hit for hit, failures in cursor.postponed.values() if failures >= _MOST_FAILURES]


def _outage(failure: Unreachable) -> PartloopError:
    remedy = (
        "Run again later." if failure.throttled else "Check the network and HTTPS_PROXY, or run again later."
    )
    return PartloopError(
        f"photos cannot be downloaded ({failure}). Those that arrived are kept, and no result is lost. "
        f"{remedy} {failure.advice}".strip()
    )
