"""Numbers the classes of true and predicted labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.groups import group_numbers
from fourfold.inputs.labels import (
    check_types,
    first_labels,
    in_order,
    refuse_scores,
    rows_with,
    undeclared_error,
)
from fourfold.inputs.odd_labels import are_other_codes, recoding_advice, refuse_other_codes

MOST_CLASSES = 100_000
# The first rows usually show every class, which saves a pass over the rest.
FIRST_ROWS = 1 << 12


def check_class_count(count: int, name: str, is_truth: bool = True) -> None:
    if count > MOST_CLASSES:
        fix = "" if is_truth else f" To count free text as wrong answers, list the {option('classes')}."
        raise InputError(
            f"{name} has {count:,} distinct labels, and the limit is {MOST_CLASSES:,} classes. "
            f"Check that it holds labels, and not IDs or measurements.{fix}"
        )


def _highest(values: Array) -> int:
    """The largest of some integers or booleans, where a negative one counts as huge."""
    bits = values.view(f"u{values.itemsize}")
    highest = int(max(kernels.run_chunks(lambda part: bits[part].max(), len(bits), 1 << 20)))
    return 2**64 if values.dtype.kind == "i" and highest > np.iinfo(values.dtype).max else highest


def has_many_labels(columns: Sequence[Column]) -> bool:
    """Whether the columns together hold more than two labels."""
    if any(len(first_labels(c._replace(values=c.values[:FIRST_ROWS]), 3)) > 2 for c in columns):
        return True
    if all(c.levels is None and c.values.dtype.kind != "f" and _highest(c.values) <= 1 for c in columns):
        return False
    return len({label for column in columns for label in first_labels(column, 3)}) > 2


def third_label_hint(columns: Sequence[Column], labels: list[Label]) -> str:
    """Points at the rarest of three labels, which may be a slip in a binary problem."""
    true, predicted = (in_order(list(first_labels(column, 3))) for column in columns)
    if are_other_codes(true, predicted):
        return f" But first: {recoding_advice(true, predicted)}"
    stray = min(reversed(labels), key=lambda label: sum(int(rows_with(c, label).sum()) for c in columns))
    column = next(column for column in columns if rows_with(column, stray).any())
    place = column.place(int(rows_with(column, stray).argmax()))
    where = f"{column.name} has the label {shown(stray)} at {place}"
    return f" If this is a binary problem, correct the third label: {where}."


class Coded(NamedTuple):
    """A column as indexes into its labels."""

    codes: Array  # int32 or int64
    labels: Array
    used: Array  # the indexes that some row has

    @property
    def found(self) -> list[Label]:
        return self.labels[self.used].tolist()

    def recoded(self, places: Sequence[int]) -> Array:
        """Each row's place, given one for each label found."""
        if np.array_equal(self.used, places):
            return self.codes
        table = np.zeros(len(self.labels), np.int32)
        table[self.used] = places
        return table[self.codes]


def coded(column: Column) -> Coded:
    values = column.values
    if column.levels is not None:
        labels = np.fromiter(column.levels, object, len(column.levels))
    elif values.dtype.kind in "iu" and (highest := _highest(values)) < max(FIRST_ROWS, len(values)):
        labels = np.arange(highest + 1)
    else:
        codes, labels = group_numbers(values)
        if labels.dtype.kind == "f" and (np.abs(labels) < 2**53).all() and not (labels % 1).any():
            labels = labels.astype(np.int64)
        return Coded(codes, labels, np.arange(len(labels)))
    codes = np.require(values, np.int64 if values.itemsize > 4 else np.int32, ["C", "A"])
    sizes, _ = kernels.totals(codes[: 16 * FIRST_ROWS], len(labels))
    if not sizes.all() and len(codes) > 16 * FIRST_ROWS:
        sizes, _ = kernels.totals(codes, len(labels))
    return Coded(codes, labels, np.flatnonzero(sizes))


def true_labels(truth: Column, declared: Sequence[Label] | None = None) -> Coded:
    check_types(truth)
    refuse_scores(truth, True, declared or ())
    labels = coded(truth)
    check_class_count(len(labels.used), truth.name)
    return labels


def true_codes(truth: Column, labels: Coded, classes: Sequence[Label]) -> Array:
    """Each row's index among the classes."""
    index = {label: place for place, label in enumerate(classes)}
    places = [index.get(label, -1) for label in labels.found]
    codes = labels.recoded(places)
    if min(places) < 0:
        raise undeclared_error(truth, int(codes.argmin()), classes)
    return codes


class ClassCodes(NamedTuple):
    classes: list[Label]
    invalid: list[Label]  # the answers outside declared classes
    truth: Array  # indexes into `classes`
    predicted: Array  # indexes into `classes + invalid`


def class_codes(truth: Column, predicted: Column, declared: list[Label] | None = None) -> ClassCodes:
    """Where no classes are declared, they are the labels of both columns, in order."""
    true = true_labels(truth, declared)
    check_types(truth, predicted, declared=declared is not None)
    refuse_scores(predicted, False, declared or ())
    answers = coded(predicted)
    if declared is None:
        check_class_count(len(answers.used), predicted.name, is_truth=False)
    found, given = true.found, answers.found
    refuse_other_codes(found, given, truth.rows, declared)
    classes = declared or in_order(list(dict.fromkeys([*found, *given])))
    check_class_count(len(classes), option("classes") if declared else f"{truth.name} with {predicted.name}")
    index = {label: place for place, label in enumerate(classes)}
    places = [index.setdefault(label, len(index)) for label in given]
    invalid = list(index)[len(classes) :]
    return ClassCodes(classes, invalid, true_codes(truth, true, classes), answers.recoded(places))
