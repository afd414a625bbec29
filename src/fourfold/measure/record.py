"""The record of statistics: all that is kept of the rows, by model, metric and group.

Memory and the disk and Spark engine each produce it, and `analysis` only reads it. A group is all the rows, or
one slice of them. Every array's first axis runs over the groups.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from fourfold.arrays import Array, Label
from fourfold.inputs.column import Column
from fourfold.inputs.sampling import Strata, WeightRange
from fourfold.measure.plans import MetricPlan
from fourfold.measure.slices import Arrangement, slice_rows
from fourfold.options import Options
from fourfold.reading.inputs import Inputs, Provenance
from fourfold.summaries.bundle import Summaries
from fourfold.uncertainty.differences import Change
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Tables
from fourfold.uncertainty.trainings import TrainingSpread
from fourfold.wording import notes
from fourfold.wording.labels import slice_name

# How many a result can list. It keeps no more than it takes for that, and so stays small and quick to make.
MOST_LISTED = 10_000


class WrongRows(NamedTuple):
    """Every array has an entry for each row that was kept, in the order of the rows."""

    rows: Array
    columns: Mapping[str, Column]  # "true", "predicted" and the scores
    confidence: Array | None  # in the wrong answer; None without scores
    # Empty unless every wrong row was kept: for each slice's key, all its rows
    slices: Mapping[tuple[Label | None, ...], Array]

    def table(self, entries: Array) -> dict[str, list[object]]:
        places = [self.columns["true"].place(entry) for entry in entries.tolist()]
        where: dict[str, list[object]] = {"file": [p.file for p in places], "row": [p.row for p in places]}
        return where | {name: cells(column, entries) for name, column in self.columns.items()}


def cells(column: Column, rows: Array) -> list[object]:
    return [None if column.absent is not None and column.absent[row] else column.value(row) for row in rows]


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


class Statistics(NamedTuple):
    rows: Array
    models: tuple[ModelStatistics, ...]  # with folds or runs, of their pooled rows
    weights: WeightRange | None
    trainings: list[TrainingStatistics] | None = None


class Slices(NamedTuple):
    by: list[str]
    keys: list[tuple[Label | None, ...]]  # each slice's value in each of those columns
    statistics: Statistics
    arrangement: Arrangement

    def name(self, group: int) -> str:
        return slice_name(self.arrangement.where(self.by, self.keys[group]))


class OverTrainings(NamedTuple):
    """A metric, or a difference in it, averaged over folds and runs."""

    value: float
    by_training: Array  # NaN where a fold was not measured
    is_averaged: bool  # over the folds, as opposed to measured on their pooled rows
    spread: TrainingSpread


class Training(NamedTuple):
    """One trained model's rows. None stands for what was not given."""

    run: Label | None
    fold: Label | None
    rows: int


class TrainingStatistics(NamedTuple):
    """The folds and runs of one group."""

    trainings: list[Training]
    is_averaged: bool  # False if some fold lacks a class, so that the folds were pooled
    models: dict[str, dict[str, OverTrainings]]  # by model and metric
    paired: dict[str, dict[str, OverTrainings]]  # each challenger minus the baseline

    @property
    def runs(self) -> int:
        """0 if none were given."""
        return len({each.run for each in self.trainings} - {None})

    @property
    def has_folds(self) -> bool:
        return self.trainings[0].fold is not None


class Judging(NamedTuple):
    alone: dict[str, float]  # each metric, were the judge taken as the truth
    agreement: float
    saved: int | None  # how many more random labels would give `metric` as narrow an interval
    metric: str


class Record(NamedTuple):
    plans: dict[str, MetricPlan]  # by model
    whole: Statistics  # of one group
    slices: Slices | None
    clustered: bool
    weighted: bool
    strata: Strata | None = None
    notes: Sequence[str] = ()  # about the rows
    provenance: Provenance = Provenance()
    wrong: Mapping[str, WrongRows] | None = None  # by model, if the rows were in memory
    emptied: Sequence[dict[str, Label | None]] = ()  # the slices that have no row left, by their values
    by_cluster: Mapping[str, Array] | None = None  # of `has_few_clusters`: each metric's value in each
    judgings: Mapping[str, Judging] | None = None  # by model


# So few clusters may all happen to be good ones, which no interval can know. Their own values are shown beside it.
FEW_CLUSTERS = 12


def has_few_clusters(record: Record, options: Options) -> bool:
    """Of one model, whose clusters were named."""
    model, *others = record.whole.models
    is_asked = options.cluster is not None and options.interval is not None
    numbers = (each.clustering.number.item() for each in model.metrics.values() if each.clustering)
    return is_asked and not (others or record.whole.trainings) and 1 < max(numbers, default=0) <= FEW_CLUSTERS


def with_cluster_values(record: Record, sliced: Statistics) -> Record:
    """From a record with a group for each cluster."""
    (plan,), found = record.plans.values(), sliced.models[0].metrics
    values = {name: found[name].value for name in plan.selection.metrics if name in found}
    return record._replace(by_cluster=values)


def with_emptied_slices(record: Record, inputs: Inputs) -> Record:
    """A gate on each slice must know of those whose every row was unanswered, ignored, dropped or weightless."""
    if not (record.slices and inputs.given_by):
        return record
    by, keys, _, arrangement = record.slices
    asked = slice_rows(inputs.asked.by, arrangement.each).keys if inputs.asked else []
    kept, unanswered = set(keys), set(asked)
    filler = {None, *inputs.truth.meaning.ignore}  # blank lines and padding make no slice
    emptied = [
        arrangement.where(by, key)
        for key in slice_rows(inputs.given_by, arrangement.each).keys
        if key not in kept and (key in unanswered or filler.isdisjoint(key))
    ]
    said = f"With no row left, these slices are not listed: {notes.some(map(slice_name, emptied))}."
    return record._replace(emptied=emptied, notes=[*record.notes, *[said] * bool(emptied)])
