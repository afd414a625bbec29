"""The parts of a report on one model: what was measured, the 2x2 table and the metrics."""

from __future__ import annotations

from typing import Any

from fourfold.errors import counted, joined, option
from fourfold.views.document import Cell, Data, Paragraph, Section, Table, label
from fourfold.wording import numbers

_KINDS = {
    "binary": "Binary",
    "multiclass": "Multi-class",
    "multilabel": "Multi-label",
    "query": "Per-query",
}
_SAMPLING = {"weights": "weighted by", "counts": "counted by", "cluster": "clustered by"}
# A table that is pasted elsewhere must still say what these metrics were given.
_SETTINGS = {
    "beta": "Beta is",
    "max_fpr": "partial_auc ends at a false positive rate of",
    "prevalence": "The assumed prevalence is",
}


def opening(result: Data) -> Section:
    source, is_comparison = result.get("input", {}), "differences" in result
    title = f"{_KINDS[result['kind']]} {'comparison' if is_comparison else 'evaluation'}"
    if is_comparison:
        title += f" of {_some(list(result['differences']))} with {result['baseline']}"
    elif answers := [_some(source[role]) for role in ("y_score", "y_pred") if role in source]:
        title += f" of {joined(answers)}"
    model = result["models"][result["baseline"]] if is_comparison else result
    return Section(title, about_rows(model, result["kind"], source))


def about_rows(model: Data, kind: str, source: Data) -> list[Paragraph]:
    lines = [_rows_line(model, kind)]
    if sampling := ", ".join(sampling_words(source)):
        lines.append(sampling[0].upper() + sampling[1:])
    if "y_true" in source:
        lines.insert(0, f"Truth: {_some(source['y_true'])} in {_some(source['data'])}")
    return [Paragraph(line) for line in lines]


def sampling_words(source: Data) -> list[str]:
    return [f"{words} {source[role]}" for role, words in _SAMPLING.items() if role in source]


def _some(names: Any) -> str:
    names = [names] if isinstance(names, str) else list(names)
    return joined(names if len(names) <= 3 else [*names[:2], f"{len(names) - 2:,} more"])


def _rows_line(model: Data, kind: str) -> str:
    rows = counted(model["rows"], "row")
    if kind == "query":
        return f"{rows} in {counted(model['queries'], 'query', 'queries')}" + (
            f", k = {model['k']}" if model.get("k") else ""
        )
    if kind != "binary":
        nouns = ("class", "classes") if kind == "multiclass" else ("label", "labels")
        return f"{rows}, {counted(len(model['classes']), *nouns)}"
    sides = [
        f"{numbers.count(model[f'{side}s'])} {side}"
        + ("" if model[side] is None else f" ({label(model[side])})")
        for side in ("positive", "negative")
    ]
    by_row = isinstance(model["positives"], int) and model["positives"] + model["negatives"] == model["rows"]
    return f"{rows}{':' if by_row else ', which stand for'} {joined(sides)}"


def confusion_sections(result: Data) -> list[Section]:
    if not result.get("confusion"):
        return []
    threshold = result["threshold"]
    rule = "" if threshold is None else f", where score >= {numbers.exact(threshold)} is positive"
    return [Section(f"Confusion table{rule}", [fourfold_table(result["confusion"])])]


def fourfold_table(cells: Data) -> Table:
    tp, fp, fn, tn = (f"{numbers.count(cells[name])} {name.upper()}" for name in ("tp", "fp", "fn", "tn"))
    return Table(
        ["", "predicted positive", "predicted negative"],
        [["truly positive", tp, fn], ["truly negative", fp, tn]],
        "lrr",
    )


def interval_head(result: Data) -> str:
    return f"{numbers.percent(result['level'])} interval"


def metric_section(result: Data) -> Section:
    rows: list[list[Cell | str]] = []
    for name in result["main_metrics"]:
        found = result["metrics"][name]
        rows.append(
            [
                name,
                Cell(numbers.number(found["value"]), tone="strong"),
                numbers.interval(found["low"], found["high"]),
                "" if numbers.is_undefined(found["no_skill"]) else numbers.number(found["no_skill"]),
                Cell(found["method"] or "", tone="quiet"),
            ]
        )
    table = Table(["metric", "value", interval_head(result), "no skill", "method"], rows, "lrlrl")
    title = f"Metrics, with {result['average']} averages" if result.get("average") else "Metrics"
    return Section(title, [table.without_empty_columns(), *metric_footer(result["metrics"], result)])


def metric_footer(measured: Data, result: Data) -> list[Paragraph]:
    others = [name for name in measured if name not in result["main_metrics"]]
    text = f"{option('metrics', 'all')} shows the others, such as {joined(others[:2])}."
    settings = result.get("options", {})
    lines = [f"{words} {settings[name]:g}." for name, words in _SETTINGS.items() if name in settings]
    return [Paragraph(line, "quiet") for line in lines + [text] * bool(others)]


def estimate_cell(found: Data | None, *, signed: bool = False, worse: bool = False) -> Cell:
    """A value and its interval in one cell, for tables with a metric in each column."""
    if found is None:
        return Cell("")
    value = numbers.number(found["value"], 3, signed=signed)
    limits = numbers.interval(found["low"], found["high"], 3, signed=signed)
    return Cell(f"{value} worse", limits, "bad") if worse else Cell(value, limits)
