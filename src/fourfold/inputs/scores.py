"""Brings scores to the form that the metrics read: a column for each class, in which higher is more positive."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from numbers import Number
from os.path import commonprefix
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label
from fourfold.errors import InputError, UnmatchedScoresError, counted, listed, option, shown
from fourfold.inputs.classes import mark_positives, true_codes, true_labels
from fourfold.inputs.column import Column
from fourfold.inputs.labels import in_order, is_multilabel, padding_among
from fourfold.inputs.meaning import Meaning, ScoreType
from fourfold.inputs.numbers import as_numbers, integer_size, outside_unit_range, widened

# Probabilities rounded to two decimals may miss a sum of 1 by this much for each class, and in all.
ROUNDING, MOST_ROUNDING = 0.005, 0.05
# A model with no skill is this many standard errors off once in 3,000 samples, and never on a dozen rows.
SURE = 3.4


def column_names(matrix: Column) -> list[Label] | None:
    """The headers, unless they are only the positions that pandas gives to unnamed columns."""
    headers = None if matrix.headers is None else list(matrix.headers)
    return None if headers is None or headers == list(range(len(headers))) else headers


def stems(headers: Sequence[Label]) -> Iterator[list[str]]:
    """The headers with ever more cut off of the start and the end that all share."""
    texts = [str(header) for header in headers]
    backwards = [text[::-1] for text in texts]
    start, end = (len(commonprefix(each)) for each in (texts, backwards))  # noqa: RUF071 (they are no paths)
    for head in range(start + 1):
        for tail in range(end + 1):
            yield [text[head : len(text) - tail] for text in texts]


def _number(text: str) -> float | None:
    if text.lower() in ("true", "false", "yes", "no"):
        return text.lower() in ("true", "yes")
    for parse in (int, float):
        with suppress(ValueError):
            return parse(text)
    return None


def named_classes(headers: Sequence[Label], labels: Sequence[Label]) -> list[Label] | None:
    """The class that each header names, such as "cat" for "p_cat", if every label has one."""
    if set(labels) <= set(headers) and len(set(headers)) == len(headers):
        return list(headers)
    numeric = all(isinstance(label, Number) for label in labels)
    spellings: list[Callable[[str], Label]] = [_number] if numeric else [str, str.casefold]
    for spell in spellings:
        known = {label if numeric else spell(str(label)): label for label in labels}
        for texts in stems(headers) if len(known) == len(labels) else ():
            names = [known.get(spell(text), spell(text) if numeric else text) for text in texts]
            if {*labels} <= {*names} and None not in names and len(set(names)) == len(names):
                return names
    return None


def column_classes(matrix: Column, labels: Sequence[Label], declared: list[Label] | None) -> list[Label]:
    """The class of each column: by name, else by the declared order, else by number."""
    width, headers = matrix.values.shape[1], column_names(matrix)
    if declared is not None:
        if len(declared) != width:
            raise InputError(
                f"{matrix.name} has {counted(width, 'column')}, but there are {len(declared):,} classes: "
                f"{listed(declared)}. Give one column for each class."
            )
        named = None if headers is None else named_classes(headers, declared)
        if headers is not None and named is None:
            _refuse_misplaced(matrix, headers, declared)
        return named or declared
    if headers is not None:
        if named := named_classes(headers, labels):
            return named
        raise UnmatchedScoresError(
            f"The names of {matrix.name}, {listed(headers)}, do not cover the labels {listed(in_order(labels))}. "
            f"Name a column after each class, or give the columns' classes in order as {option('classes')}."
        )
    if all(isinstance(label, Number) for label in labels):
        if len(labels) == width:
            return in_order(labels)
        if set(labels) <= set(range(width)):
            return list(range(width))
    if labels and (padding := padding_among(in_order(labels))) is not None:
        raise InputError(
            f"{matrix.name} has {counted(width, 'column')}, and the labels are {listed(in_order(labels))}. If "
            f"{shown(padding)} marks rows to leave out, give {option('ignore', padding)}."
        )
    raise UnmatchedScoresError(
        f"{matrix.name} has {counted(width, 'column')} with no names, and the labels are "
        f"{listed(in_order(labels))}. Give the columns' classes in order as {option('classes')}, "
        "such as a scikit-learn model's classes_."
    )


def _refuse_misplaced(matrix: Column, headers: list[Label], classes: list[Label]) -> None:
    """Binding by position must not contradict the names that do match."""
    places = {str(label): place for place, label in enumerate(classes) if not isinstance(label, Number)}
    for texts in stems(headers):
        for place, text in enumerate(texts):
            if places.get(text, place) != place:
                raise InputError(
                    f"In {matrix.name}, {shown(headers[place])} names a class, but stands in the place of "
                    f"{shown(classes[place])}. Name every column after its class: {listed(classes)}."
                )


def in_class_order(values: Array, columns: Sequence[Label], classes: Sequence[Label]) -> Array:
    if list(columns) == list(classes):
        return values
    places = {label: place for place, label in enumerate(columns)}
    return values[:, [places[label] for label in classes]]


class ClassScores(NamedTuple):
    classes: list[Label]
    truth: Array  # indexes into `classes`
    scores: Array  # a column for each class, in that order


def class_scores(truth: Column, scores: Column, declared: list[Label] | None = None) -> ClassScores:
    if scores.values.ndim == 1:
        raise InputError(
            f"{scores.name} has one score for each row, but many classes need a column for each class. "
            f"Pass them all or, for a binary problem, use a binary metric with no {option('average')}."
        )
    values, labels = as_numbers(scores), true_labels(truth, declared)
    columns = column_classes(scores, labels.found, declared)
    classes = declared or in_order(columns)
    codes = true_codes(truth, labels, classes)
    if declared is None and column_names(scores) is None and classes[0] not in labels.found:
        _refuse_shifted(scores, values, codes)
    return ClassScores(classes, codes, in_class_order(values, columns, classes))


def _refuse_shifted(scores: Column, values: Array, labels: Array) -> None:
    """No row has the label 0, so the columns may count from 0 or from 1. Skill breaks the tie."""
    step, width = max(1, values.size >> 16), values.shape[1]
    seen, labels = np.nan_to_num(values[::step] * 1.0, posinf=0, neginf=0), labels[::step]
    gaps = np.take_along_axis(seen - seen.mean(axis=0), np.c_[labels - 1, labels], axis=1) @ [1, -1]
    if gaps.sum() > SURE * np.linalg.norm(gaps):
        raise InputError(
            f"No row has the label 0, and the {width:,} columns of {scores.name} fit the labels 1 to {width:,} "
            f"better than 0 to {width - 1:,}. Give the columns' classes in order as {option('classes')}."
        )


def row_sums(scores: Array) -> tuple[Array, Array]:
    """Each row's sum, and whether it is too far from 1."""
    sums = scores.sum(axis=1, dtype=np.float64)
    return sums, np.abs(sums - 1) > min(ROUNDING * scores.shape[1], MOST_ROUNDING) + 1e-6


