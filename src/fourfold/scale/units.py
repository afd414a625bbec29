"""Sums values by independent unit: by cluster, or by row where several rankings must be paired."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.keys import group_numbers
from fourfold.scale.backend import Dataset, Group, Item, Routed, as_records

Key = TypeVar("Key")

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def key_numbers(keys: Array) -> Array:
    """Numbers the distinct keys from 0."""
    codes = group_numbers(keys[:, 0].copy())[0]
    if keys.shape[1] > 1 and not np.array_equal(keys[members(codes), 1][codes], keys[:, 1]):
        codes = group_numbers(codes * len(codes) + group_numbers(keys[:, 1].copy())[0])[0]
    return codes


def members(codes: Array) -> Array:
    """A row for each code, where codes run from 0 with no gap."""
    rows = np.empty(codes.max() + 1, np.intp)
    rows[codes] = np.arange(len(codes))
    return rows


def spread(keys: Array, groups: Any) -> Array:
    """A group for each key, the same on every machine."""
    return ((keys[:, 0] * _GOLDEN) >> np.uint64(32)).astype(np.int64) * groups >> 32


def by_scope(records: Array) -> Iterator[tuple[int, Array]]:
    scopes = records["scope"] if "scope" in (records.dtype.names or ()) else np.zeros(1, int)
    if scopes.min() == scopes.max():
        yield int(scopes[0]), records
        return
    ordered = records[np.argsort(scopes, kind="stable")]
    for part in np.split(ordered, np.flatnonzero(np.diff(ordered["scope"])) + 1):
        yield int(part["scope"][0]), part


def added(sums: dict[Key, Any], more: dict[Key, Any]) -> dict[Key, Any]:
    for key, amount in more.items():
        sums[key] = sums[key] + amount if key in sums else amount
    return sums


class Entries(NamedTuple):
    """Amounts to be summed wherever the scope, the unit and the slot all agree."""

    scopes: Any  # one for each entry, or one for all
    units: Array
    slots: Array
    amounts: Array  # a row for each entry


class Sums(NamedTuple):
    """All the entries of some units in one scope, in order of unit and then of slot."""

    scope: int
    units: Array  # numbered from 0
    slots: Array
    amounts: Array

    def table(self, slots: int) -> Array:
        """By unit, slot and amount."""
        dense = np.zeros((self.units[-1] + 1, slots, self.amounts.shape[1]))
        dense[self.units, self.slots] = self.amounts
        return dense


def _summed(units: Array, scopes: Any, slots: Array, amounts: Array) -> tuple[Array, Array]:
    """One entry of each sum, and the sums."""
    if np.ndim(scopes):
        units = group_numbers(units * (int(scopes.max()) + 1) + scopes)[0]
    codes = group_numbers(units * (int(slots.max()) + 1) + slots)[0]
    rows = members(codes)
    if len(rows) == len(codes):
        return rows, amounts[rows]
    return rows, np.column_stack([np.bincount(codes, column) for column in amounts.T])


class UnitSums(NamedTuple):
    """The shuffle that brings each unit's entries together. Summing them first keeps a huge cluster small."""

    key_width: int
    group_rows: int

    def __call__(
        self,
        dataset: Dataset[Item],
        entries_of: Callable[[Item], Iterable[Entries]],
        shape: tuple[int, int],
        read: Callable[[Sums], dict[Key, Any]],
    ) -> dict[Key, Any]:
        """The total of what is read from each group. `shape` is the most entries, and the amounts in each."""
        entries, width = shape
        dtype = np.dtype(
            [("unit", "u8", (self.key_width,)), ("scope", "u2"), ("slot", "u4"), ("sum", "f8", (width,))]
        )
        groups = 1 + entries * max(width, 8) // (8 * self.group_rows)

        def route(item: Item) -> Iterator[Routed]:
            for scopes, units, slots, amounts in entries_of(item):
                rows, sums = _summed(key_numbers(units), scopes, slots, amounts)
                scope = scopes[rows] if np.ndim(scopes) else scopes
                records = as_records(
                    dtype, len(rows), unit=units[rows], scope=scope, slot=slots[rows], sum=sums
                )
                yield spread(records["unit"], groups), records

        def read_group(group: Group) -> dict[Key, Any]:
            found: dict[Key, Any] = {}
            for scope, records in by_scope(group.records):
                units, slots = key_numbers(records["unit"]), records["slot"].astype(np.int64)
                rows, sums = _summed(units, scope, slots, records["sum"])
                with np.errstate(all="ignore"):
                    added(found, read(Sums(scope, units[rows], slots[rows], sums)))
            return found

        with dataset.shuffle("Gathering the units", route, dtype, groups) as gathered:
            return gathered.reduce("Summing by unit", read_group, added) or {}
