"""The metrics of predicted labels: those of all classes at once, those of each, and the report that lists them."""

import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Self

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.compat.arguments import (
    BINARY,
    INDICATOR,
    MULTILABEL,
    NONE,
    ZERO_OR_ONE,
    InvalidParameterError,
    WeightSumError,
    check_positive,
    check_total,
    checked,
    fix_for,
    one_of,
    read_listed,
    total,
    warn_undefined,
)
from fourfold.compat.outcomes import Indicators, LabelPairs, Outcomes, read_outcomes
from fourfold.errors import InputError, shown, warn
from fourfold.functions.arguments import bound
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
    pairs = outcomes.among(read_listed(labels))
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


def _entries(pairs: LabelPairs) -> tuple[classes.MatrixCells, float]:
    """With a limit: only rounding takes MCC or kappa past 1, unless some mass is negative."""
    cells = classes.MatrixCells(pairs.truth, pairs.predicted, pairs.mass, len(pairs.classes))
    return cells, math.inf if pairs.mass.min() < 0 else 1


@checked()
def matthews_corrcoef(y_true: Values, y_pred: Values, *, sample_weight: Values = None) -> float:
    """The correlation between truth and prediction. It is 0 if either never varies."""
    pairs = _square(y_true, y_pred, sample_weight)
    for side in (pairs.truth, pairs.predicted):
        sizes = np.bincount(side, pairs.mass)
        if not (sizes * (sizes.sum() - sizes)).sum():
            return 0.0
    check_total(pairs.mass)
    return float(classes.mcc(*_entries(pairs)).value)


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
        cells, limit = _entries(pairs)
        found = classes.kappa(cells, [None, "linear", "quadratic"].index(weights), limit)
        # Negative masses can cancel the disagreement that chance gives, all but for rounding.
        if abs(float(found.trials)) > (1e-13 if pairs.mass.min() < 0 else 0):
            return float(found.value)
        cause = "`y1`, `y2` and `labels` have only one label in common"
    warn_undefined(f"{cause}, so kappa is undefined. It takes replace_undefined_by={replace_undefined_by}.")
    return replace_undefined_by


# Precision, recall, F-beta and Jaccard, for each class or row

ALL_THREE = ("precision", "recall", "f-score")
HEADINGS = ("precision", "recall", "f1-score", "support")


class Ratio(NamedTuple):
    name: str
    lacking: str  # what there is none of when its denominator is zero
    formula: Callable[..., Array]


PRECISION = Ratio("precision", "predicted", counts.precision.formula)
RECALL = Ratio("recall", "true", counts.recall.formula)
JACCARD = Ratio("jaccard", "true or predicted", counts.jaccard.formula)


def f_score(beta: float) -> Ratio:
    if beta == 0 or beta == math.inf:
        # These limits are precision and recall, which give their own warnings.
        return (PRECISION if beta == 0 else RECALL)._replace(name="")
    return Ratio("f-score", "true nor predicted", lambda *cells: counts.fbeta.formula(*cells, float(beta)))


