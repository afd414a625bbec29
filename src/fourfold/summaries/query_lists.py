"""Sorts rows into a ranked list for each query."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.errors import InputError, option
from fourfold.inputs.groups import Segments
from fourfold.inputs.numbers import sortable
from fourfold.inputs.relevance import Relevance
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.traps import is_reversed
from fourfold.metrics.queries import Lists, PerQuery, QueryMetric

QUERIES_SEEN = 200
UNEVEN_WEIGHTS = "it counts places in a list, so all rows of a query need the same weight"


def _ranked(flags: Array, scores: Array, queries: Array, amounts: Array | None) -> Lists:
    """With a gain of 1 for each relevant row."""
    places = kernels.locate(sortable(scores))
    distinct = len(places.scores)
    # One integer orders rows by query and then by score; the highest comes first.
    keys, masses, _ = kernels.tabulate(flags, -(queries * distinct + places.blocks), amounts)
    starts = np.searchsorted(-keys, np.arange(-keys[-1] // distinct + 1) * distinct)
    return Lists(Segments(starts, len(keys)), masses[0], masses[1], masses[0])


def rank_lists(relevance: Relevance, scores: Array, queries: Array, masses: Array | None = None) -> Lists:
    """`queries` numbers the queries from 0 with no gap. With `masses`, the lists serve grouped AUC alone."""
    flags, grades, returned = relevance.flags, relevance.grades, relevance.returned
    ideal = None
    if grades is not None and masses is None:
        ideal = _ranked(flags, grades, queries, None)._replace(gains=_gains(grades, grades, queries))
    missed: Array | int = 0
    if returned is not None:
        missed = np.bincount(queries[~returned & (flags > 0)], minlength=queries.max() + 1)
        # A query with nothing returned keeps its rows as a list in which none is relevant.
        rows = np.flatnonzero(returned | (np.bincount(queries, returned) == 0)[queries])
        flags, scores, queries = (flags & returned)[rows], scores[rows], queries[rows]
        grades = None if grades is None else (grades * returned)[rows]
        masses = None if masses is None else masses[rows]
    lists = _ranked(flags, scores, queries, masses)
    if grades is not None and ideal is not None:
        lists = lists._replace(gains=_gains(grades, scores, queries), ideal=ideal)
    return lists._replace(missed=missed, counts_every_query=relevance.counts_every_query)


def _gains(grades: Array, scores: Array, queries: Array) -> Array:
    return _ranked((grades > 0).view(np.uint8), scores, queries, grades).gains


def of_each_query(values: Array, queries: Array) -> Array | None:
    """The one value that each query's rows share, or None if some query has two."""
    shared = np.empty(queries.max() + 1, values.dtype)
    shared[queries] = values
    return shared if np.array_equal(shared[queries], values) else None


def clusters_of_queries(clusters: Array, queries: Array) -> Array:
    if (shared := of_each_query(clusters, queries)) is None:
        raise InputError(
            f"Some query has rows in two clusters. With {option('query')}, {option('cluster')} groups whole "
            "queries, such as those of one user."
        )
    return shared


def why_no_positions(sampling: Sampling, queries: Array) -> str | None:
    """Says why these rows have no definite places in their lists, or gives None if they have."""
    if sampling.counts is not None:
        return f"it counts places in a list, so it needs a row for each result in place of {option('counts')}"
    if Weighing.of(sampling, queries).uneven:
        return UNEVEN_WEIGHTS
    return None


class Weighing(NamedTuple):
    """What the weights of some rows are like."""

    heaviest: float = 1.0
    uneven: bool = False  # they differ within some query

    @classmethod
    def of(cls, sampling: Sampling, queries: Array) -> Weighing:
        weights = sampling.weights
        return cls() if weights is None else cls(weights.max(), of_each_query(weights, queries) is None)

    def merge(self, other: Weighing) -> Weighing:
        return Weighing(max(self.heaviest, other.heaviest), self.uneven or other.uneven)


class QueryLists(NamedTuple):
    lists: Lists
    weights: Array | None  # each query's sampling weight, unless the lists' masses already hold it

    @classmethod
    def of_rows(cls, relevance: Relevance, scores: Array, queries: Array, sampling: Sampling) -> QueryLists:
        return cls.of_part(relevance, scores, queries, sampling, Weighing.of(sampling, queries))

    @classmethod
    def of_part(
        cls, relevance: Relevance, scores: Array, queries: Array, sampling: Sampling, weighing: Weighing
    ) -> QueryLists:
        """Some whole queries, with what the weights of all the queries are like."""
        rows, weights, counts, _, _ = sampling
        weights = None if weights is None else weights * kernels.unit_scale(weighing.heaviest)
        if counts is None and not weighing.uneven:
            return cls(
                rank_lists(relevance, scores, queries),
                None if weights is None else of_each_query(weights, queries),
            )
        return cls(rank_lists(relevance, scores, queries, Sampling(rows, weights, counts).masses), None)

    def measure(self, metric: QueryMetric) -> PerQuery:
        return PerQuery.of(metric, self.lists, self.weights)

    def runs_backwards(self, sampling: Sampling) -> bool:
        """Whether the relevant rows of the first queries clearly tend to come last."""
        if sampling.weights is not None and self.weights is None:
            return False  # the lists hold weights, and the test needs numbers of rows
        starts = self.lists.queries.starts[: QUERIES_SEEN + 1]
        starts, stop = (starts[:-1], starts[-1]) if len(starts) > QUERIES_SEEN else (starts, None)
        relevant, others = self.lists.relevant[:stop] * 1.0, self.lists.others[:stop] * 1.0
        wins, losses = kernels.sweep_tables(relevant, others, starts).sum(axis=0)[:2].tolist()
        return wins < losses and is_reversed(
            wins / (wins + losses), np.add.reduceat(relevant, starts), np.add.reduceat(others, starts)
        )

    def shuffled(self) -> QueryLists:
        return self._replace(lists=self.lists.shuffled())
