"""What it takes to make a report again."""

from __future__ import annotations

from collections.abc import Mapping

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import Report
from fourfold.version import __version__
from fourfold.views.document import Beside, Section, TextTable, short
from fourfold.views.schema import given
from fourfold.wording import numbers

MOST_LISTED = 20


def record_section(report: Report) -> Section:
    methods = _methods(report)
    entries = {
        "data": "values in memory",
        **given(report.provenance),
        "rows": numbers.count(report.whole.rows),
    }
    for key in ("positive", "threshold"):
        found = {name: getattr(model.details, key, None) for name, model in report.whole.models.items()}
        if by_model := {name: value for name, value in found.items() if value is not None}:
            entries[key] = by_model if len(set(by_model.values())) > 1 else next(iter(by_model.values()))
    entries |= {} if methods else {"interval": "none"}
    entries |= {**report.settings, "level": report.level, "version": f"fourfold {__version__}"}
    parts = {
        "Input and options": [[key, _listed(value)] for key, value in entries.items()],
        "How the intervals were made": [[method, ", ".join(names)] for method, names in methods.items()],
    }
    sections = [
        Section(title, [TextTable(["", ""], rows, "ll", "pairs")]) for title, rows in parts.items() if rows
    ]
    return Section("Record", [Beside(sections)], "Record")


def pairs_table(entries: Mapping[str, object]) -> TextTable:
    return TextTable(["", ""], [[key, _listed(value)] for key, value in entries.items()], "ll", "pairs")


def _listed(value: object) -> str:
    if isinstance(value, Mapping):
        value = [name if name == entry else f"{name}: {_listed(entry)}" for name, entry in value.items()]
    if not isinstance(value, list | tuple):
        return short(value, 300)
    more = f" and {len(value) - MOST_LISTED:,} more" if len(value) > MOST_LISTED else ""
    return ", ".join(short(entry, 300) for entry in value[:MOST_LISTED]) + more


def _methods(report: Report) -> dict[str, dict[str, None]]:
    """The metrics whose intervals each method made."""
    users: dict[str, dict[str, None]] = {}
    groups: list[tuple[str, Mapping[str, Estimate | Difference]]] = [
        *(("", model.estimates) for model in report.whole.models.values()),
        *((" (difference)", each) for each in report.whole.differences.values()),
    ]
    for suffix, group in groups:
        for name, found in group.items():
            if found.method:
                users.setdefault(found.method + suffix, {})[short(name)] = None
    return users
