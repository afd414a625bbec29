"""Intervals for a proportion. All arguments broadcast, and a size need not be whole."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array

# How many events it takes for a measured variance to count as much as the assumed one.
PRIOR_EVENTS = 3.0


class Limits(NamedTuple):
    low: Array
    high: Array
    method: Array | str | None  # its name, which may differ between groups


class Confidence(NamedTuple):
    """The interval that was asked for."""

    level: float
    exact: bool = False
    delong: bool = False

    @property
    def for_proportions(self) -> tuple[Callable[[Array, Array, float], tuple[Array, Array]], str]:
        return (clopper_pearson, "clopper-pearson") if self.exact else (wilson, "wilson")


@lru_cache(16)
def z_score(level: float) -> float:
    """The normal quantile of a two-sided interval."""
    from statistics import NormalDist

    return -NormalDist().inv_cdf((1 - level) / 2)


def level_of(z: float) -> float:
    """The inverse of `z_score`, kept below 1."""
    return min(math.erf(z / math.sqrt(2)), 1 - 1e-15)


def is_single(units: Array | float) -> Array | bool:
    """Whether an effective number of units is too small to show any variation between them."""
    return units < 1.5


def wilson(share: Array, size: Array, level: float) -> tuple[Array, Array]:
    spread = z_score(level) ** 2 / size

    def lower(p: Array) -> Array:
        # The quadratic's smaller root, in the form that subtracts nothing and is exactly 0 at p = 0.
        return 2 * p**2 / (2 * p + spread + np.sqrt(spread * (spread + 4 * p * (1 - p))))

    return lower(share), 1 - lower(1 - share)


def clopper_pearson(share: Array, size: Array, level: float) -> tuple[Array, Array]:
    from scipy.special import betaincinv

    def lower(p: Array) -> Array:
        return np.where(p == 0, 0.0, betaincinv(p * size, (1 - p) * size + 1, (1 - level) / 2))

    return lower(share), 1 - lower(1 - share)


def variance_ratio(
    measured: Array, assumed: Array, events: Array, prior: Array | float = PRIOR_EVENTS
) -> Array:
    """Measured over assumed variance, drawn toward 1 where few events inform the measurement."""
    ratio = np.where(assumed > 0, np.divide(measured, assumed), 1.0)
    return (events * ratio + prior) / (events + prior)


def equivalent_size(share: Array, variance: Array, units: Array) -> Array:
    """The number of plain rows that would give a proportion this variance. For plain rows, `units`."""
    events = units * np.minimum(share, 1 - share)
    return units / variance_ratio(variance, share * (1 - share) / units, events)
