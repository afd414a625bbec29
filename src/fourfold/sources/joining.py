"""Two tables side by side, matched on an ID column. Rows keep the first table's order."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, counted, listed, option, shown
from fourfold.inputs.column import Column
from fourfold.sources.levels import same_kind
from fourfold.sources.names import loose
from fourfold.sources.table import Request, Table


class Join(Table):
    def __init__(self, first: Table, second: Table, on: str) -> None:
        self.sides = (first, second)
        self._ids = [side.resolve(on) for side in self.sides]
        prefixes = [PurePath(side.origin[0]).name.partition(".")[0] for side in self.sides]
        if loose(prefixes[0]) == loose(prefixes[1]) or not all(map(str.isidentifier, prefixes)):
            prefixes = ["data", "join"]
        shared = {*map(loose, first.columns)} & {*map(loose, second.columns)}
        # For each of our names: the side that holds the column, and its name there.
        self._homes = {self._ids[0]: (0, self._ids[0])}
        self._doubles: dict[str, list[str]] = {}
        for index, side in enumerate(self.sides):
            for column in (column for column in side.columns if column != self._ids[index]):
                name = f"{prefixes[index]}.{column}" if loose(column) in shared else column
                self._homes[name] = (index, column)
                if name != column:
                    self._doubles.setdefault(loose(column), []).append(name)
        from_file = first.from_file or second.from_file
        super().__init__(list(self._homes), first.origin + second.origin, from_file=from_file)
        self.add_notes(first.notes + second.notes)

    def discover(self, name: str) -> None:
        for index, side in enumerate(self.sides):
            side.discover(name)
            if (
                name in side.columns
                and name not in (*self._homes, *self._ids)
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

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        ids = []
        fetched: dict[Request, Column] = {}
        for index, side in enumerate(self.sides):
            ours = [request for request in requests if self._homes[request.column][0] == index]
            theirs = [Request(self._homes[request.column][1], request.role) for request in ours]
            id_column, *columns = side.fetch([Request(self._ids[index], "key"), *theirs], drop_unmatched)
            ids.append(id_column)
            fetched.update(zip(ours, columns, strict=True))
            self.add_notes(side.notes)
        rows = self._match(ids, drop_unmatched)
        return [
            fetched[request]
            .take(rows[self._homes[request.column][0]])
            ._replace(name=f"column {shown(request.column)}")
            for request in requests
        ]

    def _match(self, ids: list[Column], drop_unmatched: bool) -> tuple[Array, Array]:
        """The rows of each side that pair up."""
        comparable = [column.values for column in same_kind(ids)]
        orders = [_order(column, values) for column, values in zip(ids, comparable, strict=True)]
        ours, theirs = (values[order] for values, order in zip(comparable, orders, strict=True))
        at = np.searchsorted(theirs, ours).clip(max=len(theirs) - 1)
        found = theirs[at] == ours if len(theirs) else np.zeros(len(ours), bool)
        partners = np.full(len(ours), -1)
        partners[orders[0][found]] = orders[1][at[found]]
        kept = np.flatnonzero(partners >= 0)
        rows = kept, partners[kept]
        if any(len(kept) < len(values) for values in comparable):
            self._report_unmatched(ids, rows, drop_unmatched)
        return rows

    def _report_unmatched(self, ids: list[Column], rows: tuple[Array, Array], drop: bool) -> None:
        sentences = []
        for index, column in enumerate(ids):
            alone = np.ones(len(column.values), bool)
            alone[rows[index]] = False
            if count := int(alone.sum()):
                examples = listed(column.value(row) for row in np.flatnonzero(alone)[:3])
                sentences.append(
                    f"{counted(count, 'ID')} of {self.sides[index].name} {'is' if count == 1 else 'are'} "
                    f"not in {self.sides[1 - index].name} ({'such as ' * (count > 3)}{examples})."
                )
        facts, matched = " ".join(sentences), len(rows[0])
        if not matched:
            raise InputError(f"No ID in {ids[0].name} matches. {facts} Write the IDs alike in both.")
        if not drop:
            raise InputError(
                f"{facts} Add the rows that are lacking, or use {option('missing', 'drop')} to evaluate only "
                f"the {counted(matched, 'row')} in both."
            )
        self.add_notes([f"{facts} That leaves {counted(matched, 'row')} in both."])


def _order(ids: Column, values: Array) -> Array:
    """The rows in order of their IDs, each of which must be there and be unique."""
    if (missing := ids.missing()) is not None:
        raise InputError(f"The ID in {ids.name} is empty at {ids.place(int(missing.argmax()))}. Fill it in.")
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    repeats = order[1:][ordered[1:] == ordered[:-1]]
    if repeats.size:
        again = int(repeats.min())
        first = int((values == values[again]).argmax())
        raise InputError(
            f"The ID {shown(ids.value(again))} in {ids.name} is at both {ids.place(first)} and "
            f"{ids.place(again)} ({counted(repeats.size, 'repeat')} in all). A join needs each ID once."
        )
    return order
