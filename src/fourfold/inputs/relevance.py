"""Reads the truth of a search: two labels, or grades of relevance."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, option, shown
from fourfold.inputs.binary import mark_positives, zero_one_flags
from fourfold.inputs.column import Column
from fourfold.inputs.labels import first_labels, refuse_scores


class Relevance(NamedTuple):
    flags: Array  # uint8, with 1 for relevant
    grades: Array | None  # float64; None if there are just two labels

    def take(self, rows: Array) -> Relevance:
        return Relevance(self.flags[rows], None if self.grades is None else self.grades[rows])


def read_relevance(truth: Column, positive: Label, classes: list[Label] | None = None) -> Relevance:
    if positive is None and classes is None and truth.levels is None:
        if (flags := zero_one_flags(truth)) is not None:
            return Relevance(flags, None)
        labels = set(first_labels(truth, 3))
        # Two labels such as 1 and 2 are more likely classes than grades, and need positive=.
        if len(labels) > 2 or (0 in labels and not labels <= {0, 1}):
            return _graded(truth)
    return Relevance(mark_positives(truth, (), positive, classes).flags[0], None)


def _graded(truth: Column) -> Relevance:
    refuse_scores(truth, is_truth=True)
    if truth.values.min() < 0:
        row = int((truth.values < 0).argmax())
        raise InputError(
            f"{truth.name} has the grade {shown(truth.value(row))} at {truth.place(row)}. Grades of relevance "
            f"are whole numbers from 0 up; for two labels, give {option('positive')}."
        )
    return Relevance((truth.values > 0).view(np.uint8), truth.values.astype(np.float64))
