"""What the user says that the input means. Every entry point makes one such record.

`elements.py` applies it to the shapes, `reading/rows.py` to the rows and `scores.py` to the scores.
"""

import math
from enum import Enum
from typing import Any, Literal, NamedTuple, Self, TypeAlias, TypeVar, cast, get_args

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, check_choice, option, shown

ScoreTypeName: TypeAlias = Literal["probability", "logit", "confidence", "higher", "lower"]
Amounts = TypeVar("Amounts", float, Array)


class ScoreType(Enum):
    """Inside fourfold a higher score is always more positive, so scores of the type LOWER are held negated."""

    UNSTATED = None  # probabilities, if they happen to lie in [0, 1]
    PROBABILITY = "probability"
    LOGIT = "logit"  # of many classes, each class's log odds against the rest
    CONFIDENCE = "confidence"  # that the predicted label is right
    HIGHER = "higher"
    LOWER = "lower"

    @classmethod
    def named(cls, name: object) -> Self:
        if name is not None:
            check_choice("score_type", name, get_args(ScoreTypeName))
        return cls(name)

    @property
    def is_marker(self) -> bool:
        """Only the order of such scores means anything."""
        return self is ScoreType.HIGHER or self is ScoreType.LOWER

    @property
    def default_threshold(self) -> float | None:
        if self.is_marker or self is ScoreType.CONFIDENCE:
            return None
        return 0.0 if self is ScoreType.LOGIT else 0.5

    @property
    def relation(self) -> str:
        """Of a positive row's score to the threshold."""
        return "<=" if self is ScoreType.LOWER else ">="

    def why_no_probabilities(self) -> str | None:
        if not self.is_marker:
            return None
        return f"{option('score_type', self.value)} says that only their order counts"

    def turned(self, values: Amounts) -> Amounts:
        """Scores or thresholds from the user's units to those held, or back."""
        if self is not ScoreType.LOWER:
            return values
        if isinstance(values, np.ndarray) and values.dtype.kind == "f":
            # The view keeps what the dtype says of bfloat16.
            return (0 - values).view(values.dtype)
        return 0 - values

    def probabilities(self, scores: Array) -> Array:
        """As float64."""
        scores = scores.astype(np.float64, copy=False)
        if self is not ScoreType.LOGIT:
            return scores
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-scores))

    def at_probabilities(self, probabilities: Array) -> Array:
        """The scores that stand for these probabilities."""
        if self is not ScoreType.LOGIT:
            return probabilities
        with np.errstate(divide="ignore"):
            return np.log(probabilities / (1 - probabilities))


class Meaning(NamedTuple):
    score_type: ScoreType = ScoreType.UNSTATED
    # In both, None stands for a missing value.
    ignore: tuple[Label, ...] = ()
    abstain: tuple[Label, ...] = ()
    background: Label = None
    flatten: bool = False
    class_axis: int | None = None

    @classmethod
    def of(cls, ignore: Values, abstain: Values, background: Label, flatten: bool, class_axis: Any) -> Self:
        if not isinstance(flatten, bool | np.bool_):
            raise InputError(f"{option('flatten')} must be True or False, not {shown(flatten)}.")
        if type(class_axis) is bool or not isinstance(class_axis, int | np.integer | None):
            raise InputError(f"{option('class_axis')} must be a whole number, not {shown(class_axis)}.")
        label, *others = _labels("background", background) or [None]
        if others or (label is None and background is not None):
            raise InputError(f"{option('background')} must be one label, not {shown(background)}.")
        labels = _labels("ignore", ignore), _labels("abstain", abstain), label
        return cls(
            ScoreType.UNSTATED, *labels, bool(flatten), None if class_axis is None else int(class_axis)
        )

    def unaveraged(self, classes: list[Label]) -> tuple[Label, ...]:
        """The classes that averages leave out. A model may well have a column for an ignored label."""
        named = {self.background, *self.ignore} - {None}
        return tuple(label for label in classes if label in named) if named else ()


PLAIN = Meaning()
# The labels of a ranking of answers by the confidence in them
RIGHT_AND_WRONG = ("right", "wrong")


def _labels(name: str, given: Values) -> tuple[Label, ...]:
    if given is None:
        return ()
    given = given.tolist() if hasattr(given, "tolist") else given
    entries = list(given) if isinstance(given, list | tuple | set | frozenset | range) else [given]
    entries = [entry.item() if isinstance(entry, np.generic) else entry for entry in entries]
    if not entries or any(isinstance(entry, list | tuple | set | dict) for entry in entries):
        raise InputError(f"{option(name)} must be a label or a list of labels, not {shown(given)}.")
    labels = (None if isinstance(entry, float) and math.isnan(entry) else entry for entry in entries)
    return cast(tuple[Label, ...], tuple(dict.fromkeys(labels)))
