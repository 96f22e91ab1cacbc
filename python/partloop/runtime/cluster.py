"""Running `parallel.spread` on a Dask cluster."""

import logging
import pickle
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache
from importlib.metadata import version
from itertools import islice
from typing import Any

from partloop.errors import PartloopError
from partloop.runtime.memory import spare_memory, task_memory
from partloop.runtime.parallel import Item, Result, cluster_in_use

try:
    import cloudpickle
    import distributed
    from distributed.comm.core import CommClosedError
except ImportError as error:
    raise PartloopError("a scheduler needs Dask: install partloop with its extra, [dask]") from error

log = logging.getLogger(__name__)
_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 1
_TASKS_A_THREAD = 3
_VERSION = version("partloop")
_unpacking = threading.Lock()


@contextmanager
def use_cluster(scheduler: str) -> Iterator[None]:
    """Inside this block, heavy work that this thread starts runs on the workers of the scheduler's address.

    The workers need the same partloop, and must see the same files under the same paths.
    """
    try:
        if not scheduler:  # Dask would start a cluster of its own.
            raise ValueError("the address is empty")
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise PartloopError(f"cannot use {scheduler!r} as a Dask scheduler: {error}") from error
    token = cluster_in_use.set(Cluster(client))
    try:
        yield
    finally:
        cluster_in_use.reset(token)
        client.close()


class Cluster:
    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        self._threads: int | None = None
        self._counted = 0.0

    def map(self, function: Callable[[Item], Result], items: Iterable[Item], batch: int) -> Iterator[Result]:
        """In order, and only a little ahead. Dask runs a lost worker's tasks again."""
        name, remaining = uuid.uuid4().hex, iter(items)
        batches = enumerate(iter(lambda: list(islice(remaining, batch)), []))
        waiting: deque[distributed.Future[list[Result]]] = deque()
        try:
            self._count_threads()
            # A task and not scattered data, which would be lost with the worker that held it.
            packed = self._client.submit(bytes, cloudpickle.dumps(function), key=f"function-{name}")
            while True:
                room = _TASKS_A_THREAD * max(1, self._count_threads()) - len(waiting)
                for index, some in islice(batches, max(0, room)):
                    key = (f"partloop-{name}", index)
                    waiting.append(self._client.submit(_work, _VERSION, packed, pickle.dumps(some), key=key))
                if not waiting:
                    return
                if not _finishes_soon(waiting[0]):
                    continue  # Workers may have joined.
                ready = [waiting.popleft()]
                while waiting and waiting[0].status == "finished":  # One round trip fetches them all.
                    ready.append(waiting.popleft())
                for results in self._client.gather(ready):
                    yield from results
        except distributed.KilledWorker as error:
            raise PartloopError(
                "one task ended several Dask workers in turn; see their logs, and give them more memory"
            ) from error
        except Exception as error:  # A lost connection shows in many forms.
            if isinstance(error, CancelledError | CommClosedError) or self._client.status != "running":
                raise PartloopError(
                    "the Dask scheduler has gone away; start it, and run this again"
                ) from error
            raise
        finally:
            for future in waiting:
                future.release()

    def _count_threads(self) -> int:
        if self._client.status != "running":
            raise CommClosedError
        if self._threads is None or time.monotonic() > self._counted + _RECOUNT_SECONDS:
            threads = sum(self._client.nthreads().values())
            if not threads and self._threads != 0:
                log.info("Waiting for Dask workers")
            self._threads, self._counted = threads, time.monotonic()
        return self._threads


def _finishes_soon(future: "distributed.Future[Any]") -> bool:
    if not future.done():
        try:
            future.exception(timeout=_RECOUNT_SECONDS)
        except TimeoutError:
            return False
    return True


def _work(wanted_version: str, function: bytes, items: bytes) -> list[Any]:
    """Runs on a worker. The items come pickled, or Dask would search them for tasks and rebuild them."""
    if wanted_version != _VERSION:
        raise PartloopError(f"a Dask worker has partloop {_VERSION}; it needs {wanted_version}")
    with _unpacking:
        work = _unpack(function)
    worker = distributed.get_worker()
    token = task_memory.set(
        min(worker.memory_manager.memory_limit or 2**62, spare_memory()) // worker.state.nthreads
    )
    try:
        return [work(item) for item in pickle.loads(items)]
    finally:
        task_memory.reset(token)


@lru_cache(maxsize=2)
def _unpack(function: bytes) -> Any:
    """Kept between tasks, so that a worker loads a model and its backbone once."""
    return pickle.loads(function)
