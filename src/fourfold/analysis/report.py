"""What an evaluation or a comparison found, as typed data. Every view and every public result reads this.

A report may have thousands of slices, of which a reader sees a few. So a group's parts are worked out when they are
first read.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fourfold.analysis.differences import Pair, corrected, difference, shared_metrics, verdict
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.models import ModelAnalysis, ModelReport
from fourfold.analysis.trainings import TrainingReport, training_report
from fourfold.arrays import Array, Label
from fourfold.caching import altered
from fourfold.errors import joined
from fourfold.measure.record import Judging, WrongRows
from fourfold.measure.slices import UNARRANGED, Arrangement
from fourfold.metrics.catalog import Kind
from fourfold.metrics.classes import class_values
from fourfold.metrics.counts import NEGATIVES, POSITIVES, CountMetric
from fourfold.metrics.metric import HIGHER, Metric
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import Options
from fourfold.reading.inputs import Provenance
from fourfold.summaries.classes.label_tally import LabelTally
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.wording import notes


@dataclass(eq=False, repr=False)
class GroupReport:
    """All the models on all the rows, or on one slice."""

    analyses: dict[str, ModelAnalysis]
    group: int
    # A slice's value in each column of `by`, with None for a missing one. Where each column is sliced apart, it is a
    # column's name and its value.
    key: tuple[Label | None, ...] = ()
    # On a slice: for the one model, or for each challenger, the metrics on which it is clearly worse
    worse: Mapping[str, list[str]] | None = None
    # The notes that stand before and after those about each model
    opening: Sequence[str] = ()
    closing: Sequence[str] = ()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"models": self.models}

    @property
    def _baseline(self) -> ModelAnalysis:
        return next(iter(self.analyses.values()))

    @cached_property
    def rows(self) -> int:
        return self._baseline.rows.item(self.group)

    @cached_property
    def models(self) -> dict[str, ModelReport]:
        """The baseline comes first. An evaluation has one model, whose name is empty."""
        return {name: ModelReport(model, self.group) for name, model in self.analyses.items()}

    @cached_property
    def differences(self) -> dict[str, dict[str, Difference]]:
        """By challenger, then by metric."""
        baseline, found = self._baseline, {}
        for name, model in [*self.analyses.items()][1:]:
            metrics = shared_metrics(baseline.plan, model.plan)
            found[name] = {m.name: difference(Pair.of(m, baseline, model, self.group)) for m in metrics}
        return corrected(found)

    @cached_property
    def trainings(self) -> TrainingReport | None:
        """With folds or runs. The estimates and differences are then averages over those."""
        found = self._baseline.trainings
        return None if found is None else training_report(found[self.group], list(self.analyses))

    @cached_property
    def verdicts(self) -> dict[str, str]:
        first, baseline = next(iter(self.analyses.items()))
        # A marker, such as a blood test, was never trained, so the caveat on training does not apply.
        are_markers = all(model.plan.score_type.is_marker for model in self.analyses.values())
        scope = "" if baseline.trainings or are_markers else f" {notes.AS_TRAINED}"
        return {
            name: verdict(first, name, baseline.plan, found, baseline.level, len(self.differences)) + scope
            for name, found in self.differences.items()
        }

    @cached_property
    def notes(self) -> list[str]:
        """Those about the rows, about each model and about the slices, each said once."""
        holders: dict[str, list[str]] = {}
        for name, model in self.models.items():
            for note in model.notes:
                holders.setdefault(note, []).append(name)
        own = [
            note if len(who) == len(self.models) else f"For {joined(who)}: {note}"
            for note, who in holders.items()
        ]
        return [*self.opening, *own, *self.closing]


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

    @property
    def slice_statistics(self) -> ModelAnalysis | None:
        """Of an evaluation. Gaps are worked out from it."""
        return self.slices[0].analyses.get("") if self.slices else None

    def where(self, part: GroupReport) -> dict[str, Label | None]:
        """A slice's value in each column that defines it."""
        return self.arrangement.where(self.by, part.key)


SliceKey: TypeAlias = Label | tuple[Label | None, ...] | None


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
    names = model.estimates if model.model.plan.average == "samples" else ()
    return {name: model.rows - count for name in names if (count := left_out(model, metrics[name]))}


def of_slice(report: Report, group: GroupReport) -> Report:
    """A report on one slice alone."""
    return replace(
        report,
        whole=group,
        by=(),
        slices=(),
        judgings=None,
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
    alone = GroupReport({"": model.model}, group.group, group.key)
    trainings = group.trainings and group.trainings.of_model(name)
    alone = altered(alone, rows=model.rows, models={"": model}, trainings=trainings)
    wrong = report.wrong and ({"": report.wrong[name]} if name in report.wrong else {})
    return replace(of_slice(report, alone), main=main, main_of={"": main}, wrong=wrong)


def worked_out(report: Report) -> Report:
    """A copy that can be pickled without the rows."""
    return replace(report, wrong=None, source=None)
