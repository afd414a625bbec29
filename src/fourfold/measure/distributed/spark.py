"""Runs on Spark, through the DataFrame API alone, so that Spark Connect works too.

Records cross the cluster as one binary value for each batch and bucket, so the JVM never handles them singly.
"""

from __future__ import annotations

import functools
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.errors import PySparkException
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame

from fourfold import progress
from fourfold.arrays import Array, DType
from fourfold.errors import InputError
from fourfold.inputs.column import Place, position
from fourfold.measure.distributed.backend import (
    Backend,
    Batch,
    Bucket,
    Dataset,
    Item,
    Merge,
    Result,
    Route,
    pieces,
    reuse_freed_memory,
)
from fourfold.sources.frames import frame_column
from fourfold.sources.table import LOOK_ROWS, Look, Record, Request, Table

BUCKET_ROWS = 1 << 19
BATCH_BYTES = 1 << 24
BUCKETS_PER_TASK = 8
# The driver merges up to this many partitions' replies itself, which saves a stage. More go to one executor.
FEW_REPLIES = 8
# Replies travel in pieces, since Spark hands a worker 10,000 rows at once, however large they are.
PIECE_BYTES = 1 << 12
_FIELDS, _RECORDS = ["number", "records"], "number long, records binary"
_REPLY = f"{_RECORDS}, piece long"
# A row's number is its partition's, followed by this many bits for its place there.
_PLACE_BITS = 40
# Bad input travels as a result, and in a shuffle as this bucket: Spark would retry a task that raised it.
_REFUSAL = -1


class _SparkTable(Table):
    def __init__(self, frame: DataFrame) -> None:
        super().__init__(list(frame.columns), ["Spark DataFrame"], from_file=False)
        self._frame = frame
        # The columns whose cells hold several values
        self.nested = [name for name, kind in frame.dtypes if "<" in kind or kind == "vector"]

    def column(self, name: str) -> SparkColumn:
        column = self._frame["`" + name.replace("`", "``") + "`"]
        if self._frame.schema[name].dataType.simpleString() != "vector":
            return column
        from pyspark.ml.functions import vector_to_array

        return vector_to_array(column)

    def look(self, names: Sequence[str], how: Look) -> list[tuple[str | None, ...]]:
        texts = (self.column(self.resolve(name)).cast("string") for name in names)
        rows = self._frame.select([text.alias(f"c{at}") for at, text in enumerate(texts)])
        rows = rows.distinct() if how == "distinct" else rows.orderBy("c0") if how == "lowest" else rows
        return [*map(tuple, rows.take(LOOK_ROWS))]

    def take(self, handles: Array, numbers: Sequence[str]) -> list[Record]:
        return [dict(zip(self.columns, row.values(), strict=True)) for row in handles]


class Spark(Backend):
    table: _SparkTable
    where = "on a Spark DataFrame"
    way_out = "pass the rows in memory, as from .toPandas()"

    def __init__(self, frame: DataFrame) -> None:
        self.table = _SparkTable(frame)
        self.bucket_rows = BUCKET_ROWS
        self._frame = frame
        self.partitions = 1  # of the frame, once a pass has shown them

    def batches(self, requests: Sequence[Request], carried: Sequence[str] = ()) -> Dataset[Batch]:
        names = [*(request.column for request in requests), *carried]
        chosen = [self.table.column(name).alias(f"c{at}") for at, name in enumerate(names)]
        items = functools.partial(_batches, list(requests), BATCH_BYTES)
        return Distributed(self, self._frame.select(chosen), items)

    def whole_batches(self, requests: Sequence[Request]) -> Dataset[Batch]:
        return self.batches(requests, self.table.columns)

    def place(self, row: int) -> Place:
        return position(row)


class Reply(NamedTuple):
    """What some partitions give in one pass."""

    partitions: int
    result: object  # or the first InputError


