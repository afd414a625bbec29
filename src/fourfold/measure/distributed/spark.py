"""Runs on Spark, through the DataFrame API alone, so that Spark Connect works too.

Records cross the cluster as one binary value for each batch and group, so the JVM never handles them singly.
"""

from __future__ import annotations

import functools
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame

from fourfold import progress
from fourfold.errors import InputError
from fourfold.inputs.column import Place, position
from fourfold.measure.distributed.backend import Backend, Batch, Dataset, Group, Item, Result, Routed, pieces
from fourfold.measure.distributed.memory import reuse_freed_memory
from fourfold.sources.frames import frame_column
from fourfold.sources.table import Request, Table

GROUP_ROWS = 1 << 19
BATCH_BYTES = 1 << 24
GROUPS_PER_TASK = 8
# A row's number is its partition's, followed by this many bits for its place there.
_PLACE_BITS = 40
# Bad input travels as a result, and in a shuffle as this group: Spark would retry a task that raised it.
_REFUSAL = -1


class Spark(Backend):
    where = "on a Spark DataFrame"
    way_out = "pass the rows in memory, as from .toArrow()"

    def __init__(self, frame: DataFrame) -> None:
        self.table = Table(list(frame.columns), ["Spark DataFrame"], from_file=False)
        self.group_rows = GROUP_ROWS
        self._frame = frame
        self.partitions = 1  # of the frame, once a pass has shown them

    def batches(self, requests: Sequence[Request]) -> Dataset[Batch]:
        chosen = [self._column(request.column).alias(f"c{at}") for at, request in enumerate(requests)]
        return Distributed(
            self, self._frame.select(chosen), functools.partial(_batches, list(requests), BATCH_BYTES)
        )

    def _column(self, name: str) -> SparkColumn:
        column = self._frame["`" + name.replace("`", "``") + "`"]
        if self._frame.schema[name].dataType.simpleString() != "vector":
            return column
        from pyspark.ml.functions import vector_to_array

        return vector_to_array(column)

    def place(self, row: int) -> Place:
        return position(row)


class Distributed(Dataset[Item]):
    def __init__(
        self, spark: Spark, frame: DataFrame, items: Callable[[Iterable[pa.RecordBatch]], Iterator[Item]]
    ) -> None:
        self._spark, self._frame, self._items = spark, frame, items

    def _mapped(self, work: Callable[[Iterator[Item]], Iterator[pa.RecordBatch]]) -> DataFrame:
        items = self._items

        def on_executor(arrow_batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            # Spark gives each task one core.
            os.environ.setdefault("FOURFOLD_THREADS", "1")
            reuse_freed_memory()
            try:
                yield from work(items(arrow_batches))
            except InputError as error:
                yield _pickled(_REFUSAL, error)

        return self._frame.mapInArrow(on_executor, "number long, records binary")

    def reduce(
        self, doing: str, read: Callable[[Item], Result], merge: Callable[[Result, Result], Result]
    ) -> Result | None:
        def fold(items: Iterator[Item]) -> Iterator[pa.RecordBatch]:
            results = map(read, items)
            if (first := next(results, None)) is not None:
                yield _pickled(0, functools.reduce(merge, results, first))

        progress.listener.get()(doing, None)
        rows = self._mapped(fold).collect()
        if refusal := next((row for row in rows if row.number == _REFUSAL), None):
            raise pickle.loads(refusal.records)
        self._spark.partitions = max(self._spark.partitions, len(rows))
        return functools.reduce(merge, (pickle.loads(row.records) for row in rows)) if rows else None

    @contextmanager
    def shuffle(
        self,
        doing: str,
        route: Callable[[Item], Iterable[Routed]],
        dtype: np.dtype[np.void],
        groups: int,
        reused: bool = False,
    ) -> Iterator[Dataset[Group]]:
        def scatter(items: Iterator[Item]) -> Iterator[pa.RecordBatch]:
            for item in items:
                for numbers, data, bounds in map(pieces, route(item)):
                    buffers = [None, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(data)]
                    blobs = pa.Array.from_buffers(pa.binary(), len(numbers), buffers)
                    yield pa.record_batch({"number": numbers.astype(np.int64), "records": blobs})

        tasks = min(groups, max(self._spark.partitions, groups // GROUPS_PER_TASK))
        frame = self._mapped(scatter).repartition(tasks, "number").sortWithinPartitions("number")
        try:
            stored = frame.persist(StorageLevel.DISK_ONLY) if reused else frame
            yield Distributed(self._spark, stored, functools.partial(_groups, dtype))
        finally:
            if reused:
                frame.unpersist()


def _pickled(number: int, value: object) -> pa.RecordBatch:
    return pa.record_batch({"number": [number], "records": pa.array([pickle.dumps(value)], pa.binary())})


def _batches(requests: list[Request], size: int, arrow_batches: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
    context = TaskContext.get()
    assert context is not None
    first = context.partitionId() << _PLACE_BITS
    for table in _joined(arrow_batches, size):
        columns = [frame_column(*each) for each in zip(table.columns, requests, strict=True)]
        yield Batch(columns, first)
        first += len(table)


def _joined(arrow_batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    """Spark's batches are too small to cut into a piece for each range."""
    waiting, held = [], 0
    for batch in filter(len, arrow_batches):
        waiting.append(batch)
        if (held := held + batch.nbytes) >= size:
            yield pa.Table.from_batches(waiting)
            waiting, held = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)


def _groups(dtype: np.dtype[np.void], arrow_batches: Iterable[pa.RecordBatch]) -> Iterator[Group]:
    def runs() -> Iterator[tuple[int, pa.Buffer]]:
        for batch in filter(len, arrow_batches):
            numbers, blobs = np.asarray(batch["number"]), batch["records"].cast(pa.large_binary())
            _, offsets, data = blobs.buffers()
            bounds = np.frombuffer(offsets, np.int64)[blobs.offset :]
            starts = np.flatnonzero(np.diff(numbers, prepend=_REFUSAL - 1))
            for start, end in zip(starts, [*starts[1:], len(numbers)], strict=True):
                yield int(numbers[start]), data[bounds[start] : bounds[end]]

    for number, parts in groupby(runs(), key=lambda run: run[0]):
        joined = b"".join(data for _, data in parts)
        if number == _REFUSAL:
            raise pickle.loads(joined)  # the first of them
        yield Group(number, np.frombuffer(joined, dtype))
