"""A metric in every period, as a line with its band."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from fourfold.analysis.changes import LastingChange
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import GroupReport, Report
from fourfold.arrays import Label
from fourfold.errors import counted
from fourfold.views.charts import MOST_BANDS
from fourfold.views.document import COLOURS, LONGEST_IN_LEGEND, Axis, Band, Chart, Line, guide, short
from fourfold.wording.labels import label, metric_title, row_nouns

# A step this many times the usual one has skipped a period.
SKIPPED = 1.5
# The characters of ticks that fit along a wide chart
TICK_ROOM = 64
FAR_WIDER = 4
_IDLE_ZEROS = re.compile(r"T00:00:00(\.0+)?$|(?<=:\d\d)\.0+$")


def period_lines(report: Report) -> dict[tuple[Label | None, ...], list[int]]:
    """The slices that make each line, in order of time, by their values in the columns that cross the periods.

    Empty where there is no line to draw, or too many.
    """
    if (timing := report.arrangement.timing) is None:
        return {}
    lines: dict[tuple[Label | None, ...], list[int]] = {}
    for at in np.argsort(timing.starts, kind="stable")[: (~np.isnat(timing.starts)).sum()].tolist():
        key = report.slices[at].key
        others = () if report.arrangement.each else key[: timing.place] + key[timing.place + 1 :]
        lines.setdefault(others, []).append(at)
    has_span = np.nanmin(timing.starts) < np.nanmax(timing.starts)
    if not has_span or len(lines) > len(COLOURS):
        return {}
    return dict(sorted(lines.items(), key=lambda line: min(line[1])))


def column_title(report: Report, column: str) -> str:
    """A week is named by a day, so its column must say what it holds."""
    timing = report.arrangement.timing
    is_cut = timing and timing.column == column and timing.unit not in (None, column.lower())
    return f"{column} ({timing.unit})" if timing and is_cut else column


def key_names(report: Report, part: GroupReport) -> list[str]:
    """A slice's values as text. A timestamp loses the zeros that a frame's dates come with."""
    names, timing = [*map(label, part.key)], report.arrangement.timing
    if timing and timing.unit is None:
        names[timing.place] = _IDLE_ZEROS.sub("", names[timing.place])
    return names


def undated(report: Report) -> str:
    """For a caption."""
    dated = sum(report.slices[at].rows for line in period_lines(report).values() for at in line)
    return f"Not drawn: {counted(rows, 'row')} with no date." if (rows := report.whole.rows - dated) else ""


def period_chart(report: Report, metric: str, models: Sequence[str], of_differences: bool) -> Chart:
    """x is in seconds since 1970, and NaN breaks a line."""

    def read(group: GroupReport, model: str) -> Estimate | Difference:
        return (group.differences[model] if of_differences else group.models[model].estimates)[metric]

    timing, series = report.arrangement.timing, period_lines(report)
    assert timing is not None
    seconds = timing.starts.astype(float)
    dated = (at for own in series.values() for at in own)
    names = {seconds.item(at): key_names(report, report.slices[at])[timing.place] for at in dated}
    moments = np.sort([*names])
    usual_step = np.sort(np.diff(moments))[len(moments) // 2 - 1]
    lines: list[Line] = []
    guides: list[Line] = []
    flagged: list[tuple[float, float]] = []
    for model in models:
        for others, places in series.items():
            parts, x = [report.slices[at] for at in places], seconds[places]
            found = (read(part, model) for part in parts)
            figures = np.array([(each.value, each.low, each.high) for each in found])
            figures[~np.isfinite(figures[:, 0])] = np.nan
            is_worse = [metric in part.worse_on(model) for part in parts] & np.isfinite(figures[:, 0])
            flagged += zip(x[is_worse].tolist(), figures[is_worse, 0].tolist(), strict=True)
            breaks = np.flatnonzero(np.diff(x) > SKIPPED * usual_step) + 1
            x, (value, low, high) = np.insert(x, breaks, x[breaks]), np.insert(figures, breaks, np.nan, 0).T
            has_band = len(models) * len(series) <= MOST_BANDS and not np.isnan(low).all()
            words = ", ".join([model] * (len(models) > 1) + [*map(label, others)])
            band = Band(x, low, high) if has_band else None
            lines.append(Line(short(words, LONGEST_IN_LEGEND), len(lines), x, value, band))
        if of_differences:
            guides.append(guide("No difference", moments[[0, -1]], [0, 0]))
        elif np.isfinite(overall := read(report.whole, model).value):
            guides.append(guide(f"All {row_nouns(report.kind)[1]}", moments[[0, -1]], [overall] * 2))
    margin = 0.015 * np.ptp(moments)
    name, ends = short(column_title(report, timing.column), 40), moments[[0, -1]] + [-margin, margin]
    across, up = Axis(name, ends[0], ends[1], ticks=_ticks(names)), Axis("", *_heights(lines, guides))
    return Chart(metric_title(short(metric, 60)), "", across, up, lines, guides, flagged=flagged, wide=True)


def change_chart(report: Report, change: LastingChange) -> Chart:
    """With the step or the trend in place of the value on all rows."""
    chart, timing = period_chart(report, change.metric, [""], False), report.arrangement.timing
    assert timing is not None
    starts = timing.starts[~np.isnat(timing.starts)].astype(float)
    x, y = [starts.min(), starts.max()], [change.before, change.after]
    if change.shape == "step":
        periods = [part.key[timing.place] for part in report.slices]
        since = timing.starts[periods.index(change.since)].astype(float)
        x[1:1], y[1:1] = [(starts[starts < since].max() + since) / 2] * 2, y
    return chart._replace(guides=[guide(f"The {change.shape}", x, y)])


def _ticks(names: dict[float, str]) -> list[tuple[float, str]]:
    """The names of some periods, far enough apart to be read."""
    room = (max(names) - min(names)) * (max(map(len, names.values())) + 3) / TICK_ROOM
    ticks: list[tuple[float, str]] = []
    for place in sorted(names):
        if not ticks or place - ticks[-1][0] >= room:
            ticks.append((place, names[place]))
    return ticks


def _heights(lines: list[Line], guides: list[Line]) -> tuple[float, float]:
    """Room for every value and interval, but for the far wider ones of tiny periods, which would flatten the rest."""
    heights = [line.y for line in (*lines, *guides)]
    for band in (line.band for line in lines if line.band):
        widths = band.high - band.low
        is_usual = widths <= FAR_WIDER * np.nanmedian(widths)
        heights += [band.low[is_usual], band.high[is_usual]]
    known = np.concatenate(heights)
    if not len(known := known[np.isfinite(known)]):
        return 0.0, 1.0
    margin = 0.05 * (np.ptp(known) or abs(known[0]) or 1)
    return float(known.min() - margin), float(known.max() + margin)


def stretches(line: Line) -> list[Line]:
    """The parts of a line between its breaks. A period that stands alone is a dot with a whisker."""
    edges = np.flatnonzero(np.diff(np.isfinite(line.y), prepend=False, append=False)).tolist()
    parts = []
    for part in map(slice, edges[::2], edges[1::2]):
        x, band = line.x[part], line.band and Band(*(each[part] for each in line.band))
        parts.append(line._replace(x=x, y=line.y[part], band=band, dotted=len(x) == 1))
    return parts
