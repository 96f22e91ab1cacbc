"""What to buy next: a round's questions, and then one more answer for those that are not settled."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from partloop.consensus import Consensus
from partloop.data.labels import Key
from partloop.data.tasks import (
    Capabilities,
    Kind,
    Request,
    Response,
    Task,
    Tile,
    answers_bought,
    current_answers,
    latest_responses,
)
from partloop.project.settings import Settings
from partloop.project.state import RequestState
from partloop.selection.strategies import STRATEGIES, Pool

MOST_ANSWERS = 6
"""A question that is not settled by then gets no more."""
MEAN_ANSWERS = 2.5
"""What a round may spend for each of its questions."""
WAVE = 0.5
"""The share of what a round has left that is ordered at once, so that the worst doubts get several turns."""
LEAST_WAVE = 5
"""Smaller orders would not be worth the wait."""
CHECKED = 0.1
"""The share of a round's answers that may go to hidden checks."""
LOOK_BACK = 5
"""`auto` may still choose a candidate that was passed over this many rounds ago."""


@dataclass(frozen=True, slots=True)
class Tally:
    """What has been asked and answered."""

    answers: Counter[Key]
    """How many workers have answered each question."""
    responses: Counter[str]
    """How many have answered each task, by its id."""
    requests: Mapping[Key, RequestState]
    """The last request that asked each question. A closed sheet of boxes to confirm is none."""
    committed: Counter[str]
    """For each category, the answers bought and those still on order."""
    begun: Mapping[str, int]
    """The round in which each category was first asked about."""
    sheets: Sequence[RequestState]
    passed: Counter[str]
    """How many have answered each task without failing its planted checks."""
    tiles: Mapping[str, Sequence[Tile]]
    """For each photo, the boxes that have been put up for confirming."""
    confirmed: Counter[tuple[int, str]]
    """For each round and category, the photos whose boxes were confirmed."""

    @classmethod
    def of(cls, responses: Sequence[Response], requests: Sequence[RequestState]) -> "Tally":
        current = current_answers(responses)
        answers = Counter((answer.image, answer.category) for answer in current)
        latest = [response for response in latest_responses(responses) if not response.is_skip]
        answered = Counter(response.task.id for response in latest)
        committed = answers_bought(responses)
        given = {(answer.image, answer.category, answer.boxes) for answer in current if answer.boxes}
        asked: dict[Key, RequestState] = {}
        begun: dict[str, int] = {}
        tiles: dict[str, list[Tile]] = {}
        confirmed: Counter[tuple[int, str]] = Counter()
        for request in requests:
            task = request.task
            for key in task.keys:
                begun.setdefault(key[1], request.round)
                if request.open:
                    committed[key[1]] += max(0, request.total - answered[task.id])
                if request.open or task.kind is not Kind.CONFIRM:
                    asked[key] = request
            for tile in task.tiles if task.kind is Kind.CONFIRM else ():
                if tile[0].planted is None:
                    tiles.setdefault(tile[0].image, []).append(tile)
                    confirmed.update(
                        (request.round, one.category) for one in tile if (*one.key, one.boxes) in given
                    )
        sheets = [request for request in requests if request.task.kind.is_sheet]
        passed = Counter(response.task.id for response in latest if not response.fails_checks)
        return cls(answers, answered, asked, committed, begun, sheets, passed, tiles, confirmed)

    def is_asked(self, key: Key) -> bool:
        return key in self.requests or self.answers[key] > 0


@dataclass(frozen=True, slots=True)
class Plan:
    requests: list[Request]
    """What to order first."""
    limits: dict[str, int]
    """How many answers each category may have bought, in all, by the round's end."""


def answers_at_once(settings: Settings, crowd: Capabilities) -> int:
    return 1 if crowd.owner else max(settings.answers_per_photo, 1)


def asks_until_settled(settings: Settings, crowd: Capabilities) -> bool:
    return not settings.answers_per_photo and not crowd.owner


def room(settings: Settings, tally: Tally, category: str) -> float:
    """How many more answers the cap allows."""
    return (settings.max_answers or math.inf) - tally.committed[category]


