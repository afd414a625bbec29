"""The reports on where to cut a ranking: a chosen threshold, and bins."""

from __future__ import annotations

from collections.abc import Iterable

from fourfold.analysis.details import BinaryDetails, Cells
from fourfold.analysis.estimates import Estimate
from fourfold.analysis.gains import Gains
from fourfold.errors import counted
from fourfold.reading.inputs import Provenance
from fourfold.thresholds.choice import Choice
from fourfold.views.contents.confusion import confusion_title, fourfold_table
from fourfold.views.contents.metrics import estimate_cell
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


def rank_sections(gains: Gains) -> list[Section]:
    cuts, size = gains.cuts, "rows" if isinstance(gains.rows, int) else "weighted cases"
    columns: dict[str, Iterable[Cell | str]]
    if (bins := gains.bins) is None:
        title, rates = f"at {counted(len(cuts), 'threshold')}", ["precision", "recall", "specificity"]
        key = f"The {size} flagged are those at a threshold or beyond it, of {numbers.count(gains.rows)} in all."
        key += " Those found are the positives among them."
        columns = {
            "threshold": (numbers.exact(cut.threshold) for cut in cuts),
            "flagged": (numbers.count(cut.flagged) for cut in cuts),
            "found": (numbers.count(cut.found) for cut in cuts),
        }
    else:
        title, rates = f"in {counted(len(cuts), 'bin')}", ["recall"]
        key = "KS and recall are of a bin together with those above it."
        if len(cuts) < gains.asked:
            key += f" Rows of one score stay together, which leaves fewer than {gains.asked:,} bins."
        columns = {
            "bin": map(str, range(1, len(cuts) + 1)),
            "threshold": map(numbers.number, bins.threshold.tolist()),
            size: map(numbers.count, bins.rows.tolist()),
            "events": map(numbers.count, bins.events.tolist()),
            "rate": map(numbers.number, bins.event_rate.tolist()),
            "mean score": map(numbers.number, bins.mean_score.tolist()),
            "lift": (numbers.number(lift, 2) for lift in bins.lift.tolist()),
            "KS": (numbers.number(gap, 3) for gap in bins.ks.tolist()),
        }
    align = "l" + "r" * (len(columns) - 1) + "l" * len(rates)
    columns |= {name: [estimate_cell(cut.rates[name], (0, 1)) for cut in cuts] for name in rates}
    table = TextTable(list(columns), list(zip(*columns.values(), strict=True)), align, "grid")
    title += f", with {numbers.percent(gains.level)} intervals" * bool(cuts[0].rates["alert_rate"].method)
    return [Section(f"The ranking {title}", [table, Paragraph(key, "quiet")])]
