"""Sorts rows into a ranked list for each query."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.errors import InputError, blank, option
from fourfold.inputs.classes import Relevance
from fourfold.inputs.groups import ONE_GROUP, Groups, Segments
from fourfold.inputs.numbers import sortable
from fourfold.inputs.sampling import Sampling
from fourfold.metrics.means import Ratio
from fourfold.metrics.queries import AtK, Lists, QueryMetric
from fourfold.uncertainty.statistic import MeanSpread, Statistic

UNEVEN_WEIGHTS = "it counts places in a list, so all rows of a query need the same weight"
# Whole queries are ranked and measured about this many rows at a time, which stay in a core's cache.
BATCH_ROWS = 1 << 17


def _ranked(
    flags: Array, scores: Array, queries: Segments, grades: Array | None, masses: Array | None = None
) -> Lists:
    with_order = grades is not None or masses is not None
    ranked = kernels.rank_runs(flags, sortable(scores), queries.starts, with_order)
    counts, blocks, gains = ranked.counts, len(ranked.scores), None
    if ranked.order is not None:
        cells = kernels.cells_in_order(counts)
        if grades is not None:
            gains = np.bincount(cells, grades[ranked.order], 2 * blocks).reshape(2, -1).sum(axis=0)
        if masses is not None:
            counts = np.bincount(cells, masses[ranked.order], 2 * blocks).reshape(2, -1)
    return Lists(Segments(ranked.starts, blocks), counts[0], counts[1], gains)


def _rank_lists(relevance: Relevance, scores: Array, queries: Segments, masses: Array | None) -> Lists:
    """Of rows that lie query after query. With `masses`, the lists serve grouped AUC alone."""
    flags = relevance.flags
    grades = relevance.grades if masses is None else None
    returned = relevance.returned
    ideal = None if grades is None else _ranked(flags, grades, queries, grades)
    missed: Array | int = 0
    if returned is not None:
        missed = queries.total(~returned & (flags > 0))
        # A query with nothing returned keeps its rows as a list in which none is relevant.
        rows = np.flatnonzero(returned | queries.each(queries.total(returned) == 0))
        flags = (flags & returned)[rows]
        scores = scores[rows]
        queries = Segments.of_codes(queries.codes[rows])
        grades = None if grades is None else (grades * returned)[rows]
        masses = None if masses is None else masses[rows]
    lists = _ranked(flags, scores, queries, grades, masses)
    return replace(lists, ideal=ideal, missed=missed, skips_empty=relevance.skips_empty)


def _in_batches(relevance: Relevance, scores: Array, queries: Array, masses: Array | None) -> list[Lists]:
    """`queries` numbers the queries from 0 with no gap."""
    order, sizes = kernels.order_by_code(queries, int(queries.max()) + 1)
    bounds = np.append(0, sizes.cumsum())
    cuts = np.unique(bounds.searchsorted([*range(0, len(order), BATCH_ROWS), len(order)]))

    def rank(number: int) -> Lists:
        own = bounds[cuts[number] : cuts[number + 1] + 1]
        rows = order[own[0] : own[-1]]
        runs, amounts = Segments(own[:-1] - own[0], len(rows)), None if masses is None else masses[rows]
        return _rank_lists(relevance.take(rows), scores.take(rows), runs, amounts)

    return kernels.run(rank, len(cuts) - 1)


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


def require_level(relevance: Relevance, metrics: Sequence[QueryMetric]) -> None:
    """Among ratings such as 1 to 5, only the user can say which are relevant."""
    if relevance.lacks_level and (needy := [metric.name for metric in metrics if not metric.of_grades]):
        raise InputError(
            f"The labels have no 0, so {needy[0]} would take every rated row as relevant. Give the lowest "
            f"relevant grade, or the relevant one of two labels, as {blank('positive', 'LABEL')}. "
            "Only ndcg and ndcg_at_k can do without."
        )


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


class QueryTotals(NamedTuple):
    """Of one metric over some queries. Those of other queries add."""

    skipped: Array
    weight: Array
    value: Array  # weighted, as are the rest
    no_skill: Array  # in a random order
    ceiling: Array  # in the best
    squared_ceiling: Array

    def statistic(self, metric: QueryMetric, found: MeanSpread) -> Statistic:
        with np.errstate(all="ignore"):
            value, no_skill, mean, squared = (each / self.weight for each in self[2:])
            # The queries' own ceiling if they share one. Otherwise it leaves room for others that allow more.
            variance = squared - mean**2
            highest = np.where(variance > 1e-12, np.minimum(mean + 3 * np.sqrt(variance), 1), mean.round(12))
        value, ceiling = metric.checked(value), np.where(highest > 0, highest, 1)
        # A query that the model gets wrong ranks as with no skill, which can put all that is relevant below a cut-off.
        worst = np.maximum(np.minimum(no_skill, 2 * value - ceiling), 0) * (not isinstance(metric, AtK))
        own = found.statistic(metric, value, no_skill, self.weight, (worst, ceiling))
        return own._replace(ceiling=ceiling)


class QueryLists(NamedTuple):
    batches: list[Lists]
    weights: Array | None  # each query's sampling weight, unless the lists' masses already hold it

    @classmethod
    def of_rows(cls, relevance: Relevance, scores: Array, queries: Array, sampling: Sampling) -> QueryLists:
        return cls.of_part(relevance, scores, queries, sampling, Weighing.of(sampling, queries))

    @classmethod
    def of_part(
        cls, relevance: Relevance, scores: Array, queries: Array, sampling: Sampling, weighing: Weighing
    ) -> QueryLists:
        """Some whole queries, with what the weights of all the queries are like."""
        rows, weights, counts = sampling[:3]
        weights = None if weights is None else weights * kernels.unit_scale(weighing.heaviest)
        if counts is None and not weighing.uneven:
            of_queries = None if weights is None else of_each_query(weights, queries)
            return cls(_in_batches(relevance, scores, queries, None), of_queries)
        return cls(_in_batches(relevance, scores, queries, Sampling(rows, weights, counts).masses), None)

    @property
    def queries(self) -> int:
        return sum(lists.queries.count for lists in self.batches)

    @property
    def empty(self) -> Array:
        """Marks the queries with no relevant row."""
        return np.concatenate([lists.all_relevant() == 0 for lists in self.batches])

    def _of_each(self, read: Callable[[Lists], Iterable[Array | float]]) -> Array:
        """What is read of each query, as rows."""

        def rows(number: int) -> Array:
            lists = self.batches[number]
            return np.array([np.broadcast_to(each, lists.queries.count) for each in read(lists)])

        return np.hstack(kernels.run(rows, len(self.batches)))

    def terms(self, metric: QueryMetric) -> Ratio:
        found = self._of_each(lambda lists: cast(Iterable[Array], metric.terms(lists)))
        return Ratio(*(found if self.weights is None else found * self.weights))

    def totals(self, metric: QueryMetric, terms: Ratio, groups: Groups = ONE_GROUP) -> QueryTotals:
        guessed, ceilings = self._of_each(
            lambda lists: (metric.terms(lists.shuffled).amounts, metric.ceilings(lists))
        )
        if metric.counts_positions and any(np.ndim(lists.missed) for lists in self.batches):
            # Shuffling only what a model returned would credit chance with the model's own choice.
            guessed = guessed * np.nan
        guessed = guessed if self.weights is None else guessed * self.weights
        weights = np.asarray(terms.denominators)
        best = weights * ceilings
        totals = map(groups.total, (weights == 0, weights, terms.amounts, guessed, best))
        return QueryTotals._make([*totals, groups.dot(best, ceilings)])
