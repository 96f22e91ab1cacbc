"""A crowd that gives recorded answers, in the order in which they first arrived."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

from partloop.crowd.tasks import Desk, Order, Outcome, Task, missing
from partloop.data.labels import Answer
from partloop.formats.locate import name_parts

T = TypeVar("T")
Locate = Callable[[str], Path]
"""From a task's photo name to the path that the photo came from."""
Pay = Callable[[Answer], bool]
"""Charges for an answer, once however often it is called. False if the budget is spent."""

log = logging.getLogger(__name__)


class ByTrailingPath(Generic[T]):
    """Values under photo names, found by the longest ending that a name shares with a path."""

    def __init__(self, named: Iterable[tuple[str, T]]) -> None:
        self._endings: dict[tuple[str, ...], list[tuple[tuple[str, ...], T]]] = defaultdict(list)
        for name, value in named:
            parts = tuple(part for part in name_parts(name) if part != "..")
            for start in range(len(parts)):
                self._endings[parts[start:]].append((parts, value))

    def find(self, path: Path) -> T | None:
        """None if no name fits, or if several fit equally well."""
        for start in range(len(path.parts)):
            ending = path.parts[start:]
            if not (matches := self._endings.get(ending)):
                continue
            whole = [match for match in matches if match[0] == ending]
            if len(whole or matches) > 1:
                return None
            parts, value = (whole or matches)[0]
            # sushi/1.jpg is not pizza/1.jpg if both exist, though it may have been copied to pool/1.jpg.
            if len(ending) == 1 < len(parts) and path.parent.parent.joinpath(*parts[-2:]).exists():
                return None
            return value
        return None


def for_free(answer: Answer) -> bool:
    return True


class ScriptedCrowd:
    """Serves each task from a fixed list of answers, so that a resumed run gets the same ones."""

    def __init__(self, desk: Desk, script: Callable[[Task], Iterable[Answer]], pay: Pay) -> None:
        self._desk, self._script, self._pay = desk, script, pay

    def ask(self, order: Order) -> Outcome:
        for task in (*order.tasks, *order.checks):
            unavailable = {*order.banned, *self._desk.answered_by(*task.key)}
            fresh = (answer for answer in self._script(task) if answer.worker not in unavailable)
            for answer in islice(fresh, missing(task, self._desk)):
                if not self._pay(answer):
                    return Outcome.OUT_OF_BUDGET
                self._desk.record(answer)
                unavailable.add(answer.worker)
        return Outcome.DONE

    def offer(self, order: Order) -> None:
        """Nobody is waiting."""

    def close(self) -> None:
        """Nothing is held."""


class ReplayCrowd(ScriptedCrowd):
    """An answer with no category serves every category."""

    def __init__(
        self, answers: Iterable[Answer], desk: Desk, *, locate: Locate = Path, pay: Pay = for_free
    ) -> None:
        super().__init__(desk, self._recorded, pay)
        by_image = defaultdict(list)
        for answer in answers:
            by_image[answer.image].append(answer)
        self._answers = ByTrailingPath(by_image.items())
        self._locate = locate
        self._warned = False

    def _recorded(self, task: Task) -> Iterator[Answer]:
        recorded = self._answers.find(self._locate(task.image))
        if recorded is None and not self._warned:
            self._warned = True
            log.warning("No recorded answers fit %s. Such photos stay unlabelled.", task.image)
        for answer in recorded or ():
            if answer.category.casefold() in ("", task.category.casefold()):
                yield replace(answer, image=task.image, category=task.category, size=task.size)