@dataclass
class Distributed(Dataset[Item]):
    _spark: Spark
    _frame: DataFrame
    _items: Callable[[Iterable[pa.RecordBatch]], Iterator[Item]]
    _partitions: int | None = None

    def _mapped(self, work: Callable[[Iterator[Item]], Iterator[pa.RecordBatch]], schema: str) -> DataFrame:
        items = self._items

        def on_executor(arrow_batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            # Spark gives each task one core.
            os.environ.setdefault("FOURFOLD_THREADS", "1")
            reuse_freed_memory()
            return work(items(arrow_batches))

        return self._frame.mapInArrow(on_executor, schema)

    def reduce(self, doing: str, read: Callable[[Item], Result], merge: Merge[Result]) -> Result | None:
        def fold(items: Iterator[Item]) -> Iterator[pa.RecordBatch]:
            try:
                results = (each for each in map(read, items) if each is not None)
                if (first := next(results, None)) is not None:
                    yield _sent(Reply(1, functools.reduce(merge, results, first)))
            except InputError as error:
                yield _sent(Reply(1, error))

        def gather(arrow_batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            if reply := _merged((data for _, data in _by_number(arrow_batches)), merge):
                yield _sent(reply)

        progress.listener.get()(doing, None)
        replies = self._mapped(fold, _REPLY)
        if self._partitions is None or self._partitions > FEW_REPLIES:
            # A reply may hold a number for each pair of classes, and Spark limits what reaches the driver.
            in_order = replies.repartition(1).sortWithinPartitions("number", "piece")
            replies = in_order.mapInArrow(gather, _REPLY)
        by_partition = groupby(replies.collect(), key=lambda row: row.number)
        reply = _merged((b"".join(row.records for row in rows) for _, rows in by_partition), merge)
        if reply is None:
            return None
        if isinstance(reply.result, InputError):
            raise reply.result
        self._partitions = max(self._partitions or 0, reply.partitions)
        self._spark.partitions = max(self._spark.partitions, reply.partitions)
        return cast(Result, reply.result)

    @contextmanager
    def shuffle(
        self, doing: str, route: Route[Item], dtype: DType, buckets: int, reused: bool
    ) -> Iterator[Dataset[Bucket]]:
        def scatter(items: Iterator[Item]) -> Iterator[pa.RecordBatch]:
            try:
                for item in items:
                    for numbers, data, bounds in map(pieces, route(item)):
                        yield pa.record_batch([numbers.astype(np.int64), _cut(data, bounds)], _FIELDS)
            except InputError as error:
                yield pa.record_batch([[_REFUSAL], [pickle.dumps(error)]], _FIELDS)

        tasks = min(buckets, max(self._spark.partitions, buckets // BUCKETS_PER_TASK))
        frame = self._mapped(scatter, _RECORDS).repartition(tasks, "number").sortWithinPartitions("number")
        with ExitStack() as cleanup:
            # Where caching is refused, as on Databricks serverless, each pass repeats the shuffle.
            with suppress(PySparkException):
                if reused:
                    frame = frame.persist(StorageLevel.DISK_ONLY)
                    cleanup.callback(frame.unpersist)
            yield Distributed(self._spark, frame, functools.partial(_buckets, dtype), tasks)


def _partition() -> int:
    context = TaskContext.get()
    assert context is not None
    return context.partitionId()


def _cut(data: Array | bytes, bounds: Array) -> pa.Array:
    buffers = [None, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)


def _sent(reply: Reply) -> pa.RecordBatch:
    data = pickle.dumps(reply)
    records = _cut(data, np.append(np.arange(0, len(data), PIECE_BYTES), len(data)))
    order = np.arange(len(records), dtype=np.int64)
    return pa.record_batch({"number": np.full_like(order, _partition()), "records": records, "piece": order})


def _merged(pickles: Iterable[bytes], merge: Callable[[Result, Result], Result]) -> Reply | None:
    merged: Reply | None = None
    try:
        for reply in map(pickle.loads, pickles):
            if isinstance(reply.result, InputError):
                return reply
            if merged is not None:
                both = merge(cast(Result, merged.result), reply.result)
                reply = Reply(merged.partitions + reply.partitions, both)
            merged = reply
    except InputError as error:
        return Reply(0, error)
    return merged


def _batches(requests: list[Request], size: int, arrow_batches: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
    first = _partition() << _PLACE_BITS
    for table in _joined(arrow_batches, size):
        columns = [frame_column(*each) for each in zip(table.columns, requests, strict=False)]
        carried = table.column_names[len(requests) :]
        yield Batch(columns, first, table.select(carried) if carried else None)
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


def _by_number(arrow_batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, bytes]]:
    """Joins the records of consecutive rows that have one number."""

    def runs() -> Iterator[tuple[int, pa.Buffer]]:
        for batch in filter(len, arrow_batches):
            numbers, blobs = np.asarray(batch["number"]), batch["records"].cast(pa.large_binary())
            _, offsets, data = blobs.buffers()
            bounds = np.frombuffer(offsets, np.int64)[blobs.offset :]
            starts = np.flatnonzero(np.diff(numbers, prepend=_REFUSAL - 1))
            for start, end in zip(starts, [*starts[1:], len(numbers)], strict=True):
                yield int(numbers[start]), data[bounds[start] : bounds[end]]

    for number, parts in groupby(runs(), key=lambda run: run[0]):
        yield number, b"".join(data for _, data in parts)


def _buckets(dtype: DType, arrow_batches: Iterable[pa.RecordBatch]) -> Iterator[Bucket]:
    for number, joined in _by_number(arrow_batches):
        if number == _REFUSAL:
            raise pickle.loads(joined)  # the first of them
        yield Bucket(number, np.frombuffer(joined, dtype))
