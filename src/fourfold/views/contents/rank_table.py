"""A report on a ranking's bins."""

from __future__ import annotations

from fourfold.errors import counted
from fourfold.summaries.binary.rank_table import RankBins
from fourfold.views.document import Paragraph, Section, TextTable
from fourfold.wording import numbers


def rank_sections(found: RankBins, asked: int) -> list[Section]:
    columns = {
        "bin": map(str, range(1, len(found.rows) + 1)),
        "threshold": map(numbers.number, found.threshold.tolist()),
        "rows": map(numbers.count, found.rows.tolist()),
        "events": map(numbers.count, found.events.tolist()),
        "rate": map(numbers.number, found.event_rate.tolist()),
        "mean score": map(numbers.number, found.mean_score.tolist()),
        "lift": (numbers.number(lift, 2) for lift in found.lift.tolist()),
        "recall": (numbers.number(recall, 3) for recall in found.recall.tolist()),
        "KS": (numbers.number(gap, 3) for gap in found.ks.tolist()),
    }
    table = TextTable(list(columns), list(zip(*columns.values(), strict=True)), "l" + "r" * 8)
    key = "Recall and KS are of a bin together with those above it."
    if len(found.rows) < asked:
        key += f" Rows of one score stay together, which leaves fewer than {asked:,} bins."
    return [Section(f"The ranking in {counted(len(found.rows), 'bin')}", [table, Paragraph(key, "quiet")])]
