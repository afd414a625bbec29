"""The options that all the functions share, and their way to the reader."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from fourfold.arrays import Label, Values
from fourfold.errors import InputError, option, shown, warn
from fourfold.inputs.meaning import MeaningOptions, ScoreType, ScoreTypeName
from fourfold.options import Missing, Options
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.problem import Asked
from fourfold.reading.rows import read
from fourfold.summaries.classes.naming import Naming
from fourfold.wording import meaning_notes

Average: TypeAlias = Literal["macro", "micro", "weighted", "samples"]
_OF_SCIKIT_LEARN = {"pos_label": "positive", "sample_weight": "weights"}


class RowOptions(MeaningOptions, total=False):
    sample_weight: Values
    classes: Values
    weights: Values
    counts: Values
    missing: Missing


class LabelOptions(RowOptions, total=False):
    positive: Label
    pos_label: Label
    average: Average | None


class SummaryOptions(MeaningOptions, total=False):
    average: Average | None
    weights: Values
    counts: Values
    cluster: Values
    missing: Missing


class ScoreMeaning(MeaningOptions, total=False):
    score_type: ScoreTypeName | None
    y_pred: Values  # for a confidence, or for `abstain`


def only(options: Mapping[str, object], allowed: type) -> Mapping[str, Any]:
    """An argument is used or refused. `allowed` is the TypedDict of a function's keywords."""
    if options and (unknown := options.keys() - allowed.__annotations__.keys()):
        if "cluster" in unknown:
            raise InputError(
                f"{option('cluster')} changes only intervals, and this function gives none. Use evaluate(), or "
                "leave it out."
            )
        raise TypeError(f"This function got an unexpected keyword argument {min(unknown)!r}")
    return options


def rows_of(y_true: Values, y_pred: Values, y_score: Values, asked: Asked, /, **given: Any) -> Inputs:
    """Of predicted labels, or of scores, which may have their labels among the options."""
    for theirs, ours in _OF_SCIKIT_LEARN.items():
        if (value := given.pop(theirs, None)) is not None:
            if given.get(ours) is not None:
                raise InputError(f"{option(ours)} and {option(theirs)} mean the same. Give one of them.")
            given[ours] = value
    beside = given.pop("y_pred", None)
    options = Options.of_rows(given)
    if beside is not None and options.score_type != "confidence" and options.abstain is None:
        raise InputError(
            f"Beside scores, {option('y_pred')} is for {option('score_type', 'confidence')} or {option('abstain')}."
        )
    if y_pred is None and y_score is None:
        raise InputError("The predictions are None, but need to be a list, array or column of values.")
    if y_score is not None and options.positive is not None and options.score_type != "lower":
        _check_scorer_column(y_score, options.positive)
    inputs = read(y_true, [Model("", y_pred if beside is None else beside, y_score)], options, asked)
    if inputs.dropped:
        warn(inputs.notes[0])
    return inputs


def _check_scorer_column(y_score: Values, positive: Label) -> None:
    """scikit-learn's `make_scorer` passes the last class's scores unless it has `pos_label`, whatever `positive` is.

    It offers no hook and passes no classes, so they are read from the frame of its call.
    """
    frame = sys._getframe() if (scorers := sys.modules.get("sklearn.metrics._scorer")) else None
    while frame and frame.f_globals is not vars(scorers):
        frame = frame.f_back
    if frame and (call := frame.f_locals).get("y_pred") is y_score:
        classes = list(getattr(call.get("estimator"), "classes_", ()))
        if len(classes) == 2 and positive == classes[0] and call.get("pos_label") != positive:
            raise InputError(
                f"scikit-learn passed the scores of the class that is not {shown(positive)}. Give make_scorer "
                f"pos_label={positive!r} in place of {option('positive')}, or use fourfold.scorer."
            )


def is_confidence(inputs: Inputs) -> bool:
    return inputs.models[0].scores.meaning.score_type is ScoreType.CONFIDENCE


def check_background(inputs: Inputs, naming: Naming, unaveraged_metric: str | None = None) -> None:
    """`unaveraged_metric` names the one metric that is asked for, if it is no average over classes."""
    if (background := inputs.truth.meaning.background) is None:
        return
    if unaveraged_metric:
        raise InputError(
            f"{unaveraged_metric} is no average over classes, so {option('background')} does not apply. "
            f"To leave out the rows of a true label, give {option('ignore')}."
        )
    if background not in naming.background:
        warn(str(meaning_notes.absent_background(background, naming.classes)))
