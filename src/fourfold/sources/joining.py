"""Tables side by side, matched on ID columns."""

from __future__ import annotations

from collections.abc import Container, Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, counted, joined, listed, option, shown
from fourfold.inputs.column import Column, replace_levels, same_kind, stacked, used_levels
from fourfold.inputs.groups import group_numbers, refuse_rounded
from fourfold.sources.names import ROW_NUMBER, loose
from fourfold.sources.number_text import PRINTED
from fourfold.sources.table import Request, Table


class Matches(NamedTuple):
    """The outer join of several tables."""

    ids: list[list[Column]]  # each table's ID columns
    columns: list[dict[Request, Column]]  # what each has of those that were asked for, with its own rows
    rows: Array  # for each table, and each ID that any has: its row, or -1

    def key(self, at: int) -> Column:
        """An ID column with every ID, each from the first table that has it."""
        columns, first = alike_ids([own[at] for own in self.ids]), (self.rows >= 0).argmax(axis=0)
        starts = np.cumsum([0, *(len(column.values) for column in columns)])
        return stacked(columns).take(starts[first] + self.rows[first, np.arange(len(first))])

    def alone(self, side: int) -> Array:
        """Of two tables, the rows of one that the other lacks."""
        return self.rows[side, self.rows[1 - side] < 0]


class SideBySide(Table):
    """Tables that are matched on ID columns or, with none, line by line."""

    def __init__(self, sides: Sequence[Table], on: Sequence[str]) -> None:
        origin = [name for side in sides for name in side.origin]
        super().__init__([], origin, from_file=any(side.from_file for side in sides))
        self.sides, self._ids = sides, [[side.resolve(name) for name in on] for side in sides]
        self.on, self.trec = self._ids[0], next((side.trec for side in sides if side.trec), None)
        if len({*self.on}) < len(on):
            raise InputError(f"{option('on')} names a column twice: {listed(on)}. Name each once.")
        # For each of our columns, its name in each side that has it
        self._homes: dict[str, dict[int, str]] = {}
        for side, ids in enumerate(self._ids):
            for name, own in zip(self.on, ids, strict=True):
                self._add(name, side, own)

    def _add(self, name: str, side: int, own: str) -> None:
        self.columns += [] if name in self._homes else [name]
        self._homes.setdefault(name, {})[side] = own

    def _own_columns(self) -> list[tuple[int, str]]:
        """Of each side, without the IDs."""
        return [(at, c) for at, side in enumerate(self.sides) for c in side.columns if c not in self._ids[at]]

    def homes(self, name: str) -> dict[Table, str]:
        names = self._homes[self.resolve(name)].items()
        return {home: own for side, column in names for home, own in self.sides[side].homes(column).items()}

    def _read(self, requests: Sequence[Request]) -> tuple[list[list[Column]], list[dict[Request, Column]]]:
        """Each side's ID columns, and what it has of those that are asked for, under our names."""
        ids, columns = [], []
        for at, (side, on) in enumerate(zip(self.sides, self._ids, strict=True)):
            own = {
                r: r._replace(column=names[at]) for r in requests if at in (names := self._homes[r.column])
            }
            # Without IDs, any column tells how many rows there are.
            keys = [Request(name, "key") for name in on or side.columns[: 0 if own else 1]]
            found = side.fetched([*keys, *own.values()])
            ids.append([found[key] for key in keys] if on else [next(iter(found.values()))])
            columns.append(
                {r: found[its]._replace(name=f"column {shown(r.column)}") for r, its in own.items()}
            )
            self.add_notes(*side.notes)
        return (ids if self.on else _numbered(self.sides, [own[0] for own in ids])), columns


