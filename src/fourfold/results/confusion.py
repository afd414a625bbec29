"""Confusion tables, of two classes and of many. Each kind can give the other."""

import math

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, shown
from fourfold.inputs.numbers import check_number, check_whole
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts
from fourfold.metrics.counts import CELLS, FN, FP, TN, TP, CountMetric
from fourfold.metrics.metric import Metric
from fourfold.results.summary import (
    BaseSummary,
    ByClass,
    C,
    attribute,
    core_of,
    metric_attribute,
    tally_value,
    warned,
)
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.bundle import NOTHING
from fourfold.summaries.classes.tallies import PairTally
from fourfold.summaries.classes.tally import ClassTally
from fourfold.wording.notes import positive_example

MOST_MATRIX_CLASSES = 5_000


def count_value(metric: CountMetric, cells: Array) -> float:
    """A metric of one table, with a warning if it is undefined."""
    value = float(metric(cells))
    return warned(metric, value, counts.margins(cells)) if math.isnan(value) else value


def _count(cell: int, meaning: str) -> float:
    return attribute(lambda table: core_of(table).cells.item(cell), meaning)


def _class_counts(cell: int, meaning: str) -> Array:
    return attribute(lambda table: core_of(table).cells[:, cell].copy(), meaning)


class CountMetrics(BaseSummary[C]):
    """The count metrics as attributes, for tables of two classes or of many."""

    __slots__ = ()

    accuracy = metric_attribute(counts.accuracy)
    error_rate = metric_attribute(counts.error_rate)
    precision = metric_attribute(counts.precision)
    recall = metric_attribute(counts.recall)
    f1 = metric_attribute(counts.f1)
    specificity = metric_attribute(counts.specificity)
    npv = metric_attribute(counts.npv)
    fpr = metric_attribute(counts.fpr)
    fnr = metric_attribute(counts.fnr)
    balanced_accuracy = metric_attribute(counts.balanced_accuracy)
    mcc = metric_attribute(counts.mcc)
    kappa = metric_attribute(counts.kappa)
    jaccard = metric_attribute(counts.jaccard)
    youden_j = metric_attribute(counts.youden_j)
    positive_likelihood_ratio = metric_attribute(counts.positive_likelihood_ratio)
    negative_likelihood_ratio = metric_attribute(counts.negative_likelihood_ratio)
    diagnostic_odds_ratio = metric_attribute(counts.diagnostic_odds_ratio)
    prevalence = metric_attribute(counts.prevalence)
    alert_rate = metric_attribute(counts.alert_rate)
    sensitivity = metric_attribute(counts.recall.called("sensitivity"))
    ppv = metric_attribute(counts.precision.called("ppv"))
    dice = metric_attribute(counts.f1.called("dice"))
    iou = metric_attribute(counts.jaccard.called("iou"))

    def fbeta(self, beta: float) -> float:
        """Like F1, with recall counting `beta` times as much as precision."""
        return self._value(counts.fbeta.given(beta))

    def ppv_at_prevalence(self, prevalence: float) -> float:
        """The precision that this recall and specificity give at another prevalence."""
        return self._value(counts.ppv_at_prevalence.given(prevalence))

    def npv_at_prevalence(self, prevalence: float) -> float:
        """The NPV that this recall and specificity give at another prevalence."""
        return self._value(counts.npv_at_prevalence.given(prevalence))

    def net_benefit(self, threshold: float) -> float:
        """True positives per row, less false positives weighted by the odds of this threshold of risk."""
        return self._value(counts.net_benefit.given(threshold))


