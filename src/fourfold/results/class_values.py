"""One figure from many classes, with a warning where its average meets 0/0."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, counted, joined, listed, option, shown, some_classes, warn_undefined
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import Metric
from fourfold.summaries.classes.label_tally import LabelTally
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.tally import ClassTally


def average_needed(name: str, classes: Sequence[Label], choices: Sequence[str], fix: str) -> InputError:
    return InputError(
        f"There are {len(classes):,} classes, {listed(classes)}, so {name} needs an average over them: "
        f"{listed(choices).replace(' and ', ' or ')}. {fix}"
    )


def average_refused(name: str) -> InputError:
    return InputError(
        f"{name} reads all classes at once, so {option('average')} does not apply. Leave it out."
    )


def place_of(label: Label, classes: list[Label]) -> int:
    if label not in classes:
        raise KeyError(f"{shown(label)} is not one of the classes {listed(classes)}.")
    return classes.index(label)


def warn_of_gaps(
    name: str, value: float, classes: Sequence[Label] | None, left: Array, unearned: Array | None = None
) -> float:
    """Say where an average met 0/0: in which classes or, with none given, in how many rows.

    `left` flags those left out of the average, and `unearned` those that got its worst value.
    """

    def where(marks: Array) -> str:
        if classes is None:
            return counted(int(marks.sum()), "row")
        return some_classes(list(compress(classes, marks)))

    clauses = [f"leaves out {where(left)}, with no case to judge it on"] if left.any() else []
    if unearned is not None and unearned.any():
        clauses.append(f"gives no credit for {where(unearned)}, where the predictions make it 0/0")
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
            warn_undefined(f"{whole.name} is undefined: {whole.undefined_when}.")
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
    counts_here = counts_here if by_row else counts_here & tally.naming.averaged
    unearned = np.isnan(metric(cells)) & ~left & counts_here
    return warn_of_gaps(metric.name, value, None if by_row else tally.classes, left & counts_here, unearned)
