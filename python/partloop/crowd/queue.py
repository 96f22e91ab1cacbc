"""Who answers which task. It takes no locks: its owner does."""

import random
import time
from collections import defaultdict
from dataclasses import dataclass, field

from partloop.crowd.tasks import Desk, Order, Task, missing
from partloop.data.labels import Answer, Key

_CHECK_EVERY = 10


@dataclass(slots=True)
class _Entry:
    task: Task
    missing: int
    seen_by: set[str]
    skips: int
    held_until: dict[str, float] = field(default_factory=dict)

    def holders(self, now: float) -> list[str]:
        return [worker for worker, deadline in self.held_until.items() if deadline > now]


class Queue:
    def __init__(self, desk: Desk, *, timeout: float, most_skips: int) -> None:
        self._desk = desk
        self._timeout = timeout
        self._most_skips = most_skips
        self._tasks: dict[Key, _Entry] = {}
        self._checks: dict[Key, _Entry] = {}
        self._hands: defaultdict[str, list[Key]] = defaultdict(list)
        # A first check comes early, so that careless workers are found before they have done much.
        self._until_check: defaultdict[str, int] = defaultdict(lambda: random.randint(1, 3))

    def replace(self, order: Order) -> None:
        """Whoever holds a task that is still wanted keeps it."""
        tasks = {task.key: self._entry_for(task) for task in order.tasks}
        checks = {task.key: self._entry_for(task) for task in order.hidden_checks() if task.key not in tasks}
        self._tasks, self._checks = tasks, checks
        for worker in order.banned:
            self.release(worker)

    def _entry_for(self, task: Task) -> _Entry:
        skipped = self._desk.skipped_by(*task.key)
        seen = {*self._desk.answered_by(*task.key), *skipped}
        old = self._entry(task.key)
        return _Entry(task, missing(task, self._desk), seen, len(skipped), old.held_until if old else {})

    def _entry(self, key: Key) -> _Entry | None:
        return self._tasks.get(key) or self._checks.get(key)

    def _is_open(self, entry: _Entry) -> bool:
        return entry.missing > 0 and entry.skips < self._most_skips

    def _is_free(self, entry: _Entry, worker: str, now: float) -> bool:
        if not self._is_open(entry) or worker in entry.seen_by:
            return False
        return sum(holder != worker for holder in entry.holders(now)) < entry.missing

    def hand(self, worker: str, count: int) -> list[Task]:
        """The tasks that a worker holds, topped up to `count`. Asking again gives the same ones."""
        now = time.monotonic()
        held = (self._entry(key) for key in self._hands[worker])
        hand = {entry.task.key: entry for entry in held if entry and self._is_free(entry, worker, now)}
        while len(hand) < count and (entry := self._next(worker, hand, now)):
            hand[entry.task.key] = entry
        self.release(worker)
        self._hands[worker] = list(hand)
        for entry in hand.values():
            entry.held_until[worker] = now + self._timeout
        return [entry.task for entry in hand.values()]

    def _next(self, worker: str, hand: dict[Key, _Entry], now: float) -> _Entry | None:
        def first(entries: dict[Key, _Entry]) -> _Entry | None:
            free = (e for key, e in entries.items() if self._is_free(e, worker, now) and key not in hand)
            return next(free, None)

        task = first(self._tasks)
        if task is None:
            return None
        if self._until_check[worker] <= 0 and (check := first(self._checks)):
            self._until_check[worker] = random.randint(_CHECK_EVERY // 2, _CHECK_EVERY * 3 // 2)
            return check
        self._until_check[worker] -= 1
        return task

    def release(self, worker: str) -> None:
        for key in self._hands.pop(worker, ()):
            if entry := self._entry(key):
                entry.held_until.pop(worker, None)

    def finish(self, task: Task, worker: str, answer: Answer | None) -> None:
        """Record an answer, or a skip. One whose place someone else has filled is kept as a spare."""
        entry = self._entry(task.key)
        if answer:
            self._desk.record(answer, bought=bool(entry and entry.missing))
        else:
            self._desk.skip(*task.key, worker)
        if entry:
            entries = self._tasks if task.key in self._tasks else self._checks
            entry.held_until.pop(worker, None)
            entries[task.key] = self._entry_for(entry.task)

    def everything(self) -> list[Task]:
        return [entry.task for entry in (*self._tasks.values(), *self._checks.values())]

    def wanted(self) -> int:
        """The answers still to come."""
        return sum(entry.missing for entry in self._tasks.values() if self._is_open(entry))

    def is_held(self) -> bool:
        now = time.monotonic()
        return any(entry.holders(now) for entry in self._tasks.values())
