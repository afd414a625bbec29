"""Reads single entries that are not plain values: tensors, arrays and MLlib's vectors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from fourfold.arrays import Array, Values
from fourfold.errors import InputError
from fourfold.inputs.precision import short_float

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
