"""The part of a report on the gaps between slices."""

from __future__ import annotations

import math

from fourfold.analysis.gates import why_no_gap
from fourfold.analysis.report import Gap, GapTable, Report
from fourfold.metrics.metric import NEITHER
from fourfold.views.contents.figures import (
    around_zero,
    estimate_cell,
    full_listing,
    whole_range,
    with_intervals,
)
from fourfold.views.contents.slices import MOST_ORDERED, MOST_REASONS, slice_heading, slice_label
from fourfold.views.document import Block, Bullets, Caption, Cell, Paragraph, Section, TextTable
from fourfold.wording import numbers


def gap_sections(report: Report) -> list[Section]:
    return [_section(report, table) for table in report.gaps]


def _section(report: Report, table: GapTable) -> Section:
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
    text = TextTable([slice_heading(report), "rows", table.metric, "gap", "p"], rows, "lrlll", "grid")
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
        said.append(
            f"The p-values have Holm's correction for {tested:,} gaps. Each interval is for its gap alone."
        )
    if tested and report.slice_statistics and report.slice_statistics.clustered:
        said.append(
            "The slices are taken to be independent. Where they share clusters, the intervals tend to be too wide."
        )
    return said
