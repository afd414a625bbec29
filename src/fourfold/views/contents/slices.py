"""The parts of a report on slices and on the gaps between them.

There may be thousands of slices, so only the metrics of those that are shown are read.
"""

import math
from collections.abc import Sequence
from typing import cast

from fourfold.analysis.details import BinaryDetails
from fourfold.analysis.gates import why_no_gap
from fourfold.analysis.report import GroupReport, Report
from fourfold.errors import counted, joined
from fourfold.views.charts import column_title, key_names, period_chart, period_lines, undated
from fourfold.views.contents.pieces import (
    around_zero,
    averaged_columns,
    call_for,
    counts_rows,
    listing_note,
    watched_first,
    way_to_rows,
    whole_range,
)
from fourfold.views.document import (
    TEXT,
    Block,
    Bullets,
    Caption,
    Cell,
    Column,
    Content,
    Curves,
    Figure,
    Limit,
    Medium,
    Section,
    Term,
    TextTable,
)
from fourfold.wording import numbers
from fourfold.wording.labels import row_nouns, slice_name

MOST_REASONS = 5
MOST_ORDERED = 54  # a year of weeks, and a slice of missing values
SLICE_METRICS = Limit(6, 3)


def chosen_slices(
    report: Report, models: Sequence[str], limit: Limit, every_period: bool = False
) -> Sequence[GroupReport]:
    """All of them or, of too many, those where one of the models lies furthest behind and then the largest.

    Slices that have an order of their own keep it. Of periods, the latest count as the largest.
    """
    slices, arrangement = report.slices, report.arrangement
    if len(slices) <= (max(limit.whole, MOST_ORDERED) if arrangement.ordered else limit.whole):
        return slices
    is_dated = report.is_over_time
    if is_dated and every_period:
        return slices

    def priority(at: int) -> tuple[bool, float]:
        if behind := [each for name in models for each in report.shortfalls(slices[at], name).values()]:
            return False, -max(behind)
        return True, -at if is_dated else -slices[at].rows

    ranked = sorted(range(len(slices)), key=priority)[: limit.chosen]
    return [slices[at] for at in (sorted(ranked) if arrangement.ordered else ranked)]


def slice_label(report: Report, part: GroupReport) -> str:
    return (": " if report.arrangement.each else ", ").join(key_names(report, part))


def slice_heading(report: Report) -> str:
    return "subgroup" if report.arrangement.each else ", ".join(report.by)


def slice_section(report: Report, model: str, medium: Medium) -> Section:
    is_paired, by = bool(report.challengers), joined([column_title(report, name) for name in report.by])
    by = "each of " * (report.arrangement.each and len(report.by) > 1) + by
    # A page has its charts to show every period.
    shown = chosen_slices(report, [model], medium.slices, every_period=not medium.is_page)
    if not report.arrangement.ordered:
        shown = sorted(shown, key=lambda part: not part.worse_on(model))
    names = [name for name in report.main if name in report.whole.figures_of(model)]
    if len(names) > SLICE_METRICS.whole:
        names = watched_first(report, names)[: SLICE_METRICS.chosen]
    names = list(dict.fromkeys([*names, *(name for part in shown for name in part.worse_on(model))]))
    table = _table(report, model, shown, names, is_brief=medium == TEXT)
    key = f"The upright mark is {'zero' if is_paired else f'the value on all {row_nouns(report.kind)[1]}'}."
    if not is_paired and any(report.metrics[name].ideal is not None for name in names):
        key += " For calibration, it is the ideal."
    if report.has_intervals:
        key += (
            f" A slice is flagged ▼ only when it is worse than {'the baseline' if is_paired else 'the rest'} by "
            "more than chance, allowing for how many slices there are."
        )
    blocks = _over_time(report, model, names) if medium.is_page and period_lines(report) else []
    blocks += [Caption(key), table, *_reasons(report, shown, model, names)]

    def call(part: GroupReport) -> tuple[str, str]:
        flags = {"slice": slice_name(report.where(part))}
        return slice_label(report, part), call_for(f"result.slices[{part.slice_key!r}]", flags)

    blocks += way_to_rows(report, medium, (call(part) for part in shown if part.worse_on(model)))
    if len(shown) < len(report.slices):
        flagged = sum(bool(part.worse_on(model)) for part in report.slices)
        order = f"the flagged ones ({flagged:,} in all), then " * bool(flagged)
        order += "the latest" if report.is_over_time else "the largest"
        blocks += listing_note(f"{len(shown)} of {len(report.slices):,} slices: {order}.")
    title = f"{model} minus {report.baseline}, by {by}" if is_paired else f"Slices by {by}"
    title = title.removesuffix(" by by").removesuffix(",")  # an array has no name of its own
    return Section(table.titled(title, report.level), blocks, "Slices")


def _over_time(report: Report, model: str, names: list[str]) -> list[Block]:
    """Prevalence goes with them, as the commonest reason for a metric to move."""
    is_paired = bool(report.challengers)
    if not is_paired and "prevalence" in report.whole.figures_of(model):
        names = list(dict.fromkeys([*names, "prevalence"]))
    number = list(report.whole.models).index(model)
    charts = {
        f"time-{number}-{n}": period_chart(report, name, [model], is_paired) for n, name in enumerate(names)
    }
    key = "The charts show every period. A line breaks where one has no rows or no value."
    if any(line.band for chart in charts.values() for line in chart.lines):
        key += f" A band is each period's own {numbers.interval_head(report.level)}."
    return [Caption(f"{key} {undated(report)}".strip()), Curves(charts)]


