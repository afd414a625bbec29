"""Reduces whatever holds a caller's values to a Column."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from numbers import Number

import numpy as np

from fourfold.arrays import Array, Values
from fourfold.errors import InputError, counted, option, shown
from fourfold.inputs.cells import list_cells, to_numpy, unreadable_as_input_error
from fourfold.inputs.column import Column
from fourfold.inputs.libraries import LIBRARY_READERS, float_matrix
from fourfold.inputs.sequences import from_array, from_codes, from_masked, from_sequence, side_by_side

__all__ = ["as_cells", "as_column", "as_table", "from_codes", "side_by_side"]


def as_column(values: Values, name: str) -> Column:
    """One value for each row. A matrix of one column counts as that column."""
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind != "O":
        return from_array(values, name)
    column = as_cells(values, name)
    if column.values.ndim == 1:
        return column
    raise InputError(
        f"{column.name} has the shape {column.values.shape}, but needs one value for each row. "
        "If it holds a column for each class, pass the positive class's column: classes_ gives their order."
    )


def as_table(values: Values, name: str) -> Column:
    """One value, or one row of a matrix, for each row. A column of equally long lists is a matrix."""
    if type(values) is np.ndarray and values.dtype.kind != "O":
        return as_cells(values, name)
    if isinstance(values, list | tuple) and (outputs := _multi_output(values, name)) is not None:
        return as_cells(outputs, name)
    if (matrix := float_matrix(values)) is not None:
        return as_cells(matrix, name)
    if isinstance(values, list | tuple) or (cells := list_cells(values, name)) is None:
        return as_cells(values, name)
    return as_cells(cells, name)


def as_cells(values: Values, name: str) -> Column:
    """As `as_table`, where a tuple in a column is one value."""
    column = values if isinstance(values, Column) else _read(values, name)
    shape = column.values.shape
    if len(shape) == 2 and shape[1] == 1:
        absent = None if column.absent is None else column.absent.reshape(-1)
        return column._replace(values=column.values[:, 0], absent=absent, headers=None)
    if len(shape) not in (1, 2):
        raise InputError(f"{name} has the shape {shape}, but needs one entry for each row.")
    return column


def _multi_output(parts: Sequence[object], name: str) -> Array | None:
    """scikit-learn's multi-output `predict_proba` gives an (n, 2) array for each label."""
    arrays = [part for part in parts[:1] if type(part) is np.ndarray and part.ndim == 2 and len(part) > 1]
    if not arrays or len(arrays := [np.asarray(part) for part in parts]) < 2:
        return None
    rows = len(arrays[0])
    if rows != len(arrays) and all(
        part.shape == (rows, 2) and part.dtype.kind == "f" and np.allclose(part.sum(axis=1), 1, atol=0.01)
        for part in arrays
    ):
        return np.column_stack([part[:, 1] for part in arrays])
    raise InputError(
        f"{name} is a list of {counted(len(arrays), 'matrix', 'matrices')}. If they are batches, join them with "
        "np.concatenate(). If each is one label of a multi-output model, put their positive columns side by "
        "side with np.column_stack(), or evaluate one at a time."
    )


def _read(values: Values, name: str) -> Column:
    if type(values) is np.ndarray:
        return from_array(values, name)
    if isinstance(values, str):
        raise InputError(
            f"{name} is the text {shown(values)}. Pass the values, or add {option('data')} "
            "to name a column of a file or frame."
        )
    if values is None or isinstance(values, Mapping | Set | Number):
        raise InputError(f"{name} is {shown(values)}, but needs to be a list, array or column of values.")
    # An error in the caller's own generator stays what it is.
    values = list(values) if isinstance(values, Iterator) else values
    with unreadable_as_input_error(values, name):
        return _reader(values)(values, name)


def _reader(values: Values) -> Callable[[Values, str], Column]:
    for ancestor in type(values).__mro__:
        if reader := LIBRARY_READERS.get(ancestor.__module__.partition(".")[0]):
            return reader
    if isinstance(values, np.ma.MaskedArray):
        return from_masked
    if hasattr(values, "__array__") or hasattr(values, "detach"):
        return lambda values, name: from_array(to_numpy(values, name), name)
    if hasattr(values, "__dlpack__"):
        return lambda values, name: from_array(np.from_dlpack(values), name)
    return from_sequence
