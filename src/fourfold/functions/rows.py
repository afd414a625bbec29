"""The way of the functions' arguments to the reader."""

from __future__ import annotations

import sys
from typing import Any

from fourfold.arrays import Label, Values
from fourfold.errors import InputError, InputWarning, option, shown, warn
from fourfold.inputs.meaning import ScoreType
from fourfold.options import Options
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.problem import Asked
from fourfold.reading.rows import read

_OF_SCIKIT_LEARN = {"pos_label": "positive", "sample_weight": "weights"}


def rows_of(y_true: Values, y_pred: Values, y_score: Values, asked: Asked, /, **given: Any) -> Inputs:
    """Of predicted labels, or of scores, which may have their labels among the options."""
    for theirs, ours in _OF_SCIKIT_LEARN.items():
        if theirs in given and (value := given.pop(theirs)) is not None:
            if given.get(ours) is not None:
                raise InputError(f"{option(ours)} and {option(theirs)} mean the same. Give one of them.")
            given[ours] = value
    beside = given.pop("y_pred", None)
    options = Options.of_rows({name: value for name, value in given.items() if value is not None})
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
        warn(inputs.notes[0], InputWarning)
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


def refuse_background(inputs: Inputs, metric: str) -> None:
    if inputs.truth.meaning.background is not None:
        raise InputError(
            f"{metric} is no average over classes, so {option('background')} does not apply. "
            f"To leave out the rows of a true label, give {option('ignore')}."
        )
