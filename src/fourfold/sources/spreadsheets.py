"""Scans one sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

import warnings

from fourfold.errors import InputError, counted, listed, shown
from fourfold.sources.delimited import scan_rows
from fourfold.sources.engine import Engine
from fourfold.sources.layout import HEAD_LINES, Row, TextLayout, header_row, refuse_total, with_names
from fourfold.sources.levels import as_text
from fourfold.sources.names import usual_role
from fourfold.sources.scan import Scan
from fourfold.sources.source import FileSource
from fourfold.sources.stored import StoredFile

# Stands in a row of error values, which would otherwise be skipped as empty.
_ERROR = "#ERROR!"


def scan_workbook(engine: Engine, file: StoredFile, source: FileSource) -> Scan:
    """The sheet asked for; or, of the visible ones, the first with a usual column name, or else with a table."""
    try:
        sheets = {name: rows for name, rows in _sheets(file, source.sheet).items() if any(map(any, rows))}
        if not sheets:
            return Scan(file.name, [], "")
        chosen = max(sheets, key=lambda name: _promise(sheets[name]))
        layout = _layout(sheets[chosen])
        layout = with_names(file.name, layout, source.columns) if source.columns else layout
        refuse_total(file.name, layout, next(filter(any, reversed(layout.below)), []))
        top = len(sheets[chosen]) - len(layout.below)
        blank = [at for at, row in enumerate(sheets[chosen]) if at >= top and not any(row)]
        errors = _error_rows(file, chosen) if blank else set()
    except ImportError:
        raise InputError(
            f"Reading the workbook {file.name} needs an extra. Install it with: pip install 'fourfold[excel]'"
        ) from None
    notes = []
    if others := [name for name in sheets if name != chosen]:
        notes.append(f"Read the sheet {shown(chosen)} of {file.name}, not {listed(others)}.")
    if errors is None:
        notes.append(
            f"Skipped {counted(len(blank), 'row')} of {file.name} with only empty cells or errors such as #N/A, "
            f"starting at the sheet's row {blank[0] + 1:,}."
        )
    marked = {*blank} & (errors or set())
    rows = (
        [_ERROR] * len(layout.header) if at in marked else row for at, row in enumerate(layout.below, top)
    )
    scan = scan_rows(engine, file.name, layout, rows)
    fields = [field._replace(sql=f"nullif({field.sql}, '{_ERROR}')") for field in scan.fields]
    return scan._replace(fields=fields, notes=(*notes, *scan.notes))


def _layout(rows: list[Row]) -> TextLayout:
    first = next(at for at, row in enumerate(rows) if any(row))
    at = first + header_row(rows[first : first + HEAD_LINES])
    return TextLayout(",", '"', rows[:at], rows[at], rows[at + 1 :])


def _promise(rows: list[Row]) -> tuple[bool, bool]:
    header = _layout(rows).header
    return sum(map(bool, header)) > 1, any(map(usual_role, header))


def _sheets(file: StoredFile, wanted: str | None) -> dict[str, list[Row]]:
    """Each from the sheet's first row, and its first column that is in use."""
    import python_calamine as calamine

    def rows(sheet: calamine.CalamineSheet) -> list[Row]:
        above = [[""] * sheet.width] * (sheet.start[0] if sheet.start else 0)
        return above + [[as_text(cell).strip() for cell in row] for row in sheet.to_python()]

    try:
        with open(file.path, "rb") as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        names = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        if wanted is not None:
            names = [
                name for name in book.sheet_names if name.strip().casefold() == wanted.strip().casefold()
            ]
            names = [wanted] if wanted in names else names
            if not names:
                raise InputError(
                    f"{file.name} has no sheet {shown(wanted)}. It has {listed(book.sheet_names, 40)}."
                )
        return {name: rows(book.get_sheet_by_name(name)) for name in names}
    except calamine.CalamineError:
        raise InputError(
            f"{file.name} is a zip archive, or a workbook that is damaged or has a password. "
            "Unpack it, or save it again as xlsx or CSV."
        ) from None


def _error_rows(file: StoredFile, sheet: str) -> set[int] | None:
    """calamine gives an error value as an empty cell. openpyxl tells them apart, but reads only xlsx: else None."""
    import openpyxl

    with open(file.path, "rb") as stream, warnings.catch_warnings(action="ignore"):
        try:
            cells = openpyxl.load_workbook(stream, read_only=True, data_only=True)[sheet]
            cells.reset_dimensions()
            return {at for at, row in enumerate(cells.iter_rows()) if any(c.data_type == "e" for c in row)}
        except Exception:  # it has no one error for what it cannot read
            return None
