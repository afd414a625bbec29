"""Joins relevance judgements with the rows that a search returned. A row that only one table has still counts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, counted, listed, option
from fourfold.inputs.column import Column, as_text
from fourfold.inputs.groups import group_rows
from fourfold.sources.joining import Join, Matches, with_gaps
from fourfold.sources.names import DOCUMENT
from fourfold.sources.table import Request, Table


def with_both_sides(table: Table, query: str, truth: str, scores: Sequence[str], skips_empty: bool) -> Table:
    """The table as ranked lists need it. That differs only if the truth and some scores are joined."""
    if not isinstance(table, Join) or all(table.side_of(name) == table.side_of(truth) for name in scores):
        return table
    return _Retrieval(table, query, truth, scores, skips_empty)


class _Retrieval(Table):
    def __init__(self, join: Join, query: str, truth: str, scores: Sequence[str], skips_empty: bool) -> None:
        super().__init__(join.columns, join.origin, from_file=join.from_file)
        self.declared, self.notes = join.declared, join.notes
        self._query, self._truth, *self._scores = map(join.resolve, (query, truth, *scores))
        self._join, self._judged, self._skips_empty = join, join.side_of(truth), skips_empty
        self._run = 1 - self._judged
        self.trec = join.sides[self._run].trec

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
        paired = paired._replace(rows=paired.rows[:, kept])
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
        return paired._replace(rows=paired.rows[:, paired.rows[home] >= 0])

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
