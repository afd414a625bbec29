"""Says in words and figures where a model is weakest, or where a challenger falls furthest behind."""

from __future__ import annotations

import math
from collections.abc import Iterator

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import (
    GroupReport,
    Report,
    baseline,
    challengers,
    figures_of,
    shortfalls,
    worse_on,
)
from fourfold.errors import counted
from fourfold.metrics.metric import NEITHER
from fourfold.views.contents.findings import findings, percent_beside, share_of
from fourfold.views.contents.metrics import has_intervals
from fourfold.views.contents.slices import chosen_slices, watched_first
from fourfold.views.document import PAGE, short
from fourfold.wording import numbers
from fourfold.wording.labels import slice_name

# The words before a share, and what it is a share of
_BINARY = {
    "roc_auc": ("a positive outscores a negative in", "pairs"),
    "recall": ("it finds", "positives"),
    "specificity": ("it clears", "negatives"),
}
_ANY_KIND = {"accuracy": ("it is right on", "rows")}
_TRADED_FOR = {"recall": "specificity", "specificity": "recall"}


def findings_with_slices(report: Report) -> list[str]:
    """A slice that is clearly worse leads an evaluation. A comparison's verdicts always lead it."""
    general = findings(report)
    if len(report.slices) < 2:
        return general
    if names := challengers(report):
        return [*general, *(said for name in names for said in _regression(report, name))]
    if worst := _worst(report, ""):
        return [_weakest(report, worst), *general]
    return [*general, *_lowest(report)]


def _worst(report: Report, model: str) -> GroupReport | None:
    flagged = [part for part in report.slices if worse_on(part, model)]
    return max(flagged, key=lambda part: max(shortfalls(report, part, model).values()), default=None)


def _worst_metrics(report: Report, part: GroupReport, model: str) -> list[str]:
    found = shortfalls(report, part, model)
    return sorted(found, key=lambda name: -found[name])[:3]


def _place(report: Report, part: GroupReport) -> str:
    name, timing = slice_name(report.where(part)), report.arrangement.timing
    if timing and report.is_over_time and (start := part.key[timing.place]) is not None:
        name = f"the {timing.unit} of {start}" if timing.unit in ("hour", "week") else name
    return f"{short(name, 200)} ({counted(part.rows, 'row')})"


def _slices(report: Report) -> str:
    return counted(len(report.slices), "period" if report.is_over_time else "slice")


def _unless_small(report: Report) -> str:
    return ", but some or all were too small to test" * report.has_untested_slices


def _others(report: Report, model: str) -> str:
    others = sum(bool(worse_on(part, model)) for part in report.slices) - 1
    return (
        f" {others:,} more of the {_slices(report)} {'is' if others == 1 else 'are'} clearly worse too."
        * (others > 0)
    )


def _against_all(report: Report, part: GroupReport, name: str, model: str = "") -> str:
    found, overall = (figures_of(group, model)[name] for group in (part, report.whole))
    words = (_ANY_KIND | (_BINARY if report.kind == "binary" else {})).get(name)
    if words and isinstance(found, Estimate) and math.isfinite(overall.value):
        return (
            f"{words[0]} {share_of(found, words[1])}, against {percent_beside(overall.value, found)} overall"
        )
    signed = isinstance(found, Difference)
    figures = " ".join(numbers.with_interval(found.value, found.low, found.high, signed)).strip()
    subject = f"the difference in {short(name)}" if signed else f"its {short(name)}"
    return f"{subject} is {figures}, against {numbers.number(overall.value, 3, signed=signed)} overall"


def _weakest(report: Report, part: GroupReport) -> str:
    names = _worst_metrics(report, part, "")
    said = "; ".join(_against_all(report, part, name) for name in names)
    more = _trade(report, part, names[0]) + _others(report, "")
    return f"The model is weakest in {_place(report, part)}: {said}.{more}"


def _trade(report: Report, part: GroupReport, name: str) -> str:
    """At one threshold, a slice whose scores all run low or high trades recall for specificity."""
    own, overall = figures_of(part, ""), figures_of(report.whole, "")
    other = _TRADED_FOR.get(name, "")
    if report.kind != "binary" or other not in own or not own[other].low > overall[other].value:
        return ""
    return f" In return {_against_all(report, part, other)}."


def _lowest(report: Report) -> Iterator[str]:
    names = [name for name in watched_first(report, report.main) if report.metrics[name].better != NEITHER]
    parts = chosen_slices(report, [""], PAGE.slices, every_period=True)
    for name in names[:1]:
        goodness = [report.metrics[name].better * figures_of(part, "")[name].value for part in parts]
        known = [at for at, value in enumerate(goodness) if not math.isnan(value)]
        if len({goodness[at] for at in known}) < 2:
            break
        part = parts[min(known, key=goodness.__getitem__)]
        said = (
            f"Of the {_slices(report)}, none is clearly worse than the rest{_unless_small(report)}. "
            * has_intervals(report)
        )
        said += f"Of the {len(parts)} largest, the model" if len(parts) < len(report.slices) else "The model"
        figures = _against_all(report, part, name)
        yield f"{said} does least well in {_place(report, part)}: {figures}. That may be chance."


def _regression(report: Report, model: str) -> Iterator[str]:
    challenger, first = short(model, 100), short(baseline(report), 100)
    if part := _worst(report, model):
        said = "; ".join(
            _against_all(report, part, name, model) for name in _worst_metrics(report, part, model)
        )
        yield f"{challenger} falls furthest behind {first} in {_place(report, part)}: {said}.{_others(report, model)}"
    elif has_intervals(report):
        yield f"{challenger} is not clearly worse than {first} in any of the {_slices(report)}{_unless_small(report)}."
