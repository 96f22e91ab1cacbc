"""Running a function on many items at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from os import PathLike
from pathlib import Path
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Executor(Protocol):
    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], batch: int
    ) -> Iterator[Result]: ...


cluster_in_use: ContextVar[Executor | None] = ContextVar("cluster_in_use", default=None)
# A task costs milliseconds to schedule, and a photo only tens of them to search.
_PHOTOS_A_TASK = 8


def on_cluster() -> bool:
    """Whether `spread` would send work away."""
    return cluster_in_use.get() is not None


def for_workers(path: str | PathLike[str]) -> Path:
    """A path as `spread` needs it: a cluster's workers have working folders of their own."""
    return Path(path).absolute() if on_cluster() else Path(path)


def spread(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, *, batch: int = _PHOTOS_A_TASK
) -> Iterator[Result]:
    """`map_in_order`, or inside `use_cluster` the same on its workers, `batch` items at a time.

    So everything must pickle, and a call must be safe to repeat.
    """
    cluster = cluster_in_use.get()
    return cluster.map(function, items, batch) if cluster else map_in_order(function, items, threads)


def map_in_order(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Like `map`, on threads. It reads only a little ahead, so memory stays flat."""
    if threads == 1:
        yield from map(function, items)
        return
    waiting: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 3 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
