"""The labels met so far, against which each batch is checked before any of it is kept."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice
from numbers import Number

from fourfold.arrays import Label
from fourfold.batches.batch import column_of, within
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.classes import check_class_count, coded, mark_positives
from fourfold.inputs.column import Column
from fourfold.inputs.labels import (
    check_types,
    in_order,
    refuse_odd_classes,
    refuse_scores,
    rows_with,
    undeclared_error,
)
from fourfold.summaries.merging import Labels

# Up to this many rows, a Python dict finds the distinct labels sooner than NumPy does.
FEW_ROWS = 256
# More classes are looked over only in the summary, since sorting them for each new one would be slow.
FEW_CLASSES = 300

Locate = Callable[[Label], str]  # says where a label is


class KnownLabels:
    def __init__(self, positive: Label, classes: list[Label] | None) -> None:
        self.positive, self.classes = positive, classes
        self.labels: dict[Label, None] = {}
        # Consecutive integers that are all known. A batch within them needs no search for new labels.
        self.integers = range(0)
        self._spellings = {str(label) for label in classes or ()}
        self.add(classes or [])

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

    def absorb(self, other: KnownLabels, rule: Callable[[list[Label], Locate], None]) -> None:
        if new := [label for label in other.labels if label not in self.labels]:
            rule(new, lambda label: f"one accumulator has the label {shown(label)}")
        self.add(new)

    def checked(
        self, truth: Column, predicted: Column | None, rule: Callable[[list[Label], Locate], None]
    ) -> list[Label]:
        """The labels that a batch would add. `rule` is `check` or a stricter one."""
        new_true = self._unknown(truth)
        new_answers = [] if predicted is None else self._unknown(predicted)
        if not (new_true or new_answers):
            return []
        check_types(truth)
        refuse_scores(truth, True, self.classes or ())
        if self.classes and new_true:
            raise undeclared_error(truth, int(rows_with(truth, new_true[0]).argmax()), self.classes)
        if predicted is not None:
            # A short batch may hold invalid answers alone. Only "1" in place of 1 shows a wrong type.
            if not self.classes or not self._spellings.isdisjoint(map(str, new_answers)):
                check_types(truth, predicted, declared=bool(self.classes))
            refuse_scores(predicted, False, self.classes or ())
        if self.classes:
            return []

        def locate(label: Label) -> str:
            column = truth if predicted is None or label in new_true else predicted
            place = column.place(int(rows_with(column, label).argmax()))
            return f"{column.name} has the label {shown(label)} at {place}"

        new = list(dict.fromkeys(new_true + new_answers))
        if len(self.labels) + len(new) <= FEW_CLASSES:
            refuse_odd_classes(in_order([*self.labels, *new]), truth)
        rule(new, locate)
        return new

    def _unknown(self, column: Column) -> list[Label]:
        values, levels = column.values, column.levels
        if levels is None and values.dtype.kind != "f" and within(values, self.integers):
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

    def check(self, new: list[Label], locate: Locate) -> None:
        """Refuse new labels that cannot stand beside the known ones."""
        earlier = next(iter(self.labels), new[0])
        if isinstance(earlier, Number) != isinstance(new[0], Number):
            raise InputError(
                f"The label types differ: {locate(new[0])}, and earlier rows have {shown(earlier)}. "
                "Text never equals a number, so convert one to the other."
            )
        check_class_count(len(self.labels) + len(new), "With these rows, the accumulator")

    def check_binary(self, new: list[Label], locate: Locate) -> None:
        self.check(new, locate)
        labels = [*self.labels, *new]
        if len(labels) > 2:
            # The positive label is never the stray one.
            *pair, stray = islice(sorted(labels, key=lambda label: label != self.positive), 3)
            stray = stray if stray in new else new[0]
            raise InputError(
                f"{locate(stray)}, a third beside {listed(in_order(pair))}, but a binary problem has two. For "
                f"more classes, pass predicted labels or a score for each class, with no {option('positive')}."
            )
        self.binary_labels(new)

    def binary_labels(self, new: Sequence[Label] = ()) -> Labels:
        """The positive and the negative label, just as one call on all the rows chooses them."""
        marks = mark_positives(column_of([*self.labels, *new]), (), self.positive, self.classes)
        return marks.positive, marks.negative
