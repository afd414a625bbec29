"""Checks scores, thresholds and numeric options."""

from __future__ import annotations

import math
from numbers import Number, Real

import numpy as np

from fourfold.arrays import Array, Values
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.precision import rounded_to


def as_numbers(column: Column) -> Array:
    """A column's values, if they are numbers that the kernels can order exactly."""
    values = column.values
    if column.levels is not None:
        is_text = np.array([not isinstance(level, Number) for level in column.levels])[values]
        if column.absent is not None:
            is_text &= ~column.absent
        if not is_text.any():
            return _as_float64(column, np.array(column.levels, object)[values])
        row = int(np.unravel_index(is_text.argmax(), is_text.shape)[0])
        found = column.levels[values.flat[is_text.argmax()]]
        raise InputError(
            f"{column.name} has {shown(found)} at {column.place(row)}, which is not a number. "
            "Convert the column to numbers."
        )
    return _as_float64(column, values) if values.itemsize > 8 else values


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
    return f"{column.name} has {shown(scores[at].item())} at {column.place(int(at[0]))}"


def why_no_probabilities(column: Column, scores: Array, score_type: ScoreType) -> str | None:
    """As `outside_unit_range`, where a stated type settles it."""
    return (
        outside_unit_range(column, scores)
        if score_type is ScoreType.UNSTATED
        else score_type.why_no_probabilities()
    )


def reaches(scores: Array, threshold: object, score_type: ScoreType) -> Array:
    """Marks the scores that are positive at a threshold in the user's units."""
    return scores >= cutoff(score_type.turned(check_number("threshold", threshold)), scores.dtype)


def not_probabilities(metric: str, where: str) -> InputError:
    return InputError(
        f"{metric} needs probabilities in [0, 1], but {where}. Convert the scores first or, if they are logits, "
        f"give {option('score_type', 'logit')}."
    )


def cutoff(threshold: object, dtype: np.dtype[np.generic]) -> float:
    """The value to compare scores of this dtype with, so that `score >= cutoff` means positive."""
    least = check_number("threshold", threshold)
    if dtype.kind == "f":
        return rounded_to(dtype, least)
    # Comparing int64 with a float would round the scores.
    return least if math.isinf(least) else math.ceil(least)


def check_number(
    name: str, value: Values, low: float = -math.inf, high: float = math.inf, *, ends: str = "[]"
) -> float:
    """An option's value, if it lies in a range. `ends` says, as brackets do, which limits are allowed."""
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(number, Real) and not isinstance(number, bool):
        plain = number if isinstance(number, int) else float(number)
        if (low < plain or (low == plain and ends[0] == "[")) and (
            plain < high or (plain == high and ends[1] == "]")
        ):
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
