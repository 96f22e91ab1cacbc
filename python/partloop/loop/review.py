"""The owner's second look: at the labels that the crowd left in doubt, and at their own."""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from partloop.consensus import Consensus
from partloop.crowd.live import open_live_crowd
from partloop.crowd.tasks import OWNER, Brief, Order, Task
from partloop.data.labels import Annotation, Key
from partloop.detector.evaluation import match
from partloop.loop.desk import ReviewDesk
from partloop.loop.judging import labels_from, stored_consensus
from partloop.loop.ledger import StoreLedger
from partloop.loop.settings import About
from partloop.loop.sightings import Sighting, kept_sightings

if TYPE_CHECKING:
    from partloop.loop.project import Project

_NOTE = 'The dashed boxes are the label as it stands. Where there is none, it says "no object".'
_UNSEEN = 0.5
"""Puts a label that the detector has not seen after those it disputes, and before those it confirms."""


class Reviewed(NamedTuple):
    offered: int
    answered: int
    """Before the owner finished or pressed Ctrl-C."""
    has_news: bool
    """Whether there is anything new to train on."""


def review(project: "Project", count: int) -> Reviewed:
    settings, store = project.settings, project.store
    with project.locked():
        desk, before = ReviewDesk(store), len(store.answers())
        tasks = _tasks(project, desk.reviewed, count)
        briefs = {
            task.category: Brief(
                f"{settings.about.get(task.category, About()).description}\n\n{_NOTE}".strip()
            )
            for task in tasks
        }
        if tasks:
            crowd = open_live_crowd("me", settings.people, project.folder, desk, StoreLedger(store, 0))
            with suppress(KeyboardInterrupt), closing(crowd):
                crowd.ask(Order(tasks, briefs))
        return Reviewed(len(tasks), len(desk.answers), len(store.answers()) > before)


def in_doubt(consensus: Consensus) -> list[Key]:
    """The most doubtful first. The owner's labels are never in doubt."""
    doubts = {key: verdict.doubt for key, verdict in consensus.verdicts.items() if verdict.doubt > 0}
    return sorted(doubts, key=lambda key: -doubts[key])


def _tasks(project: "Project", reviewed: Mapping[Key, int], count: int) -> list[Task]:
    consensus, photos = stored_consensus(project), project.store.photos()
    tasks = []
    for name, category in [*in_doubt(consensus), *_own_labels(project, consensus, reviewed)][:count]:
        size = photos[name].width, photos[name].height
        boxes = tuple(found.box for found in consensus.verdicts[name, category].objects)
        tasks.append(Task(name, category, project.path_of(name), size, suggestion=boxes))
    return tasks


def _own_labels(project: "Project", consensus: Consensus, reviewed: Mapping[Key, int]) -> list[Key]:
    """Those longest without a review first; among them the most disputed, and then the newest."""
    sightings = kept_sightings(project.store, "held-out")
    photos = {photo.name: photo for photo in labels_from(project, consensus, ()).photos}
    given = [(one.image, one.category) for one in project.store.answers() if one.worker == OWNER]

    def rank(key: Key) -> tuple[int, float]:
        return reviewed.get(key, 0), -_disagreement(photos[key[0]].objects(key[1]), sightings.get(key, ()))

    return sorted((key for key in dict.fromkeys(reversed(given)) if key in consensus.verdicts), key=rank)


def _disagreement(label: Sequence[Annotation], sightings: Sequence[Sighting]) -> float:
    """From 0 to 2: the detector's belief in an object that has no box, plus its disbelief in the boxes."""
    if not sightings:
        return _UNSEEN
    verdicts = match(np.array([seen.box for seen in sightings], np.float32), label)
    beliefs = np.array([seen.probability for seen in sightings])
    # Only the best few windows are kept, so they cannot confirm more boxes than that.
    boxes = min(sum(not found.ignore for found in label), len(sightings))
    disbelief = 1 - beliefs[verdicts == 1].sum() / boxes if boxes else 0
    return float(beliefs[verdicts == 0].max(initial=0) + disbelief)
