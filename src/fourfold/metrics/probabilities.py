"""The metrics that read scores as probabilities."""

from __future__ import annotations

import copy
import math
from typing import Any, Self

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.counts import NEGATIVES, POSITIVES
from fourfold.metrics.metric import LOWER, NEITHER, Family
from fourfold.metrics.spans import ScoreMetric, Span, Spans, dot


def _probabilities(span: Span) -> Array:
    return span.scores.astype(np.float64, copy=False)


class MeanLoss(ScoreMetric):
    of_probabilities = True
    needs_order = False
    better = LOWER
    main = True

    def losses(self, probabilities: Array) -> tuple[Array, Array]:
        """The loss of a positive and of a negative row at each probability."""
        raise NotImplementedError

    def _losses(self, span: Span) -> tuple[Array, Array]:
        of_positive, of_negative = self.losses(span.once(_probabilities))
        # An infinite loss counts only where some row incurs it.
        if np.isinf(of_positive.max() + of_negative.max()):
            return np.where(span.positives > 0, of_positive, 0), np.where(span.negatives > 0, of_negative, 0)
        return of_positive, of_negative

    def terms(self, span: Span) -> Any:
        of_positive, of_negative = span.once(self._losses)
        return (dot(span.positives, of_positive) + dot(span.negatives, of_negative), span.whole)

    def combine(self, terms: Array) -> float:
        return terms[:, 0].sum() / terms[0, 1]

    def influence(self, span: Span, terms: Array) -> tuple[Any, Any]:
        mean = self.combine(terms)
        of_positive, of_negative = span.once(self._losses)
        return (of_positive - mean) * (1 / span.whole), (of_negative - mean) * (1 / span.whole)

    def no_skill(self, prevalence: float) -> float:
        if not 0 < prevalence < 1:
            return 0.0
        of_positive, of_negative = self.losses(np.array(prevalence))
        return float(prevalence * of_positive + (1 - prevalence) * of_negative)


class LogLoss(MeanLoss):
    name = "log_loss"
    meaning = "The mean of -log(the probability given to the true class); confident mistakes cost most."
    family = Family.LOG_LOSS
    infinite_when = "some row gives its true class a probability of exactly 0"
    bounds = (0.0, math.inf)

    def losses(self, probabilities: Array) -> tuple[Array, Array]:
        return -np.log(probabilities), -np.log1p(-probabilities)


class Brier(MeanLoss):
    name = "brier"
    meaning = "The mean squared gap between the probability and the outcome."
    family = Family.BRIER

    def losses(self, probabilities: Array) -> tuple[Array, Array]:
        return np.square(1 - probabilities), np.square(probabilities)


def bin_edges(bins: int) -> Array:
    """The inner edges of equal bins over [0, 1]."""
    return np.arange(1, bins) / bins


def _rounded(edges: Array, scores: Array) -> Array:
    """Like a threshold, an edge is rounded to the scores' dtype, and belongs to the bin above."""
    return edges.astype(scores.dtype) if scores.dtype.kind == "f" else edges


def find_bins(scores: Array, edges: Array) -> Array:
    """The bins of scores in any order."""
    return np.searchsorted(_rounded(edges, scores), scores, side="right")


def bin_sizes(span: Span, edges: Array) -> Array:
    """How many of a span's blocks each bin has, from the highest bin down."""
    rising = span.scores[::-1]
    return np.diff(rising.searchsorted(_rounded(edges, rising)), prepend=0, append=len(rising))[::-1]


def bin_sums(span: Span, edges: Array, *amounts: Array) -> Array:
    """A row for each array of the blocks' amounts."""
    sizes, sums = bin_sizes(span, edges), np.zeros((len(amounts), len(edges) + 1))
    filled = sizes > 0
    starts = (sizes.cumsum() - sizes)[filled]
    sums[:, filled] = [np.add.reduceat(own, starts) for own in amounts]
    return sums[:, ::-1]


def bin_totals(span: Span, edges: Array) -> Array:
    """Three rows: each bin's share of the mass, of positives, and of the positives that its scores expect."""
    mass = span.positives + span.negatives
    return bin_sums(span, edges, mass, span.positives, mass * span.once(_probabilities)) / span.whole


class CalibrationError(ScoreMetric):
    name = "calibration_error"
    meaning = "The mean gap between predicted and observed rates, over ten equal bins of probability."
    family = Family.BINNED_GAP
    of_probabilities = True
    better = LOWER
    BINS = 10

    def terms(self, span: Span) -> Any:
        _, observed, expected = bin_totals(span, bin_edges(self.BINS))
        return observed - expected

    def combine(self, terms: Array) -> float:
        return np.abs(terms.sum(axis=0)).sum()

    def influence(self, span: Span, terms: Array) -> tuple[Any, Any]:
        by_bin = np.where(terms.sum(axis=0) < 0, -1.0, 1.0)
        signs = by_bin[::-1].repeat(bin_sizes(span, bin_edges(self.BINS)))
        of_negative = span.once(_probabilities) * (-signs / span.whole) - self.combine(terms) / span.whole
        return of_negative + signs / span.whole, of_negative

    def no_skill(self, prevalence: float) -> float:
        return 0.0


