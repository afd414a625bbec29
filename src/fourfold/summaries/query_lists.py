"""Sorts rows into a ranked list for each query."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.errors import option
from fourfold.inputs.numbers import sortable
from fourfold.inputs.relevance import Relevance
from fourfold.inputs.sampling import Sampling
from fourfold.metrics.queries import Lists, PerQuery, QueryMetric

UNEVEN_WEIGHTS = "it counts places in a list, so all rows of a query need the same weight"


def _ranked(flags: Array, scores: Array, queries: Array, amounts: Array | None) -> tuple[Array, Array, Array]:
    """Each query's first block, and each block's relevant and other mass."""
    places = kernels.locate(sortable(scores))
    distinct = len(places.scores)
    # One integer orders rows by query and then by score; the highest comes first.
    keys, masses, _ = kernels.tabulate(flags, -(queries * distinct + places.blocks), amounts)
    return np.searchsorted(-keys, np.arange(-keys[-1] // distinct + 1) * distinct), masses[0], masses[1]


def rank_lists(relevance: Relevance, scores: Array, queries: Array, masses: Array | None = None) -> Lists:
    """`queries` numbers the queries from 0 with no gap. With `masses`, the lists serve grouped AUC alone."""
    flags, grades = relevance
    starts, relevant, others = _ranked(flags, scores, queries, masses)
    if grades is None or masses is not None:
        return Lists(starts, relevant, others, relevant)

    def graded(by: Array, *counted: Array) -> Lists:
        return Lists(counted[0], counted[1], counted[2], _ranked(flags, by, queries, grades)[1])

    return graded(scores, starts, relevant, others)._replace(
        ideal=graded(grades, *_ranked(flags, grades, queries, None))
    )


def of_each_query(values: Array, queries: Array) -> Array | None:
    """The one value that each query's rows share, or None if some query has two."""
    shared = np.empty(queries.max() + 1, values.dtype)
    shared[queries] = values
    return shared if np.array_equal(shared[queries], values) else None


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

    def __add__(self, other: Any) -> Weighing:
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

    def no_skill(self, metric: QueryMetric) -> float:
        return PerQuery.of(metric, self.lists.shuffled(), self.weights).mean()
