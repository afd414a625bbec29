"""Checks a result against requirements, for a pass or a fail in CI."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fourfold.analysis.conditions import EVERY_CLASS, Condition, parse
from fourfold.errors import InputError, joined, listed, option, shown
from fourfold.metrics.catalog import describe
from fourfold.views.contents.checks import check_sections, failure_lines
from fourfold.views.document import Data, undefined_reason


@dataclass(frozen=True, repr=False)
class Checks:
    """The outcome of `check`. It is true if every requirement holds, and prints as a list of them."""

    _entries: list[Data]

    @property
    def passed(self) -> bool:
        return all(entry["passed"] for entry in self._entries)

    @property
    def failures(self) -> list[str]:
        """Sentences on what failed, and by how much."""
        return failure_lines(self._entries)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        from fourfold.views.terminal import to_text

        return to_text(check_sections(self._entries))


def check(result: Data, overall: Sequence[str], each_slice: Sequence[str]) -> Checks:
    """`result` holds NaN and infinity, not None: an infinite value is defined, and can pass."""
    if not overall and not each_slice:
        raise InputError("There is nothing to check. Give a requirement, such as 'recall >= 0.8'.")
    if each_slice and not result.get("slices"):
        raise InputError(f"A requirement on each slice needs slices. Name their column with {option('by')}.")
    entries: list[Data] = []
    for texts, parts in ((overall, [result]), (each_slice, result.get("slices", []))):
        for condition in dict.fromkeys(map(parse, texts)):
            _refuse_senseless(condition, result)
            entries += [entry for part in parts for entry in _entries(condition, part)]
    return Checks(entries)


def _refuse_senseless(condition: Condition, result: Data) -> None:
    def refusal(reason: str) -> InputError:
        return InputError(f"Cannot check {shown(str(condition))}: {reason}.")

    is_comparison = "differences" in result
    if condition.field == "p_value" and not is_comparison:
        raise refusal("only a comparison has p-values")
    if condition.field != "value" and "options" in result and "interval" not in result["options"]:
        raise refusal(f"it needs intervals. Leave out {option('interval')}")
    if condition.label is not None and "per_class" not in result:
        raise refusal("only the evaluation of many classes or labels has metrics for each. Drop the brackets")
    if condition.label is not None and not _classes(condition.label, result):
        raise refusal(f"there is no such class. The classes are {listed(result['classes'])}")
    for _, _, metrics in _subjects(condition, result):
        if condition.metric not in metrics:
            raise refusal(
                f"{condition.metric} is not among the metrics here, which are {joined(list(metrics))}. "
                f"Add it to {option('metrics')}"
            )
    metric = describe(condition.metric, result["kind"])
    low, high = (-math.inf, math.inf) if metric is None else metric.bounds
    if is_comparison:
        low, high = (0, 1) if condition.field == "p_value" else (low - high, high - low)
    if not low <= condition.limit <= high:
        hint = f". For a percentage, write {condition.limit:g}%" if high < condition.limit <= 100 else ""
        raise refusal(f"the value is always from {low:g} to {high:g}, so this would test nothing{hint}")


def _classes(typed: str, part: Data) -> list[Data]:
    entries = part["per_class"]
    if typed == EVERY_CLASS:
        return entries
    exact = [entry for entry in entries if str(entry["class"]) == typed]
    return exact or [entry for entry in entries if str(entry["class"]) == typed.strip("'\"")]


def _subjects(condition: Condition, part: Data) -> Iterator[tuple[str | None, Any, Data]]:
    """The challenger and class, if any, of each set of metrics that a condition covers."""
    if "differences" in part:
        yield from ((name, None, found) for name, found in part["differences"].items())
    elif condition.label is None:
        yield None, None, part["metrics"]
    else:
        entries = _classes(condition.label, part) or [{"class": condition.label, "metrics": {}}]
        yield from ((None, entry["class"], entry["metrics"]) for entry in entries)


def _entries(condition: Condition, part: Data) -> Iterator[Data]:
    for model, label, metrics in _subjects(condition, part):
        found = metrics.get(condition.metric, {})
        value = found.get(condition.field, math.nan)
        yield {
            "condition": str(condition),
            "passed": condition.holds(value),
            "metric": condition.metric,
            "field": condition.field,
            "model": model,
            "versus": part.get("baseline"),
            "class": label,
            "slice": part.get("slice"),
            "value": value,
            "limit": condition.limit,
            "margin": condition.margin(value),
            "reason": _why_undefined(condition, found, part, model) if math.isnan(value) else None,
        }


def _why_undefined(condition: Condition, found: Data, part: Data, model: str | None) -> str:
    if not math.isnan(found.get("value", math.nan)):
        return f"it has no {'p-value' if condition.field == 'p_value' else 'interval'} on these rows"
    reason = undefined_reason(part, condition.metric, model) if condition.label is None else None
    return f"undefined, as {reason}" if reason else "undefined on these rows"
