"""The record of statistics: all that is kept of the rows, by model, metric and group.

Memory and the disk and Spark engine each produce it, and `analysis` only reads it. A group is all the rows, or
one slice of them. Every array's first axis runs over the groups.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from fourfold.arrays import Array, Label
from fourfold.measure.plans import Plan
from fourfold.measure.slices import Arrangement
from fourfold.measure.wrong_rows import WrongRows
from fourfold.reading.provenance import Provenance
from fourfold.summaries.bundle import Summaries
from fourfold.uncertainty.paired import Change, Paired
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Tables
from fourfold.uncertainty.trainings import TrainingSpread


class ClassStatistics(NamedTuple):
    """Each class's scores against the rest. The last axis runs over the classes."""

    supports: Array  # the mass of its true rows
    metrics: dict[str, Statistic]


class QueryCounts(NamedTuple):
    queries: Array
    empty: Array  # those with no relevant row
    skipped: dict[str, Array]  # by metric


class ModelStatistics(NamedTuple):
    metrics: dict[str, Statistic]
    changes: dict[str, Change]  # from the baseline, which is the first model
    # For each group. Those of a small slice are built when they are asked for.
    summaries: list[Summaries | Callable[[], Summaries]]
    tables: Tables | None = None  # of a binary problem
    by_class: ClassStatistics | None = None
    queries: QueryCounts | None = None

    def summaries_of(self, group: int) -> Summaries:
        found = self.summaries[group]
        return found if isinstance(found, Summaries) else found()


class ModelInScopes(NamedTuple):
    """One model as the engine for disk and Spark finds it, before its groups are stacked."""

    plan: Plan
    scopes: list[ModelStatistics]  # of all the rows, and then of each slice


class Statistics(NamedTuple):
    rows: Array
    models: tuple[ModelStatistics, ...]  # with folds or runs, of their pooled rows
    trainings: list[TrainingStatistics] | None = None


class Slices(NamedTuple):
    by: list[str]
    keys: list[tuple[Label | None, ...]]  # each slice's value in each of those columns
    statistics: Statistics
    arrangement: Arrangement


class OverTrainings(NamedTuple):
    """A metric, or a difference in it, averaged over folds and runs."""

    value: float
    by_training: Array  # NaN where a fold was not measured
    is_averaged: bool  # over the folds, as opposed to measured on their pooled rows
    spread: TrainingSpread


class TrainingStatistics(NamedTuple):
    """The folds and runs of one group."""

    keys: list[tuple[Label | None, Label | None]]  # each training's run and fold
    rows: Array
    lacks_a_class: bool  # some fold does, so the folds were pooled
    models: tuple[dict[str, OverTrainings], ...]
    paired: tuple[dict[str, OverTrainings], ...]  # each model minus the baseline


class Variation(NamedTuple):
    """How one model's metrics vary in one group, which is what a plan needs of its pilot."""

    metrics: dict[str, Statistic]
    paired: dict[str, Paired]
    tables: Tables | None
    # With several runs and no folds
    runs: dict[str, TrainingSpread]
    paired_runs: dict[str, TrainingSpread]
    weighted: bool
    has_intervals: bool


class Study(NamedTuple):
    plans: dict[str, Plan]  # by model
    whole: Statistics  # of one group
    slices: Slices | None
    clustered: bool
    weighted: bool
    notes: Sequence[str] = ()  # about the rows
    provenance: Provenance = Provenance()
    wrong: Mapping[str, WrongRows] | None = None  # by model, if the rows were in memory
    emptied: Sequence[dict[str, Label | None]] = ()  # the slices that have no row left, by their values
