"""The rows that a model gets wrong, copied so that they stay as they were when they were measured."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.inputs.column import Column

# How many a result can list. It keeps no more than it takes for that, and so stays small and quick to make.
MOST_LISTED = 10_000


class WrongRows(NamedTuple):
    """Every array has an entry for each row that was kept, in the order of the rows."""

    rows: Array
    columns: Mapping[str, Column]  # "true", "predicted" and the scores
    confidence: Array | None  # in the wrong answer; None without scores
    # If the rows were sliced: for each slice's key, all its rows
    slices: Mapping[tuple[Label | None, ...], Array]

    def worst(self, limit: int, key: tuple[Label | None, ...] = ()) -> Array:
        """The entries of one slice or of all rows, the most confident first."""
        entries = np.flatnonzero(np.isin(self.rows, self.slices[key])) if key else np.arange(len(self.rows))
        if self.confidence is not None:
            entries = entries[np.argsort(-self.confidence[entries], kind="stable")]
        return entries[:limit]

    def table(self, entries: Array) -> dict[str, list[object]]:
        places = [self.columns["true"].place(entry) for entry in entries.tolist()]
        where: dict[str, list[object]] = {"file": [p.file for p in places], "row": [p.row for p in places]}
        return where | {name: cells(column, entries) for name, column in self.columns.items()}


def cells(column: Column, rows: Array) -> list[object]:
    return [None if column.absent is not None and column.absent[row] else column.value(row) for row in rows]
