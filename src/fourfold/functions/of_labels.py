"""Summaries and metrics of predicted labels."""

from __future__ import annotations

from typing import Any, Protocol, Unpack, overload

from fourfold.arrays import Label, Values
from fourfold.errors import InputError, option
from fourfold.functions.arguments import explained
from fourfold.functions.rows import (
    Average,
    LabelOptions,
    RowOptions,
    SummaryOptions,
    check_background,
    only,
    rows_of,
)
from fourfold.inputs.classes import third_label_hint
from fourfold.inputs.meaning import MeaningOptions
from fourfold.metrics import classes as class_formulas
from fourfold.metrics import counts as formulas
from fourfold.metrics import top_label
from fourfold.metrics.classes import WHOLE_METRICS, WholeMetric
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import Metric
from fourfold.options import Missing
from fourfold.reading.inputs import Inputs
from fourfold.reading.problem import BY_SUMMARY, asked_by
from fourfold.results.class_values import tally_value
from fourfold.results.confusion import ClassConfusion, Confusion, count_value
from fourfold.results.summary import holding
from fourfold.summaries.binary.tally import plain_cells, tally_labels
from fourfold.summaries.classes.answers import refuse_positive, tally_classes
from fourfold.summaries.classes.pair_tally import PairTally


# The rows decide which class comes back. Type checkers are told the likelier, so that callers need no cast.
@overload
def confusion(
    y_true: Values, y_pred: Values, *, positive: Label = None, **options: Unpack[SummaryOptions]
) -> Confusion | Any: ...
@overload
def confusion(
    y_true: Values,
    y_pred: Values,
    *,
    classes: Values,
    positive: None = None,
    **options: Unpack[SummaryOptions],
) -> ClassConfusion | Any: ...
@overload
def confusion(
    y_true: Values, y_pred: Values, *, classes: Values, positive: Label, **options: Unpack[SummaryOptions]
) -> Confusion: ...
@explained
def confusion(
    y_true: Values,
    y_pred: Values,
    *,
    positive: Label = None,
    classes: Values = None,
    average: Average | None = None,
    weights: Values = None,
    counts: Values = None,
    cluster: Values = None,
    missing: Missing = "error",
    **meaning: Unpack[MeaningOptions],
) -> Confusion | ClassConfusion:
    """Count the predicted labels against the true ones.

    Where there is a positive class, given or implied by labels such as 0 and 1, this is a 2x2 `Confusion`.
    Otherwise, or with an `average`, it is a `ClassConfusion`, which treats all classes alike. The other options mean
    what they do in `evaluate`.

    >>> confusion(["spam", "ham", "spam"], ["spam", "ham", "ham"], positive="spam")
    Confusion(tp=1, fp=0, fn=1, tn=1)
    >>> confusion(["cat", "dog", "fox"], ["cat", "dog", "dog"]).most_confused()
    [('fox', 'dog', 1)]
    """
    design = {"weights": weights, "counts": counts, "cluster": cluster, "missing": missing}
    options = {"positive": positive, "classes": classes, "average": average, **only(meaning, MeaningOptions)}
    return confusion_of(rows_of(y_true, y_pred, None, BY_SUMMARY, **design, **options), average)


def confusion_of(inputs: Inputs, average: str | None = None) -> Confusion | ClassConfusion:
    columns = inputs.truth, inputs.models[0].predicted, inputs.sampling
    if inputs.kind == "binary":
        tally = tally_labels(*columns, inputs.positive, inputs.classes)
        return holding(Confusion, tally, None, inputs.set_aside())
    refuse_positive(inputs.positive)
    by_class = tally_classes(*columns, inputs.classes)
    check_background(inputs, by_class.naming)
    average = average and class_formulas.check_average(average, by_class.averages)
    return holding(ClassConfusion, by_class, average, inputs.set_aside())


def average_hint() -> str:
    return f"Pass one, such as {option('average', 'macro')}."


def _measure(metric: Metric, y_true: Values, y_pred: Values, **options: Any) -> float:
    inputs, average = (
        rows_of(y_true, y_pred, None, asked_by((metric.name,)), **options),
        options.get("average"),
    )
    columns = inputs.truth, inputs.models[0].predicted, inputs.sampling
    if inputs.kind == "binary" and isinstance(metric, CountMetric):
        return count_value(metric, tally_labels(*columns, inputs.positive, inputs.classes).cells)
    refuse_positive(inputs.positive)
    by_class = tally_classes(*columns, inputs.classes)
    whole = by_class.whole_metrics.get(metric.name, metric)
    check_background(
        inputs, by_class.naming, metric.name if isinstance(whole, WholeMetric) and not whole.same_as else None
    )
    fix = average_hint()
    is_unsure = average is None and inputs.classes is None and not isinstance(whole, WholeMetric)
    if is_unsure and isinstance(by_class, PairTally) and len(by_class.classes) == 3:
        fix += third_label_hint(columns[:2], by_class.classes)
    return tally_value(by_class, metric, average, fix)


