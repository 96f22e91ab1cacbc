"""The part of the store that crowds use. `crowd.protocols.CrowdStore` documents its methods."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from partloop.data.labels import Answer
from partloop.data.tasks import (
    Action,
    Kind,
    Lease,
    Payment,
    PaymentState,
    PhotoFile,
    Posting,
    Question,
    Response,
    Session,
    Task,
)
from partloop.errors import PartloopError
from partloop.project.database import Database
from partloop.project.records import from_json, to_json

PHOTO_FOLDER = "photos"
_PAYMENT = ("reference", "state", "cents", "worker", "time")


class CrowdTables(Database):
    """Tasks and responses never change, so each is read from the file once."""

    def __init__(self, path: Path, budget_cents: int | None = None) -> None:
        self.photo_folder = path.parent / PHOTO_FOLDER
        self.budget_cents = budget_cents
        self._tasks: dict[str, Task] = {}
        self._responses: list[Response] = []
        super().__init__(path)

    def _rolled_back(self) -> None:
        self._responses = []

    def photo_file(self, image: str) -> PhotoFile:
        for file, width, height in self.query("SELECT file, width, height FROM photos WHERE name = ?", image):
            return PhotoFile(self.photo_folder / file, (width, height))
        raise PartloopError(f"the project has no photo named {image}")

    def category_names(self) -> list[str]:
        return [name for (name,) in self.query("SELECT name FROM categories ORDER BY id")]

    def one_category_requests(self) -> list[Task]:
        rows = self.query(
            "SELECT task FROM requests JOIN tasks ON tasks.id = task WHERE kind = ?", Kind.BOXES
        )
        return [self._task(task) for (task,) in rows]

    def _add_tasks(self, tasks: Iterable[Task]) -> None:
        new = {task.id: task for task in tasks}
        rows = (
            {
                "id": task.id,
                "kind": task.kind,
                "questions": to_json(tuple[Question, ...], task.questions),
                "serial": task.serial,
            }
            for task in new.values()
        )
        self.insert("tasks", rows, "DO NOTHING")
        self._tasks |= new

    def _task(self, task_id: str) -> Task:
        if task_id not in self._tasks:
            kind, questions, serial = self.query(
                "SELECT kind, questions, serial FROM tasks WHERE id = ?", task_id
            )[0]
            self._tasks[task_id] = Task(Kind(kind), from_json(tuple[Question, ...], questions), serial)
        return self._tasks[task_id]

    def add_responses(self, responses: Sequence[Response]) -> None:
        rows = [
            {
                "time": response.time,
                "task": response.task.id,
                "worker": response.worker,
                "action": response.action,
                "answers": to_json(tuple[Answer, ...], response.answers),
                "tapped": json.dumps(response.tapped),
                "bought": response.bought,
                "seconds": response.seconds,
            }
            for response in responses
        ]
        with self.transaction():
            self._add_tasks(response.task for response in responses)
            self.insert("responses", rows)

    def responses(self, start: int = 0) -> list[Response]:
        with self._lock:
            # No row is ever deleted, so the ids count from 1 without a gap.
            rows = self.query(
                "SELECT task, worker, action, answers, tapped, bought, seconds, time FROM responses"
                " WHERE id > ? ORDER BY id",
                len(self._responses),
            )
            self._responses += [
                Response(
                    self._task(task),
                    worker,
                    Action(action),
                    from_json(tuple[Answer, ...], answers),
                    tuple(json.loads(tapped)),
                    bool(bought),
                    seconds,
                    time,
                )
                for task, worker, action, answers, tapped, bought, seconds, time in rows
            ]
            return self._responses[start:]

    def save_leases(self, leases: Sequence[Lease]) -> None:
        rows = [{"worker": one.worker, "task": one.task.id, "expires": one.expires} for one in leases]
        with self.transaction():
            self._add_tasks(lease.task for lease in leases)
            self.upsert("leases", "worker, task", rows)

    def leases(self) -> list[Lease]:
        rows = self.query("SELECT worker, task, expires FROM leases ORDER BY id")
        return [Lease(worker, self._task(task), expires) for worker, task, expires in rows]

    def save_session(self, session: Session) -> None:
        row = {"id": session.id, "worker": session.worker, "state": session.state}
        self.upsert("sessions", "id", [row | {"details": to_json(Session, session)}])

    def sessions(self) -> list[Session]:
        return [
            from_json(Session, text) for (text,) in self.query("SELECT details FROM sessions ORDER BY rowid")
        ]

    def save_posting(self, posting: Posting) -> None:
        row = {"id": posting.id, "service": posting.service, "details": to_json(Posting, posting)}
        with self.transaction():
            self._add_tasks(posting.tasks)
            self.upsert("postings", "id", [row])

    def postings(self) -> list[Posting]:
        return [
            from_json(Posting, text) for (text,) in self.query("SELECT details FROM postings ORDER BY rowid")
        ]

    def add_payments(self, payments: Sequence[Payment]) -> bool:
        with self.transaction():
            total = before = self.cents_committed()
            latest: dict[str, Payment] = {}
            rows = []
            for payment in payments:
                last = latest.get(payment.reference) or self._last_payment(payment.reference)
                if payment != last:
                    total += payment.cents - (last.cents if last else 0)
                    latest[payment.reference] = payment
                    rows.append({name: getattr(payment, name) for name in _PAYMENT} | {"total": total})
            if self.budget_cents is not None and total > max(before, self.budget_cents):
                return False
            self.insert("payments", rows)
            return True

    def _last_payment(self, reference: str) -> Payment | None:
        return next(iter(self._payments("WHERE reference = ? ORDER BY id DESC LIMIT 1", reference)), None)

    def _payments(self, clause: str, *values: object) -> list[Payment]:
        rows = self.query(f"SELECT {', '.join(_PAYMENT)} FROM payments {clause}", *values)
        return [Payment(reference, PaymentState(state), *rest) for reference, state, *rest in rows]

    def payments(self) -> list[Payment]:
        return self._payments("ORDER BY id")

    def cents_committed(self) -> int:
        """What counts against the budget: money that is paid, owed, or reserved for work that is out."""
        rows = self.query("SELECT total FROM payments ORDER BY id DESC LIMIT 1")
        return int(rows[0][0]) if rows else 0

    def cents_left(self) -> int:
        return (
            sys.maxsize if self.budget_cents is None else max(0, self.budget_cents - self.cents_committed())
        )

    def server_value(self, name: str) -> str | None:
        return next((value for (value,) in self.query("SELECT value FROM server WHERE name = ?", name)), None)

    def save_server_value(self, name: str, value: str) -> None:
        self.upsert("server", "name", [{"name": name, "value": value}])
