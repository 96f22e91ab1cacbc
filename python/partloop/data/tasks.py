"""What people are asked, what they send back, and what they are paid."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import groupby
from pathlib import Path

from partloop.data.boxes import Box
from partloop.data.labels import Answer, Key

OWNER = "me"
"""The worker name of the project's owner, whose answer settles a photo and outranks the crowd."""
MODEL_PREFIX = "model:"
"""Starts the worker name of a model that answers in place of people."""
UNTRUSTED_ADVICE = (
    'Label it by hand, with crowd = "me" in partloop.toml, or give it English terms or a description there'
)


def is_model(worker: str) -> bool:
    return worker.startswith(MODEL_PREFIX)


def outside_worker(name: str) -> str:
    """The name under which a replayed or imported worker is stored. It is never the owner's or a model's."""
    return f"crowd:{name}" if name == OWNER or is_model(name) else name


FEW_CATEGORIES = 9
"""With no more than this, a task covers all of a project's categories, and each has a digit key."""


class Kind(StrEnum):
    """What a task asks a person to do."""

    BOXES = "boxes"
    """Box every object of one category in one photo."""
    PHOTO = "photo"
    """Box the objects of several categories in one photo. Other categories may be added."""
    REVIEW = "review"
    """Accept or correct the label of one photo, which the questions hold."""
    SCREEN = "screen"
    """On a sheet of tiles, tap the photos that show the category."""
    CONFIRM = "confirm"
    """On a sheet of tiles, tap the photos whose boxes are wrong in any of its categories."""

    @property
    def is_sheet(self) -> bool:
        return self in (Kind.SCREEN, Kind.CONFIRM)


@dataclass(frozen=True, slots=True)
class Question:
    """One photo and one category within a task."""

    image: str
    category: str
    boxes: tuple[Box, ...] = ()
    """The boxes to review or confirm."""
    planted: bool | None = None
    """For a tile that is a planted check, whether it should be tapped."""

    @property
    def key(self) -> Key:
        return self.image, self.category


Tile = tuple[Question, ...]
"""The questions about one photo on a sheet."""


@dataclass(frozen=True)
class Task:
    """What one person sees on one screen."""

    kind: Kind
    questions: tuple[Question, ...]
    serial: int = 0
    """Tells apart tasks that ask the same again, as each review does."""

    @classmethod
    def boxes(cls, image: str, category: str) -> "Task":
        """The one-category task. Examples and imported answers are responses to it too."""
        return cls(Kind.BOXES, (Question(image, category),))

    @cached_property
    def id(self) -> str:
        """A digest of the content, so that a task which is planned again after a kill is the same task."""
        questions = [
            (*question.key, [list(map(float, box)) for box in question.boxes], question.planted)
            for question in self.questions
        ]
        return hashlib.sha256(json.dumps([self.kind, questions, self.serial]).encode()).hexdigest()[:20]

    @property
    def keys(self) -> list[Key]:
        """The photos and categories that it asks about, without the planted checks."""
        return [question.key for question in self.questions if question.planted is None]

    @cached_property
    def tiles(self) -> list[Tile]:
        """The questions, photo by photo."""
        return [tuple(group) for _, group in groupby(self.questions, lambda question: question.image)]

    @property
    def photos_worth(self) -> int:
        """How many photos it counts as when it is paid for. Eight tiles take about as long as one photo."""
        return max(1, round(len(self.tiles) / 8)) if self.kind.is_sheet else 1


def sheet_answers(
    task: Task,
    worker: str,
    tapped: Set[int],
    size_of: Callable[[str], tuple[int, int]],
    unseen: Set[int] = frozenset(),
) -> tuple[Answer, ...]:
    """What the taps on a sheet say. Planted checks, and boxes that were called wrong, give no answer."""
    return tuple(
        Answer(*question.key, worker, question.boxes, size_of(question.image), unboxed=index in tapped)
        for index, tile in enumerate(task.tiles)
        for question in tile
        if question.planted is None
        and index not in unseen
        and not (task.kind is Kind.CONFIRM and index in tapped)
    )


class Action(StrEnum):
    ANSWER = "answer"
    SKIP = "skip"
    CORRECTION = "correction"
    """An answer that replaces the worker's earlier answer to the task."""
    WITHDRAWAL = "withdrawal"
    """A skip that takes back the worker's earlier answer to the task."""


