"""The passes over a table that has been surveyed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from fourfold.arrays import Array, Label, combined, concatenated, of_group, summed
from fourfold.errors import InputError
from fourfold.inputs.column import Column
from fourfold.inputs.numbers import total_error, total_limit
from fourfold.inputs.sampling import Strata, WeightRange
from fourfold.measure.distributed.backend import (
    Backend,
    Batch,
    Bucket,
    Dataset,
    Merge,
    Result,
    Routed,
    added,
    as_records,
    changed_error,
    scattered,
)
from fourfold.measure.distributed.rows import WHOLE, CodedBatch, Coder, answers_reader
from fourfold.measure.distributed.survey import SAMPLE_PER_BUCKET, Roles, Survey
from fourfold.measure.distributed.units import Entries, EntriesOf, Key, ReadSums, Sums, UnitSums, key_numbers
from fourfold.measure.memory.answers import Answers
from fourfold.measure.slices import Slicing
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.uncertainty.spread import Design

# Rows that must stay together may fill only a few buckets.
MOST_BUCKETS_IN_UNIT = 2
# `bucket_rows` allows for records of this size.
USUAL_BYTES = 96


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
        return Totals._make(
            None if a is None else join(a, b) for join, a, b in zip(joins, self, other, strict=True)
        )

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
        self.unit_sums = UnitSums(coder.unit_width, self.bucket_rows, Design(self.clustered, coder.strata))
        self.has_design = self.clustered or coder.strata is not None
        self.rows, self.masses = (
            np.zeros(0, np.int64),
            np.zeros(0),
        )  # in each group, once they have been counted
        self.weights: WeightRange | None = None  # likewise, if there are any
        self.baselines: Sequence[int] = [0]  # the models that the later ones are compared with
        self.has_curves = True
        if coder.strata is not None:
            self._count_strata(coder.strata)

    def __getstate__(self) -> dict[str, Any]:
        """What the workers need."""
        return {name: vars(self)[name] for name in ("answers", "baselines", "clustered", "groups", "masses")}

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
        self.unit_sums = self.unit_sums._replace(design=Design(self.clustered, strata._replace(sizes=sizes)))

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

    def by_unit(
        self, entries_of: EntriesOf[CodedBatch], shape: tuple[int, int], read: ReadSums[Key]
    ) -> dict[Key, Any]:
        """`shape` is the number of entries for each row and group, and of amounts in each."""
        if self.coder.unit_places:
            return self.unit_sums(self.batches, entries_of, (self.entries * shape[0], shape[1]), read)
        step = max(1, self.bucket_rows // shape[0])

        def in_parts(rows: CodedBatch) -> Iterator[Iterable[Entries]]:
            for start in range(0, len(rows.truth), step):
                yield entries_of(of_group(rows, slice(start, start + step)))

        return self.unit_sums.in_place(self.batches, in_parts, shape[1], read)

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
            records = as_records(
                dtype, len(rows.truth), **dict(zip(names, _arrays(example, rows), strict=True))
            )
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
