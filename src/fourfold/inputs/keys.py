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
        ends = kernels.run_chunks(
            lambda part: (int(values[part].min()), int(values[part].max())), len(values)
        )
        low, high = min(least for least, _ in ends), max(most for _, most in ends)
        # Small ranges of integers need no sort.
        if high - low <= 4 * len(values) and high < 2**63:
            offsets = np.require(values, np.int64, ["C", "A"]) if low == 0 else values.astype(np.int64) - low
            used = np.zeros(high - low + 1, bool)
            kernels.run_chunks(lambda part: used.__setitem__(offsets[part], True), len(values))
            codes = offsets if used.all() else (np.cumsum(used) - 1)[offsets]
            return codes, (np.flatnonzero(used) + low).astype(values.dtype)
    places = kernels.locate(sortable(values))
    return len(places.scores) - 1 - places.blocks, places.scores[::-1].astype(values.dtype)


def one_of_each(codes: Array) -> Array:
    """An entry with each code, where codes run from 0 with no gap."""
    entries = np.empty(codes.max() + 1, np.intp)
    entries[codes] = np.arange(len(codes))
    return entries
