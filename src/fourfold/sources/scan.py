"""One file, described as SQL. Each format makes a Scan; nothing after that knows the format."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from fourfold.inputs.column import Place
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


class Scan(NamedTuple):
    # As messages name the file.
    name: str
    fields: list[Field]
    # A FROM clause, with its WHERE, that yields the file's data rows in order.
    rows: str
    notes: tuple[str, ...] = ()
    # For a column of numbers whose own values do not show it.
    decimal_mark: str = "."
    # If DuckDB cannot parse the file: gives a scan of a regular copy, or raises an error that says where.
    repair: Callable[[], Scan] | None = None
    # Exact for Parquet, and a generous estimate for text. 0 for a format that is read whole in any case.
    rows_at_most: float = 0
    # The path as it stands in `rows`, if a list of paths could stand there too.
    path: str = ""
    is_parquet: bool = False
    is_sheet: bool = False
    trec: TrecFormat | None = None
    # For a window on a file: the scan of all its rows, and how many come before the window.
    whole: Scan | None = None
    first_row: int = 0

    def place(self, row: int) -> Place:
        return Place(self.name, self.first_row + row + 1)

    @property
    def columns(self) -> list[str]:
        return [field.name for field in self.fields]
