"""The confusion of many classes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, counted, joined, listed, option, shown, warn_undefined
from fourfold.inputs.numbers import check_whole
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import Metric
from fourfold.results.confusion import Confusion, CountMetrics
from fourfold.summaries.classes.label_tally import LabelTally, merge_label_tallies
from fourfold.summaries.classes.pair_tally import PairTally, merge_pairs, pairs_of_binary
from fourfold.summaries.classes.tally import FN, FP, TN, TP, ClassTally

MOST_MATRIX_CLASSES = 5_000


def average_needed(name: str, classes: Sequence[Any], choices: Sequence[str], fix: str) -> InputError:
    return InputError(
        f"There are {len(classes):,} classes, {listed(classes)}, so {name} needs an average over them: "
        f"{listed(choices).replace(' and ', ' or ')}. {fix}"
    )


def average_refused(name: str) -> InputError:
    return InputError(
        f"{name} reads all classes at once, so {option('average')} does not apply. Leave it out."
    )


def place_of(label: Any, classes: list[Any]) -> int:
    if label not in classes:
        raise KeyError(f"{shown(label)} is not one of the classes {listed(classes)}.")
    return classes.index(label)


def some_of(classes: Sequence[Any], marks: Array) -> str:
    # The noun keeps a label such as 2 from reading as a count.
    chosen = [classes[place] for place in np.flatnonzero(marks).tolist()]
    return f"{'classes' if chosen[1:] else 'class'} {listed(chosen)}"


def warn_of_gaps(
    name: str, value: float, classes: Sequence[Any] | None, left: Array, unearned: Any = False
) -> float:
    """Say where an average met 0/0: in which classes or, with none given, in how many rows."""

    def where(marks: Array) -> str:
        return counted(int(marks.sum()), "row") if classes is None else some_of(classes, marks)

    clauses = [f"leaves out {where(left)}, with no case to judge it on"] if left.any() else []
    clauses += (
        [f"gives no credit for {where(unearned)}, where the predictions make it 0/0"]
        if np.any(unearned)
        else []
    )
    if math.isnan(value):
        warn_undefined(f"{name} is undefined: it is 0/0 throughout.")
    elif clauses:
        warn_undefined(f"The average of {name} {joined(clauses)}.")
    return value


def tally_value(tally: ClassTally, metric: Metric, average: str | None, fix: str) -> float:
    """A metric of many classes, with a warning where it meets 0/0. `fix` says how to give an average."""
    if metric is formulas.hamming_loss and isinstance(tally, PairTally):
        metric = counts.error_rate
    if whole := tally.whole_metrics.get(metric.name):
        if average is not None:
            raise average_refused(metric.name)
        if math.isnan(value := tally.value(whole, "")):
            warn_undefined(f"{whole.name} is undefined: {whole.reason}.")
        return value
    if not isinstance(metric, CountMetric):
        raise InputError(f"{metric.name} needs one label for each row.")
    if average is None:
        raise average_needed(metric.name, tally.classes, tally.averages, fix)
    value = tally.value(metric, formulas.check_average(average, tally.averages))
    if average == "micro":
        return warn_of_gaps(metric.name, value, None, np.array(False))
    by_row = isinstance(tally, LabelTally) and average == "samples"
    cells = tally.row_cells if isinstance(tally, LabelTally) and by_row else tally.cells
    left = np.isnan(formulas.class_values(metric, cells))
    # A class with no true rows weighs nothing in a weighted average anyway.
    counts_here = formulas.support(cells) > 0 if average == "weighted" else True
    unearned = np.isnan(metric(cells)) & ~left & counts_here
    return warn_of_gaps(metric.name, value, None if by_row else tally.classes, left & counts_here, unearned)


class ClassConfusion(CountMetrics):
    """The predicted against the true labels of many classes, with one or several labels to a row.

    Build one with `confusion()`. Those of other rows add with `+`, whichever classes each has met, and
    `evaluate(table)` gives the metrics with intervals. `table[label]` is that class against the rest.

    >>> import fourfold as ff
    >>> table = ff.confusion(["cat", "dog", "fox", "dog"], ["cat", "dog", "fox", "cat"])
    >>> table.accuracy, table["dog"].recall, round(table.average("macro").f1, 3)
    (0.75, 0.5, 0.778)
    """

    __slots__ = ("_average", "_tally")
    _tally: ClassTally
    _average: str | None

    def __init__(self) -> None:
        raise TypeError("Build a ClassConfusion with fourfold.confusion(y_true, y_pred).")

    @classmethod
    def _of(cls, tally: ClassTally, average: str | None = None) -> Self:
        table = cls.__new__(cls)
        table._tally, table._average = tally, average
        return table

    def average(self, average: str) -> Self:
        """The same table, whose metrics are "macro", "micro", "weighted" or "samples" averages."""
        return self._of(self._tally, formulas.check_average(average, self._tally.averages))

    def _value(self, metric: Metric) -> float:
        label, name = self.classes[0], metric.name
        fix = (
            f"Use .average('macro').{name} or, for one class, [{shown(label)}].{name}. For a binary table, "
            f"say which class is positive, such as {option('positive', label)}."
        )
        average = None if name in self._tally.whole_metrics else self._average
        return tally_value(self._tally, metric, average, fix)

    @property
    def classes(self) -> list[Any]:
        """As declared, or else the labels that occur, in order."""
        return list(self._tally.classes)

    @property
    def rows(self) -> int:
        """How many rows were counted."""
        return self._tally.rows

    @property
    def tp(self) -> Array:
        """For each class, its rows that were given it."""
        return self._tally.cells[:, TP].copy()

    @property
    def fp(self) -> Array:
        """For each class, the other rows that were given it."""
        return self._tally.cells[:, FP].copy()

    @property
    def fn(self) -> Array:
        """For each class, its rows that were not given it."""
        return self._tally.cells[:, FN].copy()

    @property
    def tn(self) -> Array:
        """For each class, the other rows that were not given it."""
        return self._tally.cells[:, TN].copy()

    @property
    def invalid(self) -> dict[Any, float]:
        """How often each answer outside the declared classes was given, commonest first."""
        return self._tally.invalid()

    @property
    def matrix(self) -> Array:
        """Rows are the truth and columns the prediction. Invalid answers are in `invalid`, and not here."""
        if len(self._tally.classes) > MOST_MATRIX_CLASSES:
            raise InputError(
                f"A matrix of {len(self._tally.classes):,} classes is too large: the limit is "
                f"{MOST_MATRIX_CLASSES:,}. Use .most_confused(), which lists the cells that hold any rows."
            )
        return self._pairs("matrix").matrix(self.classes)[:, :-1]

    def most_confused(self, limit: int = 10) -> list[tuple[Any, Any, float]]:
        """The commonest mistakes, each as the true class, the predicted class and the count."""
        return self._pairs("most_confused").most_confused(check_whole("limit", limit, 1, 2**62))

    @property
    def hamming_loss(self) -> float:
        """The share of all labels of all rows that are wrong."""
        return self._value(formulas.hamming_loss)

    @property
    def linear_kappa(self) -> float:
        """Agreement beyond chance on ordered classes, where a mistake costs its distance."""
        return self._value(formulas.WHOLE_METRICS["linear_kappa"])

    @property
    def quadratic_kappa(self) -> float:
        """Agreement beyond chance on ordered classes, where a mistake costs its squared distance."""
        return self._value(formulas.WHOLE_METRICS["quadratic_kappa"])

    def _pairs(self, name: str) -> PairTally:
        if not isinstance(self._tally, PairTally):
            raise InputError(f"{name} needs one label for each row. Use [label] for one label's own table.")
        return self._tally

    def __getitem__(self, label: Any) -> Confusion:
        return Confusion._of(self._tally.table(place_of(label, self._tally.classes)))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._tally.classes)

    def __add__(self, other: ClassConfusion | Confusion) -> ClassConfusion:
        if not isinstance(other, ClassConfusion | Confusion):
            return NotImplemented
        return self._of(merge_confusions([self, other]), self._average)

    def __radd__(self, other: Confusion | int) -> ClassConfusion:
        return self + other if isinstance(other, Confusion) else super().__radd__(other)

    def _counts(self) -> list[Any]:
        tally = self._tally
        cells = tally.pooled() if isinstance(tally, PairTally) else None
        mistakes = None if cells is None else set(cells.most_confused(len(cells.masses)))
        return [tally.classes, tally.cells.tolist(), tally.invalid(), mistakes]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ClassConfusion) and self._counts() == other._counts()

    def __reduce__(self) -> tuple[Any, ...]:
        return ClassConfusion._of, (self._tally, self._average)

    def __repr__(self) -> str:
        noun = ("class", "classes") if isinstance(self._tally, PairTally) else ("label", "labels")
        classes = counted(len(self._tally.classes), *noun)
        return (
            f"<ClassConfusion of {counted(self.rows, 'row')} with {classes}: {listed(self._tally.classes)}>"
        )


def merge_confusions(parts: Sequence[ClassConfusion | Confusion]) -> ClassTally:
    tallies = [pairs_of_binary(p._tally) if isinstance(p, Confusion) else p._tally for p in parts]
    pairs = [tally for tally in tallies if isinstance(tally, PairTally)]
    sets = [tally for tally in tallies if isinstance(tally, LabelTally)]
    if pairs and sets:
        raise InputError(
            "One summary has one label for each row and another has several. Give each row's labels as a set."
        )
    return merge_pairs(pairs) if pairs else merge_label_tallies(sets)
