"""Who answers which task."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from partloop.crowd.protocols import CrowdStore
from partloop.crowd.tally import Tally
from partloop.data.tasks import Batch, Lease, Request, Task

_CHECK_EVERY = 10


class TaskQueue:
    """Leases the tasks of a batch to workers. It takes no locks.

    Every lease is stored before the worker sees the task, so a restart forgets none.
    `is_set_aside` tells, from the workers who skipped a task, whether to stop offering it.
    """

    def __init__(
        self, store: CrowdStore, tally: Tally, *, timeout: float, is_set_aside: Callable[[set[str]], bool]
    ) -> None:
        self._store = store
        self._tally = tally
        self._timeout = timeout
        self._is_set_aside = is_set_aside
        self._requests: dict[str, Request] = {}
        self._checks: dict[str, Request] = {}
        self._ever_leased: defaultdict[str, dict[str, Task]] = defaultdict(dict)
        self._held: defaultdict[str, list[str]] = defaultdict(list)
        self._deadlines: defaultdict[str, dict[str, float]] = defaultdict(dict)
        # A first check comes early, so that careless workers are found before they have done much.
        self._until_check: defaultdict[str, int] = defaultdict(lambda: random.randint(1, 3))

        leases = store.leases()
        # Time does not count while the server is down: a lease that was live when it stopped starts again.
        stopped = max((lease.expires for lease in leases), default=0) - timeout
        for lease in leases:
            self._ever_leased[lease.worker][lease.task.id] = lease.task
            if not tally.history(lease.task, lease.worker):
                self._held[lease.worker].append(lease.task.id)
                if lease.expires > stopped:
                    self._deadlines[lease.task.id][lease.worker] = time.monotonic() + timeout

    def replace(self, batch: Batch) -> None:
        """Whoever holds a task that is still wanted keeps it."""
        self._requests = {request.task.id: request for request in batch.requests}
        self._checks = {
            one.task.id: one for one in batch.hidden_checks() if one.task.id not in self._requests
        }
        for worker in batch.banned:
            self.release(worker)

    def _request(self, task_id: str) -> Request | None:
        return self._requests.get(task_id) or self._checks.get(task_id)

    def _places(self, request: Request) -> int:
        missing = self._tally.missing(request)
        return 0 if not missing or self._is_set_aside(self._tally.skipped_by(request.task)) else missing

    def _holders(self, task: Task) -> set[str]:
        now = time.monotonic()
        return {worker for worker, deadline in self._deadlines.get(task.id, {}).items() if deadline > now}

    def _is_free(self, request: Request, worker: str) -> bool:
        places = self._places(request)
        return (
            places > 0
            and len(self._holders(request.task) - {worker}) < places
            and worker not in self._tally.seen_by(request.task)
        )

    def has_work_for(self, worker: str) -> bool:
        return any(self._is_free(request, worker) for request in self._requests.values())

    def lease(self, worker: str, count: int, idle: float = 0) -> list[Task]:
        """The tasks that a worker holds, topped up to `count`. Asking again gives the same ones.

        They are held until the worker has been idle for the timeout, of which `idle` seconds have passed.
        """
        held = (self._request(task_id) for task_id in self._held[worker])
        tasks = [request.task for request in held if request and self._is_free(request, worker)][:count]
        while len(tasks) < count and (task := self._next(worker, {task.id for task in tasks})):
            tasks.append(task)
        self.record(worker, tasks)
        self.release(worker)
        self._held[worker] = [task.id for task in tasks]
        for task in tasks:
            self._deadlines[task.id][worker] = time.monotonic() + self._timeout - idle
        return tasks

    def record(self, worker: str, tasks: Iterable[Task]) -> None:
        """Store that a worker has been given these tasks."""
        if new := [task for task in tasks if task.id not in self._ever_leased[worker]]:
            self._store.save_leases([Lease(worker, task, time.time() + self._timeout) for task in new])
            self._ever_leased[worker].update((task.id, task) for task in new)

    def _next(self, worker: str, held: set[str]) -> Task | None:
        def first(requests: dict[str, Request]) -> Task | None:
            free = (one for key, one in requests.items() if key not in held and self._is_free(one, worker))
            return next((request.task for request in free), None)

        task = first(self._requests)
        if task is None:
            return None
        if self._until_check[worker] <= 0 and (check := first(self._checks)):
            self._until_check[worker] = random.randint(_CHECK_EVERY // 2, _CHECK_EVERY * 3 // 2)
            return check
        self._until_check[worker] -= 1
        return task

    def release(self, worker: str) -> None:
        for task_id in self._held.pop(worker, ()):
            self._deadlines[task_id].pop(worker, None)

    def ever_leased(self, worker: str) -> dict[str, Task]:
        return self._ever_leased[worker]

    def tasks(self) -> list[Task]:
        return [request.task for request in (*self._requests.values(), *self._checks.values())]

    def needs(self, task: Task) -> bool:
        """Whether an answer to the task would fill a place, and not be a spare.

        After a restart, an answer may arrive before the batch that asks for it.
        """
        return self._tally.missing(self._request(task.id) or Request(task)) > 0

    def wanted(self) -> int:
        """The answers still to come."""
        return sum(map(self._places, self._requests.values()))

    def is_held(self) -> bool:
        """Whether someone is at work on a task that is still wanted."""
        return any(self._holders(one.task) and self._places(one) for one in self._requests.values())
