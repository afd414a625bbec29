"""Scans one sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

from fourfold.errors import InputError, listed, shown
from fourfold.sources.delimited import scan_rows
from fourfold.sources.engine import Engine
from fourfold.sources.layout import HEAD_LINES, Layout, Row, header_row, refuse_total
from fourfold.sources.levels import as_text
from fourfold.sources.names import usual_role
from fourfold.sources.scan import Scan
from fourfold.sources.stored import StoredFile


def scan_workbook(engine: Engine, file: StoredFile) -> Scan:
    """Of the visible sheets, the first with a usual column name, or else the first with a table."""
    sheets = {name: _layout(rows) for name, rows in _sheets(file).items() if any(map(any, rows))}
    if not sheets:
        return Scan(file.name, [], "")

    def promise(name: str) -> tuple[bool, bool]:
        header = sheets[name].header
        return sum(map(bool, header)) > 1, any(map(usual_role, header))

    chosen = max(sheets, key=promise)
    layout = sheets[chosen]
    refuse_total(file.name, layout, next(filter(any, reversed(layout.below)), []))
    scan = scan_rows(engine, file.name, layout, layout.below)
    if others := [name for name in sheets if name != chosen]:
        return scan._replace(
            notes=(f"Read the sheet {shown(chosen)} of {file.name}, not {listed(others)}.", *scan.notes)
        )
    return scan


def _layout(rows: list[Row]) -> Layout:
    at = header_row(rows[:HEAD_LINES])
    return Layout(",", '"', rows[:at], rows[at], rows[at + 1 :])


def _sheets(file: StoredFile) -> dict[str, list[Row]]:
    try:
        import python_calamine as calamine
    except ImportError:
        raise InputError(
            f"Reading the workbook {file.name} needs an extra. Install it with: pip install 'fourfold[excel]'"
        ) from None
    try:
        with open(file.path, "rb") as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        return {
            name: [
                [as_text(cell).strip() for cell in row] for row in book.get_sheet_by_name(name).to_python()
            ]
            for name in visible
        }
    except calamine.CalamineError:
        raise InputError(
            f"{file.name} is a zip archive, or a workbook that is damaged or has a password. "
            "Unpack it, or save it again as xlsx or CSV."
        ) from None
