"""The per-class report, laid out to the character as programs that parse scikit-learn's expect."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.compat.outcomes import Outcomes, read_outcomes
from fourfold.compat.parameters import MULTILABEL, InvalidParameterError, checked
from fourfold.compat.per_class import ALL_THREE, PRECISION, RECALL, AveragedCells, f_score, tables_of
from fourfold.compat.targets import INDICATOR, read_listed
from fourfold.errors import InputError, warn

HEADINGS = ("precision", "recall", "f1-score", "support")
# A name, then a value for each heading


class ReportLine(NamedTuple):
    name: Label
    precision: float | None  # None, like recall, in the line of the accuracy
    recall: float | None
    f1: float
    support: float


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

    def scores(tables: AveragedCells) -> tuple[Values, Values, Values]:
        precision, recall, f1 = (
            tables.score(r, zero_division, ALL_THREE) for r in (PRECISION, RECALL, f_score(1))
        )
        return precision, recall, f1

    cells = outcomes.by_class(chosen)
    by_class = zip(names, *scores(AveragedCells.of_classes(cells, None)), cells.support, strict=False)
    classes = [ReportLine(*line) for line in by_class]
    averages = {
        f"{name} avg": AveragedCells.of_classes(cells, name) for name in ("micro", "macro", "weighted")
    }
    if outcomes.kind == INDICATOR:
        averages["samples avg"] = tables_of(outcomes, chosen, "samples")
    summary = [ReportLine(name, *scores(tables), cells.support.sum()) for name, tables in averages.items()]
    if _covers_every_row(outcomes, chosen):
        micro = summary[0]
        accuracy = micro.precision if output_dict else micro.f1
        assert accuracy is not None
        summary[0] = ReportLine("accuracy", None, None, accuracy, micro.support)
    return _as_dict(classes, summary) if output_dict else _as_text(classes, summary, names, int(digits))


def _covers_every_row(outcomes: Outcomes, labels: Array | None) -> bool:
    """If so, the micro averages all equal the accuracy."""
    return outcomes.kind != INDICATOR and (
        labels is None or set(labels.tolist()) >= set(outcomes.classes.tolist())
    )


def _names(labels: Array, target_names: Values, declared: bool) -> list[Label]:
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


def _as_dict(classes: list[ReportLine], summary: list[ReportLine]) -> dict[Label, object]:
    return {
        line.name: line.f1
        if line.precision is None
        else dict(zip(HEADINGS, np.array(line[1:], float).tolist(), strict=True))
        for line in classes + summary
    }


def _as_text(classes: list[ReportLine], summary: list[ReportLine], names: Values, digits: int) -> str:
    if not all(isinstance(name, str) for name in names):
        raise InvalidParameterError("target_names must all be text to be printed. Convert them with str().")
    width = max(*map(len, names), len("weighted avg"), digits)

    def row(name: Label, *entries: object) -> str:
        return f"{name:>{width}} " + "".join(f" {entry:>9}" for entry in entries) + "\n"

    def block(lines: list[ReportLine]) -> str:
        return "".join(
            row(name, *("" if value is None else f"{value:.{digits}f}" for value in values), support)
            for name, *values, support in lines
        )

    return "\n".join([row("", *HEADINGS), block(classes), block(summary)])
