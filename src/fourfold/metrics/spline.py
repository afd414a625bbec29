"""The smooth calibration curve: a logistic regression of the outcome on a restricted cubic spline of the log odds.

Scores of exactly 0 or 1 have no log odds, and take no part in it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics.probabilities import logits_of
from fourfold.metrics.spans import Span, SpanReader

# Harrell's quantiles for four knots
KNOTS = np.array([0.05, 0.35, 0.65, 0.95])
MOST_STEPS = 100


def basis(logits: Array, knots: Array) -> Array:
    """Four functions that are straight beyond the outer knots, even where knots coincide. `knots` has four rows."""
    first, last = knots[0], knots[-1]
    width = np.where(last > first, last - first, 1.0)
    x, end = (logits - first) / width, (last - first) / width

    def cubic(knot: Array) -> Array:
        reach = (last - knot) / width
        inside = np.clip(x - (end - reach), 0, reach)
        return inside**3 / np.where(reach > 0, reach, 1.0) + 3 * reach * np.maximum(x - end, 0)

    third = cubic(knots[2])
    return np.array([np.ones_like(x), x, cubic(first) - third, cubic(knots[1]) - third])


def uncertain(span: Span) -> tuple[Array, Array, Array]:
    """Log odds, positives and negatives, with nothing left of the blocks that are scored 0 or 1."""
    finite = np.isfinite(logits := span.once(logits_of))
    return np.where(finite, logits, 0), span.positives * finite, span.negatives * finite


class Spline(NamedTuple):
    """Each field has a leading axis over the groups, if there are several."""

    knots: Array
    coefficients: Array
    inverse: Array  # of the information

    def in_span(self, span: Span) -> tuple[Array, Array]:
        """Each block's basis and fitted log odds."""
        knots, coefficients = (
            np.array([span.each(row) for row in each.T]) for each in (self.knots, self.coefficients)
        )
        features = basis(span.once(uncertain)[0], knots)
        return features, (features * coefficients.reshape(4, -1)).sum(axis=0)

    def likelihood(self, span: Span) -> tuple[Array, Array, Array]:
        """A span's part of its log, of its gradient and of the information."""
        (features, linear), dot = self.in_span(span), span.groups.dot
        _, positives, negatives = span.once(uncertain)
        fitted, rest = (ScoreType.LOGIT.probabilities(each) for each in (linear, -linear))
        return (
            -dot(positives, np.logaddexp(0, -linear)) - dot(negatives, np.logaddexp(0, linear)),
            dot(features, positives * rest - negatives * fitted).T,
            dot(features[:, None], features * ((positives + negatives) * fitted * rest)).T,
        )


def _masses(span: Span) -> Array:
    """The uncertain positives and negatives, and the mass that is scored 1."""
    certain = np.where(span.once(logits_of) == np.inf, span.positives + span.negatives, 0)
    return span.groups.total(np.array([*span.once(uncertain)[1:], certain]))


def _knots(spans: SpanReader, mass: Array, above: Array) -> Array:
    """Each is the lowest score at which the distribution function reaches its quantile."""

    def read(span: Span) -> Array:
        # The factor keeps rounding from deciding a quantile that falls exactly between two rows.
        depths = ((above + (1 - quantile) * mass) * (1 + 1e-11) for quantile in KNOTS)
        logits, passed = span.once(logits_of), span.tp + span.fp
        return np.array(
            [span.groups.highest(np.where(passed > span.each(d), logits, -np.inf)) for d in depths]
        )

    return np.nan_to_num(np.max(spans.map(read), axis=0).T, posinf=0, neginf=0)


def fit_spline(spans: SpanReader) -> Spline:
    """By Newton's method. Where the curve can separate the classes it tends to 0 or 1, and is followed there."""
    positives, negatives, above = np.sum(spans.map(_masses), axis=0)
    knots, scarce = _knots(spans, positives + negatives, above), np.minimum(positives, negatives)
    found, step, best = np.zeros(knots.shape), np.zeros(knots.shape), np.full(np.shape(scarce), -np.inf)
    with np.errstate(all="ignore"):
        step[..., 0] = np.clip(np.nan_to_num(np.log(positives / negatives)), -40, 40)
    inverse, searching = np.zeros((*knots.shape, 4)), np.full(np.shape(scarce), True)
    for _ in range(MOST_STEPS):
        parts = spans.map(Spline(knots, found + step, inverse).likelihood)
        height, slope, information = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
        advancing = (
            searching & (height >= best - 1e-13 * scarce) & np.isfinite(information).all(axis=(-2, -1))
        )
        # A little damping gives the matrix an inverse where knots coincide, and does not move the maximum.
        damped = information * (1 + 1e-12 * np.eye(4)) + 1e-14 * np.eye(4) * (scarce + 1e-9)[..., None, None]
        damped = np.where(advancing[..., None, None], damped, np.eye(4))
        inverse = np.where(advancing[..., None, None], np.linalg.inv(damped), inverse)
        newton = np.einsum("...ij,...j", inverse, slope)
        arrived = advancing & (((newton * slope).sum(axis=-1) <= 1e-14 * scarce) | (scarce == 0))
        found = np.where(advancing[..., None], found + step, found) + np.where(arrived[..., None], newton, 0)
        best, searching = np.where(advancing, height, best), searching & ~arrived
        if not searching.any():
            break
        step = np.where(advancing[..., None], newton, step / 2)
    return Spline(knots, found, inverse)
