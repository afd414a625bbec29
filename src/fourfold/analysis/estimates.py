"""A number with its error bar."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fourfold.wording import numbers


@dataclass(frozen=True)
class Estimate:
    """A metric's value and interval. An undefined value is NaN, as are the limits where there are none."""

    value: float
    low: float = math.nan
    high: float = math.nan
    method: str | None = None  # how the interval was made
    no_skill: float = math.nan  # what a classifier with no skill scores

    def __float__(self) -> float:
        return self.value

    def __format__(self, spec: str) -> str:
        """A format applies to the value and to its limits.

        >>> f"{Estimate(0.8113, 0.7533, 0.8583):.0%}"
        '81% [75%, 86%]'
        """
        return _formatted(self, spec)

    def __str__(self) -> str:
        return f"{numbers.number(self.value)} {numbers.interval(self.low, self.high)}".rstrip()


@dataclass(frozen=True)
class Difference:
    """A challenger's metric minus the baseline's, on the same rows."""

    value: float
    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan  # two-sided, with Holm's correction for the number of challengers
    method: str | None = None
    raw_p_value: float = math.nan  # before that correction

    def __float__(self) -> float:
        return self.value

    def __format__(self, spec: str) -> str:
        return _formatted(self, spec)

    def __str__(self) -> str:
        text = (
            f"{numbers.number(self.value, signed=True)} {numbers.interval(self.low, self.high, signed=True)}"
        )
        return text.rstrip() if math.isnan(self.p_value) else f"{text}, {numbers.p_clause(self.p_value)}"


def _formatted(found: Estimate | Difference, spec: str) -> str:
    if not spec or math.isnan(found.value):
        return str(found)
    limits = "" if math.isnan(found.low) else f" [{found.low:{spec}}, {found.high:{spec}}]"
    return f"{found.value:{spec}}{limits}"


def estimates_of(values: Any, limits: Any, no_skill_values: Any) -> list[Estimate]:
    """From arrays of values and no-skill values, and the lows, highs and methods or None."""
    low, high, method = limits or (np.nan, np.nan, None)
    # The limits come from shares and the value from counts, so they may differ in the last bit.
    columns = np.broadcast_arrays(
        values, np.minimum(low, values), np.maximum(high, values), np.asarray(method, object), no_skill_values
    )
    return [
        Estimate(value, low, high, method, no_skill)
        if low <= value <= high
        else Estimate(value, no_skill=no_skill)
        for value, low, high, method, no_skill in zip(*(column.tolist() for column in columns), strict=True)
    ]
