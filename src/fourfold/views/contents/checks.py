"""The part of a report that says which requirements were met."""

from __future__ import annotations

import math
from collections.abc import Sequence

from fourfold.analysis.gates import Check
from fourfold.errors import counted
from fourfold.views.document import Bullets, Paragraph, Section
from fourfold.wording import numbers
from fourfold.wording.labels import label, slice_name

MOST_FAILURES = 10


def check_sections(checks: Sequence[Check]) -> list[Section]:
    groups = _grouped(checks)
    failed = sum(not all(check.passed for check in group) for group in groups)
    total = counted(len(groups), "requirement")
    verdict = (
        Paragraph(f"Failed {failed} of {total}", "bad") if failed else Paragraph(f"Passed {total}", "good")
    )
    passes = [line for group in groups if all(check.passed for check in group) for line in _lines(group)]
    lists = Bullets(failure_lines(checks), "failures"), Bullets(passes)
    return [Section("", [verdict, *(each for each in lists if each.items)])]


def failure_lines(checks: Sequence[Check]) -> list[str]:
    groups = [group for group in _grouped(checks) if not all(check.passed for check in group)]
    return [line for group in groups for line in _lines(group)]


def _grouped(checks: Sequence[Check]) -> list[list[Check]]:
    """The checks of each condition, which has one for each slice, class and challenger that it covers."""
    groups: dict[tuple[str, bool, bool], list[Check]] = {}
    for check in checks:
        groups.setdefault((str(check.condition), bool(check.where), check.baseline is None), []).append(check)
    return list(groups.values())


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
    places = [
        *([] if check.challenger is None else [f"for {check.challenger} minus {check.baseline}"]),
        *([] if check.label is None else [f"for class {label(check.label)}"]),
        *([f"in {slice_name(check.where)}"] if check.where else []),
        *([f"minus {check.baseline}"] if check.challenger is None and check.baseline else []),
    ]
    opening = " ".join([f"{outcome} {condition}{scope}", *places])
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
