"""Precision, recall, F-beta and Jaccard for each class or row: their averages, and the report that lists them."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Protocol

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.compat.numbers import total
from fourfold.compat.outcomes import CellArrays, Indicators, Outcomes, read_outcomes
from fourfold.compat.parameters import (
    MULTILABEL,
    ZERO_OR_ONE,
    InvalidParameterError,
    Rule,
    checked,
    warn_undefined,
)
from fourfold.compat.targets import BINARY, INDICATOR, check_positive, read_listed
from fourfold.errors import InputError, shown, warn
from fourfold.metrics import counts

ALL_THREE = ("precision", "recall", "f-score")
HEADINGS = ("precision", "recall", "f1-score", "support")


class Ratio(NamedTuple):
    name: str
    lacking: str  # what there is none of when its denominator is zero
    formula: Callable[..., Array]


PRECISION = Ratio("precision", "predicted", counts.precision.formula)
RECALL = Ratio("recall", "true", counts.recall.formula)
JACCARD = Ratio("jaccard", "true or predicted", counts.jaccard.formula)


def f_score(beta: float) -> Ratio:
    if beta == 0 or beta == math.inf:
        # These limits are precision and recall, which give their own warnings.
        return (PRECISION if beta == 0 else RECALL)._replace(name="")
    return Ratio("f-score", "true nor predicted", lambda *cells: counts.fbeta.formula(*cells, float(beta)))


class AveragedCells(NamedTuple):
    """The tables that an average runs over, and the weight of each."""

    cells: CellArrays
    weights: Array | None
    average: str | None

    @classmethod
    def of_classes(cls, cells: CellArrays, average: str | None) -> AveragedCells:
        weights = cells.support if average == "weighted" else None
        return cls(cells.pooled() if average == "micro" else cells, weights, average)

    def each(self, ratio: Ratio, zero_division: float | str, warn_for: Collection[str]) -> Array:
        with np.errstate(all="ignore"):
            values = ratio.formula(*self.cells)
        undefined = ~np.isfinite(values)
        if undefined.any():
            values[undefined] = 0 if zero_division == "warn" else zero_division
            if zero_division == "warn" and ratio.name in warn_for:
                units, parts = ("samples", "labels") if self.average == "samples" else ("labels", "samples")
                where = "due to" if len(values) == 1 else f"in {units} with"
                warn_undefined(
                    f"{ratio.name.capitalize()} is ill-defined and being set to 0.0 {where} no {ratio.lacking} "
                    f"{parts}. Choose the value with zero_division=."
                )
        return values

    def score(self, ratio: Ratio, zero_division: float | str, warn_for: Collection[str]) -> Any:
        """The average of the values that are not NaN, unweighted if their weights add up to zero."""
        values = self.each(ratio, zero_division, warn_for)
        if self.average is None:
            return values
        kept = ~np.isnan(values)
        if not kept.any():
            return math.nan
        weights = None if self.weights is None else self.weights[kept]
        # Unlike the others, Jaccard refuses weights that cancel out.
        is_weighted = weights is not None and (weights.any() if ratio is JACCARD else weights.sum())
        return total(values[kept], weights if is_weighted else None, normalize=True)


def tables_of(outcomes: Outcomes, labels: Array | None, average: str | None) -> AveragedCells:
    if average == "samples":
        weights = outcomes.weights if isinstance(outcomes, Indicators) else None
        return AveragedCells(outcomes.by_row(labels), weights, average)
    return AveragedCells.of_classes(outcomes.by_class(labels), average)


def _read(
    y_true: Values,
    y_pred: Values,
    labels: Values,
    pos_label: Label,
    average: str | None,
    sample_weight: Values,
) -> AveragedCells:
    outcomes = read_outcomes(y_true, y_pred, sample_weight)
    if average != "binary":
        if pos_label not in (None, 1):
            warn(
                f"Note that pos_label (set to {shown(pos_label)}) is ignored with average={average!r}. "
                f"To score that class alone, pass labels=[{shown(pos_label)}]."
            )
        return tables_of(outcomes, None if labels is None else read_listed(labels), average)
    if outcomes.kind != BINARY:
        samples = ", 'samples'" if outcomes.kind == INDICATOR else ""
        raise InputError(
            f"Target is {outcomes.kind} but average='binary'. "
            f"Set average= to 'macro', 'micro', 'weighted'{samples} or, for a value per class, None."
        )
    if pos_label is None:
        raise InvalidParameterError("pos_label=None is not a valid label. Name the positive class.")
    check_positive(pos_label, outcomes.classes)
    return tables_of(outcomes, np.array([pos_label], object if isinstance(pos_label, str) else None), average)


@checked(**MULTILABEL)
def precision_recall_fscore_support(
    y_true: Values,
    y_pred: Values,
    *,
    beta: float = 1.0,
    labels: Values = None,
    pos_label: Label = 1,
    average: str | None = None,
    warn_for: Collection[str] = ALL_THREE,
    sample_weight: Values = None,
    zero_division: float | str = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall, F-beta and the true rows of each class. With an average, the last is None."""
    tables = _read(y_true, y_pred, labels, pos_label, average, sample_weight)
    precision, recall, f = (
        tables.score(ratio, zero_division, warn_for) for ratio in (PRECISION, RECALL, f_score(beta))
    )
    return precision, recall, f, tables.cells.support if average is None else None


