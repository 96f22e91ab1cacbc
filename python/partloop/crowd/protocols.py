"""What every crowd offers the loop, and what it needs from the project's store."""

from collections.abc import Sequence
from enum import Enum
from typing import Protocol

from partloop.data.tasks import (
    Batch,
    Capabilities,
    Lease,
    Payment,
    PhotoFile,
    Posting,
    Response,
    Session,
    Task,
)


class Outcome(Enum):
    """Why `Crowd.ask` returned."""

    DONE = "done"
    """Every task has its total, or can get no more: it was skipped, or everyone has answered it."""
    OUT_OF_BUDGET = "out of budget"
    """Some tasks are short, and no more can be paid for."""
    LATER = "later"
    """The answers come in a later run. The crowd has told the user what to do."""


class Crowd(Protocol):
    """Whoever answers tasks. Responses go to the store as they arrive, and the loop reads them there."""

    @property
    def capabilities(self) -> Capabilities: ...

    def ask(self, batch: Batch) -> Outcome:
        """Get the missing responses, and wait for them. It is safe to repeat after a kill."""

    def offer(self, batch: Batch) -> None:
        """Give waiting people work, or new suggestions, and return at once. Other crowds do nothing."""

    def close(self, *, finished: bool = True) -> None:
        """Stop. If the run was interrupted and is not `finished`, people are paused and no visit ends."""


class CrowdStore(Protocol):
    """A crowd's durable state. Any thread may call it, and a write is on disk when it returns.

    A record that names a task which the store has not seen adds that task.
    """

    def photo_file(self, image: str) -> PhotoFile:
        """Where one of the project's photos is, and its size."""

    def category_names(self) -> Sequence[str]:
        """Every category that the project ever had, in the order of the class ids."""

    def one_category_requests(self) -> Sequence[Task]:
        """Every task of `Kind.BOXES` that was ever requested, closed ones too."""

    def add_responses(self, responses: Sequence[Response]) -> None:
        """Append all of them or none."""

    def responses(self, start: int = 0) -> Sequence[Response]:
        """Every response in order of arrival, leaving out the first `start`."""

    def save_leases(self, leases: Sequence[Lease]) -> None:
        """Add leases, or replace those with the same worker and task."""

    def leases(self) -> Sequence[Lease]:
        """Every lease, expired ones too, in the order in which they were first saved."""

    def save_session(self, session: Session) -> None:
        """Add a session, or replace the one with its id."""

    def sessions(self) -> Sequence[Session]:
        """In the order in which they were first saved."""

    def save_posting(self, posting: Posting) -> None:
        """Add a posting, or replace the one with its id."""

    def postings(self) -> Sequence[Posting]:
        """In the order in which they were first saved."""

    def add_payments(self, payments: Sequence[Payment]) -> bool:
        """Append all of them or none, leaving out any that equals the last one with its reference.

        Returns False, and appends none, if together they raise the total and take it past the budget.
        """

    def payments(self) -> Sequence[Payment]:
        """The whole history, in order."""

    def cents_left(self) -> int:
        """The budget less the current payments, at least 0. With no budget, `sys.maxsize`."""

    def server_value(self, name: str) -> str | None:
        """What keeps links the same from run to run: "key" and "port"."""

    def save_server_value(self, name: str, value: str) -> None: ...
