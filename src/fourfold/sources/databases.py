"""Scans one table or view of a DuckDB or SQLite file, which is only ever opened for reading."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

import duckdb

from fourfold.errors import InputError, shown
from fourfold.inputs.column import as_text
from fourfold.sources.delimited import scan_rows
from fourfold.sources.engine import Engine, literal, quoted
from fourfold.sources.layout import TextLayout
from fourfold.sources.names import fitting_table, named_table
from fourfold.sources.scan import Field, Scan
from fourfold.sources.source import FileSource
from fourfold.sources.stored import StoredFile


def scan_duckdb(engine: Engine, file: StoredFile, source: FileSource) -> Scan:
    # A file can be attached only once, though both tables of a join may be in it.
    database = f"file_{file.path.encode().hex()}"
    try:
        engine.execute(f"ATTACH IF NOT EXISTS {literal(file.path)} AS {database} (TYPE duckdb, READ_ONLY)")
    except duckdb.Error as error:
        if not re.search(r"\block|already (open|attached)", str(error)):
            raise
        raise InputError(
            f"{file.name} is open for writing. Close it or, in the program that has it open, pass "
            "connection.table(name) as data=."
        ) from None
    found = engine.rows(
        f"""SELECT table_schema, table_name, any_value(table_type), list(column_name)
        FROM information_schema.tables JOIN information_schema.columns USING (table_catalog, table_schema, table_name)
        WHERE table_catalog = '{database}' GROUP BY ALL ORDER BY ALL"""
    )
    tables = {
        f"{schema}.{name}".removeprefix("main."): (schema, name, *rest) for schema, name, *rest in found
    }
    chosen, notes = _chosen(file, {name: table[-1] for name, table in tables.items()}, source)
    schema, name, kind, _ = tables[chosen]
    table = f"{database}.{quoted(schema)}.{quoted(name)}"
    if kind == "VIEW":
        # Its rows could come in another order in each pass.
        view, table = table, engine.new_name("view")
        try:
            engine.execute(f"CREATE TEMP TABLE {table} AS FROM {view}")
        except (duckdb.ProgrammingError, duckdb.IOException) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"The view {shown(chosen)} of {file.name} cannot be read: {cause}") from None
    fields = [Field(name, quoted(name), kind) for name, kind, *_ in engine.rows(f"DESCRIBE {table}")]
    ((rows,),) = engine.rows(f"SELECT count(*) FROM {table}")
    return Scan(f"{file.name} ({chosen})", fields, f"FROM {table}", notes, rows_at_most=rows)


def scan_sqlite(engine: Engine, file: StoredFile, source: FileSource) -> Scan:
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
            chosen, notes = _chosen(file, headers, source)
            cells = database.execute(f"SELECT * FROM {quoted(chosen)}")
            rows = (["" if cell is None else as_text(cell) for cell in row] for row in cells)
            layout = TextLayout(",", '"', [], headers[chosen], [], has_header=False, keeps_empty_rows=True)
            scan = scan_rows(engine, f"{file.name} ({chosen})", layout, rows)
    except sqlite3.Error as error:
        raise InputError(f"{file.name} cannot be read as an SQLite database: {error}.") from None
    ((count,),) = engine.rows(f"SELECT count(*) {scan.rows}")
    return scan._replace(notes=notes, rows_at_most=count)


def _chosen(
    file: StoredFile, headers: Mapping[str, Sequence[str]], source: FileSource
) -> tuple[str, tuple[str, ...]]:
    """The table to read, and a note that says so."""
    if not headers:
        raise InputError(f"{file.name} has no tables.")
    if source.table is not None:
        return named_table(file.name, "table", headers, source.table), ()
    return fitting_table(file.name, "table", headers, source.named)
