"""The part of a report that says which requirements were met."""

from __future__ import annotations

from fourfold.errors import counted
from fourfold.views.document import Bullets, Data, Paragraph, Section, label, slice_name
from fourfold.wording import numbers

MOST_FAILURES = 10


def check_sections(checks: list[Data]) -> list[Section]:
    if not checks:
        return []
    groups = _grouped(checks)
    failed = sum(not all(check["passed"] for check in group) for group in groups)
    total = counted(len(groups), "requirement")
    verdict = (
        Paragraph(f"Failed {failed} of {total}", "bad") if failed else Paragraph(f"Passed {total}", "good")
    )
    return [Section("", [verdict, Bullets([line for group in groups for line in _lines(group)])])]


def failure_lines(checks: list[Data]) -> list[str]:
    groups = [group for group in _grouped(checks) if not all(check["passed"] for check in group)]
    return [line for group in groups for line in _lines(group)]


def _grouped(checks: list[Data]) -> list[list[Data]]:
    """The checks of each condition, which has one for each slice, class and challenger that it covers."""
    groups: dict[tuple[str, bool], list[Data]] = {}
    for check in checks:
        groups.setdefault((check["condition"], check["slice"] is None), []).append(check)
    return list(groups.values())


def _lines(group: list[Data]) -> list[str]:
    closest_first = sorted(group, key=lambda c: (numbers.is_undefined(c["margin"]), c["margin"] or 0))
    failures = [check for check in closest_first if not check["passed"]]
    if not failures:
        everywhere = f" in all {len(group):,} cases; the closest is" if group[1:] else ""
        return [_line("pass", closest_first[0], everywhere)]
    lines = [_line("FAIL", check) for check in failures[:MOST_FAILURES]]
    if more := len(failures) - len(lines):
        lines.append(f"FAIL {group[0]['condition']} in {counted(more, 'more case')}")
    return lines


def _line(outcome: str, check: Data, scope: str = "") -> str:
    places = [
        *([] if check["model"] is None else [f"for {check['model']} minus {check['versus']}"]),
        *([] if check["class"] is None else [f"for class {label(check['class'])}"]),
        *([] if check["slice"] is None else [f"in {slice_name(check['slice'])}"]),
    ]
    opening = " ".join([f"{outcome} {check['condition']}{scope}", *places])
    if numbers.is_undefined(check["value"]):
        return f"{opening}: {check['reason']}"
    is_difference = check["model"] is not None and check["field"] != "p_value"
    digits = numbers.places_between(check["value"], check["limit"])
    value = numbers.number(check["value"], digits, signed=is_difference)
    found = f"{opening}: {value}"
    if check["passed"]:
        return found
    if check["margin"] == 0:
        return f"{found}, which equals the limit"
    side = "above" if check["value"] > check["limit"] else "below"
    return f"{found}, which is {numbers.number(-check['margin'], digits)} {side} the limit"
