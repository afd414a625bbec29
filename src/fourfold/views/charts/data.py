"""The numbers behind the charts of one ranking. They are a few hundred, however many rows it has."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from fourfold.arrays import Array
from fourfold.metrics.curves import ReliabilityCurve


class Series(NamedTuple):
    """A metric at each threshold, with its interval. NaN stands for what is undefined."""

    value: Array
    low: Array
    high: Array


class Histogram(NamedTuple):
    edges: Array
    positives: Array  # each bar's share of its class
    negatives: Array
    open_ended: bool  # the outer bars also hold scores beyond the edges


class NetBenefit(NamedTuple):
    risks: Array
    model: Series
    treat_all: Array


class Picture(NamedTuple):
    thresholds: list[float]  # highest first; the last calls every row positive
    own: int | None  # where the report's threshold stands among them, if it has one
    cells: Array  # TP, FP, FN and TN at each
    series: dict[str, Series]
    moving: list[str]  # the series that the slider shows
    prevalence: float
    level: float | None  # None if there are no intervals
    histogram: Histogram
    reliability: ReliabilityCurve | None  # this and the next need probabilities
    net_benefit: NetBenefit | None


Pictures: TypeAlias = dict[str, Picture]  # by model
