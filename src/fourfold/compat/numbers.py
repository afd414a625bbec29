"""Reads scores and weights by scikit-learn's rules: scores are finite, and weights may be negative."""

from __future__ import annotations

from typing import Any

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Values
from fourfold.compat.parameters import InvalidParameterError, WeightSumError
from fourfold.errors import InputError
from fourfold.inputs.containers import as_table
from fourfold.inputs.numbers import as_numbers
from fourfold.kernels.loops import STREAM_ROWS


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
    if hasattr(values, "columns") and hasattr(values, "dtypes"):
        return list(values.dtypes)
    return [getattr(values, "dtype", None)]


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
