"""How much memory this process may still take."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

_PAGE = os.sysconf("SC_PAGE_SIZE")
_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")

task_memory: ContextVar[int | None] = ContextVar("task_memory", default=None)
"""On a Dask worker, the bytes that the running task may take."""


def cgroup_settings(controller: str, name: str) -> Iterator[str]:
    """A setting's text in this process's control group and those above. Version 2's controller is empty."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                for folder in (own, *own.parents):
                    with suppress(OSError):
                        yield (_CGROUPS / controllers / folder / name).read_text().strip()


def spare_memory() -> int:
    """In bytes, under the machine's size, control groups (containers, Slurm), `ulimit` and Dask."""
    mapped, resident, _, _, _, data = (
        _PAGE * int(pages) for pages in Path("/proc/self/statm").read_text().split()[:6]
    )
    spare = [_PAGE * os.sysconf("SC_PHYS_PAGES") - resident]
    for limit in (*cgroup_settings("", "memory.max"), *cgroup_settings("memory", "memory.limit_in_bytes")):
        if limit.isdigit():
            spare.append(int(limit) - resident)
    for kind, used in ((resource.RLIMIT_AS, mapped), (resource.RLIMIT_DATA, data)):
        allowed = resource.getrlimit(kind)[0]
        if allowed != resource.RLIM_INFINITY:
            spare.append(allowed - used)
    if (granted := task_memory.get()) is not None:
        spare.append(granted)
    return max(0, min(spare))
