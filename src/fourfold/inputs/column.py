"""One column of input, in the form that every container and file is reduced to."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.inputs.meaning import PLAIN, Meaning
from fourfold.kernels.counting import STREAM_ROWS
from fourfold.kernels.threads import run_chunks


class Place(NamedTuple):
    """Where a row is. It prints as a message names it: "row 4 of scores.csv" or "position 3"."""

    file: str | None
    # Among a file's data rows, from 1. Without a file, the index from 0.
    row: int

    def __str__(self) -> str:
        return f"position {self.row}" if self.file is None else f"row {self.row:,} of {self.file}"


def position(row: int) -> Place:
    return Place(None, row)


class Column(NamedTuple):
    # As a message names it: "y_true" or "column 'label'".
    name: str
    # Numbers or booleans, one entry (or one row of a matrix) for each case. With `levels`, indexes into them.
    values: Array
    # The distinct Python values of a column that is not numeric. Some may be unused.
    levels: Sequence[Label] | None = None
    # True where the entry is absent, whatever `values` holds there. A NaN is absent without being marked.
    absent: Array | None = None
    # Says where a row came from.
    place: Callable[[int], Place] = position
    # The pandas index, if a frame's column came with one.
    row_index: Values = None
    # The names of a matrix's columns, if it came with any.
    headers: Sequence[Label] | None = None
    # Where a few rows stand in for a table too large to hold: how many rows each is like, in this column.
    repeats: Array | None = None
    # An ordered categorical's labels, from lowest to highest.
    scale: Sequence[Label] | None = None
    # Of dates that were cut into periods: "week", for example.
    period: str | None = None
    # True for the rows of a join that only the other table has. `values` holds a stand-in there.
    lacking: Array | None = None
    # What the user said of it, once that has been applied: the truth's background, and the scores' type.
    meaning: Meaning = PLAIN
    # True for the ignored cells of a matrix of true labels. `values` holds 0 there.
    unjudged: Array | None = None

    @property
    def rows(self) -> int:
        """How many it stands for."""
        return len(self.values) if self.repeats is None else int(self.repeats.sum())

    def value(self, row: int) -> Any:
        """The entry at a row, as a plain Python value."""
        entry = self.values[row]
        return entry.tolist() if self.levels is None else self.levels[entry]

    def take(self, rows: Array) -> Column:
        """The given rows. Messages still name their original places."""
        place = self.place
        return self._replace(
            values=self.values[rows],
            absent=None if self.absent is None else self.absent[rows],
            place=lambda row: place(int(rows[row])),
            row_index=None,
            lacking=None if self.lacking is None else self.lacking[rows],
            repeats=None if self.repeats is None else self.repeats[rows],
            unjudged=None if self.unjudged is None else self.unjudged[rows],
        )

    def number_of(self, marked: Array) -> int:
        """How many rows a mask marks."""
        return int(marked.sum() if self.repeats is None else self.repeats[marked].sum())

    def missing(self) -> Array | None:
        """Marks the rows with no value, or gives None if all have one."""
        marks, values = self.absent, self.values

        def has_nan(part: slice) -> bool:
            # The minimum is NaN if any entry is, and costs no temporary array.
            return math.isnan(np.minimum.reduce(values[part], axis=None))

        if values.dtype.kind == "f" and values.size and any(run_chunks(has_nan, len(values), STREAM_ROWS)):
            marks = np.isnan(values) if marks is None else marks | np.isnan(values)
        if marks is None or not marks.any():
            return None
        return marks if marks.ndim == 1 else np.asarray(marks.any(axis=1))
