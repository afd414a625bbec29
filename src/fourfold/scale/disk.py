"""Runs on one machine: DuckDB reads the files a window at a time, and each group is a temporary file."""

from __future__ import annotations

import errno
import os
import shutil
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from fourfold import kernels, progress
from fourfold.errors import InputError, option
from fourfold.kernels.threads import thread_count
from fourfold.scale.backend import Backend, Batch, Dataset, Group, Item, Result, Routed, pieces
from fourfold.scale.memory import default_limit, reuse_freed_memory, rows_within
from fourfold.sources.engine import DISK_FULL
from fourfold.sources.files import Files
from fourfold.sources.table import Request
from fourfold.sources.windows import Seekable, has_more_rows, seekable

# The memory set aside for each record of a group. It covers a range of twice the planned size.
RECORD_BYTES = 800
# Larger batches and groups gain no speed, and smaller ones lose much.
FEWEST_ROWS, MOST_ROWS = 1 << 15, 1 << 20


class Disk(Backend):
    where = "on files that are too large for the memory limit"

    def __init__(self, files: Files) -> None:
        self.table = self._files = files
        limit = files.engine.memory_bytes or default_limit()
        self._limit, self._engine = limit, files.engine
        self.way_out = f"raise {option('memory_limit')}"
        self.workers = max(1, min(thread_count(), limit // (RECORD_BYTES * FEWEST_ROWS)))
        self.group_rows = _bounded(limit // (RECORD_BYTES * self.workers))
        self._parts: list[Seekable] = []

    def is_needed(self, requests: Sequence[Request]) -> bool:
        return has_more_rows(self._files, self._rows_within(self._limit, requests))

    def holds(self, requests: Sequence[Request]) -> bool:
        """Whether the rows fit in memory once a join has given them these columns."""
        numbers = sum(request.role == "number" for request in requests)
        return not has_more_rows(self._files, rows_within(self._limit, numbers, len(requests) - numbers + 1))

    def _rows_within(self, limit: int, requests: Sequence[Request]) -> int:
        numbers = [request.column for request in requests if request.role == "number"]
        return rows_within(limit, self._files.width(numbers), len(requests) - len(numbers))

    def batches(self, requests: Sequence[Request]) -> Dataset[Batch]:
        reuse_freed_memory()
        size = max(1, min(self._rows_within(self._limit // (2 * self.workers), requests), MOST_ROWS))
        self._parts = seekable(self._files, requests, size)
        self._starts = [0, *accumulate(part.rows for part in self._parts)]

        def read(part: Seekable, offset: int, start: int) -> Batch:
            return Batch(part.window(self._engine, start, size), offset + start)

        windows = [
            partial(read, part, offset, start)
            for part, offset in zip(self._parts, self._starts, strict=False)
            for start in range(0, part.rows, size)
        ]
        return Stored(self, windows)

    def place(self, row: int) -> str:
        number = bisect_right(self._starts, row) - 1
        return self._parts[number].scan.place(row - self._starts[number])

    @contextmanager
    def scratch_folder(self) -> Iterator[str]:
        folder = self._engine.scratch_file()
        try:
            os.mkdir(folder)
            yield folder
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise InputError(DISK_FULL) from None
            raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _bounded(rows: int) -> int:
    return max(FEWEST_ROWS, min(rows, MOST_ROWS))


class Stored(Dataset[Item]):
    def __init__(self, disk: Disk, loaders: Sequence[Callable[[], Item]]) -> None:
        self._disk, self._loaders = disk, loaders

    def _each(self, doing: str, work: Callable[[Item], Result]) -> Iterator[Result]:
        """In order. This thread loads a few items, since DuckDB's connection is its own, and all work on them."""

        def at_once(items: list[Item]) -> list[Result]:
            return kernels.run(lambda number: work(items[number]), len(items))

        for start in range(0, len(self._loaders), self._disk.workers):
            progress.listener.get()(doing, start / len(self._loaders))
            yield from at_once([load() for load in self._loaders[start : start + self._disk.workers]])

    def reduce(
        self, doing: str, read: Callable[[Item], Result], merge: Callable[[Result, Result], Result]
    ) -> Result | None:
        merged = None
        for result in self._each(doing, read):
            merged = result if merged is None else merge(merged, result)
        return merged

    @contextmanager
    def shuffle(
        self,
        doing: str,
        route: Callable[[Item], Iterable[Routed]],
        dtype: np.dtype[Any],
        groups: int,
        reused: bool = False,
    ) -> Iterator[Dataset[Group]]:
        with self._disk.scratch_folder() as folder:
            writing = threading.Lock()

            def scatter(item: Item) -> None:
                for routed in route(item):
                    numbers, data, bounds = pieces(routed)
                    with writing:
                        for number, start, end in zip(numbers.tolist(), bounds, bounds[1:], strict=False):
                            with open(os.path.join(folder, str(number)), "ab") as file:
                                file.write(data[start:end].data)

            def load(number: int) -> Group:
                return Group(number, np.fromfile(os.path.join(folder, str(number)), dtype))

            for _ in self._each(doing, scatter):
                pass
            yield Stored(self._disk, [partial(load, n) for n in sorted(map(int, os.listdir(folder)))])
