"""Brings scores of any type to the form that the metrics read, in which higher is more positive."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label
from fourfold.errors import InputError, option
from fourfold.inputs.binary import mark_positives
from fourfold.inputs.column import Column
from fourfold.inputs.label_sets import is_multilabel
from fourfold.inputs.labels import in_order
from fourfold.inputs.meaning import Meaning, ScoreType
from fourfold.inputs.numbers import as_numbers, outside_unit_range, widened
from fourfold.inputs.score_columns import column_classes, column_names

CELLS_AT_ONCE = 1 << 16


class ScoreReading(NamedTuple):
    """What is done to every row of one model's scores, in memory or batch by batch."""

    score_type: ScoreType = ScoreType.UNSTATED
    is_softmax: bool = False
    column: int | None = None  # the positive class's, where both classes have one

    @classmethod
    def of(
        cls, truth: Column, scores: Column, has_sides: bool, positive: Label, classes: list[Label] | None
    ) -> ScoreReading:
        """`has_sides` says that one of two classes is the positive."""
        score_type, column = scores.meaning.score_type, None
        if scores.values.ndim == 1 or is_multilabel(truth):
            return AS_GIVEN if score_type is ScoreType.UNSTATED else cls(score_type)
        if has_sides and scores.values.shape[1] == 2:
            sides = mark_positives(truth, (), positive, classes)
            column = _positive_column(scores, sides.positive, sides.negative, classes)
        return cls(score_type, score_type is ScoreType.LOGIT, column)

    def of_values(self, values: Array) -> Array:
        if self.is_softmax:
            values = log_odds(values)
        if self.column is not None:
            values = values[:, self.column].copy()
        if values.dtype.kind != "f" and self.score_type in (ScoreType.LOGIT, ScoreType.LOWER):
            values = values.astype(np.float64 if self.score_type is ScoreType.LOGIT else np.int64)
        return self.score_type.turned(values)

    def of_column(self, scores: Column) -> Column:
        if self == AS_GIVEN:
            return scores
        values = as_numbers(scores)
        _check(scores, values, self)
        return scores._replace(
            values=self.of_values(values),
            levels=None,
            absent=None,
            headers=scores.headers if self.column is None else None,
            meaning=Meaning(self.score_type),
        )


AS_GIVEN = ScoreReading()


def _check(scores: Column, values: Array, reading: ScoreReading) -> None:
    score_type = reading.score_type
    stated = option("score_type", score_type.value)
    if score_type is ScoreType.CONFIDENCE and values.ndim == 2:
        raise InputError(
            f"{stated} means one score for each row, but {scores.name} has {values.shape[1]:,}. If they are "
            f"the classes' probabilities, give {option('score_type', 'probability')}."
        )
    if score_type in (ScoreType.PROBABILITY, ScoreType.CONFIDENCE) and (
        where := outside_unit_range(scores, values)
    ):
        # As a logit, a confidence would be taken for that of the positive class.
        logs = f"for log odds, give {option('score_type', 'logit')}"
        logs = "turn logarithms into probabilities" if score_type is ScoreType.CONFIDENCE else logs
        raise InputError(f"{stated} needs scores in [0, 1], but {where}. Divide percentages by 100; {logs}.")
    if reading.is_softmax and not (finite := np.isfinite(values.max(axis=1))).all():
        raise InputError(
            f"The highest logit at {scores.place(int(finite.argmin()))} of {scores.name} is infinite, so that row "
            "has no softmax. Pass finite logits."
        )
    too_large = values.dtype.kind in "iu" and max(int(values.max()), -int(values.min())) >= 2**63
    if score_type is ScoreType.LOWER and too_large:
        raise InputError(f"{stated} needs integers below 2^63 in size. Convert {scores.name} to floats.")


def _positive_column(scores: Column, positive: Label, negative: Label, classes: list[Label] | None) -> int:
    """Of two. Unnamed columns are in the sorted order of the labels, as `predict_proba` gives them."""
    labels: Sequence[Label] = [positive] if negative is None else in_order([positive, negative])
    if classes is None and column_names(scores) is None and len(labels) == 2:
        return labels.index(positive)
    return column_classes(scores, labels, classes).index(positive)


def log_odds(logits: Array) -> Array:
    """Each class's log odds against the rest, from a softmax's inputs.

    They rank a class's rows as the softmax does, and give its losses, but never round to a probability of 0 or 1.
    """
    found = np.empty(logits.shape)

    def fill(part: slice) -> None:
        with np.errstate(all="ignore"):
            gaps = logits[part] - logits[part].max(axis=1, keepdims=True).astype(np.float64)
            is_top = gaps == 0
            tops, others = is_top.sum(axis=1, keepdims=True), np.where(is_top, -np.inf, gaps)
            # Measured from the second highest, the others' sum cannot underflow.
            second = np.nan_to_num(others.max(axis=1, keepdims=True), neginf=0)
            terms = np.exp(others - second)
            total = terms.sum(axis=1, keepdims=True)
            of_top = -np.logaddexp(np.log(tops - 1), second + np.log(total))
            found[part] = (
                np.where(is_top, of_top, gaps - np.log(tops + (total - terms) * np.exp(second))) + 0.0
            )

    kernels.run_chunks(fill, len(logits), max(1, CELLS_AT_ONCE // logits.shape[1]))
    return found


def require_predictions(score_type: ScoreType, has_predictions: bool) -> None:
    if score_type is ScoreType.CONFIDENCE and not has_predictions:
        raise InputError(
            f"{option('score_type', 'confidence')} is the probability of the predicted label. Give those labels "
            f"as {option('y_pred')}."
        )


def chance_of_positive(confidence: Array, called: Array) -> Array:
    """From the confidence in each binary call. The rounding makes 1 - 0.9 the 0.1 that a bin starts at."""
    exact = widened(confidence, np.dtype(np.float64))
    return np.where(called, exact, np.round(1 - exact, 15))


def top_places(scores: Array, axis: int, classes: Sequence[Label]) -> Array | None:
    """Each element's class of highest score along an axis, without moving the scores. None if any is NaN.

    A tie goes to the label that sorts first.
    """
    size, places = len(classes), {label: place for place, label in enumerate(classes)}
    order = np.array([places[label] for label in in_order(classes)], np.int32)
    planes = scores.reshape(int(np.prod(scores.shape[:axis])), size, -1)
    # NumPy's argmax is slow along any axis but the last.
    if planes.shape[2] >= 16 and planes.flags.c_contiguous and planes.dtype.char in "efd":
        return kernels.top_of_planes(np.require(planes, np.promote_types(planes.dtype, "f"), "A"), order)
    rows = np.moveaxis(planes, 1, 2).reshape(-1, size)
    rows = rows if (order[1:] > order[:-1]).all() else rows[:, order]
    # It stops at a NaN.
    top = rows.argmax(axis=1)
    return None if np.isnan(rows[np.arange(len(top)), top]).any() else order[top]
