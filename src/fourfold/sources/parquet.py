"""Scans Parquet files. Their columns keep their stored types."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fourfold.sources.engine import Engine, quoted
from fourfold.sources.scan import Field, Scan
from fourfold.sources.stored import StoredFile


class _Node(NamedTuple):
    name: str
    children: int | None
    logical_type: str | None
    details: tuple[object, ...]  # all else that its type depends on


def scan_parquet(engine: Engine, files: Sequence[StoredFile]) -> list[Scan]:
    """Many at once, since a query costs far more than a file's footer."""
    paths = f"[{', '.join({file.sql: None for file in files})}]"
    counts = dict(engine.rows(f"SELECT file_name, num_rows FROM parquet_file_metadata({paths})"))
    schemas = defaultdict(list)
    for path, name, children, logical_type, *details in engine.rows(
        f"""SELECT file_name, name, num_children, logical_type, type, type_length, repetition_type,
            converted_type, scale, precision FROM parquet_schema({paths}) ORDER BY column_id"""
    ):
        schemas[path].append(_Node(name, children, logical_type, tuple(details)))
    fields: dict[tuple[_Node, ...], list[Field]] = {}
    scans = []
    for file in files:
        rows, schema = f"FROM read_parquet({file.sql}, hive_partitioning = false)", tuple(schemas[file.path])
        if schema not in fields:
            fields[schema] = _fields(engine, rows, iter(schema[1:]))
        scan = Scan(file.name, [*fields[schema]], rows, rows_at_most=counts[file.path])
        scans.append(scan._replace(path=file.sql, is_parquet=True))
    return scans


def _fields(engine: Engine, rows: str, nodes: Iterator[_Node]) -> list[Field]:
    # DuckDB renames columns that differ only by case and widens float16, so the file's own schema tells those.
    fields = []
    for (alias, kind, *_), node in zip(engine.rows(f"DESCRIBE {rows}"), nodes, strict=False):
        is_half = {leaf.logical_type for leaf in _leaves(node, nodes)} == {"Float16Type()"}
        fields.append(Field(node.name, quoted(alias), kind, is_half))
    return fields


def _leaves(node: _Node, following: Iterator[_Node]) -> Iterator[_Node]:
    """The schema lists its tree depth first."""
    if not node.children:
        yield node
    for _ in range(node.children or 0):
        yield from _leaves(next(following), following)
