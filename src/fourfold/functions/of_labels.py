"""Summaries and metrics of predicted labels."""

from __future__ import annotations

from typing import Any, Literal, Protocol, TypeAlias, Unpack, overload

from fourfold.arrays import Label, Values
from fourfold.errors import InputError, option, warn_of_traps
from fourfold.functions.arguments import explained
from fourfold.functions.rows import CheckedRows, check_classes, checked_rows
from fourfold.inputs.classes import third_label_hint
from fourfold.inputs.meaning import MeaningOptions
from fourfold.inputs.problem import Policy, kind_of
from fourfold.inputs.rows import Missing
from fourfold.metrics import classes as class_formulas
from fourfold.metrics import counts as formulas
from fourfold.metrics import top_label
from fourfold.metrics.classes import WHOLE_METRICS, WholeMetric
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import Metric
from fourfold.results.class_values import tally_value
from fourfold.results.confusion import ClassConfusion, Confusion, count_value
from fourfold.results.summary import holding
from fourfold.summaries.binary.tally import Tally, tally_labels, tally_zeros_and_ones
from fourfold.summaries.classes.answers import refuse_positive, tally_classes
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.traps import code_traps

Average: TypeAlias = Literal["macro", "micro", "weighted", "samples"]


def _binary(rows: CheckedRows, average: str | None, policy: Policy) -> Tally | None:
    """The 2x2 table, or None for rows that are counted class by class."""
    truth, predicted, sampling, positive, declared, _ = rows
    is_usual = average is None and positive is declared is truth.meaning.background is None
    if is_usual and (tally := tally_zeros_and_ones(truth, predicted, sampling)):
        return tally
    kind = kind_of(
        truth, [predicted], [], positive=positive, classes=declared, average=average, policy=policy
    )
    return tally_labels(truth, predicted, sampling, positive, declared) if kind == "binary" else None


class SummaryOptions(MeaningOptions, total=False):
    weights: Values
    counts: Values
    cluster: Values
    missing: Missing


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
    weights: Values = None,
    counts: Values = None,
    cluster: Values = None,
    missing: Missing = "error",
    **meaning: Unpack[MeaningOptions],
) -> Confusion | ClassConfusion:
    """Count the predicted labels against the true ones.

    Where there is a positive class, given or implied by labels such as 0 and 1, this is a 2x2 `Confusion`.
    Otherwise it is a `ClassConfusion`, which treats all classes alike. `ignore`, `abstain`, `background`,
    `flatten` and `class_axis` mean what they do in `evaluate`.

    >>> confusion(["spam", "ham", "spam"], ["spam", "ham", "ham"], positive="spam")
    Confusion(tp=1, fp=0, fn=1, tn=1)
    >>> confusion(["cat", "dog", "fox"], ["cat", "dog", "dog"]).most_confused()
    [('fox', 'dog', 1)]
    """
    rows = checked_rows(
        y_true,
        y_pred,
        False,
        positive=positive,
        classes=classes,
        weights=weights,
        counts=counts,
        cluster=cluster,
        missing=missing,
        **meaning,
    )
    if tally := _binary(rows, None, Policy.SUMMARY):
        return holding(Confusion, tally, None, rows.set_aside)
    refuse_positive(positive)
    by_class = tally_classes(rows.truth, rows.answers, rows.sampling, rows.classes)
    check_classes(rows, by_class.naming)
    warn_of_traps(code_traps(by_class) if isinstance(by_class, PairTally) else [])
    return holding(ClassConfusion, by_class, None, rows.set_aside)


def average_hint() -> str:
    return f"Pass one, such as {option('average', 'macro')}."


def refuse_both(positive: Label, average: str | None) -> None:
    if positive is not None and average is not None:
        raise InputError(
            f"{option('positive')} picks one class and {option('average')} takes them all. Leave one out."
        )


def _measure(metric: Metric, y_true: Values, y_pred: Values, **options: Unpack[LabelOptions]) -> float:
    average = options.pop("average", None)
    return _value(metric, checked_rows(y_true, y_pred, False, **options), average)  # type: ignore[misc]  # average is gone


