"""Checks and reads arguments by scikit-learn's rules, with errors and warnings that code written for it catches.

Labels are one of its kinds of target, scores are finite, and weights may be negative.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, wraps
from inspect import signature
from numbers import Integral, Real
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, UndefinedMetricWarning, listed, shown, warn
from fourfold.inputs.classes import coded, zero_one_flags
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_table
from fourfold.inputs.labels import imply_positive
from fourfold.inputs.numbers import as_numbers


class InvalidParameterError(InputError, TypeError):
    """An argument is of the wrong type, or outside its range."""


class WeightSumError(InputError, ZeroDivisionError):
    """The weights of a mean add up to zero."""


class UnsupportedAverageError(InputError, NotImplementedError):
    """The metric has no such average."""


@cache
def _also(theirs: type[Warning]) -> type[Warning]:
    def __reduce__(warning: Warning) -> tuple[object, ...]:
        # Raised as an error in a worker, it is pickled, and no module holds this class by name.
        return UndefinedMetricWarning, warning.args

    return type(theirs.__name__, (UndefinedMetricWarning, theirs), {"__reduce__": __reduce__})


def warn_undefined(message: str) -> None:
    """If the program has itself loaded scikit-learn, the warning belongs to that library's class too."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", None)
    warn(message, UndefinedMetricWarning if theirs is None else _also(theirs))


P = ParamSpec("P")
T = TypeVar("T")


class Rule(NamedTuple):
    wanted: str
    accepts: Callable[[Any], object]

    def __or__(self, other: Rule) -> Rule:
        return Rule(
            f"{self.wanted} or {other.wanted}", lambda value: self.accepts(value) or other.accepts(value)
        )


def is_sparse(values: object) -> bool:
    # Whoever holds a sparse matrix has loaded the module already.
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(values)


def _is_array(value: object) -> bool:
    sized = hasattr(value, "__len__") or hasattr(value, "shape") or hasattr(value, "__array__")
    return sized and not np.isscalar(value) and not is_sparse(value)


def one_of(*words: str) -> Rule:
    return Rule(" or ".join(map(repr, words)), lambda value: isinstance(value, str) and value in words)


def number(wanted: str, test: Callable[[Any], object], kind: type = Real) -> Rule:
    return Rule(wanted, lambda value: isinstance(value, kind) and test(value))


NONE = Rule("None", lambda value: value is None)
ARRAY = Rule("an array-like", _is_array)
ARRAY_OR_SPARSE = ARRAY | Rule("a sparse matrix", is_sparse)
BOOLEAN = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
TEXT = Rule("text", lambda value: isinstance(value, str))
LABEL = Rule("one label", lambda value: isinstance(value, Real | str | np.bool_))
NAN = number("nan", lambda value: value != value)
ZERO_OR_ONE = one_of("warn") | number("0 or 1", lambda value: value in (0, 1))
AVERAGES = one_of("micro", "macro", "samples", "weighted") | NONE
MULTILABEL = dict.fromkeys(["y_true", "y_pred"], ARRAY_OR_SPARSE)

_USUAL = {
    **dict.fromkeys(["y_true", "y_pred", "y_score", "y_proba", "y1", "y2", "x", "y"], ARRAY),
    **dict.fromkeys(["labels", "sample_weight", "target_names"], ARRAY | NONE),
    **dict.fromkeys(["adjusted", "drop_intermediate", "normalize", "output_dict", "samplewise"], BOOLEAN),
    "average": one_of("binary") | AVERAGES,
    "beta": number("a number from 0 up", lambda value: value >= 0),
    "digits": number("a whole number from 0 up", lambda value: value >= 0, Integral),
    "k": number("a whole number from 1 up", lambda value: value >= 1, Integral),
    "max_fpr": number("a number above 0 and at most 1", lambda value: 0 < value <= 1) | NONE,
    "multi_class": one_of("raise", "ovr", "ovo"),
    "pos_label": LABEL | NONE,
    "replace_undefined_by": number("a number from -1 to 1", lambda value: -1 <= value <= 1) | NAN,
    "scale_by_half": BOOLEAN | one_of("auto"),
    "warn_for": Rule("a list, tuple or set", lambda value: isinstance(value, list | tuple | set)),
    "weights": one_of("linear", "quadratic") | NONE,
    "zero_division": ZERO_OR_ONE | NAN,
}


