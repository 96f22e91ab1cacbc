"""Who has answered or skipped what, kept up to date from the store."""

from collections import defaultdict
from collections.abc import Sequence, Set

from partloop.crowd.protocols import CrowdStore
from partloop.data.labels import Key
from partloop.data.tasks import OWNER, Kind, Request, Response, Task, careless_workers, is_model

MOST_SKIPS = 3
"""A task that this many people have skipped is shown to no one else."""


class Tally:
    """An index of the store's responses, each of which it reads once. It takes no locks."""

    def __init__(self, store: CrowdStore) -> None:
        self._store = store
        self._read = 0
        self._by_task: defaultdict[str, dict[str, list[Response]]] = defaultdict(dict)
        self._by_worker: defaultdict[str, dict[str, Response]] = defaultdict(dict)
        self._by_key: defaultdict[Key, dict[str, set[str]]] = defaultdict(dict)
        """For each worker, the one-photo tasks in which they answered the key."""
        self._careless: set[str] = set()
        self.refresh()

    def refresh(self) -> None:
        """Take in the responses that were stored since the last call."""
        new = self._store.responses(self._read)
        self._read += len(new)
        for response in new:
            if not is_model(response.worker):  # Its answers fill no request to people.
                self._index(response)
        for worker in {response.worker for response in new} - {OWNER}:
            self._careless.discard(worker)
            self._careless |= careless_workers(self._by_worker[worker].values())

    def _index(self, response: Response) -> None:
        task, worker = response.task.id, response.worker
        history = self._by_task[task].setdefault(worker, [])
        for answer in history[-1].answers if history else ():
            self._by_key[answer.image, answer.category].get(worker, set()).discard(task)
        if not response.task.kind.is_sheet:
            for answer in response.answers:
                self._by_key[answer.image, answer.category].setdefault(worker, set()).add(task)
        history.append(response)
        self._by_worker[worker][task] = response

    def add(self, responses: Sequence[Response]) -> None:
        """Store the responses, all or none."""
        if responses:
            self._store.add_responses(responses)
            self.refresh()

    def history(self, task: Task, worker: str) -> Sequence[Response]:
        """All that a worker has sent for a task, oldest first."""
        return self._by_task.get(task.id, {}).get(worker, ())

    def work_of(self, worker: str) -> list[Response]:
        """A worker's last response to each task, in the order in which they first responded."""
        return list(self._by_worker.get(worker, {}).values())

    def answered_by(self, task: Task) -> set[str]:
        """Those who have answered the task. One category's boxes count from whichever task they came."""
        if task.kind is Kind.BOXES:
            return self._boxed_by(task.keys[0])
        return {worker for worker, sent in self._by_task.get(task.id, {}).items() if not sent[-1].is_skip}

    def _boxed_by(self, key: Key) -> set[str]:
        return {worker for worker, tasks in self._by_key.get(key, {}).items() if tasks}

    def skipped_by(self, task: Task) -> set[str]:
        return {worker for worker, sent in self._by_task.get(task.id, {}).items() if sent[-1].is_skip}

    def seen_by(self, task: Task) -> set[str]:
        """Those who have responded to the task, or answered its main question in another."""
        elsewhere = self._boxed_by(task.keys[0]) if task.kind in (Kind.BOXES, Kind.PHOTO) else set()
        return elsewhere.union(self._by_task.get(task.id, ()))

    def missing(self, request: Request) -> int:
        """How many more answers a request needs."""
        return max(0, request.total - len(self.answered_by(request.task)))

    @property
    def careless(self) -> Set[str]:
        """Those who skip nearly everything, or fail planted checks."""
        return self._careless
