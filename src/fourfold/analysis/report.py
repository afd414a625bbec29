"""What an evaluation or a comparison found, as typed data. Every view and every public result reads this.

A report may have thousands of slices, of which a reader sees a few. So a group's parts are worked out when they are
first read.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from fourfold.analysis.changes import LastingChange, lasting_changes
from fourfold.analysis.details import BinaryDetails
from fourfold.analysis.differences import corrected, shared_metrics, verdict
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.flags import FEWEST_TESTED, Flags, regressions, untested, worse_than_rest
from fourfold.analysis.models import ModelAnalysis, ModelReport, analyses
from fourfold.arrays import Array, Label
from fourfold.caching import altered
from fourfold.errors import InputError, counted, joined, option
from fourfold.measure.record import Judging, Record, Slices, TrainingStatistics, WrongRows
from fourfold.measure.slices import UNARRANGED, Arrangement
from fourfold.metrics.catalog import Kind
from fourfold.metrics.metric import HIGHER, Metric
from fourfold.options import Options
from fourfold.reading.inputs import Provenance
from fourfold.wording import notes

if TYPE_CHECKING:
    from fourfold.measure.thresholding import RankingSource


SliceKey: TypeAlias = Label | tuple[Label | None, ...] | None


@dataclass(eq=False, repr=False)
class GroupReport:
    """All the models on all the rows, or on one slice."""

    analyses: dict[str, ModelAnalysis]
    group: int
    # A slice's value in each column of `by`, with None for a missing one. Where each column is sliced apart, it is a
    # column's name and its value.
    key: tuple[Label | None, ...] = ()
    flags: Mapping[str, Flags] | None = None  # of all the slices
    # The notes that stand before and after those about each model
    opening: Sequence[str] = ()
    closing: Sequence[str] = ()
    _differences: dict[str, dict[str, Difference]] = field(default_factory=dict)  # by metric, so far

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
        found = {}
        for name, model in [*self.analyses.items()][1:]:
            shared = shared_metrics(self._baseline.plan, model.plan)
            found[name] = {metric.name: self._by_challenger(metric.name)[name] for metric in shared}
        return found

    def _by_challenger(self, metric: str) -> dict[str, Difference]:
        if metric not in self._differences:
            self._differences[metric] = corrected(metric, self.analyses, self.group)
        return self._differences[metric]

    @cached_property
    def trainings(self) -> TrainingStatistics | None:
        """With folds or runs. The estimates and differences are then averages over those."""
        found = self._baseline.trainings
        return None if found is None else found[self.group]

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

    @property
    def slice_key(self) -> SliceKey:
        """As users look a slice up: that of a single column is a bare value."""
        return self.key if self.key[1:] else self.key[0]

    @property
    def worse(self) -> dict[str, list[str]] | None:
        """On a slice: for the one model, or for each challenger, the metrics on which it is clearly worse."""
        return {name: own.get(self.group, []) for name, own in self.flags.items()} if self.flags else None

    def worse_on(self, model: str) -> list[str]:
        return (self.worse or {}).get(model, [])

    def figures_of(self, model: str) -> Mapping[str, Estimate | Difference]:
        """A challenger's differences, or the estimates of an evaluation's model."""
        return self.differences[model] if model in self.differences else self.models[model].estimates

    def figure(self, model: str, metric: str) -> Estimate | Difference:
        """One of those. A table of slices shows few, so no other difference is worked out."""
        if len(self.analyses) > 1:
            return self._by_challenger(metric)[model]
        return self.models[model].estimates[metric]

    def why_undefined(self, model: str, metric: str) -> str | None:
        """Why a model has no value on a metric, or a challenger no difference."""
        reasons = (self.models[name].undefined.get(metric) for name in (next(iter(self.models)), model))
        return next(filter(None, reasons), None)


class Gap(NamedTuple):
    """One slice minus another."""

    slice: GroupReport
    reference: GroupReport
    difference: Difference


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
    gaps: Mapping[str, Sequence[Gap]] = field(default_factory=dict)  # by metric, those that were asked for
    changes: Sequence[LastingChange] | None = None  # None unless periods were tested
    judgings: Mapping[str, Judging] | None = None  # by model
    wrong: Mapping[str, WrongRows] | None = None  # by model, if the rows were in memory
    source: RowSource | None = None  # if those came from a file or a frame
    ranked_from: RankingSource | None = None  # if the rows were on disk or on Spark
    emptied: Sequence[dict[str, Label | None]] = ()  # the slices that have no row left, by their values
    has_untested_slices: bool = False  # on some metric, for want of rows
    by_cluster: Mapping[str, Array] | None = None  # where clusters are few, each metric's value in each

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds no rows."""
        return vars(self) | {"wrong": None, "source": None}

    @property
    def is_over_time(self) -> bool:
        """Whether the slices are periods and nothing else."""
        return self.arrangement.timing is not None and len(self.by) == 1

    def where(self, part: GroupReport) -> dict[str, Label | None]:
        """A slice's value in each column that defines it."""
        return self.arrangement.where(self.by, part.key)

    @property
    def baseline(self) -> str:
        """The first model's name. Of an evaluation, that is the only model."""
        return next(iter(self.whole.models))

    @property
    def challengers(self) -> list[str]:
        """An evaluation has none."""
        return list(self.whole.models)[1:]

    @property
    def first_model(self) -> ModelReport:
        return self.whole.models[self.baseline]

    @property
    def has_intervals(self) -> bool:
        return self.first_model.has_intervals

    @property
    def binary_models(self) -> dict[str, BinaryDetails]:
        details = {name: model.details for name, model in self.whole.models.items()}
        return {name: own for name, own in details.items() if isinstance(own, BinaryDetails)}

    def shortfalls(self, part: GroupReport, model: str) -> dict[str, float]:
        """On each metric that a slice is flagged on, how far it lies behind all the rows or the baseline.

        That is read at the favourable end of its interval, so a tiny slice does not lead by luck, and as a share of the
        metric's range or, if it has none, of its overall value.
        """

        def shortfall(name: str) -> float:
            metric, found = self.metrics[name], part.figure(model, name)
            overall, span = self.first_model.estimates[name].value, metric.bounds[1] - metric.bounds[0]
            best_case = found.high if metric.better == HIGHER else found.low
            lack = metric.better * ((0 if isinstance(found, Difference) else overall) - best_case)
            lack /= span if math.isfinite(span) else abs(overall) or 1
            return -math.inf if math.isnan(lack) else lack

        return {name: shortfall(name) for name in part.worse_on(model)}

    def of_slice(self, group: GroupReport) -> Report:
        """A report on one slice alone."""
        return replace(
            self,
            whole=group,
            by=(),
            slices=(),
            judgings=None,
            ranked_from=None,
            gaps={},
            changes=None,
            emptied=(),
            by_cluster=None,
            provenance=Provenance(),
            settings={},
        )

    def of_model(self, group: GroupReport, name: str) -> Report:
        """An evaluation of one model of a comparison."""
        model, main = group.models[name], self.main_of[name]
        alone = GroupReport({"": model.model}, group.group, group.key)
        if trainings := group.trainings:
            trainings = trainings._replace(models={"": trainings.models[name]}, paired={})
        alone = altered(alone, rows=model.rows, models={"": model}, trainings=trainings)
        wrong = self.wrong and ({"": self.wrong[name]} if name in self.wrong else {})
        return replace(self.of_slice(alone), main=main, main_of={"": main}, wrong=wrong)


