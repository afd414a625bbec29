"""What an evaluation or a comparison found, as typed data. Every view and every public result reads this.

A report may have thousands of slices, of which a reader sees a few. So groups and models are protocols, whose
members are worked out when they are first read.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.arrays import Array, Label
from fourfold.inputs.meaning import ScoreType
from fourfold.measure.record import Judging, ModelStatistics, Variation, WrongRows
from fourfold.measure.slices import UNARRANGED, Arrangement
from fourfold.metrics.catalog import Kind
from fourfold.metrics.classes import class_values
from fourfold.metrics.counts import NEGATIVES, POSITIVES, CountMetric
from fourfold.metrics.metric import HIGHER, Metric
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import Options
from fourfold.reading.inputs import Provenance
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.classes.label_tally import LabelTally
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.uncertainty.proportions import Confidence


class Cells(NamedTuple):
    """Each is an int, or a float if the rows are weighted."""

    tp: float
    fp: float
    fn: float
    tn: float


class BinaryDetails(NamedTuple):
    positive: Label | None
    negative: Label | None
    positives: float
    negatives: float
    threshold: float | None
    confusion: Cells | None  # None for scores with no threshold
    score_type: ScoreType = ScoreType.UNSTATED


class ClassRow(NamedTuple):
    """One class against the rest."""

    label: Label
    support: float
    confusion: Cells | None
    estimates: dict[str, Estimate]
    threshold: float | None = None  # where each label was given its own


class ConfusionMatrix(NamedTuple):
    classes: list[Label]
    matrix: list[list[float]]  # a row for each true class
    invalid: list[float]  # each true class's invalid answers


class ConfusedPair(NamedTuple):
    true: Label
    predicted: Label
    mass: float


class ClassDetails(NamedTuple):
    average: str
    per_class: list[ClassRow]
    averages: dict[str, dict[str, Estimate]]  # by average, then by metric
    invalid: dict[Label, float]  # the commonest answers outside the classes
    # With one label to a row. Of very many classes there is no matrix.
    confusion: ConfusionMatrix | None
    most_confused: list[ConfusedPair]
    threshold: float | None  # with several labels to a row


class QueryDetails(NamedTuple):
    queries: int
    skipped: dict[str, int]  # by metric
    k: int | None


Details: TypeAlias = BinaryDetails | ClassDetails | QueryDetails


class Training(NamedTuple):
    """One trained model's rows. None stands for what was not given."""

    run: Label | None
    fold: Label | None
    rows: int


class ErrorParts(NamedTuple):
    """The parts of a standard error, which add in squares."""

    rows: float  # it would remain with any number of runs
    runs: float


class TrainingReport(NamedTuple):
    trainings: Sequence[Training]
    values: Mapping[str, Mapping[str, Sequence[float]]]  # by model, metric and training
    is_averaged: bool  # False if the folds had to be pooled
    # By model and metric, if there are several runs
    error_parts: Mapping[str, Mapping[str, ErrorParts]]
    difference_error_parts: Mapping[str, Mapping[str, ErrorParts]]

    @property
    def runs(self) -> int:
        """0 if none were given."""
        return len({each.run for each in self.trainings} - {None})

    @property
    def has_folds(self) -> bool:
        return self.trainings[0].fold is not None

    def of_model(self, name: str) -> TrainingReport:
        return self._replace(
            values={"": self.values[name]},
            error_parts={"": self.error_parts[name]},
            difference_error_parts={},
        )


class ModelReport(Protocol):
    """One model on all the rows, or on one slice."""

    @property
    def rows(self) -> int: ...
    @property
    def estimates(self) -> Mapping[str, Estimate]: ...
    @property
    def undefined(self) -> Mapping[str, str]:
        """Why, for each metric that is NaN."""

    @property
    def notes(self) -> Sequence[str]: ...
    @property
    def details(self) -> Details: ...
    @property
    def summaries(self) -> Summaries: ...
    @property
    def variation(self) -> Variation: ...


