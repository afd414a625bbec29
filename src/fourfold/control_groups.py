"""Where Linux keeps the limits of this process's container."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

MEMBERSHIP, ROOT = "/proc/self/cgroup", "/sys/fs/cgroup"


def _read(path: str) -> str:
    with open(path, errors="replace") as file:
        return file.read()


def group_folders(controller: str, membership: str, root: str) -> Iterator[str]:
    """The folders of the process's control group and of those above it, in versions 1 and 2."""
    with suppress(OSError):
        for line in _read(membership).splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                names = [name for name in group.split("/") if name]
                for depth in range(len(names), -1, -1):
                    yield os.path.join(root, controller if controllers else "", *names[:depth])


@cache
def cpu_quota(membership: str = MEMBERSHIP, root: str = ROOT) -> int | None:
    """How many CPUs' time the process may use, rounded up, or None if there is no limit."""
    quotas = []
    for folder in group_folders("cpu", membership, root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # no such file, or the word "max"
                time, period = (int(n) for name in names for n in _read(os.path.join(folder, name)).split())
                quotas += [math.ceil(time / period)] if time > 0 else []
    return min(quotas, default=None)
