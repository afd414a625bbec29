"""Columns of a pandas, Polars or Arrow frame, or of a dict, taken as they are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from fourfold.arrays import Label, Values
from fourfold.errors import InputError, option, shown
from fourfold.inputs.cells import as_tuples, list_cells
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_cells, as_table
from fourfold.sources.table import Request, Table

_LIBRARIES = {"pandas": "pandas", "polars": "Polars", "pyarrow": "Arrow"}


class Frame(Table):
    def __init__(self, data: Values, argument: str) -> None:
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

    def as_stored(self, name: str) -> Values:
        """A column in the frame's own type."""
        data = self._data.select(name).collect() if hasattr(type(self._data), "collect") else self._data
        return data[self._keys[name]]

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


def _column_keys(frame: Values, library: str) -> list[Label]:
    if library == "Polars":
        return frame.collect_schema().names() if hasattr(frame, "collect_schema") else []
    return list(getattr(frame, "column_names" if library == "Arrow" else "columns", []))


def frame_column(values: Values, request: Request) -> Column:
    name = f"column {shown(request.column)}"
    if request.role == "number":
        return as_table(values, name)
    cells = list_cells(values, name)
    return as_cells(values if cells is None else as_tuples(cells), name)
