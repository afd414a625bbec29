"""Log loss, the Brier score and top-k accuracy, where the later column wins a tie."""

from __future__ import annotations

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label, Values
from fourfold.compat.arguments import (
    ARRAY,
    BINARY,
    INDICATOR,
    MULTICLASS,
    NONE,
    TEXT,
    Target,
    bind_columns,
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
from fourfold.kernels.threads import CHUNK_ROWS
from fourfold.metrics import class_scores, probabilities
from fourfold.metrics.means import Predictions


def _read(y_true: Values, y_proba: Values, sample_weight: Values) -> tuple[Target, Array, Array | None]:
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
    target, proba, weights = _read(y_true, y_proba, sample_weight)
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
    target, proba, weights = _read(y_true, y_proba, sample_weight)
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
