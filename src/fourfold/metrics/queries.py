"""The metrics of ranked lists: one value for each query, then their mean. Ties earn their expected credit."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.groups import Segments
from fourfold.metrics import counts, ranks
from fourfold.metrics.metric import Family, Metric, Parameter


class Lists(NamedTuple):
    """Blocks of tied rows, query after query, each query's highest score first."""

    queries: Segments
    relevant: Array  # by block
    others: Array  # by block
    gains: Array  # each block's total relevance grade
    ideal: Lists | None = None  # the same rows in the best order; None if every grade is 0 or 1
    missed: Array | int = 0  # by query, the relevant rows that are not in its list
    counts_every_query: bool = False  # one with no relevant row scores 0

    def all_relevant(self) -> Array:
        return self.total(self.relevant) + self.missed

    def total(self, by_block: Array) -> Array:
        return self.queries.total(by_block)

    def before(self, by_block: Array) -> Array:
        """For each block, the total of the blocks above it in its query."""
        passed = np.cumsum(by_block) - by_block
        return passed - self.queries.each(passed[self.queries.starts])

    def positions(self) -> tuple[Array, Array]:
        """How many rows of its query rank above each block, and how many are in it."""
        sizes = self.relevant + self.others
        return self.before(sizes), sizes

    def shuffled(self) -> Lists:
        """The lists of a model that ties every row, whose expected credit is that of a random order."""
        relevant, others, gains = map(self.total, (self.relevant, self.others, self.gains))
        queries = Segments(np.arange(len(gains)), len(gains))
        return self._replace(queries=queries, relevant=relevant, others=others, gains=gains)


def _sum_over_positions(worth: Callable[[Array], Array], above: Array, sizes: Array) -> Array:
    """For each block, the total worth of the positions that it fills, counted from 1."""
    running = np.concatenate([[0], np.cumsum(worth(np.arange(1, (above + sizes).max() + 1)))])
    return running[above + sizes] - running[above]


class QueryMetric(Metric):
    family = Family.MEAN_OF_QUERIES
    of_scores = main = True
    skips = "no relevant row"  # why a query has no value
    counts_positions = True  # so each row must be one unweighted result

    def of_each(self, lists: Lists) -> Array:
        raise NotImplementedError

    def importance(self, lists: Lists) -> Array | float:
        """How much each query counts in the mean."""
        return 1.0

    def ceilings(self, lists: Lists) -> Array | float:
        """The most that any order could score in each query."""
        return 1.0

    def why_undefined(self, margins: Mapping[str, float]) -> str:
        return f"every query has {self.skips}"


class GroupedAuc(QueryMetric):
    name = "grouped_auc"
    meaning = "The chance that a relevant row outranks an irrelevant row of the same query."
    skips = "rows of one class only"
    counts_positions = False
    parameter = Parameter("weight_by", words=("rows", "positives", "equal"), example="equal")

    def of_each(self, lists: Lists) -> Array:
        return ranks.roc_auc.of_sums(
            *kernels.sweep_tables(lists.relevant * 1.0, lists.others * 1.0, lists.queries.starts).T
        )

    def importance(self, lists: Lists) -> Array | float:
        if self.argument == "equal":
            return 1.0
        return lists.total(lists.relevant) + (lists.total(lists.others) if self.argument == "rows" else 0)


class AtK(QueryMetric):
    parameter = Parameter("k", 1, 2**31, whole=True, example="10")

    def ceilings(self, lists: Lists) -> Array | float:
        relevant = lists.all_relevant()
        best = Lists(Segments(np.arange(len(relevant)), len(relevant)), relevant, 0 * relevant, relevant)
        with np.errstate(all="ignore"):
            return np.nan_to_num(self.of_each(best))

    def table(self, lists: Lists) -> tuple[Array, Array, Array, int]:
        """TP, FP, FN and TN when the top k places are called relevant. An empty place is a false positive."""
        above, sizes = lists.positions()
        hits = lists.total(lists.relevant * np.clip(self.argument - above, 0, sizes) / sizes)
        return hits, self.argument - hits, lists.all_relevant() - hits, 0


class PrecisionAtK(AtK):
    name = "precision_at_k"
    meaning = "The share of a query's top k places that hold a relevant row."

    def of_each(self, lists: Lists) -> Array:
        return counts.precision.formula(*self.table(lists))


class RecallAtK(AtK):
    name = "recall_at_k"
    meaning = "The share of a query's relevant rows that are in its top k."

    def of_each(self, lists: Lists) -> Array:
        return counts.recall.formula(*self.table(lists))


