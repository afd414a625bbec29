"""Makes the report of a record."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from fourfold.analysis.cautions import is_tuned_on
from fourfold.analysis.changes import lasting_changes
from fourfold.analysis.differences import Pair, corrected, difference, verdict
from fourfold.analysis.estimates import Difference
from fourfold.analysis.flags import FEWEST_TESTED, Flags, regressions, untested, worse_than_rest
from fourfold.analysis.models import ModelAnalysis, ModelInGroup, Setting
from fourfold.analysis.report import Report, RowSource, SliceStatistics, StudyDesign, TrainingReport
from fourfold.analysis.trainings import training_report
from fourfold.arrays import Label
from fourfold.errors import InputError, option
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import Record, Slices, Statistics
from fourfold.measure.slices import UNARRANGED
from fourfold.metrics.metric import Metric
from fourfold.options import Options
from fourfold.wording import notes
from fourfold.wording.labels import slice_name
from fourfold.wording.notes import Note


def shared_metrics(baseline: MetricPlan, challenger: MetricPlan) -> list[Metric]:
    others = challenger.selection.metrics
    return [
        metric for name, metric in baseline.selection.metrics.items() if name in others and metric.of_model
    ]


def _lasting_regressions(flags: Flags, baseline: ModelAnalysis, challenger: ModelAnalysis) -> Flags:
    """The regressions that are still clear given the variance between trainings, under Bonferroni's bound."""
    metrics, bar = challenger.plan.selection.metrics, (1 - baseline.setting.level) / len(baseline.rows)
    kept = {
        group: [
            name
            for name in names
            if difference(Pair.of(metrics[name], baseline, challenger, group)).p_value < bar
        ]
        for group, names in flags.items()
    }
    return {group: names for group, names in kept.items() if names}


def _lasting_flags(flags: Flags, slices: ModelAnalysis, whole: ModelAnalysis) -> Flags:
    """The slices that are still worse given the variance between trainings: their intervals miss the overall value."""
    overall = whole.estimates(0)
    kept = {
        group: [name for name in names if not own[name].low <= overall[name].value <= own[name].high]
        for group, names in flags.items()
        for own in [slices.estimates(group)]
    }
    return {group: names for group, names in kept.items() if names}


class ModelsInGroup:
    """A `GroupReport`. Its notes stand between `opening` and `closing`."""

    def __init__(
        self,
        models: dict[str, ModelAnalysis],
        group: int,
        key: tuple[Label | None, ...] = (),
        flags: dict[str, Flags] | None = None,
        opening: Sequence[str] = (),
        closing: Sequence[str] = (),
    ) -> None:
        self._models, self._group, self.key, self._flags = models, group, key, flags
        self._opening, self._closing = opening, closing

    @property
    def rows(self) -> int:
        return next(iter(self._models.values())).rows.item(self._group)

    @property
    def worse(self) -> dict[str, list[str]] | None:
        return {name: own.get(self._group, []) for name, own in self._flags.items()} if self._flags else None

    @cached_property
    def models(self) -> dict[str, ModelInGroup]:
        return {name: ModelInGroup(model, self._group) for name, model in self._models.items()}

    @cached_property
    def differences(self) -> dict[str, dict[str, Difference]]:
        (_, baseline), *challengers = self._models.items()
        return corrected(
            {
                name: {
                    metric.name: difference(Pair.of(metric, baseline, model, self._group))
                    for metric in shared_metrics(baseline.plan, model.plan)
                }
                for name, model in challengers
            }
        )

    @cached_property
    def trainings(self) -> TrainingReport | None:
        found = next(iter(self._models.values())).trainings
        return None if found is None else training_report(found[self._group], list(self._models))

    @cached_property
    def verdicts(self) -> dict[str, str]:
        first, baseline = next(iter(self._models.items()))
        level = baseline.setting.level
        # A marker, such as a blood test, was never trained, so the caveat on training does not apply.
        are_markers = all(model.plan.score_type.is_marker for model in self._models.values())
        scope = "" if baseline.trainings or are_markers else f" {notes.as_trained()}"
        return {
            name: verdict(first, name, baseline.plan, found, level, len(self.differences)) + scope
            for name, found in self.differences.items()
        }

    @cached_property
    def notes(self) -> list[str]:
        holders: dict[str, list[str]] = {}
        for name, model in self.models.items():
            for note in model.notes:
                holders.setdefault(note, []).append(name)
        own = [
            note if len(who) == len(self.models) else str(notes.for_models(who, note))
            for note, who in holders.items()
        ]
        return [*self._opening, *own, *self._closing]


def analyses(record: Record, found: Statistics, setting: Setting) -> dict[str, ModelAnalysis]:
    models: dict[str, ModelAnalysis] = {}
    for number, (name, plan) in enumerate(record.plans.items()):
        baseline = next(iter(models.values()), None)
        labelling = record.strata and record.strata.labelling
        unknown = (
            labelling.unknown_to(name, plan.labels[0] if plan.threshold is None else True)
            if labelling
            else (0, 0)
        )
        models[name] = ModelAnalysis(
            plan, found, number, setting, found is not record.whole, baseline, unknown
        )
    return models


