"""Lists the rows that a model gets wrong, the most confident first."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, option
from fourfold.inputs.column import Column
from fourfold.measure.backends import load_all
from fourfold.measure.columns import Inputs, Model
from fourfold.measure.memory.reading import binary_answers
from fourfold.options import Options


class Mistakes(NamedTuple):
    columns: dict[str, list[Any]]  # of the rows that are listed
    total: int  # how many rows are wrong


def mistakes(kind: str, y_true: Any, model: Model, options: Options, limit: int) -> Mistakes:
    """The columns of `options.by` are copied beside each row. Without scores, rows keep their order."""
    if kind not in ("binary", "multiclass"):
        raise InputError(
            f"{option('wrong_rows')} needs one true class and one answer to a row. Leave it out."
        )
    inputs = load_all(option("wrong_rows"), y_true, [model], options)
    rows, total, answers = (_binary if kind == "binary" else _multiclass)(inputs, options, limit)
    places = [inputs.truth.place(row) for row in rows.tolist()]
    columns: dict[str, list[Any]] = {
        "file": [place.file for place in places],
        "row": [None if place.file is None else place.row for place in places],
        "true": _cells(inputs.truth, rows),
        **answers,
    }
    for name, column in inputs.by.items():
        while name in columns:
            name += "_"
        columns[name] = _cells(column, rows)
    return Mistakes(columns, total)


def _cells(column: Column, rows: Array) -> list[Any]:
    return [None if column.absent is not None and column.absent[row] else column.value(row) for row in rows]


def _most_confident(wrong: Array, confidence: Array | None, limit: int) -> Array:
    return wrong[:limit] if confidence is None else wrong[np.argsort(-confidence, kind="stable")[:limit]]


def _binary(inputs: Inputs, options: Options, limit: int) -> tuple[Array, int, dict[str, list[Any]]]:
    (found,) = binary_answers(inputs, options)
    if not found.plan.has_predictions:
        raise InputError(
            f"No row is right or wrong until these scores have a {option('threshold')}. Give one."
        )
    truth, predicted, scores = found.truth, found.predicted, found.scores
    wrong, confidence = np.flatnonzero(truth != predicted), None
    if scores is not None:
        middle = _point_of_doubt(scores, found.plan.threshold)
        confidence = (scores[wrong].astype(float) - middle) * np.where(truth[wrong], -1, 1)
    rows = _most_confident(wrong, confidence, limit)
    if (given := inputs.models[0].predicted) is not None:
        answers = {"predicted": _cells(given, rows)}
    else:
        positive, negative = found.plan.labels
        other = f"not {positive}" if negative is None else negative
        answers = {"predicted": [positive if flag else other for flag in predicted[rows]]}
    return rows, len(wrong), answers | ({} if scores is None else {"score": scores[rows].tolist()})


def _point_of_doubt(scores: Array, threshold: float | None) -> float:
    """The score that says least. Probabilities count by what they give the wrong class, whatever the threshold."""
    if scores.min() >= 0 and scores.max() <= 1:
        return 0.5
    if threshold is not None and np.isfinite(threshold):
        return threshold
    finite = scores[np.isfinite(scores)]
    return float(np.median(finite)) if len(finite) else 0.0


def _multiclass(inputs: Inputs, _: Options, limit: int) -> tuple[Array, int, dict[str, list[Any]]]:
    from fourfold.summaries.classes.answers import read_classes, top_answers

    (model,) = inputs.models
    pairs, matrix = read_classes(inputs.truth, model.predicted, model.scores, inputs.sampling, inputs.classes)
    if pairs is None:
        assert matrix is not None
        pairs, _ties = top_answers(matrix)
    wrong = np.flatnonzero(pairs.true != pairs.predicted)
    labels = [*pairs.naming.classes, *pairs.naming.invalid]
    if matrix is None:
        return (
            wrong[:limit],
            len(wrong),
            {"predicted": [labels[code] for code in pairs.predicted[wrong[:limit]]]},
        )

    def scores_of(rows: Array, codes: Array) -> Array:
        """NaN for an answer that is no class."""
        is_class = codes[rows] < len(matrix.classes)
        return np.where(is_class, matrix.scores[rows, np.where(is_class, codes[rows], 0)], np.nan)

    with np.errstate(invalid="ignore"):
        rows = _most_confident(wrong, scores_of(wrong, pairs.predicted) - scores_of(wrong, pairs.true), limit)
    answers = {
        "predicted": [labels[code] for code in pairs.predicted[rows]],
        "score": [None if np.isnan(score) else score for score in scores_of(rows, pairs.predicted).tolist()],
        "true_score": scores_of(rows, pairs.true).tolist(),
    }
    return rows, len(wrong), answers
