"""Reads labels, and tells which of scikit-learn's kinds of target they are."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.compat.numbers import check_finite, is_read_as_float
from fourfold.compat.parameters import InvalidParameterError, is_sparse
from fourfold.errors import InputError, listed, shown
from fourfold.inputs.classes import coded, zero_one_flags
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_table

BINARY, MULTICLASS, INDICATOR = "binary", "multiclass", "multilabel-indicator"
CONTINUOUS, UNKNOWN = "continuous", "unknown"

_FIXES = {
    MULTICLASS: "It has more than two classes: say which is positive with pos_label=, or pick two.",
    INDICATOR: "It has a column for each label: pass one label for each row, for example with .argmax(axis=1).",
    UNKNOWN: "It holds objects other than text: convert them, for example with .astype(int).",
    "multiclass-multioutput": "It is a matrix of classes: pass one column at a time.",
}


class Target(NamedTuple):
    kind: str
    # For one label a row, each row's index among the classes. Otherwise the input, dense or sparse.
    values: Any
    # The labels that occur, rising; text as Python objects. An indicator matrix has its column numbers.
    classes: Array = np.zeros(0)

    @property
    def rows(self) -> int:
        return int(self.values.shape[0])

    def rows_of(self, label: Label) -> Array:
        """Bytes that mark the rows with a label."""
        classes = self.classes.tolist()
        if label not in classes:
            return np.zeros(self.rows, np.uint8)
        if len(classes) == 2 and label == classes[1] and self.values.dtype == np.uint8:
            return self.values
        return (self.values == classes.index(label)).view(np.uint8)


def fix_for(kind: str) -> str:
    return _FIXES.get(kind, "It holds fractions, as scores do: pass labels, for example by a threshold.")


def read_labels(values: Values, name: str) -> Column:
    """The labels, checked for gaps but not yet searched for their classes."""
    column = Column(name, values) if is_sparse(values) else as_table(values, name)
    if 0 in column.values.shape:
        raise InputError(
            f"Found empty input array: {name} has the shape {column.values.shape}. Pass some rows."
        )
    dtype, levels = getattr(values, "dtype", None), column.levels
    gaps = column.absent is not None and column.absent.any()
    all_text = levels is None or all(isinstance(level, str) for level in levels)
    if isinstance(values, list | tuple) and (gaps or not all_text):
        # NumPy turns a list that mixes text with numbers into text.
        return read_labels(np.asarray(values), name)
    if gaps:
        raise InvalidParameterError(
            f"Input {name} contains NaN or None at position {np.argwhere(np.asarray(column.absent))[0, 0]}. "
            "Fill it in, or leave that row out."
        )
    if getattr(dtype, "kind", None) == "S" or not all_text:
        raise InvalidParameterError(
            f"Unknown label type: {name} holds {listed(levels or ())}, stored as {dtype}. "
            "Convert the labels all to str or all to int."
        )
    if levels is None and isinstance(dtype, np.dtype) and dtype.kind == "O":
        return column._replace(values=column.values.astype(object), levels=())
    if levels is None and is_read_as_float(values):
        return column._replace(values=column.values.astype(float))
    return column


def classify(column: Column) -> Target:
    values = column.values
    if is_sparse(values):
        return _sparse_target(values)
    if values.dtype == object:
        return Target(UNKNOWN, values)
    if values.dtype.kind == "f":
        check_finite(values, column.name)
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int64)
        if (whole != values).any():
            return Target(CONTINUOUS + "-multioutput" * (values.ndim - 1), values)
        column = column._replace(values=whole)
    if values.ndim == 2:
        low, high = values.min(), values.max()
        if column.levels is None and ((values == low) | (values == high)).all():
            return Target(INDICATOR, values, np.arange(values.shape[1]))
        return Target("multiclass-multioutput", values)
    codes, classes = _encode(column)
    classes = classes.astype(values.dtype) if column.levels is None else classes
    return Target(BINARY if len(classes) <= 2 else MULTICLASS, codes, classes)


def _encode(column: Column) -> tuple[Array, Array]:
    # The first rows give most other labels away, which saves them a pass.
    if column.values[:64].max() <= 1 and (flags := zero_one_flags(column)) is not None:
        ones = np.count_nonzero(flags)
        if 0 < ones < len(flags):
            return flags, np.array([0, 1])
        return np.zeros_like(flags), flags[:1]
    labels = coded(column)
    found = labels.labels[labels.used]
    order = np.argsort(found)
    return labels.recoded(np.argsort(order).tolist()), found[order]


def _sparse_target(matrix: Any) -> Target:
    from scipy.sparse import csr_array

    if matrix.ndim != 2 or matrix.shape[1] == 1:
        raise InvalidParameterError(
            "Sparse input needs a column for each label. Pass one column as a dense array."
        )
    matrix = csr_array(matrix, copy=True)
    marks = matrix.data[matrix.data != 0]
    if len(marks) and ((marks != marks[0]).any() or float(marks[0]) % 1):
        return Target("multiclass-multioutput", matrix)
    return Target(INDICATOR, matrix, np.arange(matrix.shape[1]))


def read_target(values: Values, name: str, *kinds: str) -> Target:
    target = classify(read_labels(values, name))
    if target.kind not in kinds:
        raise InputError(f"{target.kind} format is not supported for {name}. {fix_for(target.kind)}")
    return target


def read_listed(labels: Values) -> Array:
    """The `labels` option, in its own order."""
    column = as_table(labels, "labels")
    if column.values.ndim != 1:
        raise InputError(f"labels has the shape {column.values.shape}. Pass a flat list.")
    if column.absent is not None and column.absent.any():
        raise InvalidParameterError("labels has a missing value. List only real labels.")
    return column.entries()


def places(labels: Array, among: Array) -> Array:
    """Each label's last place among others, or -1."""
    place = {label: number for number, label in enumerate(among.tolist())}
    return np.array([place.get(label, -1) for label in labels.tolist()], np.int64)


