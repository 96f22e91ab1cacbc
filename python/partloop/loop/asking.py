"""Opening a project's crowd, and putting its open questions to it."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from partloop.crowd.live import open_live_crowd
from partloop.crowd.money import MTURK_FEE_PERCENT, Rate
from partloop.crowd.replay import ReplayCrowd
from partloop.crowd.simulated import SimulatedCrowd, hire
from partloop.crowd.tasks import OWNER, Brief, Crowd, Example, Order, Task
from partloop.data.labels import Answer, Key
from partloop.loop.desk import StoreDesk
from partloop.loop.inputs import Inputs
from partloop.loop.ledger import StoreLedger
from partloop.loop.settings import About
from partloop.loop.sightings import Sightings

if TYPE_CHECKING:
    from partloop.loop.project import Project

_MOST_SHOWN = 3


def open_crowd(project: "Project", inputs: Inputs) -> Crowd:
    settings = project.settings
    desk, ledger = StoreDesk(project.store), StoreLedger(project.store, settings.budget_cents)
    rate = Rate(settings.people.mturk_pay_cents, MTURK_FEE_PERCENT, settings.people.photos_per_payment)
    cents = math.ceil(rate.cost / rate.photos)

    def pay(answer: Answer) -> bool:
        """A budget makes a rehearsal of it, at MTurk's price."""
        key = json.dumps([answer.image, answer.category, answer.worker])
        return settings.budget is None or ledger.charge(key, cents)

    if inputs.recorded is not None:
        return ReplayCrowd(inputs.recorded, desk, locate=inputs.origin, pay=pay)
    if inputs.truth is not None:
        wanted = settings.simulation
        workers = hire(wanted.workers, wanted.careless, wanted.mistakes, settings.seed)
        return SimulatedCrowd(inputs.truth, workers, desk, seed=settings.seed, locate=inputs.origin, pay=pay)
    return open_live_crowd(settings.crowd, settings.people, project.folder, desk, ledger)


def split_examples(answers: Iterable[Answer]) -> tuple[list[Answer], list[Key]]:
    """The owner's labels: the few that workers are shown, and the rest, which are hidden checks."""
    owned = {(answer.image, answer.category): answer for answer in answers if answer.worker == OWNER}
    positives = Counter(category for (_, category), answer in owned.items() if answer.boxes)
    places = {category: min(_MOST_SHOWN, math.ceil(count / 2)) for category, count in positives.items()}
    shown = []
    for answer in owned.values():
        if answer.boxes and places[answer.category]:
            places[answer.category] -= 1
            shown.append(answer)
    seen = {answer.image for answer in shown}
    return shown, [key for key in owned if key[0] not in seen]


def write_order(
    project: "Project", totals: Mapping[Key, int], banned: Iterable[str], sightings: Sightings
) -> Order:
    settings, photos = project.settings, project.store.photos()
    shown, hidden = split_examples(project.store.answers())

    def task(key: Key) -> Task:
        photo = photos[key[0]]
        suggestion = tuple(seen.box for seen in sightings.get(key, ()) if seen.margin > 0)
        path = project.photo_folder / photo.file
        return Task(*key, path, (photo.width, photo.height), totals[key], suggestion)

    briefs = {
        category: Brief(
            settings.about.get(category, About()).description,
            tuple(
                Example(project.path_of(one.image), one.boxes) for one in shown if one.category == category
            ),
        )
        for category in settings.categories
    }
    owned = {*hidden, *((answer.image, answer.category) for answer in shown)}
    tasks = [task(key) for key in totals if key not in owned]
    return Order(tasks, briefs, [task(key) for key in hidden if key in totals], frozenset(banned))
