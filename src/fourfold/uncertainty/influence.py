"""The variance of a score metric, from each row's influence on it. For ROC AUC this is DeLong's method."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, combined
from fourfold.metrics.spans import ScoreMetric, Sides, Span, SpanReader, Terms
from fourfold.uncertainty.clusters import ClusterMoments, bessel
from fourfold.uncertainty.spread import Spread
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
        self, sizes: Sizes, mass: Array, variances: Array | None, spread: Spread | None = None
    ) -> Statistic:
        """`variances` are of independent rows: the metric's, and its parts from the positives and the negatives.

        `spread` is that under the design, if the rows are not independent.
        """
        finite = np.isfinite(self.value)
        known = np.full((3, *finite.shape), np.nan) if variances is None else variances
        total, from_positives, from_negatives = np.where(finite, known, np.nan)
        found = Statistic(
            self.value,
            no_skill=self.metric.no_skill(sizes.prevalence) + np.zeros(finite.shape),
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
        unknown = np.full(finite.shape, np.nan)
        spread = spread or Spread(unknown, ClusterMoments.of_equals(unknown, unknown))
        spread = combined([spread], lambda arrays: np.where(finite, arrays[0], np.nan))
        found = found._replace(variance=spread.variance)
        return found.under(spread, total, sizes.of_rows.behind(self.metric), corrected=True)


def class_factors(span: Span, sizes: Sizes) -> Array:
    """What the squared influences of positives and of negatives are multiplied by: each class divides by n - 1."""
    return span.whole**2 * bessel(np.array([sizes.positives, sizes.negatives]))


def first_pass(metrics: Sequence[ScoreMetric], spans: SpanReader) -> list[RankingTerms]:
    """One pass for all metrics."""
    ready = [metric.prepared(spans) for metric in metrics]
    by_span = spans.map(lambda span: [metric.terms(span) for metric in ready]) if ready else []
    return [RankingTerms.of(*pair) for pair in zip(ready, zip(*by_span, strict=True), strict=True)]


def _moments(span: Span, squares: Array, bases: Sides) -> Array:
    first, second = (base if base.ndim else np.full(len(span.scores), base) for base in bases)
    return kernels.moments(squares, first, second, span.groups.starts).reshape(3, 2, *span.groups.shape)


class BaseMoments(NamedTuple):
    """What the first pass keeps of a span, so that the second seldom reads it. Rows weigh their squared share."""

    weights: Array  # of the positives and of the negatives
    by_metric: list[Array | None]  # the weight, mean and spread of its `bases`, if it has those

    @classmethod
    def of(cls, metrics: Sequence[ScoreMetric], span: Span, squares: Array) -> BaseMoments:
        bases = [metric.bases(span) for metric in metrics]
        found = [None if each is None else _moments(span, squares, each) for each in bases]
        weights = [each[0] for each in found if each is not None]
        return cls(weights[0] if weights else span.groups.total(squares), found)


def span_variances(
    found: Sequence[RankingTerms], span: Span, sizes: Sizes, known: BaseMoments, squares: Callable[[], Array]
) -> Array:
    """What a span of independent rows adds to each metric's `variances`. `squares` gives the rows' squared shares."""
    lines = np.zeros((5, len(found), 2, *span.groups.shape))
    for number, (each, moments) in enumerate(zip(found, known.by_metric, strict=True)):
        line, own = each.metric.influence_line(span, each.terms), lines[:, number]
        (own[0, 0], own[0, 1]), (own[1, 0], own[1, 1]) = line.offsets, line.slopes
        if line.bases is None:
            own[2:] = moments
        elif line.bases[0].ndim + line.bases[1].ndim:
            own[2:] = _moments(span, squares(), line.bases)
        else:
            own[2], (own[3, 0], own[3, 1]) = known.weights, line.bases
    offsets, slopes, weights, means, spreads = lines
    # Roots come first, since the influence of a very light class may be too large to square.
    parts = np.square(np.sqrt(weights) * (offsets + slopes * means)) + np.square(np.sqrt(spreads) * slopes)
    parts *= class_factors(span, sizes)
    return np.concatenate([parts.sum(axis=1, keepdims=True), parts], axis=1)
