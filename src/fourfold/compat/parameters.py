"""Checks and reads arguments by scikit-learn's rules: scores are finite, and weights may be negative.

Its errors and warnings are those that code written for scikit-learn still catches.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, wraps
from numbers import Integral, Real
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Values
from fourfold.errors import InputError, UndefinedMetricWarning, shown, warn
from fourfold.inputs.containers import as_table
from fourfold.inputs.numbers import as_numbers
from fourfold.kernels.loops import STREAM_ROWS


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
        rules, code = _USUAL | unusual, function.__code__
        positional = code.co_varnames[: code.co_argcount]

        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            for name, value in (*zip(positional, args, strict=False), *kwargs.items()):
                if name in rules and not rules[name].accepts(value):
                    raise InvalidParameterError(
                        f"The {name!r} parameter of {function.__name__} must be {rules[name].wanted}, "
                        f"not {shown(value)}."
                    )
            return function(*args, **kwargs)

        return call

    return decorate


def check_lengths(*lengths: int) -> None:
    if len(set(lengths)) > 1:
        raise InputError(
            f"Found input variables with inconsistent numbers of samples: {list(lengths)}. "
            "Pass one entry of each for every row."
        )


def read_numbers(values: Values, name: str) -> Array:
    """A column or a matrix, with NaN for what is absent."""
    column = as_table(values, name)
    try:
        numbers = as_numbers(column)
    except InputError as error:
        raise InvalidParameterError(str(error)) from None
    if column.absent is not None and column.absent.any():
        return np.where(column.absent, np.nan, numbers)
    return numbers


def _sum(numbers: Array) -> Any:
    with np.errstate(all="ignore"):
        return numbers.sum()


def check_finite(numbers: Array, name: str) -> None:
    if numbers.dtype.kind != "f":
        return
    # A sum is finite only if every term is, so one pass finds both NaN and infinity.
    flat = numbers.ravel("K")
    if np.isfinite(kernels.run_chunks(lambda part: _sum(flat[part]), len(flat), STREAM_ROWS)).all():
        return
    for fault, marks in (("NaN", np.isnan(numbers)), ("infinity", np.isinf(numbers))):
        if marks.any():
            raise InputError(
                f"Input contains {fault}: see {name} at position {np.argwhere(marks)[0, 0]}. "
                "Replace it, or leave that row out."
            )


def _read_finite(values: Values, name: str, rows: int) -> Array:
    numbers = read_numbers(values, name)
    check_lengths(rows, len(numbers))
    check_finite(numbers, name)
    return numbers


def column_dtypes(values: Values) -> list[Any]:
    """The dtype of an array, or of each column of a frame. A list has None."""
    return (
        list(values.dtypes)
        if hasattr(values, "columns") and hasattr(values, "dtypes")
        else [getattr(values, "dtype", None)]
    )


def is_read_as_float(values: Values) -> bool:
    """scikit-learn reads pandas' nullable numbers and boolean categories as float64, which results show."""
    return any(
        hasattr(dtype, "numpy_dtype") or (hasattr(dtype, "categories") and dtype.categories.dtype.kind == "b")
        for dtype in column_dtypes(values)
    )


def read_scores(values: Values, name: str, rows: int) -> Array:
    scores = _read_finite(values, name, rows)
    return scores.astype(float, copy=False) if is_read_as_float(values) else scores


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
    weights = _read_finite(values, "sample_weight", rows)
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
