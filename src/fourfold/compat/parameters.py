"""Checks each argument by its name, with errors and warnings that code written for scikit-learn still catches."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, wraps
from numbers import Integral, Real
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from fourfold.errors import InputError, UndefinedMetricWarning, shown, warn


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
