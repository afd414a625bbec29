"""Decides whether some columns pose a binary, a multi-class or a multi-label problem."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import Literal, TypeAlias

from fourfold.arrays import Label
from fourfold.errors import InputError, option
from fourfold.inputs.classes import has_many_labels
from fourfold.inputs.column import Column
from fourfold.inputs.label_sets import is_multilabel
from fourfold.inputs.labels import first_labels
from fourfold.inputs.meaning import ScoreType

ProblemKind: TypeAlias = Literal["binary", "multiclass", "multilabel"]


class Policy(Enum):
    """Where the entry points differ. Each behaviour has been released, so programs rely on it.

    With no `positive` or `classes` given:

                                                REPORT   METRIC       SUMMARY      BATCH
    two true labels, and a third predicted      binary   multiclass   multiclass   multiclass
    two labels such as "cat" and "dog"          binary   binary       multiclass   multiclass
    the labels 0 and 1, or -1 and 1             binary   binary       binary       multiclass
    one column of scores, and an `average`      binary   multiclass

    "Binary" may end in a refusal, which names the third label or asks which class is positive.
    """

    REPORT = auto()  # evaluate and compare
    METRIC = auto()  # ranking, and functions that need a positive class, such as precision
    SUMMARY = auto()  # confusion, and functions that treat all classes alike, such as accuracy
    BATCH = auto()  # Accumulator.update, where later rows may bring more labels


def kind_of(
    truth: Column,
    predicted: Sequence[Column],
    scores: Sequence[Column],
    *,
    positive: Label,
    classes: Sequence[Label] | None,
    average: str | None,
    policy: Policy,
) -> ProblemKind:
    """`predicted` and `scores` hold a column for each model that has one."""
    if predicted:
        # A confidence in predicted labels says nothing of how many classes there are.
        scores = [column for column in scores if column.meaning.score_type is not ScoreType.CONFIDENCE]
    if is_multilabel(truth) or any(is_multilabel(truth, column) for column in predicted):
        return "multilabel"
    if truth.meaning.background is not None:
        if positive is not None:
            raise InputError(
                f"{option('positive')} picks one class, and {option('background')} averages over all but one. "
                "Leave one out."
            )
        return "multiclass"
    if average is not None and policy is not Policy.REPORT:
        return "multiclass"
    if positive is not None or (scores and all(column.values.ndim == 1 for column in scores)):
        return "binary"
    if scores or average is not None or policy is Policy.BATCH:
        return "multiclass"
    columns = [truth] if policy is Policy.REPORT else [truth, *predicted]
    if has_many_labels(columns) if classes is None else len(classes) > 2:
        return "multiclass"
    return "multiclass" if policy is Policy.SUMMARY and not _imply_positive(columns, classes) else "binary"


def _imply_positive(columns: Sequence[Column], classes: Sequence[Label] | None) -> bool:
    labels = set(classes or (label for column in columns for label in first_labels(column, 2)))
    return labels <= {0, 1} or labels <= {-1, 1}
