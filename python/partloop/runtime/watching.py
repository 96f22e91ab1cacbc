"""Following and pausing work from another thread."""

from contextvars import ContextVar
from dataclasses import dataclass


class Paused(KeyboardInterrupt):
    """Stops watched work as Ctrl-C would."""


@dataclass(frozen=True, slots=True)
class Step:
    """What a bar would show."""

    title: str
    done: float
    total: float | None
    seconds_left: float | None


class Watcher:
    """Takes the place of the bars, for work whose context has it as `current_watcher`."""

    def __init__(self) -> None:
        self.step: Step | None = None
        self.pausing = False
        """Any thread may set it. The work then raises `Paused` when it next makes progress."""

    def check(self) -> None:
        if self.pausing:
            raise Paused


current_watcher: ContextVar[Watcher | None] = ContextVar("current_watcher", default=None)


def check_paused() -> None:
    """For loops that wait without a bar. Raises Paused if their watcher asks for it."""
    if watcher := current_watcher.get():
        watcher.check()