class FbetaAtK(AtK):
    name = "fbeta_at_k"
    meaning = "F-beta of a query's top k; F1 unless beta is given."
    beta = 1.0

    def with_beta(self, beta: float) -> FbetaAtK:
        return self.variant(beta=counts.BETA.checked(beta))

    def of_each(self, lists: Lists) -> Array:
        return counts.fbeta.formula(*self.table(lists), self.beta)


class MeanAveragePrecision(QueryMetric):
    name = "mean_average_precision"
    meaning = "Precision at the place of each relevant row, averaged within a query and then over queries."

    def of_each(self, lists: Lists) -> Array:
        # A relevant row in a block's j-th place has, on average, `density` × (j - 1) of its fellows ahead of it.
        above, sizes = lists.positions()
        density = (lists.relevant - 1) / np.maximum(sizes - 1, 1)
        reciprocals = _sum_over_positions(lambda place: 1 / place, above, sizes)
        precisions = (
            lists.before(lists.relevant) + 1 - density * (above + 1)
        ) * reciprocals + density * sizes
        return lists.total(lists.relevant / sizes * precisions) / lists.all_relevant()


class MeanReciprocalRank(QueryMetric):
    name = "mrr"
    meaning = "One over the place of a query's first relevant row (mean reciprocal rank)."

    def of_each(self, lists: Lists) -> Array:
        above, sizes = lists.positions()
        first = np.flatnonzero((lists.relevant > 0) & (lists.before(lists.relevant) == 0))
        values = np.where(lists.all_relevant() > 0, 0.0, np.nan)
        if len(first):
            queries = np.searchsorted(lists.queries.starts, first, side="right") - 1
            values[queries] = _expected_reciprocal(above[first], sizes[first], lists.relevant[first])
        return values


def _expected_reciprocal(above: Array, sizes: Array, relevant: Array) -> Array:
    """The first of r relevant rows among n tied ones is in place j with a chance in step with C(n - j, r - 1)."""
    choices = sizes - relevant + 1
    starts = np.cumsum(choices) - choices
    block = np.repeat(np.arange(len(sizes)), choices)
    skipped = np.arange(len(block)) - starts[block]
    log_factorial = np.concatenate([[0], np.cumsum(np.log(np.arange(1, sizes.max() + 1)))])
    log_chances = log_factorial[sizes[block] - 1 - skipped] - log_factorial[choices[block] - 1 - skipped]
    chances = np.exp(log_chances - log_chances[starts][block])
    return np.add.reduceat(chances / (above[block] + skipped + 1), starts) / np.add.reduceat(chances, starts)


class Ndcg(QueryMetric):
    name = "ndcg"
    meaning = "Relevance summed down a query's list with a falling discount, as a share of the best possible."
    main = False

    def ceilings(self, lists: Lists) -> Array | float:
        return 1.0

    def of_each(self, lists: Lists) -> Array:
        def discount(place: Array) -> Array:
            return (place <= (self.argument or np.inf)) / np.log2(place + 1)

        def gain(ranked: Lists) -> Array:
            above, sizes = ranked.positions()
            return ranked.total(ranked.gains / sizes * _sum_over_positions(discount, above, sizes))

        relevant = lists.all_relevant()
        best = gain(lists.ideal) if lists.ideal else _sum_over_positions(discount, 0 * relevant, relevant)
        return gain(lists) / best


class NdcgAtK(Ndcg, AtK):
    name = "ndcg_at_k"
    meaning = (
        "Relevance summed down a query's top k with a falling discount, as a share of the best possible."
    )
    main = True


grouped_auc = GroupedAuc()
precision_at_k = PrecisionAtK()
recall_at_k = RecallAtK()
fbeta_at_k = FbetaAtK()
mean_average_precision = MeanAveragePrecision()
mrr = MeanReciprocalRank()
ndcg_at_k = NdcgAtK()
ndcg = Ndcg()

QUERY_METRICS: dict[str, QueryMetric] = {
    metric.name: metric for metric in list(globals().values()) if isinstance(metric, QueryMetric)
}


class PerQuery(NamedTuple):
    """A metric's value in each query and the query's weight in the mean. A skipped query has 0 for both."""

    values: Array
    weights: Array

    @classmethod
    def of(cls, metric: QueryMetric, lists: Lists, query_weights: Array | None) -> PerQuery:
        with np.errstate(all="ignore"):
            values = np.clip(metric.of_each(lists), 0, 1)
        if lists.counts_every_query and metric.counts_positions:
            values = np.nan_to_num(values)
        weights = metric.importance(lists) * (1.0 if query_weights is None else query_weights)
        skipped = np.isnan(values)
        return cls(np.where(skipped, 0, values), np.where(skipped, 0.0, weights))

    def mean(self, repeats: Array | None = None) -> float:
        weights = self.weights if repeats is None else self.weights * repeats
        return float((weights * self.values).sum() / weights.sum()) if weights.any() else float("nan")
