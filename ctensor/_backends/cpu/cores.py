"""How many threads this process can keep busy."""

import math
import os

# The files that hold a container's CPU quota and its period, under cgroups 2 and cgroups 1.
QUOTA_FILES = [
    ["/sys/fs/cgroup/cpu.max"],
    ["/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"],
]


def _words(path: str) -> list[str]:
    with open(path) as file:
        return file.read().split()


def quota_in_cores() -> float:
    for paths in QUOTA_FILES:
        if all(os.access(path, os.R_OK) for path in paths):
            quota, period = (word for path in paths for word in _words(path))
            if quota.isdigit():
                return math.ceil(int(quota) / int(period))
    return math.inf


def usable_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def requested_thread_count() -> int:
    """What OMP_NUM_THREADS asks for, or 0."""
    # OpenMP allows a list, with one count for each level of nesting.
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(requested) if requested.isdecimal() else 0


def default_thread_count() -> int:
    return requested_thread_count() or int(min(len(usable_cores()), quota_in_cores()))
