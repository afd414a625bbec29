"""Metrics at the threshold that gives one class a chosen rate. That threshold is itself an estimate."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.metric import Parameter
from fourfold.metrics.ranks import RocPoint
from fourfold.metrics.spans import InfluenceLine, Span, Terms

# Where the ROC curve is kept for the interval, in log odds from the chosen rate. The outermost are its ends.
_REACHES = np.array([0.03, 0.1, 0.25, 0.45, 0.7, 1, 1.5, 2.2, 3.2, 30])
_OFFSETS = np.concatenate([-_REACHES[::-1], [0], _REACHES])


class Stretch(NamedTuple):
    """The ROC curve around the point, as the rate of the class that is left free."""

    free: Array
    slope: Array
    prevalence: Array
    curve: Array  # at each of the metric's `rates`, along the last axis

    @classmethod
    def of(cls, detail: Array) -> Stretch:
        return cls(detail[..., 2 + len(_REACHES)], detail[..., 0], detail[..., 1], detail[..., 2:])


class OperatingPoint(RocPoint):
    fine_print = "For metrics at a chosen rate, the ROC curve was interpolated linearly."
    # The curve's slope is read this far to each side, in log odds of the chosen rate.
    WINDOW = 0.7
    fixed = 0  # 0 if the true positive rate is chosen, and 1 for the false positive rate

    def of_free_rate(self, free: Array, prevalence: Array) -> Array:
        raise NotImplementedError

    def gain(self, stretch: Stretch) -> Array | float:
        """The value's derivative by the free rate."""
        raise NotImplementedError

    @property
    def rate(self) -> float:
        return 1 - self.argument if self.fixed else self.argument

    def rates(self, offsets: Array = _OFFSETS) -> Array:
        odds = self.rate / (1 - self.rate) * np.exp(offsets)
        return np.where(offsets == 0, self.rate, odds / (1 + odds))

    def along(self, stretch: Stretch, rates: Array) -> Array:
        """The free rate, were the chosen rate one of these."""
        known = self.rates()
        place = np.interp(np.nan_to_num(rates), known, np.arange(len(known)))
        return (np.maximum(1 - np.abs(place[..., None] - np.arange(len(known))), 0) * stretch.curve).sum(
            axis=-1
        )

    def position(self, tpr: Array, fpr: Array) -> Array:
        return (tpr, fpr)[self.fixed]

    def terms(self, span: Span) -> Terms:
        rates = self.rates(np.append([-self.WINDOW, self.WINDOW], _OFFSETS))
        before, after, *curve = self.rates_at(span, rates)[1 - self.fixed]
        slope = (after - before) / (2 * self.WINDOW * self.rate * (1 - self.rate))
        has_both = np.minimum(span.all_positives, span.all_negatives) > 0
        return np.where(has_both, [slope, span.totals[0] / span.whole, *curve], np.nan)

    def detail(self, terms: Array) -> Array:
        return terms.sum(axis=0).T

    def combine(self, terms: Array) -> Array:
        stretch = Stretch.of(self.detail(terms))
        return self.of_free_rate(stretch.free, stretch.prevalence)

    def influence_line(self, span: Span, terms: Array) -> InfluenceLine:
        # A row of the fixed class above the threshold raises it, and so lowers the free rate at the curve's slope.
        stretch, above = Stretch.of(self.detail(terms)), self.above(span, self.rate)
        free, gain = stretch.free, self.gain(stretch)
        own, through_threshold = (-free, 1.0), (stretch.slope * self.rate, -stretch.slope)
        of_positive, of_negative = (own, through_threshold) if self.fixed else (through_threshold, own)
        # One more negative in a hundred counts as much as a false positive rate that is a hundredth higher.
        shift = free if self.reads_prevalence else 0
        up = gain / span.all_positives
        down = gain / span.all_negatives
        offsets = up * (of_positive[0] - shift), down * (of_negative[0] + shift)
        return InfluenceLine(offsets, (up * of_positive[1], down * of_negative[1]), (above, above))

    def no_skill(self, prevalence: Array) -> Array | float:
        return self.of_free_rate(np.asarray(self.rate), prevalence)


class RecallAtSpecificity(OperatingPoint):
    name = "recall_at_specificity"
    meaning = "The recall where the ROC curve has the given specificity (sensitivity at that specificity)."
    parameter = Parameter("specificity", 0, 1, example="0.9")
    fixed = 1

    def of_free_rate(self, free: Array, prevalence: Array) -> Array:
        return free

    def gain(self, stretch: Stretch) -> float:
        return 1.0


class SpecificityAtRecall(OperatingPoint):
    name = "specificity_at_recall"
    meaning = "The specificity where the ROC curve first reaches the given recall (sensitivity)."
    parameter = Parameter("recall", 0, 1, example="0.95")
    stops_early = True

    def of_free_rate(self, free: Array, prevalence: Array) -> Array:
        return 1 - free

    def gain(self, stretch: Stretch) -> float:
        return -1.0


class PrecisionAtRecall(OperatingPoint):
    name = "precision_at_recall"
    meaning = "The precision where the ROC curve first reaches the given recall."
    parameter = Parameter("recall", 0, 1, example="0.8")
    stops_early = reads_prevalence = True

    def of_free_rate(self, free: Array, prevalence: Array) -> Array:
        return self.rate * prevalence / (self.rate * prevalence + free * (1 - prevalence))

    def gain(self, stretch: Stretch) -> Array:
        precision, prevalence = self.of_free_rate(stretch.free, stretch.prevalence), stretch.prevalence
        return -(precision**2) * (1 - prevalence) / (self.rate * prevalence)


recall_at_specificity = RecallAtSpecificity()
specificity_at_recall = SpecificityAtRecall()
precision_at_recall = PrecisionAtRecall()
