"""The ROC, precision-recall and DET curves, with scikit-learn's order, end points and thinning."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label, Values
from fourfold.compat.numbers import check_lengths, one_column, read_numbers, read_scores, read_weights
from fourfold.compat.parameters import checked, warn_undefined
from fourfold.compat.targets import (
    BINARY,
    MULTICLASS,
    Target,
    has_usual_positive,
    read_target,
    unnamed_positive,
)
from fourfold.errors import InputError, warn
from fourfold.inputs.numbers import sortable
from fourfold.metrics import counts

Curve = tuple[Array, Array, Array]


class Steps(NamedTuple):
    """The mass of each class that scores at least each threshold, from the highest down."""

    tp: Array
    fp: Array
    thresholds: Array

    def where(self, inner: Array) -> Steps:
        """The two ends, and the marked points between them."""
        if len(self.tp) <= 2:
            return self
        kept = np.flatnonzero(np.concatenate([[True], inner, [True]]))
        return Steps(*(column[kept] for column in self))

    def at_bends(self) -> Steps:
        return self.where((np.diff(self.tp, 2) != 0) | (np.diff(self.fp, 2) != 0))

    def beside_gains(self) -> Steps:
        gains = self.tp[1:] != self.tp[:-1]
        return self.where(gains[1:] | gains[:-1])

    def from_infinity(self) -> Steps:
        return Steps(
            *(np.concatenate([[top], column]) for top, column in zip((0, 0, np.inf), self, strict=True))
        )

    def rate(self, metric: counts.CountMetric) -> Array:
        with np.errstate(all="ignore"):
            return metric.formula(self.tp, self.fp, self.tp[-1] - self.tp, self.fp[-1] - self.fp)


def count_steps(truth: Array, scores: Array, weights: Array | None) -> Steps:
    if weights is None:
        distinct, masses, _ = kernels.tabulate(truth, sortable(scores), None)
        tp, fp = np.cumsum(masses, axis=1, out=masses)
    else:
        if not weights.all():
            truth, scores, weights = (column[weights != 0] for column in (truth, scores, weights))
        # Thinning tests these sums for equality, so they are added row by row, to round as scikit-learn's do.
        distinct, blocks, order = kernels.locate(sortable(scores))
        ends = np.cumsum(kernels.totals(blocks, len(distinct))[0]) - 1
        truth, weights = truth[order], weights[order]
        tp, fp = (np.cumsum(weights * marks, dtype=float)[ends] for marks in (truth, 1 - truth))
    return Steps(tp, fp, distinct.astype(scores.dtype, copy=False))


def _read(y_true: Values, y_score: Values, pos_label: Label, sample_weight: Values) -> tuple[Target, Steps]:
    target = read_target(y_true, "y_true", BINARY, *([] if pos_label is None else [MULTICLASS]))
    scores = one_column(read_scores(y_score, "y_score", target.rows), "y_score")
    weights = read_weights(sample_weight, target.rows)
    if pos_label is None and not has_usual_positive(target.classes):
        raise unnamed_positive(target.classes)
    return target, count_steps(target.rows_of(1 if pos_label is None else pos_label), scores, weights)


def roc_points(steps: Steps) -> Curve:
    steps = steps.from_infinity()
    fpr, tpr = steps.rate(counts.fpr), steps.rate(counts.recall)
    for rate, whole, side, name in (
        (fpr, steps.fp[-1], "negative", "false"),
        (tpr, steps.tp[-1], "positive", "true"),
    ):
        if whole <= 0:
            warn_undefined(
                f"No {side} samples in y_true carry any weight, so the {name} positive rate is nan."
            )
            rate[:] = np.nan
    return fpr, tpr, steps.thresholds


def precision_recall_points(steps: Steps) -> Curve:
    precision, recall = steps.rate(counts.precision), steps.rate(counts.recall)
    precision[~np.isfinite(precision)] = 0
    if steps.tp[-1] == 0:
        warn("No positive class found in y_true, so recall counts as 1 at every threshold.")
        recall[:] = 1
    return np.append(precision[::-1], 1.0), np.append(recall[::-1], 0.0), steps.thresholds[::-1]


@checked()
def roc_curve(
    y_true: Values,
    y_score: Values,
    *,
    pos_label: Label = None,
    sample_weight: Values = None,
    drop_intermediate: bool = True,
) -> Curve:
    """False positive rates, true positive rates and thresholds, which fall from infinity."""
    _, steps = _read(y_true, y_score, pos_label, sample_weight)
    return roc_points(steps.at_bends() if drop_intermediate else steps)


@checked()
def precision_recall_curve(
    y_true: Values,
    y_score: Values,
    *,
    pos_label: Label = None,
    sample_weight: Values = None,
    drop_intermediate: bool = False,
) -> Curve:
    """Precisions, recalls and rising thresholds. A last point, precision 1 at recall 0, has no threshold."""
    _, steps = _read(y_true, y_score, pos_label, sample_weight)
    return precision_recall_points(steps.beside_gains() if drop_intermediate else steps)


@checked()
def det_curve(
    y_true: Values,
    y_score: Values,
    pos_label: Label = None,
    sample_weight: Values = None,
    drop_intermediate: bool = False,
) -> Curve:
    """False positive rates, false negative rates and rising thresholds, over the range where they trade off."""
    target, steps = _read(y_true, y_score, pos_label, sample_weight)
    if len(target.classes) != 2:
        found = "Only one class is" if len(target.classes) == 1 else "More than two classes are"
        raise InputError(f"{found} present in y_true, but a DET curve needs exactly two.")
    steps = steps.from_infinity()
    if drop_intermediate:
        steps = steps.beside_gains()
    last_flawless = max(int(np.searchsorted(steps.fp, 0, side="right")) - 1, 0)
    first_complete = int(np.searchsorted(steps.tp, steps.tp[-1]))
    part = slice(last_flawless, first_complete + 1)
    return (
        steps.rate(counts.fpr)[part][::-1],
        steps.rate(counts.fnr)[part][::-1],
        steps.thresholds[part][::-1],
    )


@checked()
def auc(x: Values, y: Values) -> float:
    """The area under the straight lines that join some points. `x` only rises or only falls."""
    across, heights = (one_column(read_numbers(*given), given[1]) for given in ((x, "x"), (y, "y")))
    check_lengths(len(across), len(heights))
    if len(across) < 2:
        raise InputError(f"At least 2 points are needed to enclose an area, but there are {len(across)}.")
    falls = across[1:] < across[:-1]
    if falls.any() and not (across[1:] <= across[:-1]).all():
        raise InputError(
            f"x is neither increasing nor decreasing: it falls after position {falls.argmax()}, "
            "but not throughout. Sort the points by x."
        )
    area = float(np.trapezoid(heights.astype(float), across.astype(float)))
    return -area if falls.any() else area
