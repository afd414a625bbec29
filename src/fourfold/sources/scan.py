"""One file, described as SQL. Each format makes a Scan; nothing after that knows the format."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.column import Place
from fourfold.sources.engine import Engine
from fourfold.sources.table import TrecFormat


class Field(NamedTuple):
    name: str
    sql: str
    # DuckDB's name for the type.
    type: str = "VARCHAR"
    # DuckDB reads it as FLOAT.
    is_float16: bool = False

    @property
    def float_type(self) -> str:
        """NumPy's name for the type of its fractions."""
        return "float16" if self.is_float16 else "float32" if self.type.startswith("FLOAT") else "float64"


class Kept:
    """Which rows of a file meet a condition. That is found out only when it is asked for, since they may be many."""

    def __init__(self, engine: Engine, among: Scan, condition: str) -> None:
        self._engine, self.among, self._condition = engine, among, condition

    @cached_property
    def marks(self) -> Array:
        """Masked where the condition is NULL."""
        return self._engine.arrays(f"SELECT {self._condition} {self.among.rows}")[0]

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """Of all the rows, of those kept, and of those where the condition is NULL."""
        if self._engine.memory_bytes is None:  # the marks will be needed anyway, and this saves a pass
            return len(self.marks), len(self.rows), int(np.count_nonzero(np.ma.getmask(self.marks)))
        counts = "count(*), count(*) FILTER (v0), count(*) - count(v0)"
        return self._engine.rows(f"SELECT {counts} FROM (SELECT {self._condition} AS v0 {self.among.rows})")[
            0
        ]

    @cached_property
    def rows(self) -> Array:
        return np.flatnonzero(np.ma.filled(self.marks, False))


class Scan(NamedTuple):
    # As messages name the file.
    name: str
    fields: list[Field]
    # A FROM clause, with its WHERE, that yields the file's data rows in order.
    rows: str
    notes: tuple[str, ...] = ()
    # For a column of numbers whose own values do not show it. None if it may be either.
    decimal_mark: str | None = "."
    # If DuckDB cannot parse the file: gives a scan of a regular copy, or raises an error that says where.
    repair: Callable[[], Scan] | None = None
    # Exact for Parquet, and a generous estimate for text. 0 for a format that is read whole in any case.
    rows_at_most: float = 0
    # The path as it stands in `rows`, if a list of paths could stand there too.
    path: str = ""
    is_parquet: bool = False
    # The option that chooses among the file's tables, if it can hold several: sheet or table.
    chosen_by: str | None = None
    trec: TrecFormat | None = None
    # For a window on a file: the scan of all its rows, and how many come before the window.
    whole: Scan | None = None
    first_row: int = 0
    # If `rows` yields only those that meet a condition
    kept: Kept | None = None

    def place(self, row: int) -> Place:
        row += self.first_row
        return Place(self.name, (int(self.kept.rows[row]) if self.kept else row) + 1)

    @property
    def columns(self) -> list[str]:
        return [field.name for field in self.fields]
