"""Reads many small files in one query, which costs far less than a query for each.

This is only a shortcut. Whatever goes wrong, the files are then read one by one, and that names the cause.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

import numpy as np

from fourfold.errors import InputError, counted
from fourfold.inputs.column import Column, stacked_places
from fourfold.sources.engine import Engine
from fourfold.sources.loading import UnusualNumbersError, Wanted, load
from fourfold.sources.parquet import scan_parquet
from fourfold.sources.scan import Field, Scan
from fourfold.sources.stored import store

# One irregular file sends no more than this many the slow way.
MOST_FILES = 200
_SMALL_ROWS = 200_000
# DuckDB's own numbering of the files in a list
_FILE_NUMBER = Wanted(Field("file_index", "file_index::INTEGER", "INTEGER"), "key", np.dtype(float))


def parquet_scans(engine: Engine, paths: Sequence[str]) -> dict[str, Scan]:
    """Of the files that are named as Parquet, by path."""
    named, scans = [path for path in paths if path.endswith(".parquet")], dict[str, Scan]()
    for start in range(0, len(named) - 1, MOST_FILES):
        some = named[start : start + MOST_FILES]
        with suppress(InputError), engine.reading(counted(len(some), "file"), quietly=True):
            scans.update(zip(some, scan_parquet(engine, [store(engine, path) for path in some]), strict=True))
    return scans


def alike(scans: Sequence[Scan], wanted: Sequence[Sequence[Wanted]]) -> Iterator[list[int]]:
    """The positions of the scans, in runs that differ only in their paths."""

    def reading(index: int) -> object:
        scan = scans[index]
        hides_number = _FILE_NUMBER.field.name in map(str.lower, scan.columns)
        if not scan.path or scan.rows_at_most > _SMALL_ROWS or hides_number:
            return index
        columns = [(field.name, field.type) for field in scan.fields]
        return scan.rows.replace(scan.path, "", 1), scan.decimal_mark, columns, wanted[index]

    for _, group in groupby(range(len(scans)), reading):
        run = list(group)
        yield from (run[start : start + MOST_FILES] for start in range(0, len(run), MOST_FILES))


def load_together(engine: Engine, scans: Sequence[Scan], wanted: Sequence[Wanted]) -> list[Column] | None:
    """The columns of a run of scans, or None if each must be read alone."""
    first, paths = scans[0], ", ".join(scan.path for scan in scans)
    together = first._replace(rows=first.rows.replace(first.path, f"[{paths}]", 1))
    try:
        with engine.reading(counted(len(scans), "file"), quietly=True):
            # What 1,234 means is for each file's own rows to show.
            *columns, files = load(engine, together, [*wanted, _FILE_NUMBER], one_spelling=True)
    except (InputError, UnusualNumbersError):
        return None
    place = stacked_places([scan.place for scan in scans], np.bincount(files.values, minlength=len(scans)))
    return [column._replace(place=place) for column in columns]
