"""Checks scores, thresholds and numeric options, and brings numbers of several types to one without loss."""

import math
import sys
from collections.abc import Sequence
from numbers import Number, Real
from typing import Any, cast

import numpy as np

from fourfold.arrays import Array, Values
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.meaning import ScoreType

# From here on, a float64 no longer holds every whole number.
EXACT_INTEGERS = 2**53


def short_float(epsilon: float) -> np.dtype[np.float32]:
    """For a type that NumPy lacks, such as bfloat16: a float32 that remembers how coarse its values are."""
    return np.dtype(np.float32, metadata={"epsilon": epsilon})


def _epsilon(dtype: np.dtype[np.generic]) -> float:
    return dtype.metadata["epsilon"] if dtype.metadata else float(np.finfo(dtype.str).eps)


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
    large = [part for part in parts if integer_size(part) > EXACT_INTEGERS]
    if large or all(part.dtype.kind != "f" for part in parts):
        for whole in (np.int64, np.uint64):
            if all(_holds(whole, part) for part in parts):
                return [part.astype(whole, copy=False) for part in parts]
        with np.errstate(invalid="ignore"):
            if any((part.astype(dtype).astype(part.dtype) != part).any() for part in large):
                return None
    return [widened(part, dtype) for part in parts]


def integer_size(values: Array) -> int:
    """How far integers reach from 0. Other values give 0."""
    return max(int(values.max()), -int(values.min())) if values.dtype.kind in "iu" and values.size else 0


def _holds(whole: type[np.integer], part: Array) -> bool:
    if not part.size or part.dtype == bool:
        return True
    fits = np.iinfo(whole).min <= part.min().item() and part.max().item() <= np.iinfo(whole).max
    return fits and (part.dtype.kind != "f" or not (part % 1).any())


def same_numbers(columns: Sequence[Column]) -> list[Column]:
    """Columns of numbers in one type."""

    def filled(column: Column) -> Column:
        gaps = np.isnan(column.values)
        return column._replace(values=np.where(gaps, 0, column.values), absent=gaps | column.absences)

    if any(column.values.dtype.kind in "iu" for column in columns):
        # Integers have no NaN.
        columns = [column if column.missing() is None else filled(column) for column in columns]
    if (parts := common_numbers([column.values for column in columns])) is None:
        raise inexact_error(next(c.name for c in columns if c.values.dtype.kind in "iu"))
    return [column._replace(values=part) for column, part in zip(columns, parts, strict=True)]


def inexact_error(name: str) -> InputError:
    return InputError(
        f"{name} has integers above 2^53, which a float would round, beside numbers that no 64-bit integer "
        "holds. Make them all floats, or all integers of one type."
    )


def as_numbers(column: Column) -> Array:
    """A column's values, if they are numbers that the kernels can order exactly."""
    values = column.values
    if column.levels is not None:
        is_text = np.array([not isinstance(level, Number) for level in column.levels])[values]
        is_text &= ~column.absences
        if not is_text.any():
            return _as_float64(column, column.entries())
        row = int(np.unravel_index(is_text.argmax(), is_text.shape)[0])
        found = column.levels[values.flat[is_text.argmax()]]
        raise InputError(
            f"{column.name} has {shown(found)} at {column.place(row)}, which is not a number. "
            "Convert the column to numbers."
        )
    return _as_float64(column, values) if values.dtype.char == "g" else values


def _as_float64(column: Column, values: Array) -> Array:
    try:
        rounded = values.astype(np.float64)
    except (OverflowError, TypeError):
        raise InputError(f"{column.name} has numbers that no float64 holds. Convert it first.") from None
    if len(np.unique(rounded)) < len(np.unique(values)):
        raise InputError(
            f"{column.name} has values that differ only beyond the precision of float64. "
            "Convert it to int64 first or, if such values may tie, to float64."
        )
    return rounded


