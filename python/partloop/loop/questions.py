"""Choosing, for each photo, the kind of question that buys the most for a person's time.

A photo that holds a category with probability q, in n boxes, can be

- drawn, which gains q n boxes in LOOK + q n DRAW seconds;
- screened and then drawn, which gains the same in TILE + q (LOOK + n DRAW) seconds;
- confirmed, which gains CONFIRMED_WORTH p k in TILE seconds, if its k proposed boxes are right with chance p.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partloop.consensus import Consensus
from partloop.data import effort
from partloop.data.boxes import Floats
from partloop.data.labels import Key
from partloop.data.predictions import Predictions
from partloop.data.tasks import FEW_CATEGORIES, Capabilities, Kind, Question, Request, Task, Tile
from partloop.loop import plan
from partloop.loop.sheets import SHEET, Planter, Proposal, make_sheets, propose
from partloop.project.settings import Settings
from partloop.selection.strategies import STRATEGIES, Pool

CONFIRMED_WORTH = 0.5
"""What a confirmed box teaches, as a share of a drawn one. The detector had found it already."""
DRAWN_STEP = 2
"""A category's photos to draw grow by this many each round, as the easy ones get confirmed."""
SMALL_ROUNDS = 2
"""With sheets, the estimates of this many first rounds rest on too few photos to set a record."""
_FEWEST_POSITIVES = 5
"""With fewer, there is no detector worth confirming, and a round draws as many as the first did."""
_FEWEST_CONFIRMED = 8
_TILES_A_POSITIVE = 2
_MOST_DRAWN = 15
"""With sheets, a round draws on no more of a category's photos than this, or a quarter of its candidates."""
_FEWEST_TILES = 6
_ON_A_SHEET = 5
"""The categories that a sheet covers, of a project with many."""
_VOTES = 2
"""The strangers who must all accept a tile."""
_SPARE_VOTES = 3
"""How often a sheet is asked again in place of someone who failed its checks."""


@dataclass(frozen=True, slots=True)
class Outlook:
    """What the labels so far and the last model say of the photos."""

    rows: Mapping[str, int]
    presence: Mapping[str, Floats]
    """For each category, the probability that each row's photo holds it."""
    predictions: Predictions
    consensus: Consensus

    def belief(self, image: str, category: str) -> float:
        return float(self.presence[category][self.rows[image]])


def asks_whole_photos(settings: Settings, crowd: Capabilities) -> bool:
    return settings.questions == "auto" and Kind.PHOTO in crowd.kinds


def asks_sheets(settings: Settings, crowd: Capabilities) -> bool:
    """Sheets rely on the default strategy and on merging that weighs answers."""
    usual = settings.strategy == settings.consensus == "auto" and not settings.answers_per_photo
    return usual and asks_whole_photos(settings, crowd) and {Kind.SCREEN, Kind.CONFIRM} <= crowd.kinds


