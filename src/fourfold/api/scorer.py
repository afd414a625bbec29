"""A metric as scikit-learn's `scoring=` takes it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self, TypeAlias, TypedDict, Unpack

import numpy as np

from fourfold.api.evaluate import evaluate
from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, listed, option, shown, warn_undefined
from fourfold.inputs.labels import declared_classes
from fourfold.inputs.meaning import ScoreTypeName
from fourfold.measure.plans import lone_metric
from fourfold.metrics.catalog import BINARY_METRICS
from fourfold.metrics.class_scores import TopLabelMetric
from fourfold.metrics.classes import WHOLE_METRICS
from fourfold.metrics.metric import HIGHER, NEITHER, parse_name
from fourfold.metrics.own import Own
from fourfold.metrics.queries import QueryMetric
from fourfold.options import Options, OwnFunction

# Which methods a model has, and what it takes as features, is known only once it is there.
Estimator: TypeAlias = Any
Features: TypeAlias = Any


def trained_classes(estimator: Estimator) -> list[Label]:
    """In the order of its columns. A regressor or a ranker has none."""
    return np.asarray(getattr(estimator, "classes_", ())).tolist()


def require_probabilities(estimator: Estimator, metric: str) -> None:
    if not hasattr(estimator, "predict_proba"):
        raise InputError(
            f"{metric} needs probabilities, but {type(estimator).__name__} has no predict_proba. "
            "Wrap it in CalibratedClassifierCV, or use a metric of the order, such as roc_auc."
        )


def positive_scores(estimator: Estimator, features: Features, positive: Label, order_only: bool) -> Array:
    """Of a binary problem. Where only the order matters, margins are better: probabilities saturate."""
    classes, has_margins = trained_classes(estimator), hasattr(estimator, "decision_function")
    if not classes:
        if has_margins or hasattr(estimator, "predict_proba"):
            raise InputError(
                f"{type(estimator).__name__} has no classes_, so it is unclear which class its scores are for. "
                "Use a fitted classifier, or call the metric's function on the scores."
            )
        return estimator.predict(features)
    if len(classes) == 2 and has_margins and (order_only or not hasattr(estimator, "predict_proba")):
        return np.ravel(estimator.decision_function(features)) * (1 if positive == classes[1] else -1)
    return class_scores(estimator, features, [positive])[:, 0]


def class_scores(estimator: Estimator, features: Features, wanted: Sequence[Label]) -> Array:
    """A column for each class. One that the training rows lacked has the lowest score there is."""
    classes = trained_classes(estimator)
    if hasattr(estimator, "predict_proba"):
        return _columns(np.asarray(estimator.predict_proba(features)), classes, wanted, 0.0)
    margins = _margins(estimator, features)
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    if margins.ndim == 1:
        margins = np.column_stack([-margins, margins])
    elif any(name.endswith("decision_function_shape") and value == "ovo" for name, value in settings.items()):
        raise InputError("These scores are for pairs of classes. Set decision_function_shape='ovr'.")
    return _columns(margins, classes, wanted, -np.inf)


def label_scores(estimator: Estimator, features: Features) -> Array:
    """Of a multi-label problem: a column for each label."""
    if not hasattr(estimator, "predict_proba"):
        return _margins(estimator, features)
    found = estimator.predict_proba(features)
    if not isinstance(found, list):
        return found
    # Forests give a matrix for each label, with one column only if the training rows never varied.
    pairs = zip(found, estimator.classes_, strict=True)
    return np.hstack([_columns(matrix, classes.tolist(), [1], 0.0) for matrix, classes in pairs])


def _margins(estimator: Estimator, features: Features) -> Array:
    if not hasattr(estimator, "decision_function"):
        raise InputError(
            f"{type(estimator).__name__} has neither predict_proba nor decision_function. "
            "Use a metric of predicted labels, such as f1."
        )
    return np.asarray(estimator.decision_function(features))


def _columns(scores: Array, classes: Sequence[Label], wanted: Sequence[Label], absent: float) -> Array:
    columns, lacking = dict(zip(classes, scores.T, strict=True)), np.full(len(scores), absent, scores.dtype)
    return np.column_stack([columns.get(label, lacking) for label in wanted])


_NO_MODEL = "No model can be scored on these true labels. Use stratified folds, or fewer."


class ScorerOptions(TypedDict, total=False):
    positive: Label
    classes: Values
    average: str
    threshold: float
    beta: float
    k: int
    weight_by: str
    skip_empty_queries: bool
    max_fpr: float
    prevalence: float


def scorer(metric: str | OwnFunction, **options: Unpack[ScorerOptions]) -> Scorer:
    """A metric for scikit-learn's `scoring=`, in searches, cross-validation and threshold tuning.

    Higher is always better, so a loss is negated. A value that the model leaves undefined scores the metric's worst.
    One that the true labels leave undefined, such as recall with no positives, is NaN.
    The other options are those of `evaluate`. Weights come from scikit-learn, as `sample_weight`.

    Args:
        metric: Its name, which may hold a parameter, as in "fbeta(2)"; or your own `metric`. The columns
            that it reads come as metadata of their names, or else from a frame of features.
        positive: The positive label, which also picks the column of `predict_proba`.
        threshold: With it, labels come from the estimator's probabilities in place of its `predict`.

    >>> scorer("average_precision", positive="fraud")
    fourfold.scorer('average_precision', positive='fraud')
    """
    if strays := [each for each in options if each not in ScorerOptions.__annotations__]:
        raise InputError(
            f"A scorer does not take {option(strays[0])}. Its options are "
            f"{listed(ScorerOptions.__annotations__, 20)}. Weights come from scikit-learn, as sample_weight."
        )
    return Scorer(metric, {each: value for each, value in options.items() if value is not None})


class Scorer:
    """Not made by `make_scorer`, whose function never learns the estimator's classes, and whose scorers share
    one column of probabilities even if their positive classes differ.
    """

    def __init__(self, given: str | OwnFunction, options: Mapping[str, Any]) -> None:
        self._options, self._metric = dict(options), lone_metric(given, Options(**options))
        metric = self._metric
        self._asked, self._columns = (given, metric.columns) if isinstance(metric, Own) else (metric.name, ())
        self._needs_probabilities = metric.of_probabilities or (isinstance(metric, Own) and metric.of_scores)
        self._reads_scores = metric.of_scores or metric.of_probabilities or "threshold" in options
        defined_as = parse_name(metric.name).defined_as
        self._is_binary = isinstance(metric, Own) or defined_as in BINARY_METRICS
        self._is_whole = defined_as in WHOLE_METRICS
        if metric.better == NEITHER:
            raise InputError(
                f"Neither a higher nor a lower {metric.name} is better, so it cannot choose a model. "
                "Use another metric, such as brier."
            )
        if "threshold" in options and not metric.of_labels:
            Options(**options).refuse(["threshold"], f"{metric.name} reads the scores themselves")
        self._requests: dict[str, bool | str | None] = dict.fromkeys(["sample_weight", *self._columns], True)
        if isinstance(metric, QueryMetric):
            self._requests["query"] = True
        # TunedThresholdClassifierCV reads these two and `_score_func`, and has no public way to be told.
        self._sign = metric.better
        self._kwargs = {"pos_label": options["positive"]} if "positive" in options else {}

    def __call__(
        self,
        estimator: Estimator,
        X: Features,
        y_true: Values,
        *,
        sample_weight: Values = None,
        query: Values = None,
        **columns: Values,
    ) -> float:
        if isinstance(self._metric, QueryMetric):
            answers = self._query_answers(estimator, X, query)
        elif query is not None:
            raise InputError(f"{option('query')} does not apply to {self._metric.name}. Leave it out.")
        else:
            answers = self._answers(estimator, X, y_true)
        answers["data"] = self._data(columns, X)
        value, why = self._measured(y_true, sample_weight, answers)
        if why:
            outcome = _NO_MODEL if math.isnan(value) else f"It is scored as {value:g}, its worst."
            warn_undefined(f"{why} {outcome}")
        return self._sign * value

    def _data(self, columns: Mapping[str, Values], X: Features = None) -> dict[str, Values] | None:
        if lacking := [name for name in self._columns if name not in (*columns, *getattr(X, "columns", ()))]:
            raise InputError(
                f"{self._metric.name} reads {listed(lacking)}. Turn on scikit-learn's metadata routing and pass it "
                "to fit or, unless a threshold is being tuned, keep it among the features."
            )
        return {name: (columns if name in columns else X)[name] for name in self._columns} or None

    def _score_func(
        self,
        y_true: Values,
        y_pred: Values,
        *,
        sample_weight: Values = None,
        pos_label: Label = None,
        **columns: Values,
    ) -> float:
        """At one of many thresholds. The outermost often leave a metric undefined, which needs no warning."""
        if self._reads_scores or isinstance(self._metric, QueryMetric):
            raise InputError(
                f"{self!r} does not read predicted labels alone, so it cannot tune a threshold. Use one such as f1."
            )
        classes = _with_others([] if pos_label is None else [pos_label], np.append(y_true, y_pred))
        value, why = self._measured(
            y_true, sample_weight, {"y_pred": y_pred, "data": self._data(columns)} | self._problem(classes)
        )
        if math.isnan(value):  # the tuner would take NaN for the best score
            raise InputError(f"{why} {_NO_MODEL}")
        return value

    def _measured(self, y_true: Values, weights: Values, answers: Mapping[str, Any]) -> tuple[float, str]:
        """The value to score, and why the metric is undefined if it is."""
        metric, options = self._metric, self._options | dict(answers)
        measure = partial(evaluate, y_true, weights=weights, metrics=[self._asked], interval=None)
        # The estimator's methods say what its scores are, so nothing is left to be read from their form.
        stated: ScoreTypeName = "probability" if self._needs_probabilities else "higher"
        result = measure(**options, score_type=stated if "y_score" in options else None)
        if not math.isnan(value := result[metric.name].value):
            return value, ""
        # The model is to blame if a perfect one has a value. Any scores give one, unless the truth lacks a class.
        if metric.of_scores or metric.of_probabilities:
            is_to_blame = isinstance(metric, TopLabelMetric)
        else:
            perfect: dict[str, Any] = options | {"y_pred": y_true, "y_score": None, "threshold": None}
            is_to_blame = not math.isnan(measure(**perfect)[metric.name].value)
        worst = metric.bounds[0 if self._sign == HIGHER else 1]
        why = f"{metric.name} is undefined: {result.to_dict()['undefined'][metric.name]}."
        return worst if is_to_blame else math.nan, why

    def _problem(self, classes: list[Label]) -> dict[str, Any]:
        """The options that keep the kind of problem the same in a fold that lacks some classes."""
        options = self._options
        if "positive" in options:
            return {"classes": classes} if len(classes) == 2 else {}
        implied = set(classes) <= {0, 1} or set(classes) <= {-1, 1}
        if "average" in options or len(classes) > 2 or (self._is_whole and not (implied and self._is_binary)):
            return {"average": options.get("average", "macro")}
        return {}

    def _answers(self, estimator: Estimator, features: Features, y_true: Values) -> dict[str, Any]:
        """As arguments of `evaluate`."""
        if self._needs_probabilities:
            require_probabilities(estimator, self._metric.name)
        if np.shape(y_true)[1:] not in ((), (1,)):
            if self._reads_scores:
                return {"y_score": label_scores(estimator, features)}
            return {"y_pred": estimator.predict(features)}
        declared = declared_classes(self._options.get("classes"))
        classes = declared or _with_others(trained_classes(estimator), y_true)
        problem = self._problem(classes)
        if not self._reads_scores:
            return problem | {"y_pred": estimator.predict(features)}
        if "average" in problem or not self._is_binary:
            return problem | {"y_score": class_scores(estimator, features, classes), "classes": classes}
        order_only = not self._needs_probabilities and "threshold" not in self._options
        positive = self._options.get("positive", 1)
        return problem | {"y_score": positive_scores(estimator, features, positive, order_only)}

    def _query_answers(self, estimator: Estimator, features: Features, query: Values) -> dict[str, Any]:
        if query is None:
            raise InputError(
                f"{self._metric.name} needs each row's query. Turn on scikit-learn's metadata routing, "
                "and pass query= to the search's fit."
            )
        classes = trained_classes(estimator)
        if len(classes) > 2:
            # Grades, whose mean under the model's probabilities orders the rows
            require_probabilities(estimator, f"{self._metric.name} of a classifier of grades")
            return {"y_score": estimator.predict_proba(features) @ classes, "query": query}
        positive = self._options.get("positive", classes[-1] if classes else None)
        return {"y_score": positive_scores(estimator, features, positive, True), "query": query}

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """As scikit-learn's: False declines `sample_weight`, and a name takes it from other metadata."""
        if strays := [name for name in requests if name not in self._requests]:
            raise InputError(f"{self!r} takes {listed(self._requests)}, not {shown(strays[0])}.")
        self._requests |= requests
        return self

    def get_metadata_routing(self) -> object:
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=repr(self))
        for name, alias in self._requests.items():
            routing.score.add_request(param=name, alias=alias)
        return routing

    def _accept_sample_weight(self) -> bool:
        """Searches ask this while metadata routing is off."""
        return self._requests["sample_weight"] is not False

    def __repr__(self) -> str:
        options = "".join(f", {name}={shown(value)}" for name, value in self._options.items())
        return f"fourfold.scorer({self._metric.name!r}{options})"


def _with_others(classes: list[Label], labels: Values) -> list[Label]:
    return list(dict.fromkeys([*classes, *np.unique(labels).tolist()]))
