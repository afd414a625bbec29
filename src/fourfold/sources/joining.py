"""Two tables side by side, matched on ID columns. Rows keep the first table's order."""

from __future__ import annotations

from collections.abc import Container, Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, counted, joined, listed, option, shown
from fourfold.inputs.column import Column, replace_levels, same_kind, used_levels
from fourfold.inputs.groups import group_numbers, refuse_rounded
from fourfold.sources.names import ROW_NUMBER, loose
from fourfold.sources.number_text import PRINTED
from fourfold.sources.table import Request, Table


class Matches(NamedTuple):
    ids: list[list[Column]]  # each side's ID columns
    columns: dict[Request, Column]  # each with the rows of its own side
    partners: Array  # for each row of the first side, its row in the second, or -1

    def alone(self, side: int) -> Array:
        """The rows of one side that the other lacks."""
        if side == 0:
            return np.flatnonzero(self.partners < 0)
        lonely = np.ones(len(self.ids[1][0].values), bool)
        lonely[self.partners[self.partners >= 0]] = False
        return np.flatnonzero(lonely)


class Join(Table):
    def __init__(self, first: Table, second: Table, on: Sequence[str]) -> None:
        self.sides = (first, second)
        if first.name == second.name:
            first.given_as, second.given_as = option("data"), option("join")
        self._ids = [[side.resolve(name) for name in on] for side in self.sides]
        self.on = self._ids[0]
        if len({*self.on}) < len(on):
            raise InputError(f"{option('on')} names a column twice: {listed(on)}. Name each once.")
        prefixes = [PurePath(side.origin[0]).name.partition(".")[0] for side in self.sides]
        if loose(prefixes[0]) == loose(prefixes[1]) or not all(map(str.isidentifier, prefixes)):
            prefixes = ["data", "join"]
        shared = {*map(loose, first.columns)} & {*map(loose, second.columns)}
        # For each of our names: the side that holds the column, and its name there.
        self._homes = {name: (0, name) for name in self.on}
        self._doubles: dict[str, list[str]] = {}
        for index, side in enumerate(self.sides):
            for column in (column for column in side.columns if column not in self._ids[index]):
                name = f"{prefixes[index]}.{column}" if loose(column) in shared else column
                self._homes[name] = (index, column)
                if name != column:
                    self._doubles.setdefault(loose(column), []).append(name)
        from_file = first.from_file or second.from_file
        super().__init__(list(self._homes), first.origin + second.origin, from_file=from_file)
        self.trec = first.trec or second.trec
        self._partial: int | None = None
        self.add_notes(first.notes + second.notes)

    def may_lack(self, names: Sequence[str]) -> None:
        self._partial = self.side_of(names[0])

    def discover(self, name: str) -> None:
        for index, side in enumerate(self.sides):
            side.discover(name)
            if (
                name in side.columns
                and name not in (*self._homes, *self._ids[1])
                and loose(name) not in self._doubles
            ):
                self._homes[name] = (index, name)
                self.columns.append(name)

    def resolve(self, name: str) -> str:
        if name not in self._homes and (choices := self._doubles.get(loose(str(name)))):
            raise InputError(
                f"Both {self.sides[0].name} and {self.sides[1].name} have a column {shown(name)}. "
                f"Say which: {' or '.join(map(shown, choices))}."
            )
        index, column = self._homes[resolved := super().resolve(name)]
        self.sides[index].resolve(column)  # refuses a name that its table has twice
        return resolved

    def side_of(self, name: str) -> int:
        return self._homes[self.resolve(name)][0]

    def homes(self, name: str) -> dict[Table, str]:
        if (name := self.resolve(name)) not in self.on:
            index, column = self._homes[name]
            return self.sides[index].homes(column)
        first, second = (ids[self.on.index(name)] for ids in self._ids)
        return self.sides[0].homes(first) | self.sides[1].homes(second)

    def paired(self, requests: Sequence[Request], unit: Container[str] | None = None) -> Matches:
        """`unit` are the ID columns that make a case, if not all: a search query has many rows."""
        homes = {request: self._homes[request.column] for request in requests}
        own = [
            {r: r._replace(column=name) for r, (side, name) in homes.items() if side == at} for at in (0, 1)
        ]
        ids, columns = with_ids(self.sides, self._ids, own)
        of_case = [at for at, name in enumerate(self.on or [ROW_NUMBER]) if unit is None or name in unit]
        excused = [self._left_out_by(1 - side, ids, of_case) for side in (0, 1)]
        for side, marks in enumerate(excused):
            self.add_notes(self.sides[side].notes)
            if marks is not None:
                rows = np.flatnonzero(~marks)
                ids[side] = [column.take(rows) for column in ids[side]]
                columns[side] = {request: column.take(rows) for request, column in columns[side].items()}
        fetched = {
            r: c._replace(name=f"column {shown(r.column)}") for side in columns for r, c in side.items()
        }
        ours, theirs = distinct_id_codes(ids)
        row_of = np.full(len(ours) + len(theirs), -1)
        row_of[theirs] = np.arange(len(theirs))
        return Matches(ids, fetched, row_of[ours])

    def _left_out_by(self, side: int, ids: list[list[Column]], of_case: list[int]) -> Array | None:
        """Marks the other side's rows whose cases a condition on this side left out. They are not unmatched.

        A condition that also keeps rows of those cases chooses among their answers, and so excuses none.
        """
        if not of_case or (found := self.sides[side].left_out()) is None or not found[1].any():
            return None
        whole, marks = found
        if self.on:
            gone = whole.fetch([Request(self._ids[side][at], "key") for at in of_case], False)
        elif len(marks) == sum(map(len, (ids[1 - side][0].values, _rows_left_out(self.sides[1 - side])))):
            gone = [Column(ROW_NUMBER, np.arange(len(marks)) + 1)]
        else:
            return None
        for gaps in (column.missing() for column in gone):
            marks = marks if gaps is None else marks & ~gaps
        ours, theirs = ([ids[each][at] for at in of_case] for each in (side, 1 - side))
        left, kept, others = _id_codes([[c.take(np.flatnonzero(marks)) for c in gone], ours, theirs])
        return None if np.isin(kept, left).any() else np.isin(others, left)

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        paired = self.paired(requests)
        kept = np.flatnonzero(paired.partners >= 0)
        if self._partial is not None and len(kept) and not len(paired.alone(self._partial)):
            return [self._of_whole_side(paired, request, kept) for request in requests]
        if facts := self._all_unmatched(paired):
            if not len(kept):
                raise self.no_match(paired)
            both = f"{counted(len(kept), 'row')} in both"
            if not drop_unmatched:
                ranked = (
                    f" If the rows are search results, give {option('query')} instead, which counts them all."
                )
                raise InputError(
                    f"{facts} Add the rows that are lacking, or use {option('missing', 'drop')} to evaluate "
                    f"only the {both}. If only some rows were labelled, give {option('missing', 'unlabelled')}."
                    f"{ranked * (len(self.on) > 1)}"
                )
            self.add_notes([f"{self._all_unmatched(paired, quoting=False)} That leaves {both}."])
        rows = kept, paired.partners[kept]
        return [paired.columns[request].take(rows[self._homes[request.column][0]]) for request in requests]

    def _of_whole_side(self, paired: Matches, request: Request, kept: Array) -> Column:
        whole, side = int(not self._partial), self._homes[request.column][0]
        if request.column in self.on:
            return paired.ids[whole][self.on.index(request.column)]
        if side == whole:
            return paired.columns[request]
        matched, rows = (kept, paired.partners[kept]), np.full(len(paired.ids[whole][0].values), -1)
        rows[matched[whole]] = matched[side]
        column = paired.columns[request].take(np.maximum(rows, 0))
        gaps = column.missing()
        return column._replace(absent=rows < 0 if gaps is None else gaps | (rows < 0))

    def unmatched(self, paired: Matches, side: int, quoting: bool = True) -> str:
        """A sentence on the IDs that only this side has. An error may quote some, but a report is handed on."""
        count = len(alone := paired.alone(side))
        examples = f" ({'such as ' * (count > 3)}{listed(id_at(paired.ids[side], row) for row in alone[:3])})"
        return (
            f"{counted(count, 'ID')} of {self.sides[side].name} {'is' if count == 1 else 'are'} "
            f"not in {self.sides[1 - side].name}{examples * quoting}."
        )

    def _all_unmatched(self, paired: Matches, quoting: bool = True) -> str:
        return " ".join(self.unmatched(paired, side, quoting) for side in (0, 1) if len(paired.alone(side)))

    def no_match(self, paired: Matches) -> InputError:
        return InputError(
            f"No ID in {_names(paired.ids[0])} matches. {self._all_unmatched(paired)} Write the IDs alike in both."
        )