class RatioFunction(Protocol):
    __name__: str

    def __call__(
        self,
        y_true: Values,
        y_pred: Values,
        *,
        labels: Values = None,
        pos_label: Label = 1,
        average: str | None = "binary",
        sample_weight: Values = None,
        zero_division: float | str = "warn",
    ) -> Any: ...


def _function(ratio: Ratio, name: str, meaning: str, **unusual: Rule) -> RatioFunction:
    def score(
        y_true: Values,
        y_pred: Values,
        *,
        labels: Values = None,
        pos_label: Label = 1,
        average: str | None = "binary",
        sample_weight: Values = None,
        zero_division: float | str = "warn",
    ) -> Any:
        tables = _read(y_true, y_pred, labels, pos_label, average, sample_weight)
        return tables.score(ratio, zero_division, [ratio.name])

    # These let the function pickle, and show its own name in help() and in scorers.
    score.__name__ = score.__qualname__ = name
    score.__doc__ = meaning
    return checked(**MULTILABEL, **unusual)(score)


precision_score = _function(PRECISION, "precision_score", counts.precision.meaning)
recall_score = _function(RECALL, "recall_score", counts.recall.meaning)
f1_score = _function(f_score(1), "f1_score", counts.f1.meaning)
jaccard_score = _function(JACCARD, "jaccard_score", counts.jaccard.meaning, zero_division=ZERO_OR_ONE)


@checked(**MULTILABEL)
def fbeta_score(
    y_true: Values,
    y_pred: Values,
    *,
    beta: float,
    labels: Values = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values = None,
    zero_division: float | str = "warn",
) -> Any:
    """Like F1, with recall counting beta times as much as precision."""
    tables = _read(y_true, y_pred, labels, pos_label, average, sample_weight)
    return tables.score(f_score(beta), zero_division, ["f-score"])


@checked(**MULTILABEL)
def multilabel_confusion_matrix(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values = None,
    labels: Values = None,
    samplewise: bool = False,
) -> Array:
    """The table [[TN, FP], [FN, TP]] of each class or, samplewise, of each row."""
    outcomes = read_outcomes(y_true, y_pred, sample_weight)
    count = outcomes.by_row if samplewise else outcomes.by_class
    tp, fp, fn, tn = count(None if labels is None else read_listed(labels))
    return np.stack([tn, fp, fn, tp], axis=1).reshape(-1, 2, 2)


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
    """Laid out to the character as programs that parse scikit-learn's report expect."""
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
