"""How many threads to use."""

import math
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from numbers import Integral

from partloop.errors import PartloopError
from partloop.runtime.memory import cgroup_settings

_LOW_PRIORITY = 15


def thread_count(requested: int | None = None) -> int:
    """`requested`, or else the least that affinity, CPU quotas, Slurm and OMP_NUM_THREADS allow.

    Raises PartloopError unless `requested` is None or a positive whole number.
    """
    if requested is None:
        slurm = _count_in("SLURM_CPUS_PER_TASK") or _count_in("SLURM_CPUS_ON_NODE")
        limits = (len(os.sched_getaffinity(0)), _cpu_quota(), slurm, _count_in("OMP_NUM_THREADS"))
        return min(filter(None, limits))
    if isinstance(requested, bool) or not isinstance(requested, Integral) or requested < 1:
        raise PartloopError(f"threads must be 1 or more, and a whole number, not {requested!r}")
    return int(requested)


def lower_priority(task: int = 0) -> None:
    """Lets other work go first. It holds for this thread or that process, and for all that it then starts."""
    with suppress(OSError):  # The process may have ended, or be lower already.
        os.setpriority(os.PRIO_PROCESS, task, _LOW_PRIORITY)


@contextmanager
def priority_restored() -> Iterator[None]:
    """This thread's, as far as the system lets its user raise one."""
    before = os.getpriority(os.PRIO_PROCESS, 0)
    try:
        yield
    finally:
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, 0, before)


@contextmanager
def limit_blas(requested: int | None) -> Iterator[None]:
    """Holds the BLAS libraries that are loaded to `thread_count`. They know nothing of quotas or Slurm."""
    from threadpoolctl import ThreadpoolController

    threads = thread_count(requested)
    pools = ThreadpoolController().select(user_api="blas")
    too_wide = [pool["filepath"] for pool in pools.info() if pool["num_threads"] > threads]
    with pools.select(filepath=too_wide).limit(limits=threads):
        yield


@contextmanager
def limit_process(requested: int | None) -> Iterator[None]:
    """For a command: sets the default of the whole process, and of the libraries that it has yet to load."""
    threads = thread_count(requested)
    # Bound, OpenMP would pin this thread to one core, and with it every thread that Python or ONNX starts.
    settings = {"OMP_NUM_THREADS": str(threads), "OMP_PROC_BIND": "false"}
    settings["OPENCV_FOR_THREADS_NUM"] = str(threads)
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        if (_count_in(name) or 0) > threads:
            settings[name] = str(threads)
    with _environment(settings), limit_blas(threads) if "numpy" in sys.modules else nullcontext():
        yield


def without_blas_threads() -> AbstractContextManager[None]:
    """For a command that needs none: keeps NumPy from starting a thread for each core when it loads."""
    return _environment({"OPENBLAS_NUM_THREADS": "1"})


@contextmanager
def _environment(settings: Mapping[str, str]) -> Iterator[None]:
    with ExitStack() as undo:
        for name in settings:
            if name in os.environ:
                undo.callback(os.environ.__setitem__, name, os.environ[name])
            else:
                undo.callback(os.environ.pop, name)
        os.environ.update(settings)
        yield


def _count_in(variable: str) -> int | None:
    outermost = os.environ.get(variable, "").split(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else None


@cache
def _cpu_quota() -> int | None:
    """In cores, rounded up."""
    quotas = [setting.split() for setting in cgroup_settings("", "cpu.max")]
    version_1 = (cgroup_settings("cpu", name) for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us"))
    quotas += map(list, zip(*version_1, strict=False))
    return min(
        (math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdecimal()), default=None
    )
