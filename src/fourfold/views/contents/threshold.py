"""A report on a chosen threshold."""

from __future__ import annotations

from fourfold.analysis.estimates import Estimate
from fourfold.analysis.report import BinaryDetails, Cells
from fourfold.reading.provenance import Provenance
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
        Section("Metrics on these rows (optimistic)", [TextTable(["metric", "value"], rows, "lr", "cards")]),
        Section("Notes", [Bullets(choice.notes, "notes")]),
    ]
