"""Joins relevance judgements with the rows that a search returned. A row that only one table has still counts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, counted, listed, option
from fourfold.inputs.column import Column, as_text, stacked
from fourfold.inputs.groups import group_rows
from fourfold.sources.joining import Join, Matches, alike_ids
from fourfold.sources.names import DOCUMENT
from fourfold.sources.table import Request, Table


def with_both_sides(table: Table, query: str, truth: str, scores: Sequence[str], skips_empty: bool) -> Table:
    """The table as ranked lists need it. That differs only if the truth and some scores are joined."""
    if not isinstance(table, Join) or all(table.side_of(name) == table.side_of(truth) for name in scores):
        return table
    return _Retrieval(
        table, table.resolve(query), table.resolve(truth), [*map(table.resolve, scores)], skips_empty
    )


class _Retrieval(Table):
    def __init__(self, join: Join, query: str, truth: str, scores: list[str], skips_empty: bool) -> None:
        super().__init__(join.columns, join.origin, from_file=join.from_file)
        self.declared, self.notes = join.declared, join.notes
        self._join, self._query, self._truth, self._scores = join, Request(query, "key"), truth, scores
        self._judged, self._skips_empty = join.side_of(truth), skips_empty
        self._run = 1 - self._judged
        self._names = join.sides[self._judged].name, join.sides[self._run].name
        self.trec = join.sides[self._run].trec

    def resolve(self, name: str) -> str:
        return self._join.resolve(name)

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        paired = self._join.paired(list(dict.fromkeys([*requests, self._query])), [self._query.column])
        rows = self._rows(paired, drop_unmatched)
        codes = group_rows(self._key(paired, self._query, rows))[0]
        judged, answered = (np.bincount(codes, rows[side] >= 0) > 0 for side in (self._judged, self._run))
        truth, run = self._names
        if count := int((~judged).sum()):
            self.add_notes(
                [f"Left out {counted(count, 'query', 'queries')} of {run} with no judgement in {truth}."]
            )
        if count := int((~answered).sum()):
            some = f"{counted(count, 'query', 'queries')} of {truth} with nothing returned in {run}"
            self.add_notes(
                [f"Left out {some}." if self._skips_empty else f"{some} score{'s' * (count == 1)} 0."]
            )
        kept = (judged & answered if self._skips_empty else judged)[codes]
        rows, codes = rows[:, kept], codes[kept]
        if self.trec:
            self.add_notes([f"{run} is a TREC run, so ties are broken by document name, as in trec_eval."])
        if unjudged := int((rows[self._judged] < 0).sum()):
            has = counted(unjudged, "returned row has", "returned rows have")
            self.add_notes(
                [f"{has} no judgement in {truth}, and count{'s' * (unjudged == 1)} as not relevant."]
            )
        return [self._column(paired, request, rows, codes, drop_unmatched) for request in requests]

    def _rows(self, paired: Matches, drop_unmatched: bool) -> Array:
        """For each side and each row of the result, that side's row, or -1 if it has none."""
        partners, alone = paired.partners, paired.alone(1)
        rows = np.array([np.r_[np.arange(len(partners)), np.full(len(alone), -1)], np.r_[partners, alone]])
        if not (partners >= 0).any():
            raise self._join.no_match(paired)
        if self._query.column in self._join.on:
            return rows
        # A row of the other table alone belongs to no known query.
        home = self._join.side_of(self._query.column)
        if strays := len(paired.alone(1 - home)):
            if not drop_unmatched:
                facts = self._join.unmatched(paired, 1 - home)
                both = option("on", [self._query.column, *self._join.on])
                raise InputError(
                    f"{facts} Their query is unknown, and leaving them out would flatter the ranking. Give "
                    f"both tables the column {listed([self._query.column])}, and join with {both}."
                )
            self.add_notes([f"Dropped {counted(strays, 'unmatched row')} of no known query."])
        return rows[:, rows[home] >= 0]

    def _key(self, paired: Matches, request: Request, rows: Array) -> Column:
        if request.column not in self._join.on:
            return paired.columns[request].take(rows[self._join.side_of(request.column)])
        ours, theirs = alike_ids([ids[self._join.on.index(request.column)] for ids in paired.ids])
        return stacked([ours, theirs]).take(np.where(rows[0] >= 0, rows[0], len(ours.values) + rows[1]))

    def _column(self, paired: Matches, request: Request, rows: Array, queries: Array, drop: bool) -> Column:
        if request.column in self._join.on and request.role == "key":
            return self._key(paired, request, rows)
        side = self._join.side_of(request.column)
        own, lacking = paired.columns[request], rows[side] < 0
        is_score = request.column in self._scores and request.role == "number"
        if not is_score and request != Request(self._truth, "label"):
            return _spread_over_queries(own, rows[side], queries)
        gaps = own.missing()
        if is_score and self.trec and side == self._run and DOCUMENT in self._join.on:
            own = _ties_broken(own, paired.ids[side][self._join.on.index(DOCUMENT)])._replace(absent=gaps)
        if is_score and gaps is not None and self._scores[1:] and not drop:
            # A table of several models' scores is empty where one of them did not return the row.
            lacking = lacking | gaps[rows[side]]
        stand_in = 0 if gaps is None else int(gaps.argmin())
        column = own.take(np.where(lacking, stand_in, rows[side]))
        return column._replace(lacking=lacking if lacking.any() or not is_score else None)


def _spread_over_queries(column: Column, rows: Array, queries: Array) -> Column:
    """A row that the column's table lacks takes its query's value, if every query has just one."""
    has = rows >= 0
    of_query = np.full(queries.max() + 1, -1)
    of_query[queries[has]] = rows[has]
    if np.array_equal(column.values[of_query[queries[has]]], column.values[rows[has]]):
        rows = np.where(has, rows, of_query[queries])
    taken, unknown = column.take(np.maximum(rows, 0)), rows < 0
    if not unknown.any():
        return taken
    return taken._replace(absent=unknown if taken.absent is None else unknown | taken.absent)


def _ties_broken(scores: Column, documents: Column) -> Column:
    """Numbers in trec_eval's order, in which the later name wins among equal scores."""
    codes, names = group_rows(documents)
    by_name = np.argsort(np.argsort(np.array([*map(as_text, names.tolist())], object), kind="stable"))
    places = np.empty(len(codes))
    places[np.lexsort((by_name[codes], scores.values))] = np.arange(len(codes))
    return scores._replace(values=places / len(codes))
