"""Two tables side by side, matched on ID columns. Rows keep the first table's order."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, counted, joined, listed, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.keys import group_numbers
from fourfold.inputs.levels import same_kind
from fourfold.sources.names import loose
from fourfold.sources.table import Request, Table


class PairedRows(NamedTuple):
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
        self.add_notes(first.notes + second.notes)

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

    def requests_of(self, index: int, requests: Sequence[Request]) -> list[Request]:
        """What one side has to supply: its IDs, and then its share of the columns."""
        homes = ((self._homes[request.column], request.role) for request in requests)
        own = [Request(column, role) for (side, column), role in homes if side == index]
        return [*(Request(name, "key") for name in self._ids[index]), *own]

    def paired(self, requests: Sequence[Request]) -> PairedRows:
        ids = []
        fetched: dict[Request, Column] = {}
        for index, side in enumerate(self.sides):
            ours = [request for request in requests if self._homes[request.column][0] == index]
            needed = self.requests_of(index, requests)
            keys, theirs = needed[: len(self.on)], needed[len(self.on) :]
            distinct = list(dict.fromkeys(needed))
            found = dict(zip(distinct, side.fetch(distinct, False), strict=True))
            ids.append([found[key] for key in keys])
            for request, own in zip(ours, theirs, strict=True):
                fetched[request] = found[own]._replace(name=f"column {shown(request.column)}")
            self.add_notes(side.notes)
        return PairedRows(ids, fetched, _partners(ids))

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        paired = self.paired(requests)
        kept = np.flatnonzero(paired.partners >= 0)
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
                    f"only the {both}.{ranked * (len(self.on) > 1)}"
                )
            self.add_notes([f"{facts} That leaves {both}."])
        rows = kept, paired.partners[kept]
        return [paired.columns[request].take(rows[self._homes[request.column][0]]) for request in requests]

    def unmatched(self, paired: PairedRows, side: int) -> str:
        """A sentence on the IDs that only this side has."""
        count = len(alone := paired.alone(side))
        examples = listed(id_at(paired.ids[side], row) for row in alone[:3])
        return (
            f"{counted(count, 'ID')} of {self.sides[side].name} {'is' if count == 1 else 'are'} "
            f"not in {self.sides[1 - side].name} ({'such as ' * (count > 3)}{examples})."
        )

    def _all_unmatched(self, paired: PairedRows) -> str:
        return " ".join(self.unmatched(paired, side) for side in (0, 1) if len(paired.alone(side)))

    def no_match(self, paired: PairedRows) -> InputError:
        return InputError(
            f"No ID in {_names(paired.ids[0])} matches. {self._all_unmatched(paired)} Write the IDs alike in both."
        )


def _names(ids: list[Column]) -> str:
    return joined([column.name for column in ids])


def id_at(ids: list[Column], row: int) -> object:
    return tuple(column.value(row) for column in ids) if ids[1:] else ids[0].value(row)


def comparable_ids(ids: list[list[Column]]) -> list[Array]:
    """For each side, one value for each row, which is equal where all the ID columns are."""
    for column in (column for side in ids for column in side):
        if (missing := column.missing()) is not None:
            place = column.place(int(missing.argmax()))
            raise InputError(f"The ID in {column.name} is empty at {place}. Fill it in.")
    first, *others = ([column.values for column in same_kind(pair)] for pair in zip(*ids, strict=True))
    if not others or not any(map(len, first)):
        return first
    codes = np.concatenate(first)
    for pair in others:
        more, values = group_numbers(np.concatenate(pair))
        codes = group_numbers(codes)[0] * len(values) + more
    return np.split(codes, np.cumsum([len(side) for side in first])[:-1])


def _partners(ids: list[list[Column]]) -> Array:
    comparable = comparable_ids(ids)
    orders = [order_of_ids(columns, values) for columns, values in zip(ids, comparable, strict=True)]
    ours, theirs = (values[order] for values, order in zip(comparable, orders, strict=True))
    at = np.searchsorted(theirs, ours).clip(max=len(theirs) - 1)
    found = theirs[at] == ours if len(theirs) else np.zeros(len(ours), bool)
    partners = np.full(len(ours), -1)
    partners[orders[0][found]] = orders[1][at[found]]
    return partners


def order_of_ids(ids: list[Column], values: Array) -> Array:
    """The rows in order of their IDs, each of which must be unique."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    repeats = order[1:][ordered[1:] == ordered[:-1]]
    if repeats.size:
        again = int(repeats.min())
        first = int((values == values[again]).argmax())
        several = f" If it takes several columns to tell rows apart, list them all as {option('on')}."
        raise InputError(
            f"The ID {shown(id_at(ids, again))} in {_names(ids)} is at both {ids[0].place(first)} and "
            f"{ids[0].place(again)} ({counted(repeats.size, 'repeat')} in all). A join needs each ID once."
            + several
            * (len(ids) == 1)
        )
    return order
