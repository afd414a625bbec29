"""The passes over a table that has been surveyed: sums over its batches, and over its independent units."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, DType, Label, combined, concatenated, of_group, summed
from fourfold.errors import InputError
from fourfold.inputs.column import Column
from fourfold.inputs.groups import group_numbers, one_of_each
from fourfold.inputs.numbers import total_error, total_limit
from fourfold.inputs.sampling import Strata, WeightRange, strata_of_units
from fourfold.measure.distributed.backend import (
    Backend,
    Batch,
    Bucket,
    Dataset,
    Item,
    Merge,
    Result,
    Routed,
    added,
    as_records,
    changed_error,
    has_field,
    scattered,
)
from fourfold.measure.distributed.rows import WHOLE, CodedBatch, Coder, answers_reader
from fourfold.measure.distributed.survey import SAMPLE_PER_BUCKET, Roles, Survey
from fourfold.measure.memory.answers import Answers
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import ModelStatistics
from fourfold.measure.slices import Slicing
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.summaries.bundle import Summaries
from fourfold.uncertainty.differences import Change
from fourfold.uncertainty.spread import Design, Spread, sum_by_unit

# Rows that must stay together may fill only a few buckets.
MOST_BUCKETS_IN_UNIT = 2
# `bucket_rows` allows for records of this size.
USUAL_BYTES = 96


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


EntriesOf: TypeAlias = Callable[[Any], Iterable[Entries]]
PartsOf: TypeAlias = Callable[[Any], Iterable[Iterable[Entries]]]
ByKey: TypeAlias = dict[Any, Any]
ReadSums: TypeAlias = Callable[[Sums], ByKey]
Shape: TypeAlias = tuple[float, int]  # the most entries for each row and group, and the amounts in each


def _summed(units: Array, groups: Array | int, slots: Array, amounts: Array) -> tuple[Array, Array]:
    """One entry of each sum, and the sums."""
    if isinstance(groups, np.ndarray):
        units = group_numbers(units * (int(groups.max()) + 1) + groups)[0]
    entries, sums = sum_by_unit(units, slots, amounts.T)
    return entries, sums.T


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


class Totals(NamedTuple):
    """By group and code. `norms` is the root of the sum of squared weights, or None if there are no weights."""

    masses: Array
    norms: Array | None
    extremes: Array | None  # likewise, the heaviest weight and minus the lightest

    @classmethod
    def of(cls, rows: CodedBatch, codes: Array, groups: int, size: int) -> Totals:
        places = [own * np.int64(size) + codes for own in rows.groupings()[1:]]
        # Each group is in one grouping, so the others add nothing to it.
        masses, norms = summed([rows.sampling.totals(own, groups * size) for own in (codes, *places)])
        if norms is None or (weights := rows.sampling.weights) is None:
            return cls(masses.reshape(groups, size), None, None)
        extremes = np.full((2, groups * size), -np.inf)
        for own in (codes, *places):
            np.maximum.at(extremes[0], own, weights)
            np.maximum.at(extremes[1], own, -weights)
        by_group = masses.reshape(groups, size), norms.reshape(groups, size)
        return cls(*by_group, extremes.reshape(2, groups, size))

    def merge(self, other: Totals) -> Totals:
        joins: list[Any] = [np.add, np.hypot, np.maximum]
        return Totals._make(a if a is None else f(a, b) for f, a, b in zip(joins, self, other, strict=True))

    def weight_range(self, labels: Sequence[Label]) -> WeightRange | None:
        """With two labels, their codes take turns."""
        if self.norms is None or self.extremes is None:
            return None
        masses, norms = self.masses.sum(axis=1), np.hypot.reduce(self.norms, axis=1)
        lightest = {label: -self.extremes[1, :, side::2].max(axis=1) for side, label in enumerate(labels)}
        return WeightRange(masses, norms * (norms / masses), self.extremes[0].max(axis=1), lightest)

    def within(self, group: int) -> tuple[Array, Array | None]:
        return self.masses[group], None if self.norms is None else self.norms[group]


class Surveyed(NamedTuple):
    backend: Backend
    roles: Roles
    batches: Dataset[Batch]
    found: Survey
    options: Options


class Job:
    """`inputs`, `models` and `slicing` are of the representative rows."""

    def __init__(
        self, table: Surveyed, inputs: Inputs, models: Sequence[Answers], slicing: Slicing | None
    ) -> None:
        self.table, self.inputs, self.models, self.slicing = table, inputs, models, slicing
        self.coder = coder = Coder(table.roles, table.found.representatives, slicing, inputs)
        self.batches, self.answers = table.batches.map(coder), answers_reader(models, inputs)
        self.options, self.bucket_rows = table.options, table.backend.bucket_rows
        self.size: int | None = inputs.truth.rows  # the complete rows that a pass must find
        self.clustered, self.groups = bool(table.roles.cluster), 1 + len(slicing.keys if slicing else ())
        # The most entries that one for each row in each of its groups makes
        self.entries = inputs.truth.rows * (1 + len(table.roles.partitions))
        self.design = Design(self.clustered, coder.strata)
        self.has_design = self.clustered or coder.strata is not None
        self.rows = np.zeros(0, np.int64)  # in each group, once they have been counted
        self.masses = np.zeros(0)  # likewise
        self.weights: WeightRange | None = None  # likewise, if there are any
        self.baselines: Sequence[int] = [0]  # the models that the later ones are compared with
        self.has_curves = True
        if coder.strata is not None:
            self._count_strata(coder.strata)

    def __getstate__(self) -> dict[str, Any]:
        """What the workers need."""
        names = "answers", "baselines", "clustered", "coder", "design", "groups", "has_design", "masses"
        return {name: vars(self)[name] for name in names}

    def but(self, **changes: Any) -> Job:
        vars(twin := object.__new__(Job)).update(vars(self), **changes)
        return twin

    def _count_strata(self, strata: Strata) -> None:
        def entries(rows: CodedBatch) -> Iterator[Entries]:
            zeros = np.zeros(len(rows.truth), int)
            yield Entries(WHOLE, rows.units, zeros, zeros[:, None])

        def read(sums: Sums) -> dict[int, Array]:
            return {WHOLE: np.bincount(cast(Strata, sums.design.strata).codes, minlength=len(strata.names))}

        sizes = self.by_unit(entries, (1, 1), read)[WHOLE]
        self.design = Design(self.clustered, strata._replace(sizes=sizes))

    def reduce(self, read: Callable[[CodedBatch], Result], merge: Merge[Result] = added) -> Result:
        """It also counts the rows, and refuses them if they have changed."""

        def read_batch(rows: CodedBatch) -> tuple[Array, Result]:
            counted = np.bincount(np.ravel(rows.slices or [WHOLE]), minlength=self.groups)
            counted[WHOLE] = len(rows.truth)
            with np.errstate(over="ignore"):  # a total that is too large is refused by name later
                return counted, read(rows)

        def merge_batches(first: Any, second: Any) -> tuple[Array, Result]:
            with np.errstate(over="ignore"):
                return first[0] + second[0], merge(first[1], second[1])

        self.rows, found = self.batches.total("Counting", read_batch, merge_batches)
        if self.size not in (None, self.rows[WHOLE]) or not self.rows.all():
            raise changed_error()
        return found

    def totals(self, codes_of: Callable[[CodedBatch], Iterable[Array]], size: int) -> list[Totals]:
        """For each array of codes below `size`."""
        found = self.reduce(
            lambda rows: [Totals.of(rows, codes, self.groups, size) for codes in codes_of(rows)],
            lambda first, second: [*map(Totals.merge, first, second)],
        )
        self.weigh(found[0])
        return found

    def weigh(self, totals: Totals) -> None:
        roles, plan = self.table.roles, self.models[0].plan
        with np.errstate(over="ignore"):
            self.masses = totals.masses.sum(axis=1, dtype=float)
        for at in (roles.weights or roles.counts)[:1]:
            if self.masses[WHOLE] > total_limit(whole=not roles.weights):
                raise total_error(self.table.found.representatives.columns[at].name, not roles.weights)
        self.weights = totals.weight_range(plan.labels if plan.kind == "binary" else ())

    def by_unit(self, entries_of: EntriesOf, shape: Shape, read: ReadSums, items: Any = None) -> ByKey:
        """Brings the entries of each unit to one worker, and totals what is read. `items` replace the batches."""
        step = max(1, int(self.bucket_rows / shape[0]))

        def in_parts(rows: CodedBatch) -> Iterator[Iterable[Entries]]:
            for start in range(0, len(rows.truth), step):
                yield entries_of(of_group(rows, slice(start, start + step)))

        def route(item: Any) -> Iterator[Routed]:
            for groups, units, slots, amounts in entries_of(item):
                # Summing before the shuffle keeps a huge cluster small.
                codes = key_numbers(units)
                if self.design.strata is not None:
                    strata_of_units(units[:, -1], codes)
                rows, sums = _summed(codes, groups, slots, amounts)
                groups = groups[rows] if isinstance(groups, np.ndarray) else groups
                records = self._records(Entries(groups, units[rows], slots[rows], sums))
                yield scattered(records["unit"], buckets), records

        if items is None and not self.coder.unit_places:
            return self.in_place(self.batches, in_parts, read)
        buckets = 1 + int(self.entries * shape[0]) * max(shape[1], 8) // (8 * self.bucket_rows)
        dtype = self._entry_type(shape[1])
        with (items or self.batches).shuffle("Gathering the units", route, dtype, buckets, False) as found:
            return found.total("Summing by unit", lambda bucket: self._read_sums(bucket.records, read))

    def in_place(self, items: Dataset[Item], parts_of: PartsOf, read: ReadSums) -> ByKey:
        """The same, where each part of an item has all the entries of its units."""

        def read_item(item: Item) -> ByKey:
            parts = (np.concatenate([*map(self._records, part)]) for part in parts_of(item))
            return functools.reduce(added, (self._read_sums(part, read) for part in parts))

        return items.total("Measuring the uncertainty", read_item)

    def _entry_type(self, amounts: int) -> DType:
        unit, sums = ("unit", "u8", (self.coder.unit_width,)), ("sum", "f8", (amounts,))
        return np.dtype([unit, ("group", "u2"), ("slot", "u4"), sums])

    def _records(self, entries: Entries) -> Array:
        (groups, units, slots, amounts), dtype = entries, self._entry_type(entries.amounts.shape[1])
        return as_records(dtype, len(units), unit=units, group=groups, slot=slots, sum=amounts)

    def _read_sums(self, records: Array, read: ReadSums) -> ByKey:
        found, design = dict[Any, Any](), self.design
        for group, part in by_group(records):
            units, slots = key_numbers(part["unit"]), part["slot"].astype(np.int64)
            rows, sums = _summed(units, group, slots, part["sum"])
            if design.strata is not None:
                codes = strata_of_units(part["unit"][:, -1].astype(np.int64), units)
                design = design._replace(strata=design.strata._replace(codes=codes))
            with np.errstate(all="ignore"):
                added(found, read(Sums(group, units[rows], slots[rows], sums, design)))
        return found

    @cached_property
    def sample(self) -> CodedBatch:
        def coded(parts: Iterable[list[Column]]) -> list[CodedBatch]:
            return [rows for columns in parts if (rows := self.coder(Batch(columns, 0))) is not None]

        # Where complete rows are rare, the sample may have none.
        found = self.table.found
        return concatenated(coded(found.sample) or coded([found.representatives.columns]))

    def refuse_large(self, noun: str, keys: Array, advice: str) -> None:
        """From the sample's keys of what must stay together."""
        hits, limit = np.bincount(key_numbers(keys)).max(), MOST_BUCKETS_IN_UNIT * self.bucket_rows
        if hits >= SAMPLE_PER_BUCKET and (rows := int(hits / len(keys) * self.inputs.truth.rows)) > limit:
            said = f"One {noun} has about {rows:,} rows, and here a {noun} may have {limit:,}."
            raise InputError(f"{said} {advice}.")

    @contextmanager
    def gathered(self, doing: str, example: CodedBatch) -> Iterator[Dataset[CodedBatch]]:
        """The rows at random, with those of a query, or else of a unit, together. They keep the example's fields."""
        example = example._replace(kept=None)
        dtype = np.dtype([("", each.dtype, each.shape[1:]) for each in _arrays(example, example)])
        example, names = of_group(example, slice(0)), dtype.names or ()
        buckets = 1 + self.inputs.truth.rows * max(dtype.itemsize // USUAL_BYTES, 1) // self.bucket_rows

        def route(rows: CodedBatch) -> Iterator[Routed]:
            fields = dict(zip(names, _arrays(example, rows), strict=True))
            records = as_records(dtype, len(rows.truth), **fields)
            yield scattered(rows.units if rows.queries is None else rows.queries, buckets), records

        def unpacked(bucket: Bucket) -> CodedBatch:
            fields = (bucket.records[name].copy() for name in names)
            return combined([example], lambda _: next(fields))

        with self.batches.shuffle(doing, route, dtype, buckets, reused=True) as found:
            yield found.map(unpacked)


def _arrays(example: CodedBatch, rows: CodedBatch) -> list[Array]:
    """Those of some rows that the example has too."""
    found: list[Array] = []
    combined([example, rows], lambda both: cast(Array, found.append(both[1])))
    return found
