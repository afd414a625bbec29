"""Decides which of two labels is positive, and marks the rows that have it."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.errors import InputError, UnnamedPositiveError, listed, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.labels import (
    check_types,
    first_labels,
    imply_positive,
    in_order,
    refuse_scores,
    rows_with,
    undeclared_error,
)
from fourfold.inputs.odd_labels import are_other_codes, padding_among, recoding_advice
from fourfold.wording.hints import positive_example


class Sides(NamedTuple):
    positive: Any
    negative: Any  # None if no row has it
    # uint8, with 1 for positive: the truth, then each column of predictions
    flags: list[Array]
    # For each column of predictions, how often each answer outside the classes was given
    invalid: list[dict[Any, int]]


def zero_one_flags(column: Column) -> Array | None:
    """The column as bytes, if it is the usual case: integers or booleans, all 0 or 1."""
    if column.levels is not None or column.values.dtype.kind == "f":
        return None
    values = column.values
    return kernels.as_flags(values if values.flags.c_contiguous and values.flags.aligned else values.copy())


def zero_one_labels(truth: Array, has_zero: bool) -> tuple[Any, Any]:
    """The positive and the negative label. Ones alone do not show whether the negative is 0 or -1."""
    one, zero = (True, False) if truth.dtype.kind == "b" else (1, 0)
    return one, zero if has_zero else None


def mark_positives(
    truth: Column, predictions: Sequence[Column] = (), positive: Any = None, classes: list[Any] | None = None
) -> Sides:
    positive = one_label(positive)
    columns = [truth, *predictions]
    if classes is None and (positive is None or positive == 1):
        usual = [flags for column in columns if (flags := zero_one_flags(column)) is not None]
        if len(usual) == len(columns):
            # argmin stops at the first 0.
            has_zero = any(not flags[flags.view(bool).argmin()] for flags in usual)
            return Sides(*zero_one_labels(truth.values, has_zero), usual, [{} for _ in predictions])

    check_types(truth)
    for column in predictions:
        check_types(truth, column, declared=classes is not None)
    labels_found = _two_labels(columns) if classes is None else _declared_pair(truth, classes)
    positive = _choose_positive(columns, labels_found, positive)
    negative = next((label for label in labels_found if label != positive), None)
    marks = [rows_with(column, positive) for column in columns]
    invalid: list[dict[Any, int]] = [{} for _ in predictions]
    if classes is not None:
        for number, column in enumerate(predictions):
            refuse_scores(column, False, classes)
            says_positive, says_negative = marks[number + 1], rows_with(column, negative)
            strays = ~(says_positive | says_negative)
            marks[number + 1] = binary_calls(marks[0], says_positive, says_negative)
            invalid[number] = _tally(column, strays)
    return Sides(positive, negative, [mark.view(np.uint8) for mark in marks], invalid)


def binary_calls(truth: Array, says_positive: Array, says_negative: Array) -> Array:
    """Which rows count as called positive. An answer that is neither class is wrong, whichever the truth is."""
    return np.where(truth, says_positive, ~says_negative)


def one_label(positive: Any) -> Any:
    positive = positive.item() if getattr(positive, "ndim", None) == 0 else positive
    if isinstance(positive, list | set | dict | np.ndarray) or positive != positive:
        raise InputError(f"{option('positive')} must be one label, not {shown(positive)}.")
    return positive


def _tally(column: Column, rows: Array) -> dict[Any, int]:
    values, places = np.unique(column.values[rows], return_inverse=True)
    counts = np.bincount(places, None if column.repeats is None else column.repeats[rows]).astype(np.int64)
    names = column._replace(values=values).entries().tolist()
    return dict(sorted(zip(names, counts.tolist(), strict=True), key=lambda pair: (-pair[1], str(pair[0]))))


def _two_labels(columns: list[Column]) -> list[Any]:
    labels: list[Any] = []
    for column in columns:
        is_truth = column is columns[0]
        found = first_labels(column, 3)
        if not is_truth or len(found) > 2:
            refuse_scores(column, is_truth, labels)
        strays = [label for label in found if label not in labels]
        if len(labels) + len(strays) > 2:
            raise _third_label(column, is_truth, labels, found)
        labels += strays
    return in_order(labels)


def _third_label(column: Column, is_truth: bool, labels: list[Any], found: dict[Any, int]) -> InputError:
    # Blame the rarest of the three, which is the likeliest to be the mistake.
    candidates = [label for label in found if label not in labels]
    stray = min(reversed(candidates), key=lambda label: column.number_of(rows_with(column, label)))
    padding = padding_among(in_order([*found])) if is_truth else None
    stray = stray if padding is None else padding
    others = in_order([*labels, *(label for label in candidates if label != stray)])[:2]
    if padding is not None:
        fix = f"If it marks rows to leave out, give {option('ignore', padding)}."
    elif is_truth:
        fix = (
            f"Correct it or, if it marks rows to leave out, name it with {option('ignore')}. For more classes, pass "
            "predicted labels or a score for each class, with no positive class. If the one score is the "
            f"confidence in a predicted label, give {option('score_type', 'confidence')}."
        )
    elif are_other_codes(labels, found):
        fix = recoding_advice(in_order(labels), in_order(list(found)))
    elif len(labels) < 2 or (isinstance(stray, Number) and not {*labels} <= {*found}):
        fix = "Check that both columns write each class the same way."
    else:
        fix = f"To count it as a wrong answer, declare the two classes: {option('classes', others)}."
        fix += f" If it means no answer, and only answers are to be judged, give {option('abstain', stray)}."
        fix += f" If it is a class that the truth lacks, list all three as {option('classes')}."
    return InputError(
        f"{column.name} has the label {shown(stray)} at {column.place(found[stray])}, a third beside "
        f"{listed(others)}, but a binary problem has two. {fix}"
    )


def _declared_pair(truth: Column, classes: list[Any]) -> list[Any]:
    if len(classes) != 2:
        raise InputError(
            f"{option('classes')} lists {len(classes):,} labels, but one column of scores or a positive "
            f"class makes a binary problem, which has two. For more classes, give {option('y_pred')} alone, "
            "or a column of scores for each."
        )
    for label, row in first_labels(truth, 3).items():
        if label not in classes:
            raise undeclared_error(truth, row, classes)
    return classes


def _choose_positive(columns: list[Column], labels: list[Any], positive: Any) -> Any:
    has = f"{columns[0].name} has the label{'s' if len(labels) > 1 else ''} {listed(labels)}"
    if positive is None:
        if imply_positive(labels):
            return True if isinstance(labels[0], bool) else 1
        raise UnnamedPositiveError(f"{has}. Say which one is positive, {positive_example(labels)}.")
    if positive in labels:
        return labels[labels.index(positive)]
    only = labels[0]
    # A batch may hold negatives alone, but a label of another type or case is a slip.
    plausible = (
        len(labels) == 1
        and isinstance(only, Number) == isinstance(positive, Number)
        and str(only).strip().casefold() != str(positive).strip().casefold()
    )
    if not plausible:
        raise InputError(f"{option('positive', positive)} matches no label: {has}. Choose one of those.")
    return positive
