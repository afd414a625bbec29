"""Columns of a pandas, Polars or Arrow frame, or of a dict, taken as they are."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_table
from fourfold.sources.table import Request, Table

_LIBRARIES = {"pandas": "pandas", "polars": "Polars", "pyarrow": "Arrow"}
_LISTS = (list, tuple, set, frozenset, np.ndarray)


class Frame(Table):
    def __init__(self, data: Any, argument: str) -> None:
        modules = (ancestor.__module__.partition(".")[0] for ancestor in type(data).__mro__)
        library = next((_LIBRARIES[module] for module in modules if module in _LIBRARIES), None)
        if isinstance(data, Mapping):
            keys, origin = list(data), "dict of columns"
        elif library and (keys := _column_keys(data, library)):
            origin = f"{library} {type(data).__name__}"
        else:
            raise InputError(
                f"{option(argument)} needs a file's path, a list of paths, a dict of columns, or a pandas, "
                f"Polars or Arrow frame with columns. It got {shown(type(data))}."
            )
        super().__init__([str(key) for key in keys], [origin], from_file=False)
        self._data = data
        self._keys = dict(zip(self.columns, keys, strict=True))

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        data = self._data
        if hasattr(type(data), "collect"):
            data = data.select(list(dict.fromkeys(request.column for request in requests))).collect()
        columns = [frame_column(data[self._keys[request.column]], request) for request in requests]
        for column in columns:
            if len(column.values) != len(columns[0].values):
                raise InputError(
                    f"The columns differ in length: {columns[0].name} has {len(columns[0].values):,} rows "
                    f"and {column.name} has {len(column.values):,}."
                )
        return columns


def _column_keys(frame: Any, library: str) -> list[Any]:
    if library == "Polars":
        return frame.collect_schema().names() if hasattr(frame, "collect_schema") else []
    return list(getattr(frame, "column_names" if library == "Arrow" else "columns", []))


def frame_column(values: Any, request: Request) -> Column:
    name = f"column {shown(request.column)}"
    if request.role == "number" and (matrix := _arrow_matrix(values)) is not None:
        return as_table(matrix, name)
    cells = _list_cells(values)
    if cells is None:
        return as_table(values, name)
    if request.role != "label":
        return as_table(cells, name)
    tuples = np.empty(len(cells), object)
    for row, cell in enumerate(cells):
        if isinstance(cell, _LISTS):
            items = sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell
            cell = tuple(item.item() if isinstance(item, np.generic) else item for item in items)
        tuples[row] = cell
    return as_table(tuples, name)


def _arrow_matrix(values: Any) -> Array | None:
    """An Arrow column of lists of floats that are equally long, with NaN for a gap. None for any other."""
    if not re.match(r"(\w+_)?list<\w+: (double|float)\b", str(getattr(values, "type", ""))):
        return None
    lists = values.combine_chunks() if hasattr(values, "chunks") else values
    lengths = np.asarray(lists.value_lengths().drop_null())
    if not lengths.any() or lengths.min() < lengths.max():
        return None
    matrix = np.full((len(lists), lengths[0]), np.nan)
    matrix[np.asarray(lists.is_valid())] = np.asarray(lists.flatten()).reshape(-1, lengths[0])
    return matrix


def _list_cells(values: Any) -> list[Any] | None:
    """The cells of a column that holds lists, or None for any other column."""
    if not isinstance(values, list | tuple):
        kind = str(getattr(values, "dtype", None) or getattr(values, "type", "")).lower()
        if "list" in kind or "array" in kind:
            return values.to_pylist() if hasattr(values, "to_pylist") else values.to_list()
        if kind != "object" or getattr(values, "ndim", 1) != 1:
            return None
    first = next((cell for cell in values if cell is not None and not isinstance(cell, float)), None)
    return list(values) if isinstance(first, _LISTS) else None
