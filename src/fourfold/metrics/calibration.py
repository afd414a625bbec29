"""The measures of calibration that the validation of a risk model reports."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from fourfold.arrays import Array, summed
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics.counts import NEGATIVES, POSITIVES
from fourfold.metrics.metric import NEITHER, Family
from fourfold.metrics.probabilities import (
    CalibrationGap,
    Likelihood,
    brier,
    logistic_likelihood,
    logits_of,
    probabilities_of,
)
from fourfold.metrics.spans import ScoreMetric, Span, SpanReader, Terms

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
    """The smooth calibration curve: a logistic regression on a restricted cubic spline of the log odds.

    Scores of exactly 0 or 1 take no part in it. Each field has a leading axis over the groups, if there are several.
    """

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

    def likelihood(self, span: Span) -> Likelihood:
        return logistic_likelihood(span, *self.in_span(span), *span.once(uncertain)[1:])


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
        height, slope, information = summed(spans.map(Spline(knots, found + step, inverse).likelihood))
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


class ObservedOverExpected(ScoreMetric):
    name = "oe_ratio"
    ideal = 1
    meaning = (
        "Positives observed over positives expected: 1 is right; below 1 the probabilities are too high."
    )
    of_probabilities = True
    needs_order = by_default = False
    bounds = (0.0, math.inf)
    better = NEITHER
    undefined_when = "there are no positives, and every probability is 0"
    infinite_when = "every probability is 0"

    def terms(self, span: Span) -> Terms:
        expected = span.groups.dot(span.positives + span.negatives, span.once(probabilities_of))
        return span.all_positives, expected, span.whole

    def mistakes(
        self, value: Array, terms: Array, weights: Array, prevalence: Array, flipped: Array
    ) -> Sequence[Array]:
        """One positive more or fewer."""
        step = weights[0] * terms[0, 2] / terms[:, 1].sum(axis=0)
        return [step, -np.minimum(step, value)]

    def combine(self, terms: Array) -> Array:
        return terms[0, 0] / terms[:, 1].sum(axis=0)

    def influence(self, span: Span, terms: Array) -> tuple[Array, Array]:
        per_expected = span.each(1 / terms[:, 1].sum(axis=0))
        of_negative = -span.each(self.combine(terms)) * span.once(probabilities_of) * per_expected
        return of_negative + per_expected, of_negative

    def no_skill(self, prevalence: Array) -> float:
        return 1.0


class ScaledBrier(ScoreMetric):
    name = "scaled_brier"
    meaning = "The share of Brier score saved over always giving the prevalence (Brier skill score, IPA)."
    of_probabilities = True
    needs_order = by_default = False
    bounds, reads_prevalence = (-math.inf, 1.0), True
    needs = (POSITIVES, NEGATIVES)

    def terms(self, span: Span) -> Terms:
        return (*brier.terms(span), span.all_positives * span.all_negatives / span.whole**2)

    def combine(self, terms: Array) -> Array:
        return np.where(terms[0, 2] > 0, 1 - brier.combine(terms) / terms[0, 2], np.nan)

    def influence(self, span: Span, terms: Array) -> tuple[Array, Array]:
        of_positive, of_negative = brier.influence(span, terms)
        left, baseline, whole = 1 - self.combine(terms), span.each(terms[0, 2]), span.whole
        # A row also moves the prevalence, and with it the score to beat.
        pull = left * (span.all_negatives - span.all_positives) / whole**3
        return (
            (span.each(pull * span.all_negatives) - of_positive) / baseline,
            (span.each(-pull * span.all_positives) - of_negative) / baseline,
        )

    def flipped(self, span: Span) -> Array | None:
        return brier.flipped(span)

    def mistakes(
        self, value: Array, terms: Array, weights: Array, prevalence: Array, flipped: Array
    ) -> Sequence[Array]:
        """A row adds its loss to the model's, and to that of giving the prevalence."""
        guessed = np.array([1 - prevalence, prevalence]) ** 2
        return [*((1 - value) * guessed - flipped) * weights / (terms[0, 2] + guessed * weights)]

    def no_skill(self, prevalence: Array) -> float:
        return 0.0


class IntegratedCalibrationIndex(CalibrationGap):
    name = "ici"
    meaning = (
        "The mean gap between the probability and a smooth calibration curve (integrated calibration index)."
    )
    family = Family.SMOOTH_GAP
    by_default = False
    needs = (POSITIVES, NEGATIVES)
    fine_print = (
        "The ICI used a logistic regression on a restricted cubic spline of the log odds, with knots at the 5th, "
        "35th, 65th and 95th percentiles."
    )
    spline: Spline  # once prepared

    def prepared(self, spans: SpanReader) -> Self:
        return self.variant(spline=fit_spline(spans))

    def _gaps(self, span: Span) -> tuple[Array, Array, Array, Array]:
        """The basis, the curve, and the gap of a positive and of a negative row."""
        (features, linear), finite = self.spline.in_span(span), np.isfinite(span.once(logits_of))
        curve, predicted = ScoreType.LOGIT.probabilities(linear), span.once(probabilities_of)
        # At a score of 0 or 1 the curve is the observed rate, so each wrong row there counts in full.
        of_positive, of_negative = (np.where(finite, curve, outcome) - predicted for outcome in (1, 0))
        return features * finite, curve, of_positive, of_negative

    def terms(self, span: Span) -> Terms:
        (features, curve, of_positive, of_negative), dot = self._gaps(span), span.groups.dot
        gap = dot(span.positives, np.abs(of_positive)) + dot(span.negatives, np.abs(of_negative))
        slopes = (span.positives + span.negatives) * np.sign(of_positive) * curve * (1 - curve)
        gap = np.where(np.minimum(span.all_positives, span.all_negatives) > 0, gap, np.nan)
        return np.array([gap, *dot(features, slopes)]) / span.whole

    def combine(self, terms: Array) -> Array:
        return terms[:, 0].sum(axis=0)

    def influence(self, span: Span, terms: Array) -> tuple[Array, Array]:
        # A row adds its own gap, and moves the curve.
        features, curve, of_positive, of_negative = self._gaps(span)
        pulls = np.einsum("...ij,j...->i...", self.spline.inverse, terms[:, 1:].sum(axis=0))
        lever = sum(feature * span.each(pull) for feature, pull in zip(features, pulls, strict=True))
        mean, whole = span.each(self.combine(terms)), span.each(span.whole)
        return (
            (np.abs(of_positive) - mean) / whole + lever * (1 - curve),
            (np.abs(of_negative) - mean) / whole - lever * curve,
        )


oe_ratio = ObservedOverExpected()
scaled_brier = ScaledBrier()
ici = IntegratedCalibrationIndex()
