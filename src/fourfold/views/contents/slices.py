"""The parts of a report on slices and on the gaps between them.

There may be thousands of slices, so only the metrics of those that are shown are read.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from fourfold.analysis.details import BinaryDetails
from fourfold.analysis.estimates import Difference
from fourfold.analysis.gates import why_no_gap
from fourfold.analysis.report import (
    Gap,
    GapTable,
    GroupReport,
    Report,
    baseline,
    challengers,
    figures_of,
    first_model,
    rows_averaged,
    shortfalls,
    slice_key,
    why_undefined,
    worse_on,
)
from fourfold.errors import counted, joined
from fourfold.metrics.catalog import LEADING, WATCHED
from fourfold.metrics.metric import NEITHER
from fourfold.views.charts.periods import column_title, key_names, period_chart, period_lines, undated
from fourfold.views.contents.metrics import (
    around_zero,
    averaged_rows,
    estimate_cell,
    full_listing,
    has_intervals,
    interval_head,
    metric_heads,
    whole_range,
    with_intervals,
)
from fourfold.views.contents.mistakes import call_for, way_to_rows
from fourfold.views.document import (
    TEXT,
    Block,
    Bullets,
    Caption,
    Cell,
    Curves,
    Limit,
    Medium,
    Paragraph,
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
        if behind := [each for name in models for each in shortfalls(report, slices[at], name).values()]:
            return False, -max(behind)
        return True, -at if is_dated else -slices[at].rows

    ranked = sorted(range(len(slices)), key=priority)[: limit.chosen]
    return [slices[at] for at in (sorted(ranked) if arrangement.ordered else ranked)]


def watched_first(report: Report, names: Sequence[str]) -> list[str]:
    first = [name for name in (*WATCHED[report.kind], *LEADING[report.kind]) if name in names]
    return list(dict.fromkeys([*first, *names]))


def slice_label(report: Report, part: GroupReport) -> str:
    return (": " if report.arrangement.each else ", ").join(key_names(report, part))


def slice_heading(report: Report) -> str:
    return "subgroup" if report.arrangement.each else ", ".join(report.by)


def slice_sections(report: Report, medium: Medium) -> list[Section]:
    return [_section(report, model, medium) for model in challengers(report) or [""]] if report.slices else []


def _section(report: Report, model: str, medium: Medium) -> Section:
    is_comparison = bool(challengers(report))
    by = joined([column_title(report, name) for name in report.by])
    by = "each of " * (report.arrangement.each and len(report.by) > 1) + by
    # A page has its charts to show every period.
    shown = chosen_slices(report, [model], medium.slices, every_period=not medium.is_page)
    if not report.arrangement.ordered:
        shown = sorted(shown, key=lambda part: not worse_on(part, model))
    names = [name for name in report.main if name in figures_of(report.whole, model)]
    if len(names) > SLICE_METRICS.whole:
        names = watched_first(report, names)[: SLICE_METRICS.chosen]
    names = list(dict.fromkeys([*names, *(name for part in shown for name in worse_on(part, model))]))
    is_brief = medium == TEXT
    table = _table(report, model, shown if is_brief else [*shown, report.whole], names, not is_brief)
    key = (
        f"The upright mark is {'zero' if is_comparison else f'the value on all {row_nouns(report.kind)[1]}'}."
    )
    key += " For calibration, it is the ideal." * (
        not is_comparison and any(report.metrics[name].ideal is not None for name in names)
    )
    if has_intervals(report):
        key += (
            f" A slice is flagged ▼ only when it is worse than {'the baseline' if is_comparison else 'the rest'} by "
            "more than chance, allowing for how many slices there are."
        )
    blocks: list[Block] = [Caption(key), table, *_reasons(report, shown, model, names)]
    calls = (
        (
            slice_label(report, part),
            call_for(f"result.slices[{slice_key(part)!r}]", {"slice": slice_name(report.where(part))}),
        )
        for part in shown
        if worse_on(part, model)
    )
    blocks += way_to_rows(report, medium, calls)
    if medium.is_page and period_lines(report):
        blocks[:1] = [*_over_time(report, model, names), blocks[0]]
    if len(shown) < len(report.slices):
        flagged = sum(bool(worse_on(part, model)) for part in report.slices)
        order = "the latest" if report.is_over_time else "the largest"
        order = f"the flagged ones ({flagged:,} in all), then {order}" if flagged else order
        blocks.append(
            Paragraph(f"{len(shown)} of {len(report.slices):,} slices: {order}. {full_listing()}", "quiet")
        )
    title = f"{model} minus {baseline(report)}, by {by}" if is_comparison else f"Slices by {by}"
    title = title.removesuffix(" by by").removesuffix(",")  # an array has no name of its own
    return Section(title + with_intervals(table, report), blocks, "Slices")


def _over_time(report: Report, model: str, names: list[str]) -> list[Block]:
    """Prevalence goes with them, as the commonest reason for a metric to move."""
    if not challengers(report) and "prevalence" in figures_of(report.whole, model):
        names = list(dict.fromkeys([*names, "prevalence"]))

    number = list(report.whole.models).index(model)
    charts = {
        f"time-{number}-{place}": period_chart(report, name, [model], bool(challengers(report)))
        for place, name in enumerate(names)
    }
    key = "The charts show every period. A line breaks where one has no rows or no value."
    if any(line.band for chart in charts.values() for line in chart.lines):
        key += f" A band is each period's own {interval_head(report)}."
    return [Caption(f"{key} {undated(report)}".strip()), Curves(charts)]


def events(report: Report, group: GroupReport) -> float:
    """The positives of a binary problem."""
    details = group.models[baseline(report)].details
    assert isinstance(details, BinaryDetails)
    return details.positives


def events_are_weighted(report: Report) -> bool:
    details = first_model(report).details
    return isinstance(details, BinaryDetails) and not (
        isinstance(details.positives, int) and details.positives + details.negatives == report.whole.rows
    )


def _table(
    report: Report, model: str, groups: Sequence[GroupReport], names: list[str], with_events: bool
) -> TextTable:
    rows: list[list[Cell | str]] = []
    sizes = [
        row_nouns(report.kind)[1],
        *["weighted " * events_are_weighted(report) + "positives"]
        * (with_events and report.kind == "binary"),
    ]
    averaged = averaged_rows([rows_averaged(report.metrics, group.models[model]) for group in groups], names)
    for group in groups:
        name, worse = slice_label(report, group) if group.key else f"All {sizes[0]}", worse_on(group, model)
        flag = f"▼ worse on {', '.join(worse)}" if worse else ""
        rows.append([Cell(name, drawn=Term(name, flag, "slice")), numbers.count(group.rows)])
        if sizes[1:]:
            rows[-1].append(numbers.count(events(report, group)))
    for name in names:
        overall = figures_of(report.whole, model)[name]
        column = [figures_of(group, model)[name] for group in groups]
        if isinstance(overall, Difference):
            scale, mark = around_zero(column), 0.0
        else:
            metric = report.metrics[name]
            scale, mark = whole_range(metric, column), overall.value if metric.ideal is None else metric.ideal
        for row, group, found in zip(rows, groups, column, strict=True):
            row.append(estimate_cell(found, scale, mark, worse=name in worse_on(group, model)))
    header = [Cell(slice_heading(report)), *map(Cell, sizes), *metric_heads(names), *map(Cell, averaged)]
    return TextTable(
        header,
        [[*row, *counts] for row, *counts in zip(rows, *averaged.values(), strict=True)],
        "l" + "r" * len(sizes) + "l" * len(names) + "r" * len(averaged),
        "grid",
        totals=int(groups[-1] is report.whole),
    )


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


def gap_sections(report: Report) -> list[Section]:
    return [_gap_section(report, table) for table in report.gaps]


def _gap_section(report: Report, table: GapTable) -> Section:
    gaps = table.gaps
    if len(gaps) > MOST_ORDERED and not report.is_over_time:
        clearest = sorted(gaps, key=lambda gap: (math.isnan(p := gap.difference.raw_p_value), p))
        gaps = sorted(clearest[:MOST_ORDERED], key=lambda gap: gap.slice)
    shown = {gap.slice: gap for gap in gaps}
    numbered = sorted({*shown, *(gap.reference for gap in gaps)})
    estimates = [report.slices[number].models[""].estimates[table.metric] for number in numbered]
    scale = whole_range(report.metrics[table.metric], estimates)
    around = around_zero(gap.difference for gap in gaps)
    rows: list[list[Cell | str]] = []
    for number, estimate in zip(numbered, estimates, strict=True):
        part, cells = report.slices[number], [Cell("reference", tone="quiet"), Cell("")]
        if gap := shown.get(number):
            cells = [estimate_cell(gap.difference, around, 0.0), _p_cell(report, table, gap)]
        rows.append(
            [slice_label(report, part), numbers.count(part.rows), estimate_cell(estimate, scale), *cells]
        )
    text = TextTable(
        [slice_heading(report), row_nouns(report.kind)[1], table.metric, "gap", "p"], rows, "lrlll", "grid"
    )
    blocks: list[Block] = [Caption("Each slice minus the reference."), text.without_empty_columns()]
    if len(gaps) < len(table.gaps):
        blocks.append(
            Paragraph(f"The {len(gaps)} clearest of {len(table.gaps):,} gaps. {full_listing()}", "quiet")
        )
    if notes := _notes(report, table, gaps):
        blocks.append(Bullets(notes))
    return Section(f"Gaps in {table.metric}{with_intervals(text, report)}", blocks, "Gaps")


def _p_cell(report: Report, table: GapTable, gap: Gap) -> Cell:
    found = gap.difference
    better = report.metrics[table.metric].better
    is_worse = found.p_value < 1 - report.level and better != NEITHER and found.value * better < 0
    return Cell(numbers.p_value(found.p_value), tone="bad" if is_worse else "plain")


def _notes(report: Report, table: GapTable, gaps: list[Gap]) -> list[str]:
    reasons = (why_no_gap(report, table.metric, gap) for gap in gaps if math.isnan(gap.difference.value))
    said = [f"A gap is {reason}." for reason in dict.fromkeys(reasons)][:MOST_REASONS]
    tested = sum(not math.isnan(gap.difference.p_value) for gap in table.gaps)
    if tested > 1:
        said.append(f"The p-values allow for testing {tested:,} gaps. Each interval is for its gap alone.")
    if tested and report.slice_statistics and report.slice_statistics.clustered:
        said.append("Where a cluster has rows in both slices, a gap is usually surer than its interval says.")
    return said
