"""The part of a report on slices: those that stand out come first, unless they have an order of their own.

There may be thousands, so only the metrics of those that are shown are read.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.parts import baseline, challengers, why_undefined, worse_on
from fourfold.analysis.report import GroupReport, Report
from fourfold.errors import counted, joined
from fourfold.metrics.catalog import LEADING, WATCHED
from fourfold.views.contents.figures import (
    around_zero,
    estimate_cell,
    full_listing,
    has_intervals,
    metric_heads,
    whole_range,
    with_intervals,
)
from fourfold.views.document import (
    Block,
    Bullets,
    Caption,
    Cell,
    Limit,
    Medium,
    Paragraph,
    Section,
    Term,
    TextTable,
)
from fourfold.wording import numbers
from fourfold.wording.labels import label

MOST_REASONS = 5
MOST_ORDERED = 54  # a year of weeks, and a slice of missing values
SLICE_METRICS = Limit(6, 3)


def chosen_slices(report: Report, models: Sequence[str], limit: Limit) -> Sequence[GroupReport]:
    """All of them or, of too many, those where one of the models stands out and then the largest.

    Slices that have an order of their own keep it, and no period is left out.
    """
    slices, arrangement = report.slices, report.arrangement
    if len(slices) <= (max(limit.whole, MOST_ORDERED) if arrangement.ordered else limit.whole):
        return slices
    if arrangement.starts is not None:
        return slices
    ranked = sorted(
        range(len(slices)),
        key=lambda at: (not any(worse_on(slices[at], name) for name in models), -slices[at].rows),
    )[: limit.chosen]
    return [slices[at] for at in (sorted(ranked) if arrangement.ordered else ranked)]


def watched_first(report: Report, names: Sequence[str]) -> list[str]:
    first = [name for name in (*WATCHED[report.kind], *LEADING[report.kind]) if name in names]
    return list(dict.fromkeys([*first, *names]))


def slice_label(report: Report, part: GroupReport) -> str:
    return (
        f"{part.key[0]}: {label(part.key[1])}" if report.arrangement.each else ", ".join(map(label, part.key))
    )


def slice_heading(report: Report) -> str:
    return "subgroup" if report.arrangement.each else ", ".join(report.by)


def slice_sections(report: Report, medium: Medium) -> list[Section]:
    return [_section(report, model, medium) for model in challengers(report) or [""]] if report.slices else []


def _figures(group: GroupReport, model: str) -> Mapping[str, Estimate | Difference]:
    """A challenger's differences, or the estimates of an evaluation's model."""
    return group.differences[model] if model in group.differences else group.models[model].estimates


def _section(report: Report, model: str, medium: Medium) -> Section:
    is_comparison, by = (
        bool(challengers(report)),
        "each of " * (report.arrangement.each and len(report.by) > 1) + joined(list(report.by)),
    )
    shown = chosen_slices(report, [model], medium.slices)
    if not report.arrangement.ordered:
        shown = sorted(shown, key=lambda part: not worse_on(part, model))
    names = [name for name in report.main if name in _figures(report.whole, model)]
    if len(names) > SLICE_METRICS.whole:
        names = watched_first(report, names)[: SLICE_METRICS.chosen]
    names = list(dict.fromkeys([*names, *(name for part in shown for name in worse_on(part, model))]))
    table = _table(report, model, [*shown, report.whole] if medium.is_page else shown, names)
    key = f"The upright mark is {'zero' if is_comparison else 'the value on all rows'}."
    if has_intervals(report):
        key += (
            f" A slice is flagged ▼ only when it is worse than {'the baseline' if is_comparison else 'the rest'} by "
            "more than chance, allowing for how many slices there are."
        )
    blocks: list[Block] = [Caption(key), table, *_reasons(report, shown, model, names)]
    if len(shown) < len(report.slices):
        flagged = sum(bool(worse_on(part, model)) for part in report.slices)
        order = f"the flagged ones ({flagged:,} in all), then the largest" if flagged else "the largest"
        blocks.append(
            Paragraph(f"{len(shown)} of {len(report.slices):,} slices: {order}. {full_listing()}", "quiet")
        )
    title = f"{model} minus {baseline(report)}, by {by}" if is_comparison else f"Slices by {by}"
    return Section(title + with_intervals(table, report), blocks, "Slices")


def _table(report: Report, model: str, groups: Sequence[GroupReport], names: list[str]) -> TextTable:
    rows: list[list[Cell | str]] = []
    for group in groups:
        name, worse = slice_label(report, group) if group.key else "All rows", worse_on(group, model)
        flag = f"▼ worse on {', '.join(worse)}" if worse else ""
        rows.append([Cell(name, drawn=Term(name, flag, "slice")), numbers.count(group.rows)])
    for name in names:
        overall, column = (
            _figures(report.whole, model)[name],
            [_figures(group, model)[name] for group in groups],
        )
        if isinstance(overall, Difference):
            scale, mark = around_zero(column), 0.0
        else:
            scale, mark = whole_range(report.metrics[name], column), overall.value
        for row, group, found in zip(rows, groups, column, strict=True):
            row.append(estimate_cell(found, scale, mark, worse=name in worse_on(group, model)))
    header = [Cell(slice_heading(report)), Cell("rows"), *metric_heads(names)]
    return TextTable(header, rows, "lr" + "l" * len(names), "grid", totals=int(groups[-1] is report.whole))


def _reasons(report: Report, slices: Sequence[GroupReport], model: str, names: list[str]) -> list[Bullets]:
    """Why the values that the table shows as undefined are so."""
    holders: dict[str, dict[str, None]] = {}
    for part in slices:
        for name in names:
            if reason := why_undefined(part, model, name):
                holders.setdefault(reason, {})[slice_label(report, part)] = None
    items = [
        f"Undefined in {'; '.join(who) if len(who) <= 3 else counted(len(who), 'slice')}: {reason}."
        for reason, who in holders.items()
    ]
    return [Bullets(items[:MOST_REASONS])] if items else []
