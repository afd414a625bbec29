"""One or more files as a table. Their columns line up by name, whatever their order or format."""

import copy
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import groupby, product
from pathlib import PurePath
from typing import Self
from urllib.parse import unquote

import numpy as np

from fourfold import progress
from fourfold.arrays import Array
from fourfold.errors import InputError, counted, listed, option, shown
from fourfold.inputs.column import Column, same_kind, stacked, stacked_places
from fourfold.inputs.numbers import same_numbers
from fourfold.sources.engine import Engine, literal
from fourfold.sources.formats import scan_file
from fourfold.sources.loading import Wanted, load
from fourfold.sources.parquet import scan_parquet
from fourfold.sources.scan import Field, Scan, nested_field
from fourfold.sources.source import (
    FileSource,
    copies,
    display_name,
    expand,
    is_bookkeeping,
    refuse_versioned_tables,
)
from fourfold.sources.stored import StoredFile, store, version_of
from fourfold.sources.table import (
    LOOK_ROWS,
    ROW_NUMBER,
    Look,
    Record,
    Request,
    Table,
    cells_of,
    is_varied,
    loose,
    named_as,
)
from fourfold.sources.where import Filter, Where

# Small files are read this many in one query, which costs far less than a query for each. That is only a shortcut:
# whatever goes wrong, they are then read one by one, and that names the cause.
MOST_FILES = 200
_SMALL_ROWS = 200_000
# DuckDB's own numbering of the files in a list
_FILE_NUMBER = Wanted(Field("file_index", "file_index::INTEGER", "INTEGER"), "key", np.dtype(float))


