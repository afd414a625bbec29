"""One or more files as a table. Their columns line up by name, whatever their order or format."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Sequence
from pathlib import PurePath
from urllib.parse import unquote

from fourfold.errors import InputError, counted, listed
from fourfold.inputs.column import Column
from fourfold.sources.engine import Engine, MalformedError, Result, literal
from fourfold.sources.expressions import select, text_sql
from fourfold.sources.formats import scan_file
from fourfold.sources.levels import same_kind, stacked
from fourfold.sources.loading import load
from fourfold.sources.names import find, loose
from fourfold.sources.scan import Field, Scan
from fourfold.sources.stored import display_name, expand
from fourfold.sources.table import Request, Table


class Files(Table):
    def __init__(self, engine: Engine, given: list[str], encoding: str | None) -> None:
        super().__init__([], [display_name(path) for path in given], from_file=True)
        self.engine = engine
        self.scans: list[Scan] = []
        seen, empty = set(), []
        for pattern in given:
            for path in expand(pattern):
                name = display_name(path)
                if (real := os.path.realpath(path)) in seen:
                    self.add_notes([f"{name} was named more than once, and read once."])
                    continue
                seen.add(real)
                with engine.reading(name):
                    scan = scan_file(engine, path, encoding)
                if scan.fields:
                    self._add(_with_partitions(scan, pattern, path))
                else:
                    empty.append(name)
        if not self.scans:
            raise InputError(f"{self.name} is empty.")
        if empty:
            self.add_notes([f"There is nothing in {listed(empty)}."])

    def _add(self, scan: Scan) -> None:
        known = {*map(loose, self.columns)}
        self.columns += [column for column in scan.columns if loose(column) not in known]
        self.scans.append(scan)
        self.add_notes(scan.notes)

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        positions = [[find(r.column, scan.columns, scan.name) for r in requests] for scan in self.scans]
        parts = []
        for index, found in enumerate(positions):
            parts.append(self._load(index, found, requests))
            if len(self.scans) > 1:
                with self.engine.reading(counted(len(self.scans), "file")):
                    self.engine.report((index + 1) / len(self.scans))
        parts = [part for part in parts if len(part[0].values)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        columns = []
        for request in requests:
            # Popping frees each piece once it is copied.
            pieces = [part.pop(0) for part in parts]
            if len({piece.values.shape[1:] for piece in pieces}) > 1:
                raise InputError(f"The files differ in how many scores {pieces[0].name} has in a row.")
            columns.append(stacked(pieces if request.role == "number" else same_kind(pieces)))
        return columns

    def _load(self, index: int, positions: list[int], requests: Sequence[Request]) -> list[Column]:
        fields = self.scans[index].fields
        wanted = [(fields[at], request.role) for at, request in zip(positions, requests, strict=True)]
        return self.query(index, lambda scan: load(self.engine, scan, wanted))

    def query(self, index: int, read: Callable[[Scan], Result]) -> Result:
        """Read one file, from a regular copy if DuckDB cannot parse it as it is."""
        scan = self.scans[index]
        try:
            with self.engine.reading(scan.name):
                return read(scan)
        except MalformedError:
            if scan.repair is None:
                raise
        with self.engine.reading(scan.name):
            self.scans[index] = scan.repair()._replace(fields=scan.fields, rows_at_most=scan.rows_at_most)
        return self.query(index, read)

    def opening(self, rows: int) -> Table:
        first, scan = copy.copy(self), self.scans[0]
        if sum(each.rows_at_most for each in self.scans) > rows:
            first.scans = [scan._replace(rows=f"FROM (SELECT * {scan.rows} LIMIT {rows})", repair=None)]
        return first

    def width(self, columns: Sequence[str]) -> int:
        """How many numbers these columns hold in the first row, where a list counts as its items."""

        def measure(scan: Scan) -> int:
            texts = [text_sql(scan.fields[find(column, scan.columns, scan.name)]) for column in columns]
            rows = self.engine.rows(f"{select(scan, texts)} LIMIT 1")
            cells = [cell or "" for row in rows for cell in row]
            return len(columns) + sum(cell.count(",") for cell in cells if cell.lstrip().startswith("["))

        return self.query(0, measure) if columns else 0


def _with_partitions(scan: Scan, pattern: str, path: str) -> Scan:
    """Add the columns that Spark and Hive keep in folder names, such as day=7, below a folder or pattern."""
    typed, known = PurePath(pattern).parts, {*map(loose, scan.columns)}
    fields = list(scan.fields)
    for folder in PurePath(path).parent.parts:
        name, is_partition, value = unquote(display_name(folder)).partition("=")
        if is_partition and folder not in typed and loose(name) not in known:
            sql = "NULL" if value == "__HIVE_DEFAULT_PARTITION__" else literal(value)
            fields.append(Field(name, f"({sql})::VARCHAR"))
    return scan._replace(fields=fields)