class GroupReport(Protocol):
    """All the models on all the rows, or on one slice."""

    @property
    def key(self) -> tuple[Label | None, ...]:
        """A slice's value in each column of `by`, with None for a missing one. Empty for all the rows.

        Where each column is sliced apart, it is a column's name and its value.
        """

    @property
    def rows(self) -> int: ...
    @property
    def models(self) -> Mapping[str, ModelReport]:
        """The baseline comes first. An evaluation has one model, whose name is empty."""

    @property
    def differences(self) -> Mapping[str, Mapping[str, Difference]]:
        """By challenger, then by metric."""

    @property
    def verdicts(self) -> Mapping[str, str]: ...
    @property
    def notes(self) -> Sequence[str]:
        """Those about the rows, about each model and about the slices, each said once."""

    @property
    def worse(self) -> Mapping[str, list[str]] | None:
        """On a slice: for the one model, or for each challenger, the metrics on which it is clearly worse."""

    @property
    def trainings(self) -> TrainingReport | None:
        """With folds or runs. The estimates and differences are then averages over those."""


class SliceStatistics(NamedTuple):
    """The part of the record that gaps are worked out from."""

    found: ModelStatistics  # with no summaries
    rows: Array
    confidence: Confidence | None
    clustered: bool


class Gap(NamedTuple):
    """One slice minus another, each by its place among the report's slices."""

    slice: int
    reference: int
    difference: Difference


class GapTable(NamedTuple):
    metric: str
    gaps: list[Gap]


class LastingChange(NamedTuple):
    """A step or a trend in a metric over the periods."""

    metric: str
    since: Label  # the first period after a step; of a trend, the first of all
    # The means of the periods on each side of a step, or the two ends of a trend's line
    before: float
    after: float
    difference: Difference  # its interval and p-value allow for the search
    shape: Literal["step", "trend"]


class StudyDesign(NamedTuple):
    """How the rows were taken and measured. It holds for each slice and model, too."""

    weighted: bool
    clustered: bool
    stratified: bool
    partly_labelled: bool
    provenance: Provenance
    settings: Mapping[str, object]
    replicates: int  # if anything was bootstrapped
    is_tuned_here: bool  # a threshold was chosen on these very rows
    chosen_thresholds: bool | list[object]  # whether the user gave one, or for which models or labels


class RowSource(NamedTuple):
    """What it takes to read the rows again."""

    provenance: Provenance
    models: list[str]
    options: Options
    rows: int


@dataclass(frozen=True)
class Report:
    kind: Kind
    level: float
    metrics: Mapping[str, Metric]  # the definition of each metric that some model has, by its name here
    main: Sequence[str]  # those that a table shows
    main_of: Mapping[str, Sequence[str]]  # the same for each model on its own
    whole: GroupReport
    by: Sequence[str]
    slices: Sequence[GroupReport]
    provenance: Provenance
    settings: Mapping[str, object]  # the options that it takes to make the report again
    design: StudyDesign
    arrangement: Arrangement = UNARRANGED
    slice_statistics: SliceStatistics | None = None  # of an evaluation
    gaps: Sequence[GapTable] = ()  # those that were asked for
    changes: Sequence[LastingChange] | None = None  # None unless periods were tested
    judgings: Mapping[str, Judging] | None = None  # by model
    wrong: Mapping[str, WrongRows] | None = None  # by model, if the rows were in memory
    source: RowSource | None = None  # if those came from a file or a frame
    emptied: Sequence[dict[str, Label | None]] = ()  # the slices that have no row left, by their values
    has_untested_slices: bool = False  # on some metric, for want of rows
    by_cluster: Mapping[str, Array] | None = None  # where clusters are few, each metric's value in each

    @property
    def is_over_time(self) -> bool:
        """Whether the slices are periods and nothing else."""
        return self.arrangement.timing is not None and len(self.by) == 1

    def where(self, part: GroupReport) -> dict[str, Label | None]:
        """A slice's value in each column that defines it."""
        return self.arrangement.where(self.by, part.key)


SliceKey: TypeAlias = Label | tuple[Label | None, ...] | None


class ModelRecord(NamedTuple):
    """A `ModelReport` with nothing left to work out."""

    rows: int
    estimates: Mapping[str, Estimate]
    undefined: Mapping[str, str]
    notes: Sequence[str]
    details: Details
    summaries: Summaries
    variation: Variation


class GroupRecord(NamedTuple):
    """The same for a `GroupReport`."""

    key: tuple[Label | None, ...]
    rows: int
    models: Mapping[str, ModelReport]
    differences: Mapping[str, Mapping[str, Difference]]
    verdicts: Mapping[str, str]
    notes: Sequence[str]
    worse: Mapping[str, list[str]] | None
    trainings: TrainingReport | None = None


def baseline(report: Report) -> str:
    """The first model's name. Of an evaluation, that is the only model."""
    return next(iter(report.whole.models))


