"""The passes over a table that has been surveyed."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import numpy as np

from fourfold.arrays import Array, Label, concatenated, of_group, summed
from fourfold.inputs.column import Column
from fourfold.inputs.numbers import total_error, total_limit
from fourfold.inputs.sampling import Strata, WeightRange
from fourfold.measure.distributed.backend import Backend, Batch, Dataset, Result, Routed
from fourfold.measure.distributed.rankings import BinaryProblem, Layout, Rankings
from fourfold.measure.distributed.rows import WHOLE, CodedBatch, Coder, changed_error
from fourfold.measure.distributed.survey import Survey
from fourfold.measure.distributed.units import Entries, Key, Pairing, Spreads, Sums, UnitSums
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import ModelStatistics
from fourfold.measure.slices import Slicing
from fourfold.metrics.means import Predictions
from fourfold.reading.inputs import Inputs
from fourfold.uncertainty.differences import Change
from fourfold.uncertainty.spread import Design, Spread

Problems = Callable[[CodedBatch], Iterable[BinaryProblem]]
Calls = Callable[[CodedBatch], Iterable[Predictions]]  # each model's answers on some rows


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
        return cls(
            masses.reshape(groups, size), norms.reshape(groups, size), extremes.reshape(2, groups, size)
        )

    def merge(self, other: Totals) -> Totals:
        joins: list[Any] = [np.add, np.hypot, np.maximum]
        return Totals._make(
            None if a is None else join(a, b) for join, a, b in zip(joins, self, other, strict=True)
        )

    def weight_range(self, labels: Sequence[Label] = ()) -> WeightRange | None:
        """With two labels, their codes take turns."""
        if self.norms is None or self.extremes is None:
            return None
        masses, norms = self.masses.sum(axis=1), np.hypot.reduce(self.norms, axis=1)
        lightest = {label: -self.extremes[1, :, side::2].max(axis=1) for side, label in enumerate(labels)}
        return WeightRange(masses, norms * (norms / masses), self.extremes[0].max(axis=1), lightest)

    def within(self, group: int) -> tuple[Array, Array | None]:
        return self.masses[group], None if self.norms is None else self.norms[group]


class ModelByGroup(NamedTuple):
    """One model, before its groups are stacked."""

    plan: MetricPlan
    groups: list[ModelStatistics]  # of all the rows, and then of each slice


class Job:
    def __init__(self, backend: Backend, batches: Dataset[Batch], found: Survey, coder: Coder) -> None:
        self.batches, self.coder, self.bucket_rows = batches, coder, backend.bucket_rows
        self.clustered, self.groups = bool(coder.roles.cluster), coder.groups
        # The most entries that one for each row in each of its groups makes
        self.entries = found.rows * (1 + len(coder.roles.partitions))
        self.unit_sums = UnitSums(coder.unit_width, backend.bucket_rows, Design(self.clustered, coder.strata))
        self.has_design = self.clustered or coder.strata is not None
        self.rows = np.zeros(0, np.int64)  # in each group, after `reduce`
        self.masses = np.zeros(0)  # likewise, after `weigh`
        self.weights: WeightRange | None = None  # likewise, if there are any
        self.baselines: Sequence[int] = [0]  # the models that the later ones are compared with
        self.changes = defaultdict[tuple[int, int, int], dict[str, Change]](
            dict
        )  # by baseline, model and group
        self._backend, self._found = backend, found
        if coder.strata is not None:
            self._count_strata(coder.strata)

    def _count_strata(self, strata: Strata) -> None:
        def entries(rows: CodedBatch) -> Iterator[Entries]:
            yield Entries(
                WHOLE, rows.units, np.zeros(rows.sampling.rows, int), np.zeros((rows.sampling.rows, 1))
            )

        def read(sums: Sums) -> dict[int, Array]:
            return {WHOLE: np.bincount(cast(Strata, sums.design.strata).codes, minlength=len(strata.names))}

        sizes = self.by_unit(entries, (1, 1), read)[WHOLE]
        self.unit_sums = self.unit_sums._replace(design=Design(self.clustered, strata._replace(sizes=sizes)))

    def of_rows(self, inputs: Inputs, slicing: Slicing | None) -> Job:
        """Over the same table, for the rows that other representatives stand for."""
        return Job(
            self._backend, self.batches, self._found, Coder(self.coder.roles, self._found, slicing, inputs)
        )

    def reduce(
        self, read: Callable[[CodedBatch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        coder = self.coder

        def read_batch(batch: Batch) -> tuple[int, Array, list[Result]]:
            if (rows := coder(batch)) is None:
                return len(batch.columns[0].values), np.zeros(coder.groups, np.int64), []
            counted = np.bincount(np.ravel(rows.slices or [WHOLE]), minlength=coder.groups)
            counted[WHOLE] = len(rows.truth)
            with np.errstate(over="ignore"):  # a total that is too large is refused by name later
                return len(batch.columns[0].values), counted, [read(rows)]

        def merge_batches(first: Any, second: Any) -> tuple[int, Array, list[Result]]:
            both = [*first[2], *second[2]]
            with np.errstate(over="ignore"):
                return first[0] + second[0], first[1] + second[1], [merge(*both)] if both[1:] else both

        merged = self.batches.reduce("Counting", read_batch, merge_batches)
        if merged is None or merged[0] != self._found.rows or not merged[1].all():
            raise changed_error()
        self.rows = merged[1]
        return merged[2][0]

    def totals(self, codes_of: Callable[[CodedBatch], Iterable[Array]], size: int) -> list[Totals]:
        """For each array of codes below `size`."""
        groups = self.groups
        found = self.reduce(
            lambda rows: [Totals.of(rows, codes, groups, size) for codes in codes_of(rows)],
            lambda first, second: [a.merge(b) for a, b in zip(first, second, strict=True)],
        )
        self.weigh(found[0])
        return found

    def weigh(self, totals: Totals) -> None:
        roles = self.coder.roles
        with np.errstate(over="ignore"):
            self.masses = totals.masses.sum(axis=1, dtype=float)
        for at in (roles.weights or roles.counts)[:1]:
            if self.masses[WHOLE] > total_limit(whole=not roles.weights):
                raise total_error(self._found.representatives[at].name, whole=not roles.weights)
        self.weights = totals.weight_range()

    def each(self, work: Callable[[CodedBatch], Iterable[Result]]) -> Callable[[Batch], Iterable[Result]]:
        coder = self.coder
        return lambda batch: () if (rows := coder(batch)) is None else work(rows)

    def by_unit(
        self,
        entries_of: Callable[[CodedBatch], Iterable[Entries]],
        shape: tuple[int, int],
        read: Callable[[Sums], dict[Key, Any]],
    ) -> dict[Key, Any]:
        """`shape` is the number of entries for each row and group, and of amounts in each."""
        if self.coder.unit_places:
            return self.unit_sums(
                self.batches, self.each(entries_of), (self.entries * shape[0], shape[1]), read
            )
        step = max(1, self.bucket_rows // shape[0])

        def in_parts(rows: CodedBatch) -> Iterator[Iterable[Entries]]:
            return (
                entries_of(of_group(rows, slice(at, at + step))) for at in range(0, len(rows.truth), step)
            )

        return self.unit_sums.in_place(self.batches, self.each(in_parts), shape[1], read)

    def keep_changes(self, pairing: Pairing, group: int, found: Spreads) -> list[Spread]:
        """Gives each row's own spread."""
        own, by_baseline = found
        for baseline, changes in by_baseline.items():
            for number, (_, row) in enumerate(pairing.pairs(baseline)):
                model, name = pairing.rows[row]
                self.changes[baseline, model, group][name] = Change(of_group(changes, number))
        return [of_group(own, row) for row in range(len(pairing.rows))]

    def sample(self) -> CodedBatch:
        def coded(parts: Iterable[list[Column]]) -> list[CodedBatch]:
            return [rows for columns in parts if (rows := self.coder(Batch(columns, 0))) is not None]

        # Where complete rows are rare, the sample may have none.
        return concatenated(coded(self._found.sample) or coded([self._found.representatives]))

    @contextmanager
    def rankings(self, problems_of: Problems, with_units: bool) -> Iterator[Rankings]:
        sample = self.sample()
        layout = Layout(sample, problems_of(sample), self.coder.unit_width if with_units else None)

        def route(rows: CodedBatch) -> Iterator[Routed]:
            return layout.route(rows, problems_of(rows))

        shuffle = self.batches.shuffle(
            "Splitting by score", self.each(route), layout.dtype, len(layout.problems), True
        )
        with shuffle as buckets:
            rankings = Rankings(buckets, layout)
            if not math.isclose(sum(rankings.totals.get((0, WHOLE), [])), self.masses[WHOLE], rel_tol=1e-11):
                raise changed_error()
            yield rankings