@dataclass(frozen=True, slots=True)
class Response:
    """One submission. A worker's last response to a task is the one that counts."""

    task: Task
    worker: str
    action: Action
    answers: tuple[Answer, ...] = ()
    tapped: tuple[int, ...] = ()
    """On a sheet, the indices of the tiles that were tapped."""
    bought: bool = True
    """Whether it was ordered, and so counts against `max_answers`. Examples and reviews are not."""
    seconds: float | None = None
    """How long the person took, where that is known."""
    time: float = field(default_factory=time.time, compare=False)

    @classmethod
    def of(cls, answer: Answer, *, bought: bool = True) -> "Response":
        """An answer as the response to its one-category task."""
        task = Task.boxes(answer.image, answer.category)
        return cls(task, answer.worker, Action.ANSWER, (answer,), bought=bought)

    @property
    def is_skip(self) -> bool:
        return self.action in (Action.SKIP, Action.WITHDRAWAL)

    @property
    def checks(self) -> list[bool]:
        """For each planted check that was answered, whether it was passed."""
        tiles = self.task.tiles if self.task.kind.is_sheet and not self.is_skip else ()
        planted = ((index, tile[0].planted) for index, tile in enumerate(tiles))
        return [tap == (index in self.tapped) for index, tap in planted if tap is not None]

    @property
    def fails_checks(self) -> bool:
        """One miss on a sheet is forgiven. After two, the sheet's answers are kept but not used."""
        return self.checks.count(False) > 1


def latest_responses(responses: Iterable[Response]) -> list[Response]:
    """Each worker's last response to each task, in order of arrival."""
    latest: dict[tuple[str, str], Response] = {}
    for response in responses:
        latest.pop((response.task.id, response.worker), None)
        latest[response.task.id, response.worker] = response
    return list(latest.values())


def current_answers(responses: Iterable[Response]) -> list[Answer]:
    """Each worker's last answer for each photo and category, after corrections and withdrawals.

    Sheets whose checks were failed are left out, and so are boxes that anyone else tapped as wrong.
    """
    counted = [response for response in latest_responses(responses) if not response.fails_checks]
    wrong = {
        (response.task.id, response.task.tiles[index][0].image)
        for response in counted
        if response.task.kind is Kind.CONFIRM
        for index in response.tapped
    }
    answers: dict[tuple[str, str, str], Answer] = {}
    for response in counted:
        for answer in response.answers:
            if wrong and (response.task.id, answer.image) in wrong:
                continue
            key = answer.image, answer.category, answer.worker
            if not (answer.unboxed and key in answers and answers[key].boxes):
                answers[key] = answer
    return list(answers.values())


def answers_bought(responses: Sequence[Response]) -> Counter[str]:
    """For each category, the answers that count against `max_answers`: not withdrawn, and not a model's."""
    bought = {
        (one.task.id, one.worker)
        for one in responses
        if one.bought and not one.is_skip and not is_model(one.worker)
    }
    return Counter(
        category
        for response in latest_responses(responses)
        if not response.is_skip and (response.task.id, response.worker) in bought
        for _, category in response.task.keys
    )


def skips_nearly_all(skips: int, answers: int) -> bool:
    return skips >= 5 + 3 * answers


def careless_workers(responses: Iterable[Response]) -> set[str]:
    """Those who skip nearly everything or fail planted checks. Consensus finds those who draw badly."""
    skips, answers, failed, planted = Counter[str](), Counter[str](), Counter[str](), Counter[str]()
    for response in latest_responses(responses):
        (skips if response.is_skip else answers)[response.worker] += 1
        planted[response.worker] += len(checks := response.checks)
        failed[response.worker] += checks.count(False)
    skipping = {worker for worker, count in skips.items() if skips_nearly_all(count, answers[worker])}
    failing = {worker for worker, count in failed.items() if count >= max(3, 0.35 * planted[worker])}
    return {worker for worker in skipping | failing if worker != OWNER and not is_model(worker)}


def untrusted_categories(responses: Iterable[Response]) -> list[str]:
    """Those that a model skipped because it does not know them, and that nobody has been asked since."""
    skipped = {
        category: response.is_skip and is_model(response.worker)
        for response in responses
        if response.bought
        for _, category in response.task.keys
    }
    return [category for category, is_skipped in skipped.items() if is_skipped]


@dataclass(frozen=True, slots=True)
class Request:
    task: Task
    total: int = 1
    """The workers who should answer it, counting those who have, so that asking again buys nothing."""


@dataclass(frozen=True, slots=True)
class PhotoFile:
    path: Path
    size: tuple[int, int]
    """The upright photo's (width, height)."""


