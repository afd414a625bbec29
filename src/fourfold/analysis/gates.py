"""Reads requirements such as `recall >= 0.8`, which are never run as code, and checks a report against them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from fourfold.analysis.details import ClassDetails, ClassRow
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import Gap, GroupReport, Report
from fourfold.arrays import Label
from fourfold.errors import InputError, counted, joined, listed, option, shown
from fourfold.metrics.metric import canonical
from fourfold.wording import numbers
from fourfold.wording.labels import label, slice_name

LONGEST, MOST_FAILURES = 500, 10
ROUNDING = 1e-15
FIELDS = ("value", "low", "high", "p_value")
EVERY_CLASS = "*"
Figures: TypeAlias = Mapping[str, Estimate | Difference]

_COMPARISONS = (">=", ">", "<=", "<")
_SUBJECT = re.compile(
    r"(?P<metric>[^\W\d]\w*(?: *\([^()]*\))?) *(?:\[(?P<label>.*)\])? *(?:\.(?P<field>\w+))?", re.DOTALL
)
_NUMBER = re.compile(
    r"(?P<digits>[-+]?(?:\d+(?:\.\d*)?|\.\d+))(?:e(?P<exponent>[-+]?\d{1,3}))? *(?P<percent>%)?", re.I | re.A
)
_FORM = (
    "Write a metric, one of >=, >, <= and <, and a number, such as 'recall >= 0.8' or 'roc_auc.low > 0.9'."
)
# As word processors and Chinese keyboards spell them
_SYMBOLS = str.maketrans(
    {"≥": ">=", "≤": "<=", "−": "-", "–": "-", "\uff1e": ">", "\uff1c": "<", "\uff1d": "="}
)


class Condition(NamedTuple):
    metric: str
    label: str | None  # a class, or EVERY_CLASS
    field: str
    comparison: str
    limit: float

    def holds(self, value: float) -> bool:
        """Never for NaN."""
        return self.margin(value) >= 0 if "=" in self.comparison else self.margin(value) > 0

    def margin(self, value: float) -> float:
        """How far a value is on the right side of the limit."""
        # Within this, a value equals the limit: 0.7 - 1 is below -0.3 in floats alone.
        rounding = ROUNDING * (self.limit if self.field == "p_value" else max(abs(self.limit), 1))
        if abs(value - self.limit) <= rounding:
            return 0.0
        return value - self.limit if self.comparison[0] == ">" else self.limit - value

    def __str__(self) -> str:
        label = "" if self.label is None else f"[{self.label}]"
        field = "" if self.field == "value" else f".{self.field}"
        return f"{self.metric}{label}{field} {self.comparison} {str(self.limit).removesuffix('.0')}"


def parse(text: str) -> Condition:
    def refusal(reason: str) -> InputError:
        return InputError(f"Cannot read the requirement {shown(text)}: {reason}")

    if not isinstance(text, str) or len(text) > LONGEST:
        raise refusal(f"it must be text of at most {LONGEST} characters. {_FORM}")
    # A class may be called anything, so only the text after it is searched and tidied.
    head, bracket, tail = text.rpartition("]")
    subject, *rest = re.split("([<>=!]+)", tail.translate(_SYMBOLS))
    if not rest:
        raise refusal(
            f"it compares nothing. {_FORM} In a shell, keep the quotes: > would redirect the output."
        )
    if len(rest) > 2:
        raise refusal("it has more than one comparison. Give each as a requirement of its own.")
    comparison, limit = rest
    if comparison not in _COMPARISONS:
        raise refusal(f"{comparison} is not supported. {_FORM}")
    if not (named := _SUBJECT.fullmatch((head + bracket + subject).strip())):
        raise refusal(f"it does not start with a metric's name alone. {_FORM}")
    if (field := (named["field"] or "value").lower()) not in FIELDS:
        raise refusal(f"after the dot comes low, high or, in a comparison, p_value; not {shown(field)}.")
    if not (number := _NUMBER.fullmatch(limit.strip())):
        raise refusal(f"{shown(limit.strip())} is not a number such as 0.8, -0.01 or 80%.")
    # A percentage moves the point, so that 7% is exactly the float that 0.07 is.
    exponent = int(number["exponent"] or 0) - (2 if number["percent"] else 0)
    value = float(f"{number['digits']}e{exponent}")
    if math.isinf(value):
        raise refusal(f"{shown(limit.strip())} is too large.")
    label = named["label"] and named["label"].strip()
    if label == "":
        raise refusal("the brackets are empty. Name a class, or write [*] for every class.")
    return Condition(canonical(named["metric"]), label, field, comparison, value)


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


def check(report: Report, overall: Sequence[str], each_slice: Sequence[str]) -> list[Check]:
    if not overall and not each_slice:
        raise InputError("There is nothing to check. Give a requirement, such as 'recall >= 0.8'.")
    if each_slice and not report.slices:
        raise InputError(f"A requirement on each slice needs slices. Name their column with {option('by')}.")
    checks: list[Check] = []
    for condition in dict.fromkeys(map(parse, overall)):
        _refuse_senseless(condition, report)
        checks += _checks(condition, report, report.whole)
    for condition in dict.fromkeys(map(parse, each_slice)):
        _refuse_senseless(condition, report)
        checks += (each for part in report.slices for each in _checks(condition, report, part))
        for challenger, *_ in _tested(condition._replace(label=None), report.whole):
            checks += _of_emptied(condition, report, challenger, challenger and report.baseline)
    return checks


def check_gaps(report: Report, conditions: Sequence[str]) -> list[Check]:
    """Each condition on each gap in its metric."""
    if not conditions:
        raise InputError("There is nothing to check. Give a requirement, such as 'fpr.high < 0.05'.")
    checks = []
    for condition in dict.fromkeys(map(parse, conditions)):
        if condition.metric not in report.gaps or condition.label is not None:
            raise _refusal(condition, f"these are gaps in {joined(list(report.gaps))}, over all classes")
        if condition.field != "value" and "interval" not in report.settings:
            raise _refusal(condition, f"it needs intervals. Leave out {option('interval')}")
        _refuse_out_of_range(condition, *report.metrics[condition.metric].bounds, of_difference=True)
        for gap in report.gaps[condition.metric]:
            value = getattr(gap.difference, condition.field)
            reason = why_no_gap(report, condition.metric, gap) if math.isnan(value) else None
            where, reference = report.where(gap.slice), report.where(gap.reference)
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
    for part in (gap.reference, gap.slice):
        if cause := part.why_undefined("", metric):
            return f"undefined, as in {slice_name(report.where(part))} {cause}"
    return "undefined on these rows"


def _refusal(condition: Condition, reason: str) -> InputError:
    return InputError(f"Cannot check {shown(str(condition))}: {reason}.")


def _refuse_senseless(condition: Condition, report: Report) -> None:
    refusal = partial(_refusal, condition)
    is_comparison = bool(report.challengers)
    if condition.field == "p_value" and not is_comparison:
        raise refusal("only a comparison has p-values")
    if condition.field != "value" and report.settings and "interval" not in report.settings:
        report.first_model.summaries.set_aside.require_units(shown(str(condition)))
        raise refusal(f"it needs intervals. Leave out {option('interval')}")
    if condition.label is not None:
        if is_comparison or not (rows := _class_rows(report.whole)):
            raise refusal(
                "only the evaluation of many classes or labels has metrics for each. Drop the brackets"
            )
        if not _named(condition.label, rows):
            raise refusal(f"there is no such class. The classes are {listed(row.label for row in rows)}")
    for *_, figures in _tested(condition, report.whole):
        if condition.metric not in figures:
            raise refusal(
                f"{condition.metric} is not among the metrics here, which are {joined(list(figures))}. "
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


def _tested(condition: Condition, group: GroupReport) -> list[tuple[str | None, Label | None, Figures]]:
    """Each challenger or class that a condition covers, with its figures."""
    if group.differences:
        return [(name, None, found) for name, found in group.differences.items()]
    if condition.label is None:
        return [(None, None, group.models[""].estimates)]
    rows = _named(condition.label, _class_rows(group))
    # A slice that lacks the class fails.
    return [(None, row.label, row.estimates) for row in rows] or [(None, condition.label, {})]


def _checks(condition: Condition, report: Report, group: GroupReport) -> Iterator[Check]:
    where = {} if group is report.whole else report.where(group)
    for challenger, of_class, figures in _tested(condition, group):
        found = figures.get(condition.metric, Estimate(math.nan))
        value, reason = getattr(found, condition.field), None
        if math.isnan(found.value):
            cause = group.why_undefined(challenger or "", condition.metric) if of_class is None else None
            reason = f"undefined, as {cause}" if cause else "undefined on these rows"
        elif math.isnan(value):
            reason = f"it has no {'p-value' if condition.field == 'p_value' else 'interval'} on these rows"
        versus = None if challenger is None else report.baseline
        yield Check(condition, challenger, versus, of_class, where, value, reason)


def outcomes(checks: Sequence[Check], passed: bool) -> list[list[str]]:
    """Sentences on each condition that passed, or failed. It has a check for each slice, class and challenger."""
    groups: dict[tuple[str, bool, bool], list[Check]] = {}
    for check in checks:
        groups.setdefault((str(check.condition), bool(check.where), check.baseline is None), []).append(check)
    return [_lines(group) for group in groups.values() if all(check.passed for check in group) == passed]


def _lines(group: list[Check]) -> list[str]:
    closest_first = sorted(group, key=lambda check: (math.isnan(check.margin), check.margin))
    failures = [check for check in closest_first if not check.passed]
    if not failures:
        everywhere = f" in all {len(group):,} cases; the closest is" if group[1:] else ""
        return [_line("pass", closest_first[0], everywhere)]
    lines = [_line("FAIL", check) for check in failures[:MOST_FAILURES]]
    if more := len(failures) - len(lines):
        lines.append(f"FAIL {group[0].condition} in {counted(more, 'more case')}")
    return lines


def _line(outcome: str, check: Check, scope: str = "") -> str:
    condition = check.condition
    opening = f"{outcome} {condition}{scope}"
    opening += f" for {check.challenger} minus {check.baseline}" * (check.challenger is not None)
    opening += f" for class {label(check.label)}" * (check.label is not None)
    opening += f" in {slice_name(check.where)}" * bool(check.where)
    opening += f" minus {check.baseline}" * (check.challenger is None and bool(check.baseline))
    if math.isnan(check.value):
        return f"{opening}: {check.reason}"
    is_difference = check.baseline is not None and condition.field != "p_value"
    digits = numbers.places_between(check.value, condition.limit)
    found = f"{opening}: {numbers.number(check.value, digits, signed=is_difference)}"
    if check.passed:
        return found
    if check.margin == 0:
        return f"{found}, which equals the limit"
    side = "above" if check.value > condition.limit else "below"
    return f"{found}, which is {numbers.number(-check.margin, digits)} {side} the limit"
