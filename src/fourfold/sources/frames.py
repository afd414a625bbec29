"""Frames, dicts and Arrow streams, whose columns are taken as they are."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.column import Column, refuse_unequal
from fourfold.inputs.containers import as_cells, as_table, as_tuples, list_cells, unreadable_as_input_error
from fourfold.sources.table import LOOK_ROWS, Look, Record, Request, Table, cells_of

_LIBRARIES = {"pandas": "pandas", "polars": "Polars", "pyarrow": "Arrow", "datasets": "Hugging Face"}


class Frame(Table):
    def __init__(self, data: Values, argument: str) -> None:
        modules = (ancestor.__module__.partition(".")[0] for ancestor in type(data).__mro__)
        library = next((_LIBRARIES[module] for module in modules if module in _LIBRARIES), None)
        origin = f"{library or 'Arrow stream of a'} {type(data).__name__}"
        if library == "Hugging Face" and isinstance(data, Mapping):
            raise InputError(f"The {origin} has the splits {listed(data)}. Pass one, such as data['test'].")
        if isinstance(data, Mapping):
            keys, origin = list(data), "dict of columns"
        elif library == "Hugging Face" and hasattr(data, "num_rows"):
            # Its own table would still hold the rows that filter() and select() left out.
            keys, data = data.column_names, data.with_format("arrow")
        elif not (library and library != "Hugging Face" and (keys := _column_keys(data, library))):
            data = _from_stream(data, argument)
            keys = list(data)
        super().__init__([str(key) for key in keys], [origin], from_file=False)
        self._data = data
        self._keys = dict(zip(self.columns, keys, strict=True))

    def as_stored(self, name: str) -> Values:
        """A column in the frame's own type."""
        data = self._data.select(name).collect() if hasattr(type(self._data), "collect") else self._data
        return data[self._keys[name]]

    def take(self, handles: Array, numbers: Sequence[str]) -> list[Record]:
        rows = self.rows(handles)
        if not hasattr(self._data, "iloc") or getattr(self._data.index, "step", None) == 1:
            return rows
        # The index may be all that tells the rows apart.
        labels = self._data.iloc[handles, :0].reset_index().to_dict("records")
        return [label | row for label, row in zip(labels, rows, strict=True)]

    def rows(self, positions: Array) -> list[Record]:
        cells = [_some_cells(self.as_stored(name), positions) for name in self.columns]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*cells, strict=True)]

    def look(self, names: Sequence[str], how: Look) -> list[tuple[str | None, ...]]:
        """Only rows that may be shown are converted, since that is slow for a column of IDs."""
        stored = {name: self.as_stored(self.resolve(name)) for name in names}
        first = stored[names[0]]
        # For a type that its library cannot match or take, all the rows are converted.
        with suppress(InputError), unreadable_as_input_error(first, names[0]):
            if how != "distinct" and len(first) > LOOK_ROWS:
                rows = np.arange(LOOK_ROWS) if how == "first" else np.flatnonzero(_like_the_first(first))
                stored = {name: _taken(values, rows) for name, values in stored.items()}
        return Table.look(Frame(stored, "data"), names, how)

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        data = self._data
        if hasattr(type(data), "collect"):
            data = data.select(list(dict.fromkeys(request.column for request in requests))).collect()
        columns = [frame_column(data[self._keys[request.column]], request) for request in requests]
        refuse_unequal(*columns)
        return columns


def _taken(values: Values, rows: Array) -> Values:
    if hasattr(values, "iloc") or hasattr(values, "to_pylist"):
        return values.take(rows)
    return values[rows] if hasattr(values, "shape") else [values[row] for row in rows.tolist()]


def _like_the_first(values: Values) -> Values:
    """Marks the rows that have the value of one of the first, by the column's own library if it has a way."""
    first = _taken(values, np.arange(LOOK_ROWS // 4))
    if hasattr(values, "isin"):
        return values.isin(first)
    if hasattr(values, "is_in"):
        return values.is_in(first.implode()).fill_null(False)
    if hasattr(values, "to_pylist"):
        from pyarrow.compute import is_in

        return is_in(values, first)
    codes = frame_column(values, Request("", "key")).values
    return np.isin(codes, codes[: len(first)])


def _some_cells(values: Values, rows: Array) -> list[object]:
    if isinstance(some := _taken(values, rows), list):
        return some
    if re.match("(?i)b?(half)?float", str(getattr(some, "dtype", None) or some.type).removeprefix("torch.")):
        return cells_of(as_table(some, ""))
    if hasattr(some, "iloc"):
        some = some.astype(object).where(some.notna(), None)
    listed = next(getattr(some, way) for way in ("to_pylist", "to_list", "tolist") if hasattr(some, way))()
    return [cell.tolist() if hasattr(cell, "tolist") else cell for cell in listed]


def _from_stream(data: Values, argument: str) -> dict[str, Any]:
    """All of it at once: a stream may not be read again, and a query may give its rows in another order."""
    # A single column has the same interface.
    if not hasattr(type(data), "__arrow_c_stream__") or hasattr(type(data), "to_numpy"):
        raise InputError(
            f"{option(argument)} needs a file's path, a list of paths, a dict of columns, a frame with columns, "
            f"or an Arrow stream. It got {shown(type(data))}."
        )
    import duckdb

    try:
        with duckdb.connect() as connection:
            return connection.from_arrow(data.__arrow_c_stream__()).fetchnumpy()
    except duckdb.Error as error:
        raise InputError(f"The rows of {option(argument)} cannot be read: {error}") from None


def _column_keys(frame: Values, library: str) -> list[Label]:
    if library == "Polars":
        return frame.collect_schema().names() if hasattr(frame, "collect_schema") else []
    return list(getattr(frame, "column_names" if library == "Arrow" else "columns", []))


def frame_column(values: Values, request: Request) -> Column:
    name = f"column {shown(request.column)}"
    index = values.index if hasattr(type(values), "iloc") else None
    if request.role == "number":
        return as_table(values, name)._replace(row_index=index)
    cells = list_cells(values, name)
    return as_cells(values if cells is None else as_tuples(cells), name)._replace(row_index=index)
