"""The metrics that judge all predicted labels at once, with no positive class."""

from __future__ import annotations

import math

import numpy as np

from fourfold.arrays import Array, Values
from fourfold.compat.numbers import check_total, total
from fourfold.compat.outcomes import Indicators, LabelPairs, read_outcomes
from fourfold.compat.parameters import MULTILABEL, NONE, WeightSumError, checked, one_of, warn_undefined
from fourfold.compat.targets import INDICATOR, fix_for, read_listed
from fourfold.errors import InputError, warn
from fourfold.metrics import classes, counts


@checked(**MULTILABEL)
def accuracy_score(
    y_true: Values, y_pred: Values, *, normalize: bool = True, sample_weight: Values = None
) -> float:
    """The share, or else the number, of rows whose labels are all right."""
    wrong, weights = read_outcomes(y_true, y_pred, sample_weight).mistakes()
    return total(wrong == 0, weights, normalize)


@checked(**MULTILABEL)
def zero_one_loss(
    y_true: Values, y_pred: Values, *, normalize: bool = True, sample_weight: Values = None
) -> float:
    """The share, or else the number, of rows with any wrong label."""
    wrong, weights = read_outcomes(y_true, y_pred, sample_weight).mistakes()
    loss = total(wrong > 0, weights, normalize)
    return loss if normalize or sample_weight is None else np.float64(loss)


@checked(**MULTILABEL)
def hamming_loss(y_true: Values, y_pred: Values, *, sample_weight: Values = None) -> float:
    """The share of all labels that are wrong."""
    outcomes = read_outcomes(y_true, y_pred, sample_weight)
    wrong, weights = outcomes.mistakes()
    if not isinstance(outcomes, Indicators):
        return total(wrong, weights, normalize=True)
    if weights is None:
        return total(wrong, None) / (len(wrong) * len(outcomes.classes))
    with np.errstate(all="ignore"):
        return total(wrong, weights) / (weights.sum() * len(outcomes.classes))


def _square(y_true: Values, y_pred: Values, sample_weight: Values, labels: Values = None) -> LabelPairs:
    """The rows that a confusion matrix would count."""
    if isinstance(outcomes := read_outcomes(y_true, y_pred, sample_weight), Indicators):
        raise InputError(f"{INDICATOR} is not supported by this metric. {fix_for(INDICATOR)}")
    pairs = outcomes.among(None if labels is None else read_listed(labels))
    if len(pairs.classes) == 1:
        warn(
            "A single label was found in 'y_true' and 'y_pred', so the confusion matrix is 1x1. "
            "For a row and a column for every class, list them in labels=."
        )
    return pairs


@checked(normalize=one_of("true", "pred", "all") | NONE)
def confusion_matrix(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values = None,
    sample_weight: Values = None,
    normalize: str | None = None,
) -> Array:
    """A row for each true class and a column for each predicted one: counts, or shares of a total."""
    matrix = _square(y_true, y_pred, sample_weight, labels).matrix()
    if normalize is None:
        return matrix
    with np.errstate(all="ignore"):
        return np.nan_to_num(matrix / matrix.sum(axis={"true": 1, "pred": 0}.get(normalize), keepdims=True))


@checked()
def balanced_accuracy_score(
    y_true: Values, y_pred: Values, *, sample_weight: Values = None, adjusted: bool = False
) -> float:
    """The mean of each true class's recall. Adjusted, guessing scores 0."""
    cells = _square(y_true, y_pred, sample_weight).by_class()
    with np.errstate(all="ignore"):
        recalls = counts.recall.formula(*cells)
        if np.isnan(recalls).any():
            warn("y_pred contains classes not in y_true. They have no recall, and are left out of the mean.")
            recalls = recalls[~np.isnan(recalls)]
        mean = recalls.sum() / len(recalls)
        if not adjusted:
            return float(mean)
        if not len(recalls):
            raise WeightSumError("The weights of each class sum to zero. Check the signs in sample_weight.")
        chance = 1 / len(recalls)
        return float((mean - chance) / (1 - chance))


def _entries(pairs: LabelPairs) -> classes.MatrixCells:
    return classes.MatrixCells(pairs.truth, pairs.predicted, pairs.mass, len(pairs.classes))


def _limit(pairs: LabelPairs) -> float:
    """Only rounding takes MCC or kappa past 1, unless some mass is negative."""
    return math.inf if pairs.mass.min() < 0 else 1


@checked()
def matthews_corrcoef(y_true: Values, y_pred: Values, *, sample_weight: Values = None) -> float:
    """The correlation between truth and prediction. It is 0 if either never varies."""
    pairs = _square(y_true, y_pred, sample_weight)
    for side in (pairs.truth, pairs.predicted):
        sizes = np.bincount(side, pairs.mass)
        if not (sizes * (sizes.sum() - sizes)).sum():
            return 0.0
    check_total(pairs.mass)
    return float(classes.mcc(_entries(pairs), _limit(pairs)).value)


@checked()
def cohen_kappa_score(
    y1: Values,
    y2: Values,
    *,
    labels: Values = None,
    weights: str | None = None,
    sample_weight: Values = None,
    replace_undefined_by: float = math.nan,
) -> float:
    """Agreement beyond chance. With `weights`, a mistake costs its distance in the list of classes."""
    pairs = _square(y1, y2, sample_weight, labels)
    if not pairs.mass.sum():
        cause = "`y2` contains no labels that count: no weight is left on rows with both labels listed"
    else:
        found = classes.kappa(_entries(pairs), [None, "linear", "quadratic"].index(weights), _limit(pairs))
        # Negative masses can cancel the disagreement that chance gives, all but for rounding.
        if abs(float(found.trials)) > (1e-13 if pairs.mass.min() < 0 else 0):
            return float(found.value)
        cause = "`y1`, `y2` and `labels` have only one label in common"
    warn_undefined(f"{cause}, so kappa is undefined. It takes replace_undefined_by={replace_undefined_by}.")
    return replace_undefined_by
