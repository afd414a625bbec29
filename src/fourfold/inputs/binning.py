"""Cuts a column of numbers into bins, or a column of dates into periods."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise
from typing import Literal, TypeAlias, get_args

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, listed, on_command_line, shown
from fourfold.inputs.column import Column, as_text, replace_levels, used_levels, with_levels
from fourfold.inputs.numbers import as_numbers, check_number, cutoff
from fourfold.wording import numbers

Unit: TypeAlias = Literal["hour", "day", "week", "month", "quarter", "year"]
UNITS: tuple[str, ...] = get_args(Unit)
MOST_QUANTILES = 100

# Each has one reading.
_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%d.%m.%Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
    *("%Y-%m", "%Y/%m", "%m/%Y", "%b-%y", "%b-%Y", "%b %Y", "%B %Y"),
)
_DIGITS_ONLY = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d"}
# Only the whole column can choose among these.
_RIVAL_FORMATS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d.%m.%y", "%y.%m.%d"),
    *("%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d"),
)
_CLOCKS = ("%H:%M:%S", "%H:%M", "%I:%M:%S%p", "%I:%M%p")
# The day, the time and its AM or PM. A time zone that follows is not applied.
_DAY_AND_TIME = re.compile(r"(.*?)(?:[T ,:]+(\d\d?(?::\d\d){1,2})[.\d]* ?([AP]M\b)?[-+:\w ]*)?$", re.I | re.S)
_MONDAY = np.datetime64("1970-01-05")


@dataclass(frozen=True, eq=False)
class Bins:
    column: Values  # its name in `data`, or its values
    edges: tuple[float, ...] = ()
    quantiles: int = 0  # how many bins, if no edges are given

    @property
    def rule(self) -> str:
        """As it follows the colon in `--by age:40,65`."""
        return str(self.quantiles or ",".join(map(numbers.exact, self.edges)) + "," * (len(self.edges) == 1))

    def cut(self, column: Column, rows: Array | None, masses: Array | None) -> Column:
        """Each row's bin by name, with the names in order as the scale. Quantiles are of `rows`, with these masses."""
        values, gaps = as_numbers(column), column.missing()
        edges = self.edges or _quantile_edges(
            column if rows is None else column.take(rows), masses, self.quantiles
        )
        names = [_range_name(low, high) for low, high in pairwise([-math.inf, *edges, math.inf])]
        return column._replace(values=bin_codes(values, edges), levels=names, absent=gaps, scale=names)

    def floored(self, column: Column) -> Column:
        """Each value moved to the start of its bin, so that a table too large to hold has few distinct ones."""
        starts = np.array([-math.inf, *self.edges])[bin_codes(as_numbers(column), self.edges)]
        return column._replace(values=starts, levels=None, absent=column.missing())


@dataclass(frozen=True, eq=False)
class Period:
    column: Values
    unit: str = "day"
    format: str | None = None

    @property
    def rule(self) -> str:
        return self.unit if self.format is None else f"{self.unit}:{self.format}"

    def cut(self, column: Column) -> Column:
        column = with_levels(column)
        labels = np.fromiter(column.levels or [None], object)
        moments = moments_of(labels.tolist(), self.unit, self.format)
        if (unread := np.isnat(moments) & (used_levels(column) or False)).any():
            moments[unread] = self._in_one_order(column, unread)
        starts, places = np.unique(_start_of(self.unit, moments), return_inverse=True)
        names = [str(start).replace("T", " ") + ":00" * (self.unit == "hour") for start in starts]
        if self.unit == "quarter":
            names = [f"{start.year}-Q{start.month // 3 + 1}" if start else "" for start in starts.tolist()]
        return column._replace(values=places[column.values], levels=names, scale=names, period=self.unit)

    def _in_one_order(self, column: Column, unread: Array) -> Array:
        """Dates such as 03/04/2024, if just one order of day and month fits all of these levels."""
        labels = [label for label, is_unread in zip(column.levels or (), unread, strict=True) if is_unread]
        readings = {
            format: moments_of(labels, self.unit, format)
            for format in _RIVAL_FORMATS
            if self.format is None and _moment(labels[0], self.unit, format)
        }
        fits = [format for format, moments in readings.items() if not np.isnat(moments).any()]
        if len({readings[format].tobytes() for format in fits}) == 1:
            return readings[fits[0]]
        if readings and not fits:
            unread = unread.copy()
            unread[unread] = min(map(np.isnat, readings.values()), key=np.count_nonzero)
        found = column.has(unread[column.values] & ~column.absences)
        ways = " or ".join(
            f"COLUMN:{self.unit}:{format}" if on_command_line.get() else f"format={format!r}"
            for format in fits or ["%d/%m/%Y %H:%M"]
        )
        if fits:
            raise InputError(f"{found}, and no date shows which number is the day. Give the period {ways}.")
        raise InputError(
            f"{found}, which is not a date that tells its {self.unit}, as {self.format or '2024-03-31 14:05'} "
            f"does. Correct it, or say how the dates are written, such as {ways}."
        )

    def floored(self, column: Column) -> Column:
        def unsettled(label: Label) -> str:
            """Only `cut` sees the dates of all the rows, so it gets this one in the order that it has."""
            day, clock = _day_and_time(as_text(label))
            if not clock:
                return as_text(label)
            return f"{day} {clock.hour}:00" if self.unit == "hour" else day

        labels = (column := with_levels(column)).levels or ()
        starts = _start_of(self.unit, moments_of(labels, self.unit, self.format)).astype("datetime64[s]")
        pairs = zip(starts.tolist(), labels, strict=True)
        return replace_levels(column, [start or unsettled(label) for start, label in pairs])


