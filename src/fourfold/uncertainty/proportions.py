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
# A variance below this is rounding alone.
NO_VARIANCE = 1e-28


class Limits(NamedTuple):
    low: Array
    high: Array
    method: Array | str | None  # its name, which may differ between groups


class Confidence(NamedTuple):
    """The interval that was asked for."""

    level: float
    interval: str = "auto"

    @property
    def published(self) -> bool:
        return self.interval == "published"

    @property
    def for_proportions(self) -> tuple[Callable[[Array, Array, float], tuple[Array, Array]], str]:
        return (clopper_pearson, "clopper-pearson") if self.interval == "exact" else (wilson, "wilson")


@lru_cache(16)
def z_score(level: float) -> float:
    """The normal quantile of a two-sided interval."""
    from statistics import NormalDist

    return -NormalDist().inv_cdf((1 - level) / 2)


def level_of(z: float) -> float:
    """The inverse of `z_score`, kept below 1."""
    return min(math.erf(z / math.sqrt(2)), 1 - 1e-15)


def t_score(level: float, freedom: Array) -> Array:
    """Student's quantile, with at least one degree of freedom."""
    from scipy.special import stdtrit

    return -stdtrit(np.fmax(freedom, 1), (1 - level) / 2)


def about_t(level: float, units: Array) -> Array:
    """Student's quantile for so many units, by the first terms of Fisher's series. It spares loading SciPy."""
    z, per_freedom = z_score(level), 1 / np.maximum(units - 1, 1)
    return z + per_freedom * ((z**3 + z) / 4 + per_freedom * ((5 * z**5 + 16 * z**3 + 3 * z) / 96))


def unseen_share(units: Array, level: float) -> Array:
    """The largest share of a population that so many units may all miss: the exact limit for a count of 0."""
    return -np.expm1(math.log((1 - level) / 2) / units)


def is_single(units: Array | float) -> Array | bool:
    """Whether an effective number of units is too small to show any variation between them."""
    return units < 1.5


def wilson(share: Array, size: Array, level: float) -> tuple[Array, Array]:
    return wilson_at(share, z_score(level) ** 2 / size)


def wilson_at(share: Array, spread: Array) -> tuple[Array, Array]:
    """`spread` is z² over the size."""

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
