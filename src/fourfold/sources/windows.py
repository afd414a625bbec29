"""Reads files a run of rows at a time, for tables that do not fit in memory."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from fourfold.inputs.column import Column
from fourfold.sources.engine import literal
from fourfold.sources.files import Files
from fourfold.sources.labels import as_list
from fourfold.sources.loading import Wanted, load
from fourfold.sources.number_text import are_lists
from fourfold.sources.scan import Scan
from fourfold.sources.table import Request

# DuckDB's own numbering of a Parquet file's rows. A filter on it skips whole row groups.
ROW_NUMBER = "file_row_number"
# Each window decodes its row group from the start, so a far larger group is cheaper to copy.
_MOST_WINDOWS_IN_GROUP = 16
_FEW_TEXTS = 16  # so few take no room to speak of, however many rows have them
_STRING_BYTES = 60  # what Python needs for a string, besides its characters


class Seekable(NamedTuple):
    """The wanted columns of one file, in a form that can be read from any row."""

    scan: Scan
    wanted: list[Wanted]
    rows: int

    @property
    def has_text_keys(self) -> bool:
        return any(each.role == "key" and not each.field.is_number for each in self.wanted)

    def window(self, start: int, size: int) -> list[Column]:
        """Some rows. The file's first rows still decide how numbers are spelled."""
        rows = f"{self.scan.rows} WHERE {ROW_NUMBER} >= {start} AND {ROW_NUMBER} < {start + size}"
        with self.scan.file.reading(quietly=True):
            return load(replace(self.scan, rows=rows, whole=self.scan, first_row=start), self.wanted)

    def texts(self, at: int, most: int) -> list[str]:
        """Up to so many of a wanted column's distinct values."""
        values = f"SELECT DISTINCT v0 FROM ({self.scan.select(self.wanted[at].field.text)}) LIMIT {most}"
        with self.scan.file.reading():
            return [text for (text,) in self.scan.engine.rows(values) if text]


class RowSize(NamedTuple):
    """What a row holds, going by the first rows. A list counts as its items."""

    numbers: int
    others: int
    text_bytes: int = 0  # of labels and keys, where a text that several rows share is counted once
    has_listed_labels: bool = False


def row_size(files: Files, requests: Sequence[Request]) -> RowSize:
    scan = max(files.scans, key=lambda each: each.rows_at_most)  # the largest file stands for all
    wanted = files.wanted(requests)[scan]
    items, text_bytes, listed = Counter(each.role for each in wanted), 0, False
    texts = [each for each in wanted if not each.field.is_number]
    has_lists = any(each.field.type.endswith("]") for each in texts)
    scan = scan.kept.among if scan.kept else scan  # the first that are kept may be far down
    rows = scan.read(Scan.first_texts, [each.field for each in texts], 50 if has_lists else 2000)
    for each, cells in zip(texts, zip(*rows, strict=True), strict=False):
        distinct = [cell for cell in dict.fromkeys(cells) if cell]
        if each.role != "key" and are_lists(distinct):
            most = max(len(re.findall(r"[^\s,\[\]]+", cell)) for cell in distinct)
            items[each.role] += max(0, most - 1)
            if each.role == "label":
                listed |= any(len(as_list(cell) or ()) > 1 for cell in distinct)
        if each.role != "number" and len(distinct) > _FEW_TEXTS:
            text_bytes += sum(len(cell.encode()) + _STRING_BYTES for cell in distinct) // len(cells)
    return RowSize(items["number"], items["label"] + items["key"], text_bytes, listed)


def has_more_rows(files: Files, limit: int) -> bool:
    """Whether the files hold more rows than this. Their sizes usually tell, and save a pass."""
    if sum(scan.rows_at_most for scan in files.scans) <= limit:
        return False

    def count(scan: Scan) -> float:
        return scan.rows_at_most if scan.is_parquet else scan.first(limit + 1).count()

    return any(rows > limit for rows in accumulate(scan.read(count) for scan in files.scans))


def seekable(files: Files, requests: Sequence[Request], window_rows: int) -> list[Seekable]:
    files.engine.rows("SET parquet_metadata_cache = true")
    return [scan.read(_seekable, wanted, window_rows) for scan, wanted in files.wanted(requests).items()]


def _seekable(scan: Scan, wanted: list[Wanted], window_rows: int) -> Seekable:
    if scan.is_parquet and not scan.kept and ROW_NUMBER not in map(str.lower, scan.columns):
        ((groups,),) = scan.engine.rows(f"SELECT num_row_groups FROM parquet_file_metadata({scan.path})")
        if scan.rows_at_most <= groups * window_rows * _MOST_WINDOWS_IN_GROUP:
            return Seekable(scan, wanted, int(scan.rows_at_most))
    path = literal(scan.engine.scratch_file())
    layout = f"FORMAT parquet, ROW_GROUP_SIZE {max(2048, window_rows // 8)}"
    columns = ", ".join(f"{each.field.sql} AS c{at}" for at, each in enumerate(wanted))
    ((rows,),) = scan.engine.rows(f"COPY (SELECT {columns} {scan.rows}) TO {path} ({layout})")
    wanted = [each._replace(field=each.field._replace(sql=f"c{at}")) for at, each in enumerate(wanted)]
    copy = f"FROM read_parquet({path}, hive_partitioning = false)"
    # What becomes of the original no longer matters.
    return Seekable(replace(scan, file=scan.file._replace(version=None), rows=copy), wanted, rows)
