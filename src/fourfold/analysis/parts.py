"""Picks the parts of a report, and copies them as plain records."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import Details, GroupReport, ModelReport, Report, TrainingReport
from fourfold.arrays import Label
from fourfold.measure.record import Variation
from fourfold.metrics.metric import HIGHER
from fourfold.reading.provenance import Provenance
from fourfold.summaries.bundle import Summaries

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


def of_group(report: Report, group: GroupReport) -> Report:
    """A report on one slice alone."""
    return replace(
        report,
        whole=group,
        by=(),
        slices=(),
        slice_statistics=None,
        gaps=(),
        emptied=(),
        provenance=Provenance(),
        settings={},
    )


def of_model(report: Report, group: GroupReport, name: str) -> Report:
    """An evaluation of one model of a comparison."""
    model, main = group.models[name], report.main_of[name]
    alone = GroupRecord(group.key, model.rows, {"": model}, {}, {}, model.notes, None)
    alone = alone._replace(trainings=group.trainings and group.trainings.of_model(name))
    wrong = report.wrong and ({"": report.wrong[name]} if name in report.wrong else {})
    return replace(of_group(report, alone), main=main, main_of={"": main}, wrong=wrong)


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
    return replace(report, whole=copied(report.whole), slices=slices, wrong=None)
