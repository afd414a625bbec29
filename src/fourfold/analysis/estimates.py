"""A number with its error bar, by formula or from the bootstrap's replicates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import SupportsFloat, overload

import numpy as np

from fourfold.metrics.metric import Metric
from fourfold.uncertainty.bootstrap import has_width, is_fit, percentiles
from fourfold.uncertainty.intervals import limits_of
from fourfold.uncertainty.limits import Confidence
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Tables
from fourfold.wording import numbers


class _LikeValue:
    """Orders, rounds and converts as its value does. Equality still takes every field."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        """A format applies to the value and to its limits.

        >>> f"{Estimate(0.8113, 0.7533, 0.8583):.0%}"
        '81% [75%, 86%]'
        """
        if not spec or math.isnan(self.value):
            return str(self)
        limits = "" if math.isnan(self.low) else f" [{self.low:{spec}}, {self.high:{spec}}]"
        return f"{self.value:{spec}}{limits}"

    def __float__(self) -> float:
        return self.value

    @overload
    def __round__(self, digits: None = None) -> int: ...
    @overload
    def __round__(self, digits: int) -> float: ...
    def __round__(self, digits: int | None = None) -> float:
        return round(self.value, digits)

    def __lt__(self, other: SupportsFloat) -> bool:
        return self.value < float(other) if isinstance(other, Real | _LikeValue) else NotImplemented

    def __le__(self, other: SupportsFloat) -> bool:
        return self.value <= float(other) if isinstance(other, Real | _LikeValue) else NotImplemented

    def __gt__(self, other: SupportsFloat) -> bool:
        return self.value > float(other) if isinstance(other, Real | _LikeValue) else NotImplemented

    def __ge__(self, other: SupportsFloat) -> bool:
        return self.value >= float(other) if isinstance(other, Real | _LikeValue) else NotImplemented


@dataclass(frozen=True)
class Estimate(_LikeValue):
    """A metric's value and interval. An undefined value is NaN, as are the limits where there are none.

    `<`, `>`, `round` and `float` take the value. A format such as `:.1%` applies to the value and its limits.
    """

    value: float
    low: float = math.nan
    high: float = math.nan
    method: str | None = None  # how the interval was made
    no_skill: float = math.nan  # what a classifier with no skill scores

    def __str__(self) -> str:
        return f"{numbers.number(self.value)} {numbers.interval(self.low, self.high)}".rstrip()


@dataclass(frozen=True)
class Difference(_LikeValue):
    """A challenger's metric minus the baseline's, or a slice's minus another's. It orders and rounds as its value."""

    value: float
    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan  # two-sided, with Holm's correction for the number of challengers or slices
    method: str | None = None
    raw_p_value: float = math.nan  # before that correction

    def __str__(self) -> str:
        limits = numbers.interval(self.low, self.high, signed=True)
        text = f"{numbers.number(self.value, signed=True)} {limits}"
        if math.isnan(self.p_value):
            return text.rstrip()
        alone, corrected = map(numbers.p_clause, (self.raw_p_value, self.p_value))
        if alone != corrected and self.raw_p_value < self.p_value:
            return f"{text}, {alone} alone, {corrected} corrected"
        return f"{text}, {corrected}"


def clipped(metric: Metric, value: float, below: float, above: float, p: float, method: str) -> Difference:
    """From its margins. No difference is wider than the metric's range."""
    span = metric.bounds[1] - metric.bounds[0]
    return Difference(value, max(value - below, -span), min(value + above, span), p, method, p)


class EstimateTable:
    """By metric and group. The arrays hold the intervals by formula."""

    def __init__(
        self,
        metrics: Mapping[str, Metric],
        statistics: Mapping[str, Statistic],
        tables: Tables | None,
        confidence: Confidence | None,
    ) -> None:
        self.names, self._statistics, self._confidence = list(metrics), statistics, confidence
        limits = list(limits_of(metrics, statistics, tables, confidence).values())
        self._methods = [each.method for each in limits]
        self._can_draw = {
            name: is_fit(own.errors(*metrics[name].bounds), own.allowance.shift if own.allowance else 0.0)
            for name in metrics
            if confidence and (own := statistics[name]).replicates is not None
        }
        self._figures = np.empty((len(limits), 4, len(statistics[self.names[0]].value)))
        for row, name, each in zip(self._figures, self.names, limits, strict=True):
            row[0] = statistics[name].value
            row[1] = each.low
            row[2] = each.high
            row[3] = statistics[name].no_skill
        self.values, self.lows, self.highs, _ = self._figures.swapaxes(0, 1)
        # The limits come from shares and the value from counts, so they may differ in the last bit.
        np.minimum(self.lows, self.values, out=self.lows)
        np.maximum(self.highs, self.values, out=self.highs)
        self._figures[:, 1:3] = np.where((self.lows <= self.highs)[:, None], self._figures[:, 1:3], np.nan)

    def is_drawn(self, name: str, group: int) -> bool:
        return name in self._can_draw and bool(self._can_draw[name][group])

    def of_group(self, group: int) -> dict[str, Estimate]:
        found, figures = {}, self._figures[..., group].tolist()
        for name, (value, low, high, no_skill), names in zip(self.names, figures, self._methods, strict=True):
            method = None
            if not math.isnan(low):
                method = names if isinstance(names, str) else str(np.asarray(names)[group])
            if (replicates := self._statistics[name].replicates) is not None and self._confidence is not None:
                ends = percentiles(replicates[group], self._confidence.level)
                if not math.isnan(value) and has_width(*ends) and (self.is_drawn(name, group) or not method):
                    low, high, method = min(ends[0], value), max(ends[1], value), "bootstrap"
            found[name] = Estimate(value, low, high, method, no_skill)
        return found
