"""The parts of a report on many classes or labels."""

from __future__ import annotations

from fourfold.errors import option
from fourfold.views.contents.evaluation import estimate_cell, interval_head
from fourfold.views.document import Cell, Data, Paragraph, Section, Table, label
from fourfold.wording import numbers

MOST_CLASSES, SOME_CLASSES = 30, 15
# More than this, such as a language model's stray answers, would bury the real classes.
MOST_NEVER_TRUE = 3
LARGEST_MATRIX = 12
MOST_PAIRS = 10
MOST_COLUMNS = 3


def class_sections(result: Data) -> list[Section]:
    sections = [_per_class(result)]
    if result.get("confusion") and len(result["classes"]) <= LARGEST_MATRIX:
        sections.append(_matrix(result["confusion"]))
    elif pairs := result.get("most_confused"):
        rows = [[label(p["true"]), label(p["predicted"]), numbers.count(p["count"])] for p in pairs]
        sections.append(
            Section("Most confused", [Table(["true", "predicted", "count"], rows[:MOST_PAIRS], "llr")])
        )
    return sections


def _per_class(result: Data) -> Section:
    classes, footer = result["per_class"], []
    noun, plural = ("class", "classes") if result["kind"] == "multiclass" else ("label", "labels")
    title = f"Each {noun}"
    measured = list(classes[0]["metrics"]) if classes else []
    names = ([name for name in measured if name in result["main_metrics"]] or measured)[:MOST_COLUMNS]
    if (never_true := sum(not entry["support"] for entry in classes)) > MOST_NEVER_TRUE:
        classes = [entry for entry in classes if entry["support"]]
        footer = [Paragraph(f"Not listed: {never_true:,} {plural} with no true rows. See the notes.")]
    if len(classes) > MOST_CLASSES:
        title = f"The {SOME_CLASSES} {plural} with the most errors, of {len(classes):,}"
        classes = sorted(classes, key=_errors, reverse=True)[:SOME_CLASSES]
        footer.append(Paragraph(f"{full_listing()} lists them all.", "quiet"))
    rows: list[list[Cell | str]] = [
        [label(c["class"]), numbers.count(c["support"]), *(estimate_cell(c["metrics"].get(n)) for n in names)]
        for c in classes
    ]
    rows += [
        [Cell(f"{average} avg", tone="strong"), "", *(estimate_cell(found.get(name)) for name in names)]
        for average, found in (result.get("averages") or {}).items()
        if found.keys() & names
    ]
    table = Table([noun, "support", *names], rows, "lr" + "l" * len(names))
    return Section(title + with_intervals(table, result), [table, *footer])


def _errors(entry: Data) -> float:
    cells = entry.get("confusion")
    return cells["fp"] + cells["fn"] if cells else entry["support"]


def _matrix(confusion: Data) -> Section:
    names, invalid = [label(each) for each in confusion["classes"]], confusion.get("invalid") or []
    rows: list[list[Cell | str]] = []
    for row, (name, counts) in enumerate(zip(names, confusion["matrix"], strict=True)):
        counts = [*counts, invalid[row]] if any(invalid) else counts
        cells = (
            Cell(numbers.count(count), tone="strong" if column == row else "plain" if count else "quiet")
            for column, count in enumerate(counts)
        )
        rows.append([name, *cells])
    header = ["true", *names, *(["(invalid)"] if any(invalid) else [])]
    table = Table(header, rows, "l" + "r" * (len(header) - 1))
    return Section("Confusion matrix, with a column for each prediction", [table])


def with_intervals(table: Table, result: Data) -> str:
    has_intervals = any(cell.aside for row in table.cells() for cell in row)
    return f", with {interval_head(result)}s" if has_intervals else ""


def full_listing() -> str:
    flag = option("format", "csv")
    return flag if flag.startswith("--") else "to_pandas()"
