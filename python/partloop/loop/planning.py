"""What to buy next: a round's questions, and then one more answer for those that are not settled."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from partloop.consensus import Consensus
from partloop.data.labels import Answer, Key
from partloop.loop.judging import Judge
from partloop.loop.settings import Settings
from partloop.loop.store import Request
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
    """How many people have answered each question."""
    requests: Mapping[Key, Request]
    committed: Counter[str]
    """For each category, the answers bought and those still on order."""

    @classmethod
    def of(
        cls, answers: Iterable[Answer], requests: Mapping[Key, Request], bought: Mapping[str, int]
    ) -> "Tally":
        counts = Counter(
            key[:2] for key in {(given.image, given.category, given.worker) for given in answers}
        )
        committed = Counter(bought)
        for key, request in requests.items():
            committed[key[1]] += max(0, request.total - counts[key]) * request.open
        return cls(counts, requests, committed)


@dataclass(frozen=True, slots=True)
class Plan:
    totals: dict[Key, int]
    """The answers to order first."""
    limits: dict[str, int]
    """How many answers each category may have bought, in all, by the round's end."""


def answers_at_once(settings: Settings) -> int:
    return 1 if settings.crowd == "me" else max(settings.answers_per_photo, 1)


def room(settings: Settings, tally: Tally, category: str) -> float:
    """How many more answers the cap allows."""
    return (settings.max_answers or math.inf) - tally.committed[category]


def askable(settings: Settings, number: int, candidates: Mapping[Key, int], tally: Tally) -> list[Key]:
    """The paper's strategies see the round's own search results; `auto` sees all recent photos."""
    if settings.strategy == "auto":
        names = dict.fromkeys(name for (name, _), taken in candidates.items() if number - LOOK_BACK < taken)
        keys = [(name, category) for name in names for category in settings.categories]
    else:
        keys = [key for key, taken in candidates.items() if taken == number and key[1] in settings.categories]
    return [key for key in keys if key not in tally.requests and not tally.answers[key]]


def plan_round(
    settings: Settings,
    number: int,
    pools: Mapping[str, Sequence[str]],
    hidden: Sequence[Key],
    judge: Judge,
    consensus: Consensus,
    tally: Tally,
) -> Plan:
    """`pools` names the photos that each category may ask about, and `hidden` the owner's hidden checks."""
    at_once = answers_at_once(settings)
    cost = at_once if settings.answers_per_photo or settings.crowd == "me" else MEAN_ANSWERS
    begun = {category for _, category in tally.requests}
    plan = Plan({}, {})
    for category, names in pools.items():
        wanted = math.ceil(settings.candidates / 2) if category in begun else settings.first
        allowance = int(min(room(settings, tally, category), cost * wanted))
        rows = [judge.rows[name] for name in names]
        looks = judge.appearance.looks[rows] if judge.appearance else None
        pool = Pool(judge.margins(category)[rows], judge.presence(category, consensus)[rows], looks)
        random = np.random.default_rng([settings.seed, number, *category.encode()])
        chosen = STRATEGIES[settings.strategy](pool, max(int(allowance / cost + 0.01), 1), random)
        plan.totals.update({(names[row], category): at_once for row in chosen})

        spare = room(settings, tally, category) - at_once * len(chosen)
        count = 0 if settings.crowd == "me" else int(min(spare, math.ceil(CHECKED * cost * len(chosen))))
        checks = sorted((key for key in hidden if key[1] == category), key=tally.answers.__getitem__)
        plan.totals.update({key: tally.answers[key] + 1 for key in checks[:count]})
        plan.limits[category] = tally.committed[category] + allowance
    return Plan(_in_turn(plan.totals), plan.limits) if settings.budget is not None else plan


def _in_turn(totals: Mapping[Key, int]) -> dict[Key, int]:
    """The categories take turns, so that a budget that runs out has served them all."""
    turns: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
    return dict(sorted(totals.items(), key=lambda item: next(turns[item[0][1]])))


def _unsettled(number: int, consensus: Consensus, tally: Tally) -> list[Key]:
    """The questions that another answer could settle, the most doubtful first."""
    keys = [
        key
        for key, request in tally.requests.items()
        if request.round <= number and request.total <= tally.answers[key] < MOST_ANSWERS
        if key in consensus.verdicts and not consensus.verdicts[key].settled
    ]
    return sorted(keys, key=lambda key: -consensus.verdicts[key].doubt)


def next_answers(
    number: int, limits: Mapping[str, int], consensus: Consensus, tally: Tally
) -> dict[Key, int]:
    """One more answer for each unsettled question, while the round's limit lasts."""
    left = Counter(limits)
    left.subtract(tally.committed)
    places = {
        category: max(math.ceil(count * WAVE), min(count, LEAST_WAVE)) for category, count in left.items()
    }
    totals = {}
    for key in _unsettled(number, consensus, tally):
        if places.get(key[1], 0) > 0:
            totals[key] = tally.answers[key] + 1
            places[key[1]] -= 1
    return totals