def challengers(report: Report) -> list[str]:
    """An evaluation has none."""
    return list(report.whole.models)[1:]


def first_model(report: Report) -> ModelReport:
    return report.whole.models[baseline(report)]


def slice_key(part: GroupReport) -> SliceKey:
    """As users look a slice up: that of a single column is a bare value."""
    return part.key if part.key[1:] else part.key[0]


def worse_on(group: GroupReport, model: str) -> list[str]:
    return (group.worse or {}).get(model, [])


def figures_of(group: GroupReport, model: str) -> Mapping[str, Estimate | Difference]:
    """A challenger's differences, or the estimates of an evaluation's model."""
    return group.differences[model] if model in group.differences else group.models[model].estimates


def shortfalls(report: Report, part: GroupReport, model: str) -> dict[str, float]:
    """On each metric that a slice is flagged on, how far it lies behind all the rows or the baseline.

    That is read at the favourable end of its interval, so a tiny slice does not lead by luck, and as a share of the
    metric's range or, if it has none, of its overall value.
    """

    def shortfall(name: str) -> float:
        metric, found = report.metrics[name], figures_of(part, model)[name]
        overall, span = first_model(report).estimates[name].value, metric.bounds[1] - metric.bounds[0]
        best_case = found.high if metric.better == HIGHER else found.low
        lack = metric.better * ((0 if isinstance(found, Difference) else overall) - best_case)
        lack /= span if math.isfinite(span) else abs(overall) or 1
        return -math.inf if math.isnan(lack) else lack

    return {name: shortfall(name) for name in worse_on(part, model)}


def why_undefined(group: GroupReport, model: str, metric: str) -> str | None:
    """Why a model has no value on a metric, or a challenger no difference."""
    reasons = (group.models[name].undefined.get(metric) for name in (next(iter(group.models)), model))
    return next(filter(None, reasons), None)


def left_out(model: ModelReport, metric: Metric) -> int:
    """How many rows the "samples" average skips, as the metric is undefined there."""
    tally, scores = model.summaries.confusion, model.summaries.ranking
    if isinstance(metric, CountMetric) and isinstance(tally, LabelTally):
        return int(np.isnan(class_values(metric, tally.row_cells)).sum())
    if isinstance(metric, ScoreMetric) and isinstance(scores, ScoreMatrix):
        negatives = ~scores.truth if scores.unjudged is None else ~scores.truth & ~scores.unjudged
        sides = {POSITIVES: scores.truth, NEGATIVES: negatives}
        return int(np.sum(~np.all([sides[side].any(axis=1) for side in metric.needs], axis=0)))
    return 0


def rows_averaged(metrics: Mapping[str, Metric], model: ModelReport) -> dict[str, int]:
    """Behind each metric whose "samples" average leaves some out."""
    names = model.estimates if getattr(model.details, "average", None) == "samples" else ()
    return {name: model.rows - count for name in names if (count := left_out(model, metrics[name]))}


def of_slice(report: Report, group: GroupReport) -> Report:
    """A report on one slice alone."""
    return replace(
        report,
        whole=group,
        by=(),
        slices=(),
        judgings=None,
        slice_statistics=None,
        gaps=(),
        changes=None,
        emptied=(),
        by_cluster=None,
        provenance=Provenance(),
        settings={},
    )


def of_model(report: Report, group: GroupReport, name: str) -> Report:
    """An evaluation of one model of a comparison."""
    model, main = group.models[name], report.main_of[name]
    alone = GroupRecord(group.key, model.rows, {"": model}, {}, {}, model.notes, None)
    alone = alone._replace(trainings=group.trainings and group.trainings.of_model(name))
    wrong = report.wrong and ({"": report.wrong[name]} if name in report.wrong else {})
    return replace(of_slice(report, alone), main=main, main_of={"": main}, wrong=wrong)


def worked_out(report: Report) -> Report:
    """A copy that no longer refers to the rows, and so can be pickled."""

    def copied(group: GroupReport) -> GroupRecord:
        models = {
            name: ModelRecord._make(getattr(model, field) for field in ModelRecord._fields)
            for name, model in group.models.items()
        }
        return GroupRecord._make(getattr(group, field) for field in GroupRecord._fields)._replace(
            models=models
        )

    slices = [copied(part) for part in report.slices]
    return replace(report, whole=copied(report.whole), slices=slices, wrong=None, source=None)
