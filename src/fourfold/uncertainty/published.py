"""Intervals just as they were published, with none of this project's guards for small samples."""

from __future__ import annotations

import numpy as np

from fourfold.arrays import Array
from fourfold.uncertainty.proportions import NO_VARIANCE, Limits, t_score, wilson, z_score
from fourfold.uncertainty.statistic import Statistic


def proportion(found: Statistic, level: float) -> Limits:
    """Wilson's, at the number of rows that would have this variance."""
    value, variance, units = found.value, found.known_variance, found.units
    size = np.where(variance > NO_VARIANCE, value * (1 - value) / variance, units)
    plain = np.isclose(size, units, rtol=1e-9) & np.isclose(units, np.round(units), rtol=1e-9)
    return Limits(*wilson(value, size, level), np.where(plain, "wilson", "wilson-rao-scott"))


def logit_limits(value: Array, margin: Array) -> tuple[Array, Array]:
    """A margin, carried to the log odds by the delta method. NaN at 0 and 1."""
    factor = np.exp(np.minimum(margin / (value * (1 - value)), 700))
    return value / (value + (1 - value) * factor), value / (value + (1 - value) / factor)


def logit(found: Statistic, level: float, name: str = "logit-delta") -> Limits:
    """Where that would have no width, Wilson's, since nothing in the range varies more than a proportion."""
    value, variance = found.value, found.known_variance
    usable = (variance > NO_VARIANCE) & (value > 0) & (value < 1)
    low, high = np.where(
        usable, logit_limits(value, z_score(level) * np.sqrt(variance)), wilson(value, found.units, level)
    )
    return Limits(low, high, np.where(usable, name, "wilson-bound"))


def _margin(found: Statistic, critical: Array | float) -> Array:
    return np.where(found.known_variance > NO_VARIANCE, critical * np.sqrt(found.known_variance), np.inf)


def log(found: Statistic, level: float) -> Limits:
    value = found.value
    factor = np.exp(_margin(found, z_score(level)) / value)
    usable = np.isfinite(factor) & np.isfinite(value)
    return Limits(np.where(usable, value / factor, 0), np.where(usable, value * factor, np.inf), "log-delta")


def student(found: Statistic, level: float) -> Limits:
    margin = _margin(found, t_score(level, found.units - 1))
    return Limits(found.value - margin, found.value + margin, "sandwich")
