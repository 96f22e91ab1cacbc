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


@dataclass(frozen=True, slots=True)
class RunState:
    running: bool
    pausing: bool
    step: Step | None
    """The work in hand, with the time left."""
    stop_reason: str
    """Why the last run ended early: "paused", or what `Project.run` returned."""
    error: str
    rounds: int | None = None
    """The round at which it was told to stop, if that is not the project's setting."""


class Watcher:
    """Follows the bars of work whose context has it as `current_watcher`. By default it also hides them."""

    def __init__(self, *, hides_bars: bool = True) -> None:
        self.hides_bars = hides_bars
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
