"""Logistic regressions of the outcome on the scores' log odds: a line, and a smooth calibration curve.

Scores of exactly 0 or 1 take no part in them. Arrays have a leading axis over the groups, if there are several.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, of_group, summed
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics.probabilities import probabilities_of
from fourfold.metrics.spans import Span, SpanReader, Spans

# Harrell's quantiles for four knots
KNOTS = np.array([0.05, 0.35, 0.65, 0.95])
MOST_STEPS = 100
# A long ranking is first fitted with so many blocks pooled into one, which leaves it about two steps.
POOLED = 256

# From a span: each block's features, and any part of its log odds that is not fitted
Features: TypeAlias = Callable[[Span], tuple[Array, Array | None]]


def logits_of(span: Span) -> Array:
    if span.score_type is ScoreType.LOGIT:
        return span.scores.astype(np.float64, copy=False)
    probabilities = span.once(probabilities_of)
    return np.log(probabilities / (1 - probabilities))


def uncertain(span: Span) -> tuple[Array, Array, Array]:
    """Log odds, positives and negatives, with nothing left of the blocks that are scored 0 or 1."""
    if (finite := np.isfinite(logits := span.once(logits_of))).all():
        return np.ascontiguousarray(logits), span.positives, span.negatives
    return np.where(finite, logits, 0), span.positives * finite, span.negatives * finite


class Outline(NamedTuple):
    """What a first pass finds of a ranking."""

    positives: Array
    negatives: Array
    certain: Array  # the mass that is scored 1
    pooled: Spans | None  # of a long one

    @classmethod
    def of(cls, spans: SpanReader) -> Outline:
        def read(span: Span) -> tuple[Array, Array]:
            logits, positives, negatives = span.once(uncertain)
            certain = (span.positives + span.negatives) * (span.once(logits_of) == np.inf)
            # The rankings of several groups are short, and are not pooled.
            starts = np.arange(0, 0 if span.groups.shape else len(logits), POOLED)
            amounts = positives, negatives, (positives + negatives) * logits
            totals = [span.groups.total(each) for each in (positives, negatives, certain)]
            return np.array(totals), np.array([np.add.reduceat(each, starts) for each in amounts])

        totals, parts = zip(*spans.map(read), strict=True)
        (positives, negatives, certain), sums = np.sum(totals, axis=0), np.hstack(parts)
        sums = sums[:, sums[0] + sums[1] > 0]
        if sums.shape[1] <= POOLED / 4:
            return cls(positives, negatives, certain, None)
        mean_logits = sums[2] / (sums[0] + sums[1])
        return cls(positives, negatives, certain, Spans(mean_logits, sums[:2], score_type=ScoreType.LOGIT))

    @property
    def log_odds(self) -> Array:
        with np.errstate(all="ignore"):
            return np.clip(np.nan_to_num(np.log(self.positives / self.negatives)), -40, 40)


class Fit(NamedTuple):
    features: Features
    coefficients: Array
    inverse: Array  # of the information
    is_finite: Array  # False where the classes can be separated, or the features do not vary apart
    knots: Array = np.zeros(0)  # of a spline

    def in_span(self, span: Span) -> tuple[Array, Array]:
        """Each block's features and fitted log odds."""
        features, offset = span.once(self.features)
        terms = (row * span.each(own) for row, own in zip(features, self.coefficients.T, strict=True))
        return features, sum(terms, np.asarray(0.0 if offset is None else offset))

    def likelihood(self, span: Span) -> tuple[Array, ...]:
        """A span's part in its log, its gradient and the information."""
        (features, offset), (_, positives, negatives) = span.once(self.features), span.once(uncertain)
        coefficients = self.coefficients.T.reshape(1, len(features), -1)
        found = kernels.likelihoods(features, coefficients, offset, positives, negatives, span.groups.starts)
        return found if span.groups.shape else of_group(found, 0)


