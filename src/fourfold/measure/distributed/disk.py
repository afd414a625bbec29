"""Runs on one machine: DuckDB reads the files a window at a time, and each bucket is a temporary file."""

from __future__ import annotations

import os
import shutil
import threading
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, islice, pairwise
from pathlib import Path

import numpy as np

from fourfold import kernels, progress
from fourfold.errors import InputError, option
from fourfold.inputs.column import Place
from fourfold.kernels.threads import thread_count
from fourfold.measure.distributed.backend import (
    Backend,
    Batch,
    Bucket,
    Dataset,
    Item,
    Result,
    Routed,
    default_limit,
    pieces,
    reuse_freed_memory,
    rows_within,
)
from fourfold.measure.distributed.survey import MOST_REPRESENTATIVES
from fourfold.sources.engine import NO_ROOM
from fourfold.sources.files import Files
from fourfold.sources.labels import missing_words, without_words
from fourfold.sources.table import Request
from fourfold.sources.windows import RowSize, Seekable, has_more_rows, row_size, seekable

# The memory set aside for each record of a bucket. It covers a range of twice the planned size.
RECORD_BYTES = 1200
# Larger batches and buckets gain no speed, and smaller ones lose much.
FEWEST_ROWS, MOST_ROWS = 1 << 15, 1 << 20
MOST_BUFFERED = 1 << 28
# Every query visits all the row groups of its file, so one reads several batches for each worker.
ROUNDS_IN_WINDOW = 3


