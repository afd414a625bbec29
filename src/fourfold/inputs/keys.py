"""Groups rows by the value of a column: a cluster, query, slice or class."""

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.column import Column
from fourfold.inputs.numbers import sortable


def group_rows(column: Column) -> tuple[Array, Array]:
    """Each row's group as int64, and the groups' values. Numbers come in rising order."""
    codes, names = group_numbers(column.values)
    if column.levels is not None:
        names = np.fromiter(column.levels, object, len(column.levels))[names]
    return codes, names


def group_numbers(values: Array) -> tuple[Array, Array]:
    if values.dtype.kind in "iu":
        low, high = int(values.min()), int(values.max())
        # Small ranges of integers need no sort.
        if high - low <= 4 * len(values) and high < 2**63:
            offsets = np.require(values, np.int64, ["C", "A"]) if low == 0 else values.astype(np.int64) - low
            used = np.zeros(high - low + 1, bool)
            used[offsets] = True
            codes = offsets if used.all() else (np.cumsum(used) - 1)[offsets]
            return codes, (np.flatnonzero(used) + low).astype(values.dtype)
    places = kernels.locate(sortable(values))
    return len(places.scores) - 1 - places.blocks, places.scores[::-1].astype(values.dtype)


def one_of_each(codes: Array) -> Array:
    """An entry with each code, where codes run from 0 with no gap."""
    entries = np.empty(codes.max() + 1, np.intp)
    entries[codes] = np.arange(len(codes))
    return entries
