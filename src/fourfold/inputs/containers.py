"""Reduces whatever holds a caller's values to a Column."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from numbers import Number

import numpy as np

from fourfold.arrays import Array, Values
from fourfold.errors import InputError, counted, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.sequences import (
    NUMERIC_KINDS,
    from_array,
    from_codes,
    from_masked,
    from_sequence,
    list_cells,
    side_by_side,
    to_numpy,
    unreadable_as_input_error,
)


def float_matrix(values: Values) -> Array | None:
    """An Arrow or Polars column of equally long lists of floats, in their own type and with NaN for a gap."""
    library = type(values).__module__.partition(".")[0]
    if library == "polars" and str(getattr(values, "dtype", "")).startswith(("List(Float", "Array(Float")):
        lists = values.arr.to_list() if str(values.dtype).startswith("Array") else values
        filled, lengths = lists.is_not_null().to_numpy(), lists.drop_nulls().list.len().to_numpy()
        flat = lists.drop_nulls().explode().to_numpy()
    elif library == "pyarrow" and hasattr(values, "type") and (lists := _arrow_lists(values)) is not None:
        filled, lengths = np.asarray(lists.is_valid()), np.asarray(lists.value_lengths().drop_null())
        flat = np.asarray(lists.flatten())
    elif library == "pandas" and hasattr(getattr(values, "dtype", None), "pyarrow_dtype"):
        return float_matrix(_arrow_of(values))
    else:
        return None
    if flat.dtype.kind != "f" or not lengths.any() or lengths.min() < lengths.max():
        return None
    matrix = np.full((len(filled), lengths[0]), np.nan, flat.dtype)
    matrix[filled] = flat.reshape(-1, lengths[0])
    return matrix


def _arrow_lists(values: Values) -> Values | None:
    if "list<" not in str(getattr(values.type, "storage_type", values.type)):
        return None
    lists = values.combine_chunks() if hasattr(values, "chunks") else values
    lists = getattr(lists, "storage", lists)
    return lists if hasattr(lists, "value_lengths") else None


def _arrow_of(column: Values) -> Values:
    """What backs a pandas column of an Arrow type."""
    return (column.array if hasattr(column, "array") else column).__arrow_array__()


def _from_pandas(values: Values, name: str) -> Column:
    if values.ndim == 2:
        columns = [_from_pandas(column, name) for _, column in values.items()]
        return side_by_side(name, columns, values.columns.tolist())
    dtype = values.dtype
    if isinstance(dtype, np.dtype):
        column = from_array(values.to_numpy(), name)
    elif hasattr(dtype, "pyarrow_dtype") and dtype.kind in "OV":
        column = _from_arrow(_arrow_of(values), name)
    elif dtype.kind in NUMERIC_KINDS and hasattr(dtype, "numpy_dtype"):
        filled = values.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        column = Column(name, filled, None, np.asarray(values.isna()))
    else:
        codes, levels = values.factorize()
        numbers = np.asarray(levels)
        # A list of Python floats would forget that they were float32.
        column = from_codes(name, codes, list(numbers) if numbers.dtype == np.float32 else levels.tolist())
        column = (
            column._replace(scale=dtype.categories.tolist()) if getattr(dtype, "ordered", False) else column
        )
    return column


def _from_polars(values: Values, name: str) -> Column:
    import polars as pl

    if isinstance(values, pl.DataFrame):
        return side_by_side(name, [_from_polars(column, name) for column in values], values.columns)
    if not isinstance(values, pl.Series):
        raise InputError(f"{name} is a Polars {type(values).__name__}. Collect it into a Series first.")
    dtype = values.dtype
    if (dtype.is_integer() and "128" not in str(dtype)) or dtype.is_float() or dtype == pl.Boolean:
        absent = values.is_null().to_numpy() if values.null_count() else None
        filled = values if absent is None else values.fill_null(False if dtype == pl.Boolean else 0)
        return Column(name, filled.to_numpy(), None, absent)
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        text = values.cast(pl.String)
        levels = text.drop_nulls().unique()
        codes = text.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
        scale = dtype.categories.to_list() if isinstance(dtype, pl.Enum) else None
        return from_codes(name, codes.to_numpy(), levels.to_list())._replace(scale=scale)
    return from_sequence(values.to_list(), name)


def _from_arrow(values: Values, name: str) -> Column:
    import pyarrow as pa

    if isinstance(values, pa.Table | pa.RecordBatch):
        return side_by_side(name, [_from_arrow(c, name) for c in values.columns], values.column_names)
    kind = values.type
    if pa.types.is_dictionary(kind):
        whole = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        scale = whole.dictionary.to_pylist() if kind.ordered else None
        return _from_arrow(values.cast(kind.value_type), name)._replace(scale=scale)
    is_boolean = pa.types.is_boolean(kind)
    if is_boolean or pa.types.is_integer(kind) or pa.types.is_floating(kind):
        absent = np.asarray(values.is_null()) if values.null_count else None
        if absent is not None and not pa.types.is_floating(kind):
            values = values.fill_null(False if is_boolean else 0)
        return Column(name, np.asarray(values), None, absent)
    is_rare = isinstance(kind, pa.BaseExtensionType) or "run_end" in str(kind) or "_view" in str(kind)
    if is_rare or pa.types.is_nested(kind) or pa.types.is_null(kind):
        return from_sequence(values.to_pylist(), name)
    coded = values.dictionary_encode()
    if isinstance(coded, pa.ChunkedArray):
        coded = coded.combine_chunks()
    return from_codes(name, np.asarray(coded.indices.fill_null(-1)), coded.dictionary.to_pylist())


def _from_spark(values: Values, name: str) -> Column:
    if hasattr(type(values), "toArray"):
        return from_array(to_numpy(values, name), name)
    raise InputError(
        f"{name} is a Spark {type(values).__name__}, whose rows are on the cluster. Pass the DataFrame to "
        f"evaluate() as {option('data')}, and give the names of its columns."
    )


LIBRARY_READERS = {
    "pandas": _from_pandas,
    "polars": _from_polars,
    "pyarrow": _from_arrow,
    "pyspark": _from_spark,
}


def as_column(values: Values, name: str) -> Column:
    """One value for each row. A matrix of one column counts as that column."""
    if type(values) is Column and values.values.ndim == 1:
        return values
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