def sortable(scores: Array) -> Array:
    """The scores, unchanged in value, in a dtype and layout that the kernels read."""
    dtype = scores.dtype
    if dtype.char == "d" and scores.flags.c_contiguous and scores.flags.aligned:
        return scores
    if dtype.kind == "f":
        return np.require(scores, np.float32 if dtype.itemsize <= 4 else np.float64, ["C", "A"])
    return np.require(scores, np.uint64 if dtype == np.uint64 else np.int64, ["C", "A"])


def outside_unit_range(column: Column, scores: Array) -> str | None:
    """Says where scores first leave [0, 1], or gives None if they could all be probabilities."""
    if scores.min() >= 0 and scores.max() <= 1:
        return None
    at = np.unravel_index(((scores < 0) | (scores > 1)).argmax(), scores.shape)
    return f"{column.name} has {shown(scores[at].item())} at {column.place(int(at[0])).brief}"


def why_no_probabilities(column: Column, scores: Array, score_type: ScoreType) -> str | None:
    """As `outside_unit_range`, where a stated type settles it."""
    if score_type is ScoreType.UNSTATED:
        return outside_unit_range(column, scores)
    return score_type.why_no_probabilities()


def threshold_for(given: Any, outside: str | None, score_type: ScoreType) -> float | None:
    """For scores alone, given a number or a tuned threshold. `outside` says where they leave [0, 1], if they do."""
    if given is None:
        return score_type.default_threshold if outside is None else None
    return given.threshold if hasattr(given, "threshold") else check_number("threshold", given)


def reaches(scores: Array, threshold: object, score_type: ScoreType) -> Array:
    """Marks the scores that are positive at a threshold in the user's units."""
    return scores >= cutoff(score_type.turned(check_number("threshold", threshold)), scores.dtype)


def not_probabilities(metric: str, where: str) -> InputError:
    return InputError(
        f"{metric} needs probabilities in [0, 1], but {where}. Convert the scores first or, if they are logits, "
        f"give {option('score_type', 'logit')}."
    )


def cutoff(threshold: object, dtype: np.dtype[np.generic]) -> float:
    """The value to compare scores of this dtype with, so that `score >= cutoff` means positive.

    For floats it is the nearest that their type can have.
    """
    least = check_number("threshold", threshold)
    if dtype.kind != "f":
        # Comparing int64 with a float would round the scores.
        return least if math.isinf(least) else math.ceil(least)
    if dtype.metadata and 0 < abs(least) < 1e39:
        step = math.ldexp(_epsilon(dtype), max(math.frexp(least)[1], -125) - 1)
        least = round(least / step) * step
    with np.errstate(over="ignore"):
        return cast(float, dtype.type(least))


def check_number(
    name: str, value: Values, low: float = -math.inf, high: float = math.inf, *, ends: str = "[]"
) -> float:
    """An option's value, if it lies in a range. `ends` says, as brackets do, which limits are allowed."""
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(number, Real) and not isinstance(number, bool):
        plain = number if isinstance(number, int) else float(number)
        is_above = low <= plain if ends[0] == "[" else low < plain
        if is_above and (plain <= high if ends[1] == "]" else plain < high):
            return plain
    bounds = []
    if low > -math.inf:
        bounds.append(f" {'at least' if ends[0] == '[' else 'above'} {low:g}")
    if high < math.inf:
        bounds.append(f" {'at most' if ends[1] == ']' else 'below'} {high:g}")
    raise InputError(f"{option(name)} must be a number{' and'.join(bounds)}, not {shown(value)}.")


def check_whole(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, int | np.integer) and not isinstance(value, bool) and low <= value <= high:
        return int(value)
    raise InputError(f"{option(name)} must be a whole number from {low:,} to {high:,}, not {shown(value)}.")


def total_limit(whole: bool) -> float:
    # Counts are summed as float64, which holds whole numbers exactly up to 2^53.
    return 2.0**53 if whole else sys.float_info.max


def total_error(name: str, whole: bool) -> InputError:
    return InputError(
        f"The total of {name} is above {total_limit(whole):.3g}. Divide them all by a constant."
    )
