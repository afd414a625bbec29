"""Tests of a difference between two groups of rows that share none."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.uncertainty.paired import critical_value, two_sided_p


class Bounded(NamedTuple):
    """Values with their limits. The arrays broadcast."""

    value: Array
    low: Array
    high: Array


def mover(first: Bounded, second: Bounded) -> Bounded:
    """`first` minus `second`, by squaring and adding the margins of their own intervals (Zou and Donner's MOVER).

    From two Wilson intervals, this is Newcombe's hybrid score interval.
    """
    with np.errstate(invalid="ignore"):
        value = first.value - second.value
        below = np.hypot(first.value - first.low, second.high - second.value)
        above = np.hypot(first.high - first.value, second.value - second.low)
        return Bounded(value, value - below, value + above)


def inverted_p(distance: float, reaches: Array, scores: Array) -> float:
    """One minus the level at which an interval just touches zero, so that the test and the interval agree.

    The interval reaches `reaches` toward zero at the rising normal quantiles `scores`, and in proportion beyond.
    """
    reaches = np.maximum.accumulate(reaches)
    if not reaches[-1] > 0:
        return math.nan
    if distance > reaches[-1]:
        return two_sided_p(scores[-1] * distance / reaches[-1])
    return two_sided_p(float(np.interp(distance, np.append(0, reaches), np.append(0, scores))))


def welch(value: float, variances: Array, sizes: Array, level: float) -> tuple[float, float]:
    """The margin and the p-value of Welch's test, from two groups' variances and numbers of units."""
    total = float(variances.sum())
    freedom = total**2 / float((variances**2 / np.maximum(sizes - 1, 1)).sum())
    return critical_value(level, freedom) * math.sqrt(total), two_sided_p(value / math.sqrt(total), freedom)
