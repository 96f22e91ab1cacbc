"""How much memory this process may still take."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PAGE = os.sysconf("SC_PAGE_SIZE")
_CGROUPS = Path("/sys/fs/cgroup")


def cgroup_settings(controller: str, name: str) -> Iterator[str]:
    """A setting's text in this process's control group and those above it. Version 2 has the controller ""."""
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                for folder in (own, *own.parents):
                    with suppress(OSError):
                        yield (_CGROUPS / controllers / folder / name).read_text().strip()


def spare_memory() -> int:
    """In bytes, under the machine's size, control groups (containers, Slurm) and `ulimit`."""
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
    return max(0, min(spare))
