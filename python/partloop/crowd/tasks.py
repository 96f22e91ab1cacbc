"""What the loop asks of a crowd, and what a crowd needs in return."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, Protocol

from partloop.data.boxes import Box
from partloop.data.labels import Answer, Key

OWNER = "me"
"""The worker name of the project's owner, whose answer settles a photo and outranks the crowd."""
MOST_SKIPS = 3
"""A photo that this many people have skipped is shown to no one else."""


@dataclass(frozen=True, slots=True)
class Task:
    """A question: where is `category` in this photo?"""

    image: str
    category: str
    path: Path
    size: tuple[int, int]
    """The upright photo's (width, height)."""
    total: int = 1
    """The answers wanted in all, counting those already given, so that asking again buys nothing."""
    suggestion: tuple[Box, ...] = ()
    """The model's boxes. Only the owner sees them: a stranger could accept them without looking."""

    @property
    def key(self) -> Key:
        return self.image, self.category


@dataclass(frozen=True, slots=True)
class Example:
    """A photo with the right boxes, shown to workers."""

    path: Path
    boxes: tuple[Box, ...]


@dataclass(frozen=True, slots=True)
class Brief:
    """What workers are told about a category."""

    description: str = ""
    examples: tuple[Example, ...] = ()


@dataclass(frozen=True, slots=True)
class Order:
    """All that is wanted now. It replaces the order before it."""

    tasks: Sequence[Task]
    briefs: Mapping[str, Brief] = field(default_factory=dict)
    checks: Sequence[Task] = ()
    """Photos whose boxes only the loop knows, slipped in among each worker's tasks. `total` is their cap."""
    banned: Set[str] = frozenset()

    def hidden_checks(self) -> list[Task]:
        """The checks that can pass for tasks: in a category being asked about, and not shown as examples."""
        asked = {task.category for task in self.tasks}
        shown = {example.path for brief in self.briefs.values() for example in brief.examples}
        return [check for check in self.checks if check.category in asked and check.path not in shown]


class Outcome(Enum):
    """Why `Crowd.ask` returned."""

    DONE = "done"
    """Every task has its total, or can get no more: it was skipped, or everyone has answered it."""
    OUT_OF_BUDGET = "out of budget"
    """Some tasks are short, and no more can be paid for."""
    LATER = "later"
    """The answers come in a later run. The crowd has told the user what to do."""


class Desk(Protocol):
    """A crowd's durable memory. Any thread may call it, and a write is on disk when it returns."""

    def record(self, answer: Answer, *, bought: bool = True) -> None:
        """Append an answer, unless this worker has answered this photo and category.

        One that nobody was waiting for is not `bought`: it counts against no cap.
        """

    def correct(self, answer: Answer) -> None:
        """Append an answer of the owner's that replaces any earlier one. It counts against no cap."""

    def skip(self, image: str, category: str, worker: str) -> None:
        """Note that a worker passed. A skip is not an answer."""

    def answered_by(self, image: str, category: str) -> Set[str]: ...

    def skipped_by(self, image: str, category: str) -> Set[str]: ...

    def count_answers(self, worker: str) -> int: ...

    def rounds(self) -> Mapping[Key, int]:
        """The round in which each question was first asked."""

    def keep(self, kind: str, key: str, value: Any) -> None:
        """Store or replace a JSON value of the crowd's own."""

    def kept(self, kind: str) -> dict[str, Any]: ...


class Ledger(Protocol):
    """The budget, a hard cap in whole cents. Work is charged, fees included, before it is handed out."""

    def charge(self, key: str, cents: int) -> bool:
        """Set what the work named `key` costs. False, and no change, if that would pass the budget.

        Repeating a call changes nothing, and a lower amount gives back what was not used.
        """

    def left(self) -> int: ...


class Crowd(Protocol):
    """Answers go to the crowd's `Desk` as they arrive; the loop reads them from its store."""

    def ask(self, order: Order) -> Outcome:
        """Get the missing answers, and wait for them. It is safe to repeat after a kill."""

    def offer(self, order: Order) -> None:
        """Give waiting people work until the next `ask`, and return at once. Other crowds do nothing."""

    def close(self) -> None: ...


def missing(task: Task, desk: Desk) -> int:
    """How many more answers a task needs."""
    return max(0, task.total - len(desk.answered_by(*task.key)))
