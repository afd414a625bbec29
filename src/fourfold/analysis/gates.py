"""Checks a report against requirements, for a pass or a fail in CI."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from fourfold.analysis.conditions import EVERY_CLASS, Condition, parse
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.parts import baseline, challengers, first_model, why_undefined
from fourfold.analysis.report import ClassDetails, ClassRow, Gap, GroupReport, Report
from fourfold.arrays import Label
from fourfold.errors import InputError, joined, listed, option, shown
from fourfold.wording.labels import slice_name


class Check(NamedTuple):
    """One condition, on one challenger or class, on all the rows or on one slice."""

    condition: Condition
    challenger: str | None
    baseline: str | None  # of a gap, the reference slice
    label: Label | None  # the class
    where: dict[str, Label | None]  # the slice's value in each column
    value: float
    reason: str | None  # why the value is NaN

    @property
    def passed(self) -> bool:
        return self.condition.holds(self.value)

    @property
    def margin(self) -> float:
        return self.condition.margin(self.value)


class _Tested(NamedTuple):
    """Metrics that a condition covers."""

    challenger: str | None
    label: Label | None
    figures: Mapping[str, Estimate | Difference]


def check(report: Report, overall: Sequence[str], each_slice: Sequence[str]) -> list[Check]:
    if not overall and not each_slice:
        raise InputError("There is nothing to check. Give a requirement, such as 'recall >= 0.8'.")
    if each_slice and not report.slices:
        raise InputError(f"A requirement on each slice needs slices. Name their column with {option('by')}.")
    checks: list[Check] = []
    for condition in dict.fromkeys(map(parse, overall)):
        _refuse_senseless(condition, report)
        checks += _checks(condition, report, report.whole, {})
    for condition in dict.fromkeys(map(parse, each_slice)):
        _refuse_senseless(condition, report)
        for part in report.slices:
            checks += _checks(condition, report, part, report.where(part))
        for challenger, *_ in _tested(condition._replace(label=None), report.whole):
            checks += _of_emptied(condition, report, challenger, challenger and baseline(report))
    return checks


def check_gaps(report: Report, conditions: Sequence[str]) -> list[Check]:
    """Each condition on each gap in its metric."""
    if not conditions:
        raise InputError("There is nothing to check. Give a requirement, such as 'fpr.high < 0.05'.")
    tables, checks = {table.metric: table for table in report.gaps}, []
    for condition in dict.fromkeys(map(parse, conditions)):
        if condition.metric not in tables or condition.label is not None:
            raise _refusal(condition, f"these are gaps in {joined(list(tables))}, over all classes")
        if condition.field != "value" and "interval" not in report.settings:
            raise _refusal(condition, f"it needs intervals. Leave out {option('interval')}")
        _refuse_out_of_range(condition, *report.metrics[condition.metric].bounds, of_difference=True)
        for gap in tables[condition.metric].gaps:
            value = getattr(gap.difference, condition.field)
            reason = why_no_gap(report, condition.metric, gap) if math.isnan(value) else None
            where, reference = (report.where(report.slices[at]) for at in (gap.slice, gap.reference))
            checks.append(Check(condition, None, slice_name(reference), None, where, value, reason))
        checks += _of_emptied(condition, report, None, "the reference")
    return checks


def _of_emptied(
    condition: Condition, report: Report, challenger: str | None, versus: str | None
) -> list[Check]:
    """Nothing shows that a slice with no row meets a requirement."""
    reason = "undefined, as every row of this slice was left out"
    return [Check(condition, challenger, versus, None, where, math.nan, reason) for where in report.emptied]


def why_no_gap(report: Report, metric: str, gap: Gap) -> str:
    for part in (report.slices[gap.reference], report.slices[gap.slice]):
        if cause := why_undefined(part, "", metric):
            return f"undefined, as in {slice_name(report.where(part))} {cause}"
    return "undefined on these rows"


def _refusal(condition: Condition, reason: str) -> InputError:
    return InputError(f"Cannot check {shown(str(condition))}: {reason}.")


def _refuse_senseless(condition: Condition, report: Report) -> None:
    refusal = partial(_refusal, condition)
    is_comparison = bool(challengers(report))
    if condition.field == "p_value" and not is_comparison:
        raise refusal("only a comparison has p-values")
    if condition.field != "value" and report.settings and "interval" not in report.settings:
        first_model(report).summaries.set_aside.require_units(shown(str(condition)))
        raise refusal(f"it needs intervals. Leave out {option('interval')}")
    if condition.label is not None:
        if is_comparison or not (rows := _class_rows(report.whole)):
            raise refusal(
                "only the evaluation of many classes or labels has metrics for each. Drop the brackets"
            )
        if not _named(condition.label, rows):
            raise refusal(f"there is no such class. The classes are {listed(row.label for row in rows)}")
    for tested in _tested(condition, report.whole):
        if condition.metric not in tested.figures:
            raise refusal(
                f"{condition.metric} is not among the metrics here, which are {joined(list(tested.figures))}. "
                f"Add it to {option('metrics')}"
            )
    # Each class has its precision, recall and F1 even where the report lists none of them.
    low, high = report.metrics[condition.metric].bounds if condition.metric in report.metrics else (0, 1)
    _refuse_out_of_range(condition, low, high, is_comparison)


def _refuse_out_of_range(condition: Condition, low: float, high: float, of_difference: bool) -> None:
    if of_difference:
        low, high = (0, 1) if condition.field == "p_value" else (low - high, high - low)
    if not low <= condition.limit <= high:
        hint = f". For a percentage, write {condition.limit:g}%" if high < condition.limit <= 100 else ""
        reason = f"the value is always from {low:g} to {high:g}, so this would test nothing{hint}"
        raise _refusal(condition, reason)


def _class_rows(group: GroupReport) -> list[ClassRow]:
    details = group.models[""].details
    return details.per_class if isinstance(details, ClassDetails) else []


def _named(typed: str, rows: list[ClassRow]) -> list[ClassRow]:
    if typed == EVERY_CLASS:
        return rows
    exact = [row for row in rows if str(row.label) == typed]
    return exact or [row for row in rows if str(row.label) == typed.strip("'\"")]


def _tested(condition: Condition, group: GroupReport) -> list[_Tested]:
    if group.differences:
        return [_Tested(name, None, found) for name, found in group.differences.items()]
    if condition.label is None:
        return [_Tested(None, None, group.models[""].estimates)]
    rows = _named(condition.label, _class_rows(group))
    # A slice that lacks the class fails.
    return [_Tested(None, row.label, row.estimates) for row in rows] or [_Tested(None, condition.label, {})]


def _checks(
    condition: Condition, report: Report, group: GroupReport, where: dict[str, Label | None]
) -> Iterator[Check]:
    for challenger, label, figures in _tested(condition, group):
        found = figures.get(condition.metric, Estimate(math.nan))
        value, reason = getattr(found, condition.field), None
        if math.isnan(found.value):
            cause = why_undefined(group, challenger or "", condition.metric) if label is None else None
            reason = f"undefined, as {cause}" if cause else "undefined on these rows"
        elif math.isnan(value):
            reason = f"it has no {'p-value' if condition.field == 'p_value' else 'interval'} on these rows"
        versus = None if challenger is None else baseline(report)
        yield Check(condition, challenger, versus, label, where, value, reason)