class Files(Table):
    def __init__(self, engine: Engine, sources: list[FileSource], encoding: str | None) -> None:
        super().__init__([], [display_name(path) for s in sources for path in s.paths], from_file=True)
        self.engine, scans = engine, list[Scan]()
        files = self._found(sources)
        known = self._of_parquet(files)
        for file in files:
            with file.reading():
                scans.append(known.get(file) or scan_file(file, encoding))
        choices = {(scan.file.source, scan.chosen_by) for scan in scans}
        for source, (name, kind) in product(sources, {"sheet": "a workbook", "table": "a database"}.items()):
            if getattr(source, name) is not None and (source, name) not in choices:
                raise InputError(f"{option(name)} is for {kind}, and {source.paths[0]} is not one.")
        self.scans = [_with_partitions(scan) for scan in scans if scan.fields]
        if not self.scans:
            raise InputError(f"{self.name} is empty.")
        for scan in self.scans:
            self._add_columns(scan.columns)
            self.add_notes(*scan.notes)
        if empty := [scan.name for scan in scans if not scan.fields]:
            self.add_notes(f"There is nothing in {listed(empty, longest=sys.maxsize)}.")
        self.trec, self.version = self.scans[0].trec, tuple(file.version for file in files)
        self._refuse_copies()
        self._refuse_sides_of_a_join()

    def _found(self, sources: list[FileSource]) -> list[StoredFile]:
        named = [(typed, source) for source in sources for typed in source.paths]
        # A shell expands a pattern into names, without knowing which are data.
        shared = set.intersection(*({*PurePath(typed).parts} for typed, _ in named))
        skipped = [typed for typed, _ in named if is_bookkeeping(typed, shared) and os.path.exists(typed)]
        if skipped:
            names = listed(map(display_name, skipped), longest=sys.maxsize)
            self.add_notes(f"Skipped {names}: not part of the table.")
        files: dict[tuple[str | None, ...], StoredFile] = {}
        for typed, source in (each for each in named if each[0] not in skipped):
            for path in expand(typed):
                file = StoredFile(self.engine, source, typed, path, version_of(path), display_name(path))
                part = os.path.realpath(path), source.sheet, source.table, source.where
                if files.setdefault(part, file) is not file:
                    self.add_notes(f"{file.name} was named more than once, and read once.")
        # One file that is named outright is meant as it is.
        refuse_versioned_tables(f.original for f in files.values() if len(files) > 1 or f.original != f.typed)
        return list(files.values())

    def _of_parquet(self, files: list[StoredFile]) -> dict[StoredFile, Scan]:
        """The scans of the files that are named so, many at a time."""
        named = [f for f in files if f.original.endswith(".parquet") and f.version and not f.source.columns]
        scans: dict[StoredFile, Scan] = {}
        for some in (named[start : start + MOST_FILES] for start in range(0, len(named) - 1, MOST_FILES)):
            with suppress(InputError), self.engine.reading(self.name, quietly=True):
                scans.update(zip(some, scan_parquet([*map(store, some)]), strict=True))
        return scans

    def _add_columns(self, names: list[str]) -> None:
        known = {*map(loose, self.columns)}
        self.columns += [name for name in names if loose(name) not in known]

    def _refuse_copies(self) -> None:
        @cache
        def could_be_chance(scan: Scan) -> bool:
            return not is_varied(scan.read(Scan.first_texts, scan.fields))

        for first, second, is_named_so in copies([scan.file.original for scan in self.scans]):
            if is_named_so or not could_be_chance(self.scans[first]):
                raise InputError(
                    f"{self.scans[second].name} looks like a copy of {self.scans[first].name}, so their rows would "
                    "count twice. Name only one of them. If they are different cases, put them into one file."
                )

    def _refuse_sides_of_a_join(self) -> None:
        first = self.scans[0]
        for scan in (scan for scan in self.scans if scan.file.original == scan.file.typed):
            own, is_trec = {*map(loose, scan.columns)}, first.trec and scan.trec
            shared = [name for name in first.columns if loose(name) in own]
            if own != {*map(loose, first.columns)} and (is_trec or shared == named_as("id", shared)[:1]):
                on = "" if is_trec else f", with {option('on', ','.join(shared) or ROW_NUMBER)}"
                raise InputError(
                    f"{first.name} and {scan.name} have different columns, so they are not parts of one table. To "
                    f"match their rows, give the truth first and each file of answers as {option('join')}{on}."
                )

    def discover(self, name: str) -> None:
        for scan in self.scans if "." in name or "[" in name else ():
            if loose(name) not in map(loose, scan.columns) and (field := scan.read(nested_field, name)):
                scan.fields.append(field)
                self._add_columns([name])

    def keep(self, condition: Where, names: Mapping[str, str], source: FileSource | None = None) -> None:
        """Read only the rows that meet it, in the files of one source or of all. `names` gives its columns."""
        filters: dict[object, Filter] = {}

        def narrowed(scan: Scan) -> Scan:
            fields = {typed: scan.field(name, "key") for typed, name in names.items()}
            reading = *fields.values(), scan.decimal_mark
            own = filters.get(reading) or Filter(condition, scan, fields)
            scan, filters[reading] = own.applied(scan), own  # not before: an irregular file is tried again
            return scan

        self.conditions |= {*names.values()}
        chosen = {scan: scan.read(narrowed) for scan in self.scans if source in (None, scan.file.source)}
        if not chosen:  # they are empty
            return
        self.scans = [chosen.get(scan, scan) for scan in self.scans]
        total, kept, _ = map(sum, zip(*(s.kept.counts for s in chosen.values() if s.kept), strict=True))
        if total and not kept:
            raise InputError(
                f"None of the {counted(total, 'row')} of {self.name} meets the condition "
                f"{shown(condition.text, 200)}. Text must match exactly, in case too."
            )
        self.add_notes(f"Kept {kept:,} of {counted(total, 'row')}, where {' '.join(condition.text.split())}.")

    def _of(self, scans: list[Scan], **changes: object) -> Self:
        vars(twin := copy.copy(self)).update(changes, scans=scans)
        return twin

    def left_out(self) -> tuple[Table, Array] | None:
        if len(kept := [scan.kept for scan in self.scans if scan.kept]) < len(self.scans):
            return None
        marks = np.concatenate([np.ma.filled(each.marks, False) for each in kept])
        return self._of([each.among for each in kept]), ~marks

    def parts(self) -> list[Table]:
        return [
            self._of([scan], origin=[scan.name], columns=scan.columns, log=scan.log) for scan in self.scans
        ]

    def opening(self, rows: int) -> Table:
        is_short = sum(scan.rows_at_most for scan in self.scans) <= rows
        return self if is_short else self._of([self.scans[0].first(rows)])

    def wanted(self, requests: Sequence[Request]) -> dict[Scan, list[Wanted]]:
        """What to read from each file."""
        wanted: dict[Scan, list[Wanted]] = {scan: [] for scan in self.scans}
        for name, role in requests:
            fields = [scan.field(name, role) for scan in self.scans]
            floats = np.result_type(*{field.float_type for field in fields})
            for own, field in zip(wanted.values(), fields, strict=True):
                own.append(Wanted(field, role, floats))
        return wanted

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        for kept in (scan.kept for scan in self.scans if scan.kept):
            _ = kept.marks  # a message may name a row after the engine has closed
        parts, done, wanted = list[list[Column]](), 0, self.wanted(requests)
        for run in _alike(wanted):
            parts += _load_run(run, wanted[run[0]])
            if (done := done + len(run)) and self.scans[1:]:
                progress.listener.get()(f"Reading {counted(len(self.scans), 'file')}", done / len(self.scans))
        parts = [part for part in parts if len(part[0].values)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        columns = []
        for request in requests:
            # Popping frees each piece once it is copied.
            pieces = [part.pop(0) for part in parts]
            if len({piece.values.shape[1:] for piece in pieces}) > 1:
                raise InputError(f"The files differ in how many scores {pieces[0].name} has in a row.")
            columns.append(stacked(same_numbers(pieces) if request.role == "number" else same_kind(pieces)))
        return columns

    def look(self, names: Sequence[str], how: Look) -> list[tuple[str | None, ...]]:
        def read(scan: Scan) -> list[tuple[str | None, ...]]:
            cells = scan.select(*(scan.field(name, "key").text for name in names))
            distinct, order = "DISTINCT" * (how == "distinct"), "ORDER BY v0" * (how == "lowest")
            return self.engine.rows(f"SELECT {distinct} * FROM ({cells}) {order} LIMIT {LOOK_ROWS}")

        rows: list[tuple[str | None, ...]] = []
        for scan in self.scans:
            if how == "lowest" or len(rows) < LOOK_ROWS:
                rows += scan.read(read)
            if how == "lowest":
                rows.sort(key=lambda row: (row[0] is None, row[0]))
            rows = ([*dict.fromkeys(rows)] if how == "distinct" else rows)[:LOOK_ROWS]
        return rows

    def take(self, handles: Array, numbers: Sequence[str]) -> list[Record]:
        records: list[Record] = []
        wanted = np.sort(handles)
        for scan in self.scans:
            rows = wanted[-1] + 1 if scan is self.scans[-1] else scan.read(Scan.count)
            own, wanted = wanted[wanted < rows], wanted[wanted >= rows] - rows
            records += scan.read(self._records, own, numbers) if len(own) else []
            if not len(wanted):
                break
        return [records[at] for at in np.argsort(np.argsort(handles))]

    def _records(self, scan: Scan, rows: Array, numbers: Sequence[str]) -> list[Record]:
        table, place = self.engine.new_name("taken"), "fourfold_place"
        numbered = f"SELECT row_number() OVER () - 1 AS {place}, * {scan.rows}"
        chosen = f"SELECT unnest({literal(str(rows.tolist()))}::BIGINT[])"
        self.engine.rows(
            f"CREATE TEMP TABLE {table} AS FROM ({numbered}) WHERE {place} IN ({chosen}) ORDER BY {place}"
        )
        few = replace(scan, rows=f"FROM {table}", whole=scan, kept=None)
        parsed = [name for name in self.columns if name in numbers]
        parsed += [field.name for field in scan.fields if field.type == "FLOAT" and field.name not in parsed]
        # Python would need another package for a time zone.
        written = [field.text if "TIME ZONE" in field.type else field.sql for field in scan.fields]
        names = {loose(name): name for name in self.columns} | {name: name for name in self.columns}
        headers = [names.get(name) or names[loose(name)] for name in scan.columns]
        records = [dict(zip(headers, row, strict=True)) for row in self.engine.rows(few.select(*written))]
        wanted = self._of([few]).wanted([Request(name, "number") for name in parsed])[few]
        for name, column in zip(parsed, load(few, wanted), strict=True):
            for record, cell in zip(records, cells_of(column), strict=True):
                record[name] = cell
        return records


def _alike(wanted: dict[Scan, list[Wanted]]) -> Iterator[list[Scan]]:
    """Runs of small files whose scans differ only in their paths."""

    def reading(scan: Scan) -> object:
        hides_number = _FILE_NUMBER.field.name in map(str.lower, scan.columns)
        if not scan.path or scan.rows_at_most > _SMALL_ROWS or hides_number:
            return scan
        columns = [(field.name, field.type) for field in scan.fields]
        return scan.rows.replace(scan.path, "", 1), scan.decimal_mark, columns, wanted[scan]

    for run in ([*group] for _, group in groupby(wanted, reading)):
        yield from (run[start : start + MOST_FILES] for start in range(0, len(run), MOST_FILES))


def _load_run(run: list[Scan], wanted: list[Wanted]) -> list[list[Column]]:
    """The columns of all the files at once, or else of each."""
    if run[1:]:
        first, paths = run[0], ", ".join(scan.path for scan in run)
        together = replace(first, rows=first.rows.replace(first.path, f"[{paths}]", 1))
        with suppress(InputError), first.file.reading(quietly=True):
            # What 1,234 means is for each file's own rows to show.
            *columns, files = load(together, [*wanted, _FILE_NUMBER], one_spelling=True)
            for scan in run:
                scan.file.refuse_if_changed()
            place = stacked_places(
                [scan.place for scan in run], np.bincount(files.values, minlength=len(run))
            )
            return [[column._replace(place=place) for column in columns]]
    return [scan.read(load, wanted) for scan in run]


def _with_partitions(scan: Scan) -> Scan:
    """Add the columns that Spark and Hive keep in folder names, such as day=7, below a folder or pattern."""
    if "=" not in unquote(scan.name):
        return scan
    typed, known = PurePath(scan.file.typed).parts, {*map(loose, scan.columns)}
    for folder in PurePath(scan.file.original).parent.parts:
        name, is_partition, value = unquote(display_name(folder)).partition("=")
        if is_partition and folder not in typed and loose(name) not in known:
            sql = "NULL" if value == "__HIVE_DEFAULT_PARTITION__" else literal(value)
            scan.fields.append(Field(name, f"({sql})::VARCHAR"))
    return scan