class LabelFunction(Protocol):
    __name__: str

    def __call__(
        self,
        y_true: Values,
        y_pred: Values,
        *,
        positive: Label = None,
        classes: Values = None,
        average: Average | None = None,
        weights: Values = None,
        counts: Values = None,
        missing: Missing = "error",
        pos_label: Label = None,
        sample_weight: Values = None,
        **meaning: Unpack[MeaningOptions],
    ) -> float: ...


def _function(metric: CountMetric) -> LabelFunction:
    def measure(
        y_true: Values,
        y_pred: Values,
        *,
        positive: Label = None,
        classes: Values = None,
        average: Average | None = None,
        weights: Values = None,
        counts: Values = None,
        missing: Missing = "error",
        pos_label: Label = None,
        sample_weight: Values = None,
        **meaning: Unpack[MeaningOptions],
    ) -> float:
        if (
            positive is classes is average is weights is counts is pos_label is sample_weight is None
            and not meaning
            and missing == "error"
            and (cells := plain_cells(y_true, y_pred)) is not None
        ):
            return count_value(metric, cells)
        return _measure(
            metric,
            y_true,
            y_pred,
            positive=positive,
            classes=classes,
            average=average,
            weights=weights,
            counts=counts,
            missing=missing,
            pos_label=pos_label,
            sample_weight=sample_weight,
            **only(meaning, MeaningOptions),
        )

    # These let the function pickle, and show its own name in help().
    measure.__name__ = measure.__qualname__ = metric.name
    measure.__doc__ = metric.meaning
    return explained(measure)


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
diagnostic_odds_ratio = _function(formulas.diagnostic_odds_ratio)
prevalence = _function(formulas.prevalence)
alert_rate = _function(formulas.alert_rate)
sensitivity = _function(formulas.recall.called("sensitivity"))
ppv = _function(formulas.precision.called("ppv"))
dice = _function(formulas.f1.called("dice"))
iou = _function(formulas.jaccard.called("iou"))


@explained
def fbeta(y_true: Values, y_pred: Values, *, beta: float, **options: Unpack[LabelOptions]) -> float:
    """Like F1, with recall counting `beta` times as much as precision."""
    return _measure(formulas.fbeta.given(beta), y_true, y_pred, **only(options, LabelOptions))


@explained
def ppv_at_prevalence(
    y_true: Values, y_pred: Values, *, prevalence: float, **options: Unpack[LabelOptions]
) -> float:
    """The precision that this recall and specificity give at another prevalence."""
    return _measure(
        formulas.ppv_at_prevalence.given(prevalence), y_true, y_pred, **only(options, LabelOptions)
    )


@explained
def npv_at_prevalence(
    y_true: Values, y_pred: Values, *, prevalence: float, **options: Unpack[LabelOptions]
) -> float:
    """The NPV that this recall and specificity give at another prevalence."""
    return _measure(
        formulas.npv_at_prevalence.given(prevalence), y_true, y_pred, **only(options, LabelOptions)
    )


@explained
def linear_kappa(y_true: Values, y_pred: Values, **options: Unpack[RowOptions]) -> float:
    """Agreement beyond chance on ordered classes, where a mistake costs its distance.

    `classes` gives the order. Without it the labels must be numbers, whose differences are the distances.
    """
    return _measure(WHOLE_METRICS["linear_kappa"], y_true, y_pred, **only(options, RowOptions))


@explained
def quadratic_kappa(y_true: Values, y_pred: Values, **options: Unpack[RowOptions]) -> float:
    """As `linear_kappa`, where a mistake costs its squared distance.

    >>> round(quadratic_kappa([1, 2, 3, 3], [1, 3, 3, 2]), 3)
    0.636
    """
    return _measure(WHOLE_METRICS["quadratic_kappa"], y_true, y_pred, **only(options, RowOptions))


@explained
def hamming_loss(y_true: Values, y_pred: Values, **options: Unpack[RowOptions]) -> float:
    """The share of all labels of all rows that are wrong. With one label to a row, the error rate.

    >>> hamming_loss([{"news", "sport"}, {"news"}], [{"news"}, {"news"}])
    0.25
    """
    return _measure(class_formulas.hamming_loss, y_true, y_pred, **only(options, RowOptions))


@explained
def answer_rate(y_true: Values, y_pred: Values, **options: Unpack[RowOptions]) -> float:
    """The share of rows whose prediction is not among the labels of `abstain`."""
    answers = (
        rows_of(y_true, y_pred, None, asked_by((top_label.answer_rate.name,)), **only(options, RowOptions))
        .set_aside()
        .answers
    )
    if answers is None:
        raise InputError(f"answer_rate needs the predictions that mean no answer, as {option('abstain')}.")
    return answers.value(top_label.answer_rate, "")
