"""The bar behind `progress`. It is a module of its own because tqdm is slow to import."""

import io
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from partloop.runtime.watching import Step, current_watcher

_Base = tqdm[Any] if TYPE_CHECKING else tqdm


class RecentRate:
    """The rate over the later half of the time so far.

    That leaves out a slow start (loading a network) and a fast one (cached photos), and steadies with time.
    """

    def __init__(self) -> None:
        self._samples = deque([(0.0, 0.0)])

    def __call__(self, seconds: float, done: float) -> float | None:
        """Records a sample, and gives the units a second; None if nothing has been done."""
        samples = self._samples
        if done > samples[-1][1]:
            samples.append((seconds, done))
        while len(samples) > 2 and samples[1][0] <= seconds / 2:
            samples.popleft()
        since, done_then = samples[0]
        return (done - done_then) / (seconds - since) if done > done_then and seconds > since else None


class Bar(_Base):  # type: ignore[misc, valid-type]
    """tqdm, with `RecentRate` and whole lines in a log file."""

    _shown = False

    def __init__(self, items: Iterable[Any] | None = None, **options: Any) -> None:
        self._rate, self._live = RecentRate(), sys.stderr.isatty()
        options |= {"mininterval": 0.1, "leave": False} if self._live else {"mininterval": 5, "position": 0}
        # With tqdm's own `miniters`, a fast start would freeze the bar when the work slows.
        options |= {"delay": 1, "miniters": 0}
        self._watcher = current_watcher.get()
        self._is_hidden = bool(self._watcher and self._watcher.hides_bars)
        if self._is_hidden:
            options |= {"mininterval": 0.1, "file": io.StringIO()}
        super().__init__(items, **options)
        self._tell_watcher()

    def update(self, n: float | None = 1) -> bool | None:
        if self._watcher:
            self._watcher.check()
        shown: bool | None = super().update(n)
        self._tell_watcher()
        return shown

    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        self._shown = not self._is_hidden
        return self._shown and super().display(msg, pos)

    def close(self) -> None:
        if self._watcher and not getattr(self, "disable", True):
            self._watcher.step = None
        super().close()

    def _tell_watcher(self) -> None:
        if self._watcher:
            rate = self.format_dict["rate"]
            left = (self.total - self.n) / rate if rate and self.total else None
            self._watcher.step = Step(self.desc, self.n, self.total, left)

    @property
    def format_dict(self) -> dict[str, Any]:
        values = dict(super().format_dict)
        return values | {"rate": self._rate(values["elapsed"], values["n"])}

    @classmethod
    @contextmanager
    def hidden(cls) -> Iterator[None]:
        """Unlike tqdm's `external_write_mode`, this leaves alone the bars that have not yet appeared."""
        with cls.get_lock():
            bars = [bar for bar in cls._instances if isinstance(bar, cls)]
            shown = [bar for bar in bars if bar._shown and bar._live]
            for bar in shown:
                bar.clear()
            yield
            for bar in shown:
                bar.refresh()

    def status_printer(self, file: Any) -> Callable[[str], None]:
        if self._live:
            return tqdm.status_printer(file)
        # Closing disables the bar, and ends the last line itself.
        return lambda line: print(line, end="" if self.disable else "\n", file=file, flush=True)
