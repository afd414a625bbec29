"""Scans one sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

import re
import zipfile
from typing import TYPE_CHECKING

from fourfold.errors import InputError
from fourfold.inputs.column import as_text
from fourfold.sources.delimited import scan_rows
from fourfold.sources.engine import Engine
from fourfold.sources.layout import (
    HEAD_LINES,
    Row,
    TextLayout,
    extent,
    header_row,
    refuse_row_as_header,
    refuse_total,
    with_names,
)
from fourfold.sources.names import fitting_table, named_table
from fourfold.sources.scan import Scan
from fourfold.sources.source import FileSource
from fourfold.sources.stored import StoredFile

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

# Stands for every error value. As an empty cell, a row of them would be skipped.
_ERROR = "#N/A"


def scan_workbook(engine: Engine, file: StoredFile, source: FileSource) -> Scan:
    """The sheet asked for, or the one visible sheet that looks like the table."""
    sheets = {
        name: _layout(rows) for name, rows in _sheets(file, source.sheet).items() if any(map(any, rows))
    }
    if not sheets:
        return Scan(file.name, [], "")
    headers = {name: sheet.header if sheet.below else [] for name, sheet in sheets.items()}
    if source.columns:  # a sheet then fits by its width alone
        headers = {
            name: [*source.columns] * (extent(row) == len(source.columns)) for name, row in headers.items()
        }
    chosen, notes = fitting_table(file.name, "sheet", headers, source.named)
    layout = sheets[chosen]
    if source.columns:
        layout = with_names(file.name, layout, source.columns)
    else:
        refuse_row_as_header(file.name, layout)
    refuse_total(file.name, layout, next(filter(any, reversed(layout.below)), []))
    scan = scan_rows(engine, file.name, layout, layout.below)
    fields = [field._replace(sql=f"nullif({field.sql}, '{_ERROR}')") for field in scan.fields]
    return scan._replace(fields=fields, notes=(*notes, *scan.notes))


def _layout(rows: list[Row]) -> TextLayout:
    first = next(at for at, row in enumerate(rows) if any(row))
    at = first + header_row(rows[first : first + HEAD_LINES])
    return TextLayout(",", '"', rows[:at], rows[at], rows[at + 1 :])


def _sheets(file: StoredFile, wanted: str | None) -> dict[str, list[Row]]:
    try:
        import python_calamine as calamine
    except ImportError:
        raise InputError(
            f"Reading the workbook {file.name} needs an extra. Install it with: pip install 'fourfold[excel]'"
        ) from None
    try:
        with open(file.path, "rb") as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        names = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        if wanted is not None:
            names = [named_table(file.name, "sheet", book.sheet_names, wanted)]
        return {name: _rows(file, book, name) for name in names}
    except calamine.CalamineError:
        raise InputError(
            f"{file.name} is a zip archive, or a workbook that is damaged or has a password. "
            "Unpack it, or save it again as xlsx or CSV."
        ) from None


def _rows(file: StoredFile, book: CalamineWorkbook, name: str) -> list[Row]:
    """A sheet's cells in use. One that is merged down a column stands in each row that has other values."""
    from python_calamine import CellError, MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), None
    rows = [
        [_ERROR if isinstance(cell, CellError) else as_text(cell).strip() for cell in row]
        for row in sheet.to_python(preserve_errors=True)
    ]
    if merged is None and any(map(any, rows)):
        _refuse_merged_rows(file, _layout(rows))
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in merged or ():
        if first >= top and 0 <= (at := column - left) < sheet.width:
            for row in filter(any, rows[first - top + 1 : last - top + 1]):
                row[at] = rows[first - top][at]
    return rows


def _refuse_merged_rows(file: StoredFile, sheet: TextLayout) -> None:
    """In an OpenDocument file calamine gives merged cells as empty ones, and cannot say where they are."""
    if any(any(row) and not all(row[: extent(sheet.header)]) for row in sheet.below):
        with zipfile.ZipFile(file.path) as archive:
            if re.search(rb'number-rows-spanned="(?!1")', archive.read("content.xml")):
                raise InputError(f"{file.name} has cells merged across rows. Save it as xlsx.")
