"""Cuts a column of numbers into bins, or a column of dates into periods."""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar, Literal, Self, TypeAlias, get_args

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, listed, shown
from fourfold.inputs.column import Column
from fourfold.inputs.numbers import as_numbers, check_number, cutoff
from fourfold.wording import numbers

Unit: TypeAlias = Literal["hour", "day", "week", "month", "quarter", "year"]
UNITS: tuple[str, ...] = get_args(Unit)
MOST_QUANTILES = 100

# The day and the time on the clock. A time zone that follows is not applied.
_MOMENT = re.compile(r"(\d{4})[-/](\d\d)[-/](\d\d)(?:[T ](\d\d(?::\d\d){0,2})[-+:.\dZUTC ]*)?", re.ASCII)
_MONDAY = np.datetime64("1970-01-05")


@dataclass(frozen=True, eq=False)
class Binning(ABC):
    """How to turn one column into the values that are sliced by."""

    column: Values  # its name in `data`, or its values
    reads_numbers: ClassVar[bool]

    def of(self, column: Values) -> Self:
        return replace(self, column=column)

    @property
    @abstractmethod
    def rule(self) -> str:
        """As it follows the colon in `--by age:40,65`."""

    @abstractmethod
    def cut(self, column: Column, masses: Array | None) -> Column:
        """Each row's bin by name, with the names in their order as the column's scale."""

    @abstractmethod
    def floored(self, column: Column) -> Column:
        """Each value moved to the start of its bin, so that a table too large to hold has few distinct ones."""


@dataclass(frozen=True, eq=False)
class Bins(Binning):
    edges: tuple[float, ...] = ()
    quantiles: int = 0  # how many bins, if no edges are given
    reads_numbers = True

    @property
    def rule(self) -> str:
        return str(self.quantiles or ",".join(map(numbers.exact, self.edges)) + "," * (len(self.edges) == 1))

    def cut(self, column: Column, masses: Array | None) -> Column:
        values, gaps = as_numbers(column), column.missing()
        edges: Sequence[float] = self.edges
        if self.quantiles:
            present = slice(None) if gaps is None else ~gaps
            edges = _quantile_edges(
                values[present], masses if masses is None else masses[present], self.quantiles
            )
        names = [_range_name(low, high) for low, high in pairwise([-math.inf, *edges, math.inf])]
        return column._replace(values=bin_codes(values, edges), levels=names, absent=gaps, scale=names)

    def floored(self, column: Column) -> Column:
        starts = np.array([-math.inf, *self.edges])[bin_codes(as_numbers(column), self.edges)]
        return column._replace(values=starts, levels=None, absent=column.missing())


@dataclass(frozen=True, eq=False)
class Period(Binning):
    unit: str = "day"
    reads_numbers = False

    @property
    def rule(self) -> str:
        return self.unit

    def _starts(self, column: Column) -> tuple[Column, Array]:
        """The column as codes of periods, and the moment at which each starts."""
        gaps = column.missing()
        if gaps is not None and gaps.all():
            return column._replace(values=np.zeros(len(gaps), np.intp), absent=gaps), np.array([_MONDAY])
        moments = moments_of(column.levels or [None])
        codes = np.zeros(len(column.values), np.intp) if column.levels is None else column.values
        unread = np.isnat(moments)[codes] & (True if gaps is None else ~gaps)
        if unread.any():
            row = int(unread.argmax())
            raise InputError(
                f"{column.name} has {shown(column.value(row))} at {column.place(row)}, which is not a date "
                "such as 2024-03-31 or 2024-03-31 14:05. Convert the column to dates, or write the year first."
            )
        starts, places = np.unique(_start_of(self.unit, moments), return_inverse=True)
        return column._replace(values=places[codes], absent=gaps), starts

    def cut(self, column: Column, masses: Array | None) -> Column:
        coded, starts = self._starts(column)
        names = [str(start).replace("T", " ") + ":00" * (self.unit == "hour") for start in starts]
        if self.unit == "quarter":
            names = [name if name == "NaT" else f"{name[:4]}-Q{int(name[5:7]) // 3 + 1}" for name in names]
        return coded._replace(levels=names, scale=names, period=self.unit)

    def floored(self, column: Column) -> Column:
        coded, starts = self._starts(column)
        return coded._replace(levels=[str(start) for start in starts.astype("datetime64[s]")])


def bins(column: Values, edges: Iterable[float] | int) -> Bins:
    """Slice by ranges of a number: for `by=` and `by_each=`. A range holds its lower edge and not its upper one.

    Args:
        column: A column's name in `data`, or its values.
        edges: Where to cut, in rising order; or how many bins of about equal weight to make.

    >>> from fourfold import evaluate
    >>> list(evaluate([0, 1, 1], [0, 1, 0], by=bins([70, 18, 40], [40, 65])).slices)
    ['< 40', '[40, 65)', '>= 65']
    """
    if isinstance(edges, int | np.integer) and not isinstance(edges, bool) and 2 <= edges <= MOST_QUANTILES:
        return Bins(column, quantiles=int(edges))
    if isinstance(edges, str) or not isinstance(edges, Iterable):
        raise InputError(
            f"Bins need a list of edges, or their number from 2 to {MOST_QUANTILES}, not {shown(edges)}."
        )
    points = [check_number("edges", edge) for edge in edges]
    finite = tuple(point for point in points if math.isfinite(point))
    if not finite or any(low >= high for low, high in pairwise(points)):
        raise InputError(
            f"The edges of bins must be one or more numbers in rising order, not {shown(points)}."
        )
    return Bins(column, finite)