def with_ids(
    tables: Sequence[Table], names: Sequence[Sequence[str]], wanted: Sequence[dict[Request, Request]]
) -> tuple[list[list[Column]], list[dict[Request, Column]]]:
    """Each table's ID columns, and what is wanted of it under the caller's names. With no names, rows are numbered."""
    ids, columns = [], []
    for table, own, asked in zip(tables, names, wanted, strict=True):
        # Without IDs, any column tells how many rows there are.
        keys = [Request(name, "key") for name in own or table.columns[: 0 if asked else 1]]
        found = table.fetched([*keys, *asked.values()])
        ids.append([found[key] for key in keys] if own else [next(iter(found.values()))])
        columns.append({ours: found[theirs] for ours, theirs in asked.items()})
    return (ids if names[0] else _numbered(tables, [own[0] for own in ids])), columns


def _rows_left_out(table: Table) -> Array:
    return np.empty(0, int) if (found := table.left_out()) is None else np.flatnonzero(found[1])


def _numbered(tables: Sequence[Table], columns: Sequence[Column]) -> list[list[Column]]:
    """Tables match line by line if they are equally long, before any condition or else after it."""
    sizes, gone = [len(column.values) for column in columns], [*map(_rows_left_out, tables)]
    if len({size + len(rows) for size, rows in zip(sizes, gone, strict=True)}) == 1:
        numbers = [np.delete(np.arange(sizes[0] + len(gone[0])), rows) for rows in gone]
    elif len({*sizes}) == 1:
        numbers = [np.arange(size) for size in sizes]
    else:
        odd = next(at for at, size in enumerate(sizes) if size != sizes[0])
        raise InputError(
            f"{tables[0].name} has {counted(sizes[0], 'row')} and {tables[odd].name} has {sizes[odd]:,}, so they "
            f"cannot be matched line by line. Give each an ID column, and name it as {option('on')}."
        )
    return [[Column(ROW_NUMBER, own + 1, place=c.place)] for own, c in zip(numbers, columns, strict=True)]