def _miscalibrated(
    slices: Slices, models: dict[str, ModelAnalysis], whole: dict[str, ModelAnalysis]
) -> Iterator[str]:
    """The slices whose probabilities are off in another way than those of all the rows, or clearly further."""
    for name, model in models.items():
        known = {each.way: each.distance for each in whole[name].miscalibrated.get(0, [])}
        found = []
        for group, findings in sorted(model.miscalibrated.items()):
            if ways := [f"too {own.way}" for own in findings if own.least_distance > known.get(own.way, 0)]:
                found.append(f"{slices.name(group)} ({joined(ways)})")
        if found:
            whose, total = f"For {name}: " * (len(models) > 1), counted(len(slices.keys), "slice")
            yield f"{whose}The probabilities are clearly off in {len(found):,} of {total}: {notes.some(found)}."


def _of_slices(
    record: Record, slices: Slices, options: Options, whole: dict[str, ModelAnalysis]
) -> tuple[list[GroupReport], list[str], bool]:
    """Each slice's report, the notes on those that stand out, and whether some were too small to test."""
    models = analyses(record, slices.statistics, options)
    first, *others = models
    if others:
        flags = dict(zip(others, regressions(*models.values()), strict=True))
    else:
        partitions = slices.arrangement.partitions(slices.keys)
        flags = {first: worse_than_rest(models[first], whole[first], partitions)}
    found, total = [], len(slices.keys)
    for name, own in flags.items():
        worse = [f"{slices.name(group)} ({joined(own[group])})" for group in sorted(own)]
        opening = (
            f"{name} is clearly worse than {first} in some" if others else "Clearly worse than the other"
        )
        more = len(worse) - notes.MOST_NAMED
        named = "; ".join(worse[: notes.MOST_NAMED]) + f"; and {more:,} more" * (more > 0)
        found += [f"{opening} slices, allowing for the number of slices ({total:,}): {named}."] * bool(own)
    found += _miscalibrated(slices, models, whole)
    if small := untested(models[first]):
        alike = notes.by_value(small).items()
        some = "; ".join(f"{count:,} of {total:,} on {joined(names)}" for count, names in alike)
        found.append(
            f"Some slices were not tested, having fewer than {FEWEST_TESTED} "
            f"{'clusters' if record.clustered else 'cases'} behind a metric: {some}. "
            "They may be worse without being flagged."
        )
    parts = [GroupReport(models, group, key, flags) for group, key in enumerate(slices.keys)]
    return parts, found, bool(small)


