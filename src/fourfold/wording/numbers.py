"""How every view prints a number. None and NaN both mean undefined."""

import math
from collections.abc import Iterable

UNDEFINED = "undefined"
# Anything smaller is written with an exponent.
SMALLEST = 1e-6


def is_undefined(value: float | None) -> bool:
    return value is None or math.isnan(value)


def number(value: float | None, places: int = 4, *, signed: bool = False) -> str:
    """A metric to `places` decimals, or more where rounding would pass it off as 0 or 1.

    >>> [number(value) for value in (0.5, 0.99999, 0.00001, 2e-9, 12345.6, None)]
    ['0.5000', '0.99999', '0.00001', '2e-09', '12,346', 'undefined']
    """
    if value is None or math.isnan(value):
        return UNDEFINED
    sign = "-" if value < 0 else "+" if signed and value > 0 else ""
    return sign + _magnitude(abs(value), places)


def _magnitude(size: float, places: int) -> str:
    if math.isinf(size):
        return "inf"
    if 0 < size < SMALLEST or size >= 1e9:
        return f"{size:.2g}"
    if size >= 10:
        return f"{size:,.{max(places + 1 - len(str(int(size))), 0)}f}"
    gap = min(size, 1 - size)
    if 0 < gap < 10.0**-places:
        # Two significant digits of the distance from 0 or 1.
        return f"{size:.{min(1 - math.floor(math.log10(gap)), 16)}f}".rstrip("0")
    return f"{size:.{places}f}"


def interval(low: float | None, high: float | None, places: int = 4, *, signed: bool = False) -> str:
    """`[low, high]`, with the digits that it takes to tell them apart. Empty if there is no interval.

    >>> interval(0.48123, 0.76409), interval(0.912341, 0.912344), interval(None, None)
    ('[0.4812, 0.7641]', '[0.912341, 0.912344]', '')
    """
    if is_undefined(low):
        return ""
    places = places_between(low, high, places)
    # JSON has no infinity, so an upper limit that is absent beside a lower one is infinite.
    top = math.inf if high is None else high
    return f"[{number(low, places, signed=signed)}, {number(top, places, signed=signed)}]"


def with_interval(
    value: float, low: float, high: float, signed: bool = False, places: int = 3
) -> tuple[str, str]:
    """A value and its interval to the same decimals, so that rounding cannot put it outside."""
    places = places_between(low, high, places)
    return number(value, places, signed=signed), interval(low, high, places, signed=signed)


def shared_places(figures: Iterable[tuple[float, float, float]], places: int) -> int:
    """The decimals at which some values, each with its limits, can all stand in one row.

    >>> shared_places([(0.00136, 0.001, 0.002), (0.0019, 0.0012, 0.003), (0.00054, 0.0001, 0.001)], 3)
    5
    """
    for value, low, high in figures:
        if SMALLEST <= abs(value) < 1:
            places = max(places, 1 - math.floor(math.log10(abs(value))))
        for each in (value, low, high):
            while SMALLEST <= min(abs(each), 1 - abs(each)) < 10.0**-places:
                places += 1
        places = places_between(low, high, places)
    return places


def places_off_round(value: float, places: int) -> int:
    """The fewest decimals, from `places` up, at which a value does not pass for a whole percentage.

    >>> [number(value, places_off_round(value, 3)) for value in (0.9496, 0.95, 0.9512)]
    ['0.9496', '0.950', '0.951']
    """
    while abs(value - round(value, 2)) > 1e-9 and round(value, places) == round(value, 2) and abs(value) < 1:
        places += 1
    return places


def places_between(first: float | None, second: float | None, places: int = 4) -> int:
    """The fewest decimals, from `places` up, at which two different numbers print differently."""
    if first is not None and second is not None and 10.0**-places < abs(first - second) < 10 - abs(first):
        return places
    while first != second and places < 17 and number(first, places) == number(second, places) != UNDEFINED:
        places += 1
    return places


def count(value: float) -> str:
    """A number of rows, or a sum of weights.

    >>> count(1234567), count(2.0), count(1234.5678), count(0.000012)
    ('1,234,567', '2', '1,234.6', '1.2e-05')
    """
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.0f}" if 1e4 <= value < 1e15 else f"{value:,.5g}"


def p_value(value: float | None) -> str:
    """
    >>> p_value(0.04997), p_value(0.3127), p_value(1e-9), p_value(None)
    ('0.04997', '0.31', '<0.001', '')
    """
    if value is None or math.isnan(value):
        return ""
    if value < 0.001:
        return "<0.001"
    # Rounding must not move a p-value onto one of the customary bars.
    texts = (f"{value:.{digits}g}" for digits in range(2, 18))
    return next(text for text in texts if float(text) == value or float(text) not in (0.01, 0.05, 0.1, 1))


def p_clause(value: float) -> str:
    """
    >>> p_clause(0.3127), p_clause(1e-9)
    ('p = 0.31', 'p < 0.001')
    """
    return f"p = {p_value(value)}".replace("= <", "< ")


def exact(value: float) -> str:
    """A threshold, with the digits that give the same table when typed back in.

    >>> exact(0.5), exact(0.1 + 0.2), exact(3.0)
    ('0.5', '0.30000000000000004', '3')
    """
    return str(value).removesuffix(".0")


def percent(share: float) -> str:
    """A confidence level.

    >>> percent(0.95), percent(0.9999999)
    ('95%', '99.99999%')
    """
    return f"{share * 100:.14g}%"


def interval_head(level: float) -> str:
    return f"{percent(level)} interval"
