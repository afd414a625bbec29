"""The metrics of scores: curves with scikit-learn's order, end points and thinning, their areas, and the losses."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label, Values
from fourfold.compat.arguments import (
    ARRAY,
    AVERAGES,
    BINARY,
    INDICATOR,
    LABEL,
    MULTICLASS,
    NONE,
    TEXT,
    Target,
    UnsupportedAverageError,
    bind_columns,
    check_positive,
    checked,
    column_dtypes,
    one_column,
    read_listed,
    read_numbers,
    read_scored,
    read_weights,
    require_usual_positive,
    total,
    warn_undefined,
)
from fourfold.errors import InputError, listed, warn
from fourfold.inputs.labels import imply_positive
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import sortable
from fourfold.kernels.threads import CHUNK_ROWS
from fourfold.metrics import class_scores, counts, probabilities, ranks
from fourfold.metrics.means import Predictions
from fourfold.metrics.spans import Spans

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
        return Steps(np.append(0, self.tp), np.append(0, self.fp), np.append([np.inf], self.thresholds))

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


def _read_steps(y_true: Values, y_score: Values, pos_label: Label, weights: Values) -> tuple[Target, Steps]:
    target, scores = read_scored(y_true, y_score, "y_score", *([] if pos_label is None else [MULTICLASS]))
    scores, weights = one_column(scores, "y_score"), read_weights(weights, target.rows)
    if pos_label is None:
        require_usual_positive(target.classes)
    return target, count_steps(target.rows_of(1 if pos_label is None else pos_label), scores, weights)


def roc_points(steps: Steps) -> Curve:
    steps = steps.from_infinity()
    fpr, tpr = steps.rate(counts.fpr), steps.rate(counts.recall)
    for rate, mass, side, name in ((fpr, steps.fp, "negative", "false"), (tpr, steps.tp, "positive", "true")):
        if mass[-1] <= 0:
            warn_undefined(f"No {side} samples in y_true have weight, so the {name} positive rate is nan.")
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
    _, steps = _read_steps(y_true, y_score, pos_label, sample_weight)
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
    _, steps = _read_steps(y_true, y_score, pos_label, sample_weight)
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
    target, steps = _read_steps(y_true, y_score, pos_label, sample_weight)
    if len(target.classes) != 2:
        found = "Only one class is" if len(target.classes) == 1 else "More than two classes are"
        raise InputError(f"{found} present in y_true, but a DET curve needs exactly two.")
    steps = steps.from_infinity()
    if drop_intermediate:
        steps = steps.beside_gains()
    last_flawless = max(int(np.searchsorted(steps.fp, 0, side="right")) - 1, 0)
    first_complete = int(np.searchsorted(steps.tp, steps.tp[-1]))
    part = slice(last_flawless, first_complete + 1)
    fpr, fnr = steps.rate(counts.fpr), steps.rate(counts.fnr)
    return fpr[part][::-1], fnr[part][::-1], steps.thresholds[part][::-1]


@checked()
def auc(x: Values, y: Values) -> float:
    """The area under the straight lines that join some points. `x` only rises or only falls."""
    across = one_column(read_numbers(x, "x"), "x")
    heights = one_column(read_numbers(y, "y", len(across)), "y")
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


class Area(NamedTuple):
    """The core's metric, and the way by the curve for what that leaves open: NaN, and negative weights."""

    metric: ranks.SweptMetric | ranks.PartialAuc
    by_curve: Callable[[Array, Array, Array | None], float]

    def direct(self, truth: Array, scores: Array, weights: Array | None) -> float:
        if weights is not None and weights.min() < 0:
            return math.nan
        truth, scores = np.ascontiguousarray(truth), sortable(scores)
        if isinstance(self.metric, ranks.SweptMetric):
            return self.metric.of_sweeps(kernels.sweep_rows(truth, scores, weights))
        spans = Spans(*kernels.tabulate(truth, scores, weights)[:2])
        return self.metric.standardized(self.metric(spans)) if all(spans.totals) else math.nan

    def each(self, problem: Callable[[int], tuple[Array, Array]], count: int, weights: Array | None) -> Array:
        """The area of each numbered pair of truth and scores."""
        weights = None if weights is None else weights.astype(float, copy=False)
        areas = np.array(kernels.run(lambda number: self.direct(*problem(number), weights), count))
        # Back on the caller's thread, where a warning can name the caller's line.
        for number in np.flatnonzero(np.isnan(areas)):
            truth, scores = problem(int(number))
            areas[number] = self.by_curve(np.ascontiguousarray(truth), scores, weights)
        return areas

    def __call__(self, truth: Array, scores: Array, weights: Array | None) -> float:
        return float(self.each(lambda _: (truth, scores), 1, weights)[0])

    def averaged(self, truth: Array, scores: Array, weights: Array | None, average: str | None) -> Any:
        """Over a matrix of zeros and ones, and one of scores."""
        if truth.shape != scores.shape:
            raise InputError(
                f"y_true has the shape {truth.shape} and y_score has {scores.shape}. "
                "Pass a column of scores for each label."
            )
        rows, columns = truth.shape
        if average == "micro":
            return self(truth.ravel(), scores.ravel(), None if weights is None else weights.repeat(columns))
        if average == "samples":
            areas, shares = self.each(lambda row: (truth[row], scores[row]), rows, None), weights
        else:
            shares = None
            if average == "weighted":
                shares = truth.sum(axis=0) if weights is None else np.einsum("i,ij", weights, truth)
                if abs(shares.sum()) <= 1e-8:
                    return 0
            areas = self.each(lambda column: (truth[:, column], scores[:, column]), columns, weights)
        if average is None:
            return areas
        return total(areas if shares is None else np.where(shares == 0, 0, areas), shares, normalize=True)


