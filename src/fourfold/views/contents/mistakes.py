"""What to type to get the rows behind a finding. A report itself holds no rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from fourfold.analysis.report import Report, challengers
from fourfold.errors import on_command_line, option
from fourfold.views.document import Block, Caption, Medium, TextTable, printable


def call_for(owner: str, flags: Mapping[str, object], **arguments: object) -> str:
    """`owner.mistakes(arguments)`, or the flags that do the same."""
    if on_command_line.get():
        given = {"rows": "wrong.csv", **flags, **arguments}
        return " ".join(option(f"wrong_{name}", str(value)) for name, value in given.items())
    return f"{owner}.mistakes({', '.join(option(*each) for each in arguments.items())})"


def way_to_rows(report: Report, medium: Medium, calls: Iterable[tuple[str, str]]) -> list[Block]:
    """Each call comes with the name of its finding."""
    can_list = report.wrong is not None and report.wrong.keys() == report.whole.models.keys()
    if not (medium.is_page and can_list and (rows := [[*map(printable, each)] for each in calls])):
        return []
    which = "the rows that only the challenger has wrong" if challengers(report) else "the wrong rows"
    key = f"To list {which}, {'add this to the command' if on_command_line.get() else 'call this in Python'}:"
    return [Caption(key), TextTable(["", ""], rows, "ll", "calls")]
