"""Groups rows by the value of a column: a cluster, query, slice or class."""

import re

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.errors import InputError, shown
from fourfold.inputs.column import Column
from fourfold.inputs.numbers import sortable

# A float as Excel and Python write a long number: its decimals, and its power of ten
_SCIENTIFIC = re.compile(r"-?[1-9][.,]([0-9]{2,}[1-9]0*)[eE]\+(1[1-9])")


def group_rows(column: Column) -> tuple[Array, Array]:
    """Each row's group as int64, and the groups' values. Numbers come in rising order."""
    codes, names = group_numbers(column.values)
    if column.levels is not None:
        names = np.fromiter(column.levels, object, len(column.levels))[names]
    refuse_rounded(column if column.levels else column._replace(values=names))
    return codes, names


def refuse_rounded(column: Column) -> None:
    """IDs with more digits than a float holds have merged with their neighbours."""
    values, rounded = column.values, list[object]()
    if column.levels:
        some = column.levels[:: 1 + len(column.levels) // 50]
        floats = filter(None, (_SCIENTIFIC.fullmatch(level) for level in some if isinstance(level, str)))
        rounded = [found[0] for found in floats if int(found[2]) > min(len(found[1]), 15)]
    elif values.dtype.kind == "f" and values.itemsize >= 4:
        exact, sizes = 2.0 ** (np.finfo(values.dtype).nmant + 1), np.abs(values)
        # A round number, such as a setting of 1e18, is no ID.
        large = values[(sizes >= exact) & (sizes <= 2.0**64)][:50]
        rounded = [value.item() for value in large if value != values.dtype.type(f"{value:.3g}")]
    if rounded:
        raise InputError(
            f"{column.name} has {shown(rounded[0])}, a float that has lost its last digits, so different IDs may "
            "have become one. Go back to the original IDs, and keep them as integers or text: in pandas, read "
            "them with dtype='Int64' or dtype=str."
        )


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
