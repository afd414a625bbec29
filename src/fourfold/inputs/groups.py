"""The group axis: arrays that hold the entries of several groups end to end, such as the rows of many slices.

Formulas are written once against `Groups`. With one group they give scalars, and with `Segments` they give an
entry for each group, so that thousands of small groups cost about as much as one large one.
"""

from __future__ import annotations

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.caching import cached_property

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

    def running(self, values: Array, start: Array | float = 0.0, backward: bool = False) -> Array:
        """`start` plus the values of its group up to and including each entry, or from the end back to it."""
        return kernels.running_total(values, self.starts, np.full(self.count, start, float), backward)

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
