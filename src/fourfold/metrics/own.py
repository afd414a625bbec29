"""Metrics that users define: a formula of the counts, or a mean or ratio over rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial, wraps
from inspect import getdoc, signature
from itertools import product
from numbers import Real
from typing import Any, Literal, Self, TypeVar, cast

import numpy as np

from fourfold.arrays import Array, of_group
from fourfold.errors import InputError, joined, listed, one_of, shown
from fourfold.metrics.counts import CELLS, CountMetric, as_tables, steps_like, with_form
from fourfold.metrics.means import MeanMetric, Predictions, Ratio
from fourfold.metrics.metric import HIGHER, LOWER, NEITHER, Metric

Function = TypeVar("Function", bound=Callable[..., Any])
_ANSWERS = ("y_true", "y_pred", "y_score")


def metric(
    *, better: Literal["higher", "lower"] | None, bounds: tuple[float, float] = (-math.inf, math.inf)
) -> Callable[[Function], Function]:
    """Make a function into a metric with all that a built-in one has: intervals, comparisons, slices and gates.

    The names of its parameters say what it reads. With `tp`, `fp`, `fn` and `tn` it is a formula of the counts. With
    `y_true`, `y_pred`, `y_score` and the names of columns, it gives an array for their mean, or two for the ratio of
    their sums. The function itself is returned, to be listed in `metrics=`.

    Args:
        better: Which way is better, or None for neither.
        bounds: The least and the most that it can be. Its interval stays within them.

    >>> import fourfold as ff
    >>> @metric(better="lower", bounds=(0, 10))
    ... def cost(tp, fp, fn, tn):
    ...     return (10 * fn + fp) / (tp + fp + fn + tn)
    >>> ff.evaluate([1, 1, 0, 0], [1, 0, 1, 0], metrics=[cost])["cost"].value
    2.75
    """
    directions = {"higher": HIGHER, "lower": LOWER, None: NEITHER}
    if better not in [*directions]:
        raise InputError(f"better must be {one_of([*directions])}, not {shown(better)}.")
    limits = tuple(bounds) if isinstance(bounds, tuple | list) else ()
    if len(limits) != 2 or not all(isinstance(each, Real) for each in limits) or not limits[0] < limits[1]:
        raise InputError(
            f"bounds must be the least and the most, such as (0, math.inf), not {shown(bounds)}."
        )

    def declare(function: Function) -> Function:
        given = signature(function).parameters.values()
        reads = [
            each.name for each in given if each.default is each.empty or each.name in (*CELLS, *_ANSWERS)
        ]
        kind = OwnFormula if {*reads} & {*CELLS} else OwnMean
        name, meaning = getattr(function, "__name__", "metric"), (getdoc(function) or "A metric of your own.")
        if not ({*reads} <= {*CELLS} if kind is OwnFormula else {*reads} & {*_ANSWERS}):
            raise InputError(
                f"The parameters of {name} must be among {joined([*CELLS])}, or else {joined([*_ANSWERS])} with any "
                f"columns. They are {listed(reads) or 'none'}."
            )
        if hasattr(function, "definition"):
            function = cast(Function, wraps(function)(partial(function)))
        vars(function)["definition"] = kind(function, reads).variant(
            name=name,
            meaning=meaning.partition("\n")[0],
            better=directions[better],
            bounds=tuple(map(float, limits)),
        )
        return function

    return declare


class Own(Metric):
    main = over_classes = True
    columns: Sequence[str] = ()  # of the table, which it reads beside the answers

    def __init__(self, function: Callable[..., Any], reads: Sequence[str]) -> None:
        self.function, self.reads = function, reads

    def ready(self) -> Self:
        """With what only calling the function can show."""
        return self

    def fault(self, what: str) -> InputError:
        return InputError(f"Your metric {self.name} {what}")

    def _call(self, function: Callable[..., Any], arguments: Mapping[str, Array]) -> Any:
        try:
            with np.errstate(all="ignore"):
                return function(**{name: arguments[name] for name in self.reads})
        except InputError:
            raise
        except Exception as error:
            raise self.fault(f"raised {type(error).__name__}: {error}") from error

    def _numbers(self, returned: object, shape: tuple[int, ...], wanted: str) -> Array:
        with suppress(ValueError):  # arrays of different lengths
            if (found := np.asarray(returned)).shape == shape and found.dtype.kind in "biuf":
                return found.astype(float, copy=False)
        raise self.fault(f"must return {wanted}, and returned {shown(returned)}.")

    def _check_bounds(self, values: Array, where: Callable[[int], str]) -> None:
        (low, high), slack = self.bounds, 1e-9 * np.abs(np.nan_to_num(values)) + 1e-12
        for at in np.flatnonzero((values < low - slack) | (values > high + slack))[:1]:
            raise self.fault(
                f"is {values.flat[at]:g} {where(at)}, outside its bounds of {low:g} to {high:g}. Widen them."
            )


class OwnFormula(Own, CountMetric):
    takes_arrays = True
    __reduce__ = object.__reduce__  # ours are found by name

    def formula(self, *cells: Array) -> Array:
        arrays = np.broadcast_arrays(*cells)
        function = self.function if self.takes_arrays else np.vectorize(self._of_one_table, otypes=[float])
        returned = self._call(function, dict(zip(CELLS, arrays, strict=True)))
        return self._numbers(returned, arrays[0].shape, "one number")

    def _of_one_table(self, **cells: float) -> Any:
        returned = self.function(**{name: np.float64(n) for name, n in cells.items()})
        return self._numbers(returned, (), "one number")

    def ready(self) -> Self:
        """It is tried on tables with every mix of empty, rare and common cells."""
        tables, own = np.array([*product((0, 1, 370, 1_000_000), repeat=4)][1:], float).T, self
        try:
            values = own.formula(*tables)
        except InputError:  # Python's `if` and `max` take one number at a time
            values = (own := self.variant(takes_arrays=False)).formula(*tables)

        def table(at: int) -> str:
            cells = zip(CELLS, tables[:, at], strict=True)
            return "for " + ", ".join(f"{name}={count:,.0f}" for name, count in cells)

        for at in np.flatnonzero(np.isnan(values) & tables.all(axis=0))[:1]:
            raise own.fault(f"returned NaN {table(at)}. It may be undefined only where a count is 0.")
        if not np.allclose(own.formula(*tables / 2**30), values, rtol=1e-7, atol=1e-12, equal_nan=True):
            raise own.fault(
                "changes when all four counts are multiplied alike. Divide a total by tp + fp + fn + tn, and drop any "
                "guard against 0/0, such as a tiny term in a denominator: that case is reported as undefined."
            )
        own._check_bounds(values, table)
        return with_form(own)

    def gradient(self, shares: Array) -> Array:
        """By differences, since `abs` and `max` would lose an imaginary step."""
        cells = np.moveaxis(shares, -1, 0)
        steps = 1e-5 * np.where(cells > 0, cells, np.where(cells > 0, cells, 1).min(axis=0) / 100)
        above, below = (steps_like(cells) * each for each in (steps, -np.minimum(steps, cells)))
        with np.errstate(all="ignore"):
            rise = self.formula(*(cells[:, None] + above)) - self.formula(*(cells[:, None] + below))
            return as_tables(rise / (steps + np.minimum(steps, cells)))


class OwnMean(Own, MeanMetric):
    undefined_when = "its denominator is 0"

    def __init__(self, function: Callable[..., Any], reads: Sequence[str]) -> None:
        super().__init__(function, reads)
        self.columns, self.of_scores = [name for name in reads if name not in _ANSWERS], "y_score" in reads
        self.of_model = self.of_scores or self.of_labels

    @property
    def of_labels(self) -> bool:
        return "y_pred" in self.reads

    def terms(self, rows: Predictions) -> Ratio:
        arguments = {name: _as_given(rows, name).view(_Strict) for name in self.reads}
        for array in arguments.values():
            array.flags.writeable = False
        found = self._of_rows(arguments)
        # Slices, the disk and Spark call it on a part of the rows. Those just below the highest are least like all.
        falling = np.argsort(-found[0][:1000])
        some = falling[1 : 2 + len(falling) // 10] if len(falling) > 1 else falling
        again = self._of_rows(of_group(arguments, some))
        if not np.allclose(again, of_group((*found,), some), atol=0, equal_nan=True):
            raise self.fault(
                "gives a row a value that depends on other rows. Write in a constant such as a median. To divide by a "
                "total, return a numerator and a denominator."
            )
        if not all(np.isfinite(each.sum()) for each in found):
            raise self.fault(
                "returned NaN or infinity for some row. To leave a row out, give it a denominator of 0."
            )
        if found[1:] and found[1].min() < 0:
            raise self.fault("returned a negative denominator. Each row's must be 0 or more.")
        return Ratio(*found)

    def _of_rows(self, arguments: Mapping[str, Array]) -> list[Array]:
        returned, rows = self._call(self.function, arguments), len(arguments[self.reads[0]])
        parts = returned if isinstance(returned, tuple) and len(returned) == 2 else [returned]
        wanted = "an array with a number for each row, or a tuple of two"
        return [self._numbers(each, (rows,), wanted) for each in parts]

    def checked(self, value: Array) -> Array:
        self._check_bounds(np.asarray(value), lambda _: "on these rows")
        return super().checked(value)


class _Strict(np.ndarray[Any, Any]):
    """An argument that refuses to compare text with numbers, where NumPy would say that no row matches."""

    def _checked(self, other: object) -> Array:
        own, theirs = (np.asarray(each).flat[:1].tolist() for each in (self, other))
        if own and theirs and isinstance(own[0], str) != isinstance(theirs[0], str):
            raise TypeError(
                f"it compares values such as {own[0]!r} with {theirs[0]!r}, and text never equals a number"
            )
        return np.asarray(self)

    def __eq__(self, other: object) -> Any:
        return self._checked(other) == other

    def __ne__(self, other: object) -> Any:
        return self._checked(other) != other

    def __invert__(self) -> Any:
        return self == 0  # of a label, ~1 would be -2

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function is np.isin and arguments[0] is self:
            self._checked(arguments[1])
        return super().__array_function__(function, types, arguments, keywords)


def _as_given(rows: Predictions, name: str) -> Array:
    """Labels as the user knows them, in a type whose arithmetic does not wrap around."""
    if name not in _ANSWERS:
        return rows.columns[name]
    values = np.asarray(rows[_ANSWERS.index(name)])
    if name == "y_score":
        return rows.score_type.turned(rows.score_type.probabilities(values)).astype(float, copy=False)
    if values.ndim == 2 or not rows.classes:
        return values.astype(np.int64)
    are_alike = len({*map(type, rows.classes)}) == 1 and not isinstance(rows.classes[0], tuple)
    return (np.array(rows.classes) if are_alike else np.fromiter(rows.classes, object))[values]
