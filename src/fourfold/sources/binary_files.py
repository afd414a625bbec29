"""Scans DuckDB and SQLite files, opened only for reading, and workbooks."""

from __future__ import annotations

import re
import sqlite3
import zipfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.column import as_text
from fourfold.sources.delimited import (
    HEAD_LINES,
    Row,
    TextLayout,
    extent,
    header_row,
    refuse_row_as_header,
    refuse_total,
    scan_cells,
    with_names,
)
from fourfold.sources.engine import literal, quoted
from fourfold.sources.scan import Field, Scan
from fourfold.sources.stored import StoredFile
from fourfold.sources.table import loose, usual_role

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

# Stands for every error value. As an empty cell, a row of them would be skipped.
_ERROR = "#N/A"


def _named(file: StoredFile, kind: str, names: Collection[str], wanted: str) -> str:
    """The sheet or table with this name, or else with this name apart from case and spaces."""
    known = {loose(name): name for name in names} | {name: name for name in names}
    if (found := known.get(wanted) or known.get(loose(wanted))) is None:
        raise InputError(f"{file.name} has no {kind} {shown(wanted)}. It has {listed(names, 40)}.")
    return found


def _fitting(
    file: StoredFile, kind: str, headers: Mapping[str, Sequence[str]]
) -> tuple[str, tuple[str, ...]]:
    """The one sheet or table with the most of the named columns, or else with usual names, and a note on that."""
    wanted = {*map(loose, file.source.named)}

    def fit(header: Sequence[str]) -> tuple[int, ...]:
        roles = {*map(usual_role, header)} - {None}
        found = len(wanted & {*map(loose, header)})
        usual = ("y_true" in roles) + bool(roles - {"y_true"})
        # Once the truth and an answer are named, the other columns' names are beside the point.
        return found, usual if len(wanted) < 2 or not found else 0, sum(map(bool, header)) > 1

    best = max(map(fit, headers.values()))
    chosen, *rivals = (name for name, header in headers.items() if fit(header) == best)
    if rivals:
        raise InputError(
            f"{file.name} has several {kind}s that could be meant: {listed([chosen, *rivals], 40)}. "
            f"Say which, such as {option(kind, rivals[-1])}."
        )
    others = [name for name in headers if name != chosen]
    return chosen, (f"Read the {kind} {shown(chosen)} of {file.name}, not {listed(others)}.",) * bool(others)


def _chosen(file: StoredFile, headers: Mapping[str, Sequence[str]]) -> tuple[str, tuple[str, ...]]:
    """The table to read, and a note that says so."""
    if not headers:
        raise InputError(f"{file.name} has no tables.")
    if file.source.table is not None:
        return _named(file, "table", headers, file.source.table), ()
    return _fitting(file, "table", headers)


def scan_duckdb(file: StoredFile) -> Scan:
    # A file can be attached only once, though both tables of a join may be in it.
    database = f"file_{file.path.encode().hex()}"
    try:
        file.engine.rows(f"ATTACH IF NOT EXISTS {literal(file.path)} AS {database} (TYPE duckdb, READ_ONLY)")
    except duckdb.Error as error:
        if not re.search(r"\block|already (open|attached)", str(error)):
            raise
        raise InputError(
            f"{file.name} is open for writing. Close it or, in the program that has it open, pass "
            "connection.table(name) as data=."
        ) from None
    found = file.engine.rows(
        f"""SELECT table_schema, table_name, any_value(table_type), list(column_name)
        FROM information_schema.tables JOIN information_schema.columns USING (table_catalog, table_schema, table_name)
        WHERE table_catalog = '{database}' GROUP BY ALL ORDER BY ALL"""
    )
    tables = {
        f"{schema}.{name}".removeprefix("main."): (schema, name, *rest) for schema, name, *rest in found
    }
    chosen, notes = _chosen(file, {name: table[-1] for name, table in tables.items()})
    schema, name, kind, _ = tables[chosen]
    table = f"{database}.{quoted(schema)}.{quoted(name)}"
    if kind == "VIEW":
        # Its rows could come in another order in each pass.
        view, table = table, file.engine.new_name("view")
        try:
            file.engine.rows(f"CREATE TEMP TABLE {table} AS FROM {view}")
        except (duckdb.ProgrammingError, duckdb.IOException) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"The view {shown(chosen)} of {file.name} cannot be read: {cause}") from None
    fields = [Field(name, quoted(name), kind) for name, kind, *_ in file.engine.rows(f"DESCRIBE {table}")]
    scan = Scan(file._replace(name=f"{file.name} ({chosen})"), fields, f"FROM {table}", notes)
    return replace(scan, rows_at_most=scan.count())


def scan_sqlite(file: StoredFile) -> Scan:
    """Through a copy as text, since any of its columns can hold values of any type."""
    try:
        with closing(sqlite3.connect(f"{Path(file.path).as_uri()}?mode=ro", uri=True)) as database:
            headers = {}
            listing = (
                "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
            )
            for (name,) in database.execute(listing).fetchall():
                with suppress(sqlite3.OperationalError):  # it needs an extension, or a table that is gone
                    headers[name] = [
                        c[0] for c in database.execute(f"SELECT * FROM {quoted(name)}").description
                    ]
            chosen, notes = _chosen(file, headers)
            cells = database.execute(f"SELECT * FROM {quoted(chosen)}")
            rows = (["" if cell is None else as_text(cell) for cell in row] for row in cells)
            layout = TextLayout(",", '"', [], headers[chosen], [], has_header=False, keeps_empty_rows=True)
            scan = scan_cells(file._replace(name=f"{file.name} ({chosen})"), layout, rows)
    except sqlite3.Error as error:
        raise InputError(f"{file.name} cannot be read as an SQLite database: {error}.") from None
    return replace(scan, notes=notes, rows_at_most=scan.count())


def scan_workbook(file: StoredFile) -> Scan:
    """The sheet asked for, or the one visible sheet that looks like the table."""
    sheets = {name: _layout(rows) for name, rows in _sheets(file).items() if any(map(any, rows))}
    if not sheets:
        return Scan(file, [], "")
    headers = {name: sheet.header if sheet.below else [] for name, sheet in sheets.items()}
    if file.source.columns:  # a sheet then fits by its width alone
        headers = {
            name: [*file.source.columns] * (extent(row) == len(file.source.columns))
            for name, row in headers.items()
        }
    chosen, notes = _fitting(file, "sheet", headers)
    layout = sheets[chosen]
    if file.source.columns:
        layout = with_names(file.name, layout, file.source.columns)
    else:
        refuse_row_as_header(file.name, layout)
    refuse_total(file.name, layout, next(filter(any, reversed(layout.below)), []))
    scan = scan_cells(file, layout, layout.below)
    fields = [field._replace(sql=f"nullif({field.sql}, '{_ERROR}')") for field in scan.fields]
    return replace(scan, fields=fields, notes=(*notes, *scan.notes))


def _layout(rows: list[Row]) -> TextLayout:
    first = next(at for at, row in enumerate(rows) if any(row))
    at = first + header_row(rows[first : first + HEAD_LINES])
    return TextLayout(",", '"', rows[:at], rows[at], rows[at + 1 :])


def _sheets(file: StoredFile) -> dict[str, list[Row]]:
    try:
        import python_calamine as calamine
    except ImportError:
        raise InputError(
            f'Reading the workbook {file.name} needs an extra. Install it with: pip install "fourfold[excel]"'
        ) from None
    try:
        with open(file.path, "rb") as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        names = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        if (wanted := file.source.sheet) is not None:
            names = [_named(file, "sheet", book.sheet_names, wanted)]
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
