"""Looks for a lasting step or a trend in a metric over the periods, from what each period's slice already has."""

import math
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from fourfold.analysis.estimates import Difference
from fourfold.analysis.flags import FEWEST_TESTED, tested_metrics
from fourfold.analysis.models import ModelAnalysis
from fourfold.arrays import Array, Label
from fourfold.measure.record import Slices
from fourfold.metrics.metric import Metric
from fourfold.uncertainty.differences import holm, two_sided_p
from fourfold.uncertainty.limits import HALF, crossing
from fourfold.uncertainty.statistic import Statistic

LASTING = 2  # the fewest periods on each side of a step


class LastingChange(NamedTuple):
    """A step or a trend in a metric over the periods."""

    metric: str
    since: Label  # the first period after a step; of a trend, the first of all
    # The means of the periods on each side of a step, or the two ends of a trend's line
    before: float
    after: float
    difference: Difference  # its interval and p-value allow for the search
    shape: Literal["step", "trend"]


def lasting_changes(slices: Slices, model: ModelAnalysis, whole: ModelAnalysis) -> list[LastingChange] | None:
    """Those that are clear, the clearest first. None if there was nothing to test."""
    timing, level = slices.arrangement.timing, model.level
    if timing is None or model.interval is None or model.trainings:
        return None
    found = []
    for name, metric in tested_metrics(model.plan).items():
        series = Series(metric, model.found.metrics[name], whole.found.metrics[name], timing.starts)
        # Noise raises the size of a gap, so it would change whenever the periods' sizes do.
        if len(series.cuts) and not metric.family.is_noisy:
            found.append(series.change([key[timing.place] for key in slices.keys], level))
    adjusted = holm([each.difference.raw_p_value for each in found])
    clear = [
        each._replace(difference=replace(each.difference, p_value=p_value))
        for each, p_value in zip(found, adjusted, strict=True)
        if p_value < 1 - level
    ]
    return sorted(clear, key=lambda each: each.difference.raw_p_value) if found else None


class Series:
    """A metric in the dated slices where it has a value, in order of time. Several may share a period."""

    def __init__(self, metric: Metric, found: Statistic, whole: Statistic, starts: Array) -> None:
        self.metric, self.found, self.whole = metric, found, whole
        self.errors = found.errors(*metric.bounds)
        known = np.flatnonzero(np.isfinite(found.value + self.errors.variance) & ~np.isnat(starts))
        self.places = at = known[np.argsort(starts[known], kind="stable")]
        self.times, self.values, self.units = starts[at].astype(float), found.value[at], found.units[at]
        self.shares, self.variances = found.mass[at] / found.mass[at].sum(), self.errors.variance[at]
        # Each is the last entry before a step.
        cuts = np.flatnonzero(np.diff(self.times))[LASTING - 1 : 1 - LASTING]
        earlier = self.units.cumsum()[cuts]
        self.cuts = cuts[np.minimum(earlier, self.units.sum() - earlier) >= FEWEST_TESTED]

    def change(self, periods: list[Label], level: float) -> LastingChange:
        """The step or the trend that fits best, whether it is clear or not."""
        cut, length = self._best_cut()
        step = np.arange(len(self.times)) > cut
        trend = (self.times - self.times[0]) / np.ptp(self.times)
        shape = max(step, trend, key=self._fit)
        contrast, mean = self._contrast(shape), self.shares @ self.values
        before = mean - (value := float(contrast @ self.values)) * (self.shares @ shape)
        error, freedom = self._error(contrast, self.values - before - value * shape)
        # An average over rare classes is biased, and more so in a small period.
        bias = abs(float(contrast @ self.found.allowance.shift[self.places])) if self.found.allowance else 0.0
        p_value = _chance(max(abs(value) - bias, 0) / error if error > 0 else 0, freedom, length)
        _, critical = crossing(lambda statistic: _chance(statistic, freedom, length) <= 1 - level, 0.0, 1e6)
        margin = bias + error * critical
        first, last = np.clip([before, before + value], *self.metric.bounds).tolist()
        return LastingChange(
            self.metric.name,
            periods[self.places[cut + 1 if shape is step else 0]],
            first,
            last,
            Difference(value, value - margin, value + margin, p_value, "change-scan", p_value),
            "step" if shape is step else "trend",
        )

    def _best_cut(self) -> tuple[int, float]:
        """With the size of the search: the sum of the angles between the statistics of neighbouring cuts."""
        centred = self.values - self.shares @ self.values
        noise = self.shares**2 / self.units
        running = np.cumsum([self.shares, self.shares * centred, noise], axis=1)
        share, excess, squares = running[:, self.cuts]

        def covariance(earlier: slice, later: slice) -> Array:
            apart = squares[earlier] * (1 - share[later]) - squares[later] * share[earlier]
            return apart + share[earlier] * share[later] * noise.sum()

        sizes = np.sqrt(covariance(np.s_[:], np.s_[:]))
        correlations = covariance(np.s_[:-1], np.s_[1:]) / sizes[:-1] / sizes[1:]
        return self.cuts[np.argmax(abs(excess) / sizes)], np.arccos(np.minimum(correlations, 1)).sum()

    def _contrast(self, shape: Array) -> Array:
        """The weights of the values in their slope on a shape. For a step, that is after minus before."""
        centred = shape - self.shares @ shape
        return self.shares * centred / (self.shares @ centred**2)

    def _fit(self, shape: Array) -> float:
        contrast = self._contrast(shape)
        return float((contrast @ self.values) ** 2 / (contrast**2 @ (1 / self.units)))

    def _error(self, contrast: Array, residuals: Array) -> tuple[float, float]:
        """The standard error, and its degrees of freedom."""
        of_unit = self.variances @ self.units**2 / self.units.sum()
        # Periods that scatter more than their rows explain must not pass for a change.
        scatter = max(self.units @ residuals**2 / (len(residuals) - 2), of_unit)
        freedom = (len(residuals) - 2) * (scatter / (scatter - of_unit)) ** 2 if scatter > of_unit else 1e9
        # Nor must one bad period, which shows in its own residual.
        variance = max(contrast**2 @ each for each in (scatter / self.units, self.variances, residuals**2))
        missed = (abs(contrast) * np.max(self.errors.missed, axis=0)[self.places]).max()
        return math.sqrt(variance * self._linkage() + HALF * missed**2), freedom

    def _linkage(self) -> float:
        """Clusters that last a few periods tie those together. One that is in all of them cancels out."""
        own, whole, apart = self.found.clustering, self.whole.clustering, self.shares**2 @ self.variances
        if own is None or whole is None or not apart > 0:
            return 1.0
        effect = self.whole.errors(*self.metric.bounds).variance.item() / apart
        presence = own.number[self.places].mean() / whole.number.item()
        return float(1 + max(effect - 1, 0) * (1 - presence))


def _chance(statistic: float, freedom: float, length: float) -> float:
    """Davies's (1987) bound on the chance that some step reaches the statistic, and Bonferroni's for the trend."""
    # Wallace's (1959) normal score for Student's t spares loading SciPy.
    score = math.sqrt((freedom - 0.5) * math.log1p(statistic**2 / freedom))
    return min(2 * two_sided_p(score) + float(length) * math.exp(-(score**2) / 2) / math.pi, 1.0)
