"""The people who have come to the task page, and the paid places that they hold."""

import math
import time
from dataclasses import dataclass, replace

from partloop.crowd.gallery import Tokens
from partloop.crowd.money import Rate, visit_reference
from partloop.crowd.protocols import CrowdStore
from partloop.data.tasks import Payment, PaymentState, Session, SessionState, current_payments

_SAVE_EVERY_SECONDS = 60
_MOST_IDLE_SECONDS = 30 * 60  # A page that is open, but untouched for this long, counts as left.
_RELOAD_SECONDS = 5  # A page that says it is closing may only be reloading.


@dataclass(slots=True)
class Visitor:
    """A stored session, and what this process has heard from its page, in `time.monotonic` seconds."""

    session: Session
    heard: float = -math.inf
    leaves: float = -math.inf
    """When they count as having left, unless their page calls again."""
    waiting_since: float | None = None
    """Since when their page has had nothing to show."""
    editing: bool = False
    """Their page holds boxes or a correction that they have not yet sent."""

    @property
    def worker(self) -> str:
        return self.session.worker

    @property
    def has_place(self) -> bool:
        return self.session.state is SessionState.OPEN

    def waited(self) -> float:
        return 0 if self.waiting_since is None else time.monotonic() - self.waiting_since


class Sessions:
    """One session for each worker. It takes no locks.

    A paid place is reserved before the first task, paid when the completion code is given, and released if
    the worker leaves first.
    """

    def __init__(self, store: CrowdStore, tokens: Tokens, rate: Rate | None, timeout: float) -> None:
        self.rate = rate
        self._store = store
        self._tokens = tokens
        self._timeout = timeout
        self._visitors = {session.id: Visitor(session) for session in store.sessions()}
        self._payments = current_payments(store.payments())
        for visitor in self._visitors.values():
            if visitor.has_place:
                visitor.leaves = time.monotonic() + timeout  # Their page may be waiting for this restart.
            else:
                self._settle(visitor)

    def get(self, secret: str) -> Visitor | None:
        return self._visitors.get(secret)

    def find(self, worker: str) -> Visitor | None:
        """The session of the worker with this name, in any letter case."""
        found = [one for one in self._visitors.values() if one.worker.casefold() == worker.casefold()]
        return next((one for one in found if one.session.state is not SessionState.NEW), None) or next(
            iter(found), None
        )

    def open(self, worker: str) -> Visitor:
        if (visitor := self.find(worker)) is None:
            session = Session(self._tokens("visit", worker, ""), worker)
            self._store.save_session(session)
            visitor = self._visitors[session.id] = Visitor(session)
        return visitor

    def hear(self, visitor: Visitor, idle: float) -> None:
        """Their page has called, `idle` seconds after they last touched it."""
        visitor.heard = time.monotonic()
        visitor.leaves = visitor.heard + min(self._timeout, max(0, _MOST_IDLE_SECONDS - idle))
        if time.time() - visitor.session.seen > _SAVE_EVERY_SECONDS and idle < _MOST_IDLE_SECONDS:
            self._save(visitor, visitor.session.state)

    def hear_closing(self, visitor: Visitor) -> None:
        visitor.heard = -math.inf
        visitor.leaves = min(visitor.leaves, time.monotonic() + _RELOAD_SECONDS)

    def _save(self, visitor: Visitor, state: SessionState) -> None:
        seen = visitor.session.seen if state is SessionState.ABANDONED else time.time()
        session = replace(visitor.session, state=state, seen=seen)
        self._store.save_session(session)
        visitor.session = session

    def _pay(self, payment: Payment) -> bool:
        if allowed := self._store.add_payments([payment]):
            self._payments[payment.reference] = payment
        return allowed

    def _settle(self, visitor: Visitor) -> None:
        """Pay or release a session's reservation. At a start, this makes good a kill between two writes."""
        held = self._payments.get(visit_reference(visitor.session))
        if held and held.state is PaymentState.RESERVED:
            finished = visitor.session.state is SessionState.FINISHED
            state, cents = (PaymentState.PAID, held.cents) if finished else (PaymentState.RELEASED, 0)
            self._pay(Payment(held.reference, state, cents, visitor.worker))

    def can_pay(self) -> bool:
        return self.rate is None or self._store.cents_left() >= self.rate.cost

    def reserve(self, visitor: Visitor) -> bool:
        """Give the visitor a paid place, unless they have one. False if the budget has none left."""
        if self.rate is None or visitor.has_place:
            return True
        reference = visit_reference(visitor.session)
        if not self._pay(Payment(reference, PaymentState.RESERVED, self.rate.cost, visitor.worker)):
            return False
        self._save(visitor, SessionState.OPEN)
        return True

    def end(self, visitor: Visitor, state: SessionState) -> None:
        """Finish or abandon a paid visit."""
        self._save(visitor, state)
        self._settle(visitor)

    def release_absent(self) -> None:
        for visitor in self.with_places():
            if visitor.leaves <= time.monotonic():
                self.end(visitor, SessionState.ABANDONED)

    def with_places(self) -> list[Visitor]:
        return [visitor for visitor in self._visitors.values() if self.rate and visitor.has_place]

    def heard_within(self, seconds: float) -> list[Visitor]:
        since = time.monotonic() - seconds
        return [visitor for visitor in self._visitors.values() if visitor.heard > since]