class Disk(Backend):
    where = "on files that are too large for the memory limit"

    def __init__(self, files: Files) -> None:
        self.table = self._files = files
        limit = files.engine.memory_bytes or default_limit()
        self._limit, self._engine = limit, files.engine
        self.way_out = f"raise {option('memory_limit')}"
        self.workers = max(1, min(thread_count(), limit // (RECORD_BYTES * FEWEST_ROWS)))
        self.bucket_rows = _bounded(limit // (RECORD_BYTES * self.workers))
        self.buffer_bytes = min(limit // 12, MOST_BUFFERED)
        self._parts: list[Seekable] = []

    def is_needed(self, requests: Sequence[Request]) -> bool:
        return has_more_rows(self._files, self._rows_within(self._limit, requests))

    def holds(self, requests: Sequence[Request], own: Sequence[Request]) -> bool:
        """Whether the rows fit in memory once a join has added the rest of `requests` to their `own` columns."""
        size = row_size(self._files, list(dict.fromkeys(own)))
        added = Counter(r.role for r in requests) - Counter(r.role for r in own)
        # The other table has the IDs too.
        size = RowSize(
            size.numbers + added["number"], size.others + added.total() - added["number"], 2 * size.text_bytes
        )
        return not has_more_rows(self._files, rows_within(self._limit, size))

    def _rows_within(self, limit: int, requests: Sequence[Request]) -> int:
        return rows_within(limit, row_size(self._files, requests))

    def _missing_words(self, labels: list[int]) -> set[str]:
        """Whether NA is a missing label depends on all the true labels, which no one batch shows."""
        if all(part.wanted[at].field.is_number for part in self._parts for at in labels):
            return set()
        texts = {text for part in self._parts for text in part.texts(labels[0], MOST_REPRESENTATIVES)}
        return missing_words(texts, self._files.declared)

    def batches(self, requests: Sequence[Request]) -> Dataset[Batch]:
        # Nearly every row may have a list of its own, so a survey of them would not stay small.
        if row_size(self._files, requests).has_listed_labels:
            raise InputError(
                f"Multi-label input does not work {self.where}. Evaluate one label at a time, or {self.way_out}."
            )
        reuse_freed_memory()
        size = max(1, min(self._rows_within(self._limit // (3 * self.workers), requests), MOST_ROWS))
        self._parts = seekable(self._files, requests, size)
        self._starts = [0, *accumulate(part.rows for part in self._parts)]
        labels = [at for at, request in enumerate(requests) if request.role == "label"]
        words = self._missing_words(labels)

        def of_window(part: Seekable, offset: int, start: int, rows: int) -> Iterator[Batch]:
            columns = part.window(start, rows)
            cleared = without_words([columns[at] for at in labels], words, self._files.declared)
            for at, column in zip(labels, cleared, strict=True):
                columns[at] = column
            for at in range(0, found := len(columns[0].values), size):
                own = np.arange(at, min(at + size, found))
                yield Batch([column.take(own) for column in columns], offset + start + at)

        def read() -> Iterator[Batch]:
            for part, offset in zip(self._parts, self._starts, strict=False):
                # Each batch of a window would carry all the window's distinct texts.
                rows = size if part.has_text_keys else size * self.workers * ROUNDS_IN_WINDOW
                for start in range(0, part.rows, rows):
                    yield from of_window(part, offset, start, rows)

        return Stored(self, read, sum(-(-part.rows // size) for part in self._parts))

    def place(self, row: int) -> Place:
        number = bisect_right(self._starts, row) - 1
        return self._parts[number].scan.place(row - self._starts[number])

    @contextmanager
    def scratch_folder(self) -> Iterator[str]:
        folder = self._engine.scratch_file()
        try:
            os.mkdir(folder)
            yield folder
        except OSError as error:
            reason = f"The temporary files cannot be used: {error.strerror}. Set TMPDIR to another folder."
            raise InputError(NO_ROOM.get(error.errno or 0, reason)) from None
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _bounded(rows: int) -> int:
    return max(FEWEST_ROWS, min(rows, MOST_ROWS))


class Stored(Dataset[Item]):
    def __init__(self, disk: Disk, load: Callable[[], Iterator[Item]], count: int) -> None:
        self._disk, self._load, self._count = disk, load, count

    def _each(self, doing: str, work: Callable[[Item], Result]) -> Iterator[Result]:
        """In order. This thread loads a few items, since DuckDB's connection is its own, and all work on them."""

        def at_once(items: list[Item]) -> list[Result]:
            return kernels.run(lambda number: work(items[number]), len(items))

        items = self._load()
        for start in range(0, self._count, self._disk.workers):
            progress.listener.get()(doing, start / self._count)
            yield from at_once([*islice(items, self._disk.workers)])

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
        dtype: np.dtype[np.void],
        buckets: int,
        reused: bool = False,
    ) -> Iterator[Dataset[Bucket]]:
        with self._disk.scratch_folder() as folder:
            files = BucketFiles(folder, self._disk.buffer_bytes)

            def scatter(item: Item) -> None:
                for routed in route(item):
                    files.add(routed)

            for _ in self._each(doing, scatter):
                pass
            numbers = files.finished()
            yield Stored(self._disk, lambda: (files.load(number, dtype) for number in numbers), len(numbers))


class BucketFiles:
    """A file for each bucket. Records wait in memory, since one batch has few for each of many buckets."""

    def __init__(self, folder: str, buffer_bytes: int) -> None:
        self._folder, self._buffer_bytes, self._lock = Path(folder), buffer_bytes, threading.Lock()
        self._waiting: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._held = 0

    def add(self, routed: Routed) -> None:
        numbers, data, bounds = pieces(routed)
        view = data.data
        with self._lock:
            for number, (start, end) in zip(numbers.tolist(), pairwise(bounds.tolist()), strict=True):
                self._waiting[number] += view[start:end]
            self._held += len(data)
            if self._held > self._buffer_bytes:
                self._write()

    def _write(self) -> None:
        while self._waiting:
            number, data = self._waiting.popitem()
            with open(self._folder / str(number), "ab") as file:
                file.write(data)
        self._held = 0

    def finished(self) -> list[int]:
        """The buckets that received any record."""
        self._write()
        return sorted(map(int, os.listdir(self._folder)))

    def load(self, number: int, dtype: np.dtype[np.void]) -> Bucket:
        return Bucket(number, np.fromfile(self._folder / str(number), dtype))
