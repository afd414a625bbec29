"""Settles, or refuses, shapes and scores that have two readings.

These checks run in every call, so each reads a few rows, and all the rows only if those show its sign. They judge
the input's form: skill only breaks a tie between two readings.
"""

import math

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, on_command_line, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.containers import is_array_type
from fourfold.inputs.labels import FEW_ROWS, FEWEST_ROWS, rows_with
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import sortable
from fourfold.inputs.scores import SURE, row_sums
from fourfold.metrics.ranks import roc_auc

ROWS_SEEN, CELLS_SEEN = 32, 1 << 14
# A confidence, taken as a score, seldom reaches this AUC.
POOR_AUC = 0.7
# Narrower matrices cannot be told from labels.
LEAST_WIDTH = 8


def _spread(values: Array) -> Array:
    """A few rows, from all over."""
    size = max(4, min(ROWS_SEEN, CELLS_SEEN // values[:1].size))
    return values[:: max(1, len(values) // size)][:size]


# Rows that were read as several labels each


def refuse_odd_shapes(y_true: Values, truth: Column, predicted: Column | None, has_classes: bool) -> None:
    """`y_true` is the truth as it was given."""
    width, flatten = truth.values.shape[-1], option("flatten", True)
    if predicted is not None and _are_like_sequences(truth, predicted):
        raise InputError(
            f"The lists of {truth.name} have repeats, and are as long as those of {predicted.name}. If they are "
            f"sequences or batches, give {flatten}. If each is one row's labels, remove the repeats."
        )
    if has_classes or truth.values.ndim == 1 or truth.levels is not None or width < LEAST_WIDTH:
        return
    labels = f"If each column is a label, name the {width:,} as {option('classes')}"
    # Batches are longer than they are many, or have a size such as 32.
    is_list = isinstance(y_true, list | tuple) and is_array_type(type(y_true[0]))
    if is_list and (width >= len(y_true) or width.bit_count() == 1):
        raise InputError(
            f"{truth.name} is a list of {len(y_true):,} arrays. If they are batches, join them with "
            f"np.concatenate(). {labels}, or pass one matrix, from np.stack()."
        )
    if _is_like_mask(truth):
        raise InputError(
            f"In {truth.name}, neighbouring cells mostly agree, as in a mask. To count each cell as a row, give "
            f"{flatten}. {labels}."
        )


def _lists(column: Column) -> list[tuple[Label, ...]]:
    """Those of a few rows, or none if the column holds anything else."""
    if not (levels := column.listed_levels):
        return []
    seen = _spread(column.values).tolist()
    cells = [tuple(row) for row in seen] if column.values.ndim == 2 else [levels[row] for row in seen]
    lists = [cell for cell in cells if isinstance(cell, tuple)]
    return lists if len(lists) == len(cells) else []


def _are_like_sequences(truth: Column, predicted: Column) -> bool:
    true, answers = _lists(truth), _lists(predicted)
    is_indicator = truth.values.ndim == 1 and len({*map(len, true)}) == 1 and {*true[0]} <= {0, 1}
    if is_indicator or [*map(len, true)] != [*map(len, answers)]:
        return False
    return any(len({*labels}) < len(labels) for labels in (*true, *answers))


def _is_like_mask(truth: Column) -> bool:
    """The columns of labels agree no more for standing side by side."""
    width = truth.values.shape[1]
    if truth.headers is not None and list(truth.headers) != list(range(width)):
        return False
    seen, half = _spread(truth.values) != 0, width // 2
    near = np.count_nonzero(seen[:, 1:] != seen[:, :-1]) / (width - 1)
    far = np.count_nonzero(seen[:, half : 2 * half] != seen[:, :half])
    return bool(far >= FEW_ROWS and near < 0.45 * far / half)


def is_one_hot(truth: Column) -> bool:
    if truth.values.ndim == 1:
        # A table's column of lists
        cells = truth.levels if isinstance(truth.levels, list) and _lists(truth) else [None]
        return all(isinstance(c, tuple) and c.count(0) + 1 == len(c) > c.count(1) == 1 for c in cells)
    if truth.levels is not None or truth.unjudged is not None:
        return False
    return all((np.count_nonzero(rows, axis=1) == 1).all() for rows in (_spread(truth.values), truth.values))


def refuse_one_hot_logits(truth: Column, scores: Column) -> None:
    """Logits do not show whether they are for a softmax or for a sigmoid each."""
    stated = scores.meaning.score_type
    may_be_logits = stated is ScoreType.LOGIT or (stated is ScoreType.UNSTATED and _are_like_logits(scores))
    if may_be_logits and truth.rows >= FEW_ROWS and is_one_hot(truth):
        raise InputError(
            f"{truth.name} is one-hot. If a row always has one class, pass that class, as argmax(axis=1) gives it. "
            f"If it may have several labels, give a {option('threshold')}, or each label's probability."
        )


# A column of scores for each class


def are_exclusive(scores: Column) -> bool:
    """Whether they are probabilities that sum to 1 in each row."""
    if scores.levels is not None or scores.values.ndim == 1:
        return False
    samples = _spread(scores.values), scores.values
    return all(rows.min() >= 0 and not row_sums(rows)[1].any() for rows in samples)


def _are_like_logits(scores: Column) -> bool:
    """Percentages have the same sum in each row, and votes and ratings are whole."""
    if scores.values.dtype.kind != "f" or scores.values.ndim == 1:
        return False
    seen = _spread(scores.values)
    if (least := seen.min()) < 0 or not 1 < seen.max() < np.inf:
        return bool(least < 0)
    with np.errstate(over="ignore"):
        return bool(np.abs(seen.sum(axis=1, dtype=float) - 100).max() > 5 and (seen % 1).any())


def are_logits(scores: Column, are_ranked: bool, model: str | None) -> bool:
    """Of unstated scores, for one class to a row. A softmax changes how they rank, but not a row's top class."""
    if not (are_ranked or scores.values.shape[1] == 2) or not _are_like_logits(scores):
        return False
    # The logarithms of probabilities are their own logits.
    logs = scores.values.max() <= 0 and not row_sums(np.exp(scores.values))[1].any()
    if logs or not are_ranked:
        return True
    raise InputError(
        f"{scores.name} has a column for each class, but no probabilities. If they are a softmax's inputs, give "
        f"{_typed('logit', model)}. To rank each column as it is, give {_typed('higher', model)} or, for distances, "
        f"{_typed('lower', model)}."
    )


def _typed(score_type: str, model: str | None) -> str:
    """Of several models, only the one that is named gets the type."""
    if model is None:
        return option("score_type", score_type)
    return option("score_type", f"{model}={score_type}" if on_command_line.get() else {model: score_type})


# One score for each row


def may_be_misread(scores: Array, auc: float = 0) -> bool:
    """From a glance: whether all may lie in [0.5, 1], as a confidence does, or be ranks."""
    if auc >= POOR_AUC or (not 0.5 <= (first := scores.item(0)) <= 1 and 2 * first % 1):
        return False
    seen = scores[:: max(1, len(scores) // 8)].tolist()
    return min(seen) >= 0.5 and max(seen) <= 1 if any(2 * each % 1 for each in seen) else min(seen) >= 0


def refuse_odd_scores(
    truth: Column,
    predicted: Column | None,
    scores: Column,
    positive: Label,
    query: Column | None,
    model: str | None,
) -> None:
    """Of unstated scores, where `may_be_misread`."""
    if query is not None and truth.levels is None:
        flags = truth.values >= (positive if isinstance(positive, int | float) else 1)
    else:
        flags = rows_with(truth, 1 if positive is None else positive)
    values, returned = scores.values, slice(None) if scores.lacking is None else ~scores.lacking
    if _are_ranks(values[returned], truth.rows, None if query is None else query.values[returned]):
        is_named = any(word in scores.name.casefold() for word in ("'rank'", "'position'"))
        if is_named or runs_backwards(flags[returned], values[returned]):
            raise InputError(
                f"{scores.name} seems to hold ranks. If the lowest is the best, give {_typed('lower', model)}. If "
                f"the highest is, give {_typed('higher', model)}."
            )
    elif query is None and truth.rows >= FEWEST_ROWS:
        called = None if predicted is None else rows_with(predicted, 1 if positive is None else positive)
        if (
            _is_lone_confidence(truth, flags, values)
            if called is None
            else is_like_confidence(values, called)
        ):
            although = "many rows are negative" if called is None else "both classes are predicted"
            labels = f", and those labels as {option('y_pred')}" * (called is None)
            raise InputError(
                f"{scores.name} is never below 0.5, although {although}. If it is the confidence in the predicted "
                f"label, give {_typed('confidence', model)}{labels}. If it is the chance of the positive class, "
                f"give {_typed('probability', model)}."
            )


def _are_ranks(scores: Array, rows: int, queries: Array | None) -> bool:
    """They count from 0 or 1, and hardly any repeats within its list. A tie may have the mean of its places."""
    head = scores[: ROWS_SEEN**2]
    if not len(head) or not 2 <= head.max() <= rows or (2.0 * head % 1).any():
        return False
    lists = [0] * len(head) if queries is None else queries[: len(head)].tolist()
    return len({*zip(head.tolist(), lists, strict=True)}) >= 0.9 * len(head) and 0 <= scores.min() < 2


def _auc(flags: Array, scores: Array) -> float:
    return roc_auc.of_sweeps(kernels.sweep_rows(flags.view(np.uint8), sortable(scores), None))


def runs_backwards(flags: Array, scores: Array) -> bool:
    """Whether the marked rows score lower than chance explains, by Mann and Whitney's test."""
    marked, rows = np.count_nonzero(flags), len(flags)
    return (0.5 - _auc(flags, scores)) * math.sqrt(12 * marked * (rows - marked) / (rows + 1)) > SURE


def is_like_confidence(scores: Array, called: Array) -> bool:
    """`called` marks the rows that are predicted positive. Chances would explain that by some threshold."""
    if called.all() or not called.any() or not 0.5 <= scores.min() < scores.max() <= 1:
        return False
    return bool(scores[called].min() <= scores[~called].max())


def _is_lone_confidence(truth: Column, flags: Array, scores: Array) -> bool:
    """It runs from doubt to near certainty. An untrained model's chances may all be high too, but lie close."""
    low, high, positives = scores.min(), scores.max(), truth.number_of(flags)
    has_its_range = 0.5 <= low < high <= 1 and (high >= 0.99 or (high >= 0.9 and low < 0.7))
    has_negatives = truth.rows - positives >= max(6, positives / 4)
    return has_its_range and has_negatives and _auc(flags, scores) < POOR_AUC


def refuse_other_column(truth: Column, scores: Column, positive: Label) -> None:
    """Only the alphabet made the first of two columns the positive class's, where many people put it last."""
    if runs_backwards(rows_with(truth, positive), scores.values):
        raise InputError(
            f"In predict_proba's order, the first column of {scores.name} is that of {shown(positive)}, but the "
            f"second fits it better. Give the columns' classes in order as {option('classes')}."
        )
