"""Brings the entries of each independent unit to one worker: of a cluster, or of a row in several rankings."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, DType, of_group
from fourfold.inputs.groups import group_numbers, one_of_each
from fourfold.inputs.sampling import strata_of_units
from fourfold.measure.distributed.backend import (
    Dataset,
    Item,
    Routed,
    added,
    as_records,
    has_field,
    scattered,
)
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import ModelStatistics
from fourfold.summaries.bundle import Summaries
from fourfold.uncertainty.differences import Change
from fourfold.uncertainty.spread import Design, Spread, sum_by_unit

Key = TypeVar("Key")


def key_numbers(keys: Array) -> Array:
    """Numbers the distinct keys from 0."""
    codes = group_numbers(keys[:, 0].copy())[0]
    if keys.shape[1] > 1 and not np.array_equal(keys[one_of_each(codes), 1][codes], keys[:, 1]):
        codes = group_numbers(codes * len(codes) + group_numbers(keys[:, 1].copy())[0])[0]
    return codes


def by_group(records: Array, groups: Array | None = None) -> Iterator[tuple[int, Array]]:
    """By default, the groups are a field of the records."""
    if groups is None:
        groups = records["group"] if has_field(records, "group") else np.zeros(1, int)
    if groups.min() == groups.max():
        yield int(groups[0]), records
        return
    order, sizes = kernels.order_by_code(groups.astype(np.int64), int(groups.max()) + 1)
    used = np.flatnonzero(sizes)
    yield from zip(used.tolist(), np.split(records[order], sizes[used].cumsum()[:-1]), strict=True)


class Entries(NamedTuple):
    """Amounts to be summed wherever the group, the unit and the slot all agree."""

    groups: Array | int  # one for each entry, or one for all
    units: Array
    slots: Array
    amounts: Array  # a row for each entry


class Sums(NamedTuple):
    """All the entries of some units in one group, in order of unit and then of slot."""

    group: int
    units: Array  # numbered from 0
    slots: Array
    amounts: Array
    design: Design

    def table(self, slots: int) -> Array:
        """By slot, amount and unit."""
        dense = np.zeros((slots, self.amounts.shape[1], self.units[-1] + 1))
        dense[self.slots, :, self.units] = self.amounts
        return dense


EntriesOf: TypeAlias = Callable[[Item], Iterable[Entries]]
ReadSums: TypeAlias = Callable[[Sums], dict[Key, Any]]


def _summed(units: Array, groups: Array | int, slots: Array, amounts: Array) -> tuple[Array, Array]:
    """One entry of each sum, and the sums."""
    if isinstance(groups, np.ndarray):
        units = group_numbers(units * (int(groups.max()) + 1) + groups)[0]
    entries, sums = sum_by_unit(units, slots, amounts.T)
    return entries, sums.T


def _read_sums(records: Array, design: Design, read: ReadSums[Key]) -> dict[Key, Any]:
    found: dict[Key, Any] = {}
    for group, part in by_group(records):
        units, slots = key_numbers(part["unit"]), part["slot"].astype(np.int64)
        rows, sums = _summed(units, group, slots, part["sum"])
        if design.strata is not None:
            codes = strata_of_units(part["unit"][:, -1].astype(np.int64), units)
            design = design._replace(strata=design.strata._replace(codes=codes))
        with np.errstate(all="ignore"):
            added(found, read(Sums(group, units[rows], slots[rows], sums, design)))
    return found


def _records(entries: Entries, dtype: DType) -> Array:
    groups, units, slots, amounts = entries
    return as_records(dtype, len(units), unit=units, group=groups, slot=slots, sum=amounts)


class UnitSums(NamedTuple):
    """Brings each unit's entries together, and totals what is read from them."""

    key_width: int
    bucket_rows: int
    design: Design  # in strata, a key's last part is its stratum

    def _dtype(self, amounts: int) -> DType:
        unit, sums = ("unit", "u8", (self.key_width,)), ("sum", "f8", (amounts,))
        return np.dtype([unit, ("group", "u2"), ("slot", "u4"), sums])

    def __call__(
        self, dataset: Dataset[Item], entries_of: EntriesOf[Item], shape: tuple[int, int], read: ReadSums[Key]
    ) -> dict[Key, Any]:
        """By a shuffle. `shape` is the most entries that there can be, and the amounts in each."""
        dtype, buckets = self._dtype(shape[1]), 1 + shape[0] * max(shape[1], 8) // (8 * self.bucket_rows)

        def route(item: Item) -> Iterator[Routed]:
            for groups, units, slots, amounts in entries_of(item):
                # Summing before the shuffle keeps a huge cluster small.
                codes = key_numbers(units)
                if self.design.strata is not None:
                    strata_of_units(units[:, -1], codes)
                rows, sums = _summed(codes, groups, slots, amounts)
                groups = groups[rows] if isinstance(groups, np.ndarray) else groups
                records = _records(Entries(groups, units[rows], slots[rows], sums), dtype)
                yield scattered(records["unit"], buckets), records

        with dataset.shuffle("Gathering the units", route, dtype, buckets, reused=False) as gathered:
            return gathered.total("Summing by unit", lambda own: _read_sums(own.records, self.design, read))

    def in_place(
        self,
        dataset: Dataset[Item],
        parts_of: Callable[[Item], Iterable[Iterable[Entries]]],
        amounts: int,
        read: ReadSums[Key],
    ) -> dict[Key, Any]:
        """Where each part of an item has all the entries of its units."""
        dtype = self._dtype(amounts)

        def read_item(item: Item) -> dict[Key, Any]:
            parts = (np.concatenate([_records(each, dtype) for each in part]) for part in parts_of(item))
            return functools.reduce(added, (_read_sums(part, self.design, read) for part in parts))

        return dataset.total("Measuring the uncertainty", read_item)