def unnormalised(column: Column, scores: Array) -> str | None:
    """Says which row first fails to sum to 1, beyond what rounding explains."""
    sums, off = row_sums(scores)
    if not off[row := int(off.argmax())]:
        return None
    return f"the scores at {column.place(row).brief} of {column.name} sum to {sums[row]:.4g}, not 1"


def top_classes(scores: Array, classes: Sequence[Label]) -> tuple[Array, int]:
    """Each row's class of highest score, and how many rows have several.

    A tie goes to the label that sorts first, so the order of the columns does not matter.
    """
    top = scores.argmax(axis=1)
    best = scores == np.take_along_axis(scores, top[:, None], axis=1)
    tied = np.flatnonzero(np.count_nonzero(best, axis=1) > 1)
    order = _sorted_places(classes)
    top[tied] = order[best[tied][:, order].argmax(axis=1)]
    return top, len(tied)


def _sorted_places(classes: Sequence[Label]) -> Array:
    return in_class_order(np.arange(len(classes), dtype=np.int32)[None], classes, in_order(classes))[0]


# Scores of any type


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
            positive, negative, _, _ = mark_positives(truth, (), positive, classes)
            labels = [positive] if negative is None else in_order([positive, negative])
            # Unnamed columns are in the sorted order of the labels, as `predict_proba` gives them.
            is_sorted = classes is None and column_names(scores) is None and len(labels) == 2
            column = (labels if is_sorted else column_classes(scores, labels, classes)).index(positive)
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
    is_chance = score_type in (ScoreType.PROBABILITY, ScoreType.CONFIDENCE)
    if is_chance and (where := outside_unit_range(scores, values)):
        # As a logit, a confidence would be taken for that of the positive class.
        logs = f"for log odds, give {option('score_type', 'logit')}"
        logs = "turn logarithms into probabilities" if score_type is ScoreType.CONFIDENCE else logs
        raise InputError(f"{stated} needs scores in [0, 1], but {where}. Divide percentages by 100; {logs}.")
    if reading.is_softmax and not (finite := np.isfinite(values.max(axis=1))).all():
        raise InputError(
            f"The highest logit at {scores.place(int(finite.argmin()))} of {scores.name} is infinite, so that row "
            "has no softmax. Pass finite logits."
        )
    if score_type is ScoreType.LOWER and integer_size(values) >= 2**63:
        raise InputError(f"{stated} needs integers below 2^63 in size. Convert {scores.name} to floats.")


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
            of_others = gaps - np.log(tops + (total - terms) * np.exp(second))
            found[part] = np.where(is_top, of_top, of_others) + 0.0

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
    size, order = len(classes), _sorted_places(classes)
    planes = scores.reshape(int(np.prod(scores.shape[:axis])), size, -1)
    # NumPy's argmax is slow along any axis but the last.
    if planes.shape[2] >= 16 and planes.flags.c_contiguous and planes.dtype.char in "efd":
        return kernels.top_of_planes(np.require(planes, np.promote_types(planes.dtype, "f"), "A"), order)
    rows = np.moveaxis(planes, 1, 2).reshape(-1, size)
    rows = rows if (order[1:] > order[:-1]).all() else rows[:, order]
    # It stops at a NaN.
    top = rows.argmax(axis=1)
    return None if np.isnan(rows[np.arange(len(top)), top]).any() else order[top]
