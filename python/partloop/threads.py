"""How many threads to use."""

import os

from partloop.errors import PartloopError


def thread_count(requested: int | None = None) -> int:
    """`requested`, or else as many threads as this process may run at once."""
    if requested is None:
        return len(os.sched_getaffinity(0))
    if requested < 1:
        raise PartloopError(f"threads must be 1 or more, not {requested}")
    return requested