def group_sizes(report: Report, groups: Sequence[GroupReport]) -> dict[str, list[str]]:
    """By their heads, the rows of each and, in a binary problem, the positives."""
    sizes = {row_nouns(report.kind)[1]: [numbers.count(group.rows) for group in groups]}
    if isinstance(whole := report.first_model.details, BinaryDetails):
        details = (cast(BinaryDetails, group.models[report.baseline].details) for group in groups)
        head = "weighted " * (not counts_rows(whole, report.whole.rows)) + "positives"
        sizes[head] = [numbers.count(each.positives) for each in details]
    return sizes


def _table(
    report: Report, model: str, parts: Sequence[GroupReport], names: list[str], is_brief: bool
) -> TextTable:
    def term(group: GroupReport) -> Term:
        name = slice_label(report, group) if group.key else f"All {row_nouns(report.kind)[1]}"
        worse = ", ".join(group.worse_on(model))
        return Term(name, worse and f"▼ worse on {worse}", "slice")

    groups, is_paired = parts if is_brief else [*parts, report.whole], bool(report.challengers)
    sizes: list[Column] = [(head, "r", cells) for head, cells in group_sizes(report, groups).items()]
    columns: list[Column] = [(slice_heading(report), "l", map(term, groups)), *sizes[: 1 if is_brief else 2]]
    for name in names:
        metric, found = report.metrics[name], [group.figure(model, name) for group in groups]
        mark = report.whole.figures_of(model)[name].value if metric.ideal is None else metric.ideal
        scale, mark = (around_zero(found), 0.0) if is_paired else (whole_range(metric, found), mark)
        flags = [name in group.worse_on(model) for group in groups]
        cells = [Figure(each, scale, mark).cell(worse) for each, worse in zip(found, flags, strict=True)]
        columns.append((Term(name), "l", cells))
    averaged = [group.models[model].rows_averaged for group in groups]
    return TextTable.of_columns(
        [*columns, *averaged_columns(averaged, names)], "grid", totals=int(not is_brief)
    )


def _reasons(report: Report, slices: Sequence[GroupReport], model: str, names: list[str]) -> list[Bullets]:
    """Why the values that the table shows as undefined are so."""
    holders: dict[str, dict[str, None]] = {}
    for part in slices:
        for name in names:
            if reason := part.why_undefined(model, name):
                holders.setdefault(reason, {})[slice_label(report, part)] = None
    items = [
        f"Undefined in {'; '.join(who) if len(who) <= 3 else counted(len(who), 'slice')}: {reason}."
        for reason, who in holders.items()
    ]
    return [Bullets(items[:MOST_REASONS])] if items else []


def gap_section(report: Report, name: str) -> Section:
    gaps = every = report.gaps[name]
    metric = report.metrics[name]
    if len(gaps) > MOST_ORDERED and not report.is_over_time:
        clearest = sorted(gaps, key=lambda gap: (math.isnan(p := gap.difference.raw_p_value), p))
        gaps = sorted(clearest[:MOST_ORDERED], key=lambda gap: gap.slice.group)
    shown = {gap.slice: gap.difference for gap in gaps}
    parts = sorted({*shown, *(gap.reference for gap in gaps)}, key=lambda part: part.group)
    estimates = {part: part.models[""].estimates[name] for part in parts}
    scale, around = whole_range(metric, estimates.values()), around_zero(shown.values())

    def row(part: GroupReport) -> list[Content]:
        cells = [Cell("reference", tone="quiet"), Cell("")]
        if found := shown.get(part):
            is_worse = found.p_value < 1 - report.level and found.value * metric.better < 0
            p_value = Cell(numbers.p_value(found.p_value), tone="bad" if is_worse else "plain")
            cells = [Figure(found, around, 0.0).cell(), p_value]
        return [slice_label(report, part), numbers.count(part.rows), Figure(estimates[part], scale), *cells]

    header = [slice_heading(report), row_nouns(report.kind)[1], name, "gap", "p-value"]
    text = TextTable(header, [*map(row, parts)], "lrlll", "grid").trimmed()
    blocks: list[Block] = [Caption("Each slice minus the reference."), text]
    blocks += listing_note(f"The {len(gaps)} clearest of {len(every):,} gaps.", len(gaps) < len(every))
    reasons = (why_no_gap(report, name, gap) for gap in gaps if math.isnan(gap.difference.value))
    said = [f"A gap is {reason}." for reason in dict.fromkeys(reasons)][:MOST_REASONS]
    if (tested := sum(not math.isnan(gap.difference.p_value) for gap in every)) > 1:
        said.append(f"The p-values allow for testing {tested:,} gaps. Each interval is for its gap alone.")
    if tested and report.design.clustered:
        said.append("Where a cluster has rows in both slices, a gap is usually surer than its interval says.")
    blocks += [Bullets(said)] * bool(said)
    return Section(text.titled(f"Gaps in {name}", report.level), blocks, "Gaps")
