"""The labels met so far, against which each batch is checked before any of it is kept."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Number, Real

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.batches.batch import CALLS, CLASS_SCORES, LABELS, SCORES, Batch, Form
from fourfold.errors import InputError, counted, listed, option, shown
from fourfold.inputs.classes import check_class_count, coded, mark_positives
from fourfold.inputs.column import Column
from fourfold.inputs.containers import from_codes
from fourfold.inputs.labels import (
    check_types,
    in_order,
    refuse_odd_classes,
    refuse_scores,
    rows_with,
    undeclared_error,
)
from fourfold.inputs.scores import column_classes, column_names
from fourfold.summaries.merging import Labels

# Up to this many rows, a Python dict finds the distinct labels sooner than NumPy does.
FEW_ROWS = 256
# More classes are looked over only in the summary, since sorting them for each new one would be slow.
FEW_CLASSES = 300


def column_of(labels: Sequence[Label]) -> Column:
    """One row for each label."""
    return from_codes("y_true", np.arange(len(labels)), labels)


class KnownLabels:
    def __init__(self, form: Form) -> None:
        self._form, self.labels = form, dict[Label, None]()
        # Consecutive integers that are all known. A batch within them needs no search for new labels.
        self.integers = range(0)
        self._spellings = {str(label) for label in form.classes or ()}
        self._is_binary = form.holds in (SCORES, CALLS) or (
            form.holds == LABELS and form.positive is not None
        )
        # No rows: only the width and the names
        self._matrix = Column("y_score", np.empty((0, len(form.columns))), headers=form.columns)
        self.add(form.classes or [])
        if form.classes and self._is_binary:
            self.sides()
        elif form.classes and form.holds == CLASS_SCORES:
            column_classes(self._matrix, (), form.classes)

    def add(self, labels: Sequence[Label]) -> None:
        self.labels.update(dict.fromkeys(labels))
        start, stop = self.integers.start, self.integers.stop
        if not self.integers:
            start = stop = next((int(label) for label in labels if isinstance(label, int)), 0)
        while stop in self.labels:
            stop += 1
        while start - 1 in self.labels:
            start -= 1
        self.integers = range(start, stop)

    def has_integers(self, labels: Array) -> bool:
        # On a short array, argmin costs a fifth of what min does.
        return labels.item(labels.argmin()) in self.integers and labels.item(labels.argmax()) in self.integers

    def new_among(self, labels: Sequence[Label]) -> list[Label]:
        """Those that some other rows would add."""
        if new := [label for label in labels if label not in self.labels]:
            self._check(new, lambda label: f"the new rows have the label {shown(label)}")
        return new

    def new_in(self, batch: Batch) -> list[Label]:
        """Those that a batch would add."""
        (truth, predicted, _), classes = batch, self._form.classes or ()
        new_true = self._unknown(truth)
        new_answers = self._unknown(predicted) if self._form.holds == LABELS else []
        if not (new_true or new_answers):
            return []
        check_types(truth)
        refuse_scores(truth, True, classes)
        if classes and new_true:
            raise undeclared_error(truth, int(rows_with(truth, new_true[0]).argmax()), classes)
        if self._form.holds == LABELS:
            # A short batch may hold invalid answers alone. Only "1" in place of 1 shows a wrong type.
            if not classes or not self._spellings.isdisjoint(map(str, new_answers)):
                check_types(truth, predicted, declared=bool(classes))
            refuse_scores(predicted, False, classes)
        if classes:
            return []

        def locate(label: Label) -> str:
            column = truth if label in new_true else predicted
            place = column.place(int(rows_with(column, label).argmax()))
            return f"{column.name} has the label {shown(label)} at {place}"

        new = list(dict.fromkeys(new_true + new_answers))
        if len(self.labels) + len(new) <= FEW_CLASSES:
            refuse_odd_classes(in_order([*self.labels, *new]), truth)
        self._check(new, locate)
        return new

    def _unknown(self, column: Column) -> list[Label]:
        values, levels = column.values, column.levels
        if levels is None and values.dtype.kind != "f" and self.has_integers(values):
            return []
        if levels is not None and len(levels) <= len(values) and all(map(self.labels.__contains__, levels)):
            return []
        if len(values) > FEW_ROWS:
            labels = coded(column)
            # As the column spells them: `coded` turns 1.0 into 1.
            found = labels.found if levels else labels.labels[labels.used].astype(values.dtype).tolist()
        else:
            distinct = list(dict.fromkeys(values.tolist()))
            found = distinct if levels is None else [levels[code] for code in distinct]
        return [label for label in found if label not in self.labels]

    def _check(self, new: list[Label], locate: Callable[[Label], str]) -> None:
        """Refuse new labels that cannot stand beside the known ones. `locate` says where a label is."""
        earlier, count = next(iter(self.labels), new[0]), len(self.labels) + len(new)
        if isinstance(earlier, Number) != isinstance(new[0], Number):
            raise InputError(
                f"The label types differ: {locate(new[0])}, and earlier rows have {shown(earlier)}. "
                "Text never equals a number, so convert one to the other."
            )
        check_class_count(count, "With these rows, the accumulator")
        if self._is_binary and count > 2:
            # The positive label is never the stray one.
            *pair, stray = sorted([*self.labels, *new], key=lambda label: label != self._form.positive)[:3]
            raise InputError(
                f"{locate(stray if stray in new else new[0])}, a third beside {listed(in_order(pair))}, but a "
                "binary problem has two. For more classes, pass predicted labels or a score for each class, "
                f"with no {option('positive')}."
            )
        if self._is_binary:
            self.sides(new)
        elif self._form.holds == CLASS_SCORES:
            labels, width = [*self.labels, *new], len(self._form.columns)
            if count > width:
                raise InputError(
                    f"{locate(new[-1])}, which makes {count:,} classes, {listed(in_order(labels))}, but the "
                    f"scores have {counted(width, 'column')}. Correct the label, or list the {option('classes')}."
                )
            # Missing classes may yet explain any numbers but a far negative one, such as the padding label -100.
            if (
                column_names(self._matrix)
                or not isinstance(new[0], Real)
                or (min(new) < 0 and max(labels) - min(labels) >= width)
            ):
                column_classes(self._matrix, labels, None)

    def sides(self, new: Sequence[Label] = ()) -> Labels:
        """The positive and the negative label, just as one call on all the rows chooses them."""
        marks = mark_positives(column_of([*self.labels, *new]), (), self._form.positive, self._form.classes)
        return marks.positive, marks.negative