class AveragedCells(NamedTuple):
    """The tables that an average runs over, and the weight of each."""

    cells: Array
    weights: Array | None
    average: str | None

    @classmethod
    def of(cls, outcomes: Outcomes, labels: Array | None, average: str | None) -> Self:
        if average != "samples":
            return cls.of_classes(outcomes.by_class(labels), average)
        return cls(
            outcomes.by_row(labels), outcomes.weights if isinstance(outcomes, Indicators) else None, average
        )

    @classmethod
    def of_classes(cls, cells: Array, average: str | None) -> Self:
        weights = _support(cells) if average == "weighted" else None
        return cls(cells.sum(axis=1, keepdims=True) if average == "micro" else cells, weights, average)

    def score(self, ratio: Ratio, zero_division: float | str, warn_for: Collection[str]) -> Any:
        """The average of the values that are not NaN, unweighted if their weights add up to zero."""
        with np.errstate(all="ignore"):
            values = ratio.formula(*self.cells)
        if (undefined := ~np.isfinite(values)).any():
            values[undefined] = 0 if zero_division == "warn" else zero_division
            if zero_division == "warn" and ratio.name in warn_for:
                units, parts = ("samples", "labels") if self.average == "samples" else ("labels", "samples")
                where = "due to" if len(values) == 1 else f"in {units} with"
                warn_undefined(
                    f"{ratio.name.capitalize()} is ill-defined and being set to 0.0 {where} no {ratio.lacking} "
                    f"{parts}. Choose the value with zero_division=."
                )
        if self.average is None:
            return values
        if not (kept := ~np.isnan(values)).any():
            return math.nan
        weights = None if self.weights is None else self.weights[kept]
        # Unlike the others, Jaccard refuses weights that cancel out.
        is_weighted = weights is not None and (weights.any() if ratio is JACCARD else weights.sum())
        return total(values[kept], weights if is_weighted else None, normalize=True)

    def all_three(self, beta: float, zero_division: float | str, warn_for: Collection[str]) -> list[Any]:
        return [self.score(ratio, zero_division, warn_for) for ratio in (PRECISION, RECALL, f_score(beta))]


def _support(cells: Array) -> Array:
    tp, _, fn, _ = cells
    return tp + fn


def _cells(outcomes: Outcomes, labels: Values, pos_label: Label, average: str | None) -> AveragedCells:
    if average != "binary":
        if pos_label not in (None, 1):
            warn(
                f"Note that pos_label (set to {shown(pos_label)}) is ignored with average={average!r}. "
                f"To score that class alone, pass labels=[{shown(pos_label)}]."
            )
        return AveragedCells.of(outcomes, read_listed(labels), average)
    if outcomes.kind != BINARY:
        samples = ", 'samples'" if outcomes.kind == INDICATOR else ""
        raise InputError(
            f"Target is {outcomes.kind} but average='binary'. "
            f"Set average= to 'macro', 'micro', 'weighted'{samples} or, for a value per class, None."
        )
    if pos_label is None:
        raise InvalidParameterError("pos_label=None is not a valid label. Name the positive class.")
    check_positive(pos_label, outcomes.classes)
    positive = np.array([pos_label], object if isinstance(pos_label, str) else None)
    return AveragedCells.of(outcomes, positive, average)


