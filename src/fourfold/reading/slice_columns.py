"""Reads `by=` and `by_each=`: names of columns, arrays or frames, and bins or periods of those."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from fourfold.arrays import Array, Values
from fourfold.errors import InputError, option, shown
from fourfold.inputs.binning import Binning, Bins
from fourfold.inputs.column import Column
from fourfold.options import Options

if TYPE_CHECKING:
    from fourfold.sources.table import Role, Table


class SliceColumn(NamedTuple):
    name: str  # in the report
    given: Values  # a column's name in `data`, or its values
    binning: Binning | None
    argument: str  # as a message names it

    @property
    def is_named(self) -> bool:
        return isinstance(self.given, str)

    @property
    def role(self) -> Role:
        return "number" if isinstance(self.binning, Bins) else "key"

    def cut(self, column: Column, rows: Array | None = None, masses: Array | None = None) -> Column:
        if isinstance(self.binning, Bins):
            return self.binning.cut(column, rows, masses)
        return column if self.binning is None else self.binning.cut(column)

    def holding(self, values: Values) -> Values:
        """As `by=` takes it, with these values in place of what was given."""
        return values if self.binning is None else replace(self.binning, column=values)

    def __str__(self) -> str:
        name = self.given if self.is_named else self.name
        return name if self.binning is None else f"{name}:{self.binning.rule}"


def slice_option(options: Options) -> str:
    return "by" if options.by_each is None else "by_each"


def slice_columns(options: Options, table: Table | None = None) -> list[SliceColumn]:
    """Given the `table` of `data`, text names its columns."""
    argument = slice_option(options)
    by = getattr(options, argument)
    return [] if by is None else given_columns(by, argument, options, table)


def given_columns(by: Values, argument: str, options: Options, table: Table | None) -> list[SliceColumn]:
    if hasattr(type(by), "column_names") or hasattr(type(by), "columns"):
        by = {name: by[name] for name in (by.column_names if hasattr(by, "column_names") else by.columns)}
    entries: list[tuple[str | None, Values, str]]
    stem = argument.removesuffix("_each").removesuffix("s")
    if isinstance(by, Mapping):
        entries = [(str(name), values, "") for name, values in by.items()]
    elif isinstance(by, list | tuple) and _lists_columns(by, table):
        entries = [(None, each, f"{stem}{number}") for number, each in enumerate(by, 1)]
    elif (
        table is not None and isinstance(by, int | float | list | tuple) and not (by and hasattr(by, "index"))
    ):
        raise InputError(f"With {option('data')}, {option(argument)} must name a column, not be {shown(by)}.")
    else:
        entries = [(None, by, stem)]
    found: dict[str, SliceColumn] = {}
    for key, entry, unnamed in entries:
        binning = entry if isinstance(entry, Binning) else None
        given = entry if binning is None else binning.column
        if table is not None and isinstance(given, str):
            name = key or table.resolve(given)
        else:
            name = str(getattr(given, "name", None) or unnamed) if key is None else key
        if name in found and (either := binning or found[name].binning):
            name = f"{name}:{either.rule if binning else 'values'}"
        found[name] = SliceColumn(name, given, binning, argument if key is None else f"{argument}[{key!r}]")
    if table is not None and options.join is not None and not all(each.is_named for each in found.values()):
        raise InputError(
            f"With {option('join')}, an array in {option(argument)} cannot be matched with the rows. "
            "Put it in one of the tables, and name it."
        )
    return list(found.values())


def _lists_columns(entries: list[Values] | tuple[Values, ...], table: Table | None) -> bool:
    """Whether a list holds columns, and not one column's values."""
    if not entries:
        return False
    if isinstance(first := entries[0], Binning) or getattr(first, "ndim", 0) == 1:
        return True
    if table is None or not isinstance(first, str):
        return False
    # Nobody names a column twice, so text that repeats and is no column is values.
    texts = [entry for entry in entries if isinstance(entry, str)]
    return first in table.columns or len(set(texts)) == len(texts)