class ModelByGroup(NamedTuple):
    """One model, before its groups are stacked. The passes fill it in."""

    plan: MetricPlan
    groups: list[ModelStatistics]  # of all the rows, and then of each slice
    changes: dict[tuple[int, int], dict[str, Change]]  # by baseline and group

    @classmethod
    def of(cls, plan: MetricPlan, size: int) -> ModelByGroup:
        groups = [ModelStatistics({}, {}, [Summaries()]) for _ in range(size)]
        return cls(plan, groups, defaultdict(dict, {(0, at): own.changes for at, own in enumerate(groups)}))

    def keep(self, group: int, **fields: Any) -> None:
        self.groups[group] = self.groups[group]._replace(**fields)

    def keep_summaries(self, group: int, **summaries: Any) -> None:
        self.keep(group, summaries=[self.groups[group].summaries_of(0)._replace(**summaries)])


# Of each row of a `Pairing` and, by baseline, of its pairs' differences
Spreads: TypeAlias = tuple[Spread, dict[int, Spread]]


class Pairing(NamedTuple):
    """The one pairing of models on disk and on Spark. Each baseline is compared with the models after it."""

    rows: list[tuple[int, str]]  # a model and one of its metrics
    baselines: Sequence[int]

    def pairs(self, baseline: int) -> list[tuple[int, int]]:
        """The baseline's row and a challenger's, for each metric that they share."""
        firsts = {name: row for row, (model, name) in enumerate(self.rows) if model == baseline}
        later = ((row, name) for row, (model, name) in enumerate(self.rows) if model > baseline)
        return [(firsts[name], row) for row, name in later if name in firsts]

    def spreads(self, design: Design, sums: Array, shares: Array) -> Spreads:
        """From the units' sums in each row, and their shares: in each row's denominator, or in that of all."""
        changes = {}
        for baseline in self.baselines:
            if pairs := self.pairs(baseline):
                before, after = np.array(pairs).T
                both = shares if shares.ndim == 1 else (shares[before] + shares[after]) / 2
                changes[baseline] = design.spread(sums[after] - sums[before], both)
        return design.spread(sums, shares), changes

    def kept(self, models: Sequence[ModelByGroup], group: int, found: Spreads) -> list[Spread]:
        """Gives each challenger its changes, and returns each row's own spread."""
        for baseline, changes in found[1].items():
            for number, (_, row) in enumerate(self.pairs(baseline)):
                model, name = self.rows[row]
                models[model].changes[baseline, group][name] = Change(of_group(changes, number))
        return [of_group(found[0], row) for row in range(len(self.rows))]
