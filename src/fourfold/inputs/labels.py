"""Checks that hold for labels of any number of classes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Number

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column


def first_labels(column: Column, limit: int) -> dict[Label, int]:
    """Up to `limit` distinct labels, each with the first row that has it. It makes one pass for each."""
    found = {column.value(0): 0}
    unseen = column.values != column.values[0]
    while len(found) < limit and unseen[row := int(unseen.argmax())]:
        found[column.value(row)] = row
        if len(found) < limit:
            unseen &= column.values != column.values[row]
    return found


def rows_with(column: Column, label: Label) -> Array:
    if column.levels is None:
        if not isinstance(label, Number):
            return np.zeros(len(column.values), bool)
        return column.values == (int(label) if isinstance(label, bool) else label)
    return np.array([level == label for level in column.levels])[column.values]


def in_order(labels: Sequence[Label]) -> list[Label]:
    """Numbers by value, then everything else by its text."""
    return sorted(labels, key=lambda label: (0, label) if isinstance(label, Number) else (1, str(label)))


def imply_positive(labels: Iterable[Label]) -> bool:
    return (found := {*labels}) <= {0, 1} or found <= {-1, 1}


def declared_classes(classes: Values) -> list[Label] | None:
    if classes is None:
        return None
    if isinstance(classes, str):
        raise InputError(f"{option('classes')} needs a list of labels, not the text {shown(classes)}.")
    column = as_column(classes, option("classes"))
    if column.missing() is not None:
        raise InputError(f"{option('classes')} has a missing value. List only real labels.")
    declared = column.entries().tolist()
    if len(declared) < 2 or len(set(declared)) < len(declared):
        raise InputError(
            f"{option('classes')} must list two or more labels, each once, not {shown(declared)}."
        )
    return declared


def undeclared_error(truth: Column, row: int, classes: Sequence[Label]) -> InputError:
    return InputError(
        f"{truth.name} has the label {shown(truth.value(row))} at {truth.place(row)}, which is not one of "
        f"the declared classes {listed(classes)}. Correct it, or add it to {option('classes')}. To keep it out of "
        f"averages only, also name it as {option('background')}; to leave its rows out, as {option('ignore')}."
    )


def _text_rows(column: Column) -> Array | bool:
    """Which rows hold something other than a number; one boolean if all agree."""
    if column.levels is None:
        return False
    is_text = np.array([not isinstance(level, Number) for level in column.levels])
    if is_text.all():
        return True
    marks = is_text[column.values]
    return marks if marks.any() != marks.all() else bool(marks[0])


def check_types(truth: Column, predicted: Column | None = None, declared: bool = False) -> None:
    """Refuse text against numbers. Among declared classes, stray text is just an invalid answer."""
    true_text = _text_rows(truth)
    if not isinstance(true_text, bool):
        raise _types_differ(truth, 0, truth, int((true_text != true_text[0]).argmax()))
    if predicted is None:
        return
    differs = np.atleast_1d(_text_rows(predicted) != true_text)
    if differs.all() or (differs.any() and not declared):
        hint = "" if differs.all() else f" To count it as a wrong answer, list the {option('classes')}."
        raise _types_differ(truth, 0, predicted, int(differs.argmax()), hint)


def _types_differ(
    first: Column, first_row: int, second: Column, second_row: int, hint: str = ""
) -> InputError:
    return InputError(
        f"The label types differ: {first.name} has {shown(first.value(first_row))} at "
        f"{first.place(first_row)}, and {second.name} has {shown(second.value(second_row))} at "
        f"{second.place(second_row)}. Text never equals a number, so convert one to the other.{hint}"
    )


def refuse_scores(column: Column, is_truth: bool, known: Sequence[Label] = ()) -> None:
    """Refuse fractional values, other than known labels: they are scores in the wrong place."""
    values = column.values
    if values.dtype.kind != "f":
        return
    fractional = (values != np.floor(values)) | np.isinf(values)
    if fractional.any():
        fractional &= ~np.isin(values, [label for label in known if isinstance(label, int | float)])
    if fractional.any():
        row = int(fractional.argmax())
        if (
            is_truth
            and 2 * column.number_of(fractional) < column.rows
            and (values[fractional] == values[row]).all()
        ):
            raise InputError(
                f"{column.name} has {shown(column.value(row))} at {column.place(row)}, among whole numbers. If it "
                f"marks rows with no sure label, leave them out with {option('ignore', column.value(row))}."
            )
        fix = (
            "The true labels come first: check the order of the arguments or the choice of column."
            if is_truth
            else f"Evaluate them as {option('y_score')} with a {option('threshold')}, or turn them into labels."
        )
        raise InputError(
            f"{column.name} has {shown(column.value(row))} at {column.place(row)}, so it seems to hold "
            f"scores, not labels. {fix}"
        )
