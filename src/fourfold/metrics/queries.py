"""The metrics of ranked lists: one value for each query, then their mean. Ties earn their expected credit."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.caching import cached_property
from fourfold.inputs.groups import Segments, group_numbers, one_of_each
from fourfold.metrics import counts, ranks
from fourfold.metrics.means import MeanMetric, Ratio
from fourfold.metrics.metric import Parameter, by_name


class Hits(NamedTuple):
    """The blocks that have some relevance. No other earns anything."""

    queries: Array
    above: Array  # how many rows of its query rank higher
    relevant_above: Array
    sizes: Array
    relevant: Array
    gains: Array


@dataclass(eq=False, repr=False)
class Lists:
    """Blocks of tied rows, query after query, each query's highest score first."""

    queries: Segments
    relevant: Array  # by block
    others: Array  # by block
    gains: Array | None = None  # each block's total relevance grade; None if every grade is 0 or 1
    ideal: Lists | None = None  # with grades, the same rows in the best order
    missed: Array | int = 0  # by query, the relevant rows that are not in its list
    skips_empty: bool = False  # a query with no relevant row is left out, where it would score 0

    @classmethod
    def of_ties(cls, relevant: Array, others: Array) -> Lists:
        """Each query is one block."""
        return cls(Segments(np.arange(len(relevant)), len(relevant)), relevant, others)

    @cached_property
    def totals(self) -> tuple[Array, Array]:
        """Each list's relevant and other rows."""
        if self.queries.count == self.queries.size:
            return self.relevant, self.others
        return self.queries.total(self.relevant), self.queries.total(self.others)

    def all_relevant(self) -> Array:
        return self.totals[0] + self.missed

    @cached_property
    def hits(self) -> Hits:
        gains = self.relevant if self.gains is None else self.gains
        blocks, sizes = np.flatnonzero(gains > 0), self.relevant + self.others
        queries, relevant, own_sizes = self.queries.codes[blocks], self.relevant[blocks], sizes[blocks]
        in_lists = self.totals[0], self.totals[0] + self.totals[1]
        relevant_before, rows_before = ((each.cumsum() - each)[queries] for each in in_lists)
        above, relevant_above = sizes.cumsum()[blocks] - own_sizes, relevant.cumsum() - relevant
        return Hits(
            queries, above - rows_before, relevant_above - relevant_before, own_sizes, relevant, gains[blocks]
        )

    def total(self, by_hit: Array) -> Array:
        return np.bincount(self.hits.queries, by_hit, self.queries.count)

    @cached_property
    def shuffled(self) -> Lists:
        """The lists of a model that ties every row, whose expected credit is that of a random order."""
        tied = Lists.of_ties(*self.totals)
        gains = None if self.gains is None else self.queries.total(self.gains)
        return replace(self, queries=tied.queries, relevant=tied.relevant, others=tied.others, gains=gains)


def _sum_over_positions(worth: Callable[[Array], Array], above: Array, sizes: Array) -> Array:
    """For each block, the total worth of the positions that it fills, counted from 1."""
    running = np.concatenate([[0], np.cumsum(worth(np.arange(1, (above + sizes).max(initial=0) + 1)))])
    return running[above + sizes] - running[above]


class QueryMetric(MeanMetric):
    of_scores = main = by_student = True
    skips = "no relevant row"  # why a query has no value
    counts_positions = True  # so each row must be one unweighted result
    of_grades = False  # it reads each row's grade, and not whether the row is relevant

    def of_each(self, lists: Lists) -> Array:
        raise NotImplementedError

    def terms(self, lists: Lists) -> Ratio:
        """A query that is skipped has a denominator of 0."""
        with np.errstate(all="ignore"):
            values = self.of_each(lists)
        # With nothing to find, a query scores 0, as in trec_eval.
        kept = lists.all_relevant() > 0 if lists.skips_empty else np.ones(len(values))
        return Ratio(np.minimum(np.fmax(values, 0), 1) * kept, kept)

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

    def terms(self, lists: Lists) -> Ratio:
        sums = kernels.sweep_tables(lists.relevant * 1.0, lists.others * 1.0, lists.queries.starts)
        with np.errstate(all="ignore"):
            values = ranks.roc_auc.of_sums(*sums)
        weights = ~np.isnan(values) * self._importance(lists) * 1.0
        return Ratio(np.fmax(values, 0) * weights, weights)

    def _importance(self, lists: Lists) -> Array | float:
        """How much each query counts in the mean."""
        if self.argument == "equal":
            return 1.0
        relevant, others = lists.totals
        return relevant + others if self.argument == "rows" else relevant


class AtK(QueryMetric):
    parameter = Parameter("k", 1, 2**31, whole=True, example="10")

    def ceilings(self, lists: Lists) -> Array | float:
        relevant = lists.all_relevant()
        with np.errstate(all="ignore"):
            return np.fmax(self.of_each(Lists.of_ties(relevant, 0 * relevant)), 0)

    def table(self, lists: Lists) -> tuple[Array, Array, Array, int]:
        """TP, FP, FN and TN when the top k places are called relevant. An empty place is a false positive."""
        hits = lists.hits
        found = lists.total(hits.relevant * np.clip(self.argument - hits.above, 0, hits.sizes) / hits.sizes)
        return found, self.argument - found, lists.all_relevant() - found, 0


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
        hits = lists.hits
        density = (hits.relevant - 1) / np.maximum(hits.sizes - 1, 1)
        reciprocals = _sum_over_positions(lambda place: 1 / place, hits.above, hits.sizes)
        ahead = hits.relevant_above + 1 - density * (hits.above + 1)
        precisions = ahead * reciprocals + density * hits.sizes
        return lists.total(hits.relevant / hits.sizes * precisions) / lists.all_relevant()


class MeanReciprocalRank(QueryMetric):
    name = "mrr"
    meaning = "One over the place of a query's first relevant row (mean reciprocal rank)."

    def of_each(self, lists: Lists) -> Array:
        hits = lists.hits
        first = np.flatnonzero((hits.relevant > 0) & (hits.relevant_above == 0))
        values = np.zeros(lists.queries.count)
        if len(first):
            above, sizes, relevant = hits.above[first], hits.sizes[first], hits.relevant[first]
            # Most queries share their three numbers with others.
            base = sizes.max() + 1
            kinds = group_numbers(group_numbers(above * base + sizes)[0] * base + relevant)[0]
            one = one_of_each(kinds)
            values[hits.queries[first]] = _expected_reciprocal(above[one], sizes[one], relevant[one])[kinds]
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
    main, of_grades = False, True

    def ceilings(self, lists: Lists) -> Array | float:
        return 1.0

    def of_each(self, lists: Lists) -> Array:
        def discount(place: Array) -> Array:
            return (place <= (self.argument or np.inf)) / np.log2(place + 1)

        def gain(ranked: Lists) -> Array:
            hits = ranked.hits
            discounts = _sum_over_positions(discount, hits.above, hits.sizes)
            return ranked.total(hits.gains / hits.sizes * discounts)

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

QUERY_METRICS = by_name(*(each for each in list(globals().values()) if isinstance(each, QueryMetric)))
