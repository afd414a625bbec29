"""Asks an estimator with scikit-learn's interface for scores, and lines them up with the classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError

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
