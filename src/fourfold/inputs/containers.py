"""Reads lists, arrays, tensors and the columns of pandas, Polars and Arrow, without importing those."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from numbers import Number
from typing import Any

import numpy as np

from fourfold.arrays import Array, Values
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column
from fourfold.kernels import encode_objects

NUMERIC_KINDS = "biuf"


def as_column(values: Values, name: str) -> Column:
    """One value for each row. A matrix of one column counts as that column."""
    if type(values) is np.ndarray and values.ndim == 1:
        return _from_array(values, name)
    column = as_table(values, name)
    if column.values.ndim == 1:
        return column
    raise InputError(
        f"{column.name} has the shape {column.values.shape}, but needs one value for each row. "
        "If it holds a column for each class, pass the positive class's column, such as scores[:, 1]."
    )


def as_table(values: Values, name: str) -> Column:
    """One value, or one row of a matrix, for each row."""
    column = values if isinstance(values, Column) else _read(values, name)
    shape = column.values.shape
    if len(shape) == 2 and shape[1] == 1:
        absent = None if column.absent is None else column.absent.reshape(-1)
        return column._replace(values=column.values[:, 0], absent=absent, headers=None)
    if len(shape) not in (1, 2):
        raise InputError(f"{name} has the shape {shape}, but needs one entry for each row.")
    return column


def _read(values: Values, name: str) -> Column:
    if type(values) is np.ndarray:
        return _from_array(values, name)
    if isinstance(values, str):
        raise InputError(
            f"{name} is the text {shown(values)}. Pass the values, or add {option('data')} "
            "to name a column of a file or frame."
        )
    if values is None or isinstance(values, Mapping | Set | Number):
        raise InputError(f"{name} is {shown(values)}, but needs to be a list, array or column of values.")
    for ancestor in type(values).__mro__:
        if reader := _LIBRARY_READERS.get(ancestor.__module__.partition(".")[0]):
            return reader(values, name)
    if isinstance(values, np.ma.MaskedArray):
        column = _from_array(np.asarray(values.data), name)
        return column._replace(absent=np.ma.getmaskarray(values) | _absent(column))
    if hasattr(values, "__array__"):
        return _from_array(np.asarray(values), name)
    if hasattr(values, "__dlpack__"):
        return _from_array(np.from_dlpack(values), name)
    return _from_sequence(values, name)


def _absent(column: Column) -> Array:
    return np.zeros(column.values.shape, bool) if column.absent is None else column.absent


def _from_sequence(values: Any, name: str) -> Column:
    try:
        items = values if isinstance(values, Sequence) else list(values)
        array = None if items and isinstance(items[0], str) else np.asarray(items)
    except TypeError:
        raise InputError(f"{name} is {shown(values)}, but needs to be a list, array or column.") from None
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Give each row one value.") from None
    # NumPy would turn the 1 and the NaN of ["a", 1, nan] into text.
    if array is None or array.dtype.kind in "US":
        array = np.array(items, dtype=object)
    return _from_array(array, name)


def _from_array(array: Array, name: str) -> Column:
    kind = array.dtype.kind
    if kind in NUMERIC_KINDS:
        return Column(name, array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("=")))
    if kind in "cV":
        raise InputError(f"{name} has the dtype {array.dtype}. Pass real numbers, booleans or text.")
    if kind in "mM":
        moments, codes = np.unique(array, return_inverse=True)
        return Column(name, codes.reshape(array.shape), [str(m) for m in moments], np.isnat(array))
    objects = np.ascontiguousarray(array.astype(str) if kind == "S" else array, dtype=object)
    try:
        codes, levels = encode_objects(objects.reshape(-1))
    except TypeError:
        raise InputError(f"{name} holds lists or other containers. Give each row one value.") from None
    return from_codes(name, codes.reshape(array.shape), levels)


def _is_absent(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def from_codes(name: str, codes: Array, levels: Sequence[Any]) -> Column:
    """A column given as indexes into its distinct values, where -1 marks an absent entry."""
    levels = [level.item() if isinstance(level, np.generic) else level for level in levels]
    unusable = np.array([*map(_is_absent, levels), True])
    absent = None
    if unusable[:-1].any() or (codes.size and codes.min() < 0):
        absent = unusable[codes]
        codes = np.where(absent, 0, (np.cumsum(~unusable) - 1)[codes])
        levels = [level for level, skip in zip(levels, unusable, strict=False) if not skip]
    if not all(isinstance(level, Number) and not isinstance(level, complex) for level in levels):
        return Column(name, codes, levels, absent)
    numbers = np.array(levels or [0])
    if numbers.dtype.kind == "O":
        # Decimals, fractions and integers past 64 bits become floats only if they all stay distinct.
        numbers = numbers.astype(float)
    if len(np.unique(numbers)) < len(levels):
        return Column(name, codes, levels, absent)
    return Column(name, numbers[codes], None, absent)


def side_by_side(name: str, columns: Sequence[Column], headers: Sequence[Any]) -> Column:
    """Several columns as one matrix."""
    if len(columns) == 1:
        return columns[0]
    if not columns or any(column.levels is not None for column in columns):
        raise InputError(f"{name} is a table, so it needs columns that all hold numbers.")
    marked = any(column.absent is not None for column in columns)
    return columns[0]._replace(
        name=name,
        values=np.column_stack([column.values for column in columns]),
        absent=np.column_stack([_absent(column) for column in columns]) if marked else None,
        headers=list(headers),
    )


def _from_pandas(values: Any, name: str) -> Column:
    if values.ndim == 2:
        columns = [_from_pandas(column, name) for _, column in values.items()]
        return side_by_side(name, columns, values.columns.tolist())
    dtype = values.dtype
    if isinstance(dtype, np.dtype):
        column = _from_array(values.to_numpy(), name)
    elif dtype.kind in NUMERIC_KINDS and hasattr(dtype, "numpy_dtype"):
        filled = values.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        column = Column(name, filled, None, np.asarray(values.isna()))
    else:
        codes, levels = values.factorize()
        column = from_codes(name, codes, levels.tolist())
    return column._replace(row_index=getattr(values, "index", None))


def _from_polars(values: Any, name: str) -> Column:
    import polars as pl

    if isinstance(values, pl.DataFrame):
        return side_by_side(name, [_from_polars(column, name) for column in values], values.columns)
    if not isinstance(values, pl.Series):
        raise InputError(f"{name} is a Polars {type(values).__name__}. Collect it into a Series first.")
    dtype = values.dtype
    if dtype.is_integer() or dtype.is_float() or dtype == pl.Boolean:
        absent = values.is_null().to_numpy() if values.null_count() else None
        filled = values if absent is None else values.fill_null(False if dtype == pl.Boolean else 0)
        return Column(name, filled.to_numpy(), None, absent)
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        text = values.cast(pl.String)
        levels = text.drop_nulls().unique()
        codes = text.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
        return from_codes(name, codes.to_numpy(), levels.to_list())
    return _from_sequence(values.to_list(), name)


def _from_arrow(values: Any, name: str) -> Column:
    import pyarrow as pa

    if isinstance(values, pa.Table | pa.RecordBatch):
        return side_by_side(name, [_from_arrow(c, name) for c in values.columns], values.column_names)
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    is_boolean = pa.types.is_boolean(values.type)
    if is_boolean or pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        absent = np.asarray(values.is_null()) if values.null_count else None
        filled = values if absent is None else values.fill_null(False if is_boolean else 0)
        return Column(name, np.asarray(filled), None, absent)
    if pa.types.is_nested(values.type) or pa.types.is_null(values.type):
        return _from_sequence(values.to_pylist(), name)
    coded = values.dictionary_encode()
    if isinstance(coded, pa.ChunkedArray):
        coded = coded.combine_chunks()
    return from_codes(name, np.asarray(coded.indices.fill_null(-1)), coded.dictionary.to_pylist())


def _from_torch(values: Any, name: str) -> Column:
    if values.device.type != "cpu":
        raise InputError(f"{name} is a tensor on {values.device}. Move it with .cpu() first.")
    tensor = values.detach()
    # NumPy has no bfloat16; float32 holds each of its values exactly.
    return _from_array(
        np.asarray((tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy()), name
    )


_LIBRARY_READERS = {
    "pandas": _from_pandas,
    "polars": _from_polars,
    "pyarrow": _from_arrow,
    "torch": _from_torch,
}
