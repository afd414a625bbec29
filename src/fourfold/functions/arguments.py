"""The keywords that the functions share, each declared and explained once, and their way to the reader."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import cache, partial, wraps
from inspect import Parameter, Signature, signature
from textwrap import dedent
from typing import Any, Concatenate, Literal, ParamSpec, TypeAlias, TypedDict, TypeVar

from fourfold.arrays import Label, Values
from fourfold.errors import InputError, InputWarning, option, shown, warn
from fourfold.inputs.meaning import ScoreTypeName
from fourfold.metrics.metric import Metric
from fourfold.options import Entities, Interval, MetricChoice, Missing, Options, ScoreTypes
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.problem import Asked
from fourfold.reading.reader import read

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
First = TypeVar("First")
SomeMetric = TypeVar("SomeMetric", bound=Metric)
Average: TypeAlias = Literal["macro", "micro", "weighted", "samples"]


class _Rows(TypedDict, total=False):
    weights: Values
    counts: Values
    missing: Missing
    ignore: Values


class _Meant(_Rows, total=False):
    abstain: Values
    background: Label
    flatten: bool
    class_axis: int | None
    fold_case: bool


class _Scored(TypedDict, total=False):
    score_type: ScoreTypeName | None
    y_pred: Values  # for a confidence, or for `abstain`


class _Positive(TypedDict, total=False):
    positive: Label
    pos_label: Label


class RowOptions(_Meant, total=False):
    classes: Values
    sample_weight: Values


class LabelOptions(_Positive, RowOptions, total=False):
    average: Average | None


class ScoreRowOptions(RowOptions, _Scored, total=False):
    pass


class BinaryScoreOptions(_Positive, ScoreRowOptions, total=False):
    pass


class ScoreOptions(LabelOptions, _Scored, total=False):
    pass


class SearchOptions(_Meant, total=False):
    """What every call that reports on rows takes."""

    outcome: Values
    query: Values
    positive: Label | None
    classes: Values
    threshold: Any
    score_type: ScoreTypes
    cluster: Values
    strata: Values
    average: str | None
    level: float
    data: Any
    join: Any
    on: str | Sequence[str] | None
    encoding: str | None
    memory_limit: str | int | None


class UnslicedOptions(SearchOptions, total=False):
    judge: Values
    entities: Entities
    skip_empty_queries: bool
    fold: Values
    run: Values
    metrics: MetricChoice
    beta: float | None
    k: int | None
    weight_by: str | None
    max_fpr: float | None
    prevalence: float | None
    interval: Interval | None
    replicates: int
    seed: int


class ReportOptions(UnslicedOptions, total=False):
    by: Values
    by_each: Values


class SummaryOptions(_Meant, total=False):
    cluster: Values
    strata: Values
    average: Average | None


class RankingOptions(SummaryOptions, _Scored, total=False):
    pass


class QueryOptions(_Positive, _Rows, total=False):
    skip_empty_queries: bool
    score_type: ScoreTypeName | None
    sample_weight: Values


MEANINGS = {
    "y_true": "The true labels.",
    "y_pred": "The predicted labels.",
    "y_score": "Scores, higher for more positive; for many classes, a column for each.",
    "query": "The search query or user that each row was ranked for.",
    "skip_empty_queries": "Leave out the queries with no relevant row. By default they score 0.",
    "k": "How many of the top places count.",
    "beta": "How many times as much recall counts as precision.",
    "prevalence": "The share of positives where the model will be used.",
    "max_fpr": "The false positive rate up to which the area is taken.",
    "standardized": "Rescale the area so that chance gives 0.5 and a perfect model 1.",
    "recall": "The least recall that a threshold must reach.",
    "specificity": "The least specificity that a threshold must reach.",
    "threshold": "The risk from which a row is treated.",
    "weight_by": 'How queries count: by "rows", "positives" or "equal".',
    "positive": "The positive label. Not needed for 0 and 1, -1 and 1, or booleans.",
    "classes": "The classes, in the order of the score columns. Other predictions count as wrong.",
    "average": 'Over classes: "macro", "micro", "weighted" or, for multi-label rows, "samples".',
    "weights": "Sampling weights. Their scale does not matter.",
    "counts": "How many identical cases each row stands for.",
    "cluster": "What makes rows dependent, such as a customer or patient.",
    "strata": "In a stratified sample, the part of the population from which each row was drawn.",
    "missing": '"drop" leaves incomplete rows out, with a warning. "invalid" counts an empty prediction as wrong. '
    'With "unlabelled", the rows that have a truth stand for the others.',
    "pos_label": "scikit-learn's name for `positive`.",
    "sample_weight": "scikit-learn's name for `weights`.",
    "score_type": '"probability", "logit", "confidence" (in `y_pred`), or "higher" or "lower" for a marker.',
    "ignore": "True labels whose rows are left out, such as -100.",
    "abstain": "Predicted labels that mean no answer.",
    "background": "A class to leave out of averages.",
    "flatten": "Every element of a mask or sequence is a row.",
    "class_axis": "The axis of the scores that runs over the classes, where the shapes leave it in doubt.",
    "fold_case": "Treat labels that differ only by case as one.",
}


@cache
def _keywords(options: type) -> list[Parameter]:
    hints = options.__annotations__
    names = dict.fromkeys([*(vars(Options()) if "data" in hints else MEANINGS), *hints])
    keyword = partial(Parameter, kind=Parameter.KEYWORD_ONLY)
    return [
        keyword(name, default=getattr(Options, name, None), annotation=hints[name].__forward_arg__)
        for name in names
        if name in hints
    ]


def spelled_out(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Spells out `**options: Unpack[...]` in the signature, for help() and scikit-learn, and refuses other keywords."""
    *own, options = (declared := signature(function)).parameters.values()
    own += _keywords(globals()[options.annotation.removeprefix("Unpack[")[:-1]])
    names = {parameter.name for parameter in own}

    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Returned:
        if keywords and (unknown := keywords.keys() - names):
            for name in sorted(unknown & {"cluster", "strata"}):
                raise InputError(
                    f"{option(name)} changes only intervals, and {function.__name__} gives none. Use "
                    "evaluate(), or leave it out."
                )
            raise TypeError(f"{function.__name__}() got an unexpected keyword argument {min(unknown)!r}")
        return function(*arguments, **keywords)

    vars(checked)["__signature__"] = Signature(own, return_annotation=declared.return_annotation)
    return checked