def check_positive(pos_label: Label, classes: Array) -> None:
    """With one class alone, any other label may be the positive one."""
    if len(classes) > 1 and pos_label not in classes.tolist():
        raise InputError(
            f"pos_label={shown(pos_label)} is not a valid label. Choose between {listed(classes.tolist())}."
        )


def has_usual_positive(classes: Array) -> bool:
    found = set(classes.tolist())
    return found <= {0, 1} or found <= {-1, 1}


def unnamed_positive(classes: Array) -> InputError:
    found = classes.tolist()
    return InputError(
        f"y_true takes value in {{{', '.join(map(shown, found))}}} and pos_label is not specified. "
        f"Say which label is positive, such as pos_label={shown(found[-1])}, or use 0 and 1."
    )


def bind_columns(target: Target, listed_classes: Array | None, scores: Array) -> Array:
    """Each row's true column in scores that have one for each class, in rising order of class."""
    classes = target.classes if listed_classes is None else listed_classes
    columns = 2 if scores.ndim == 1 else scores.shape[1]
    if len(classes) != columns:
        raise InputError(
            f"Number of classes in {'y_true' if listed_classes is None else 'labels'} ({len(classes)}) is not "
            f"the number that the scores are for ({columns}). List the class of each column in labels=."
        )
    if listed_classes is None:
        return target.values
    if not np.array_equal(np.unique(classes), classes):
        raise InputError(
            f"Parameter 'labels' must be ordered and have no repeats, but it is {listed(classes.tolist())}. "
            "Sort it, and the columns of the scores with it."
        )
    column_of = places(target.classes, classes)
    if (column_of < 0).any():
        strays = listed(target.classes[column_of < 0].tolist())
        raise InputError(
            f"y_true contains labels that are not in labels=: {strays}. Add them, with their scores."
        )
    return column_of[target.values]
