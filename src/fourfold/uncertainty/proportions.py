"""Intervals for a proportion. All arguments broadcast, and a size need not be whole."""

from __future__ import annotations

from typing import Any

import numpy as np

# How many events it takes for a measured variance to count as much as the assumed one.
PRIOR_EVENTS = 3.0


def z_score(level: float) -> float:
    """The normal quantile of a two-sided interval."""
    from statistics import NormalDist

    return -NormalDist().inv_cdf((1 - level) / 2)


def is_single(units: Any) -> Any:
    """Whether an effective number of units is too small to show any variation between them."""
    return units < 1.5


def wilson(share: Any, size: Any, level: float) -> tuple[Any, Any]:
    spread = z_score(level) ** 2 / size

    def lower(p: Any) -> Any:
        # The quadratic's smaller root, in the form that subtracts nothing and is exactly 0 at p = 0.
        return 2 * p**2 / (2 * p + spread + np.sqrt(spread * (spread + 4 * p * (1 - p))))

    return lower(share), 1 - lower(1 - share)


def clopper_pearson(share: Any, size: Any, level: float) -> tuple[Any, Any]:
    from scipy.special import betaincinv

    def lower(p: Any) -> Any:
        return np.where(p == 0, 0.0, betaincinv(p * size, (1 - p) * size + 1, (1 - level) / 2))

    return lower(share), 1 - lower(1 - share)


def variance_ratio(measured: Any, assumed: Any, events: Any, prior: float = PRIOR_EVENTS) -> Any:
    """Measured over assumed variance, drawn toward 1 where few events inform the measurement."""
    ratio = np.where(assumed > 0, np.divide(measured, assumed), 1.0)
    return (events * ratio + prior) / (events + prior)


def equivalent_size(share: Any, variance: Any, units: Any) -> Any:
    """The number of plain rows that would give a proportion this variance. For plain rows, `units`."""
    events = units * np.minimum(share, 1 - share)
    return units / variance_ratio(variance, share * (1 - share) / units, events)
