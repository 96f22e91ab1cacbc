"""A run's photos: gathering them, and leaving out those that are lost or in the test set."""

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from partloop.data.labels import Answer, Key
from partloop.data.tasks import (
    Response,
    current_answers,
)
from partloop.loop.collect import collect, photos_wanted
from partloop.loop.pile import PileSearch
from partloop.loop.run.setup import Part, Setup
from partloop.loop.stopping import NO_PHOTOS, UNTRUSTED
from partloop.project.photo_files import usable_photos
from partloop.project.queries import merged_labels
from partloop.project.state import RequestState, Search
from partloop.sources import Collector, FolderSource, Hit

log = logging.getLogger(__name__)


class PhotoSet(Part):
    """Also reads the store's candidates, requests and answers, without those that may not be used."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        source = self._inputs.source
        self.pile = (
            PileSearch(self._settings, source, self._networks) if isinstance(source, FolderSource) else None
        )
        self._known = self._store.photos()
        self.usable = usable_photos(
            [*self._known.values()], self._project.photo_folder, self._inputs, self._threads
        )
        """Those that may be asked about and trained on."""
        self.test_photos = self._leave_out_test_photos()
        ran_out = any(reason in self._store.stop_reason() for reason in (NO_PHOTOS, UNTRUSTED))
        self._stalled = {
            word for word, search in self._store.searches().items() if ran_out or search.exhausted
        }
        """The searches that gave an earlier run too little, and may have more by now."""
        self._listed = set(self._categories)

    @cached_property
    def _collector(self) -> Collector:
        return Collector(
            self._inputs.source,
            self._project.photo_folder,
            known=self._known.values(),
            test_photos=self._inputs.test_paths,
            threads=self._threads,
        )

    def _leave_out_test_photos(self) -> tuple[str, ...]:
        last = self._store.newest_model().inputs
        before = set(last.test_photos)
        # Those stay out even if the test set has lost its copies since.
        known = before if last.test == self._inputs.test_digest else set()
        photos = self.usable.items() if self._inputs.test else ()
        names = tuple(name for name, photo in photos if name in known or self._collector.test_copy(photo))
        if new := [name for name in names if name not in before]:
            log.warning(
                "%d of the project's photos are in the test set, such as %s. They are left out of training.",
                *(len(new), new[0]),
            )
        self._store.save_test_photos(names)
        for name in names:
            del self.usable[name]
        return names

    def collect(self, number: int, ahead: bool = False) -> None:
        """Repeating it takes nothing twice. `ahead` of the last round's answers, no pile is ranked yet."""
        searches = self._store.searches()
        for keyword in (*self._categories, *self._inputs.background):
            search = searches.get(keyword, Search())
            pile = self.pile if self.pile and self.pile.serves(keyword) else None
            if (search.round < number or keyword in self._stalled) and not (pile and ahead):
                self._stalled.discard(keyword)
                ranked = self._ranked(pile, keyword, search, number) if pile else None
                search, harvest = collect(self._collector, self._settings, keyword, search, number, ranked)
                self._store.save_search(keyword, search, harvest.photos, harvest.rejections)
                self._take_in()

    def _take_in(self) -> None:
        """Those that were stored since the last call, by this run or by the owner's page."""
        for name, photo in self._store.photos(start=len(self._known)).items():
            self._known[name] = photo
            if self._inputs.test and self._collector.test_copy(photo):
                log.warning("%s is in the test set, so it is left out of training.", name)
            else:
                self.usable[name] = photo

    def _ranked(self, pile: PileSearch, category: str, search: Search, number: int) -> list[Hit] | None:
        beliefs = merged_labels(self._project).consensus.presence()
        known = {key[0]: p for key, p in beliefs.items() if key[1] == category and key[0] in self.usable}
        taken = {name for name, keyword in self._store.candidates() if keyword == category}
        taken.update(known, (rejection.name for rejection in self._store.rejections()))
        by_path = {self.path(name): presence for name, presence in known.items()}
        return pile.ranked(category, number, photos_wanted(self._settings, search), by_path, taken)

    def is_unsorted(self, name: str) -> bool:
        """Whether the photo is of a pile, where the keyword that took it says little of what it shows."""
        return isinstance(self._inputs.source, FolderSource) and self._inputs.source.in_pile(name)

    def keywords(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for name, keyword in self._store.candidates():
            if name in self.usable:
                found.setdefault(name, set()).update(() if self.is_unsorted(name) else (keyword,))
        return found

    def path(self, name: str) -> Path:
        return self._project.photo_folder / self._known[name].file

    def origin(self, name: str) -> Path:
        return self._inputs.origin(self._known[name])

    def candidates(self, number: int) -> dict[Key, int]:
        taken = self._store.candidates().items()
        return {key: round for key, round in taken if round <= number and key[0] in self.usable}

    def new_in_round(self, number: int) -> list[str]:
        """Those that round `number` added."""
        return [name for (name, _), round in self.candidates(number).items() if round == number]

    def is_usable(self, key: Key) -> bool:
        return key[0] in self.usable and key[1] in self._listed

    def requests(self) -> list[RequestState]:
        """Without those about a removed category, a lost photo or a test photo."""
        return [one for one in self._store.requests() if all(map(self.is_usable, one.task.keys))]

    def answers(self, responses: Sequence[Response]) -> list[Answer]:
        self._take_in()
        return [one for one in current_answers(responses) if self.is_usable((one.image, one.category))]
