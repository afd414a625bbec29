"""Summaries and metrics of predicted labels."""

from __future__ import annotations

from typing import Any, Protocol, TypedDict, Unpack

from fourfold.arrays import Values
from fourfold.inputs.containers import as_column
from fourfold.inputs.labels import declared_classes
from fourfold.inputs.rows import Missing, gather, reported
from fourfold.metrics import counts as formulas
from fourfold.metrics.counts import CountMetric
from fourfold.summaries.confusion import Confusion, count_value
from fourfold.summaries.tally import tally_labels


def confusion(
    y_true: Values,
    y_pred: Values,
    *,
    positive: Any = None,
    classes: Values = None,
    weights: Values = None,
    counts: Values = None,
    cluster: Values = None,
    missing: Missing = "error",
) -> Confusion:
    """Count the predicted labels against the true ones.

    >>> confusion(["spam", "ham", "spam"], ["spam", "ham", "ham"], positive="spam")
    Confusion(tp=1, fp=0, fn=1, tn=1)
    """
    columns = [as_column(y_true, "y_true"), as_column(y_pred, "y_pred")]
    (truth, predicted), sampling, _ = reported(
        gather(columns, weights=weights, counts=counts, cluster=cluster, missing=missing)
    )
    return Confusion._of(tally_labels(truth, predicted, sampling, positive, declared_classes(classes)))


def _measure(metric: CountMetric, y_true: Values, y_pred: Values, **options: Any) -> float:
    return count_value(metric, confusion(y_true, y_pred, **options)._tally.cells)


class LabelOptions(TypedDict, total=False):
    positive: Any
    classes: Values
    weights: Values
    counts: Values
    missing: Missing


class LabelFunction(Protocol):
    __name__: str

    def __call__(
        self,
        y_true: Values,
        y_pred: Values,
        *,
        positive: Any = None,
        classes: Values = None,
        weights: Values = None,
        counts: Values = None,
        missing: Missing = "error",
    ) -> float: ...


def _function(metric: CountMetric) -> LabelFunction:
    def measure(
        y_true: Values,
        y_pred: Values,
        *,
        positive: Any = None,
        classes: Values = None,
        weights: Values = None,
        counts: Values = None,
        missing: Missing = "error",
    ) -> float:
        options = {"positive": positive, "classes": classes, "weights": weights, "counts": counts}
        return _measure(metric, y_true, y_pred, missing=missing, **options)

    # These let the function pickle, and show its own name in help().
    measure.__name__ = measure.__qualname__ = metric.name
    measure.__doc__ = metric.meaning
    return measure


accuracy = _function(formulas.accuracy)
error_rate = _function(formulas.error_rate)
precision = _function(formulas.precision)
recall = _function(formulas.recall)
f1 = _function(formulas.f1)
specificity = _function(formulas.specificity)
npv = _function(formulas.npv)
fpr = _function(formulas.fpr)
fnr = _function(formulas.fnr)
balanced_accuracy = _function(formulas.balanced_accuracy)
mcc = _function(formulas.mcc)
kappa = _function(formulas.kappa)
jaccard = _function(formulas.jaccard)
youden_j = _function(formulas.youden_j)
positive_likelihood_ratio = _function(formulas.positive_likelihood_ratio)
negative_likelihood_ratio = _function(formulas.negative_likelihood_ratio)
prevalence = _function(formulas.prevalence)


def fbeta(y_true: Values, y_pred: Values, *, beta: float, **options: Unpack[LabelOptions]) -> float:
    """Like F1, with recall counting `beta` times as much as precision. It takes the options of `f1`."""
    return _measure(formulas.fbeta.given(beta), y_true, y_pred, **options)


def ppv_at_prevalence(
    y_true: Values, y_pred: Values, *, prevalence: float, **options: Unpack[LabelOptions]
) -> float:
    """The precision that this recall and specificity give at another prevalence."""
    return _measure(formulas.ppv_at_prevalence.given(prevalence), y_true, y_pred, **options)


def npv_at_prevalence(
    y_true: Values, y_pred: Values, *, prevalence: float, **options: Unpack[LabelOptions]
) -> float:
    """The NPV that this recall and specificity give at another prevalence."""
    return _measure(formulas.npv_at_prevalence.given(prevalence), y_true, y_pred, **options)
