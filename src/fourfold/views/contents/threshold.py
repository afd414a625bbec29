"""A report on a chosen threshold."""

from __future__ import annotations

from typing import Any

from fourfold.views.contents.evaluation import about_rows, fourfold_table
from fourfold.views.document import Bullets, Cell, Data, Paragraph, Section, Table
from fourfold.wording import numbers


def threshold_sections(choice: Data) -> list[Section]:
    """From `ThresholdChoice.to_dict()`, with the "input" and the labels that the command adds."""
    threshold, cells = choice["printed_threshold"], choice["confusion"]
    sides = {"positives": cells["tp"] + cells["fn"], "negatives": cells["fp"] + cells["tn"]}
    verdict = (
        Paragraph(f"Threshold: {threshold}", "good")
        if choice["met"]
        else Paragraph(f"The goal cannot be met. The closest threshold is {threshold}.", "bad")
    )
    opening = about_rows(choice | sides, "binary", choice["input"])
    opening.append(Paragraph(f"Goal: {choice['goal']['description']}"))
    figures: list[list[Cell | str]] = [
        ["cost per case" if name == "cost" else name, Cell(numbers.number(found["value"]), tone="strong")]
        for name, found in choice["metrics"].items()
    ]
    return [
        Section(f"Threshold for {choice['input'].get('y_score', 'a saved summary')}", [*opening, verdict]),
        Section(f"Confusion table, where score >= {threshold} is positive", [fourfold_table(cells)]),
        Section("Metrics on these rows (optimistic)", [Table(["metric", "value"], figures, "lr")]),
        Section("Notes", [Bullets(choice["notes"])]),
    ]


def threshold_columns(choice: Data) -> dict[str, list[Any]]:
    """One row, for a CSV file. Unlike JSON, that can hold an infinite threshold."""
    closest = choice["closest_threshold"]
    closest = float(choice["printed_threshold"]) if closest is None else closest
    row = {
        "threshold": closest if choice["met"] else None,
        "met": choice["met"],
        "closest_threshold": closest,
    }
    row |= choice["confusion"] | {name: found["value"] for name, found in choice["metrics"].items()}
    return {name: [value] for name, value in row.items()}
