"""Precision, recall, F-beta and Jaccard: one value for each class or row, and their averages."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Protocol

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.compat.numbers import total
from fourfold.compat.outcomes import CellArrays, Indicators, Outcomes, read_outcomes
from fourfold.compat.parameters import MULTILABEL, ZERO_OR_ONE, InvalidParameterError, checked, warn_undefined
from fourfold.compat.targets import BINARY, INDICATOR, check_positive, read_listed
from fourfold.errors import InputError, shown, warn
from fourfold.metrics import counts

ALL_THREE = ("precision", "recall", "f-score")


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
        weights = None if self.weights is None or not self.weights[kept].sum() else self.weights[kept]
        return total(values[kept], weights, normalize=True)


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


def _function(ratio: Ratio, name: str, meaning: str) -> RatioFunction:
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
    return checked(**MULTILABEL)(score)


precision_score = _function(PRECISION, "precision_score", counts.precision.meaning)
recall_score = _function(RECALL, "recall_score", counts.recall.meaning)
f1_score = _function(f_score(1), "f1_score", counts.f1.meaning)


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


@checked(**MULTILABEL, zero_division=ZERO_OR_ONE)
def jaccard_score(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values = None,
    zero_division: float | str = "warn",
) -> Any:
    """Of the rows that are positive or called so, the share that are both."""
    tables = _read(y_true, y_pred, labels, pos_label, average, sample_weight)
    if tables.weights is not None and tables.weights.any():
        # Unlike the others, this one refuses weights that cancel out.
        return total(tables.each(JACCARD, zero_division, ["jaccard"]), tables.weights, normalize=True)
    return tables.score(JACCARD, zero_division, ["jaccard"])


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
