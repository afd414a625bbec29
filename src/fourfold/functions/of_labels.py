"""Summaries and metrics of predicted labels."""

from __future__ import annotations

from typing import Any, Unpack, overload

from fourfold.arrays import Label, Values
from fourfold.errors import InputError, option
from fourfold.functions.arguments import (
    LabelOptions,
    RowOptions,
    SummaryOptions,
    of_metric,
    public,
    refuse_background,
    rows_of,
)
from fourfold.inputs.classes import third_label_hint
from fourfold.metrics import class_scores
from fourfold.metrics import classes as class_formulas
from fourfold.metrics import counts as formulas
from fourfold.metrics.classes import WHOLE_METRICS, WholeMetric
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import Metric
from fourfold.reading.inputs import Inputs
from fourfold.reading.problem import BY_SUMMARY, asked_by
from fourfold.results.confusion import ClassConfusion, Confusion, count_value
from fourfold.results.summary import holding, tally_value
from fourfold.summaries.binary.tally import plain_tally, tally_labels
from fourfold.summaries.classes.answers import refuse_positive, tally_classes
from fourfold.summaries.classes.tallies import PairTally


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
@public
def confusion(
    y_true: Values,
    y_pred: Values,
    *,
    positive: Label = None,
    classes: Values = None,
    **options: Unpack[SummaryOptions],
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
    if positive is classes is None and not options and (tally := plain_tally(y_true, y_pred)):
        return holding(Confusion, tally)
    inputs = rows_of(y_true, y_pred, None, BY_SUMMARY, positive=positive, classes=classes, **options)
    return confusion_of(inputs, options.get("average"))


def confusion_of(inputs: Inputs, average: str | None = None) -> Confusion | ClassConfusion:
    columns = inputs.truth, inputs.models[0].predicted, inputs.sampling
    if inputs.kind == "binary":
        tally = tally_labels(*columns, inputs.positive, inputs.classes)
        return holding(Confusion, tally, None, inputs.set_aside())
    refuse_positive(inputs.positive)
    by_class = tally_classes(*columns, inputs.classes)
    average = average and class_formulas.check_average(average, by_class.averages)
    return holding(ClassConfusion, by_class, average, inputs.set_aside())


def average_hint() -> str:
    return f"Pass one, such as {option('average', 'macro')}."


def _measure(metric: Metric, y_true: Values, y_pred: Values, **options: Any) -> float:
    inputs = rows_of(y_true, y_pred, None, asked_by((metric.name,)), **options)
    columns = inputs.truth, inputs.models[0].predicted, inputs.sampling
    if inputs.kind == "binary" and isinstance(metric, CountMetric):
        return count_value(metric, tally_labels(*columns, inputs.positive, inputs.classes).cells)
    refuse_positive(inputs.positive)
    by_class = tally_classes(*columns, inputs.classes)
    whole = by_class.whole_metrics.get(metric.name, metric)
    if isinstance(whole, WholeMetric) and not whole.same_as:
        refuse_background(inputs, metric.name)
    fix, average = average_hint(), options.get("average")
    is_unsure = average is None and inputs.classes is None and not isinstance(whole, WholeMetric)
    if is_unsure and isinstance(by_class, PairTally) and len(by_class.classes) == 3:
        fix += third_label_hint(columns[:2], by_class.classes)
    return tally_value(by_class, metric, average, fix)


def _of_counts(metric: CountMetric, y_true: Values, y_pred: Values, **options: Unpack[LabelOptions]) -> float:
    if not options and (tally := plain_tally(y_true, y_pred)):
        return count_value(metric, tally.cells)
    return _measure(metric, y_true, y_pred, **options)


def _at_prevalence(
    metric: CountMetric, y_true: Values, y_pred: Values, *, prevalence: float, **options: Unpack[LabelOptions]
) -> float:
    return _measure(metric.given(prevalence), y_true, y_pred, **options)


accuracy = of_metric(_of_counts, formulas.accuracy)
error_rate = of_metric(_of_counts, formulas.error_rate)
precision = of_metric(_of_counts, formulas.precision)
recall = of_metric(_of_counts, formulas.recall)
f1 = of_metric(_of_counts, formulas.f1)
specificity = of_metric(_of_counts, formulas.specificity)
npv = of_metric(_of_counts, formulas.npv)
fpr = of_metric(_of_counts, formulas.fpr)
fnr = of_metric(_of_counts, formulas.fnr)
balanced_accuracy = of_metric(_of_counts, formulas.balanced_accuracy)
mcc = of_metric(_of_counts, formulas.mcc)
kappa = of_metric(_of_counts, formulas.kappa)
jaccard = of_metric(_of_counts, formulas.jaccard)
youden_j = of_metric(_of_counts, formulas.youden_j)
positive_likelihood_ratio = of_metric(_of_counts, formulas.positive_likelihood_ratio)
negative_likelihood_ratio = of_metric(_of_counts, formulas.negative_likelihood_ratio)
diagnostic_odds_ratio = of_metric(_of_counts, formulas.diagnostic_odds_ratio)
prevalence = of_metric(_of_counts, formulas.prevalence)
alert_rate = of_metric(_of_counts, formulas.alert_rate)
sensitivity = of_metric(_of_counts, formulas.recall.called("sensitivity"))
ppv = of_metric(_of_counts, formulas.precision.called("ppv"))
dice = of_metric(_of_counts, formulas.f1.called("dice"))
iou = of_metric(_of_counts, formulas.jaccard.called("iou"))
ppv_at_prevalence = of_metric(_at_prevalence, formulas.ppv_at_prevalence)
npv_at_prevalence = of_metric(_at_prevalence, formulas.npv_at_prevalence)


@public
def fbeta(y_true: Values, y_pred: Values, *, beta: float, **options: Unpack[LabelOptions]) -> float:
    """Like F1, with recall counting `beta` times as much as precision."""
    return _measure(formulas.fbeta.given(beta), y_true, y_pred, **options)


@public
def linear_kappa(y_true: Values, y_pred: Values, **options: Unpack[RowOptions]) -> float:
    """Agreement beyond chance on ordered classes, where a mistake costs its distance.

    `classes` gives the order. Without it the labels must be numbers, whose differences are the distances.
    """
    return _measure(WHOLE_METRICS["linear_kappa"], y_true, y_pred, **options)


@public
def quadratic_kappa(y_true: Values, y_pred: Values, **options: Unpack[RowOptions]) -> float:
    """As `linear_kappa`, where a mistake costs its squared distance.

    >>> round(quadratic_kappa([1, 2, 3, 3], [1, 3, 3, 2]), 3)
    0.636
    """
    return _measure(WHOLE_METRICS["quadratic_kappa"], y_true, y_pred, **options)


@public
def hamming_loss(y_true: Values, y_pred: Values, **options: Unpack[RowOptions]) -> float:
    """The share of all labels of all rows that are wrong. With one label to a row, the error rate.

    >>> hamming_loss([{"news", "sport"}, {"news"}], [{"news"}, {"news"}])
    0.25
    """
    return _measure(class_formulas.hamming_loss, y_true, y_pred, **options)


@public
def answer_rate(y_true: Values, y_pred: Values, **options: Unpack[RowOptions]) -> float:
    """The share of rows whose prediction is not among the labels of `abstain`."""
    inputs = rows_of(y_true, y_pred, None, asked_by((class_scores.answer_rate.name,)), **options)
    if (answers := inputs.set_aside().answers) is None:
        raise InputError(f"answer_rate needs the predictions that mean no answer, as {option('abstain')}.")
    return answers.value(class_scores.answer_rate, "")
