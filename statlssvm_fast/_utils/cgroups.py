"""The memory and CPU limits of the process's Linux control groups, v1 and v2."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_ROOT = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def _list_directories(controller: str) -> Iterator[tuple[Path, bool]]:
    """Yield the directory of the process's cgroup and of each ancestor, and whether it is v2."""
    if not _MEMBERSHIP.exists():
        return
    for line in _MEMBERSHIP.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for ancestor in (group, *group.parents):
                yield _ROOT / controllers / ancestor, not controllers


def read_available_bytes() -> Iterator[int]:
    """Yield the memory left under each limit. Clean page cache is reclaimable, so it is free."""
    for directory, is_v2 in _list_directories("memory"):
        names = ("max", "current") if is_v2 else ("limit_in_bytes", "usage_in_bytes")
        cached = ("active_file", "inactive_file")
        dirty = ("file_dirty", "file_writeback") if is_v2 else ("dirty", "writeback")
        with suppress(OSError, ValueError):  # the file is not visible, or the limit is "max"
            limit, usage = (int((directory / f"memory.{name}").read_text()) for name in names)
            counters = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
            cached_bytes, dirty_bytes = (
                sum(int(counters.get(key if is_v2 else f"total_{key}", 0)) for key in keys)
                for keys in (cached, dirty)
            )
            yield limit - usage + max(cached_bytes - dirty_bytes, 0)


@cache
def read_cpu_quotas() -> list[int]:
    """Return each CPU quota as a number of CPUs, rounded up."""
    quotas = []
    for directory, is_v2 in _list_directories("cpu"):
        names = ["cpu.max"] if is_v2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):
            text = " ".join((directory / name).read_text() for name in names)
            quota, period = map(int, text.split())
            if quota > 0:  # v1 writes -1 for no quota
                quotas.append(math.ceil(quota / period))
    return quotas
