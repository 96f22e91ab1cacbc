"""A run on a thread of its own, which a page can start, watch and pause."""

import threading
from dataclasses import dataclass
from pathlib import Path

from partloop.errors import PartloopError
from partloop.loop.project import Project
from partloop.runtime.watching import Paused, Step, Watcher, current_watcher


@dataclass(frozen=True, slots=True)
class RunState:
    running: bool
    pausing: bool
    step: Step | None
    """The work in hand, with the time left."""
    stop_reason: str
    """Why the last run ended early: "paused", or what `Project.run` returned."""
    error: str


class BackgroundRun:
    """Any thread may call any method. Each start reads the project's settings again."""

    def __init__(self, folder: Path | str, threads: int | None = None) -> None:
        self._folder, self._threads = folder, threads
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._watcher = Watcher()
        self._reason = self._error = ""

    def start(self, rounds: int | None = None) -> None:
        """As `Project.run`, but it returns at once. It does nothing while a run goes on."""
        with self._lock:
            if not self.state().running:
                self._watcher, self._reason, self._error = Watcher(), "", ""
                self._thread = threading.Thread(target=self._run, args=(rounds,), name="partloop run")
                self._thread.start()

    def _run(self, rounds: int | None) -> None:
        current_watcher.set(self._watcher)
        try:
            with Project(self._folder) as project:
                self._reason = project.run(rounds, threads=self._threads)
        except Paused:
            self._reason = "paused"
        except (PartloopError, OSError, MemoryError) as error:
            self._error = str(error) or "out of memory"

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
        step = self._watcher.step if running else None
        return RunState(running, running and self._watcher.pausing, step, self._reason, self._error)
