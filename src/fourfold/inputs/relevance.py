"""Reads the truth of a search: two labels, or grades of relevance."""

from __future__ import annotations

from numbers import Real
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, option, shown
from fourfold.inputs.binary import mark_positives, one_label, zero_one_flags
from fourfold.inputs.column import Column
from fourfold.inputs.labels import first_labels


class Relevance(NamedTuple):
    flags: Array  # uint8, with 1 for relevant
    grades: Array | None  # float64; None if there are just two labels
    returned: Array | None = None  # marks the rows that are in the lists, unless all are
    skips_empty: bool = False  # a query with no relevant row is left out, where it would score 0
    lacks_level: bool = False  # no grade is 0, and the lowest that is relevant was not given

    def take(self, rows: Array) -> Relevance:
        grades, returned = (None if each is None else each[rows] for each in (self.grades, self.returned))
        return self._replace(flags=self.flags[rows], grades=grades, returned=returned)


def read_relevance(truth: Column, positive: Label, classes: list[Label] | None = None) -> Relevance:
    """Among grades, `positive` is the lowest that is relevant. A row with no judgement is not relevant."""
    if truth.lacking is None:
        return _of_judged_rows(truth, positive, classes)
    judged = np.flatnonzero(~truth.lacking)
    found = _of_judged_rows(truth.take(judged), positive, classes)

    def of_all_rows(values: Array) -> Array:
        spread = np.zeros(len(truth.values), values.dtype)
        spread[judged] = values
        return spread

    grades = None if found.grades is None else of_all_rows(found.grades)
    return found._replace(flags=of_all_rows(found.flags), grades=grades)


def _of_judged_rows(truth: Column, positive: Label, classes: list[Label] | None) -> Relevance:
    if classes is None and truth.levels is None:
        if positive is None and (flags := zero_one_flags(truth)) is not None:
            return Relevance(flags, None)
        labels = set(first_labels(truth, 3))
        # Of two labels, such as 1 and 2, positive= picks one. But joined judgements may list the relevant rows
        # alone, and then their grades have no 0.
        picks_one = one_label(positive) in labels and (truth.lacking is None or 0 in labels)
        if len(labels) > 2 or (not picks_one and truth.values.min() >= 0 and truth.values.max() > 1):
            return _graded(truth, one_label(positive))
    return Relevance(mark_positives(truth, (), positive, classes).flags[0], None)


def _graded(truth: Column, level: Label) -> Relevance:
    grades = truth.values.astype(np.float64)
    if (fractional := (grades != np.floor(grades)) | np.isinf(grades)).any():
        row, whole = int(fractional.argmax()), "Grades of relevance are whole numbers"
        found = f"{shown(truth.value(row))} at {truth.place(row)}"
        scale = "multiply them all by one factor, which changes no metric"
        # Grades recur, or come in steps such as half a star.
        if 2 * len(np.unique(grades)) > len(grades) and not np.array_equal(4 * grades, np.floor(4 * grades)):
            raise InputError(
                f"{truth.name} has {found}, so it seems to hold scores, which go in {option('y_score')}. "
                f"{whole}: if these are fractional grades, {scale}."
            )
        raise InputError(f"{truth.name} has the fractional grade {found}. {whole}: {scale}.")
    if grades.min() < 0:
        row = int((grades < 0).argmax())
        raise InputError(
            f"{truth.name} has the grade {shown(truth.value(row))} at {truth.place(row)}. Grades of relevance "
            "are whole numbers from 0 up. Write 0 for a row that is not relevant or, if it is padding, give "
            f"{option('ignore', truth.value(row))}."
        )
    if level is not None and not (isinstance(level, Real) and 0 < float(level) <= grades.max()):
        raise InputError(
            f"{truth.name} holds grades, so {option('positive')} is the lowest grade that is relevant. It "
            f"must be from 1 to {grades.max():g}, not {shown(level)}."
        )
    flags = (grades >= (level or 1)).view(np.uint8)
    return Relevance(flags, grades, lacks_level=level is None and bool(flags.all()))
