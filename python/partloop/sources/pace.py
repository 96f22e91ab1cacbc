"""Waiting for as long as a service asks."""

import logging
import threading
import time
from collections import deque

_log = logging.getLogger(__name__)
_WORTH_SAYING = 5.0


class Paused(Exception):
    """The service asked for a longer pause than is worth waiting for."""


class Pace:
    """At most `calls` in any `seconds`, and none during a pause. Shared by the threads that call one host."""

    def __init__(self, name: str, calls: int, seconds: float) -> None:
        self._name, self._seconds = name, seconds
        self._starts: deque[float] = deque(maxlen=calls)
        self._resume_at = 0.0
        self._lock = threading.Lock()

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    def wait(self, longest: float) -> None:
        while True:
            with self._lock:
                now = time.monotonic()
                full = len(self._starts) == self._starts.maxlen
                delay = max(self._resume_at, self._starts[0] + self._seconds if full else 0.0) - now
                if delay <= 0:
                    self._starts.append(now)
                    return
            if delay > longest:
                raise Paused(f"it asks for a pause of {delay / 60:.0f} minutes")
            if delay > _WORTH_SAYING:
                _log.info("Waiting %.0f s to keep within the rate limit of %s.", delay, self._name)
            time.sleep(delay)