def _names(ids: list[Column]) -> str:
    return joined([column.name for column in ids])


def id_at(ids: list[Column], row: int) -> object:
    return tuple(column.value(row) for column in ids) if ids[1:] else ids[0].value(row)


def alike_ids(columns: Sequence[Column]) -> list[Column]:
    """One ID column of each table, in one form. Among numbers, 7.0 is 7."""
    columns = same_kind(columns)
    if not (levels := [*map(str, columns[0].levels or ())]):
        return columns
    if all(map(PRINTED.fullmatch, levels)):
        return [replace_levels(column, [level.removesuffix(".0") for level in levels]) for column in columns]
    used, firsts = np.array([*map(used_levels, columns)]), dict[str, int]()
    for code in np.flatnonzero(used.any(axis=0) & ~used.all(axis=0)).tolist():
        if (number := levels[code].removesuffix(".0")).isdigit():
            first = firsts.setdefault(number.lstrip("0"), code)
            if not (used[:, first] & used[:, code]).any():
                sides = [(columns[used[:, each].argmax()], each) for each in (first, code)]
                places = [
                    f"{shown(levels[each])} at {c.place(int((c.values == each).argmax()))}"
                    for c, each in sides
                ]
                raise InputError(
                    f"The IDs {joined(places)} may be one ID, which a program took for a number. If they are, "
                    "write them alike in both tables. If not, start every ID with a letter."
                )
    return columns


def _id_codes(ids: list[list[Column]]) -> list[Array]:
    """For each table, a number for each row, which is equal where all the ID columns are. They run from 0."""
    for column in (column for side in ids for column in side):
        if (missing := column.missing()) is not None:
            place = column.place(int(missing.argmax()))
            raise InputError(f"The ID in {column.name} is empty at {place}. Fill it in.")
        refuse_rounded(column)
    ends = np.cumsum([len(side[0].values) for side in ids])
    codes = np.zeros(ends[-1], np.intp)
    for at, columns in enumerate(zip(*ids, strict=True) if len(codes) else ()):
        more, values = group_numbers(np.concatenate([column.values for column in alike_ids(columns)]))
        codes = group_numbers(codes.astype(np.intp) * len(values) + more)[0] if at else more
    return np.split(codes, ends[:-1])


def distinct_id_codes(ids: list[list[Column]]) -> list[Array]:
    """The same, where each table must have each ID once."""
    for own, codes in zip(ids, found := _id_codes(ids), strict=True):
        if repeats := len(codes) - int(np.count_nonzero(counts := np.bincount(codes))):
            first, again = np.flatnonzero(codes == codes[(counts[codes] > 1).argmax()])[:2].tolist()
            several = f" If it takes several columns to tell rows apart, list them all as {option('on')}."
            raise InputError(
                f"The ID {shown(id_at(own, again))} in {_names(own)} is at both {own[0].place(first)} and "
                f"{own[0].place(again)} ({counted(repeats, 'repeat')} in all). A join needs each ID once."
                f"{several * (len(own) == 1)} If a column tells models apart, give it to compare or leaderboard as "
                f"{option('model')}."
            )
    return found