Binning = Bins | Period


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


def period(column: Values, unit: Unit, format: str | None = None) -> Period:
    """Slice by time: for `by=` and `by_each=`. A week is named by its Monday, and times are read as written.

    Args:
        column: A column's name in `data`, or its values: dates, timestamps, or any spelling that has one reading,
            such as 2024-03-31, 20240331, 31.03.2024, 2024-03, Mar-24 or 2024Q1.
        unit: "hour", "day", "week", "month", "quarter" or "year".
        format: How other dates are written, in the codes of `datetime.strptime`, such as "%d/%m/%Y".

    >>> from fourfold import evaluate
    >>> list(evaluate([0, 1], [0, 1], by=period(["2024-04-01", "2024-03-31"], "quarter")).slices)
    ['2024-Q1', '2024-Q2']
    """
    if unit not in UNITS:
        raise InputError(f"There is no period {shown(unit)}. The periods are {listed(UNITS)}.")
    if format is not None and not _is_format(format):
        raise InputError(
            f"A period's format needs codes for a date with its year, such as %d/%m/%Y, not {shown(format)}."
        )
    return Period(column, unit, format)


def _is_format(format: str) -> bool:
    with suppress(TypeError, ValueError, re.error):
        example = datetime(2024, 3, 31, tzinfo=UTC).strftime(format)
        return bool(re.search("%[YyGxc]", format)) and datetime.strptime(example, format).year == 2024
    return False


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


def _quantile_edges(column: Column, masses: Array | None, count: int) -> list[float]:
    """Equal values stay together, so there may be fewer bins than were asked for."""
    present = slice(None) if (gaps := column.missing()) is None else ~gaps
    distinct, codes = np.unique(as_numbers(column)[present], return_inverse=True)
    totals = np.bincount(codes, masses if masses is None else masses[present])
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


def moments_of(labels: Sequence[Label | None], unit: str = "day", format: str | None = None) -> Array:
    """When each date, timestamp or period starts, to the second. NaT if it is none, or is longer than `unit`."""
    return np.array([_moment(label, unit, format) for label in labels], "datetime64[s]")


def _moment(label: Label | None, unit: str, format: str | None) -> datetime | None:
    text = as_text(label).strip()
    if not isinstance(label, str | int | float):
        format = None
    if format is None and text[4:5] == "-":
        with suppress(ValueError):  # the usual case, at a fraction of strptime's cost
            return datetime.fromisoformat(text).replace(tzinfo=None)
    day, clock = _day_and_time(text)
    start = _day(day, unit, format)
    if start and clock:
        return datetime.combine(start, clock.time()) if day != text else start
    return _day(text, unit, format) if format else None


def _day_and_time(text: str) -> tuple[str, datetime | None]:
    """Apart, since each has few distinct values. Midnight if there is no time, and None if it is impossible."""
    day, clock, half = _DAY_AND_TIME.findall(text)[0]
    return day, _parsed((clock or "0:00") + half, _CLOCKS)


@lru_cache(1 << 12)
def _day(text: str, unit: str, format: str | None) -> datetime | None:
    formats = [format] if format else [each for each in _FORMATS if _marks(each) == _marks(text)]
    if format is None:
        if found := re.fullmatch("([0-9]{4})[- ]?Q([1-4])", text):
            is_within = unit in ("quarter", "year")
            return _parsed(f"{found[1]}-{3 * int(found[2]) - 2}", ("%Y-%m",)) if is_within else None
        if found := re.fullmatch("([-0-9]{10})/[-0-9]{10}", text):  # a week, as pandas prints it
            return _parsed(found[1], ("%Y-%m-%d",))
        if found := re.fullmatch(r"((?:19|20)[0-9]{2}(?:[0-9]{2}){0,2})(?:\.0)?", text):
            text, formats = found[1], [_DIGITS_ONLY[len(found[1])]]
    needed = {"year": "%", "quarter": "%[mbBjuwxc]", "month": "%[mbBjuwxc]"}.get(unit, "%[djuwxc]")
    return _parsed(text, tuple(each for each in formats if re.search(needed, each)))


@lru_cache(1 << 8)
def _marks(text: str) -> str:
    """What stands between the parts of a date, or of a format."""
    return re.sub(r"[%\w]", "", text, flags=re.ASCII)


@lru_cache(1 << 17)
def _parsed(text: str, formats: tuple[str, ...]) -> datetime | None:
    for format in formats:
        with suppress(ValueError):
            return datetime.strptime(text, format).replace(tzinfo=None)
    return None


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
    unit = "year" if of_periods else "quarter"
    if not names or _moment(names[0], unit, None) is None:
        return None
    starts = moments_of(names, unit)
    return None if np.isnat(starts).any() else starts