def opening_notes(record: Record) -> list[str]:
    lone = 0 if record.strata is None else int((record.strata.sizes == 1).sum())
    kind = next(iter(record.plans.values())).kind
    unit = "cluster" if record.clustered else {"query": "query", "outcome": "question"}.get(kind, "row")
    said = (
        f"{counted(lone, 'stratum has', 'strata have')} one {unit}, which shows no variation. It counts by its "
        "distance from the mean of the whole sample, which errs toward a wider interval."
    )
    return [*record.notes, *[said] * (lone > 0)]


def design_of(record: Record, options: Options, whole: GroupReport) -> StudyDesign:
    return StudyDesign(
        record.weighted,
        record.clustered,
        record.strata is not None,
        bool(record.strata and record.strata.labelling),
        record.provenance,
        options.recorded(),
        options.replicates,
        any(model.is_tuned_here for model in whole.models.values()),
        [*options.threshold] if isinstance(options.threshold, Mapping) else options.threshold is not None,
    )


def report_of(record: Record, options: Options) -> Report:
    (first, baseline), *challengers = record.plans.items()
    compared = set()
    for name, plan in challengers:
        if not (shared := shared_metrics(baseline, plan)):
            raise InputError(
                f"{first} and {name} have no metric in common. Give both as scores or both "
                f"as labels, or give the scores a {option('threshold')}."
            )
        compared |= {metric.name for metric in shared}
    # The least p-value that replicates can give must be clear, after the correction for the challengers.
    needed = math.floor(2 * len(challengers) / (1 - options.level) + 1e-6)
    if baseline.selection.bootstrapped and options.replicates < needed:
        raise InputError(
            f"With {options.replicates:,} replicates no difference could be clear at this level. Give at least "
            f"{option('replicates', needed)}, and ten times that for steady limits."
        )
    models, slices = analyses(record, record.whole, options), record.slices
    parts, closing, has_untested = _of_slices(record, slices, options, models) if slices else ([], [], False)
    whole = GroupReport(models, 0, opening=opening_notes(record), closing=closing)
    # These lazy parts are worked out now. Only those of slices wait until they are read.
    _ = whole.notes, whole.verdicts, [model.details for model in whole.models.values()]
    sliced = parts[0].analyses[first] if parts and not challengers else None
    source = RowSource([*models], options, whole.rows)
    return Report(
        kind=baseline.kind,
        level=options.level,
        metrics={n: metric for plan in record.plans.values() for n, metric in plan.selection.metrics.items()},
        main=[name for name in baseline.selection.main if not challengers or name in compared],
        main_of={name: plan.selection.main for name, plan in record.plans.items()},
        whole=whole,
        by=slices.by if slices else [],
        slices=parts,
        provenance=record.provenance,
        settings=options.recorded(),
        design=design_of(record, options, whole),
        arrangement=slices.arrangement if slices else UNARRANGED,
        changes=lasting_changes(slices, sliced, models[first]) if slices and sliced else None,
        judgings=record.judgings,
        wrong=record.wrong,
        source=source if (record.wrong or options.entities) and options.data is not None else None,
        emptied=record.emptied,
        has_untested_slices=has_untested,
        by_cluster=record.by_cluster,
    )
