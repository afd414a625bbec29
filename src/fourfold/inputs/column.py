"""One column of input, in the form that every container and file is reduced to, and what is done to its levels."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, counted, shown
from fourfold.inputs.meaning import PLAIN, Meaning
from fourfold.kernels import STREAM_ROWS, encode_objects
from fourfold.kernels.threads import run_chunks
from fourfold.wording.labels import without_folders


class Place(NamedTuple):
    """Where a row is. It prints as a message names it: "row 4 of scores.csv" or "position 3"."""

    file: str | None
    # Among a file's data rows, from 1. Without a file, the index from 0.
    row: int

    def __str__(self) -> str:
        return f"position {self.row}" if self.file is None else f"row {self.row:,} of {self.file}"

    @property
    def brief(self) -> Place:
        """For a note, which is handed on without the machine's folders."""
        return self if self.file is None else Place(without_folders([self.file], [self.file])[0], self.row)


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

    def has(self, row: int | Array, noun: str = "") -> str:
        """For a message, of a row or of the first that a mask marks: "y_true has the label 7 at position 3"."""
        first = int(row.argmax() if isinstance(row, np.ndarray) else row)
        return f"{self.name} has {noun and noun + ' '}{shown(self.value(first))} at {self.place(first)}"

    @property
    def listed_levels(self) -> Sequence[Label]:
        """The rows of a sparse matrix are levels too, but are too many to look through, and hold no text."""
        return self.levels if isinstance(self.levels, list | tuple) else ()

    @property
    def absences(self) -> Array:
        """`absent`, even if nothing is."""
        return np.zeros(self.values.shape, bool) if self.absent is None else self.absent

    def entries(self) -> Array:
        """The values, with each level in place of its code."""
        if self.levels is None:
            return self.values
        return np.fromiter(self.levels or [None], object)[self.values]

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
        if values.dtype.kind == "f" and values.size and _has_nan(values):
            marks = np.isnan(values) if marks is None else marks | np.isnan(values)
        if marks is None or not marks.any():
            return None
        return marks if marks.ndim == 1 else np.asarray(marks.any(axis=1))


def _has_nan(values: Array) -> bool:
    # The minimum is NaN if any entry is, and costs no temporary array.
    least = run_chunks(lambda part: np.minimum.reduce(values[part], axis=None), len(values), STREAM_ROWS)
    return any(map(math.isnan, least))


_FEW = 8


def code_type(levels: int) -> np.dtype[np.generic]:
    """The narrowest signed integer that can index this many levels."""
    return np.min_scalar_type(-levels - 1)


def present(column: Column) -> Array:
    """The entries of the rows that have one."""
    missing = column.missing()
    return column.values if missing is None else column.values[~missing]


def used_levels(column: Column) -> list[bool]:
    count, codes = len(column.levels or ()), present(column)
    if count <= _FEW:
        return [bool((codes == code).any()) for code in range(count)]
    used = np.zeros(count, bool)
    used[codes] = True
    return used.tolist()


def with_levels(column: Column) -> Column:
    """The column as codes and levels, even if it holds numbers."""
    if column.levels is not None:
        return column
    levels, codes = np.unique(column.values, return_inverse=True)
    return column._replace(values=codes, levels=levels.tolist(), absent=column.missing())


def replace_levels(column: Column, replacements: Sequence[Label]) -> Column:
    """Give each level a new value. Equal values merge, and None makes its rows absent."""
    distinct = dict.fromkeys(level for level in replacements if level is not None)
    codes = {level: code for code, level in enumerate(distinct)}
    if len(codes) == len(replacements):
        return column._replace(levels=list(codes))
    table = np.array([codes.get(level, -1) for level in replacements], code_type(len(codes)))
    values, absent = table[column.values], column.absent
    if values.size and values.min() < 0:
        absent = values < 0 if absent is None else absent | (values < 0)
        np.maximum(values, 0, out=values)
    return column._replace(values=values, levels=list(codes), absent=absent)


def as_text(value: object) -> str:
    """A value as a text file would hold it."""
    if isinstance(value, bytes):
        text = value.decode(errors="surrogateescape")
        return text if text.isprintable() and text == text.strip() else f"0x{value.hex()}"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def share_levels(columns: Sequence[Column], as_texts: bool = False) -> list[Column]:
    """The columns as codes into one list of levels. `as_texts` makes the number 7 the text '7'."""
    coded = [with_levels(column) for column in columns]
    first = coded[0].levels or ()
    if all(column.levels is first for column in coded) and {*map(type, first)} == {str}:
        return coded  # they are parts of one column, such as each model's IDs
    every = [*chain.from_iterable(column.levels or () for column in coded)]
    if as_texts and {*map(type, every)} != {str}:
        every = [*map(as_text, every)]
    codes, levels = encode_objects(np.fromiter(every, object, len(every)))
    table = np.append(codes, [0]).astype(code_type(len(levels)))
    starts = accumulate((len(column.levels or ()) for column in coded), initial=0)
    return [
        c._replace(values=table[at:][c.values], levels=levels) for c, at in zip(coded, starts, strict=False)
    ]


def same_kind(columns: Sequence[Column]) -> list[Column]:
    """Labels or keys in a form whose entries can be compared across the columns without rounding."""
    kinds = {"text" if column.levels is not None else column.values.dtype.kind for column in columns}
    return list(columns) if len(kinds) == 1 and "text" not in kinds else share_levels(columns, as_texts=True)


def stacked(columns: Sequence[Column]) -> Column:
    """The rows of columns of the same kind, one column after another."""
    is_marked = any(column.absent is not None for column in columns)
    absent = np.concatenate([column.absences for column in columns]) if is_marked else None
    place = stacked_places([column.place for column in columns], [len(column.values) for column in columns])
    values = np.concatenate([column.values for column in columns])
    return columns[0]._replace(values=values, absent=absent, place=place)


def stacked_places(places: Sequence[Callable[[int], Place]], sizes: Iterable[int]) -> Callable[[int], Place]:
    """Where a row came from, among parts of these sizes."""
    starts = np.cumsum([0, *sizes])

    def place(row: int) -> Place:
        part = int(np.searchsorted(starts, row, side="right")) - 1
        return places[part](row - int(starts[part]))

    return place


def plain_values(column: Column) -> Array:
    """As a user's function takes them: floats, or else text. Dates read alike, whichever library wrote them."""
    if column.levels is None:
        return column.values.astype(float, copy=False)
    if all(isinstance(level, Number) for level in column.levels):
        return np.fromiter(column.levels, float)[column.values]
    texts = (
        re.sub(r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.0+)?$", r"\1 \2", str(level))
        for level in column.levels
    )
    return np.fromiter((text.removesuffix(" 00:00:00") for text in texts), object)[column.values]


def refuse_gaps(column: Column, noun: str) -> None:
    if (gaps := column.missing()) is not None:
        raise InputError(
            f"The {noun} in {column.name} is empty at {column.place(int(gaps.argmax()))}. Fill it in."
        )


def refuse_unequal(first: Column, *others: Column) -> None:
    for column in others:
        if len(column.values) != len(first.values):
            raise InputError(
                f"The lengths differ: {first.name} has {counted(len(first.values), 'row')} and {column.name} has "
                f"{len(column.values):,}. Pass one value of each for every row."
            )
