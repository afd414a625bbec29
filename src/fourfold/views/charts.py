"""The charts of a report: of its scores, with the models overlaid, and of a metric in every period."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.analysis.changes import LastingChange
from fourfold.analysis.charts import Histogram, Picture, Pictures
from fourfold.analysis.details import ClassDetails
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import GroupReport, Report
from fourfold.arrays import Array, Label
from fourfold.errors import InputError, counted, option
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import check_number, check_whole
from fourfold.uncertainty.differences import Bounded
from fourfold.views.document import (
    COLOURS,
    LONGEST_IN_LEGEND,
    Axis,
    Band,
    Chart,
    Cursor,
    Figure,
    Line,
    guide,
    short,
    short_names,
)
from fourfold.wording.labels import label, metric_title, row_nouns

FPR, RECALL = Axis("False positive rate"), Axis("Recall (true positive rate)")
SHARE = Axis("Share of rows called positive")
IN_LEGENDS = {
    "roc_auc": "AUC",
    "average_precision": "AP",
    "equal_error_rate": "EER",
    "brier": "Brier",
    "ici": "ICI",
}
# More bands than this would hide each other and the lines.
MOST_BANDS = 4
# Below this prevalence, all the thresholds of any use crowd the edge of a linear axis.
RARE = 0.01
PROBABILITIES = "probabilities, but the scores leave [0, 1]. Convert the scores first"
# A step this many times the usual one has skipped a period.
SKIPPED = 1.5
# The characters of ticks that fit along a wide chart
TICK_ROOM = 64
FAR_WIDER = 4
_IDLE_ZEROS = re.compile(r"T00:00:00(\.0+)?$|(?<=:\d\d)\.0+$")


class Unavailable(InputError):
    """The result lacks what a chart needs. A report leaves that chart out."""


class Shown(NamedTuple):
    """A picture as one chart shows it."""

    name: str
    picture: Picture
    label: str
    style: int  # the same in every chart
    has_band: bool

    def line(self, x: Array, y: Bounded, dotted: bool = False) -> Line:
        return Line(
            self.label, self.style, x, y.value, Band(x, y.low, y.high) if self.has_band else None, dotted
        )

    def bins(self) -> Line:
        assert self.picture.reliability is not None
        predicted, observed, low, high, _ = self.picture.reliability
        return self.line(predicted, Bounded(observed, low, high), dotted=True)

    def cursor(self, x: Array, y: Array | None = None) -> Cursor:
        return Cursor(self.name, self.style, x, y, self.picture.own)


def _having(
    report: Report, pictures: Pictures, has: Callable[[Picture], object], needs: str, metric: str = ""
) -> list[Shown]:
    """The pictures that a chart can show. Each is labelled with its `metric`."""
    if not pictures:
        raise Unavailable(
            f"This plot needs scores ({option('y_score')}) of a binary problem, or of one model with many classes."
        )
    estimates = {name: model.estimates for name, model in report.whole.models.items()}
    if isinstance(details := report.first_model.details, ClassDetails):
        estimates = {label(row.label): row.estimates for row in details.per_class}
    names, shown = short_names(pictures, LONGEST_IN_LEGEND), []
    for style, (name, picture) in enumerate(pictures.items()):
        words = names[name] or "Model"
        if found := estimates.get(name, {}).get(metric):
            words = f"{words}: " * bool(name) + " ".join([IN_LEGENDS[metric], *Figure(found).texts]).strip()
        has_band = bool(picture.level) and len(pictures) <= MOST_BANDS
        shown += [Shown(name, picture, words, style, has_band)] * bool(has(picture))
    if not shown:
        raise Unavailable(f"This plot needs {needs}.")
    return shown


def _envelope(x: Bounded, y: Bounded) -> Band | None:
    """The area swept by the box of the two intervals, as the threshold moves along the curve."""
    known = np.isfinite([x.low, x.high, y.low, y.high]).all(axis=0)
    if not known.any():
        return None
    lefts, rights = np.minimum.accumulate(x.low[known][::-1])[::-1], np.maximum.accumulate(x.high[known])
    grid = np.union1d(lefts, rights)
    covers = (lefts <= grid[:, None]) & (grid[:, None] <= rights)

    def top(heights: Array) -> Array:
        between = [np.interp(grid, side, heights) for side in (lefts, rights)]
        return np.max([np.where(covers, heights, -np.inf).max(axis=1), *between], axis=0)

    return Band(grid, -top(-y.low[known]), top(y.high[known]))


def _steady(picture: Picture, name: str) -> Bounded:
    """A rate that moves one way with the threshold is also bounded by its limits at the other thresholds."""
    if name in ("precision", "lift"):
        return picture.series[name]
    (value, low, high), rising = picture.series[name], slice(None, None, -1 if name == "fnr" else 1)
    low, high = np.maximum.accumulate(low[rising]), np.minimum.accumulate(high[rising][::-1])[::-1]
    return Bounded(value, low[rising], high[rising])


def _traced(
    report: Report, pictures: Pictures, across: str, up: str, metric: str = "", start: float | None = None
) -> tuple[list[Line], list[Cursor]]:
    """Two metrics against each other as the threshold falls, from the height `start`, if there is one."""

    def defined(picture: Picture) -> Array:
        return np.isfinite(picture.series[across].value + picture.series[up].value)

    lines, cursors = [], []
    needs = "both positive and negative rows" if across == "fpr" else "some positive rows"
    for each in _having(report, pictures, lambda picture: defined(picture).any(), needs, metric):
        x, y = _steady(each.picture, across), _steady(each.picture, up)
        cursors.append(each.cursor(x.value, y.value))
        xs, ys = np.array([x, y])[..., defined(each.picture)]
        if up == "precision":
            # Each precision holds back to the recall before it, so that the area is average precision.
            xs = np.insert(np.repeat(xs, 2, axis=1)[:, :-1], 0, xs[:, 0] * 0, axis=1)
            ys = np.repeat(ys, 2, axis=1)
        elif start is not None:
            xs, ys = np.insert(xs, 0, xs[:, 0] * 0, axis=1), np.insert(ys, 0, ys[:, 0] * 0 + start, axis=1)
        band = _envelope(Bounded(*xs), Bounded(*ys)) if each.has_band else None
        lines.append(Line(each.label, each.style, xs[0], ys[0], band))
    return lines, cursors


def _are_rare(report: Report, pictures: Pictures) -> bool:
    return report.kind == "binary" and all(0 < picture.prevalence < RARE for picture in pictures.values())


def _log_axis(name: str, lowest: float, highest: float = 1.0) -> Axis:
    return Axis(f"{name} (log scale)", 10.0 ** math.floor(math.log10(lowest)), highest, log=True)


def roc(report: Report, pictures: Pictures, *, log: bool | None = None) -> Chart:
    lines, cursors = _traced(report, pictures, "fpr", "recall", "roc_auc", 0)
    caption = "Positives found against false alarms, at every threshold. The top left corner is perfect."
    x, diagonal = FPR, np.array([0.0, 1.0])
    if _are_rare(report, pictures) if log is None else log:
        least = min(line.x[line.x > 0].min() for line in lines)
        x = _log_axis(FPR.label, min(max(least, 1e-6), 0.01))
        diagonal = np.geomspace(x.low, 1, 60)
    return Chart("ROC curve", caption, x, RECALL, lines, [guide("No skill", diagonal, diagonal)], cursors)


def pr(report: Report, pictures: Pictures) -> Chart:
    lines, cursors = _traced(report, pictures, "recall", "precision", "average_precision")
    caption = "How many calls are right, as more of the positives are found. The top right corner is perfect."
    # Models share one prevalence; classes do not.
    prevalence = next(iter(pictures.values())).prevalence
    guides = [guide("No skill", [0, 1], [prevalence] * 2)] if report.kind == "binary" else []
    return Chart("Precision and recall", caption, Axis("Recall"), Axis("Precision"), lines, guides, cursors)


def det(report: Report, pictures: Pictures) -> Chart:
    lines, cursors = _traced(report, pictures, "fpr", "fnr", "equal_error_rate", 1)
    rates = np.concatenate([[0.01], *(side for line in lines for side in (line.x, line.y))])
    low = max(10.0 ** math.floor(math.log10(rates[rates > 0].min())), 1e-5)
    x, y = (Axis(f"False {side} rate", low, 0.9, probit=True) for side in ("positive", "negative"))
    caption = "The two error rates on normal scales. The bottom left corner is perfect."
    return Chart("DET curve", caption, x, y, lines, [guide("No skill", [0.1, 0.9], [0.9, 0.1])], cursors)


def gain(report: Report, pictures: Pictures) -> Chart:
    lines, cursors = _traced(report, pictures, "share", "recall", start=0)
    caption = "How many of the positives are found by acting on the highest scores only."
    guides = [guide("No skill", [0, 1], [0, 1])]
    return Chart("Gain", caption, SHARE, Axis("Share of positives found"), lines, guides, cursors)


def lift(report: Report, pictures: Pictures) -> Chart:
    lines, cursors = _traced(report, pictures, "share", "lift")
    y = Axis("Lift over choosing at random", 0, 1.15 * max(line.y.max() for line in lines))
    caption = "How many times richer in positives the highest scores are than all the rows."
    return Chart("Lift", caption, SHARE, y, lines, [guide("No skill", [0, 1], [1, 1])], cursors)


def _bars(axis: Axis) -> Array:
    return (np.geomspace if axis.log else np.linspace)(axis.low, axis.high, 41)


def _outline(name: str, style: int, edges: Array, heights: Array) -> Line:
    return Line(name, style, np.repeat(edges, 2), np.pad(np.repeat(heights, 2), 1), filled=True)


def _log_histograms(pictures: Pictures) -> list[Histogram]:
    risks = [own.risks for own in pictures.values() if own.risks and own.score_type is not ScoreType.LOGIT]
    means = np.concatenate([[], *(each.means[each.means > 0] for each in risks)])
    if len(risks) < len(pictures) or not len(means):
        return []
    edges = _bars(_log_axis("", max(means.min(), means.max() / 1e7) / 1.01, min(2 * means.max(), 1)))
    return [Histogram(edges, own.histogram(edges), bool(own.means.min() < edges[0])) for own in risks]


def scores(report: Report, pictures: Pictures, *, log: bool | None = None) -> Chart:
    shown = _having(report, pictures, bool, "")
    on_log = _log_histograms(pictures) if (_are_rare(report, pictures) if log is None else log) else []
    if log and not on_log:
        raise Unavailable("A log axis needs scores that are probabilities, and some above 0.")
    histograms = on_log or [picture.histogram for picture in pictures.values()]
    widths = [each.edges[1] - each.edges[0] for each in histograms]
    # Shares of bars that differ in width cannot be compared.
    densities = not np.allclose(widths, widths[0], atol=0)
    lines = []
    for each, (edges, shares, _), width in zip(shown, histograms, widths, strict=True):
        for side, heights in enumerate(shares * [[1], [-1]] / (width if densities else 1)):
            line = _outline(("Positives", "Negatives")[side], side, edges, heights)
            lines.append(Line("" if side else each.label, each.style, line.x, line.y) if shown[1:] else line)
    # With rare positives, nearly all negatives share one bar, which would flatten the rest.
    heights = np.concatenate([line.y for line in lines])
    lower, higher = sorted([heights.max(), -heights.min()])
    is_cut = bool(higher > 3 * lower > 0)
    top = 1.25 * lower if is_cut else 1.08 * higher
    is_open = any(each.open_ended for each in histograms)
    x_label = "Score" + " (log scale)" * bool(on_log) + " (the outer bars hold all beyond)" * is_open
    ends = [each.edges[end] for each in histograms for end in (0, -1)]
    y_label = f"{'Density' if densities else 'Share'} of negatives ↓, of positives ↑" + " (cut)" * is_cut
    caption = "Positives above the line and negatives below. The less they overlap, the better."
    caption += " The tallest bars are cut off." * is_cut
    rules = [each.cursor(np.array(each.picture.thresholds, float)) for each in shown]
    x, y = Axis(x_label, min(ends), max(ends), log=bool(on_log)), Axis(y_label, -top, top, mirrored=True)
    return Chart("Score distributions", caption, x, y, lines, cursors=rules)


def calibration(
    report: Report,
    pictures: Pictures,
    *,
    smooth: bool = True,
    bins: int = 10,
    log: bool | None = None,
    up_to: float | None = None,
) -> Chart:
    metric = "ici" if "ici" in report.metrics else "brier"
    shown = _having(report, pictures, lambda picture: picture.risks, PROBABILITIES, metric)
    risks = [(each, own) for each in shown if (own := each.picture.risks)]
    top = 1.0 if up_to is None else check_number("up_to", up_to, 0, 1, ends="(]")
    bins, lines, dots, strip = check_whole("bins", bins, 0, 50), [], [], []
    for each, own in risks:
        if not smooth or each.picture.curve is None:
            lines.append(each.bins())
            continue
        lines.append(each.line(along := own.along(), Bounded(*each.picture.curve.at(along, report.level))))
        if bins and len(shown) <= 2:
            predicted, observed = own.in_bins(bins)
            dots.append(Line("", each.style, predicted, observed, dotted=True, joined=False))
    if up_to is None:
        heights = (line.band.high if line.band and line.dotted else line.y for line in lines)
        reach = max(values.max() for values in (*(line.x for line in lines), *heights))
        top = 1.05 * reach if 0 < reach < 0.8 else 1.0
    x, y = Axis("Predicted probability", 0, top), Axis("Observed share of positives", 0, top)
    if _are_rare(report, pictures) and smooth if log is None else log:
        least = min(line.x[line.x > 0].min(initial=top) for line in lines)
        x, y = (_log_axis(axis.label, min(max(least, top / 1e5), top / 10), top) for axis in (x, y))
    caption = "Whether a score of 0.8 comes true 80% of the time. Below the diagonal, scores are too high."
    caption += " Dots are groups of equal size." * bool(dots)
    if smooth and len(shown) <= 2:
        edges, y = _bars(x), y._replace(footer=0.25)
        caption += " At the foot, where the positives (up) and negatives (down) lie."
        for each, own in risks:
            # Rows past the end of the axis would pile up in the last bar.
            bars = own.histogram(np.append(edges, np.inf))[:, :-1] if top < 1 else own.histogram(edges)
            for sign, side in zip((1, -1), bars, strict=True):
                strip.append(_outline("", each.style, edges, sign * side / (side.max() or 1)))
    return Chart(
        "Calibration", caption, x, y, lines + dots, [guide("Perfect", [x.low, 1], [x.low, 1])], strip=strip
    )


def net_benefit(report: Report, pictures: Pictures) -> Chart:
    lines, rules, guides = [], [], []
    for each in _having(report, pictures, lambda picture: picture.net_benefit, PROBABILITIES):
        assert each.picture.net_benefit is not None
        risks, model, treat_all = each.picture.net_benefit
        lines.append(each.line(risks, model))
        rules.append(each.cursor(each.picture.score_type.probabilities(np.array(each.picture.thresholds))))
        guides = [guide("Act on all", risks, treat_all)] if report.kind == "binary" else []
    top = 1.2 * max(picture.prevalence for picture in pictures.values()) or 0.1
    caption = (
        "True positives per row, less the cost of false alarms. A useful model lies above the grey lines."
    )
    guides.append(guide("Act on none", [0, 1], [0, 0], style=1))
    # Past the highest risks, acting on the model is acting on none.
    reach = max(picture.risks.along()[-1] for picture in pictures.values() if picture.risks)
    x = Axis("Threshold probability", 0, 1 if reach > 0.8 else max(1.05 * reach, 0.05))
    return Chart("Net benefit", caption, x, Axis("Net benefit", -top / 5, top), lines, guides, rules)


def _of_top_label(report: Report, pictures: Pictures) -> list[Shown]:
    if not pictures:
        raise Unavailable(
            f"This plot needs calibration_error among the metrics, and many classes: their probabilities, or "
            f"scores that {option('score_type')} says are logits or a confidence."
        )
    return _having(report, pictures, bool, "")


def answered(report: Report, pictures: Pictures) -> Chart:
    lines = []
    for each in _of_top_label(report, pictures):
        some = (share := each.picture.series["share"].value) > 0
        accuracy = Bounded(*np.array(each.picture.series["precision"])[:, some])
        lines.append(each.line(share[some], accuracy, dotted=some.sum() <= 10))
    bottom = max(0.0, float(np.floor(10 * min(line.y.min() for line in lines) - 0.5)) / 10)
    overall = [] if lines[1:] else [guide("Answering at random", [0, 1], [each.picture.prevalence] * 2)]
    x, y = Axis("Share of rows answered, most confident first"), Axis("Accuracy of those answers", bottom, 1)
    caption = "What is gained by answering only where the model is confident. The right end is all the rows."
    return Chart("Accuracy by share answered", caption, x, y, lines, overall)


def top_calibration(report: Report, pictures: Pictures) -> Chart:
    lines = [each.bins() for each in _of_top_label(report, pictures)]
    x, y = Axis("Confidence in the answer"), Axis("Share of answers that are right")
    caption = (
        "Whether answers given with 80% confidence are right that often. Below the diagonal is too sure."
    )
    return Chart("Calibration of the top label", caption, x, y, lines, [guide("Perfect", [0, 1], [0, 1])])


# Each has the name of its plot, and its keyword arguments are that plot's options.
_CHARTS = roc, pr, det, gain, lift, scores, calibration, net_benefit, answered, top_calibration
CURVES: dict[str, Callable[..., Chart]] = {chart.__name__: chart for chart in _CHARTS}
OF_TOP_LABEL = ("answered", "top_calibration")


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
