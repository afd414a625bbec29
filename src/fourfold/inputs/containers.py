"""Reduces whatever holds a caller's values to a Column."""

from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from itertools import compress
from numbers import Number
from typing import Any

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, counted, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.groups import group_numbers, one_of_each
from fourfold.inputs.numbers import EXACT_INTEGERS, common_numbers, same_numbers, short_float
from fourfold.kernels import encode_objects


def float_matrix(values: Values) -> Array | None:
    """An Arrow or Polars column of equally long lists of floats, in their own type and with NaN for a gap."""
    library = type(values).__module__.partition(".")[0]
    if library == "polars" and str(getattr(values, "dtype", "")).startswith(("List(Float", "Array(Float")):
        lists = values.arr.to_list() if str(values.dtype).startswith("Array") else values
        filled, lengths = lists.is_not_null().to_numpy(), lists.drop_nulls().list.len().to_numpy()
        flat = lists.drop_nulls().explode().to_numpy()
    elif library == "pyarrow" and hasattr(values, "type"):
        if "list<" not in str(getattr(values.type, "storage_type", values.type)):
            return None
        lists = values.combine_chunks() if hasattr(values, "chunks") else values
        if not hasattr(lists := getattr(lists, "storage", lists), "value_lengths"):
            return None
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


def _arrow_of(column: Values) -> Values:
    """What backs a pandas column of an Arrow type."""
    return (column.array if hasattr(column, "array") else column).__arrow_array__()


def _from_pandas(values: Values, name: str) -> Column:
    if values.ndim == 2:
        columns = [_from_pandas(column, name) for _, column in values.items()]
        return side_by_side(name, columns, values.columns.tolist())
    dtype = values.dtype
    if isinstance(dtype, np.dtype):
        return from_array(values.to_numpy(), name)
    if hasattr(dtype, "pyarrow_dtype") and dtype.kind in "OV":
        return _from_arrow(_arrow_of(values), name)
    if dtype.kind in NUMERIC_KINDS and hasattr(dtype, "numpy_dtype"):
        filled = values.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return Column(name, filled, None, np.asarray(values.isna()))
    codes, levels = values.factorize()
    # A list of Python floats would forget that they were float32.
    found = np.asarray(levels)
    column = from_codes(name, codes, list(found) if found.dtype == np.float32 else levels.tolist())
    return column._replace(scale=dtype.categories.tolist()) if getattr(dtype, "ordered", False) else column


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
    scale = dtype.categories.to_list() if isinstance(dtype, pl.Enum) else None
    # Each call of Polars costs as much as converting a thousand values.
    if len(values) > 5000 and (dtype in (pl.String, pl.Categorical, pl.Enum) or dtype.is_temporal()):
        if dtype == pl.String and values.sample(1000, seed=0).n_unique() < 800:
            levels = values.drop_nulls().unique()
            codes = values.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
            return from_codes(name, codes, levels.to_list())
        # An Enum of many texts would take five times as long.
        keys = values.hash() if dtype == pl.String or values.null_count() else values.to_physical()
        levels = values.gather(one_of_each(codes := group_numbers(keys.to_numpy())[0]))
        if levels.gather(codes).equals(values):  # unless two have one hash
            return from_codes(name, codes, levels.to_list())._replace(scale=scale)
    return from_sequence(values.to_list(), name)._replace(scale=scale)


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
    found: Values = None
    if isinstance(values, list | tuple):
        found = _multi_output(values, name)
    elif type(values) is not np.ndarray or values.dtype.kind == "O":
        found = list_cells(values, name) if (matrix := float_matrix(values)) is None else matrix
    return as_cells(values if found is None else found, name)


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
        for ancestor in type(values).__mro__:
            if reader := LIBRARY_READERS.get(ancestor.__module__.partition(".")[0]):
                return reader(values, name)
        if hasattr(values, "__array__") or hasattr(values, "detach"):
            return from_array(
                values if isinstance(values, np.ma.MaskedArray) else to_numpy(values, name), name
            )
        if hasattr(values, "__dlpack__"):
            return from_array(np.from_dlpack(values), name)
        return from_sequence(values, name)


# Lists and other sequences, whose entries may be tensors, arrays or MLlib's vectors


