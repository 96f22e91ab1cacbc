"""How far a run has got with its searches and its requests."""

from dataclasses import dataclass

from partloop.data.tasks import Task


@dataclass(frozen=True, slots=True)
class Search:
    """One keyword's search."""

    round: int = 0
    """The last round that took results."""
    cursor: str | None = None
    exhausted: bool = False


@dataclass(frozen=True, slots=True)
class RequestState:
    task: Task
    total: int
    """The workers who should answer it, in all."""
    round: int
    """When it was first requested."""
    open: bool
    """The crowd has yet to finish with it."""
