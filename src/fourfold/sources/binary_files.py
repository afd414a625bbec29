"""Scans the formats that are not text: DuckDB and SQLite files, opened only for reading, workbooks and Parquet."""

from __future__ import annotations

import base64
import json
import re
import sqlite3
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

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
from fourfold.sources.engine import Engine, StoredFile, literal, quoted, refusal_sql
from fourfold.sources.scan import Field, Scan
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


# Parquet, whose columns keep their stored types


_ZONED = "TIMESTAMP WITH TIME ZONE"
# A zone's name as Arrow's schema holds it: after its length, and before a zero.
_ARROW_ZONE = re.compile(
    rb"\0\0\0((?:Africa|America|Antarctica|Asia|Atlantic|Australia|Brazil|Canada|Etc|Europe|Indian|Pacific|US)"
    rb"/[-+/\w]+|UTC|[CEW]ET|[EMH]ST|[A-Z]ST\d[A-Z]DT|[-+]\d\d:\d\d)(?=\0)"
)
# pandas stores a period as its number since 1970. By frequency: SQL for its start, and the format that pandas prints.
_PERIODS = {
    "(Y|A)-DEC": ("to_years({})", "%Y"),
    "Q-DEC": ("to_months(3 * {})", "%Y-Q"),
    "M": ("to_months({})", "%Y-%m"),
    "W-SUN": ("to_days(7 * {} - 10)", "%Y-%m-%d"),
    "D": ("to_days({})", "%Y-%m-%d"),
    "h|H": ("to_hours({})", "%Y-%m-%d %H:00"),
}


class _Node(NamedTuple):
    name: str
    children: int | None
    logical_type: str | None
    details: tuple[object, ...]  # all else that its type depends on


def scan_parquet(files: Sequence[StoredFile]) -> list[Scan]:
    """Many at once, since a query costs far more than a file's footer."""
    engine, paths = files[0].engine, f"[{', '.join({file.sql: None for file in files})}]"
    counts = dict(engine.rows(f"SELECT file_name, num_rows FROM parquet_file_metadata({paths})"))
    schemas = defaultdict(list)
    for path, name, children, logical_type, *details in engine.rows(
        f"""SELECT file_name, name, num_children, logical_type, type, type_length, repetition_type,
            converted_type, scale, precision FROM parquet_schema({paths}) ORDER BY column_id"""
    ):
        schemas[path].append(_Node(name, children, logical_type, tuple(details)))
    metadata = defaultdict[str, dict[bytes, bytes]](dict)
    for path, key, value in engine.rows(f"SELECT file_name, key, value FROM parquet_kv_metadata({paths})"):
        metadata[path][key] = value
    fields: dict[tuple[_Node, ...], list[Field]] = {}
    scans = []
    for file in files:
        rows, schema = f"FROM read_parquet({file.sql}, hive_partitioning = false)", tuple(schemas[file.path])
        if schema not in fields:
            fields[schema] = _fields(engine, rows, iter(schema[1:]))
        own = _with_times(file.name, fields[schema], metadata[file.path])
        scans.append(Scan(file, own, rows, rows_at_most=counts[file.path], path=file.sql, is_parquet=True))
    return scans


def _fields(engine: Engine, rows: str, nodes: Iterator[_Node]) -> list[Field]:
    # DuckDB renames columns that differ only by case and widens float16, so the file's own schema tells those.
    fields = []
    for (alias, kind, *_), node in zip(engine.rows(f"DESCRIBE {rows}"), nodes, strict=False):
        is_half = {leaf.logical_type for leaf in _leaves(node, nodes)} == {"Float16Type()"}
        fields.append(Field(node.name, quoted(alias), kind, is_half))
    return fields


def _with_times(file: str, fields: list[Field], metadata: dict[bytes, bytes]) -> list[Field]:
    """Parquet has no time zones and no periods. Writers note them beside the schema, where DuckDB does not look."""
    of_pandas, zones = dict[str, Any](), list[bytes]()
    with suppress(KeyError, TypeError, ValueError):
        if re.search(rb"period\[|timezone", metadata[b"pandas"]):
            of_pandas = {
                column["field_name"]: column for column in json.loads(metadata[b"pandas"])["columns"]
            }
    with suppress(KeyError, ValueError):
        if any(field.type == _ZONED for field in fields):
            zones = _ARROW_ZONE.findall(base64.b64decode(metadata[b"ARROW:schema"]))

    def as_written(field: Field) -> Field:
        noted, where = of_pandas.get(field.name, {}), f"Column {shown(field.name)} of {file}"
        if field.type == "BIGINT" and (kind := noted.get("numpy_type", "")).startswith("period["):
            return Field(field.name, _period_sql(field.sql, kind[7:-1], where))
        zone = (noted.get("metadata") or {}).get("timezone")
        own = {zone} if zone else {*map(bytes.decode, zones)}
        if field.type != _ZONED or own <= {"UTC"}:
            return field
        if len(own) > 1:
            fix = "Save the times as text, or pass the table as a frame."
            return Field(
                field.name, refusal_sql(f"{where} is in one of the zones {listed(sorted(own))}. {fix}")
            )
        return Field(field.name, _clock_sql(field.sql, min(own)))

    return [*map(as_written, fields)] if of_pandas or zones else [*fields]


def _clock_sql(moment: str, zone: str) -> str:
    """A time as its own clock showed it, with its offset, since a clock shows one hour twice each autumn."""
    clock = f"timezone({literal('GMT' * (zone[0] in '+-') + zone)}, {moment})"
    minutes = f"date_diff('minute', timezone('UTC', {moment}), {clock})"
    offset = f"printf('%s%02d:%02d', if({minutes} < 0, '-', '+'), abs({minutes}) // 60, abs({minutes}) % 60)"
    return f"({clock}::VARCHAR || {offset})"


def _period_sql(number: str, frequency: str, where: str) -> str:
    for pattern, (span, format) in _PERIODS.items():
        if re.fullmatch(pattern, frequency):
            start = f"(TIMESTAMP '1970-01-01' + {span.format(f'{number}::INTEGER')})"
            return f"(strftime({start}, '{format}'){f' || quarter({start})' * format.endswith('Q')})"
    return refusal_sql(
        f"{where} has periods of the kind {shown(frequency)}. Save them with .dt.to_timestamp()."
    )


def _leaves(node: _Node, following: Iterator[_Node]) -> Iterator[_Node]:
    """The schema lists its tree depth first."""
    if not node.children:
        yield node
    for _ in range(node.children or 0):
        yield from _leaves(next(following), following)


def write_parquet(path: Path, columns: Mapping[str, list[object]]) -> None:
    """DuckDB finds each column's type. One that is empty, or of mixed kinds, is text."""
    items, values = [], []
    for name, cells in columns.items():
        is_text = len({float if type(cell) is int else type(cell) for cell in cells if cell is not None}) != 1
        items.append(f"unnest(?{'::VARCHAR[]' * is_text}) AS {quoted(name)}")
        values.append([None if cell is None else str(cell) for cell in cells] if is_text else cells)
    with Engine() as engine:
        try:
            engine.connection.execute(
                f"COPY (SELECT {', '.join(items)}) TO {literal(str(path))} (FORMAT parquet)", values
            )
        except duckdb.Error as error:
            raise InputError(f"Cannot write {path}: {str(error).splitlines()[0]}") from None
