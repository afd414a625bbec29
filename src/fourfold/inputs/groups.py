"""Groups of rows, such as clusters, queries and slices, and arrays that hold several groups end to end.

Formulas are written once against `Groups`. With one group they give scalars, and with `Segments` they give an
entry for each group, so that thousands of small groups cost about as much as one large one.
"""

from __future__ import annotations

import re

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.caching import cached_property
from fourfold.errors import InputError, shown
from fourfold.inputs.column import Column
from fourfold.inputs.numbers import sortable

_FROM_START = np.zeros(1, np.int64)


def dot(first: Array, second: Array) -> Array:
    """Along the last axis. It stays off BLAS, whose rounding depends on its thread count."""
    return np.einsum("...i,...i", first, second)


class Groups:
    """All the entries form one group. Entries run along the last axis."""

    shape: tuple[int, ...] = ()  # of one value for each group
    count = 1
    starts = _FROM_START  # each group's first entry

    def sizes(self, entries: int) -> Array:
        """How many entries each group has, of so many in all."""
        return np.array(entries)

    def total(self, values: Array) -> Array:
        return values.sum(axis=-1)

    def dot(self, first: Array, second: Array) -> Array:
        return dot(first, second)

    def highest(self, values: Array) -> Array:
        return values.max(axis=-1)

    def each(self, by_group: Array) -> Array:
        """Its group's value for each entry, or a value that broadcasts to that."""
        return by_group

    def steps(self, entries: int, edges: Array, parts: Array | float) -> Array:
        """For each entry: 1 before its group's edge, which is an entry, that group's part at it, and 0 after."""
        heights, widths = np.zeros((self.count, 3)), np.ones((self.count, 3), np.intp)
        heights[:, 0], heights[:, 1], widths[:, 0] = 1, parts, edges - self.starts
        widths[:, 2] = self.sizes(entries) - widths[:, 0] - 1
        return heights.reshape(-1).repeat(widths.reshape(-1))

    def flat(self, codes: Array, size: int, entries: Array | None = None) -> Array:
        """Places in a flattened table that has `size` codes for each group, for all entries or for some."""
        return codes

    def totals_by(self, codes: Array, amounts: Array, size: int) -> Array:
        """For each group, the total amount of each code below `size`."""
        return np.bincount(self.flat(codes, size), amounts, self.count * size).reshape(*self.shape, size)

    def of_parts(self, entries: Array) -> Groups:
        """The same groups in another array, given for each of its places an entry here of the same group."""
        return self

    def __reduce__(self) -> str | tuple[object, ...]:
        return "ONE_GROUP"


ONE_GROUP = Groups()


class Segments(Groups):
    """Each group is a run of consecutive entries, and none is empty."""

    def __init__(self, starts: Array, size: int) -> None:
        self.starts, self.size, self.count, self.shape = starts, size, len(starts), (len(starts),)
        self.lengths = np.diff(starts, append=size)

    @classmethod
    def of_codes(cls, codes: Array) -> Segments:
        """From each entry's group: rising from 0, with no gap."""
        return cls(np.searchsorted(codes, np.arange(codes[-1] + 1)), len(codes))

    @cached_property
    def codes(self) -> Array:
        return self.each(np.arange(self.count))

    def sizes(self, entries: int) -> Array:
        return self.lengths

    def total(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, axis=-1, dtype=np.int64 if values.dtype == bool else None)

    def dot(self, first: Array, second: Array) -> Array:
        return self.total(first * second)

    def highest(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.starts, axis=-1)

    def each(self, by_group: Array) -> Array:
        return np.repeat(by_group, self.lengths, axis=-1) if np.ndim(by_group) else by_group

    def flat(self, codes: Array, size: int, entries: Array | None = None) -> Array:
        return (self.codes if entries is None else self.codes[entries]) * size + codes

    def of_parts(self, entries: Array) -> Groups:
        return Segments.of_codes(self.codes[entries])

    def __reduce__(self) -> str | tuple[object, ...]:
        return Segments, (self.starts, self.size)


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
