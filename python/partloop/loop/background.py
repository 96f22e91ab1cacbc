"""Runs that a page can start, watch and pause: on a thread of their own, or on a command's."""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TypeVar

from partloop.errors import PartloopError
from partloop.loop.project import Project
from partloop.runtime.watching import Paused, RunState, Watcher, current_watcher

log = logging.getLogger(__name__)
T = TypeVar("T")
Scope = Callable[[], AbstractContextManager[object]]
"""Entered around each stretch of work, on the thread that does it."""


class BackgroundRun:
    """Any thread may call any method. Each start reads the project's settings again."""

    def __init__(self, folder: Path | str, threads: int | None = None, scope: Scope = nullcontext) -> None:
        self._folder, self._threads, self._scope = folder, threads, scope
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._watcher = Watcher()
        self._reason = self._error = ""
        self._rounds: int | None = None

    def start(self, rounds: int | None = None) -> None:
        """As `Project.run`, but it returns at once. It does nothing while a run goes on."""
        with self._lock:
            if not self.state().running:
                self._watcher, self._reason, self._error, self._rounds = Watcher(), "", "", rounds
                self._thread = threading.Thread(target=self._run, args=(rounds,), name="partloop run")
                self._thread.start()

    def _run(self, rounds: int | None) -> None:
        current_watcher.set(self._watcher)
        try:
            with Project(self._folder) as project, self._scope():
                self._reason = project.run(rounds, threads=self._threads)
        except Paused:
            self._reason = "paused"
        except (PartloopError, OSError, MemoryError) as error:
            self._error = str(error) or "out of memory"
        except Exception as error:
            self._error = f"{error!r}; the terminal has the details"
            raise

    def pause(self) -> None:
        """Stop at the next sign of progress, as Ctrl-C would. `start` goes on from there."""
        self._watcher.pausing = True

    def wait(self, seconds: float | None = None) -> RunState:
        """Until the run ends, or for at most `seconds`."""
        if self._thread:
            self._thread.join(seconds)
        return self.state()

    def state(self) -> RunState:
        running = self._thread is not None and self._thread.is_alive()
        return _state(running, self._watcher, self._reason, self._error, self._rounds)


class ForegroundRun:
    """A command's work, with its bars in the terminal. Other threads may watch, pause and resume it."""

    def __init__(self, scope: Scope = nullcontext) -> None:
        self._scope = scope
        self._watcher = Watcher(hides_bars=False)
        self._running = threading.Event()
        self._running.set()
        self._rounds: int | None = None

    def run(self, work: Callable[[int | None], T], rounds: int | None = None) -> T:
        """Returns `work(rounds)`. After a pause, it waits for `start` and calls `work` again."""
        self._rounds = rounds
        token = current_watcher.set(self._watcher)
        try:
            while True:
                self._watcher.pausing = False
                try:
                    with self._scope():
                        return work(self._rounds)
                except Paused:
                    log.info("Paused on the page. Go on from there, or stop with Ctrl-C.")
                    self._running.clear()
                    self._running.wait()
        finally:
            current_watcher.reset(token)

    def start(self, rounds: int | None = None) -> None:
        if not self._running.is_set():
            self._rounds = rounds
            self._running.set()

    def pause(self) -> None:
        self._watcher.pausing = True

    def state(self) -> RunState:
        running = self._running.is_set()
        return _state(running, self._watcher, "" if running else "paused", "", self._rounds)


def _state(running: bool, watcher: Watcher, reason: str, error: str, rounds: int | None) -> RunState:
    return RunState(
        running, running and watcher.pausing, watcher.step if running else None, reason, error, rounds
    )