def period(column: Values, unit: Unit) -> Period:
    """Slice by time: for `by=` and `by_each=`. A week is named by its Monday, and times are read as written.

    Args:
        column: A column's name in `data`, or its values: dates, timestamps, or text such as 2024-03-31.
        unit: "hour", "day", "week", "month", "quarter" or "year".

    >>> from fourfold import evaluate
    >>> list(evaluate([0, 1], [0, 1], by=period(["2024-04-01", "2024-03-31"], "quarter")).slices)
    ['2024-Q1', '2024-Q2']
    """
    if unit not in UNITS:
        raise InputError(f"There is no period {shown(unit)}. The periods are {listed(UNITS)}.")
    return Period(column, unit)


def bin_codes(values: Array, edges: Sequence[float]) -> Array:
    """How many of the edges each value reaches. An edge is read at the values' own precision, as a threshold is."""
    return np.searchsorted(np.array([cutoff(edge, values.dtype) for edge in edges]), values, side="right")


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`.

    >>> roundest(487.2, 512.9), roundest(0.1234, 0.1262), roundest(-3, 2), roundest(6, 7)
    (500.0, 0.125, 0.0, 7.0)
    """
    if low < 0 <= high:
        return 0.0
    if math.isfinite(low) and math.isfinite(high):
        top = math.floor(math.log10(max(abs(low), abs(high))))
        # Where steps are longer than the gap, the one number that it can hold is also the roundest.
        top = min(top, math.floor(math.log10(high - low)) + 1) if high > low else top
        for power in range(top, top - 16, -1):
            for found in (round(low / 2 + high / 2, -power), round(high, -power)):
                if low < found <= high:
                    return float(found)
    return float(high)


def _quantile_edges(values: Array, masses: Array | None, count: int) -> list[float]:
    """Equal values stay together, so there may be fewer bins than were asked for."""
    if not len(values):
        return []
    distinct, codes = np.unique(values, return_inverse=True)
    totals = np.bincount(codes, masses)
    middles = (np.cumsum(totals) - totals / 2) / totals.sum()
    firsts = np.flatnonzero(np.diff(np.floor(middles * count))) + 1
    return [roundest(*written(distinct[first - 1 : first + 1])) for first in firsts.tolist()]


def written(values: Array) -> list[float]:
    """Numbers as their owner would write them: a float32 of 0.7 is 0.7, and not 0.699999988."""
    return [float(str(value)) for value in values] if values.dtype.kind == "f" else values.tolist()


def _range_name(low: float, high: float) -> str:
    if low == -math.inf:
        return "all" if high == math.inf else f"< {numbers.exact(high)}"
    return (
        f">= {numbers.exact(low)}" if high == math.inf else f"[{numbers.exact(low)}, {numbers.exact(high)})"
    )


def moments_of(labels: Sequence[Label | None]) -> Array:
    """Each date, timestamp or such text to the second, and NaT for anything else."""

    def moment(label: Label | None) -> np.datetime64:
        found = _MOMENT.fullmatch(str(label).strip())
        try:
            return np.datetime64("{}-{}-{}T{}".format(*found.groups("00")) if found else "NaT", "s")
        except ValueError:  # such as the 31st of April
            return np.datetime64("NaT", "s")

    return np.array([*map(moment, labels)], "datetime64[s]")


def _start_of(unit: str, moments: Array) -> Array:
    if unit == "week":
        days = moments.astype("datetime64[D]")
        return days - (days - _MONDAY) % np.timedelta64(7, "D")
    if unit == "quarter":
        months = moments.astype("datetime64[M]")
        return months - (months - np.datetime64("1970-01")) % np.timedelta64(3, "M")
    return moments.astype(f"datetime64[{'h' if unit == 'hour' else unit[0].upper()}]")


def period_starts(names: Sequence[Label], of_periods: bool) -> Array | None:
    """When each period starts, if all are dates or the names of periods. A bare year counts only `of_periods`."""

    def as_day(name: Label) -> Label:
        found = (
            re.fullmatch(r"(\d{4})(?:-(\d\d)|-Q([1-4]))?", name, re.ASCII) if isinstance(name, str) else None
        )
        if found is None or not (of_periods or found[2] or found[3]):
            return name
        return f"{found[1]}-{int(found[2] or 3 * int(found[3] or 1) - 2):02}-01"

    if not names or np.isnat(moments_of([as_day(names[0])])[0]):
        return None
    starts = moments_of([as_day(name) for name in names])
    return None if np.isnat(starts).any() else starts
