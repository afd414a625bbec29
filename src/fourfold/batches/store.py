"""How an accumulator keeps rows, whatever their shape.

Rows pass through up to three stages, each of which shares a fixed cost among many batches:

1. the buffer, for NumPy batches that are like the last one and so need few checks;
2. the queue of checked batches;
3. parts, each a summary of one queue, which are merged as they pile up.

A store refuses a batch before it changes anything, so that no later step can fail.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Generic, Self, TypeVar

from fourfold.arrays import Array, Label
from fourfold.batches.batch import BatchBuffer, CheckedBatch, joined_batches, own_copy
from fourfold.batches.known_labels import KnownLabels, Locate
from fourfold.inputs.column import Column
from fourfold.inputs.sampling import Sampling
from fourfold.summaries.bundle import Core

Part = TypeVar("Part")

# Batches are queued until they hold this many rows, so that the fixed cost of summarising them is shared.
QUEUED_ROWS = 1 << 15
# The Python objects of a queued batch take about as much room as this many rows.
BATCH_ROWS = 64
# Parts are merged once they have grown by this factor, which keeps the total work linear.
GROWTH = 4


class Store(ABC, Generic[Part]):
    """Queued batches and parts are never modified, so stores and their results can share them."""

    holds: ClassVar[str]  # in words, for messages
    takes_scores: ClassVar[bool] = False

    def __init__(self, positive: Label, classes: list[Label] | None) -> None:
        self.known = KnownLabels(positive, classes)
        self.queue: list[CheckedBatch] = []
        self.parts: list[Part] = []
        self._queued_rows = self._part_entries = 0
        self._buffer: BatchBuffer | None = None

    def __getstate__(self) -> dict[str, object]:
        self.flush()
        return self.__dict__ | {"_buffer": None}

    @abstractmethod
    def add(self, truth: Column, answers: Column, sampling: Sampling) -> None: ...

    @abstractmethod
    def summary(self, rows: int) -> Core: ...

    # A store defines the steps that it uses.
    def reduce(self, batch: CheckedBatch) -> None:
        """Take over the rows of the queue, usually as a new part."""
        raise NotImplementedError

    def compact(self, batch: CheckedBatch) -> CheckedBatch:
        """What to keep of checked rows."""
        return batch

    def entries(self, part: Part) -> int:
        """The size of a part, in any unit that grows with the cost of merging it."""
        raise NotImplementedError

    def merged(self, parts: Sequence[Part]) -> Part:
        raise NotImplementedError

    def labels(self) -> list[Label]:
        """Those met so far, as the user spells them."""
        return list(self.known.labels)

    def check_labels(self, new: list[Label], locate: Locate) -> None:
        self.known.check(new, locate)

    def try_fast_path(self, truth: Array, answers: Array) -> bool:
        """Buffer unweighted arrays that are like the last batch. False means that they need the full checks."""
        buffer = self._buffer
        if buffer is None or not buffer.accepts(truth, answers, self.known.integers):
            return False
        if not buffer.has_room(len(truth)):
            self.flush()
        buffer.put(truth, answers)
        return True

    def add_checked(self, truth: Column, answers: Column, sampling: Sampling) -> None:
        self.flush()
        self.enqueue(self.compact(CheckedBatch(own_copy(truth), own_copy(answers), sampling)))
        if (
            truth.levels is answers.levels is None
            and truth.values.dtype.kind != "f"
            and (answers.values.dtype.kind == "f") == self.takes_scores
            and answers.headers is None
            and not (self._buffer and self._buffer.fits(truth.values, answers.values))
        ):
            self._buffer = BatchBuffer(truth.values, answers.values)

    def flush(self) -> None:
        """Move the buffered rows to the queue."""
        if self._buffer is not None and self._buffer.rows:
            self.enqueue(self.compact(self._buffer.take_rows()))

    def absorb(self, other: Self) -> None:
        """Add the rows of another store. Flush both first, since buffers are not read here."""
        self.known.absorb(other.known, self.check_labels)
        for part in other.parts:
            self.add_part(part)
        for batch in other.queue:
            self.enqueue(batch)

    def enqueue(self, batch: CheckedBatch) -> None:
        self.queue.append(batch)
        levels = len(batch.truth.levels or ()) + len(batch.answers.levels or ())
        self._queued_rows += batch.sampling.rows + levels + BATCH_ROWS
        if self._queued_rows >= QUEUED_ROWS:
            self.reduce_queue()

    def reduce_queue(self) -> None:
        if self.queue:
            self.reduce(joined_batches(self.queue))
            self.queue, self._queued_rows = [], 0

    def add_part(self, part: Part) -> None:
        self.parts.append(part)
        self._part_entries += self.entries(part)
        if self._part_entries > GROWTH * self.entries(self.parts[0]):
            self.merge_parts()

    def merge_parts(self) -> Part:
        if len(self.parts) > 1:
            self.parts = [self.merged(self.parts)]
            self._part_entries = self.entries(self.parts[0])
        return self.parts[0]
