"""How much memory an evaluation may use, and how many rows that holds."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fourfold.control_groups import MEMBERSHIP, ROOT, group_folders

if TYPE_CHECKING:
    from fourfold.sources.windows import RowSize

# Where the system does not say how much it has
ASSUMED_MEMORY = 8 * 10**9
# The in-memory path's peak for each row, rounded up: for the row itself, a score, and any other column.
ROW_BYTES, SCORE_BYTES, OTHER_BYTES = 48, 80, 32
# A text is held by Python, and by DuckDB as it reads, sorts and looks it up.
TEXT_COPIES = 4


def default_limit() -> int:
    """Half of the machine's memory, or of its container's if that is less."""
    physical = ASSUMED_MEMORY
    if hasattr(os, "sysconf"):
        physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *cgroup_limits(MEMBERSHIP, ROOT)]) // 2


def cgroup_limits(membership: str, root: str) -> list[int]:
    """The memory limits of this process's control group and of those above it, in versions 1 and 2."""
    limits = []
    for folder in group_folders("memory", membership, root):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # no such file, or the word "max"
                limits.append(int(Path(folder, name).read_text()))
    return limits


def rows_within(limit: int, row: RowSize) -> int:
    """How many such rows can be evaluated in memory."""
    return limit // (
        ROW_BYTES + row.numbers * SCORE_BYTES + row.others * OTHER_BYTES + row.text_bytes * TEXT_COPIES
    )


def reuse_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones for reuse, and they fault in only once."""
    np.empty(30_000_000, np.uint8)
