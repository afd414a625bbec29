"""How much memory an evaluation may use, and how many rows that holds."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

# Where the system does not say how much it has
ASSUMED_MEMORY = 8 * 10**9
# The in-memory path's peak for each row, rounded up: for the row itself, a score, and any other column.
ROW_BYTES, SCORE_BYTES, OTHER_BYTES = 48, 80, 32


def default_limit() -> int:
    """Half of the machine's memory, or of its container's if that is less."""
    physical = ASSUMED_MEMORY
    if hasattr(os, "sysconf"):
        physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *cgroup_limits(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))]) // 2


def cgroup_limits(membership: Path, root: Path) -> list[int]:
    """The memory limits of this process's control group and of those above it, in versions 1 and 2."""
    limits = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            for folder in (Path(group), *Path(group).parents):
                name = "memory.limit_in_bytes" if controllers else "memory.max"
                with suppress(OSError, ValueError):  # no such file, or the word "max"
                    limits.append(int(root.joinpath(controllers, *folder.parts[1:], name).read_text()))
    return limits


def rows_within(limit: int, scores: int, others: int) -> int:
    """How many rows of so many columns can be evaluated in memory."""
    return limit // (ROW_BYTES + scores * SCORE_BYTES + others * OTHER_BYTES)


def reuse_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones for reuse, and they fault in only once."""
    np.empty(30_000_000, np.uint8)
