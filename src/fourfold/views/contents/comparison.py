"""The parts of a report on several models."""

from __future__ import annotations

from fourfold.errors import joined
from fourfold.views.contents.evaluation import interval_head, metric_footer
from fourfold.views.document import Cell, Data, Paragraph, Section, Table
from fourfold.wording import numbers


def comparison_sections(result: Data) -> list[Section]:
    sections = _tables(result["models"]) if result["kind"] == "binary" else []
    for challenger, differences in result["differences"].items():
        names = [name for name in result["main_metrics"] if name in differences]
        sections += [
            Section("", [Paragraph(result["verdicts"][challenger], "strong")]),
            Section("", [_differences(result, challenger, names), *_methods(differences, names)]),
        ]
    footer = metric_footer(differences, result)
    if len(result["differences"]) > 1 and _methods(differences, names):
        footer.insert(0, Paragraph("Each p has Holm's correction for the number of challengers.", "quiet"))
    return [*sections[:-1], Section("", [*sections[-1].blocks, *footer])]


def _tables(models: Data) -> list[Section]:
    cells = ("tp", "fp", "fn", "tn")
    rows = [
        [
            name,
            "" if model["threshold"] is None else numbers.exact(model["threshold"]),
            *(numbers.count(model["confusion"][cell]) for cell in cells),
        ]
        for name, model in models.items()
        if model["confusion"]
    ]
    table = Table(["model", "threshold", *map(str.upper, cells)], rows, "lrrrrr")
    return [Section("", [table.without_empty_columns()])] if rows else []


def _differences(result: Data, challenger: str, names: list[str]) -> Table:
    models, rows = [result["baseline"], challenger], []
    for name in names:
        found = result["differences"][challenger][name]
        clear = not numbers.is_undefined(found["p_value"]) and found["p_value"] < 1 - result["level"]
        row: list[Cell | str] = [
            name,
            *(numbers.number(result["models"][model]["metrics"][name]["value"]) for model in models),
            Cell(numbers.number(found["value"], signed=True), tone="strong" if clear else "plain"),
            numbers.interval(found["low"], found["high"], signed=True),
            numbers.p_value(found["p_value"]),
        ]
        rows.append(row)
    # Long names would split the table, and the sentence above it says which model is which.
    is_short = all(len(model.encode(errors="replace")) <= len("challenger") for model in models)
    heads = models if is_short else ["baseline", "challenger"]
    return Table(
        ["metric", *heads, "difference", interval_head(result), "p"], rows, "lrrrlr"
    ).without_empty_columns()


def _methods(differences: Data, names: list[str]) -> list[Paragraph]:
    users: dict[str, list[str]] = {}
    for name in names:
        if method := differences[name]["method"]:
            users.setdefault(method, []).append(name)
    if not users:
        return []
    *rare, usual = sorted(users, key=lambda method: len(users[method]))
    parts = [f"{method} for {joined(users[method])}" for method in rare]
    return [Paragraph(f"Method: {'; '.join([*parts, usual + ' for the rest' * bool(rare)])}.", "quiet")]