class Confusion(CountMetrics[Tally], of=Tally):
    """True and false positives and negatives, and every metric of those four counts.

    Build one with `confusion()` or `Ranking.at()`, or type it in. Tables of other rows add with `+`.
    `evaluate(table)` gives the metrics with intervals.

    >>> table = Confusion(tp=26, fp=14, fn=15, tn=58)
    >>> table.precision
    0.65
    >>> (table + table).tp
    52
    """

    __slots__ = ()

    def __init__(self, *, tp: float, fp: float, fn: float, tn: float) -> None:
        typed = zip(CELLS, (tp, fp, fn, tn), strict=True)
        cells = [check_number(name, count, 0, math.inf, ends="[)") for name, count in typed]
        whole = all(count == int(count) for count in cells) and sum(cells) < 2**63
        self._core = Tally(np.array(cells, np.int64 if whole else float), round(sum(cells)))
        self._average, self._set_aside = None, NOTHING

    tp = _count(TP, "Positives called positive. Each count is an int, or a float if the rows are weighted.")
    fp = _count(FP, "Negatives called positive.")
    fn = _count(FN, "Positives called negative.")
    tn = _count(TN, "Negatives called negative.")

    @property
    def matrix(self) -> Array:
        """`[[tn, fp], [fn, tp]]`: rows are the truth and columns the prediction, negative first."""
        return self._core.cells[[3, 1, 2, 0]].reshape(2, 2)

    @property
    def positive(self) -> Label:
        """The positive label, or None for a table that was typed in."""
        return self._core.labels[0]

    def _value(self, metric: CountMetric) -> float:
        return count_value(metric, self._core.cells)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Confusion) and bool((self._core.cells == other._core.cells).all())

    def __hash__(self) -> int:
        return hash(tuple(self._core.cells.tolist()))

    def __repr__(self) -> str:
        return f"Confusion(tp={self.tp}, fp={self.fp}, fn={self.fn}, tn={self.tn})"


class ClassConfusion(ByClass[ClassTally], CountMetrics[ClassTally], of=ClassTally):
    """The predicted against the true labels of many classes, with one or several labels to a row.

    Build one with `confusion()`. Those of other rows add with `+`, whichever classes each has met, and
    `evaluate(table)` gives the metrics with intervals. `table[label]` is that class against the rest.

    >>> import fourfold as ff
    >>> table = ff.confusion(["cat", "dog", "fox", "dog"], ["cat", "dog", "fox", "cat"])
    >>> table.accuracy, table["dog"].recall, round(table.average("macro").f1, 3)
    (0.75, 0.5, 0.778)
    """

    __slots__ = ()

    def _value(self, metric: Metric) -> float:
        label, name = self.classes[0], metric.name
        fix = (
            f"Use .average('macro').{name} or, for one class, [{shown(label)}].{name}. For a binary table, "
            f"say which class is positive, {positive_example(self.classes)}."
        )
        average = None if name in self._core.whole_metrics else self._average
        return tally_value(self._core, metric, average, fix)

    tp = _class_counts(TP, "For each class, its rows that were given it.")
    fp = _class_counts(FP, "For each class, the other rows that were given it.")
    fn = _class_counts(FN, "For each class, its rows that were not given it.")
    tn = _class_counts(TN, "For each class, the other rows that were not given it.")

    @property
    def invalid(self) -> dict[Label, float]:
        """How often each answer outside the declared classes was given, commonest first."""
        return self._core.invalid()

    @property
    def matrix(self) -> Array:
        """Rows are the truth and columns the prediction. Invalid answers are in `invalid`, and not here."""
        if len(self._core.classes) > MOST_MATRIX_CLASSES:
            raise InputError(
                f"A matrix of {len(self._core.classes):,} classes is too large: the limit is "
                f"{MOST_MATRIX_CLASSES:,}. Use .most_confused(), which lists the cells that hold any rows."
            )
        return self._pairs("matrix").matrix(self.classes)[:, :-1]

    def most_confused(self, limit: int = 10) -> list[tuple[Label, Label, float]]:
        """The commonest mistakes, each as the true class, the predicted class and the count."""
        return self._pairs("most_confused").most_confused(check_whole("limit", limit, 1, 2**62))

    hamming_loss = metric_attribute(formulas.hamming_loss)
    linear_kappa = metric_attribute(formulas.WHOLE_METRICS["linear_kappa"])
    quadratic_kappa = metric_attribute(formulas.WHOLE_METRICS["quadratic_kappa"])

    def _pairs(self, name: str) -> PairTally:
        if not isinstance(self._core, PairTally):
            raise InputError(f"{name} needs one label for each row. Use [label] for one label's own table.")
        return self._core

    def __getitem__(self, label: Label) -> Confusion:
        return self._like(Confusion, self._core.table(self._place_of(label)))

    def _counts(self) -> list[object]:
        tally = self._core
        cells = tally.pooled() if isinstance(tally, PairTally) else None
        mistakes = None if cells is None else set(cells.most_confused(len(cells.masses)))
        return [tally.classes, tally.cells.tolist(), tally.invalid(), mistakes]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ClassConfusion) and self._counts() == other._counts()
