"""Brings numbers of several types to one, so that no integers merge and no score crosses a threshold."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError
from fourfold.inputs.column import Column

# From here on, a float64 no longer holds every whole number.
EXACT_INTEGERS = 2**53


def short_float(epsilon: float) -> np.dtype[np.float32]:
    """For a type that NumPy lacks, such as bfloat16: a float32 that remembers how coarse its values are."""
    return np.dtype(np.float32, metadata={"epsilon": epsilon})


def _epsilon(dtype: np.dtype[np.generic]) -> float:
    return dtype.metadata["epsilon"] if dtype.metadata else float(np.finfo(dtype.str).eps)


def rounded_to(dtype: np.dtype[np.generic], number: float) -> float:
    """The nearest value that floats of this type can have."""
    if dtype.metadata and 0 < abs(number) < 1e39:
        step = math.ldexp(_epsilon(dtype), max(math.frexp(number)[1], -125) - 1)
        number = round(number / step) * step
    with np.errstate(over="ignore"):
        return cast(float, dtype.type(number))


def widened(values: Array, dtype: np.dtype[np.generic]) -> Array:
    """Floats in a type at least as fine. float32's 0.7 becomes 0.7, not 0.69999999, and so still passes 0.7.

    Only a value that is its type's nearest to a short decimal moves, and by too little to pass a neighbour.
    """
    if values.dtype.kind != "f" or (epsilon := _epsilon(values.dtype)) <= _epsilon(dtype):
        return values.astype(dtype, copy=False).view(dtype)
    exact = values.astype(np.float64)
    with np.errstate(all="ignore"):
        places = max(1, int(-math.log10(epsilon))) - 1 - np.floor(np.log10(np.abs(exact)))
        # Both are exact, unlike a negative power of ten.
        up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
        decimals = np.rint(exact * up / down) * down / up
        half_step = np.ldexp(epsilon, np.frexp(decimals)[1] - 2)
        return np.where(np.abs(decimals - exact) < half_step, decimals, exact).astype(dtype)


def common_numbers(parts: Sequence[Array]) -> list[Array] | None:
    """The arrays in one type, or None if there is none that holds them all."""
    first = parts[0].dtype
    if all(part.dtype == first and part.dtype.metadata == first.metadata for part in parts):
        return list(parts)
    dtype = np.result_type(*(part.dtype.str for part in parts))
    if dtype.kind != "f":
        return [part.astype(dtype, copy=False) for part in parts]
    large = [p for p in parts if p.dtype.kind in "iu" and p.size and _size(p) > EXACT_INTEGERS]
    if large or all(part.dtype.kind != "f" for part in parts):
        for whole in (np.int64, np.uint64):
            if all(_holds(whole, part) for part in parts):
                return [part.astype(whole, copy=False) for part in parts]
        with np.errstate(invalid="ignore"):
            if any((part.astype(dtype).astype(part.dtype) != part).any() for part in large):
                return None
    return [widened(part, dtype) for part in parts]


def _size(integers: Array) -> int:
    return max(int(integers.max()), -int(integers.min()))


def _holds(whole: type[np.integer], part: Array) -> bool:
    if not part.size or part.dtype == bool:
        return True
    fits = np.iinfo(whole).min <= part.min().item() and part.max().item() <= np.iinfo(whole).max
    return fits and (part.dtype.kind != "f" or not (part % 1).any())


def same_numbers(columns: Sequence[Column]) -> list[Column]:
    """Columns of numbers in one type."""

    def filled(column: Column) -> Column:
        gaps = np.isnan(column.values)
        absent = gaps if column.absent is None else gaps | column.absent
        return column._replace(values=np.where(gaps, 0, column.values), absent=absent)

    if any(column.values.dtype.kind in "iu" for column in columns):
        # Integers have no NaN.
        columns = [
            filled(c) if c.values.dtype.kind == "f" and c.missing() is not None else c for c in columns
        ]
    if (parts := common_numbers([column.values for column in columns])) is None:
        raise inexact_error(next(c.name for c in columns if c.values.dtype.kind in "iu"))
    return [column._replace(values=part) for column, part in zip(columns, parts, strict=True)]


def inexact_error(name: str) -> InputError:
    return InputError(
        f"{name} has integers above 2^53, which a float would round, beside numbers that no 64-bit integer "
        "holds. Make them all floats, or all integers of one type."
    )
