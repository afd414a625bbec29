"""The variance of a score metric, from each row's influence on it. For ROC AUC this is DeLong's method."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.spans import ScoreMetric, Span, SpanReader, Terms
from fourfold.uncertainty.clusters import Spread, bessel
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Sizes


class RankingTerms(NamedTuple):
    """A metric after the first pass over a ranking."""

    metric: ScoreMetric
    terms: Array
    value: Array

    @classmethod
    def of(cls, metric: ScoreMetric, by_span: Sequence[Terms]) -> RankingTerms:
        terms = np.array(by_span, float)
        return cls(metric, terms, metric.value(terms))

    def influence(self, span: Span, sizes: Sizes) -> tuple[Array, Array]:
        """Of a positive and of a negative row in each block, by share of the whole mass."""
        of_positive, of_negative = self.metric.influence(span, self.terms)
        up, down = span.each(np.sqrt(class_factors(span, sizes)))
        return of_positive * up, of_negative * down

    def statistic(
        self, sizes: Sizes, mass: Array, variances: Array | None, squares: Array | None = None
    ) -> Statistic:
        """`variances` are of independent rows: the metric's, and its parts from the positives and the negatives.

        With clusters, `squares` are the fields of a `Spread`.
        """
        known, finite = np.nan if variances is None else variances, np.isfinite(self.value)
        total, from_positives, from_negatives = np.where([finite] * 3, known, np.nan)
        found = Statistic(
            self.value,
            no_skill=self.metric.no_skill(sizes.prevalence) + np.zeros(np.shape(self.value)),
            units=sizes.behind(self.metric),
            mass=mass,
            variance=total,
            sizes=sizes,
            from_positives=from_positives,
            from_negatives=from_negatives,
            detail=self.metric.detail(self.terms) if self.terms.ndim else None,
        )
        if sizes.of_rows is None:
            return found
        squares = np.where([finite] * len(Spread._fields), np.nan if squares is None else squares, np.nan)
        rows = sizes.of_rows.behind(self.metric)
        return found._replace(variance=squares[0]).in_clusters(squares, total, rows, corrected=True)


def class_factors(span: Span, sizes: Sizes) -> Array:
    """What the squared influences of positives and of negatives are multiplied by: each class divides by n - 1."""
    return span.whole**2 * bessel(np.array([sizes.positives, sizes.negatives]))


def first_pass(metrics: Sequence[ScoreMetric], spans: SpanReader) -> list[RankingTerms]:
    """One pass for all metrics."""
    ready = [metric.prepared(spans) for metric in metrics]
    by_span = spans.map(lambda span: [metric.terms(span) for metric in ready]) if ready else []
    return [RankingTerms.of(*pair) for pair in zip(ready, zip(*by_span, strict=True), strict=True)]


def span_variances(found: Sequence[RankingTerms], span: Span, sizes: Sizes, squares: Array) -> Array:
    """What a span of independent rows adds to each metric's `variances`, given the rows' squared shares."""
    groups, parts = span.groups, np.zeros((len(found), 3, *span.groups.shape))
    for own, each in zip(parts, found, strict=True):
        for side, values in enumerate(each.metric.influence(span, each.terms)):
            own[1 + side] = (
                groups.weighted_squares(squares[side], values)
                if values.ndim
                else squares[side].sum() * values**2
            )
    parts[:, 1:] *= class_factors(span, sizes)
    parts[:, 0] = parts[:, 1] + parts[:, 2]
    return parts
