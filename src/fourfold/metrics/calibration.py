"""The measures of calibration that the validation of a risk model reports."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.counts import NEGATIVES, POSITIVES
from fourfold.metrics.logistic import Fit, fit_line, fit_spline, logits_of
from fourfold.metrics.metric import NEITHER, Family
from fourfold.metrics.probabilities import CalibrationGap, brier, flipped_means, probabilities_of
from fourfold.metrics.spans import Influence, ScoreMetric, Span, SpanReader, Terms


class Recalibration(ScoreMetric):
    """A coefficient of the logistic regression of the outcome on the scores' log odds."""

    of_probabilities = True
    needs_order = by_default = False
    bounds = (-math.inf, math.inf)
    better = NEITHER
    needs = (POSITIVES, NEGATIVES)
    chance = 0.0
    undefined_when = "a score of exactly 0 or 1 is wrong, all scores are equal, or they separate the classes"
    has_slope: bool  # it is the slope; if not, it is the intercept with the slope held at 1
    fit: Fit  # once prepared

    def prepared(self, spans: SpanReader) -> Self:
        return self.variant(fit=fit_line(spans, self.has_slope))

    def terms(self, span: Span) -> Terms:
        value, logits = self.fit.coefficients[..., -1], span.once(logits_of)
        # Only a rising line fits a score of 0 or 1, and only one that is right.
        is_falling = span.each(self.has_slope & (value <= 0))
        is_wrong = (np.where(logits > 0, span.negatives, span.positives) > 0) | is_falling
        return value, self.fit.is_finite & ~span.groups.highest(np.isinf(logits) & is_wrong)

    def combine(self, terms: Array) -> Array:
        return np.where(terms[:, 1].min(axis=0) > 0, terms[0, 0], np.nan)

    def influence(self, span: Span, terms: Array) -> Influence:
        return Influence(bases=span.once(self._pulls))

    def _pulls(self, span: Span) -> tuple[Array, Array]:
        features, linear = self.fit.in_span(span)
        pulls = zip(features, self.fit.inverse[..., -1, :].T, strict=True)
        lever = np.isfinite(span.once(logits_of)) * sum(feature * span.each(pull) for feature, pull in pulls)
        fitted = 1 / (1 + np.exp(-linear))
        return lever * (1 - fitted), lever * -fitted

    def flipped(self, span: Span) -> Array:
        return flipped_means(span, span.once(self._pulls)) * span.whole

    def mistakes(
        self, value: Array, terms: Array, weights: Array, prevalence: Array, flipped: Array
    ) -> Sequence[Array]:
        """Any one row moves the log odds of its class by about its share, and a wrong one may pull harder."""
        share = self._share_of_class(weights, prevalence)
        return [-share, share, *(steps := flipped * weights) / (1 + np.abs(steps))]


class CalibrationSlope(Recalibration):
    name = "calibration_slope"
    ideal = 1
    meaning = "1 if the probabilities are spread correctly; below 1 they are too extreme, above 1 too timid."
    fine_print = "The calibration slope is that of a logistic regression of the outcome on the log odds."
    has_slope = True


class CalibrationIntercept(Recalibration):
    name = "calibration_intercept"
    ideal = 0
    meaning = "0 if the probabilities are right on average; below 0 they are too high, above 0 too low."
    fine_print = "The calibration intercept was fitted with the slope held at 1."
    has_slope = False


class ObservedOverExpected(ScoreMetric):
    name = "oe_ratio"
    ideal = 1
    chance = 1.0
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

    def influence(self, span: Span, terms: Array) -> Influence:
        per_expected = span.each(1 / terms[:, 1].sum(axis=0))
        of_negative = -span.each(self.combine(terms)) * span.once(probabilities_of) * per_expected
        return Influence(bases=(of_negative + per_expected, of_negative))


class ScaledBrier(ScoreMetric):
    name = "scaled_brier"
    meaning = "The share of Brier score saved over always giving the prevalence (Brier skill score, IPA)."
    of_probabilities = True
    needs_order = by_default = False
    bounds, reads_prevalence = (-math.inf, 1.0), True
    needs = (POSITIVES, NEGATIVES)
    chance = 0.0

    def terms(self, span: Span) -> Terms:
        return (*brier.terms(span), span.all_positives * span.all_negatives / span.whole**2)

    def combine(self, terms: Array) -> Array:
        return np.where(terms[0, 2] > 0, 1 - brier.combine(terms) / terms[0, 2], np.nan)

    def influence(self, span: Span, terms: Array) -> Influence:
        of_positive, of_negative = brier.by_block(span, terms)
        left, baseline, whole = 1 - self.combine(terms), span.each(terms[0, 2]), span.whole
        # A row also moves the prevalence, and with it the score to beat.
        pull = left * (span.all_negatives - span.all_positives) / whole**3
        up, down = span.each(pull * span.all_negatives), span.each(-pull * span.all_positives)
        return Influence(bases=((up - of_positive) / baseline, (down - of_negative) / baseline))

    def flipped(self, span: Span) -> Array | None:
        return brier.flipped(span)

    def mistakes(
        self, value: Array, terms: Array, weights: Array, prevalence: Array, flipped: Array
    ) -> Sequence[Array]:
        """A row adds its loss to the model's, and to that of giving the prevalence."""
        guessed = np.array([1 - prevalence, prevalence]) ** 2
        return [*((1 - value) * guessed - flipped) * weights / (terms[0, 2] + guessed * weights)]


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
    spline: Fit  # once prepared

    def prepared(self, spans: SpanReader) -> Self:
        return self.variant(spline=fit_spline(spans))

    def _gaps(self, span: Span) -> tuple[Array, Array, Array, Array]:
        """The basis, the curve, and the gap of a positive and of a negative row."""
        (features, linear), finite = self.spline.in_span(span), np.isfinite(span.once(logits_of))
        curve, predicted = 1 / (1 + np.exp(-linear)), span.once(probabilities_of)
        # At a score of 0 or 1 the curve is the observed rate, so each wrong row there counts in full.
        of_positive, of_negative = (np.where(finite, curve, outcome) - predicted for outcome in (1, 0))
        return features * finite, curve, of_positive, of_negative

    def terms(self, span: Span) -> Terms:
        (features, curve, of_positive, of_negative), dot = span.once(self._gaps), span.groups.dot
        gap = dot(span.positives, np.abs(of_positive)) + dot(span.negatives, np.abs(of_negative))
        slopes = (span.positives + span.negatives) * np.sign(of_positive) * curve * (1 - curve)
        gap = np.where(np.minimum(span.all_positives, span.all_negatives) > 0, gap, np.nan)
        return np.array([gap, *dot(features, slopes)]) / span.whole

    def influence(self, span: Span, terms: Array) -> Influence:
        # A row adds its own gap, and moves the curve.
        features, curve, of_positive, of_negative = span.once(self._gaps)
        pulls = np.einsum("...ij,j...->i...", self.spline.inverse, terms[:, 1:].sum(axis=0))
        lever = sum(feature * span.each(pull) for feature, pull in zip(features, pulls, strict=True))
        mean, whole = span.each(self.combine(terms)), span.each(span.whole)
        up, down = ((np.abs(gap) - mean) / whole for gap in (of_positive, of_negative))
        return Influence(bases=(up + lever * (1 - curve), down - lever * curve))


calibration_slope = CalibrationSlope()
calibration_intercept = CalibrationIntercept()
oe_ratio = ObservedOverExpected()
scaled_brier = ScaledBrier()
ici = IntegratedCalibrationIndex()
