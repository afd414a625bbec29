"""Turns a chart's data into the coordinates of its SVG."""

import math

import numpy as np

from fourfold.arrays import Array
from fourfold.views.document import COLOURS, DASHES, Axis, Band, Chart, Cursor, strip_limits

HEIGHT, LEFT, TOP, BOTTOM = 290, 54, 8, 248


def width(chart: Chart) -> int:
    return 560 if chart.wide else 360


def right(chart: Chart) -> int:
    """Where the axis ends. A wide chart's last tick may be a long date."""
    return width(chart) - (44 if chart.wide else 14)


def palette() -> str:
    return "".join(
        f".s{style}{{--ink:color-mix(in srgb,{colour},#fff var(--lighten));"
        f"--dash:{' '.join(str(2 * step) for step in dashes) or 'none'}}}\n"
        for style, (colour, dashes) in enumerate(zip(COLOURS, DASHES, strict=True))
    )


def style_class(style: int) -> str:
    return f"s{style % len(COLOURS)}"


def _shares(axis: Axis, values: Array | float, beyond: float) -> Array:
    if axis.log:
        # Zero stands at the edge.
        return np.minimum(np.log(np.maximum(values, axis.low) / axis.low) / np.log(axis.high / axis.low), 1)
    with np.errstate(over="ignore"):
        return np.clip((np.asarray(values, float) - axis.low) / (axis.high - axis.low), -beyond, 1 + beyond)


def across(chart: Chart, values: Array | float, beyond: float = 100) -> Array:
    return np.round(LEFT + _shares(chart.x, values, beyond) * (right(chart) - LEFT), 1)


def down(chart: Chart, values: Array | float, beyond: float = 100) -> Array:
    shares = (_shares(chart.y, values, beyond) + chart.y.footer) / (1 + chart.y.footer)
    return np.round(BOTTOM - shares * (BOTTOM - TOP), 1)


def in_footer(chart: Chart) -> Chart:
    """The chart with a y axis on which its strip falls into the footer."""
    return chart._replace(y=Axis("", *strip_limits(chart.y)))


def points(chart: Chart, x: Array, y: Array) -> list[tuple[float, float]]:
    pairs = np.stack([across(chart, x), down(chart, y)], axis=1)
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    return pairs[np.diff(pairs, axis=0, prepend=np.nan).any(axis=1)].tolist()


def path(chart: Chart, x: Array, y: Array) -> str:
    return " ".join(f"{left:g},{top:g}" for left, top in points(chart, x, y))


def outline(chart: Chart, band: Band) -> str:
    return path(chart, np.append(band.x, band.x[::-1]), np.append(band.high, band.low[::-1]))


def whiskers(chart: Chart, band: Band) -> str:
    ends = zip(across(chart, band.x), down(chart, band.low), down(chart, band.high), strict=True)
    return "".join(f"M{x:g},{low:g}V{high:g}" for x, low, high in ends if math.isfinite(low + high))


def places(chart: Chart, cursor: Cursor) -> list[str]:
    """The cursor's translation at each threshold; out of sight where its point is undefined."""
    x = across(chart, cursor.x, beyond=0)
    y = np.zeros(len(x)) if cursor.y is None else down(chart, cursor.y, beyond=0)
    return [f"{left:g} {top:g}" for left, top in np.nan_to_num([x, y], nan=-99).T]


def ticks(axis: Axis) -> list[tuple[float, str]]:
    """Round values, fewer where they take many digits to write."""
    if axis.ticks:
        return list(axis.ticks)
    if axis.log:
        powers = range(
            math.floor(math.log10(axis.high) + 1e-9), math.ceil(math.log10(axis.low) - 1e-9) - 1, -1
        )
        return [(10.0**power, f"{10.0**power:g}") for power in powers[:: math.ceil(len(powers) / 6) or 1]]
    for most in (6, 3, 1.5):
        least = (axis.high - axis.low) / most
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor >= least)
        numbers = range(math.ceil(axis.low / step - 1e-6), math.floor(axis.high / step + 1e-6) + 1)
        found = [(n * step, f"{(abs(n) if axis.mirrored else n) * step:.12g}") for n in numbers]
        if sum(len(text) + 2 for _, text in found) <= 46:
            break
    return found


def narrow(tick: str) -> str:
    """For the margin beside a chart, where 0.0005 has no room."""
    if len(tick) <= 5:
        return tick
    return min(tick, np.format_float_scientific(float(tick), trim="-", exp_digits=1), key=len)


def along_bar(value: float | None, scale: tuple[float, float] | None) -> float | None:
    """In percent of the bar's width."""
    if value is None or scale is None or math.isnan(value) or not 0 < scale[1] - scale[0] < math.inf:
        return None
    return round(100 * min(max((value - scale[0]) / (scale[1] - scale[0]), 0), 1), 1)