# How Spark stores a vector in Parquet, Arrow and JSON. Its type is 0 if it is sparse.
VECTOR_FIELDS = ("type", "size", "indices", "values")
_SCALARS = (float, int, str, bytes, np.generic)
_LISTS = (list, tuple, set, frozenset)
# PyTorch's floats that NumPy lacks, with the gap between 1 and the next value.
_SHORT_FLOATS = {"bfloat16": 2.0**-7, "float8_e4m3fn": 2.0**-3, "float8_e5m2": 2.0**-2}


@contextmanager
def unreadable_as_input_error(values: object, name: str) -> Iterator[None]:
    """Each library raises errors of its own when it cannot give its values."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(
            f"{name} cannot be read from this {type(values).__name__}: {cause}. Pass a NumPy array."
        ) from error


def is_array_type(kind: type) -> bool:
    if issubclass(kind, _SCALARS):
        return kind.__module__ == "ml_dtypes"
    return hasattr(kind, "__array__") or hasattr(kind, "toArray")


def plain(cell: object, name: str) -> object:
    """A tensor or vector as a NumPy array or, with no dimensions, a NumPy scalar. Anything else as it is."""
    if isinstance(cell, list | tuple):
        return [plain(item, name) for item in cell] if cell and is_array_type(type(cell[0])) else cell
    if isinstance(cell, dict):
        return _dense(cell) if tuple(cell) == VECTOR_FIELDS else cell
    if not is_array_type(type(cell)):
        return cell
    array = to_numpy(cell, name)
    # A scalar would forget that it was a bfloat16.
    return array if array.ndim or array.dtype.metadata else array[()]


def _dense(vector: Mapping[str, Any]) -> Array:
    if vector["type"]:
        return np.asarray(vector["values"], float)
    dense = np.zeros(int(vector["size"]))
    dense[np.asarray(vector["indices"], int)] = vector["values"]
    return dense


def to_numpy(values: Values, name: str) -> Array:
    """The array of any library, in a type that NumPy has."""
    if hasattr(type(values), "toArray"):
        return values.toArray()
    if hasattr(type(values), "detach"):
        return _from_torch(values, name)
    array = np.asarray(values)
    # JAX and TensorFlow take bfloat16 and the 8-bit floats from ml_dtypes.
    if array.dtype.type.__module__ != "ml_dtypes":
        return array
    if "float" not in array.dtype.name:
        return array.astype(np.int8)
    return array.astype(np.float32).view(short_float(float(np.spacing(array.dtype.type(1)))))


def _from_torch(values: Values, name: str) -> Array:
    if values.device.type != "cpu":
        raise InputError(f"{name} is a tensor on {values.device}. Move it with .cpu() first.")
    tensor = values.detach()
    if getattr(tensor, "is_sparse", False):
        tensor = tensor.to_dense()
    if (epsilon := _SHORT_FLOATS.get(str(tensor.dtype).removeprefix("torch."))) is None:
        return np.asarray(tensor.numpy())
    return np.asarray(tensor.float().numpy()).view(short_float(epsilon))


def is_absent(cell: object) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def is_list(cell: object) -> bool:
    """Whether a plain cell holds several values."""
    return isinstance(cell, _LISTS) or (isinstance(cell, np.ndarray) and cell.ndim > 0)


def list_cells(values: Values, name: str) -> list[object] | None:
    """The plain cells of a column that has a list in each row, or None for any other column."""
    if not isinstance(values, list | tuple):
        if type(values).__module__.startswith("pyspark"):
            return None
        kind = str(getattr(values, "dtype", None) or getattr(values, "type", "")).lower()
        if any(word in kind for word in ("list", "array", "struct", "tensor")):
            values = values.to_pylist() if hasattr(values, "to_pylist") else values.to_list()
        elif kind != "object" or getattr(values, "ndim", 1) != 1:
            return None
    first = next((cell for cell in values if cell is not None and not isinstance(cell, float)), None)
    with unreadable_as_input_error(values, name):
        return [plain(cell, name) for cell in values] if is_list(plain(first, name)) else None


def as_tuples(cells: list[object]) -> Array:
    """Each list as one value that can be a label."""

    def hashable(cell: Any) -> object:
        if not is_list(cell):
            return cell
        items = sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell
        return tuple(item.item() if isinstance(item, np.generic) else hashable(item) for item in items)

    return np.fromiter(map(hashable, cells), object, len(cells))


NUMERIC_KINDS = "biuf"
# NumPy can mix these without changing a float.
_WIDEST = {bool, int, float, complex, np.int64, np.float64}


def from_sequence(values: Values, name: str) -> Column:
    try:
        items = values if isinstance(values, Sequence) else list(values)
    except TypeError:
        raise InputError(f"{name} is {shown(values)}, but needs to be a list, array or column.") from None
    kinds = set() if items and isinstance(items[0], str) else set(map(type, items))
    if any(is_array_type(kind) or issubclass(kind, list | tuple | Mapping) for kind in kinds):
        items = [plain(item, name) for item in items]
        if any(map(is_list, items)):
            return _from_rows(items, name)
        kinds = set(map(type, items))
    if not items or kinds <= _WIDEST or len(kinds) == 1:
        array = np.asarray(items) if kinds or not items else None
        if array is not None and array.dtype.kind in "biufcmM" and not _may_be_rounded(array, kinds):
            return from_array(array.view(items[0].dtype) if np.ndarray in kinds else array, name)
    # NumPy would turn the 1 and the NaN of ["a", 1, nan] into text, and 2**60 + 1 beside a NaN into a float.
    return _from_objects(np.fromiter(items, object, len(items)), name)


def _may_be_rounded(array: Array, kinds: Set[type]) -> bool:
    is_mixed = bool(kinds & {int, np.int64}) and array.dtype.kind == "f"
    return is_mixed and bool((np.abs(array) >= EXACT_INTEGERS).any())


def _from_rows(rows: Sequence[Any], name: str) -> Column:
    """A matrix. A row that is None or NaN is absent."""
    filled = np.array([is_list(row) or not is_absent(row) for row in rows])
    present = rows if filled.all() else [row for row, keep in zip(rows, filled, strict=True) if keep]
    if any(isinstance(row, set | frozenset) for row in present):
        raise InputError(f"{name} holds lists or other containers. Give each row one value.")
    if all(isinstance(row, np.ndarray) and row.dtype.kind in NUMERIC_KINDS for row in present):
        present = common_numbers(present) or [row.astype(object) for row in present]
    try:
        matrix = np.asarray(present)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Give each row as many values.") from None
    if matrix.dtype.kind in "US" or (isinstance(present[0], list) and _may_be_rounded(matrix, {int})):
        matrix = np.array(present, object)
    elif isinstance(present[0], np.ndarray) and present[0].dtype == matrix.dtype:
        matrix = matrix.view(present[0].dtype)
    column = from_array(matrix, name)
    if filled.all():
        return column
    column = column.take(np.maximum(np.cumsum(filled) - 1, 0))._replace(place=column.place)
    absent = column.absences
    absent[~filled] = True
    return column._replace(absent=absent)


def from_array(array: Array, name: str) -> Column:
    if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):
        column = from_array(np.asarray(array.data), name)
        return column._replace(absent=np.ma.getmaskarray(array) | column.absences)
    if array.dtype.type.__module__ != "numpy":
        array = to_numpy(array, name)
    kind = array.dtype.kind
    if kind in NUMERIC_KINDS:
        return Column(name, array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("=")))
    if kind == "c" or array.dtype.names:
        raise InputError(f"{name} has the dtype {array.dtype}. Pass real numbers, booleans or text.")
    if kind in "mM" and array.size:
        codes, ticks = group_numbers(array.astype(np.int64).reshape(-1))
        return Column(
            name, codes.reshape(array.shape), [*map(str, ticks.astype(array.dtype))], np.isnat(array)
        )
    if kind == "S":
        with suppress(UnicodeDecodeError):  # then they are binary IDs
            array = np.strings.decode(array)
    if kind == "U" and array.ndim == 1 and len({*array[:16].tolist()}) == 2:
        # Two labels are found by comparing, which spares a Python string for each row.
        is_other = array != array[0]
        if np.array_equal(array == (other := array[is_other.argmax()]), is_other):
            return from_codes(name, is_other.astype(np.int32), [str(array[0]), str(other)])
    return _from_objects(np.ascontiguousarray(array, dtype=object), name)


def _from_objects(objects: Array, name: str) -> Column:
    flat = objects.reshape(-1)
    with suppress(TypeError):
        codes, levels = encode_objects(flat)
        # Tensors can be hashed, but by their identity.
        if not any(map(is_array_type, set(map(type, levels)))):
            return from_codes(name, codes.reshape(objects.shape), levels)
    cells: list[Any] = [plain(cell, name) for cell in flat]
    arrays = [cell for cell in cells if isinstance(cell, np.ndarray) and not cell.ndim]
    scalars = (cell[()] if isinstance(cell, np.ndarray) and not cell.ndim else cell for cell in cells)
    try:
        codes, levels = encode_objects(np.fromiter(scalars, object, len(cells)))
    except TypeError:
        raise InputError(f"{name} holds lists or other containers. Give each row one value.") from None
    column = from_codes(name, codes.reshape(objects.shape), levels)
    if arrays and arrays[0].dtype == column.values.dtype:
        return column._replace(values=column.values.view(arrays[0].dtype))
    return column


def from_codes(name: str, codes: Array, levels: Sequence[Label]) -> Column:
    """A column given as indexes into its distinct values, where -1 marks an absent entry."""
    unusable, absent = np.arange(len(levels) + 1) == len(levels), None
    if not (are_texts := {*map(type, levels)} == {str}):  # IDs may be millions, and need no look
        unusable[:-1] = [type(level) is not str and is_absent(level) for level in levels]
    if unusable[:-1].any() or (codes.size and codes.min() < 0):
        absent = unusable[codes]
        codes = np.where(absent, 0, (np.cumsum(~unusable) - 1)[codes])
        levels = [*compress(levels, ~unusable)]
    if are_texts:
        return Column(name, codes, list(levels), absent)
    if (numbers := exact_numbers(levels or [0])) is not None:
        return Column(name, numbers[codes], None, absent)
    return Column(name, codes, [v.item() if isinstance(v, np.generic) else v for v in levels], absent)


def exact_numbers(levels: Sequence[Any]) -> Array | None:
    """Distinct values as an array, if they are numbers that stay distinct in one."""
    kinds = set(map(type, levels))
    not_real = (complex, np.complexfloating, np.timedelta64)
    if not all(issubclass(kind, Number | np.bool_) and not issubclass(kind, not_real) for kind in kinds):
        return None
    groups = [[at for at, level in enumerate(levels) if type(level) is kind] for kind in kinds]
    arrays = [_of_one_type([levels[at] for at in group]) for group in groups]
    parts = [array for array in arrays if array is not None]
    if len(parts) < len(arrays) or (common := common_numbers(parts)) is None:
        return None
    numbers = np.empty(len(levels), common[0].dtype)
    for group, part in zip(groups, common, strict=True):
        numbers[group] = part
    return numbers if len(np.unique(numbers)) == len(levels) else None


def _of_one_type(numbers: list[Any]) -> Array | None:
    if isinstance(numbers[0], bool | float | np.generic):
        return np.array(numbers)
    is_large = EXACT_INTEGERS <= max(map(abs, numbers)) < np.inf
    if not (isinstance(numbers[0], int) or (is_large and all(number == int(number) for number in numbers))):
        return np.array(numbers, float)  # decimals and fractions
    for whole in (np.int64, np.uint64):
        with suppress(OverflowError):
            return np.array([*map(int, numbers)], whole)
    return None


def side_by_side(name: str, columns: Sequence[Column], headers: Sequence[Label]) -> Column:
    """Several columns as one matrix."""
    if len(columns) == 1:
        return columns[0]
    if not columns or any(column.levels is not None for column in columns):
        raise InputError(f"{name} is a table, so it needs columns that all hold numbers.")
    columns = same_numbers(columns)
    marked = any(column.absent is not None for column in columns)
    absent = np.column_stack([column.absences for column in columns]) if marked else None
    values = np.column_stack([column.values for column in columns]).view(columns[0].values.dtype)
    return columns[0]._replace(name=name, values=values, absent=absent, headers=list(headers))
