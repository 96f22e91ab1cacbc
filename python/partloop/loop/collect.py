"""The first step of a round: taking new candidates from a keyword's search."""

import logging
from collections import Counter

from partloop.project.settings import Settings
from partloop.project.state import Search
from partloop.sources import Collector, Harvest, Hit

log = logging.getLogger(__name__)


def photos_wanted(settings: Settings, search: Search) -> int:
    return settings.candidates if search.round else settings.first


def collect(
    collector: Collector,
    settings: Settings,
    keyword: str,
    search: Search,
    number: int,
    ranked: list[Hit] | None = None,
) -> tuple[Search, Harvest]:
    """The search's new state, and round `number`'s results. Raises PartloopError if a service is down.

    `ranked` hits take the place of the source's own order.
    """
    harvest = collector.collect(
        settings.terms(keyword), photos_wanted(settings, search), search.cursor, ranked
    )
    if harvest.rejections:
        reason, _ = Counter(rejection.reason for rejection in harvest.rejections).most_common(1)[0]
        log.info("Dropped %d of the results for %s, such as: %s.", len(harvest.rejections), keyword, reason)
    if harvest.shortfall and not search.exhausted:
        log.warning("The search for %s ran out, %d photos short.", keyword, harvest.shortfall)
    return Search(number, harvest.cursor, harvest.shortfall > 0), harvest