def _miscalibrated(
    slices: Slices, models: dict[str, ModelAnalysis], whole: dict[str, ModelAnalysis]
) -> Iterator[Note]:
    """The slices whose probabilities are off in another way than those of all the rows, or clearly further."""
    for name, model in models.items():
        known = {each.way: each.distance for each in whole[name].miscalibrated.get(0, [])}
        found = {
            slice_name(slices.arrangement.where(slices.by, slices.keys[group])): ways
            for group, findings in sorted(model.miscalibrated.items())
            if (ways := [each.way for each in findings if each.least_distance > known.get(each.way, 0)])
        }
        if found:
            note = notes.miscalibrated_slices(found, len(slices.keys))
            yield notes.for_models([name], str(note)) if len(models) > 1 else note


def _flags(
    slices: Slices, models: dict[str, ModelAnalysis], whole: dict[str, ModelAnalysis]
) -> dict[str, Flags]:
    """For the one model, or for each challenger: the slices where it is clearly worse."""
    (first, baseline), *others = models.items()
    has_trainings = bool(slices.statistics.trainings)
    if not others:
        flags = worse_than_rest(baseline, slices.arrangement.partitions(slices.keys))
        return {first: _lasting_flags(flags, baseline, whole[first]) if has_trainings else flags}
    found = regressions(baseline, [model for _, model in others])
    return {
        name: _lasting_regressions(flags, baseline, model) if has_trainings else flags
        for (name, model), flags in zip(others, found, strict=True)
    }


def _of_slices(
    record: Record, slices: Slices, setting: Setting, whole: dict[str, ModelAnalysis]
) -> tuple[list[ModelsInGroup], list[str], bool]:
    """Each slice's report, the notes on those that stand out, and whether some were too small to test."""
    models = analyses(record, slices.statistics, setting)
    first, *others = models
    flags = _flags(slices, models, whole)
    found = [
        notes.worse_slices(
            [
                (slice_name(slices.arrangement.where(slices.by, slices.keys[group])), own[group])
                for group in sorted(own)
            ],
            len(slices.keys),
            (name, first) if others else None,
        )
        for name, own in flags.items()
        if own
    ]
    found += _miscalibrated(slices, models, whole)
    if small := untested(models[first]):
        found.append(notes.untested_slices(small, len(slices.keys), FEWEST_TESTED, record.clustered))
    parts = [ModelsInGroup(models, group, key, flags) for group, key in enumerate(slices.keys)]
    return parts, [*map(str, found)], bool(small)


def _slice_statistics(model: ModelAnalysis) -> SliceStatistics:
    found, setting = model.found._replace(summaries=[]), model.setting
    return SliceStatistics(found, model.rows, setting.confidence, setting.clustered)


def opening_notes(record: Record) -> list[str]:
    lone = 0 if record.strata is None else int((record.strata.sizes == 1).sum())
    kind = next(iter(record.plans.values())).kind
    unit = "cluster" if record.clustered else {"query": "query", "outcome": "question"}.get(kind, "row")
    return [*record.notes, *[str(notes.lone_strata(lone, unit))] * (lone > 0)]


def design_of(record: Record, options: Options) -> StudyDesign:
    is_tuned_here = any(
        found.tables is not None and is_tuned_on(plan, record.whole.rows.item(), found.tables.at(0))
        for plan, found in zip(record.plans.values(), record.whole.models, strict=True)
    )
    return StudyDesign(
        record.weighted,
        record.clustered,
        record.strata is not None,
        bool(record.strata and record.strata.labelling),
        record.provenance,
        options.recorded(),
        options.replicates,
        is_tuned_here,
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
    setting = Setting(options.level, options.interval, record.clustered, record.weighted)
    models = analyses(record, record.whole, setting)
    slices, closing, has_untested = (
        _of_slices(record, record.slices, setting, models) if record.slices else ([], [], False)
    )
    whole = ModelsInGroup(models, 0, opening=opening_notes(record), closing=closing)
    # These lazy parts are worked out now. Only those of slices wait until they are read.
    _ = whole.notes, whole.verdicts, [model.details for model in whole.models.values()]
    sliced = slices[0].models[first].model if slices and not challengers else None
    source = RowSource(record.provenance, [*models], options, whole.rows)
    return Report(
        kind=baseline.kind,
        level=options.level,
        metrics={
            name: metric for plan in record.plans.values() for name, metric in plan.selection.metrics.items()
        },
        main=[name for name in baseline.selection.main if not challengers or name in compared],
        main_of={name: plan.selection.main for name, plan in record.plans.items()},
        whole=whole,
        by=record.slices.by if record.slices else [],
        slices=slices,
        provenance=record.provenance,
        settings=options.recorded(),
        design=design_of(record, options),
        arrangement=record.slices.arrangement if record.slices else UNARRANGED,
        slice_statistics=_slice_statistics(sliced) if sliced else None,
        changes=lasting_changes(record.slices, sliced, models[first]) if record.slices and sliced else None,
        judgings=record.judgings,
        wrong=record.wrong,
        source=source if (record.wrong or options.entities) and options.data is not None else None,
        emptied=record.emptied,
        has_untested_slices=has_untested,
        by_cluster=record.by_cluster,
    )
