"""The variance of a score metric, from each row's influence on it. For ROC AUC this is DeLong's method."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.metrics.ranks import roc_auc
from fourfold.metrics.spans import ScoreMetric, Sides, Span, SpanReader, Terms
from fourfold.uncertainty.limits import Missed, bessel, missed_weights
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
        of_positive, of_negative = self.metric.by_block(span, self.terms)
        up, down = span.each(influence_factors(span, sizes))
        return of_positive * up, of_negative * down

    def statistic(
        self, sizes: Sizes, mass: Array, sums: Array | None, weights: Array, spread: Spread | None = None
    ) -> Statistic:
        """`sums` are the `span_sums` of independent rows, and `weights` the `missed_in_ranking`.

        `spread` is that under the design, if the rows are not independent.
        """
        (metric, terms, value), units = self, sizes.behind(self.metric)
        rows = sizes.of_rows.behind(metric) if sizes.of_rows else units
        with np.errstate(all="ignore"):
            zero = 0 * value  # NaN where the value is not finite
            known = (np.full((3, *value.shape), np.nan) if sums is None else sums) + zero
            steps = metric.mistakes(value, terms, weights, sizes.prevalence, known[1:]) if terms.ndim else ()
            missed = Missed.of_steps(np.array([*steps, metric.success(value, rows)]))
        no_skill = metric.no_skill(sizes.prevalence) + 0 * mass
        detail = metric.detail(terms) if terms.ndim else None
        variance = known[0] if spread is None else spread.variance + zero
        found = Statistic(value, no_skill, units, mass, variance, missed, sizes, detail)
        return found if spread is None else found.under(spread, known[0], rows)


def class_factors(span: Span, sizes: Sizes) -> Array:
    """What the squared influences of positives and of negatives are multiplied by: each class divides by n - 1."""
    rows = sizes.of_rows or sizes
    return span.whole**2 * bessel(np.array([rows.positives, rows.negatives]))


def influence_factors(span: Span, sizes: Sizes) -> Array:
    """The roots of those. In clusters, the jackknife takes the place of n - 1."""
    return np.sqrt(class_factors(span, sizes)) if sizes.of_rows is None else np.array([span.whole] * 2)


def span_weights(span: Span, squares: Array) -> Array:
    """Over the pairs that are ranked wrongly, the total weight of the positive and of the negative."""
    negatives_above, positives_above = roc_auc.bases(span)
    positives_below = np.maximum(span.each(span.all_positives) - positives_above, 0)
    return np.array([*map(span.groups.dot, squares, (negatives_above, positives_below))])


def missed_in_ranking(sizes: Sizes, by_span: Sequence[Array] = ()) -> Array:
    """The `missed_weights`, from any `span_weights`. With none, a missed row weighs as its class does."""
    rows = sizes.of_rows or sizes
    with np.errstate(all="ignore"):
        own = np.array([rows.prevalence / rows.positives, (1 - rows.prevalence) / rows.negatives])
        own = np.where(np.isfinite(own), own, own[::-1])
        if not len(by_span):
            return own
        of_positives, of_negatives = np.sum(by_span, axis=0)
        ratios = np.where(of_positives > 0, of_positives / of_negatives, np.nan)[None]
    return missed_weights(own[::-1], own, ratios)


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
    flipped: list[Array | None]

    @classmethod
    def of(cls, metrics: Sequence[ScoreMetric], span: Span, squares: Array) -> BaseMoments:
        bases = [metric.bases(span) for metric in metrics]
        found = [None if each is None else _moments(span, squares, each) for each in bases]
        weights = [each[0] for each in found if each is not None]
        flipped = [metric.flipped(span) for metric in metrics]
        return cls(weights[0] if weights else span.groups.total(squares), found, flipped)


def span_sums(
    found: Sequence[RankingTerms], span: Span, sizes: Sizes, known: BaseMoments, squares: Callable[[], Array]
) -> Array:
    """What a span of independent rows adds to each metric's variance and `flipped`, given their squared shares."""
    lines = np.zeros((5, len(found), 2, *span.groups.shape))
    for number, (each, moments) in enumerate(zip(found, known.by_metric, strict=True)):
        line, own = each.metric.influence(span, each.terms), lines[:, number]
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
    flipped = [0 * own if each is None else each for own, each in zip(parts, known.flipped, strict=True)]
    return np.concatenate([parts.sum(axis=1, keepdims=True), np.array(flipped).reshape(parts.shape)], axis=1)
