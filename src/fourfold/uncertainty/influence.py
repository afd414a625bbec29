"""The variance of a score metric, from each row's influence on it. For ROC AUC this is DeLong's method."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.metrics.counts import ALL, MARGINS, NEGATIVES, POSITIVES, prevalence
from fourfold.metrics.spans import ScoreMetric, Span, Spans
from fourfold.uncertainty.tables import contrast_size, effective_size, prevalence_size


class Sizes(NamedTuple):
    """Effective numbers of independent units."""

    positives: Any
    negatives: Any
    rows: Any
    prevalence: Any = math.nan  # the positives' share of the mass

    @classmethod
    def of_table(cls, shares: Array, gram: Array) -> Sizes:
        groups = (MARGINS[POSITIVES], MARGINS[NEGATIVES], ALL)
        positives, negatives, rows = (effective_size(shares, gram, cells) for cells in groups)
        return cls(positives, negatives, rows, prevalence(shares))

    @property
    def of_contrast(self) -> Any:
        """The size behind a difference between the classes."""
        return contrast_size(self.positives, self.negatives)

    @property
    def of_mean(self) -> Any:
        """The size behind a mean over all rows."""
        return prevalence_size(self.prevalence, self.positives, self.negatives, self.rows)


class Fit(NamedTuple):
    """A metric after the first pass over a ranking."""

    metric: ScoreMetric
    terms: Array
    value: float

    def influence(self, span: Span, sizes: Sizes) -> tuple[Any, Any]:
        """By share of the whole mass, and stretched so that each class's variance divides by n - 1."""
        of_positive, of_negative = self.metric.influence(span, self.terms)
        return (
            of_positive * (span.whole * _stretch(sizes.positives)),
            of_negative * (span.whole * _stretch(sizes.negatives)),
        )

    def variances(self, span: Span, sizes: Sizes, squares: Array) -> tuple[float, float]:
        """What a span's positives and negatives add to the variance, given their squared shares."""
        if not math.isfinite(self.value):
            return math.nan, math.nan
        of_positive, of_negative = (
            (kernels.weighted_squares(square, values) if np.ndim(values) else square.sum() * values**2)
            * (span.whole * _stretch(size)) ** 2
            for square, values, size in zip(
                squares, self.metric.influence(span, self.terms), sizes, strict=False
            )
        )
        return of_positive, of_negative


def _stretch(size: float) -> float:
    return math.sqrt(size / max(size - 1, size / 2)) if size else 1.0


def fit_all(metrics: Sequence[ScoreMetric], spans: Spans) -> list[Fit]:
    """One pass for all metrics."""
    ready = [metric.prepared(spans) for metric in metrics]
    return fits_of(ready, spans.map(lambda span: [metric.terms(span) for metric in ready]))


def fits_of(ready: Sequence[ScoreMetric], by_span: Sequence[Any]) -> list[Fit]:
    """From each span's terms for each metric."""
    tables = [np.array(terms, float) for terms in zip(*by_span, strict=True)]
    return [Fit(metric, terms, metric.value(terms)) for metric, terms in zip(ready, tables, strict=True)]


class Reading(NamedTuple):
    """All that an interval for a score metric needs. Fields may be arrays over classes or slices."""

    value: Any
    variance: Any
    # The variance that the positives alone and the negatives alone bring. With clusters they need not add up.
    from_positives: Any
    from_negatives: Any
    sizes: Sizes

    @classmethod
    def stack(cls, readings: Sequence[Reading]) -> Reading:
        *numbers, sizes = map(np.array, zip(*readings, strict=True))
        return cls(numbers[0], numbers[1], numbers[2], numbers[3], Sizes(*sizes.T))


def readings_of(fits: Sequence[Fit], by_span: Sequence[Any], sizes: Sizes) -> list[Reading]:
    """For independent rows, from each span's `variances` for each fit."""
    sums = np.sum(by_span, axis=0)
    return [Reading(fit.value, a + b, a, b, sizes) for fit, (a, b) in zip(fits, sums, strict=True)]