def public(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """With its options spelled out in the docstring too."""
    checked = spelled_out(function)
    first, _, rest = (function.__doc__ or "").partition("\n")
    prose, prompt, examples = f"{first}\n{dedent(rest)}".rstrip().partition("\n\n" + ">" * 3)
    lines = "".join(f"\n    {name}: {MEANINGS[name]}" for name in signature(checked).parameters)
    checked.__doc__ = f"{prose}\n\nArgs:{lines}{prompt}{examples}\n"
    return checked


def bound(
    template: Callable[Concatenate[First, Arguments], Returned], first: First, name: str, meaning: str
) -> Callable[Arguments, Returned]:
    """One of several functions with the same signature. Its name lets it pickle, and shows in help() and scorers."""
    function = partial(template, first)
    vars(function).update(__name__=name, __qualname__=name, __module__=template.__module__, __doc__=meaning)
    return function


def of_metric(
    template: Callable[Concatenate[SomeMetric, Arguments], Returned], metric: SomeMetric, remark: str = ""
) -> Callable[Arguments, Returned]:
    return public(bound(template, metric, metric.name, f"{metric.meaning} {remark}"))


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


def refuse_background(inputs: Inputs, metric: str) -> None:
    if inputs.truth.meaning.background is not None:
        raise InputError(
            f"{metric} is no average over classes, so {option('background')} does not apply. "
            f"To leave out the rows of a true label, give {option('ignore')}."
        )