class Join(SideBySide):
    """Of two tables. Rows keep the first one's order."""

    def __init__(self, first: Table, second: Table, on: Sequence[str]) -> None:
        if first.name == second.name:
            first.given_as, second.given_as = option("data"), option("join")
        super().__init__((first, second), on)
        prefixes = [PurePath(side.origin[0]).name.partition(".")[0] for side in self.sides]
        if loose(prefixes[0]) == loose(prefixes[1]) or not all(map(str.isidentifier, prefixes)):
            prefixes = ["data", "join"]
        shared = {*map(loose, first.columns)} & {*map(loose, second.columns)}
        self._doubles: dict[str, list[str]] = {}
        for side, column in self._own_columns():
            name = f"{prefixes[side]}.{column}" if loose(column) in shared else column
            self._add(name, side, column)
            if name != column:
                self._doubles.setdefault(loose(column), []).append(name)
        self._whole: int | None = None  # the side whose rows all count, if the other may lack some
        self.add_notes(*first.notes, *second.notes)

    def may_lack(self, names: Sequence[str]) -> None:
        self._whole = 1 - self.side_of(names[0])

    def discover(self, name: str) -> None:
        for at, side in enumerate(self.sides):
            side.discover(name)
            is_known = name in self._homes or name in self._ids[1] or loose(name) in self._doubles
            if name in side.columns and not is_known:
                self._add(name, at, name)

    def resolve(self, name: str) -> str:
        if name not in self._homes and (choices := self._doubles.get(loose(str(name)))):
            raise InputError(
                f"Both {self.sides[0].name} and {self.sides[1].name} have a column {shown(name)}. "
                f"Say which: {' or '.join(map(shown, choices))}."
            )
        for side, column in self._homes[resolved := super().resolve(name)].items():
            self.sides[side].resolve(column)  # refuses a name that its table has twice
        return resolved

    def side_of(self, name: str) -> int:
        return min(self._homes[self.resolve(name)])

    def paired(self, requests: Sequence[Request], unit: Container[str] | None = None) -> Matches:
        """`unit` are the ID columns that make a case, if not all: a search query has many rows."""
        ids, columns = self._read(requests)
        of_case = [at for at, name in enumerate(self.on or [ROW_NUMBER]) if unit is None or name in unit]
        for side, excused in enumerate([self._left_out_by(1 - side, ids, of_case) for side in (0, 1)]):
            if excused is not None:
                rows = np.flatnonzero(~excused)
                ids[side] = [column.take(rows) for column in ids[side]]
                columns[side] = {request: column.take(rows) for request, column in columns[side].items()}
        (ours, theirs), rows = matched(ids)
        paired = Matches(ids, columns, rows[:, np.r_[ours, theirs[rows[0, theirs] < 0]]])
        if (rows.size or unit) and rows.min(axis=0).max(initial=-1) < 0:
            raise InputError(
                f"No ID in {_names(ids[0])} matches. {self.unmatched(paired)} Write the IDs alike in both."
            )
        return paired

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
        paired, whole = self.paired(requests), self._whole
        rows = paired.rows
        if whole is not None and rows[whole].min(initial=0) >= 0:
            rows = rows[:, np.argsort(rows[whole])]
        elif facts := self.unmatched(paired):
            rows = rows[:, rows.min(axis=0) >= 0]
            both = f"{counted(rows.shape[1], 'row')} in both"
            if not drop_unmatched:
                ranked = (
                    f" If the rows are search results, give {option('query')} instead, which counts them all."
                )
                raise InputError(
                    f"{facts} Add the rows that are lacking, or use {option('missing', 'drop')} to evaluate "
                    f"only the {both}. If only some rows were labelled, give {option('missing', 'unlabelled')}."
                    f"{ranked * (len(self.on) > 1)}"
                )
            self.add_notes(f"{self.unmatched(paired, quoting=False)} That leaves {both}.")
        sides = [(whole or 0) if each.column in self.on else self.side_of(each.column) for each in requests]
        return [
            with_gaps(paired.columns[at][each], rows[at]) for each, at in zip(requests, sides, strict=True)
        ]

    def unmatched(self, paired: Matches, sides: Sequence[int] = (0, 1), quoting: bool = True) -> str:
        """A sentence on the IDs that only one side has. An error may quote some, but a report is handed on."""
        sentences = []
        for side in sides:
            if count := len(alone := paired.alone(side)):
                examples = listed(id_at(paired.ids[side], row) for row in alone[:3])
                sentences.append(
                    f"{counted(count, 'ID')} of {self.sides[side].name} {'is' if count == 1 else 'are'} not in "
                    f"{self.sides[1 - side].name}"
                    + (f" ({'such as ' * (count > 3)}{examples})." if quoting else ".")
                )
        return " ".join(sentences)


def with_gaps(column: Column, rows: Array) -> Column:
    """The given rows, where -1 is a gap."""
    if not (lacking := rows < 0).any():
        return column.take(rows)
    taken = column.take(np.maximum(rows, 0))
    absent = np.broadcast_to(lacking.reshape(-1, *[1] * (taken.values.ndim - 1)), taken.values.shape)
    return taken._replace(absent=absent if taken.absent is None else absent | taken.absent)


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


def matched(ids: list[list[Column]]) -> tuple[list[Array], Array]:
    """Those numbers, where each table must have each ID once, and the `rows` of `Matches` in their order."""
    found = _id_codes(ids)
    rows = np.full((len(ids), 1 + max(int(codes.max(initial=-1)) for codes in found)), -1)
    for own, codes, row_of in zip(ids, found, rows, strict=True):
        row_of[codes] = np.arange(len(codes))
        if repeats := len(codes) - int(np.count_nonzero(row_of >= 0)):
            first, again = np.flatnonzero(codes == codes[(np.bincount(codes)[codes] > 1).argmax()])[
                :2
            ].tolist()
            several = f" If it takes several columns to tell rows apart, list them all as {option('on')}."
            raise InputError(
                f"The ID {shown(id_at(own, again))} in {_names(own)} is at both {own[0].place(first)} and "
                f"{own[0].place(again)} ({counted(repeats, 'repeat')} in all). A join needs each ID once."
                f"{several * (len(own) == 1)} If a column tells models apart, give it to compare or leaderboard as "
                f"{option('model')}."
            )
    return found, rows
