"""Scans a Parquet file. Its columns keep their stored types."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from fourfold.sources.engine import Engine
from fourfold.sources.scan import Field, Scan
from fourfold.sources.stored import StoredFile


class _Node(NamedTuple):
    name: str
    children: int | None
    logical_type: str | None


def scan_parquet(engine: Engine, file: StoredFile) -> Scan:
    rows = f"FROM read_parquet({file.sql}, hive_partitioning = false)"
    schema = engine.rows(f"SELECT name, num_children, logical_type FROM parquet_schema({file.sql})")
    nodes = (_Node(*row) for row in schema[1:])
    # DuckDB renames columns that differ only by case and widens float16, so the file's own schema tells those.
    fields = []
    for (alias, kind, *_), node in zip(engine.rows(f"DESCRIBE {rows}"), nodes, strict=False):
        is_half = {leaf.logical_type for leaf in _leaves(node, nodes)} == {"Float16Type()"}
        fields.append(Field(node.name, '"' + alias.replace('"', '""') + '"', kind, is_half))
    ((count,),) = engine.rows(f"SELECT num_rows FROM parquet_file_metadata({file.sql})")
    return Scan(file.name, fields, rows, rows_at_most=count, parquet=file.sql)


def _leaves(node: _Node, following: Iterator[_Node]) -> Iterator[_Node]:
    """The schema lists its tree depth first."""
    if not node.children:
        yield node
    for _ in range(node.children or 0):
        yield from _leaves(next(following), following)
