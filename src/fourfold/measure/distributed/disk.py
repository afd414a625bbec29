"""Runs on one machine: DuckDB reads the files a window at a time, and each bucket is a temporary file."""

from __future__ import annotations

import functools
import os
import re
import shutil
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

import numpy as np

from fourfold import kernels, progress
from fourfold.arrays import DType
from fourfold.errors import InputError, option
from fourfold.inputs.column import Column, Place, stacked_places
from fourfold.kernels.threads import thread_count
from fourfold.measure.distributed.backend import (
    MULTILABEL,
    Backend,
    Batch,
    Bucket,
    Dataset,
    Item,
    Merge,
    Result,
    Route,
    default_limit,
    pieces,
    reuse_freed_memory,
)
from fourfold.measure.distributed.survey import MOST_REPRESENTATIVES
from fourfold.options import Options
from fourfold.sources.engine import NO_ROOM, literal
from fourfold.sources.files import Files
from fourfold.sources.labels import Declared, as_list, missing_words, without_words
from fourfold.sources.loading import Wanted, load
from fourfold.sources.number_text import are_lists
from fourfold.sources.scan import Scan
from fourfold.sources.table import Request, Role

# The memory set aside for each record of a bucket. It covers a range of twice the planned size.
RECORD_BYTES = 1200
# Larger batches and buckets gain no speed, and smaller ones lose much.
FEWEST_ROWS, MOST_ROWS = 1 << 15, 1 << 20
MOST_BUFFERED = 1 << 28
# Every query visits all the row groups of its file, so one reads several batches for each worker.
ROUNDS_IN_WINDOW = 3
# The in-memory path's peak for each row, rounded up: for the row itself, and for each cell or item of a list.
ROW_BYTES, CELL_BYTES = 48, {"number": 80, "label": 32, "key": 32}
# A text is held by Python, and by DuckDB as it reads, sorts and looks it up.
TEXT_COPIES = 4
# DuckDB's own numbering of a Parquet file's rows. A filter on it skips whole row groups.
ROW_NUMBER = "file_row_number"
# Each window decodes its row group from the start, so a far larger group is cheaper to copy.
_MOST_WINDOWS_IN_GROUP = 16
_FEW_TEXTS = 16  # so few take no room to speak of, however many rows have them
_STRING_BYTES = 60  # what Python needs for a string, besides its characters


class Seekable(NamedTuple):
    """The wanted columns of one file, in a form that can be read from any row."""

    scan: Scan
    wanted: list[Wanted]
    rows: int

    @property
    def has_text_keys(self) -> bool:
        return any(each.role == "key" and not each.field.is_number for each in self.wanted)

    def window(self, start: int, size: int) -> list[Column]:
        """Some rows. The file's first rows still decide how numbers are spelled."""
        rows = f"{self.scan.rows} WHERE {ROW_NUMBER} >= {start} AND {ROW_NUMBER} < {start + size}"
        with self.scan.file.reading(quietly=True):
            return load(replace(self.scan, rows=rows, whole=self.scan, first_row=start), self.wanted)

    def texts(self, at: int, most: int) -> list[str]:
        """Up to so many of a wanted column's distinct values."""
        values = f"SELECT DISTINCT v0 FROM ({self.scan.select(self.wanted[at].field.text)}) LIMIT {most}"
        with self.scan.file.reading():
            return [text for (text,) in self.scan.engine.rows(values) if text]


