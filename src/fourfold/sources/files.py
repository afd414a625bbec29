"""One or more files as a table. Their columns line up by name, whatever their order or format."""

from __future__ import annotations

import copy
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from itertools import product
from pathlib import PurePath
from typing import NamedTuple, cast
from urllib.parse import unquote

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, counted, listed, option, shown
from fourfold.inputs.column import Column, same_kind, stacked
from fourfold.inputs.numbers import same_numbers
from fourfold.sources.engine import Engine, MalformedError, Result, literal
from fourfold.sources.formats import scan_file
from fourfold.sources.loading import Wanted, load
from fourfold.sources.names import ROW_NUMBER, find, loose, named_as
from fourfold.sources.paths import copies, display_name, expand, is_bookkeeping, refuse_versioned_tables
from fourfold.sources.scan import Field, Scan, as_meant, nested_field
from fourfold.sources.small_files import alike, load_together, parquet_scans
from fourfold.sources.source import FileSource
from fourfold.sources.table import LOOK_ROWS, Look, Record, Request, Table, cells_of, is_varied
from fourfold.sources.where import Filter, Where


class _File(NamedTuple):
    path: str
    typed: str  # the path, folder or pattern that it was found by
    source: FileSource
    version: tuple[int, ...] | None


def _version(path: str) -> tuple[int, ...] | None:
    """Differs once a file is written to or replaced. None for a stream, which is read only once."""
    if path == "-" or not os.path.isfile(path):
        return None
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Files(Table):
    def __init__(self, engine: Engine, sources: list[FileSource], encoding: str | None) -> None:
        super().__init__([], [display_name(path) for s in sources for path in s.paths], from_file=True)
        self.engine = engine
        self.scans: list[Scan] = []
        self._files: list[_File] = []
        empty, choices = [], set()
        found = self._found(sources)
        known = parquet_scans(engine, [f.path for f in found if f.version and not f.source.columns])
        for file in found:
            with engine.reading(display_name(file.path)), _unchanged(file):
                scan = known.get(file.path) or scan_file(engine, file.path, encoding, file.source)
            choices.add((file.source, scan.chosen_by))
            if scan.fields:
                self._add(file, _with_partitions(scan, file.typed, file.path))
            else:
                empty.append(scan.name)
        for source, (name, kind) in product(sources, {"sheet": "a workbook", "table": "a database"}.items()):
            if getattr(source, name) is not None and (source, name) not in choices:
                raise InputError(f"{option(name)} is for {kind}, and {source.paths[0]} is not one.")
        if not self.scans:
            raise InputError(f"{self.name} is empty.")
        self.trec = self.scans[0].trec
        if empty:
            self.add_notes([f"There is nothing in {listed(empty, longest=sys.maxsize)}."])
        self.version = tuple(file.version for file in found)
        self._refuse_copies()
        self._refuse_sides_of_a_join()

    def _refuse_copies(self) -> None:
        @cache
        def could_be_chance(at: int) -> bool:
            return not is_varied(self.query(at, lambda s: s.first_texts(self.engine, s.fields)))

        for first, second, is_named_so in copies([file.path for file in self._files]):
            if is_named_so or not could_be_chance(first):
                raise InputError(
                    f"{self.scans[second].name} looks like a copy of {self.scans[first].name}, so their rows would "
                    "count twice. Name only one of them. If they are different cases, put them into one file."
                )

    def _refuse_sides_of_a_join(self) -> None:
        first = self.scans[0]
        for file, scan in zip(self._files, self.scans, strict=True):
            if file.path != file.typed or (own := {*map(loose, scan.columns)}) == {
                *map(loose, first.columns)
            }:
                continue
            shared = [name for name in first.columns if loose(name) in own]
            is_trec = first.trec and scan.trec
            if is_trec or shared == named_as("id", shared)[:1]:
                on = "" if is_trec else f", with {option('on', ','.join(shared) or ROW_NUMBER)}"
                raise InputError(
                    f"{first.name} and {scan.name} have different columns, so they are not parts of one table. To "
                    f"match their rows, give the truth first and each file of answers as {option('join')}{on}."
                )

    def _found(self, sources: list[FileSource]) -> list[_File]:
        named = [(typed, source) for source in sources for typed in source.paths]
        # A shell expands a pattern into names, without knowing which are data.
        shared = set.intersection(*({*PurePath(typed).parts} for typed, _ in named))
        if skipped := [
            typed for typed, _ in named if is_bookkeeping(typed, shared) and os.path.exists(typed)
        ]:
            self.add_notes(
                [f"Skipped {listed(map(display_name, skipped), longest=sys.maxsize)}: not part of the table."]
            )
        files: dict[tuple[str | None, ...], _File] = {}
        for typed, source in (each for each in named if each[0] not in skipped):
            for path in expand(typed):
                file = _File(path, typed, source, _version(path))
                part = os.path.realpath(path), source.sheet, source.table, source.where
                if files.setdefault(part, file) is not file:
                    self.add_notes([f"{display_name(path)} was named more than once, and read once."])
        # One file that is named outright is meant as it is.
        refuse_versioned_tables(f.path for f in files.values() if len(files) > 1 or f.path != f.typed)
        return list(files.values())

    def _add(self, file: _File, scan: Scan) -> None:
        known = {*map(loose, self.columns)}
        self.columns += [column for column in scan.columns if loose(column) not in known]
        self.scans.append(scan)
        self._files.append(file)
        self.add_notes(scan.notes)

    def discover(self, name: str) -> None:
        if "." not in name and "[" not in name:
            return
        for index, scan in enumerate(self.scans):
            if loose(name) not in map(loose, scan.columns) and (
                field := self.query(index, partial(nested_field, self.engine, name=name))
            ):
                scan.fields.append(field)
                self.columns += [] if loose(name) in map(loose, self.columns) else [name]

    def keep(self, condition: Where, names: Mapping[str, str], source: FileSource | None = None) -> None:
        """Read only the rows that meet it, in the files of one source or of all. `names` gives its columns."""
        chosen = [at for at, file in enumerate(self._files) if source in (None, file.source)]
        filters: dict[object, Filter] = {}

        def narrowed(file: _File, scan: Scan) -> Scan:
            fields = {
                typed: as_meant(scan.fields[find(name, scan.columns, scan.name)], "key", file.source)
                for typed, name in names.items()
            }
            reading = *fields.values(), scan.decimal_mark
            own = filters.get(reading) or Filter(self.engine, condition, scan, fields)
            scan, filters[reading] = own.applied(scan), own  # not before: an irregular file is tried again
            return scan

        self.conditions |= {*names.values()}
        if not chosen:  # they are empty
            return
        for index in chosen:
            self.scans[index] = self.query(index, partial(narrowed, self._files[index]))
        counts = [each.counts for index in chosen if (each := self.scans[index].kept)]
        total, kept, _ = map(sum, zip(*counts, strict=True))
        if total and not kept:
            raise InputError(
                f"None of the {counted(total, 'row')} of {self.name} meets the condition "
                f"{shown(condition.text, 200)}. Text must match exactly, in case too."
            )
        self.add_notes(
            [f"Kept {kept:,} of {counted(total, 'row')}, where {' '.join(condition.text.split())}."]
        )

    def left_out(self) -> tuple[Table, Array] | None:
        if len(kept := [scan.kept for scan in self.scans if scan.kept]) < len(self.scans):
            return None
        whole = copy.copy(self)
        whole.scans = [each.among for each in kept]
        return whole, ~np.concatenate([np.ma.filled(each.marks, False) for each in kept])

    def wanted(self, requests: Sequence[Request]) -> list[list[Wanted]]:
        """What to read from each file."""

        def of_each_file(request: Request) -> list[Wanted]:
            fields = [
                as_meant(
                    scan.fields[find(request.column, scan.columns, scan.name)], request.role, file.source
                )
                for scan, file in zip(self.scans, self._files, strict=False)
            ]
            floats = np.result_type(*{field.float_type for field in fields})
            return [Wanted(field, request.role, floats) for field in fields]

        return [list(each) for each in zip(*map(of_each_file, requests), strict=True)]

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        for kept in (scan.kept for scan in self.scans if scan.kept):
            _ = kept.marks  # a message may name a row after the engine has closed
        parts = []
        for last, part in self._parts(self.wanted(requests)):
            parts.append(part)
            if len(self.scans) > 1:
                with self.engine.reading(counted(len(self.scans), "file")):
                    self.engine.report((last + 1) / len(self.scans))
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

    def _parts(self, wanted: list[list[Wanted]]) -> Iterator[tuple[int, list[Column]]]:
        """The columns of each file or run of small files, with the position of its last."""
        for run in alike(self.scans, wanted):
            together = None
            if run[1:]:
                with self.unchanged(*run):
                    together = load_together(
                        self.engine, [self.scans[index] for index in run], wanted[run[0]]
                    )
            if together:
                yield run[-1], together
                continue
            for index in run:
                yield index, self.query(index, partial(load, self.engine, wanted=wanted[index]))

    def unchanged(self, *indices: int) -> AbstractContextManager[None]:
        """Refuse what was read from a file that is no longer the one that was opened."""
        return _unchanged(*(self._files[index] for index in indices))

    def query(self, index: int, read: Callable[[Scan], Result]) -> Result:
        """Read one file, from a regular copy if DuckDB cannot parse it as it is."""
        scan = self.scans[index]
        with self.unchanged(index):
            try:
                with self.engine.reading(scan.name):
                    return read(scan)
            except MalformedError:
                if scan.repair is None:
                    raise
            with self.engine.reading(scan.name):
                self.scans[index] = scan.repair()._replace(fields=scan.fields, rows_at_most=scan.rows_at_most)
        return self.query(index, read)

    def look(self, names: Sequence[str], how: Look) -> list[tuple[str | None, ...]]:
        def read(wanted: list[Wanted], scan: Scan) -> list[tuple[str | None, ...]]:
            cells = scan.select(*[each.field.text for each in wanted])
            order = "ORDER BY v0" * (how == "lowest")
            return self.engine.rows(
                f"SELECT {'DISTINCT' * (how == 'distinct')} * FROM ({cells}) {order} LIMIT {LOOK_ROWS}"
            )

        rows: list[tuple[str | None, ...]] = []
        for index, wanted in enumerate(self.wanted([Request(name, "key") for name in names])):
            if how == "lowest" or len(rows) < LOOK_ROWS:
                rows += self.query(index, partial(read, wanted))
            if how == "lowest":
                rows.sort(key=lambda row: (row[0] is None, row[0]))
            rows = ([*dict.fromkeys(rows)] if how == "distinct" else rows)[:LOOK_ROWS]
        return rows

    def take(self, handles: Array, numbers: Sequence[str]) -> list[Record]:
        records: list[Record] = []
        wanted = np.sort(handles)
        for index, part in enumerate(self.parts()):
            rows = wanted[-1] + 1 if index == len(self.scans) - 1 else self.query(index, self._count)
            own, wanted = wanted[wanted < rows], wanted[wanted >= rows] - rows
            if len(own):
                records += self.query(index, partial(self._records, cast(Files, part), own, numbers))
            if not len(wanted):
                break
        return [records[at] for at in np.argsort(np.argsort(handles))]

    def _count(self, scan: Scan) -> int:
        return int(self.engine.rows(f"SELECT count(*) {scan.rows}")[0][0])

    def _records(self, part: Files, rows: Array, numbers: Sequence[str], scan: Scan) -> list[Record]:
        table, place = self.engine.new_name("taken"), "fourfold_place"
        numbered = f"SELECT row_number() OVER () - 1 AS {place}, * {scan.rows}"
        chosen = f"SELECT unnest({literal(str(rows.tolist()))}::BIGINT[])"
        self.engine.execute(
            f"CREATE TEMP TABLE {table} AS FROM ({numbered}) WHERE {place} IN ({chosen}) ORDER BY {place}"
        )
        few = scan._replace(rows=f"FROM {table}", whole=scan, kept=None)
        parsed = [name for name in self.columns if name in numbers]
        parsed += [field.name for field in scan.fields if field.type == "FLOAT" and field.name not in parsed]
        # Python would need another package for a time zone.
        written = [field.text if "TIME ZONE" in field.type else field.sql for field in scan.fields]
        names = {loose(name): name for name in self.columns} | {name: name for name in self.columns}
        headers = [names.get(name) or names[loose(name)] for name in scan.columns]
        cells = dict(
            zip(headers, map(list, zip(*self.engine.rows(few.select(*written)), strict=True)), strict=True)
        )
        if parsed:
            (wanted,) = part.wanted([Request(name, "number") for name in parsed])
            cells |= zip(parsed, map(cells_of, load(self.engine, few, wanted)), strict=True)
        return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]

    def parts(self) -> list[Table]:
        parts = [copy.copy(self) for _ in self.scans]
        for part, scan, file in zip(parts, self.scans, self._files, strict=True):
            part.scans, part._files, part.origin = [scan], [file], [scan.name]
        return [*parts]

    def opening(self, rows: int) -> Table:
        first, scan = copy.copy(self), self.scans[0]
        if sum(each.rows_at_most for each in self.scans) > rows:
            first.scans = [scan._replace(rows=f"FROM (SELECT * {scan.rows} LIMIT {rows})", repair=None)]
        return first


@contextmanager
def _unchanged(*files: _File) -> Iterator[None]:
    def check() -> None:
        for file in files:
            if file.version is not None and _version(file.path) != file.version:
                raise InputError(
                    f"{display_name(file.path)} changed while it was being read. Let whatever writes it "
                    "finish, or evaluate a copy."
                ) from None

    try:
        yield
    except Exception:
        check()  # the likelier cause
        raise
    check()


def _with_partitions(scan: Scan, pattern: str, path: str) -> Scan:
    """Add the columns that Spark and Hive keep in folder names, such as day=7, below a folder or pattern."""
    if "=" not in unquote(display_name(path)):
        return scan
    typed, known = PurePath(pattern).parts, {*map(loose, scan.columns)}
    fields = list(scan.fields)
    for folder in PurePath(path).parent.parts:
        name, is_partition, value = unquote(display_name(folder)).partition("=")
        if is_partition and folder not in typed and loose(name) not in known:
            sql = "NULL" if value == "__HIVE_DEFAULT_PARTITION__" else literal(value)
            fields.append(Field(name, f"({sql})::VARCHAR"))
    return scan._replace(fields=fields)
