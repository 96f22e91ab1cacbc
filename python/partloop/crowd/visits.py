"""The people who have come to the task page, and what they are owed."""

import math
import time
from dataclasses import dataclass, field

from partloop.crowd.gallery import Tokens
from partloop.crowd.money import Rate
from partloop.crowd.tasks import Desk, Ledger, Task


@dataclass(slots=True)
class Visit:
    """One person's stay. The secret is in their own link, and stands for them."""

    secret: str
    worker: str
    charged: bool = False
    finished: bool = False
    tickets: set[str] = field(default_factory=set)
    """Those answered or skipped."""
    earlier: int = 0
    """The answers of an unpaid visit before a restart, since its tickets are not kept."""
    issued: dict[str, Task] = field(default_factory=dict)
    seen: float = -math.inf
    idle_since: float | None = None


class Visits:
    """A paid visit is charged before its first task, and refunded if the visitor leaves having done none."""

    def __init__(self, desk: Desk, ledger: Ledger, tokens: Tokens, rate: Rate | None, timeout: float) -> None:
        self.rate = rate
        self._desk = desk
        self._ledger = ledger
        self._tokens = tokens
        self._timeout = timeout
        self._visits: dict[str, Visit] = {}
        for secret, kept in desk.kept("visits").items():
            visit = Visit(secret, kept["worker"], kept["charged"], kept["finished"], set(kept["tickets"]))
            if rate is None:
                visit.earlier = desk.count_answers(visit.worker) - len(visit.tickets)
            if visit.charged:
                visit.seen = time.monotonic()  # Their page may have been waiting for this restart.
            self._visits[secret] = visit

    def _save(self, visit: Visit) -> None:
        kept = {"worker": visit.worker, "charged": visit.charged, "finished": visit.finished}
        self._desk.keep("visits", visit.secret, kept | {"tickets": sorted(visit.tickets)})

    def get(self, secret: str) -> Visit | None:
        return self._visits.get(secret)

    def workers(self) -> set[str]:
        return {visit.worker for visit in self._visits.values()}

    def open(self, worker: str, session: str = "") -> Visit:
        secret = self._tokens("visit", worker, session)
        if secret not in self._visits:
            visit = Visit(secret, worker)
            self._save(visit)
            self._visits[secret] = visit
        return self._visits[secret]

    def photos_left(self, visit: Visit) -> int | None:
        return None if self.rate is None else max(0, self.rate.photos - len(visit.tickets))

    def can_pay(self) -> bool:
        return self.rate is None or self._ledger.left() >= self.rate.cost

    def charge(self, visit: Visit) -> bool:
        if self.rate is None or visit.charged:
            return True
        if not self._ledger.charge(f"visit/{visit.secret}", self.rate.cost):
            return False
        visit.charged = True
        self._save(visit)
        return True

    def count(self, visit: Visit, ticket: str) -> None:
        visit.tickets.add(ticket)
        if self.rate:
            self._save(visit)

    def finish(self, visit: Visit) -> None:
        if not visit.finished:
            visit.finished = True
            self._save(visit)

    def present(self, within: float) -> list[Visit]:
        since = time.monotonic() - within
        return [visit for visit in self._visits.values() if visit.seen > since and not visit.finished]

    def owed(self) -> list[Visit]:
        """Those in the middle of paid work."""
        return [visit for visit in self.present(self._timeout) if visit.charged]

    def refund_absent(self) -> None:
        since = time.monotonic() - self._timeout
        for visit in self._visits.values():
            if visit.charged and not visit.finished and not visit.tickets and visit.seen <= since:
                # In this order, a kill between the two can only overstate what was spent.
                visit.charged = False
                self._save(visit)
                self._ledger.charge(f"visit/{visit.secret}", 0)