class Questions:
    """Plans one round. Each method adds to `requests`, within the cap on answers.

    categories: those that a task may cover, in the order of the class ids.
    """

    def __init__(
        self,
        settings: Settings,
        crowd: Capabilities,
        number: int,
        categories: Sequence[str],
        tally: plan.Tally,
        outlook: Outlook,
    ) -> None:
        self._settings, self._crowd, self._number = settings, crowd, number
        self._categories, self._tally, self._outlook = categories, tally, outlook
        self._at_once = plan.answers_at_once(settings, crowd)
        self._cost = plan.MEAN_ANSWERS if plan.asks_until_settled(settings, crowd) else self._at_once
        self._taken: set[str] = set()
        self.requests: list[Request] = []
        self.spent: dict[str, float] = dict.fromkeys(categories, 0)
        """The answers that the requests are expected to take, with those that settle them."""

    def _random(self, *purpose: str) -> np.random.Generator:
        return np.random.default_rng([self._settings.seed, self._number, *"/".join(purpose).encode()])

    def _has_room(self, category: str, answers: float) -> bool:
        return plan.room(self._settings, self._tally, category) - self.spent[category] >= answers

    def _spend(self, categories: Iterable[str], answers: float) -> None:
        for category in categories:
            room = plan.room(self._settings, self._tally, category)
            self.spent[category] = min(room, self.spent[category] + answers)

    def _unasked(self, image: str, answers: float) -> list[str]:
        return [
            category
            for category in self._categories
            if not self._tally.is_asked((image, category)) and self._has_room(category, answers)
        ]

    def _likeliest(self, images: Sequence[str], categories: Sequence[str], count: int) -> list[str]:
        total = {name: sum(self._outlook.belief(image, name) for image in images) for name in categories}
        return sorted(categories, key=lambda name: -total[name])[:count]

    # Drawing

    def draw(self, pools: Mapping[str, tuple[Sequence[str], Pool]]) -> None:
        """Ask for the boxes of each category's best photos. The categories take turns, to share a cap."""
        proposed = self._proposals({category: names for category, (names, _) in pools.items()})
        chosen, unlikely = {}, {}
        for category, (names, pool) in pools.items():
            ranked = STRATEGIES[self._settings.strategy](
                pool, self._most_ranked(pool), self._random(category)
            )
            photos = [names[row] for row in ranked if names[row] not in proposed]
            chosen[category], unlikely[category] = self._split(category, photos)
        turns = ([(name, category) for name in names] for category, names in chosen.items())
        for key in itertools.chain.from_iterable(itertools.zip_longest(*turns)):
            if key and key[0] not in self._taken:
                self._ask_photo(*key)
        for category, names in unlikely.items():
            self._screen(category, names)

    def _most_ranked(self, pool: Pool) -> int:
        return min(len(pool.presence), 2 * (self._settings.first + self._settings.candidates + SHEET))

    def _quota(self, category: str) -> int:
        """How many of a category's photos to draw. With sheets it is few at first, and grows."""
        settings, begun = self._settings, self._tally.begun.get(category)
        usual = math.ceil(settings.candidates / 2)
        if asks_sheets(settings, self._crowd):
            usual = min(usual, max(_MOST_DRAWN, usual // 2))
        if begun is None:
            return settings.first
        if not self._can_confirm(self._categories if self._is_few else [category]):
            return usual
        if self._positives[category] < _FEWEST_POSITIVES:
            return min(usual, settings.first)
        age = self._number - begun
        # Where the last sheets gained little, drawing makes up for it.
        shortfall = _FEWEST_CONFIRMED - self._tally.confirmed[self._number - 1, category] if age > 1 else 0
        return min(usual, max(DRAWN_STEP * age, shortfall))

    def _split(self, category: str, ranked: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
        """The photos to draw, and those to screen in place of unlikely ones."""
        quota = self._quota(category)
        if not self._can_screen(category):
            return ranked[:quota], ()
        # Screening first is quicker where TILE + q LOOK < LOOK.
        even = 1 - effort.TILE / effort.LOOK
        likely = [name for name in ranked if self._outlook.belief(name, category) >= even][:quota]
        others = [name for name in ranked if self._outlook.belief(name, category) < even][: 2 * SHEET]
        expected = np.cumsum([self._outlook.belief(name, category) for name in others])
        count = min(len(others), int(np.searchsorted(expected, even * (quota - len(likely)))) + 1)
        return (likely, others[:count]) if count >= _FEWEST_TILES else (ranked[:quota], ())

    def _ask_photo(self, image: str, category: str) -> None:
        """`category` comes first, so that it is the one that a new box gets."""
        if not self._has_room(category, self._at_once if not self.spent[category] else self._cost):
            return
        others = [name for name in self._unasked(image, self._cost) if name != category]
        if not self._is_few:
            others = self._likeliest([image], others, _ON_A_SHEET - 1)
        covered = [category, *others]
        self._spend(covered, self._cost)
        self._taken.add(image)
        self._request(self._photo_task(image, covered), self._at_once)

    def _photo_task(self, image: str, categories: Sequence[str]) -> Task:
        kind = Kind.PHOTO if len(self._settings.categories) > 1 else Kind.BOXES
        return Task(kind, tuple(Question(image, category) for category in categories))

    def _request(self, task: Task, more: int) -> None:
        self.requests.append(Request(task, self._tally.responses[task.id] + more))

    def check(self, hidden: Sequence[Key]) -> None:
        """Mix in photos that the owner has labelled, the least used first."""
        by_image: dict[str, list[str]] = {}
        for image, category in sorted(hidden, key=self._tally.answers.__getitem__):
            if category in self.spent:
                by_image.setdefault(image, []).append(category)
        drawn = sum(not request.task.kind.is_sheet for request in self.requests)
        for image in [*by_image][: math.ceil(plan.CHECKED * self._cost * drawn)]:
            covered = [name for name in self._categories if name in by_image[image]]
            if all(self._has_room(name, 1) for name in covered):
                self._spend(covered, 1)
                self._request(self._photo_task(image, covered), 1)

    # Sheets

    @property
    def _is_few(self) -> bool:
        return len(self._categories) <= FEW_CATEGORIES

    @cached_property
    def _positives(self) -> Counter[str]:
        return Counter(key[1] for key, verdict in self._outlook.consensus.verdicts.items() if verdict.objects)

    @cached_property
    def _planter(self) -> Planter | None:
        if self._crowd.owner:
            return None
        return Planter(self._outlook.consensus, self._outlook.rows, self._random())

    def _can_ask(self, kind: Kind, categories: Sequence[str]) -> bool:
        if not asks_sheets(self._settings, self._crowd):
            return False
        return self._planter is None or self._planter.checks(kind, categories) is not None

    def _can_confirm(self, categories: Sequence[str]) -> bool:
        return self._can_ask(Kind.CONFIRM, categories)

    def _can_screen(self, category: str) -> bool:
        """Under a cap that is near, answers are scarcer than time, and screening takes more of them."""
        has_room = self._has_room(category, 4 * SHEET)
        return category in self._tally.begun and has_room and self._can_ask(Kind.SCREEN, [category])

    def _screen(self, category: str, names: Sequence[str]) -> None:
        names = [name for name in names if name not in self._taken]
        tiles = [(Question(name, category),) for name in names if self._has_room(category, len(names))]
        for sheet in make_sheets(Kind.SCREEN, tiles, self._planter):
            self._request(sheet, 1)
            for image, _ in sheet.keys:
                self._taken.add(image)
                self._spend([category], 1 + self._cost * self._outlook.belief(image, category))

    def _proposals(self, askable: Mapping[str, Sequence[str]]) -> dict[str, tuple[Proposal, tuple[str, ...]]]:
        """The photos for which confirming is the best question, each with the categories of its sheet."""
        outlook, by_category = self._outlook, dict[str, list[str]]()
        options: dict[str, list[str]] = {}
        for category, names in askable.items():
            for name in names:
                if outlook.predictions.get((name, category)) and name not in self._taken:
                    options.setdefault(name, []).append(category)
        for name, categories in options.items():
            by_category.setdefault(self._likeliest([name], categories, 1)[0], []).append(name)
        proposals = {}
        for category in (name for name in self._categories if name in by_category):
            names = by_category[category]
            others = [name for name in self._categories if name != category]
            likely = {
                category,
                *(others if self._is_few else self._likeliest(names, others, _ON_A_SHEET - 1)),
            }
            covered = tuple(name for name in self._categories if name in likely)
            if not self._can_confirm(covered):
                continue
            for name in names:
                # A tile shows no stored box, so a photo that has one would look incomplete.
                if any(self._has_boxes(name, other) for other in covered):
                    continue
                unasked = [other for other in covered if not self._tally.is_asked((name, other))]
                proposal = propose(
                    name,
                    {other: outlook.belief(name, other) for other in unasked},
                    {other: outlook.predictions.get((name, other), ()) for other in unasked},
                    self._tally.tiles.get(name, ()),
                )
                if proposal and _confirming_rate(proposal) > _drawing_rate(outlook.belief(name, category)):
                    proposals[name] = proposal, covered
        return proposals

    def _has_boxes(self, image: str, category: str) -> bool:
        verdict = self._outlook.consensus.verdicts.get((image, category))
        return bool(verdict and (verdict.objects or verdict.needs_boxes))

    def _most_tiles(self, category: str) -> int:
        """A detector from few photos proposes only what is like them, so more tiles would add little."""
        return _TILES_A_POSITIVE * max(self._positives[category], _FEWEST_POSITIVES)

    def confirm(self, askable: Mapping[str, Sequence[str]]) -> None:
        """Put the detector's boxes up for confirming, wherever that gains more in a second than drawing."""
        votes = 1 if self._crowd.owner else min(_VOTES, max(1, len(self._outlook.consensus.workers)))
        proposals = self._proposals(askable)
        chosen, shown = set(), Counter[str]()
        for name, (proposal, _) in sorted(proposals.items(), key=lambda item: -_confirming_rate(item[1][0])):
            covered = [question.category for question in proposal.tile]
            boxed = [question.category for question in proposal.tile if question.boxes]
            is_wanted = any(shown[category] < self._most_tiles(category) for category in boxed)
            if is_wanted and all(self._has_room(category, votes) for category in covered):
                shown.update(boxed)
                self._spend(covered, votes)
                chosen.add(name)
        sheets: dict[tuple[str, ...], list[Tile]] = {}
        for name, (proposal, categories) in proposals.items():
            if name in chosen:
                sheets.setdefault(categories, []).append(proposal.tile)
        for tiles in sheets.values():
            for sheet in make_sheets(Kind.CONFIRM, tiles, self._planter):
                self._request(sheet, votes)

    # What the answers call for

    def follow_up(self) -> None:
        """Ask for the boxes of photos that were tapped, and ask again for sheets whose checks were failed."""
        tally = self._tally
        for (image, category), request in tally.requests.items():
            verdict = self._outlook.consensus.verdicts.get((image, category))
            tapped = request.task.kind is Kind.SCREEN and verdict and verdict.needs_boxes
            if tapped and category in self.spent and image not in self._taken:
                self._ask_photo(image, category)
        for request in tally.sheets:
            task, answered = request.task, tally.responses[request.task.id]
            wanted = _VOTES if task.kind is Kind.CONFIRM else 1
            failed = answered - tally.passed[task.id]
            if request.round != self._number or not failed or answered < request.total:
                continue
            counts = Counter(category for _, category in task.keys)
            affordable = all(
                name in self.spent and self._has_room(name, count) for name, count in counts.items()
            )
            if tally.passed[task.id] < wanted and failed <= _SPARE_VOTES and affordable:
                self._spend(counts.elements(), 1)
                self._request(task, 1)

    def limits(self, earlier: Mapping[str, int]) -> dict[str, int]:
        """What each category may have bought by the round's end, on top of any `earlier` plan for it."""
        return {
            name: int(
                min(
                    self._settings.max_answers or math.inf,
                    earlier.get(name, self._tally.committed[name]) + spent,
                )
            )
            for name, spent in self.spent.items()
        }


def _confirming_rate(proposal: Proposal) -> float:
    return CONFIRMED_WORTH * proposal.probability * proposal.boxes / effort.TILE


def _drawing_rate(presence: float) -> float:
    """At least that of a photo with an even chance, since the time could go to such a photo."""
    presence = max(presence, 0.5)
    return presence / (effort.LOOK + presence * effort.DRAW)