def fit_logistic(spans: SpanReader, outline: Outline, features: Features, start: Array) -> Fit:
    """By Newton's method. Where the classes can be separated the curve tends to 0 or 1, and is followed there."""
    scarce, unit = np.minimum(outline.positives, outline.negatives), np.eye(start.shape[-1])
    if outline.pooled:
        rough = fit_logistic(outline.pooled, outline._replace(pooled=None), features, start)
        start = rough.coefficients if rough.is_finite else start
    found, step, best = np.zeros(start.shape), start, np.full(np.shape(scarce), -np.inf)
    inverse, searching = np.zeros((*start.shape, len(unit))), np.full(np.shape(scarce), True)
    is_finite = was_level = ~searching
    for _ in range(MOST_STEPS):
        trial = Fit(features, found + step, inverse, is_finite)
        height, slope, information = summed(spans.map(trial.likelihood))
        is_usable = np.isfinite(information).all(axis=(-2, -1))
        advancing = searching & (height >= best - 1e-13 * scarce) & is_usable
        # A little damping gives the matrix an inverse where knots coincide, and does not move the maximum.
        damped = information * (1 + 1e-13 * unit) + 1e-14 * unit * (scarce + 1e-9)[..., None, None]
        damped = np.where(advancing[..., None, None], damped, unit)
        inverse = np.where(advancing[..., None, None], np.linalg.inv(damped), inverse)
        newton = np.einsum("...ij,...j", inverse, slope)
        length, size = np.abs(newton).max(axis=-1), 1 + np.abs(found + step).max(axis=-1)
        # Once the likelihood is level, one more step makes the information as exact as the coefficients.
        is_level = advancing & (((newton * slope).sum(axis=-1) <= 1e-14 * scarce) | (scarce == 0))
        arrived, was_level = is_level & (was_level | (length < 1e-10 * size)), is_level
        found = np.where(advancing[..., None], found + step, found) + np.where(arrived[..., None], newton, 0)
        # Toward a separation the likelihood levels off, but the steps stay long.
        is_curved = np.einsum("...ii", inverse) * np.einsum("...ii", damped) < 1e12
        is_finite = is_finite | arrived & is_curved & (scarce > 0) & (length < 1e-4 * size)
        best, searching = np.where(advancing, height, best), searching & ~arrived
        if not searching.any():
            break
        shortened = newton / np.maximum(length / (10 * size), 1)[..., None]
        step = np.where(advancing[..., None], shortened, step / 2)
    return Fit(features, found, inverse, is_finite)


def _line(span: Span) -> tuple[Array, None]:
    return np.array([np.ones(len(span.scores)), span.once(uncertain)[0]]), None


def _shift(span: Span) -> tuple[Array, Array]:
    return np.ones((1, len(span.scores))), span.once(uncertain)[0]


def fit_line(spans: SpanReader, has_slope: bool) -> Fit:
    """The intercept, and then the slope unless that is held at 1."""
    outline = Outline.of(spans)
    # A free slope starts flat, where the curvature is sound however extreme the scores are.
    start = np.stack([outline.log_odds * has_slope, 0 * outline.log_odds][: 1 + has_slope], axis=-1)
    return fit_logistic(spans, outline, _line if has_slope else _shift, start)


def basis(logits: Array, knots: Array) -> Array:
    """Four functions that are straight beyond the outer knots, even where knots coincide. `knots` has four rows."""
    first, last = knots[0], knots[-1]
    width = np.where(last > first, last - first, 1.0)
    x, end = (logits - first) / width, (last - first) / width
    beyond = 3 * np.maximum(x - end, 0)

    def cubic(knot: Array) -> Array:
        reach = (last - knot) / width
        inside = np.minimum(np.maximum(x - (end - reach), 0), reach)
        return inside * inside * (inside / np.where(reach > 0, reach, 1.0)) + reach * beyond

    third = cubic(knots[2])
    return np.array([np.ones_like(x), x, cubic(first) - third, cubic(knots[1]) - third])


def _spline(knots: Array, span: Span) -> tuple[Array, None]:
    return basis(span.once(uncertain)[0], np.array([span.each(row) for row in knots.T])), None


def fit_spline(spans: SpanReader) -> Fit:
    """The smooth calibration curve, which is a restricted cubic spline."""
    outline = Outline.of(spans)
    mass, above = outline.positives + outline.negatives, outline.certain

    def read(span: Span) -> Array:
        """Each knot is the lowest score at which the distribution function reaches its quantile."""
        # The factor keeps rounding from deciding a quantile that falls exactly between two rows.
        depths = ((above + (1 - quantile) * mass) * (1 + 1e-11) for quantile in KNOTS)
        logits, passed = span.once(logits_of), span.tp + span.fp
        return np.array(
            [span.groups.highest(np.where(passed > span.each(d), logits, -np.inf)) for d in depths]
        )

    knots = np.nan_to_num(np.max(spans.map(read), axis=0).T, posinf=0, neginf=0)
    start = outline.log_odds[..., None] * np.eye(4)[0]
    return fit_logistic(spans, outline, partial(_spline, knots), start)._replace(knots=knots)
