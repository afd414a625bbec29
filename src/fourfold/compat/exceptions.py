"""Errors and warnings that the `except` clauses and filters written for scikit-learn still catch."""

import sys
from functools import cache

from fourfold.errors import InputError, UndefinedMetricWarning, warn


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
