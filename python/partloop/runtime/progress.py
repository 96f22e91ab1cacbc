"""Progress bars, on stderr. Quick work shows none, and a log file gets a line every few seconds.

Each bar is named after its stage, and counts work of one kind, so that its rate predicts the time left.
"""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, TypeVar

from partloop.runtime.watching import check_paused as check_paused

if TYPE_CHECKING:
    from tqdm import tqdm

T = TypeVar("T")
_SHARE_FORMAT = "{l_bar}{bar}| [{elapsed}<{remaining}]"


def progress(items: Iterable[T], *, title: str, total: float | None = None, unit: str = "photo") -> "tqdm[T]":
    """A bar that advances as `items` are iterated, or by its `update`."""
    from partloop.runtime.bar import Bar

    return Bar(items, desc=title, total=total, unit=unit)


@contextmanager
def stages(costs: Mapping[str, float]) -> Iterator[Callable[[str, float], None]]:
    """One bar for several stages, which shows the current one's title and the time left for all.

    costs: each stage's title, with its expected cost in any one unit, such as photos.
    Gives `report(title, share_done)`, which any thread may call. The bar ends full unless the block raises.
    """
    from partloop.runtime.bar import Bar

    shares, total, lock = dict.fromkeys(costs, 0.0), sum(costs.values()) or 1, threading.Lock()
    with Bar(desc=next(iter(costs), ""), total=total, bar_format=_SHARE_FORMAT) as bar:

        def report(title: str, share: float) -> None:
            with lock:
                gain = max(0.0, min(share, 1.0) - shares[title])
                shares[title] += gain
                bar.set_description_str(title, refresh=False)
                bar.update(min(gain * costs[title], total - bar.n))

        yield report
        bar.n = total


def bars_hidden() -> AbstractContextManager[None]:
    """Keeps the bars out of the lines that the block prints to a terminal."""
    bar = getattr(sys.modules.get("partloop.runtime.bar"), "Bar", None)
    return bar.hidden() if bar else nullcontext()
