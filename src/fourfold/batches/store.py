"""How an accumulator keeps rows, whatever their shape.

A store refuses a batch before it changes anything, so that no later step can fail.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar

from fourfold.arrays import Array
from fourfold.batches.batch import Batch, joined_batches, own_copy
from fourfold.batches.known_labels import Blame, KnownLabels
from fourfold.batches.tray import Tray
from fourfold.errors import shown
from fourfold.inputs.column import Column
from fourfold.inputs.sampling import Sampling
from fourfold.results.wrapping import Summary

Part = TypeVar("Part")

# Batches wait until they hold this many rows, so that the fixed cost of summarising them is shared.
WAITING_ROWS = 1 << 15
# The Python objects of a waiting batch take about as much room as this many rows.
BATCH_ROWS = 64
# Parts are merged once they have grown by this factor, which keeps the total work linear.
GROWTH = 4


class Store(ABC, Generic[Part]):
    """Batches wait, are reduced to a part, and parts are merged. Neither is ever modified."""

    holds: ClassVar[str]
    takes_scores: ClassVar[bool] = False

    def __init__(self, positive: Any, classes: list[Any] | None) -> None:
        self.known = KnownLabels(positive, classes)
        self.waiting: list[Batch] = []
        self.parts: list[Part] = []
        self._waiting_rows = self._part_entries = 0
        self._tray: Tray | None = None

    def __getstate__(self) -> dict[str, Any]:
        self.drain()
        return self.__dict__ | {"_tray": None}

    @abstractmethod
    def add(self, truth: Column, answers: Column, sampling: Sampling) -> None: ...

    @abstractmethod
    def summary(self, rows: int) -> Summary: ...

    # A store defines the steps that it uses.
    def reduce(self, batch: Batch) -> None:
        """Take over the rows that have waited."""
        raise NotImplementedError

    def kept(self, batch: Batch) -> Batch:
        """What to keep of checked rows."""
        return batch

    def entries(self, part: Part) -> int:
        raise NotImplementedError

    def merged(self, parts: Sequence[Part]) -> Part:
        raise NotImplementedError

    def check_labels(self, new: list[Any], blame: Blame) -> None:
        self.known.check(new, blame)

    def take_plain(self, truth: Array, answers: Array) -> bool:
        """Take unweighted arrays, if they need no more than a glance."""
        tray = self._tray
        if tray is None or not tray.accepts(truth, answers, self.known.run):
            return False
        if not tray.has_room(len(truth)):
            self.drain()
        tray.put(truth, answers)
        return True

    def take_checked(self, truth: Column, answers: Column, sampling: Sampling) -> None:
        self.drain()
        self.wait(self.kept(Batch(own_copy(truth), own_copy(answers), sampling)))
        if (
            truth.levels is answers.levels is None
            and truth.values.dtype.kind != "f"
            and (answers.values.dtype.kind == "f") == self.takes_scores
            and answers.headers is None
            and not (self._tray and self._tray.suits(truth.values, answers.values))
        ):
            self._tray = Tray(truth.values, answers.values)

    def drain(self) -> None:
        """Have the rows that took the short way wait with the others."""
        if self._tray is not None and self._tray.rows:
            self.wait(self.kept(self._tray.emptied()))

    def absorb(self, other: Self) -> None:
        """Both are drained."""
        if new := [label for label in other.known.labels if label not in self.known.labels]:
            self.check_labels(new, lambda label: f"one accumulator has the label {shown(label)}")
        self.known.add(new)
        for part in other.parts:
            self.keep(part)
        for batch in other.waiting:
            self.wait(batch)

    def wait(self, batch: Batch) -> None:
        self.waiting.append(batch)
        levels = len(batch.truth.levels or ()) + len(batch.answers.levels or ())
        self._waiting_rows += batch.sampling.rows + levels + BATCH_ROWS
        if self._waiting_rows >= WAITING_ROWS:
            self.settle()

    def settle(self) -> None:
        if self.waiting:
            self.reduce(joined_batches(self.waiting))
            self.waiting, self._waiting_rows = [], 0

    def keep(self, part: Part) -> None:
        self.parts.append(part)
        self._part_entries += self.entries(part)
        if self._part_entries > GROWTH * self.entries(self.parts[0]):
            self.whole()

    def whole(self) -> Part:
        if len(self.parts) > 1:
            self.parts = [self.merged(self.parts)]
            self._part_entries = self.entries(self.parts[0])
        return self.parts[0]