def _roc_area(max_fpr: float | None) -> Area:
    partial = None if max_fpr is None or max_fpr == 1 else ranks.partial_auc.given(max_fpr)

    def by_curve(truth: Array, scores: Array, weights: Array | None) -> float:
        if truth.min() == truth.max():
            warn_undefined("Only one class is present in y_true, so ROC AUC is nan.")
            return math.nan
        fpr, tpr, _ = roc_points(count_steps(truth, scores, weights).at_bends())
        if partial is None:
            return auc(fpr, tpr)
        limit = partial.argument
        inside = int(np.searchsorted(fpr, limit, side="right"))
        last = np.interp(limit, fpr[max(inside - 1, 0) : inside + 1], tpr[max(inside - 1, 0) : inside + 1])
        return partial.standardized(auc(np.append(fpr[:inside], limit), np.append(tpr[:inside], last)))

    return Area(partial or ranks.roc_auc, by_curve)


def _precision_by_curve(truth: Array, scores: Array, weights: Array | None) -> float:
    precision, recall, _ = precision_recall_points(count_steps(truth, scores, weights))
    return max(0.0, total(precision[:-1], -np.diff(recall)))


def _one_hot(columns: Array, scores: Array) -> Array:
    # Laid out by class, which is how it is read.
    marks = np.zeros(scores.shape, np.uint8, order="F")
    marks[np.arange(len(columns)), columns] = 1
    return marks


@checked(average=AVERAGES)
def roc_auc_score(
    y_true: Values,
    y_score: Values,
    *,
    average: str | None = "macro",
    sample_weight: Values = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Values = None,
) -> Any:
    """The area under the ROC curve or, with `max_fpr`, the standardized area under its first part."""
    target, scores = read_scored(y_true, y_score, "y_score", MULTICLASS, INDICATOR)
    area = _roc_area(max_fpr)
    if target.kind == INDICATOR:
        marks = np.array([target.values.min(), target.values.max()])
        if marks[0] != marks[1]:
            require_usual_positive(marks)
        truth = (target.values == 1).view(np.uint8)
        return area.averaged(truth, scores, read_weights(sample_weight, target.rows), average)
    if target.kind == BINARY and (scores.ndim == 1 or scores.shape[1] == 2):
        truth = target.rows_of(target.classes.tolist()[-1])
        if len(target.classes) == 1:
            return area.by_curve(truth, scores, None)
        return area(truth, one_column(scores, "y_score"), read_weights(sample_weight, target.rows))
    _check_multiclass(scores, max_fpr, multi_class, average)
    columns = bind_columns(target, read_listed(labels), scores)
    if multi_class == "ovr":
        weights = read_weights(sample_weight, target.rows)
        return area.averaged(_one_hot(columns, scores), scores, weights, average)
    if sample_weight is not None:
        raise InputError(
            "sample_weight is not supported for multiclass one-vs-one ROC AUC. Use multi_class='ovr'."
        )
    return _one_against_one(area, columns, scores, average == "weighted")