@checked(**MULTILABEL)
def precision_recall_fscore_support(
    y_true: Values,
    y_pred: Values,
    *,
    beta: float = 1.0,
    labels: Values = None,
    pos_label: Label = 1,
    average: str | None = None,
    warn_for: Collection[str] = ALL_THREE,
    sample_weight: Values = None,
    zero_division: float | str = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall, F-beta and the true rows of each class. With an average, the last is None."""
    tables = _cells(read_outcomes(y_true, y_pred, sample_weight), labels, pos_label, average)
    precision, recall, f = tables.all_three(beta, zero_division, warn_for)
    return precision, recall, f, _support(tables.cells) if average is None else None


def _score(
    ratio: Ratio,
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values = None,
    zero_division: float | str = "warn",
) -> Any:
    tables = _cells(read_outcomes(y_true, y_pred, sample_weight), labels, pos_label, average)
    return tables.score(ratio, zero_division, [ratio.name])


precision_score = checked(**MULTILABEL)(bound(_score, PRECISION, "precision_score", counts.precision.meaning))
recall_score = checked(**MULTILABEL)(bound(_score, RECALL, "recall_score", counts.recall.meaning))
f1_score = checked(**MULTILABEL)(bound(_score, f_score(1), "f1_score", counts.f1.meaning))
jaccard_score = checked(**MULTILABEL, zero_division=ZERO_OR_ONE)(
    bound(_score, JACCARD, "jaccard_score", counts.jaccard.meaning)
)


@checked(**MULTILABEL)
def fbeta_score(
    y_true: Values,
    y_pred: Values,
    *,
    beta: float,
    labels: Values = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Values = None,
    zero_division: float | str = "warn",
) -> Any:
    """Like F1, with recall counting beta times as much as precision."""
    tables = _cells(read_outcomes(y_true, y_pred, sample_weight), labels, pos_label, average)
    return tables.score(f_score(beta), zero_division, ["f-score"])


@checked(**MULTILABEL)
def multilabel_confusion_matrix(
    y_true: Values,
    y_pred: Values,
    *,
    sample_weight: Values = None,
    labels: Values = None,
    samplewise: bool = False,
) -> Array:
    """The table [[TN, FP], [FN, TP]] of each class or, samplewise, of each row."""
    outcomes = read_outcomes(y_true, y_pred, sample_weight)
    tp, fp, fn, tn = (outcomes.by_row if samplewise else outcomes.by_class)(read_listed(labels))
    return np.stack([tn, fp, fn, tp], axis=1).reshape(-1, 2, 2)


@checked(**MULTILABEL)
def classification_report(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values = None,
    target_names: Values = None,
    sample_weight: Values = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: float | str = "warn",
) -> Any:
    """Precision, recall, F1 and support for each class, with their averages: as text, or as a dict."""
    outcomes, chosen = read_outcomes(y_true, y_pred, sample_weight), read_listed(labels)
    names = _names(outcomes.classes if chosen is None else chosen, target_names, declared=labels is not None)
    support = _support(cells := outcomes.by_class(chosen))
    tables = [AveragedCells.of_classes(cells, average) for average in (None, "micro", "macro", "weighted")]
    if outcomes.kind == INDICATOR:
        tables.append(AveragedCells.of(outcomes, chosen, "samples"))
    scores = {each.average: each.all_three(1, zero_division, ALL_THREE) for each in tables}
    # Each line has a name, and then a value for each heading.
    by_class = [*zip(names, *scores.pop(None), support, strict=False)]
    summary = [(f"{average} avg", *values, support.sum()) for average, values in scores.items()]
    if outcomes.kind != INDICATOR and (chosen is None or {*chosen.tolist()} >= {*outcomes.classes.tolist()}):
        # With every row counted, the micro averages all equal the accuracy.
        summary[0] = "accuracy", None, None, scores["micro"][0 if output_dict else 2], support.sum()
    if not output_dict:
        return _as_text(by_class, summary, names, int(digits))
    return {
        name: values[2] if values[0] is None else dict(zip(HEADINGS, map(float, values), strict=True))
        for name, *values in by_class + summary
    }


def _names(labels: Array, target_names: Values, declared: bool) -> list[Label]:
    if target_names is None:
        return [str(label) for label in labels]
    if len(target_names) != len(labels):
        sizes = f"{len(labels)}, does not match size of target_names, {len(target_names)}"
        if not declared:
            raise InputError(
                f"Number of classes, {sizes}. List the class that each name stands for in labels=."
            )
        warn(f"labels size, {sizes}, so the longer list is cut short.")
    return list(target_names)


def _as_text(by_class: list[Any], summary: list[Any], names: Values, digits: int) -> str:
    """Laid out to the character as programs that parse scikit-learn's report expect."""
    if not all(isinstance(name, str) for name in names):
        raise InvalidParameterError("target_names must all be text to be printed. Convert them with str().")
    width = max(*map(len, names), len("weighted avg"), digits)

    def row(name: Label, *entries: object) -> str:
        return f"{name:>{width}} " + "".join(f" {entry:>9}" for entry in entries) + "\n"

    def block(lines: list[Any]) -> str:
        return "".join(
            row(name, *("" if value is None else f"{value:.{digits}f}" for value in values), support)
            for name, *values, support in lines
        )

    return "\n".join([row("", *HEADINGS), block(by_class), block(summary)])
