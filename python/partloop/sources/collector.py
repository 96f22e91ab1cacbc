"""From search terms to new, usable photos on disk."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from multiprocessing.pool import ThreadPool
from pathlib import Path

from partloop.duplicates import DuplicateIndex, fingerprint
from partloop.errors import PartloopError
from partloop.photos import PhotoError, read_photo
from partloop.runtime.progress import progress
from partloop.runtime.threads import thread_count
from partloop.sources.base import Harvest, Hit, Page, Photo, Rejection, Source, Unreachable, Unusable
from partloop.sources.cursor import Cursor
from partloop.sources.intake import Arrival, Intake

log = logging.getLogger(__name__)

_OUTAGE = 6
"""This many unreachable photos in a row mean that the service is down, and not that they are gone."""
_SHARED_TARGET = "a placeholder: several links are redirected to it"


@dataclass(slots=True)
class _Basket:
    """One call's findings so far."""

    cursor: Cursor
    kept: dict[str, tuple[Hit, Photo]] = field(default_factory=dict)
    rejections: list[Rejection] = field(default_factory=list)
    unreachable: int = 0


class Collector:
    """Fills `folder` from `source`. One serves all of a project's categories, from one thread at a time.

    `known` are the photos that earlier harvests gave. Copies of `test_photos` are never kept.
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
        self._threads = thread_count(threads)
        self._last_pages: dict[str, tuple[str | None, Page]] = {}
        self._redirects: dict[str, set[str]] = {}
        self._known: DuplicateIndex[Photo] = DuplicateIndex(spots_matter=not source.remote)
        for photo in known:
            self._known.add(photo.fingerprint, photo)
        self._tests: DuplicateIndex[Path] = DuplicateIndex(spots_matter=not source.remote)
        paths = list(test_photos)
        with ThreadPool(self._threads) as pool:
            marks = pool.imap(_test_fingerprint, paths)
            for index, mark in enumerate(progress(marks, title="Reading the test photos", total=len(paths))):
                if mark:
                    self._tests.add(mark, paths[index])

    def collect(self, terms: Sequence[str], count: int, cursor: str | None = None) -> Harvest:
        """Up to `count` photos that this category has not had, taking from each term in turn.

        A copy of a photo that only other categories have comes back as that same `Photo`.
        Raises PartloopError if the service is down; the same call can be repeated, also after a crash.
        """
        basket = _Basket(Cursor.parse(cursor))
        hits = basket.cursor.advance(self._search, terms)
        # Unlike an executor's threads, this pool's do not hold up Ctrl-C while they wait for a service.
        with (
            ThreadPool(self._source.parallel or self._threads) as pool,
            progress(range(count), title=f"Finding {', '.join(terms)}") as bar,
        ):
            while batch := list(islice(hits, count - len(basket.kept))):
                # Judged in the search's order, whichever download ends first.
                for hit, outcome in zip(batch, pool.imap(self._intake.receive, batch), strict=True):
                    _watch_for_outage(basket, outcome)
                    reason = self._admit(basket, hit, outcome) if isinstance(outcome, Arrival) else outcome
                    if reason:
                        basket.rejections.append(Rejection(hit.name, str(reason)))
                    bar.update(len(basket.kept) - bar.n)
        photos = [photo for _, photo in basket.kept.values()]
        self._intake.clear()
        return Harvest(photos, basket.rejections, count - len(photos), str(basket.cursor))

    def _search(self, term: str, token: str | None) -> Page:
        """Saves a service the call for the page at which the last round stopped."""
        last = self._last_pages.get(term)
        if not (last and last[0] == token and last[1].hits and self._source.remote):
            last = self._last_pages[term] = token, self._source.search(term, token)
        return last[1]

    def _admit(self, basket: _Basket, hit: Hit, arrival: Arrival) -> str:
        """Puts the photo in the basket, or says why not."""
        mark = arrival.photo.fingerprint
        if test_photo := self._tests.find(mark):
            return f"a copy of the test photo {test_photo.name}"
        photo = self._known.find(mark) or arrival.photo
        if arrival.redirected:
            links = self._redirects.setdefault(photo.file, set())
            links.add(hit.location)
            if len(links) > 1:
                first, _ = basket.kept.get(photo.file, (None, None))
                if first and first.location in links:
                    del basket.kept[photo.file]
                    basket.rejections.append(Rejection(first.name, _SHARED_TARGET))
                return _SHARED_TARGET
        if photo.file in basket.cursor.files:
            return f"a duplicate of {photo.name}"
        if photo is arrival.photo:
            self._intake.keep(photo)
            self._known.add(mark, photo)
        basket.cursor.files.add(photo.file)
        basket.kept[photo.file] = hit, photo
        return ""


def _test_fingerprint(path: Path) -> str | None:
    try:
        return fingerprint(read_photo(path, at_least=256))
    except PhotoError as error:
        log.warning("Skipped a test photo: %s", error)
        return None


def _watch_for_outage(basket: _Basket, outcome: Arrival | Unusable) -> None:
    if isinstance(outcome, Arrival):
        basket.unreachable = 0
    elif isinstance(outcome, Unreachable):
        basket.unreachable += 1
        if basket.unreachable == _OUTAGE:
            raise PartloopError(
                f"photos cannot be downloaded ({outcome}). Those that arrived are kept. "
                "Check the network and HTTPS_PROXY, or run again later."
            )
