"""The limits of an interval: of a proportion, and by default from a variance and half a row that was missed.

A sample shows its variance poorly where a few rows carry it, and not at all where it holds none of them. So each
limit allows for half a row that would have moved the metric that way (Fay and Feuer, 1997; Tiwari and others, 2006).
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array

# A variance below this is rounding alone.
NO_VARIANCE = 1e-28
HIGHEST_LEVEL = 1 - 1e-15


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


def crossing(
    past: Callable[[float], object], low: float, high: float, steps: int = 60
) -> tuple[float, float]:
    """The two sides of the point at which a test turns true, by bisection."""
    for _ in range(steps):
        middle = (low + high) / 2
        low, high = (low, middle) if past(middle) else (middle, high)
    return low, high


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


HALF = 0.5


class Missed(NamedTuple):
    """How far one row that the sample lacks could move a metric down, and up."""

    down: Array
    up: Array

    @classmethod
    def of_steps(cls, steps: Array, axis: int = 0) -> Missed:
        """From what each kind of row would add to the value."""
        steps = np.where(np.isfinite(steps), steps, 0)
        return cls(0 - np.minimum.reduce(steps, axis, initial=0), np.maximum.reduce(steps, axis, initial=0))

    def times(self, size: Array, value: Array, floor: Array | float, ceiling: Array | float) -> Missed:
        """Of a row so many times as heavy. Like a mean, the value nears its bound and never passes it."""
        with np.errstate(all="ignore"):
            steps = zip(self, (value - floor, ceiling - value), strict=True)
            down, up = (step * size / (1 + (size - 1) * np.nan_to_num(step / room)) for step, room in steps)
        return Missed(down, up)

    @classmethod
    def between(cls, low: Array | float, value: Array, high: Array | float, rows: Array) -> Missed:
        """One more row, which scores `low` or `high`, in a mean of so many."""
        with np.errstate(invalid="ignore"):
            return cls.of_steps(np.array([low - value, high - value]) / (rows + 1))


NOTHING_MISSED = Missed(np.zeros(()), np.zeros(()))


def missed_weights(others: Array, own: Array, ratios: Array) -> Array:
    """The weight of a missed positive and of a missed negative, along the first axis. NaN stands for unknown.

    `others` are the weights of the rows with the other label where it would lie, and `own` those of its class.
    Where rows were chosen by their scores it weighs as the first do, and where by their labels, as the second.
    `ratios`, of a positive's weight to that of a negative near it, tell which. With none, it takes the heavier.
    """
    with np.errstate(all="ignore"):
        logs = np.log(ratios)
        ratio = np.exp(np.fmax(np.fmin.reduce(logs), 0) + np.fmin(np.fmax.reduce(logs), 0))
        lighter, heavier = np.fmin(others, own), np.fmax(others, own)
        moved = others * np.array([ratio, 1 / ratio])
        is_unknown = np.isnan(logs).all(axis=0) | np.isnan(moved)
        return np.where(is_unknown, heavier, np.clip(moved, lighter, heavier))


class Errors(NamedTuple):
    """All that the interval of a value, or of a difference, goes by."""

    variance: Array
    freedom: Array
    missed: Missed

    def moved(self, part: float = HALF) -> tuple[Array, Array]:
        """For the lower and the upper limit: how far that part of a row moves the centre, and the variance then."""
        steps = np.array(self.missed)
        return part * steps, self.variance + part * steps**2


def half_row_limits(
    value: Array, errors: Errors, floor: Array, ceiling: Array, critical: Array, part: float
) -> tuple[Array, Array]:
    (shifts, variances), rooms = errors.moved(part), np.array([value - floor, ceiling - value])
    reaches = _reach(rooms[::-1] + shifts, rooms - shifts, variances, critical)
    # A limit that takes all the room is the bound itself, and not its rounding.
    below, above = np.where(reaches == rooms - shifts, rooms, shifts + reaches)
    return value - below, value + above


def _reach(behind: Array, ahead: Array, variance: Array, critical: Array) -> Array:
    """From the mean of a beta distribution to its quantile, given the room to its bounds.

    With one bound at infinity it is a gamma, and with both a normal. The quantile is Paulson's (1942), from the cube
    root of the odds. It spares loading SciPy, which would take longer than a small report.
    """
    share = 1 / (1 + ahead / behind)  # of the range, behind the mean
    share = np.where(np.isinf(behind) & np.isinf(ahead), 0.5, share)
    # The variances of the two cube roots: a ninth of one over each shape
    spare = 9 * (1 - variance / behind / ahead)
    first, second = variance / behind**2 / (1 - share) / spare, variance / ahead**2 / share / spare
    first, second = (np.where(np.isinf(room), 0, each) for room, each in ((behind, first), (ahead, second)))
    leading = (1 - second) ** 2 - critical**2 * second
    root = critical * np.sqrt(first * leading + second * (1 - first) ** 2)
    step = ((1 - second) * (second - first) + critical**2 * second + root) / leading
    gain = np.maximum(step * (3 + step * (3 + step)), 0)  # in the odds
    found = gain / (1 / behind + (1 + gain) / ahead)
    found = np.where(np.isinf(behind) & np.isinf(ahead), critical * np.sqrt(variance), found)
    # A sample that shows no variation, and has no bound to go by, proves nothing.
    varies = (variance > NO_VARIANCE) | (variance > 1e-24 * behind**2)
    is_known = (leading > 0) & (second < 1) & (spare > 0) & varies
    return np.where(is_known | np.isnan(variance), found, ahead)


class Allowance(NamedTuple):
    """What an interval must allow for, beyond the variance."""

    shift: Array  # from the value to where the bias suggests the truth is
    hidden: Array  # the variance that the rows of rare classes cannot show, over that which was measured

    @classmethod
    def none(cls, like: Array) -> Allowance:
        return cls(*np.zeros((len(cls._fields), *np.shape(like))))