def _check_multiclass(scores: Array, max_fpr: float | None, multi_class: str, average: str | None) -> None:
    if max_fpr not in (None, 1):
        raise InputError("Partial AUC computation not available in multiclass setting. Leave max_fpr= out.")
    if multi_class == "raise":
        raise InputError(
            "multi_class must be in ('ovo', 'ovr') for more than two classes: "
            "'ovr' sets each class against the rest, and 'ovo' against each other class."
        )
    if scores.ndim == 1:
        raise InputError("y_true has more than two classes, so y_score needs a column for each.")
    sums = scores.sum(axis=1)
    if not (adds_up := np.isclose(1, sums)).all():
        raise InputError(
            f"Target scores need to be probabilities for multiclass roc_auc, but row {adds_up.argmin()} adds up "
            f"to {sums[adds_up.argmin()]:g}. Convert them, or use fourfold.roc_auc, which takes any scores."
        )
    allowed = ("macro", "weighted", *(("micro", None) if multi_class == "ovr" else ()))
    if average not in allowed:
        raise UnsupportedAverageError(f"average must be one of {allowed} with multi_class={multi_class!r}.")


def _one_against_one(area: Area, columns: Array, scores: Array, weighted: bool) -> float:
    members = {column: np.flatnonzero(columns == column) for column in np.unique(columns).tolist()}
    pairs = list(combinations(members, 2))
    if not pairs and not weighted:
        return np.float64(math.nan)
    by_class = {column: np.ascontiguousarray(scores[rows].T) for column, rows in members.items()}

    def problem(number: int) -> tuple[Array, Array]:
        positive, negative = pairs[number // 2][:: 1 if number % 2 else -1]
        sides = by_class[negative][positive], by_class[positive][positive]
        return np.arange(2, dtype=np.uint8).repeat([len(side) for side in sides]), np.concatenate(sides)

    sizes = np.array([len(members[first]) + len(members[second]) for first, second in pairs]).repeat(2)
    areas = area.each(problem, len(sizes), None)
    return np.float64(total(areas, sizes if weighted else None, normalize=True))


@checked(average=AVERAGES, pos_label=LABEL)
def average_precision_score(
    y_true: Values,
    y_score: Values,
    *,
    average: str | None = "macro",
    pos_label: Label = 1,
    sample_weight: Values = None,
) -> Any:
    """Precision, averaged over the thresholds at which each positive is found."""
    target, scores = read_scored(y_true, y_score, "y_score", MULTICLASS, INDICATOR)
    weights = read_weights(sample_weight, target.rows)
    area = Area(ranks.average_precision, _precision_by_curve)
    if target.kind == BINARY:
        check_positive(pos_label, target.classes)
        return area(target.rows_of(pos_label), one_column(scores, "y_score"), weights)
    if pos_label != 1:
        raise InputError(f"Parameter pos_label is fixed to 1 for {target.kind} y_true. Leave it out.")
    if target.kind == INDICATOR:
        return area.averaged((target.values == 1).view(np.uint8), scores, weights, average)
    return area.averaged(_one_hot(bind_columns(target, None, scores), scores), scores, weights, average)


# Log loss, the Brier score and top-k accuracy, where the later column wins a tie


def _read_probabilities(
    y_true: Values, y_proba: Values, sample_weight: Values
) -> tuple[Target, Array, Array | None]:
    target, proba = read_scored(y_true, y_proba, "y_proba", MULTICLASS, INDICATOR)
    low, high = proba.min(), proba.max()
    if low < 0 or high > 1:
        found = f"greater than 1, up to {high}" if high > 1 else f"lower than 0, down to {low}"
        raise InputError(f"y_prob contains values {found}. Convert the scores to probabilities.")
    # The dtype sets where log loss clips, and scikit-learn keeps a narrow one only if it is NumPy's own.
    if proba.dtype.kind != "f" or not all(isinstance(dtype, np.dtype) for dtype in column_dtypes(y_proba)):
        proba = proba.astype(float, copy=False)
    return target, proba, read_weights(sample_weight, target.rows, flat=True)


def _true_columns(target: Target, proba: Array, labels: Values) -> Array:
    """Each row's true column, or the indicator matrix that stands for them."""
    if proba.ndim == 2 and not np.allclose(sums := proba.sum(axis=1), 1, np.sqrt(np.finfo(proba.dtype).eps)):
        warn(
            f"The y_prob values do not sum to one: the rows add up to between {sums.min()} and {sums.max()}."
        )
    if target.kind == INDICATOR and labels is not None:
        raise InputError("y_true is an indicator matrix, whose columns are the classes. Leave labels= out.")
    given = read_listed(labels)
    classes = target.classes if given is None else np.sort(given)
    if given is not None and not np.array_equal(classes, given):
        warn(
            f"Labels passed were {given.tolist()}, which is not their sorted order. "
            f"The columns of y_proba are read as {listed(classes.tolist())} all the same."
        )
    if len(classes) < 2:
        raise InputError(
            f"{'y_true' if labels is None else 'labels'} contains only one label ({listed(classes.tolist())}). "
            "List all the classes in labels=."
        )
    return bind_columns(target, None if labels is None else classes, proba)


def _surprise(proba: Array) -> Array:
    least = np.finfo(proba.dtype).eps
    return probabilities.log_loss.losses(np.clip(proba, least, 1 - least).astype(float, copy=False))[0]


@checked(y_proba=ARRAY | NONE, y_pred=ARRAY | TEXT)
def log_loss(
    y_true: Values,
    y_proba: Values = None,
    *,
    normalize: bool = True,
    sample_weight: Values = None,
    labels: Values = None,
    y_pred: Values = "deprecated",
) -> float:
    """The mean, or else the sum, of -log(the true class's probability), kept one epsilon inside (0, 1)."""
    if not (isinstance(y_pred, str) and y_pred == "deprecated"):
        if y_proba is not None:
            raise InputError(
                "Cannot use both `y_pred` and `y_proba`: they are two names for one thing. Keep y_proba."
            )
        warn("`y_pred` was renamed to `y_proba`, and scikit-learn 1.11 drops the old name.", FutureWarning)
        y_proba = y_pred
    target, proba, weights = _read_probabilities(y_true, y_proba, sample_weight)
    truth = _true_columns(target, proba, labels)
    if truth.ndim == 2:
        proba = proba if proba.ndim == 2 else np.column_stack([1 - proba, proba])
        return total((truth * _surprise(proba)).sum(axis=1), weights, normalize)
    given = np.where(truth, proba, 1 - proba) if proba.ndim == 1 else proba[np.arange(len(proba)), truth]
    return total(_surprise(given), weights, normalize)


@checked()
def brier_score_loss(
    y_true: Values,
    y_proba: Values,
    *,
    sample_weight: Values = None,
    pos_label: Label = None,
    labels: Values = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared gap between probabilities and outcomes, summed over classes. For two it is halved."""
    target, proba, weights = _read_probabilities(y_true, y_proba, sample_weight)
    # The losses of two classes come halved.
    halving = 2 if proba.ndim == 1 or proba.shape[1] == 2 else 1
    if proba.ndim == 1:
        if target.kind != BINARY:
            raise InputError(f"y_true is {target.kind}, so y_proba needs a column for each class.")
        if pos_label is None and target.classes.dtype == object:
            require_usual_positive(target.classes)
        if pos_label is None:
            pos_label = 1 if imply_positive(target.classes.tolist()) else target.classes[-1]
        losses = _squared_gaps(target.rows_of(pos_label), proba)
    elif (truth := _true_columns(target, proba, labels)).ndim == 1:
        losses = class_scores.brier.terms(Predictions(truth, None, proba, ScoreType.UNSTATED)).amounts
    else:
        losses = _squared_gaps(truth, proba).sum(axis=1) / halving
    score = total(losses, weights, normalize=True)
    return score if scale_by_half == "auto" else score * halving / (2 if scale_by_half else 1)


def _squared_gaps(truth: Array, proba: Array) -> Array:
    # A row loses what a negative one would if its probability were the gap.
    return probabilities.brier.losses(np.subtract(proba, truth, dtype=float))[1]


@checked()
def top_k_accuracy_score(
    y_true: Values,
    y_score: Values,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: Values = None,
    labels: Values = None,
) -> float:
    """The share, or else the number, of rows whose true class is among the k that score highest."""
    target, scores = read_scored(y_true, y_score, "y_score", MULTICLASS)
    truth = bind_columns(target, read_listed(labels), scores)
    classes = 2 if scores.ndim == 1 else scores.shape[1]
    if scores.ndim == 2 and classes == 2:
        raise InputError(
            "`y_true` is binary while y_score is 2d. Pass the greater label's column, y_score[:, 1]."
        )
    if sample_weight is not None:
        sample_weight = one_column(read_numbers(sample_weight, "sample_weight", target.rows), "sample_weight")
    if k >= classes:
        warn_undefined(
            f"'k' ({k}) greater than or equal to 'n_classes' ({classes}) makes every row a hit. Choose a smaller k."
        )
    if scores.ndim == 2:
        ahead = _classes_ahead(truth, scores)
    else:
        ahead = (scores > (0.5 if scores.min() >= 0 and scores.max() <= 1 else 0)) != truth
    return total(ahead < k, sample_weight, normalize)


def _classes_ahead(truth: Array, scores: Array) -> Array:
    columns = np.arange(scores.shape[1])

    def count(part: slice) -> Array:
        block, true = scores[part], truth[part, None]
        own = np.take_along_axis(block, true, axis=1)
        return np.count_nonzero((block > own) | ((block == own) & (columns > true)), axis=1)

    return np.concatenate(kernels.run_chunks(count, len(truth), CHUNK_ROWS // len(columns) + 1))