def _value(metric: Metric, rows: CheckedRows, average: Average | None) -> float:
    if isinstance(metric, CountMetric):
        policy = Policy.SUMMARY if metric.name in WHOLE_METRICS else Policy.METRIC
        if tally := _binary(rows, average, policy):
            return count_value(metric, tally.cells)
    refuse_both(rows.positive, average)
    refuse_positive(rows.positive)
    by_class = tally_classes(rows.truth, rows.answers, rows.sampling, rows.classes)
    whole = by_class.whole_metrics.get(metric.name, metric)
    check_classes(
        rows, by_class.naming, metric.name if isinstance(whole, WholeMetric) and not whole.same_as else None
    )
    warn_of_traps(code_traps(by_class) if isinstance(by_class, PairTally) else [])
    fix = average_hint()
    if (
        average is None
        and rows.classes is None
        and isinstance(by_class, PairTally)
        and len(by_class.classes) == 3
    ):
        fix += third_label_hint(rows[:2], by_class.classes)
    return tally_value(by_class, metric, average, fix)


class RowOptions(MeaningOptions, total=False):
    sample_weight: Values
    classes: Values
    weights: Values
    counts: Values
    missing: Missing


class LabelOptions(RowOptions, total=False):
    positive: Label
    pos_label: Label
    average: Average | None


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
        rows = checked_rows(
            y_true,
            y_pred,
            False,
            positive=positive,
            classes=classes,
            weights=weights,
            counts=counts,
            missing=missing,
            pos_label=pos_label,
            sample_weight=sample_weight,
            **meaning,
        )
        return _value(metric, rows, average)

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
    return _measure(formulas.fbeta.given(beta), y_true, y_pred, **options)


@explained
def ppv_at_prevalence(
    y_true: Values, y_pred: Values, *, prevalence: float, **options: Unpack[LabelOptions]
) -> float:
    """The precision that this recall and specificity give at another prevalence."""
    return _measure(formulas.ppv_at_prevalence.given(prevalence), y_true, y_pred, **options)


@explained
def npv_at_prevalence(
    y_true: Values, y_pred: Values, *, prevalence: float, **options: Unpack[LabelOptions]
) -> float:
    """The NPV that this recall and specificity give at another prevalence."""
    return _measure(formulas.npv_at_prevalence.given(prevalence), y_true, y_pred, **options)


@explained
def linear_kappa(y_true: Values, y_pred: Values, **options: Unpack[RowOptions]) -> float:
    """Agreement beyond chance on ordered classes, where a mistake costs its distance.

    `classes` gives the order. Without it the labels must be numbers, whose differences are the distances.
    """
    return _measure(WHOLE_METRICS["linear_kappa"], y_true, y_pred, **options)


@explained
def quadratic_kappa(y_true: Values, y_pred: Values, **options: Unpack[RowOptions]) -> float:
    """As `linear_kappa`, where a mistake costs its squared distance.

    >>> round(quadratic_kappa([1, 2, 3, 3], [1, 3, 3, 2]), 3)
    0.636
    """
    return _measure(WHOLE_METRICS["quadratic_kappa"], y_true, y_pred, **options)


@explained
def hamming_loss(y_true: Values, y_pred: Values, **options: Unpack[RowOptions]) -> float:
    """The share of all labels of all rows that are wrong. With one label to a row, the error rate.

    >>> hamming_loss([{"news", "sport"}, {"news"}], [{"news"}, {"news"}])
    0.25
    """
    return _measure(class_formulas.hamming_loss, y_true, y_pred, **options)


@explained
def answer_rate(y_true: Values, y_pred: Values, **options: Unpack[RowOptions]) -> float:
    """The share of rows whose prediction is not among the labels of `abstain`."""
    answers = checked_rows(y_true, y_pred, False, **options).set_aside.answers
    if answers is None:
        raise InputError(f"answer_rate needs the predictions that mean no answer, as {option('abstain')}.")
    return answers.value(top_label.answer_rate, "")