def _logits(span: Span) -> Array:
    probabilities = span.once(_probabilities)
    return np.log(probabilities) - np.log1p(-probabilities)


def _uncertain(span: Span) -> tuple[Array, Array, Array]:
    """Log odds, positives and negatives, with nothing left of a block that is scored 0 or 1 and is right.

    Any rising line fits such a block perfectly, so it adds nothing to the likelihood.
    """
    logits = span.once(_logits)
    right = np.isinf(logits) & (np.where(logits > 0, span.negatives, span.positives) == 0)
    return np.where(right, 0, logits), span.positives * ~right, span.negatives * ~right


class Recalibration(ScoreMetric):
    """A coefficient of the logistic regression of the outcome on the scores' log odds."""

    of_probabilities = True
    needs_order = by_default = False
    bounds = (-math.inf, math.inf)
    better = NEITHER
    needs = (POSITIVES, NEGATIVES)
    family = Family.COEFFICIENT
    undefined_when = "a score of exactly 0 or 1 is wrong, all scores are equal, or they separate the classes"
    free: int  # how many of (intercept, slope) are fitted; the last of them is the metric
    line = np.array([0.0, 1.0])
    inverse_information = np.zeros((0, 0))

    def _fitted(self, span: Span, line: Array) -> tuple[Array, Array, Array]:
        logits = span.once(_uncertain)[0]
        linear = line[0] + line[1] * logits
        return np.stack([np.ones_like(logits), logits])[: self.free], linear, 1 / (1 + np.exp(-linear))

    def _likelihood(self, spans: Spans, line: Array) -> tuple[float, Array, Array]:
        def read(span: Span) -> tuple[Any, Array, Array]:
            features, linear, fitted = self._fitted(span, line)
            _, positives, negatives = span.once(_uncertain)
            mass = positives + negatives
            return (
                dot(positives, linear) - dot(mass, np.logaddexp(0, linear)),
                np.einsum("ij,j", features, positives - mass * fitted),
                np.einsum("ij,kj,j", features, features, mass * fitted * (1 - fitted)),
            )

        height, slope, information = (np.sum(parts, axis=0) for parts in zip(*spans.map(read), strict=True))
        return height, slope, information

    def prepared(self, spans: Spans) -> Self:
        """Newton's method, halving a step that overshoots. Separated classes never converge."""
        ready = copy.copy(self)
        ready.line = np.full(2, np.nan)
        # A free slope starts flat, where the curvature is sound however extreme the scores are.
        line, step, best = np.array([0.0, 1.0 if self.free == 1 else 0.0]), np.zeros(2), -math.inf
        for _ in range(100):
            with np.errstate(all="ignore"):
                height, slope, information = self._likelihood(spans, line + step)
            if not np.isfinite(height):
                break
            if height < best - 1e-12:
                step /= 2
                continue
            line, best = line + step, height
            if np.linalg.det(information) <= 1e-12 * np.prod(np.diag(information)):
                break
            step[: self.free] = np.linalg.solve(information, slope)
            if np.abs(step).max() < 1e-9:
                ready.line, ready.inverse_information = line + step, np.linalg.inv(information)
                break
            step *= min(1, 10 / np.abs(step).max())
        return ready

    def terms(self, span: Span) -> Any:
        contradicted = self.line[1] <= 0 and np.isinf(span.once(_logits)).any()
        return (self.line[self.free - 1], 0 if contradicted else min(span.all_positives, span.all_negatives))

    def combine(self, terms: Array) -> float:
        return terms[0, 0] if terms[:, 1].min() > 0 else math.nan

    def influence(self, span: Span, terms: Array) -> tuple[Any, Any]:
        features, _, fitted = self._fitted(span, self.line)
        lever = np.einsum("i,ij", self.inverse_information[-1], features) * np.isfinite(span.once(_logits))
        return lever * (1 - fitted), lever * -fitted

    def no_skill(self, prevalence: float) -> float:
        return 0.0


class CalibrationSlope(Recalibration):
    name = "calibration_slope"
    meaning = "1 if the probabilities are spread correctly; below 1 they are too extreme, above 1 too timid."
    free = 2


class CalibrationIntercept(Recalibration):
    name = "calibration_intercept"
    meaning = "0 if the probabilities are right on average; below 0 they are too high, above 0 too low."
    free = 1


log_loss = LogLoss()
brier = Brier()
calibration_error = CalibrationError()
calibration_slope = CalibrationSlope()
calibration_intercept = CalibrationIntercept()
