"""The task page's other half: it admits people, hands them tasks and takes their answers."""

import re
import threading
import time
import unicodedata
from pathlib import Path
from typing import Any

from partloop.crowd.gallery import Gallery, Tokens
from partloop.crowd.money import Rate
from partloop.crowd.queue import Queue
from partloop.crowd.settings import CrowdSettings
from partloop.crowd.tasks import MOST_SKIPS, OWNER, Desk, Ledger, Order, Outcome, Task
from partloop.crowd.verdicts import Refusal, Verdict
from partloop.crowd.visits import Visit, Visits

_HAND = 2  # The photo on the screen, and the next.
_POLLING_SECONDS = 3  # A page that is waiting for work calls more often than this.


class Office:
    """Any thread may call any method."""

    def __init__(
        self, settings: CrowdSettings, folder: Path, desk: Desk, ledger: Ledger, *, owner: bool
    ) -> None:
        self._settings = settings
        self._desk = desk
        self._owner = owner
        self._tokens = Tokens(desk)
        self.gallery = Gallery(folder, self._tokens)
        self.invitation = None if owner else self._tokens("invitation")
        self.rate = None
        if settings.web_pay_cents and not owner:
            self.rate = Rate(settings.web_pay_cents, settings.web_fee_percent, settings.photos_per_payment)
        timeout = settings.task_timeout_seconds
        self._queue = Queue(desk, timeout=timeout, most_skips=1 if owner else MOST_SKIPS)
        self._visits = Visits(desk, ledger, self._tokens, self.rate, timeout)
        self._order = Order(())
        self._ordered_at = time.monotonic()
        self._briefs: dict[str, Any] = {}
        self._round, self._round_size = 0, 0
        self._closing = False
        self._changed = threading.Condition()

    def post(self, order: Order) -> None:
        briefs = {category: self.gallery.brief(brief) for category, brief in order.briefs.items()}
        with self._changed:
            self._queue.replace(Order(order.tasks) if self._owner else order)
            self._order, self._briefs, self._ordered_at = order, briefs, time.monotonic()
            if self._owner:
                self._round, self._round_size = _round_of(order, self._desk)
            for task in self._queue.everything():
                self.gallery.publish(task.path)

    def wait(self) -> tuple[Outcome | None, int]:
        """Wait briefly. Returns how the order ended, if it has, and the answers still wanted."""
        with self._changed:
            if self._queue.wanted():
                self._changed.wait(0.2)
            self._visits.refund_absent()
            wanted = self._queue.wanted()
            if not wanted or self._is_stuck():
                return Outcome.DONE, wanted
            if not self._visits.can_pay() and not self._visits.owed():
                return Outcome.OUT_OF_BUDGET, wanted
            return None, wanted

    def _is_stuck(self) -> bool:
        """A small team has answered all it can, and nobody else has come. A panel can send more people."""
        present = [v for v in self._visits.present(_POLLING_SECONDS) if v.worker not in self._order.banned]
        if (self.rate and self._visits.can_pay()) or not present or self._queue.is_held():
            return False
        patience = 0 if self._owner else self._settings.patience_seconds
        return all(v.seen > self._ordered_at and self._idle_for(v) > patience for v in present)

    def _idle_for(self, visit: Visit) -> float:
        return 0 if visit.idle_since is None else time.monotonic() - visit.idle_since

    def close(self) -> tuple[int, int]:
        """Hand out no more. Returns how many are still owed their code, and how many pages are listening."""
        with self._changed:
            self._closing = True
            return len(self._visits.owed()), len(self._visits.present(_POLLING_SECONDS))

    def admit_owner(self) -> str:
        with self._changed:
            return self._visits.open(OWNER).secret

    def admit_by_name(self, name: str) -> str:
        name = " ".join(unicodedata.normalize("NFKC", name).split())
        if self._settings.completion_code:
            raise Refusal("Please open this study from Prolific.")
        if not 0 < len(name) <= 40 or not name.isprintable() or ":" in name:
            raise Refusal("Please give a name of 1 to 40 characters, with no colon.")
        with self._changed:
            if name.casefold() in {worker.casefold() for worker in (OWNER, *self._visits.workers())}:
                raise Refusal("That name is taken. If it is yours, open the link that you used before.")
            return self._visits.open(name).secret

    def admit_from_prolific(self, participant: str, session: str) -> str:
        if not re.fullmatch(r"\w{1,64}", participant, re.ASCII) or not re.fullmatch(r"\w{0,64}", session):
            raise Refusal("This link lacks your Prolific ID. Please open the study from Prolific.")
        with self._changed:
            return self._visits.open(f"prolific:{participant}", session).secret

    def visit(self, secret: str) -> Visit | None:
        with self._changed:
            visit = self._visits.get(secret)
        return visit if visit and (visit.worker == OWNER) == self._owner else None

    def exchange(self, visit: Visit, verdict: Verdict | None) -> dict[str, Any]:
        """Take a verdict, if there is one, and say what the page shows next."""
        with self._changed:
            if verdict:
                self._take(visit, verdict)
                self._changed.notify_all()
            reply = self._next(visit)
            visit.seen = -float("inf") if reply["state"] == "closed" else time.monotonic()
            return reply | self._progress(visit)

    def _progress(self, visit: Visit) -> dict[str, int]:
        """The owner works through a round, and anyone else through their own visit."""
        if self._owner:
            return {"round": self._round, "done": self._round_size - self._queue.wanted()}
        return {"done": visit.earlier + len(visit.tickets)}

    def _ticket(self, visit: Visit, task: Task) -> str:
        return self._tokens("ticket", visit.secret, *task.key)

    def _take(self, visit: Visit, verdict: Verdict) -> None:
        task = visit.issued.get(verdict.ticket)
        if task is None:  # It may have been issued before a restart.
            task = next(
                (t for t in self._queue.everything() if self._ticket(visit, t) == verdict.ticket), None
            )
        if task is None or not self._visits.charge(visit):
            raise Refusal("That task is no longer open.")
        answer = verdict.answer(*task.key, visit.worker, task.size)
        if answer and self._owner and OWNER in self._desk.answered_by(*task.key):
            self._desk.correct(answer)
        else:
            self._queue.finish(task, visit.worker, answer)
        self._visits.count(visit, verdict.ticket)

    def _next(self, visit: Visit) -> dict[str, Any]:
        left = self._visits.photos_left(visit)
        over = self._closing or visit.finished or left == 0 or visit.worker in self._order.banned
        tasks = [] if over else self._queue.hand(visit.worker, min(_HAND, left or _HAND))
        if tasks and self._visits.charge(visit):
            visit.idle_since = None
            return self._work(visit, tasks) | {"left": self._queue.wanted() if self._owner else left}
        self._queue.release(visit.worker)
        visit.idle_since = visit.idle_since or time.monotonic()
        if visit.charged and (over or self._idle_for(visit) > self._settings.patience_seconds):
            self._visits.finish(visit)
            return {"state": "finished", "code": self._settings.completion_code}
        return {
            "state": "closed" if over or tasks else "waiting",
            "unpaid": bool(self.rate) and not visit.charged,
        }

    def _work(self, visit: Visit, tasks: list[Task]) -> dict[str, Any]:
        described = []
        for task in tasks:
            ticket = self._ticket(visit, task)
            visit.issued[ticket] = task
            suggestion = task.suggestion if self._owner else ()
            described.append(self.gallery.task(task, ticket) | {"suggestion": suggestion})
        briefs = {task.category: self._briefs.get(task.category) for task in tasks}
        return {"state": "working", "tasks": described, "briefs": briefs}


def _round_of(order: Order, desk: Desk) -> tuple[int, int]:
    """An order's round, or 0, and its size. A resumed round's order lacks what was answered before."""
    rounds, keys = desk.rounds(), {task.key for task in order.tasks}
    number = max((rounds.get(key, 0) for key in keys), default=0)
    return number, len(keys | {key for key, asked in rounds.items() if asked == number})
