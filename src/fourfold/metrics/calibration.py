"""The measures of calibration that the validation of a risk model reports."""

from __future__ import annotations

import math
from typing import Self

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics.counts import NEGATIVES, POSITIVES
from fourfold.metrics.metric import LOWER, NEITHER, Family
from fourfold.metrics.probabilities import brier, logits_of, probabilities_of
from fourfold.metrics.spans import ScoreMetric, Span, SpanReader, Terms
from fourfold.metrics.spline import Spline, fit_spline


class ObservedOverExpected(ScoreMetric):
    name = "oe_ratio"
    meaning = (
        "Positives observed over positives expected: 1 is right; below 1 the probabilities are too high."
    )
    family = Family.RATIO
    of_probabilities = True
    needs_order = by_default = False
    bounds = (0.0, math.inf)
    better = NEITHER
    undefined_when = "there are no positives, and every probability is 0"
    infinite_when = "every probability is 0"

    def terms(self, span: Span) -> Terms:
        expected = span.groups.dot(span.positives + span.negatives, span.once(probabilities_of))
        return span.all_positives, expected, span.whole

    def detail(self, terms: Array) -> Array:
        """The mean probability."""
        return terms[:, 1].sum(axis=0) / terms[0, 2]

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
    family = Family.SKILL
    of_probabilities = True
    needs_order = by_default = False
    bounds = (-math.inf, 1.0)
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

    def no_skill(self, prevalence: Array) -> float:
        return 0.0


class IntegratedCalibrationIndex(ScoreMetric):
    name = "ici"
    meaning = (
        "The mean gap between the probability and a smooth calibration curve (integrated calibration index)."
    )
    family = Family.SMOOTH_GAP
    of_probabilities = True
    by_default = False
    better = LOWER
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

    def no_skill(self, prevalence: Array) -> float:
        return 0.0


oe_ratio = ObservedOverExpected()
scaled_brier = ScaledBrier()
ici = IntegratedCalibrationIndex()
