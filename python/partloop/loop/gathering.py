"""Taking each round's candidates from the search results."""

import logging
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING

from partloop.loop.inputs import Inputs
from partloop.sources import Collector, Source

if TYPE_CHECKING:
    from partloop.loop.project import Project

log = logging.getLogger(__name__)


def open_collector(project: "Project", inputs: Inputs, source: Source, threads: int | None) -> Collector:
    """One that knows the project's photos, and keeps copies of its test photos out."""
    tests = [photo.path for photo in inputs.test.photos if photo.path] if inputs.test else []
    known = project.store.photos().values()
    return Collector(source, project.photo_folder, known=known, test_photos=tests, threads=threads)


class Gatherer:
    def __init__(self, project: "Project", inputs: Inputs, threads: int | None) -> None:
        self._project, self._inputs, self._threads = project, inputs, threads

    @cached_property
    def _collector(self) -> Collector:
        return open_collector(self._project, self._inputs, self._inputs.source, self._threads)

    def gather(self, number: int) -> None:
        """Repeating it takes nothing twice."""
        store, settings = self._project.store, self._project.settings
        searches = store.kept("loop/search")
        for keyword in (*settings.categories, *self._inputs.background):
            search = searches.get(keyword, {"round": 0, "cursor": None, "dry": False})
            if search["round"] >= number:
                continue
            count = settings.candidates if search["round"] else settings.first
            harvest = self._collector.collect(settings.terms(keyword), count, search["cursor"])
            with store.transaction():
                for photo in harvest.photos:
                    store.add_candidate(store.add_photo(photo), keyword, number)
                for rejection in harvest.rejections:
                    store.keep("loop/rejected", rejection.name, rejection.reason)
                dry = harvest.shortfall > 0
                store.keep("loop/search", keyword, {"round": number, "cursor": harvest.cursor, "dry": dry})
            if harvest.rejections:
                reason, _ = Counter(rejection.reason for rejection in harvest.rejections).most_common(1)[0]
                log.info(
                    "Dropped %d of the results for %s, such as: %s.", len(harvest.rejections), keyword, reason
                )
            if dry and not search["dry"]:
                log.warning("The search for %s ran out, %d photos short.", keyword, harvest.shortfall)
