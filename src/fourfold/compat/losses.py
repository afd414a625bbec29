"""Log loss, the Brier score and top-k accuracy, where the later column wins a tie."""

from __future__ import annotations

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label, Values
from fourfold.compat.numbers import (
    check_lengths,
    column_dtypes,
    one_column,
    read_numbers,
    read_scores,
    read_weights,
    total,
)
from fourfold.compat.parameters import ARRAY, NONE, TEXT, checked, warn_undefined
from fourfold.compat.targets import (
    BINARY,
    INDICATOR,
    MULTICLASS,
    Target,
    bind_columns,
    has_usual_positive,
    read_listed,
    read_target,
    unnamed_positive,
)
from fourfold.errors import InputError, listed, warn
from fourfold.inputs.meaning import ScoreType
from fourfold.kernels.threads import CHUNK_ROWS
from fourfold.metrics import class_scores, probabilities
from fourfold.metrics.means import Predictions


def _read(y_true: Values, y_proba: Values, sample_weight: Values) -> tuple[Target, Array, Array | None]:
    target = read_target(y_true, "y_true", BINARY, MULTICLASS, INDICATOR)
    proba = read_scores(y_proba, "y_proba", target.rows)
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
    if proba.ndim == 2:
        sums = proba.sum(axis=1)
        if not np.allclose(sums, 1, rtol=np.sqrt(np.finfo(proba.dtype).eps)):
            warn(
                f"The y_prob values do not sum to one: the rows add up to between {sums.min()} and {sums.max()}."
            )
    if target.kind == INDICATOR:
        if labels is not None:
            raise InputError(
                "y_true is an indicator matrix, whose columns are the classes. Leave labels= out."
            )
        return bind_columns(target, None, proba)
    classes = given = target.classes if labels is None else read_listed(labels)
    if labels is not None:
        classes = np.sort(given)
        if not np.array_equal(classes, given):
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


def _by_class(proba: Array) -> Array:
    return proba if proba.ndim == 2 else np.column_stack([1 - proba, proba])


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
    target, proba, weights = _read(y_true, y_proba, sample_weight)
    truth = _true_columns(target, proba, labels)
    if truth.ndim == 2:
        return total((truth * _surprise(_by_class(proba))).sum(axis=1), weights, normalize)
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
    target, proba, weights = _read(y_true, y_proba, sample_weight)
    columns = 2 if proba.ndim == 1 else proba.shape[1]
    if proba.ndim == 1:
        losses = _squared_gaps(_positives(target, pos_label), proba)
    elif (truth := _true_columns(target, proba, labels)).ndim == 1:
        losses = class_scores.brier.terms(Predictions(truth, None, proba, ScoreType.UNSTATED)).amounts
    else:
        losses = _squared_gaps(truth, proba).sum(axis=1) / (2 if columns == 2 else 1)
    # So far, the score is halved for two classes alone.
    score = total(losses, weights, normalize=True)
    return (
        score if scale_by_half == "auto" else score * (2 if columns == 2 else 1) / (2 if scale_by_half else 1)
    )


def _squared_gaps(truth: Array, proba: Array) -> Array:
    # A row loses what a negative one would if its probability were the gap.
    return probabilities.brier.losses(np.subtract(proba, truth, dtype=float))[1]


def _positives(target: Target, pos_label: Label) -> Array:
    if target.kind != BINARY:
        raise InputError(f"y_true is {target.kind}, so y_proba needs a column for each class.")
    if pos_label is None:
        if target.classes.dtype == object:
            raise unnamed_positive(target.classes)
        pos_label = 1 if has_usual_positive(target.classes) else target.classes[-1]
    return target.rows_of(pos_label)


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
    target = read_target(y_true, "y_true", BINARY, MULTICLASS)
    scores = read_scores(y_score, "y_score", target.rows)
    truth = bind_columns(target, None if labels is None else read_listed(labels), scores)
    classes = 2 if scores.ndim == 1 else scores.shape[1]
    if scores.ndim == 2 and classes == 2:
        raise InputError(
            "`y_true` is binary while y_score is 2d. Pass the greater label's column, y_score[:, 1]."
        )
    weights = None
    if sample_weight is not None:
        weights = one_column(read_numbers(sample_weight, "sample_weight"), "sample_weight")
        check_lengths(target.rows, len(weights))
    if k >= classes:
        warn_undefined(
            f"'k' ({k}) greater than or equal to 'n_classes' ({classes}) makes every row a hit. Choose a smaller k."
        )
    if scores.ndim == 2:
        ahead = _classes_ahead(truth, scores)
    else:
        ahead = (scores > (0.5 if scores.min() >= 0 and scores.max() <= 1 else 0)) != truth
    return total(ahead < k, weights, normalize)


def _classes_ahead(truth: Array, scores: Array) -> Array:
    columns = np.arange(scores.shape[1])

    def count(part: slice) -> Array:
        block, true = scores[part], truth[part, None]
        own = np.take_along_axis(block, true, axis=1)
        return np.count_nonzero((block > own) | ((block == own) & (columns > true)), axis=1)

    return np.concatenate(kernels.run_chunks(count, len(truth), CHUNK_ROWS // len(columns) + 1))
