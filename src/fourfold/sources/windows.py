"""Reads files a run of rows at a time, for tables that do not fit in memory."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from fourfold.inputs.column import Column
from fourfold.sources.engine import Engine, literal
from fourfold.sources.expressions import is_number
from fourfold.sources.files import Files
from fourfold.sources.loading import load
from fourfold.sources.names import find
from fourfold.sources.scan import Field, Scan
from fourfold.sources.table import Request, Role

# DuckDB's own numbering of a Parquet file's rows. A filter on it skips whole row groups.
ROW_NUMBER = "file_row_number"
# Each window decodes its row group from the start, so a far larger group is cheaper to copy.
_MOST_WINDOWS_IN_GROUP = 16


class Seekable(NamedTuple):
    """The wanted columns of one file, in a form that can be read from any row."""

    scan: Scan
    wanted: list[tuple[Field, Role]]
    rows: int

    @property
    def has_text_keys(self) -> bool:
        return any(role == "key" and not is_number(field) for field, role in self.wanted)

    def window(self, engine: Engine, start: int, size: int) -> list[Column]:
        """Some rows. The file's first rows still decide how numbers are spelled."""
        rows = f"{self.scan.rows} WHERE {ROW_NUMBER} >= {start} AND {ROW_NUMBER} < {start + size}"
        with engine.reading(self.scan.name, quietly=True):
            return load(engine, self.scan._replace(rows=rows, whole=self.scan, first_row=start), self.wanted)


def has_more_rows(files: Files, limit: int) -> bool:
    """Whether the files hold more rows than this. Their sizes usually tell, and save a pass."""
    if sum(scan.rows_at_most for scan in files.scans) <= limit:
        return False

    def count(scan: Scan) -> int:
        if scan.parquet:
            return int(scan.rows_at_most)
        return files.engine.rows(f"SELECT count(*) FROM (SELECT 1 {scan.rows} LIMIT {limit + 1})")[0][0]

    counts = (files.query(index, count) for index in range(len(files.scans)))
    return any(rows > limit for rows in accumulate(counts))


def seekable(files: Files, requests: Sequence[Request], window_rows: int) -> list[Seekable]:
    files.engine.execute("SET parquet_metadata_cache = true")
    prepare = partial(_seekable, files.engine, requests, window_rows)
    return [files.query(index, prepare) for index in range(len(files.scans))]


def _seekable(engine: Engine, requests: Sequence[Request], window_rows: int, scan: Scan) -> Seekable:
    fields = [scan.fields[find(request.column, scan.columns, scan.name)] for request in requests]
    if not _can_seek(engine, scan, window_rows):
        path = literal(engine.scratch_file())
        columns = ", ".join(f"{field.sql} AS c{at}" for at, field in enumerate(fields))
        layout = f"FORMAT parquet, ROW_GROUP_SIZE {max(2048, window_rows // 8)}"
        ((rows,),) = engine.rows(f"COPY (SELECT {columns} {scan.rows}) TO {path} ({layout})")
        fields = [field._replace(sql=f"c{at}") for at, field in enumerate(fields)]
        scan = scan._replace(rows=f"FROM read_parquet({path}, hive_partitioning = false)", rows_at_most=rows)
    wanted = [(field, request.role) for field, request in zip(fields, requests, strict=True)]
    return Seekable(scan, wanted, int(scan.rows_at_most))


def _can_seek(engine: Engine, scan: Scan, window_rows: int) -> bool:
    if not scan.parquet or ROW_NUMBER in map(str.lower, scan.columns):
        return False
    ((groups,),) = engine.rows(f"SELECT num_row_groups FROM parquet_file_metadata({scan.parquet})")
    return scan.rows_at_most <= groups * window_rows * _MOST_WINDOWS_IN_GROUP