@dataclass(frozen=True, slots=True)
class Example:
    """A photo with the right boxes, shown to workers."""

    image: str
    boxes: tuple[Box, ...]


@dataclass(frozen=True, slots=True)
class Instructions:
    """What workers are told about a category."""

    description: str = ""
    examples: tuple[Example, ...] = ()


@dataclass(frozen=True, slots=True)
class Batch:
    """All the tasks that are wanted now. It replaces the batch before it."""

    requests: Sequence[Request] = ()
    instructions: Mapping[str, Instructions] = field(default_factory=dict)
    """For every category of the project, in the order of the class ids."""
    checks: Sequence[Request] = ()
    """Tasks whose boxes only the loop knows, mixed in with each worker's. `total` is their cap."""
    banned: Set[str] = frozenset()
    suggestions: Mapping[Key, tuple[Box, ...]] = field(default_factory=dict)
    """The model's boxes. Only the owner sees them: a stranger could accept them without looking."""
    round: int = 0
    """Shown to the owner; 0 outside a round."""
    done: int = 0
    """How many of the round's tasks were finished earlier, and are left out of `requests`."""

    def hidden_checks(self) -> list[Request]:
        """The checks that can pass for tasks: in a category being asked about, and not shown as examples."""
        asked = {category for request in self.requests for _, category in request.task.keys}
        shown = {example.image for told in self.instructions.values() for example in told.examples}
        return [
            check
            for check in self.checks
            if all(category in asked and image not in shown for image, category in check.task.keys)
        ]


@dataclass(frozen=True, slots=True)
class Capabilities:
    """What a crowd can do. The loop plans by this, and never by the crowd's name."""

    kinds: frozenset[Kind] = frozenset({Kind.BOXES})
    owner: bool = False
    """It is the owner: one answer settles a photo, suggestions are shown, and no checks are needed."""
    people: bool = False
    """Real people answer, so answers may arrive late and between rounds."""
    interactive: bool = False
    """People wait at a page, so the next round's tasks should be offered before training starts."""
    model: bool = False
    """A model answers for nothing, so it is asked about every candidate and category, once."""


@dataclass(frozen=True, slots=True)
class Lease:
    """A task that was handed to a worker. It is kept after it expires, so that a late answer is accepted."""

    worker: str
    task: Task
    expires: float
    """Seconds since the epoch. Until then the task is not given to someone else in this worker's place."""


class SessionState(StrEnum):
    NEW = "new"
    """Unpaid, or not yet given a paid place."""
    OPEN = "open"
    """Holds a paid place."""
    FINISHED = "finished"
    """Was given the completion code."""
    ABANDONED = "abandoned"
    """Left, or answered nothing. The place and its money are free again."""


@dataclass(frozen=True, slots=True)
class Session:
    """One person's visit to the task page."""

    id: str
    """The secret in their own link."""
    worker: str
    state: SessionState = SessionState.NEW
    started: float = field(default_factory=time.time)
    seen: float = field(default_factory=time.time)
    """When their page was last heard from, to within a minute."""


@dataclass(frozen=True, slots=True)
class Posting:
    """Tasks sent to an outside service together: a HIT, or a file for Label Studio."""

    id: str
    """A HIT's request token, or the file's name."""
    service: str
    """MTurk's endpoint, or "label-studio"."""
    tasks: tuple[Task, ...]
    assignments: int = 1
    pay: int = 0
    """Cents that a worker gets for one assignment."""
    cost: int = 0
    """The same with the fee."""
    excluded: tuple[str, ...] = ()
    """Workers who had already seen one of its photos."""
    remote_id: str = ""
    closed: bool = False


class PaymentState(StrEnum):
    RESERVED = "reserved"
    """Set aside for work that is still out."""
    OWED = "owed"
    """The work is in, and the service has not yet been told to pay."""
    PAID = "paid"
    """The work was approved, or its completion code was given."""
    RELEASED = "released"
    """Not needed after all. The amount is 0."""
    REHEARSED = "rehearsed"
    """What a replayed or simulated answer would have cost. No money moved."""


@dataclass(frozen=True, slots=True)
class Payment:
    """One step in the history of an amount of money. The last step with each `reference` counts."""

    reference: str
    state: PaymentState
    cents: int
    """The whole amount, fees included."""
    worker: str = ""
    time: float = field(default_factory=time.time, compare=False)


def current_payments(history: Iterable[Payment]) -> dict[str, Payment]:
    """The last step for each reference. Their cents add up to what counts against the budget."""
    return {payment.reference: payment for payment in history}
