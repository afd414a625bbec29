"""Tables side by side, matched on ID columns."""

from collections.abc import Container, Sequence
from pathlib import PurePath
from typing import NamedTuple, Self, cast

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, counted, joined, listed, option, shown
from fourfold.inputs.column import (
    Column,
    as_text,
    refuse_gaps,
    replace_levels,
    same_kind,
    stacked,
    used_levels,
)
from fourfold.inputs.groups import group_numbers, group_rows, refuse_rounded
from fourfold.sources.number_text import PRINTED
from fourfold.sources.table import DOCUMENT, ROW_NUMBER, Request, Table, loose


class Matches(NamedTuple):
    """The outer join of two tables: the first one's rows, and then those that only the second has."""

    ids: list[list[Column]]  # each table's ID columns
    columns: list[dict[Request, Column]]  # what each has of those that were asked for, with its own rows
    rows: list[Array]  # for each table, and each row of the join: its own row, or -1

    def key(self, at: int) -> Column:
        """An ID column, with every ID."""
        (ours, theirs), rows = alike_ids([own[at] for own in self.ids]), self.rows
        return stacked([ours, theirs]).take(np.where(rows[0] >= 0, rows[0], len(ours.values) + rows[1]))

    def alone(self, side: int) -> Array:
        """The rows of one table that the other lacks."""
        return self.rows[side][self.rows[1 - side] < 0]

    def take(self, rows: Array) -> Self:
        return self._replace(rows=[own[rows] for own in self.rows])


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
        ours, theirs = distinct_id_codes(ids)
        row_of = np.full(len(ours) + len(theirs), -1)
        row_of[theirs] = np.arange(len(theirs))
        partners, row_of[ours] = row_of[ours], -1
        alone = np.sort(row_of[row_of >= 0])
        both = [np.r_[np.arange(len(ours)), np.full(len(alone), -1)], np.r_[partners, alone]]
        paired = Matches(ids, columns, both)
        if (len(row_of) or unit) and len(alone) == len(theirs):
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
        if whole is not None and not len(paired.alone(1 - whole)):
            rows = paired.take(np.argsort(rows[whole])).rows
        elif facts := self.unmatched(paired):
            rows = paired.take(np.minimum(*rows) >= 0).rows
            both = f"{counted(len(rows[0]), 'row')} in both"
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
    if not (levels := cast(list[str], columns[0].levels)):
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
        refuse_gaps(column, "ID")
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


class Retrieval(Table):
    """Relevance judgements, and the rows that a search returned. A row that only one table has still counts."""

    def __init__(self, join: Join, query: str, truth: str, scores: Sequence[str], skips_empty: bool) -> None:
        super().__init__(join.columns, join.origin, from_file=join.from_file)
        self._query, self._truth, *self._scores = map(join.resolve, (query, truth, *scores))
        self._join, self._judged, self._skips_empty = join, join.side_of(truth), skips_empty
        self._run = 1 - self._judged
        self.notes, self.trec = join.notes, join.sides[self._run].trec

    def resolve(self, name: str) -> str:
        return self._join.resolve(name)

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        join, query = self._join, Request(self._query, "key")
        paired = join.paired([*requests, query], [self._query])
        if self._query in join.on:
            codes = group_rows(paired.key(join.on.index(self._query)))[0]
        else:
            paired = self._of_known_queries(paired, home := join.side_of(self._query), drop_unmatched)
            codes = group_rows(paired.columns[home][query].take(paired.rows[home]))[0]
        judged, answered = (np.bincount(codes, paired.rows[at] >= 0) > 0 for at in (self._judged, self._run))
        truth, run = (join.sides[at].name for at in (self._judged, self._run))
        if count := int((~judged).sum()):
            self.add_notes(
                f"Left out {counted(count, 'query', 'queries')} of {run} with no judgement in {truth}."
            )
        if count := int((~answered).sum()):
            some = f"{counted(count, 'query', 'queries')} of {truth} with nothing returned in {run}"
            self.add_notes(
                f"Left out {some}." if self._skips_empty else f"{some} score{'s' * (count == 1)} 0."
            )
        kept = (judged & answered if self._skips_empty else judged)[codes]
        paired = paired.take(kept)
        if self.trec:
            self.add_notes(f"{run} is a TREC run, so ties are broken by document name, as in trec_eval.")
        if count := len(paired.alone(self._run)):
            has = counted(count, "returned row has", "returned rows have")
            self.add_notes(f"{has} no judgement in {truth}, and count{'s' * (count == 1)} as not relevant.")
        return [self._column(paired, request, codes[kept], drop_unmatched) for request in requests]

    def _of_known_queries(self, paired: Matches, home: int, drop_unmatched: bool) -> Matches:
        """Where one table has the queries, a row of the other alone belongs to none."""
        if strays := len(paired.alone(1 - home)):
            if not drop_unmatched:
                raise InputError(
                    f"{self._join.unmatched(paired, [1 - home])} Their query is unknown, and leaving them out would "
                    f"flatter the ranking. Give both tables the column {listed([self._query])}, and join with "
                    f"{option('on', [self._query, *self._join.on])}."
                )
            self.add_notes(f"Dropped {counted(strays, 'unmatched row')} of no known query.")
        return paired.take(paired.rows[home] >= 0)

    def _column(self, paired: Matches, request: Request, queries: Array, drop: bool) -> Column:
        on, side = self._join.on, self._join.side_of(request.column)
        if request.column in on and request.role == "key":
            return paired.key(on.index(request.column))
        own, rows = paired.columns[side][request], paired.rows[side]
        is_score = request.column in self._scores and request.role == "number"
        if not is_score and request != Request(self._truth, "label"):
            return _spread_over_queries(own, rows, queries)
        gaps, lacking = own.missing(), rows < 0
        if is_score and self.trec and side == self._run and DOCUMENT in on:
            own = _ties_broken(own, paired.ids[side][on.index(DOCUMENT)])._replace(absent=gaps)
        if is_score and gaps is not None and self._scores[1:] and not drop:
            # A table of several models' scores is empty where one of them did not return the row.
            lacking = lacking | gaps[rows]
        column = own.take(np.where(lacking, 0 if gaps is None else int(gaps.argmin()), rows))
        return column._replace(lacking=lacking if lacking.any() or not is_score else None)


def _spread_over_queries(column: Column, rows: Array, queries: Array) -> Column:
    """A row that the column's table lacks takes its query's value, if every query has just one."""
    has = rows >= 0
    of_query = np.full(queries.max() + 1, -1)
    of_query[queries[has]] = rows[has]
    if np.array_equal(column.values[of_query[queries[has]]], column.values[rows[has]]):
        rows = np.where(has, rows, of_query[queries])
    return with_gaps(column, rows)


def _ties_broken(scores: Column, documents: Column) -> Column:
    """Numbers in trec_eval's order, in which the later name wins among equal scores."""
    codes, names = group_rows(documents)
    by_name = np.argsort(np.argsort(np.array([*map(as_text, names.tolist())], object), kind="stable"))
    places = np.empty(len(codes))
    places[np.lexsort((by_name[codes], scores.values))] = np.arange(len(codes))
    return scores._replace(values=places / len(codes))