def checked(**unusual: Rule) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Hold each argument to the usual rule for its name, or to the one given here."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        rules, names = _USUAL | unusual, [*signature(function).parameters]

        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            for name, value in (*zip(names, args, strict=False), *kwargs.items()):
                if name in rules and not rules[name].accepts(value):
                    raise InvalidParameterError(
                        f"The {name!r} parameter of {function.__name__} must be {rules[name].wanted}, "
                        f"not {shown(value)}."
                    )
            return function(*args, **kwargs)

        return call

    return decorate


# Labels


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


def read_scored(y_true: Values, y_score: Values, name: str, *kinds: str) -> tuple[Target, Array]:
    """The truth, which is binary or of one of these kinds, and the scores that have this name."""
    target = classify(read_labels(y_true, "y_true"))
    if target.kind not in (BINARY, *kinds):
        raise InputError(f"{target.kind} format is not supported for y_true. {fix_for(target.kind)}")
    scores = check_finite(read_numbers(y_score, name, target.rows), name)
    return target, scores.astype(float, copy=False) if is_read_as_float(y_score) else scores


def read_listed(labels: Values) -> Array | None:
    """The `labels` option, in its own order."""
    if labels is None:
        return None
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


def require_usual_positive(classes: Array) -> None:
    if not imply_positive(found := classes.tolist()):
        raise InputError(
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


# Scores and weights


def check_lengths(*lengths: int) -> None:
    if len(set(lengths)) > 1:
        raise InputError(
            f"Found input variables with inconsistent numbers of samples: {list(lengths)}. "
            "Pass one entry of each for every row."
        )


def read_numbers(values: Values, name: str, rows: int | None = None) -> Array:
    """A column or a matrix, with NaN for what is absent."""
    column = as_table(values, name)
    try:
        numbers = as_numbers(column)
    except InputError as error:
        raise InvalidParameterError(str(error)) from None
    check_lengths(rows or len(numbers), len(numbers))
    return np.where(gaps, np.nan, numbers) if (gaps := column.absences).any() else numbers


def check_finite(numbers: Array, name: str) -> Array:
    flat = numbers.ravel("K")

    def is_finite(part: slice) -> bool:
        return bool(np.isfinite(flat[part]).all())

    if numbers.dtype.kind == "f" and not all(kernels.run_chunks(is_finite, len(flat))):
        at = tuple(np.argwhere(~np.isfinite(numbers))[0])
        raise InputError(
            f"Input contains {'NaN' if np.isnan(numbers[at]) else 'infinity'}: see {name} at position {at[0]}. "
            "Replace it, or leave that row out."
        )
    return numbers


def column_dtypes(values: Values) -> list[Any]:
    """The dtype of an array, or of each column of a frame. A list has None."""
    if hasattr(values, "columns") and hasattr(values, "dtypes"):
        return list(values.dtypes)
    return [getattr(values, "dtype", None)]


def is_read_as_float(values: Values) -> bool:
    """scikit-learn reads pandas' nullable numbers and boolean categories as float64, which results show."""
    return any(
        hasattr(dtype, "numpy_dtype") or (hasattr(dtype, "categories") and dtype.categories.dtype.kind == "b")
        for dtype in column_dtypes(values)
    )


def one_column(numbers: Array, name: str) -> Array:
    if numbers.ndim != 1:
        raise InputError(
            f"y should be a 1d array, but {name} has the shape {numbers.shape}. "
            f"For two classes, pass the positive class's column, such as {name}[:, 1]."
        )
    return numbers


def read_weights(values: Values, rows: int, *, flat: bool = False) -> Array | None:
    """The weights as int64 if they are of a whole type, and otherwise as float64.

    The metrics of ranking take a matrix of one column too; the others ask for `flat` weights.
    """
    if values is None:
        return None
    weights = check_finite(read_numbers(values, "sample_weight", rows), "sample_weight")
    if weights.ndim != 1 or (flat and np.ndim(values) != 1):
        raise InputError("Sample weights must be 1D. Give each row one weight, for example with .ravel().")
    if not weights.any():
        raise WeightSumError("Sample weights must contain at least one that is not zero. All of these are.")
    return np.require(weights, np.float64 if weights.dtype.kind == "f" else np.int64, ["C", "A"])


def check_total(weights: Array) -> float:
    if not (whole := float(weights.sum())):
        raise WeightSumError("Weights sum to zero, so there is no mean. Check the signs in sample_weight.")
    return whole


def total(values: Array, weights: Array | None, normalize: bool = False) -> float:
    """The weighted sum of one value for each row or, normalized, their weighted mean."""
    amount = float((values if weights is None else values * weights).sum(dtype=np.float64))
    if not normalize:
        return amount
    return amount / (len(values) if weights is None else check_total(weights))
