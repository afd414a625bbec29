"""The per-class report, laid out to the character as programs that parse scikit-learn's expect."""

from __future__ import annotations

from typing import Any

from fourfold.arrays import Array, Values
from fourfold.compat.exceptions import InvalidParameterError
from fourfold.compat.outcomes import Outcomes, read_outcomes
from fourfold.compat.parameters import MULTILABEL, checked
from fourfold.compat.per_class import ALL_THREE, PRECISION, RECALL, Tables, f_score, tables_of
from fourfold.compat.targets import INDICATOR, read_listed
from fourfold.errors import InputError, warn

HEADINGS = ("precision", "recall", "f1-score", "support")
# A name, then a value for each heading
Line = tuple[Any, Any, Any, Any, Any]


@checked(**MULTILABEL)
def classification_report(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values = None,
    target_names: Values = None,
    sample_weight: Values = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: float | str = "warn",
) -> Any:
    """Precision, recall, F1 and support for each class, with their averages: as text, or as a dict."""
    outcomes = read_outcomes(y_true, y_pred, sample_weight)
    chosen = None if labels is None else read_listed(labels)
    names = _names(outcomes.classes if chosen is None else chosen, target_names, declared=labels is not None)

    def scores(tables: Tables) -> tuple[Any, Any, Any]:
        precision, recall, f1 = (
            tables.score(r, zero_division, ALL_THREE) for r in (PRECISION, RECALL, f_score(1))
        )
        return precision, recall, f1

    cells = outcomes.by_class(chosen)
    classes = list(zip(names, *scores(Tables.of_classes(cells, None)), cells.support, strict=False))
    averages = {f"{name} avg": Tables.of_classes(cells, name) for name in ("micro", "macro", "weighted")}
    if outcomes.kind == INDICATOR:
        averages["samples avg"] = tables_of(outcomes, chosen, "samples")
    summary: list[Line] = [(name, *scores(tables), cells.support.sum()) for name, tables in averages.items()]
    if _covers_every_row(outcomes, chosen):
        _, precision, _, f1, support = summary[0]
        summary[0] = ("accuracy", None, None, precision if output_dict else f1, support)
    return _as_dict(classes, summary) if output_dict else _as_text(classes, summary, names, int(digits))


def _covers_every_row(outcomes: Outcomes, labels: Array | None) -> bool:
    """If so, the micro averages all equal the accuracy."""
    return outcomes.kind != INDICATOR and (
        labels is None or set(labels.tolist()) >= set(outcomes.classes.tolist())
    )


def _names(labels: Array, target_names: Values, declared: bool) -> list[Any]:
    if target_names is None:
        return [str(label) for label in labels]
    if len(target_names) != len(labels):
        if not declared:
            raise InputError(
                f"Number of classes, {len(labels)}, does not match size of target_names, {len(target_names)}. "
                "List the class that each name stands for in labels=."
            )
        warn(
            f"labels size, {len(labels)}, does not match size of target_names, {len(target_names)}, "
            "so the longer list is cut short."
        )
    return list(target_names)


def _as_dict(classes: list[Line], summary: list[Line]) -> dict[Any, Any]:
    return {
        name: values[2] if values[0] is None else dict(zip(HEADINGS, map(float, values), strict=True))
        for name, *values in classes + summary
    }


def _as_text(classes: list[Line], summary: list[Line], names: list[Any], digits: int) -> str:
    if not all(isinstance(name, str) for name in names):
        raise InvalidParameterError("target_names must all be text to be printed. Convert them with str().")
    width = max(*map(len, names), len("weighted avg"), digits)

    def row(name: str, *entries: Any) -> str:
        return f"{name:>{width}} " + "".join(f" {entry:>9}" for entry in entries) + "\n"

    def block(lines: list[Line]) -> str:
        return "".join(
            row(name, *("" if value is None else f"{value:.{digits}f}" for value in values), support)
            for name, *values, support in lines
        )

    return "\n".join([row("", *HEADINGS), block(classes), block(summary)])
