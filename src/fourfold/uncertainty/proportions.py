"""Intervals for a proportion. All arguments broadcast, and a size need not be whole."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array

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


@lru_cache(16)
def z_score(level: float) -> float:
    """The normal quantile of a two-sided interval."""
    from statistics import NormalDist

    return -NormalDist().inv_cdf((1 - level) / 2)


def level_of(z: float) -> float:
    """The inverse of `z_score`, kept below 1."""
    return min(math.erf(z / math.sqrt(2)), 1 - 1e-15)


def t_score(level: float, freedom: Array | float) -> Array:
    """Student's quantile, with at least one degree of freedom. Infinite ones spare loading SciPy."""
    if np.isinf(freedom).all():
        return np.full(np.shape(freedom), z_score(level))
    from scipy.special import stdtrit

    return np.where(np.isinf(freedom), z_score(level), -stdtrit(np.clip(freedom, 1, 1e15), (1 - level) / 2))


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


def bessel(units: Array) -> Array:
    """What makes a variance divide by n - 1."""
    return 1 + 1 / (np.maximum(units, 2) - 1)
