"""Rewrites and combines columns by their distinct values, with no Python work for each row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from numbers import Real

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.inputs.column import Column, Place
from fourfold.kernels import encode_objects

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
    codes = {
        level: code for code, level in enumerate(dict.fromkeys(r for r in replacements if r is not None))
    }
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


def share_levels(columns: Sequence[Column]) -> list[Column]:
    """The columns as codes into one list of texts, so that the number 7 is the text '7'."""
    coded = [with_levels(column) for column in columns]
    texts = [level if type(level) is str else as_text(level) for c in coded for level in c.levels or ()]
    codes, levels = encode_objects(np.array(texts, object))
    tables = np.split(codes, np.cumsum([len(column.levels or ()) for column in coded])[:-1])
    return [
        column._replace(
            values=np.append(table, 0).astype(code_type(len(levels)))[column.values], levels=levels
        )
        for column, table in zip(coded, tables, strict=True)
    ]


def same_kind(columns: Sequence[Column]) -> list[Column]:
    """Labels or keys in a form whose entries can be compared across the columns without rounding."""
    kinds = {"text" if column.levels is not None else column.values.dtype.kind for column in columns}
    return list(columns) if len(kinds) == 1 and "text" not in kinds else share_levels(columns)


def stacked(columns: Sequence[Column]) -> Column:
    """The rows of columns of the same kind, one column after another."""
    absent = None
    if any(column.absent is not None for column in columns):
        marks = [np.zeros(c.values.shape, bool) if c.absent is None else c.absent for c in columns]
        absent = np.concatenate(marks)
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
    """As a user's function takes them: floats, or else the labels themselves."""
    if column.levels is None:
        return column.values.astype(float, copy=False)
    are_numbers = all(isinstance(level, Real | Decimal) for level in column.levels)
    return np.fromiter(column.levels, float if are_numbers else object)[column.values]
