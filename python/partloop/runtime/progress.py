"""Progress bars, on stderr."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], *, title: str, total: float | None = None, unit: str = "photo") -> "tqdm[T]":
    """A bar with the time left. Quick work shows none, and a log file gets a line every few seconds."""
    from tqdm import tqdm

    live = sys.stderr.isatty()
    return tqdm(
        items, desc=title, total=total, unit=unit, delay=1, mininterval=0.1 if live else 5, leave=not live
    )