def askable(
    settings: Settings, number: int, categories: Sequence[str], candidates: Mapping[Key, int], tally: Tally
) -> dict[str, list[str]]:
    """For each category, the photos that round `number` may ask about.

    The paper's strategies see the round's own search results; `auto` sees all recent photos.
    """
    recent = dict.fromkeys(name for (name, _), taken in candidates.items() if number - LOOK_BACK < taken)
    return {
        category: [
            name
            for name in recent
            if settings.strategy == "auto" or candidates.get((name, category)) == number
            if not tally.is_asked((name, category))
        ]
        for category in categories
    }


def plan_round(
    settings: Settings,
    crowd: Capabilities,
    number: int,
    pools: Mapping[str, tuple[Sequence[str], Pool]],
    hidden: Sequence[Key],
    tally: Tally,
) -> Plan:
    """Choose a round's questions.

    pools: for each category, the photos that it may ask about, and what is known of each.
    hidden: the owner's labels that can serve as hidden checks.
    """
    at_once = answers_at_once(settings, crowd)
    cost = MEAN_ANSWERS if asks_until_settled(settings, crowd) else at_once
    wanted: dict[Key, int] = {}
    limits = {}
    for category, (names, pool) in pools.items():
        photos = math.ceil(settings.candidates / 2) if category in tally.begun else settings.first
        limit = int(min(room(settings, tally, category), cost * photos))
        random = np.random.default_rng([settings.seed, number, *category.encode()])
        chosen = STRATEGIES[settings.strategy](pool, max(int(limit / cost + 0.01), 1), random)
        wanted.update({(names[row], category): at_once for row in chosen})

        spare = room(settings, tally, category) - at_once * len(chosen)
        count = 0 if crowd.owner else int(min(spare, math.ceil(CHECKED * cost * len(chosen))))
        checks = sorted((key for key in hidden if key[1] == category), key=tally.answers.__getitem__)
        wanted.update(dict.fromkeys(checks[:count], 1))
        limits[category] = tally.committed[category] + limit
    return Plan(requests_for(wanted if settings.budget is None else _in_turn(wanted), tally), limits)


def requests_for(wanted: Mapping[Key, int], tally: Tally) -> list[Request]:
    """The tasks that get each question so many more answers."""
    tasks = {key: Task.boxes(*key) for key in wanted}
    return [Request(task, tally.responses[task.id] + wanted[key]) for key, task in tasks.items()]


def narrowed(requests: Sequence[RequestState], is_usable: Callable[[Key], bool]) -> list[Request]:
    """In place of open whole-photo tasks that name a category which has been removed, the rest of each."""
    known = {request.task.id for request in requests}
    rests = (
        Request(Task(Kind.PHOTO, tuple(one for one in old.task.questions if is_usable(one.key))), old.total)
        for old in requests
        if old.open and old.task.kind is Kind.PHOTO and is_usable(old.task.keys[0])
    )
    return [request for request in rests if request.task.id not in known]


def _in_turn(wanted: Mapping[Key, int]) -> dict[Key, int]:
    """The categories take turns, so that a budget that runs out has served them all."""
    turns: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
    return dict(sorted(wanted.items(), key=lambda item: next(turns[item[0][1]])))


def _unsettled(number: int, consensus: Consensus, tally: Tally) -> list[Key]:
    """The questions that another answer could settle, the most doubtful first."""
    keys = [
        key
        for key, request in tally.requests.items()
        if request.round <= number and request.total <= tally.responses[request.task.id]
        if not request.task.kind.is_sheet and 0 < tally.answers[key] < MOST_ANSWERS
    ]
    # A question has no verdict while `min_tasks` leaves out all who answered it.
    verdicts = {key: consensus.verdicts.get(key) for key in keys}
    doubts = {key: one.doubt if one else 1.0 for key, one in verdicts.items() if not (one and one.settled)}
    return sorted(doubts, key=lambda key: -doubts[key])


def plan_wave(number: int, limits: Mapping[str, int], consensus: Consensus, tally: Tally) -> list[Request]:
    """One more answer for each unsettled question, while the round's limit lasts."""
    left = {category: limit - tally.committed[category] for category, limit in limits.items()}
    places = {name: max(math.ceil(count * WAVE), min(count, LEAST_WAVE)) for name, count in left.items()}
    wanted: dict[str, Request] = {}
    for key in _unsettled(number, consensus, tally):
        task = tally.requests[key].task
        if task.id not in wanted and all(places.get(category, 0) > 0 for _, category in task.keys):
            wanted[task.id] = Request(task, tally.responses[task.id] + 1)
            for _, category in task.keys:
                places[category] -= 1
    return list(wanted.values())
