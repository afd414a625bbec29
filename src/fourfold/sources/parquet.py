"""Scans and writes Parquet, whose columns keep their stored types."""

from __future__ import annotations

import base64
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from fourfold.errors import InputError, listed, shown
from fourfold.sources.engine import Engine, literal, quoted, refusal_sql
from fourfold.sources.scan import Field, Scan
from fourfold.sources.stored import StoredFile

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
