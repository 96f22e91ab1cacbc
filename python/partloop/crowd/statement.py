"""What has been paid, what is owed and to whom, and what is set aside for work that is still out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from partloop.crowd.money import dollars
from partloop.data.tasks import (
    Payment,
    PaymentState,
    Response,
    Session,
    SessionState,
    current_payments,
    latest_responses,
    skips_nearly_all,
)


class Visit(NamedTuple):
    """One paid worker's visit to the task page."""

    worker: str
    state: SessionState
    answers: int
    """The tasks that they answered."""
    skips: int = 0


@dataclass(frozen=True, slots=True)
class Statement:
    """A project's money, in cents with fees, and its people's time."""

    paid: int
    owed: int
    """For work that is in, and that the service has not yet been told to pay for."""
    reserved: int
    """For work that is still out. It counts against the budget, and may come back."""
    rehearsed: int
    owed_to: dict[str, int]
    paid_to: dict[str, int]
    visits: list[Visit]
    seconds: float
    """The labelling time that was recorded."""

    @classmethod
    def of(
        cls, payments: Iterable[Payment], sessions: Iterable[Session], responses: Sequence[Response]
    ) -> "Statement":
        """Sum up a store's history of payments, its sessions and its responses."""
        totals, owed_to, paid_to = Counter[PaymentState](), Counter[str](), Counter[str]()
        for payment in current_payments(payments).values():
            totals[payment.state] += payment.cents
            if payment.state in (PaymentState.OWED, PaymentState.PAID):
                (owed_to if payment.state is PaymentState.OWED else paid_to)[payment.worker] += payment.cents
        work = Counter((response.worker, response.is_skip) for response in latest_responses(responses))
        return cls(
            paid=totals[PaymentState.PAID],
            owed=totals[PaymentState.OWED],
            reserved=totals[PaymentState.RESERVED],
            rehearsed=totals[PaymentState.REHEARSED],
            owed_to=dict(owed_to),
            paid_to=dict(paid_to),
            visits=[
                Visit(one.worker, one.state, work[one.worker, False], work[one.worker, True])
                for one in sessions
                if one.state is not SessionState.NEW
            ],
            seconds=sum(response.seconds or 0 for response in responses),
        )

    @property
    def spent(self) -> int:
        """The cost of the work that is in."""
        return self.paid + self.owed + self.rehearsed

    @property
    def without_code(self) -> list[Visit]:
        """The visits with answers that have not been given the completion code."""
        return [
            visit
            for visit in self.visits
            if visit.state is not SessionState.FINISHED
            and visit.answers
            and not skips_nearly_all(visit.skips, visit.answers)
        ]

    def lines(self) -> list[str]:
        """For the terminal. A project that has cost nothing gets none about money."""
        lines = []
        if self.paid or self.owed or self.reserved:
            lines.append(
                f"Paid: {dollars(self.paid)}. Owed: {dollars(self.owed)}."
                f" Reserved for work still out: {dollars(self.reserved)}."
            )
        lines += [f"  {dollars(cents)} is owed to {worker}" for worker, cents in self.owed_to.items()]
        if self.rehearsed:
            lines.append(f"Rehearsed: {dollars(self.rehearsed)}. No money was paid for those answers.")
        if self.visits:
            states = (SessionState.FINISHED, SessionState.OPEN, SessionState.ABANDONED)
            counts = Counter(visit.state for visit in self.visits)
            lines.append(f"Visits: {', '.join(f'{counts[state]} {state}' for state in states)}.")
        lines += [
            f"  {visit.worker} has no completion code yet ({visit.state}, answers: {visit.answers})"
            for visit in self.without_code
        ]
        return lines

    def as_json(self) -> dict[str, Any]:
        """For `status --json`, with money in dollars."""
        amounts = {name: getattr(self, name) / 100 for name in ("paid", "owed", "reserved", "rehearsed")}
        return amounts | {
            "owed_to": {worker: cents / 100 for worker, cents in self.owed_to.items()},
            "paid_to": {worker: cents / 100 for worker, cents in self.paid_to.items()},
            "visits": [visit._asdict() for visit in self.visits],
            "without_code": [visit.worker for visit in self.without_code],
            "minutes": round(self.seconds / 60, 2),
        }