def _seekable(scan: Scan, wanted: list[Wanted], window_rows: int) -> Seekable:
    if scan.is_parquet and not scan.kept and ROW_NUMBER not in map(str.lower, scan.columns):
        ((groups,),) = scan.engine.rows(f"SELECT num_row_groups FROM parquet_file_metadata({scan.path})")
        if scan.rows_at_most <= groups * window_rows * _MOST_WINDOWS_IN_GROUP:
            return Seekable(scan, wanted, int(scan.rows_at_most))
    path = literal(scan.engine.scratch_file())
    layout = f"FORMAT parquet, ROW_GROUP_SIZE {max(2048, window_rows // 8)}"
    columns = ", ".join(f"{each.field.sql} AS c{at}" for at, each in enumerate(wanted))
    ((rows,),) = scan.engine.rows(f"COPY (SELECT {columns} {scan.rows}) TO {path} ({layout})")
    wanted = [each._replace(field=each.field._replace(sql=f"c{at}")) for at, each in enumerate(wanted)]
    copy = f"FROM read_parquet({path}, hive_partitioning = false)"
    # What becomes of the original no longer matters.
    return Seekable(replace(scan, file=scan.file._replace(version=None), rows=copy), wanted, rows)


class Disk(Backend):
    where = "on files that are too large for the memory limit"

    def __init__(self, files: Files, options: Options) -> None:
        self.table = self._files = files
        limit = files.engine.memory_bytes or default_limit()
        self._limit, self._engine, self._options = limit, files.engine, options
        self.way_out = f"raise {option('memory_limit')}"
        self.workers = max(1, min(thread_count(), limit // (RECORD_BYTES * FEWEST_ROWS)))
        self.bucket_rows = max(FEWEST_ROWS, min(limit // (RECORD_BYTES * self.workers), MOST_ROWS))
        self.buffer_bytes = min(limit // 12, MOST_BUFFERED)
        self._parts: list[Seekable] = []

    def is_needed(self, requests: Sequence[Request]) -> bool:
        return self._has_more_rows(self._limit // self._row_bytes(requests))

    def holds(self, requests: Sequence[Request], own: Sequence[Request]) -> bool:
        """Whether the rows fit in memory once a join has added the rest of `requests` to their `own` columns."""
        added = Counter(r.role for r in requests) - Counter(r.role for r in own)
        # The other table has the IDs too.
        size = self._row_bytes([*dict.fromkeys(own)], 2 * TEXT_COPIES)
        size += sum(CELL_BYTES[role] for role in added.elements())
        return not self._has_more_rows(self._limit // size)

    def _has_more_rows(self, limit: int) -> bool:
        """The files' sizes usually tell, and save a pass."""

        def count(scan: Scan) -> float:
            return scan.rows_at_most if scan.is_parquet else scan.first(limit + 1).count()

        if sum(scan.rows_at_most for scan in self._files.scans) <= limit:
            return False
        return any(rows > limit for rows in accumulate(scan.read(count) for scan in self._files.scans))

    def _first_texts(self, requests: Sequence[Request]) -> Iterator[tuple[Role, list[str], int]]:
        """For each column that is no stored number: the distinct values of its first rows, and how many rows."""
        scan = max(self._files.scans, key=lambda each: each.rows_at_most)  # the largest file stands for all
        texts = [each for each in self._files.wanted(requests)[scan] if not each.field.is_number]
        has_lists = any(each.field.type.endswith("]") for each in texts)
        scan = scan.kept.among if scan.kept else scan  # the first that are kept may be far down
        rows = scan.read(Scan.first_texts, [each.field for each in texts], 50 if has_lists else 2000)
        for each, cells in zip(texts, zip(*rows, strict=True), strict=False):
            yield each.role, [cell for cell in dict.fromkeys(cells) if cell], len(cells)

    def _row_bytes(self, requests: Sequence[Request], text_copies: int = TEXT_COPIES) -> int:
        """What a row takes in memory. A text that several rows share is counted once."""
        size = ROW_BYTES + sum(CELL_BYTES[request.role] for request in requests)
        for role, texts, rows in self._first_texts(requests):
            if role != "key" and are_lists(texts):
                size += CELL_BYTES[role] * max(len(re.findall(r"[^\s,\[\]]+", text)[1:]) for text in texts)
            if role != "number" and len(texts) > _FEW_TEXTS:
                size += text_copies * (sum(len(text.encode()) + _STRING_BYTES for text in texts) // rows)
        return size

    def _missing_words(self, labels: list[int], declared: Declared) -> set[str]:
        """Whether NA is a missing label depends on all the true labels, which no one batch shows."""
        if all(part.wanted[at].field.is_number for part in self._parts for at in labels):
            return set()
        texts = {text for part in self._parts for text in part.texts(labels[0], MOST_REPRESENTATIVES)}
        return missing_words(texts, declared)

    def batches(self, requests: Sequence[Request]) -> Dataset[Batch]:
        # Nearly every row may have a list of its own, so a survey of them would not stay small.
        for role, texts, _ in self._first_texts(requests):
            if role == "label" and are_lists(texts) and any(len(as_list(text) or ()) > 1 for text in texts):
                raise self.refusal(*MULTILABEL)
        reuse_freed_memory()
        size = max(1, min(self._limit // (3 * self.workers * self._row_bytes(requests)), MOST_ROWS))
        self._engine.rows("SET parquet_metadata_cache = true")
        parts = [scan.read(_seekable, own, size) for scan, own in self._files.wanted(requests).items()]
        self._parts, starts = parts, [0, *accumulate(part.rows for part in parts)]
        labels = [at for at, request in enumerate(requests) if request.role == "label"]
        words = self._missing_words(labels, declared := Declared.of(self._options))

        def of_window(part: Seekable, offset: int, start: int, rows: int) -> Iterator[Batch]:
            columns = part.window(start, rows)
            cleared = without_words([columns[at] for at in labels], words, declared)
            for at, column in zip(labels, cleared, strict=True):
                columns[at] = column
            for at in range(0, found := len(columns[0].values), size):
                own = np.arange(at, min(at + size, found))
                yield Batch([column.take(own) for column in columns], offset + start + at)

        def read() -> Iterator[Batch]:
            for part, offset in zip(parts, starts, strict=False):
                # Each batch of a window would carry all the window's distinct texts.
                rows = size if part.has_text_keys else size * self.workers * ROUNDS_IN_WINDOW
                for start in range(0, part.rows, rows):
                    yield from of_window(part, offset, start, rows)

        return Stored(self, read, sum(-(-part.rows // size) for part in parts))

    def place(self, row: int) -> Place:
        places, sizes = zip(*((part.scan.place, part.rows) for part in self._parts), strict=True)
        return stacked_places(places, sizes)(row)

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

    def reduce(self, doing: str, read: Callable[[Item], Result], merge: Merge[Result]) -> Result | None:
        results = (each for each in self._each(doing, read) if each is not None)
        return None if (first := next(results, None)) is None else functools.reduce(merge, results, first)

    @contextmanager
    def shuffle(
        self, doing: str, route: Route[Item], dtype: DType, buckets: int, reused: bool
    ) -> Iterator[Dataset[Bucket]]:
        # Records wait in memory, since one batch has few for each of many buckets.
        waiting, held, lock = defaultdict[int, bytearray](bytearray), 0, threading.Lock()

        def scatter(item: Item) -> None:
            nonlocal held
            for numbers, data, bounds in map(pieces, route(item)):
                view = data.data
                with lock:
                    for number, (start, end) in zip(numbers.tolist(), pairwise(bounds.tolist()), strict=True):
                        waiting[number] += view[start:end]
                    if (held := held + len(data)) > self._disk.buffer_bytes:
                        write()
                        held = 0

        def write() -> None:
            while waiting:
                number, data = waiting.popitem()
                with open(f"{folder}/{number}", "ab") as file:
                    file.write(data)

        def load(number: int) -> Bucket:
            return Bucket(number, np.fromfile(f"{folder}/{number}", dtype))

        with self._disk.scratch_folder() as folder:
            for _ in self._each(doing, scatter):
                pass
            write()
            used = sorted(map(int, os.listdir(folder)))
            yield Stored(self._disk, lambda: map(load, used), len(used))
