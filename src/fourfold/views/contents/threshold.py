"""The reports on where to cut a ranking: a chosen threshold, and bins."""

from __future__ import annotations

from fourfold.analysis.estimates import Estimate
from fourfold.analysis.report import BinaryDetails, Cells
from fourfold.errors import counted
from fourfold.reading.inputs import Provenance
from fourfold.summaries.binary.table_curves import RankBins
from fourfold.thresholds.choice import Choice
from fourfold.views.contents.confusion import confusion_title, fourfold_table
from fourfold.views.contents.opening import about_rows
from fourfold.views.document import Bullets, Cell, Figure, Paragraph, Section, Term, TextTable
from fourfold.wording import numbers


def choice_sections(choice: Choice, source: Provenance | None) -> list[Section]:
    cells, (positive, negative) = Cells(*choice.table.cells.tolist()), choice.table.labels
    details = BinaryDetails(
        positive, negative, cells.tp + cells.fn, cells.fp + cells.tn, choice.closest, cells
    )
    opening = [
        *about_rows("binary", choice.table.rows, details, source or Provenance()),
        Paragraph(f"Goal: {choice.goal}"),
        Paragraph(f"Threshold: {choice.printed}", "good")
        if choice.met
        else Paragraph(f"The goal cannot be met. The closest threshold is {choice.printed}.", "bad"),
    ]
    values = {"cost per case" if name == "cost" else name: value for name, value in choice.values.items()}
    rows = [
        [
            Cell(name, drawn=Term(name)),
            Cell(numbers.number(value), tone="strong", drawn=Figure(Estimate(value))),
        ]
        for name, value in values.items()
    ]
    return [
        Section(
            f"Threshold for {'a ranking' if source is None else source.y_score or 'a saved summary'}", opening
        ),
        Section(
            confusion_title(choice.printed, choice.score_type.relation), [fourfold_table(details, cells)]
        ),
        Section(
            "Metrics on these rows (new rows tend to do worse)",
            [TextTable(["metric", "value"], rows, "lr", "cards")],
        ),
        Section("Notes", [Bullets(choice.notes, "notes")]),
    ]


def rank_sections(found: RankBins, asked: int) -> list[Section]:
    columns = {
        "bin": map(str, range(1, len(found.rows) + 1)),
        "threshold": map(numbers.number, found.threshold.tolist()),
        "rows" if found.rows.dtype.kind in "iu" else "weighted cases": map(
            numbers.count, found.rows.tolist()
        ),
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
