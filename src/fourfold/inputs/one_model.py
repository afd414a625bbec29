"""Reads one model's rows as they are meant, for the functions, the summaries and `Accumulator`."""

from __future__ import annotations

from typing import NamedTuple, Unpack

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, counted, option
from fourfold.inputs.binary import mark_positives
from fourfold.inputs.classes import class_codes
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_table
from fourfold.inputs.elements import Elements, has_elements
from fourfold.inputs.label_sets import as_labels
from fourfold.inputs.meaning import RIGHT_AND_WRONG, Meaning, ScoreType
from fourfold.inputs.meant_rows import MeantRows, gather_meant
from fourfold.inputs.numbers import as_numbers
from fourfold.inputs.problem import Policy, kind_of
from fourfold.inputs.rows import GatherOptions
from fourfold.inputs.score_columns import column_names
from fourfold.inputs.score_reading import chance_of_positive, require_predictions, top_places


class ModelColumns(NamedTuple):
    truth: Column
    predicted: Column | None
    scores: Column | None
    elements: Elements | None = None

    @classmethod
    def of(cls, y_true: Values, y_pred: Values, y_score: Values, meaning: Meaning) -> ModelColumns:
        if y_score is not None:
            require_predictions(meaning.score_type, y_pred is not None)
        if has_elements(y_true, [y_pred, y_score], meaning):
            elements = Elements.of(y_true)
            predicted = None if y_pred is None else elements.answers(y_pred, "y_pred")
            scores = None if y_score is None else elements.answers(y_score, "y_score", meaning.class_axis)
            return cls(elements.truth, predicted, scores, elements)
        predicted = None if y_pred is None else as_labels(y_pred, "y_pred")
        return cls(
            as_labels(y_true, "y_true"), predicted, None if y_score is None else as_table(y_score, "y_score")
        )

    def gathered(self, meaning: Meaning, **options: Unpack[GatherOptions]) -> tuple[ModelColumns, MeantRows]:
        for name in ("weights", "counts", "cluster") if self.elements else ():
            if self.elements and (values := options.get(name)) is not None:
                options[name] = self.elements.beside(values, name)
        predicted, scores = ([] if each is None else [each] for each in (self.predicted, self.scores))
        found = gather_meant([self.truth, *predicted, *scores], meaning, predicted, scores, **options)
        truth, *answers = found.rows.columns
        kept = self._replace(
            truth=truth, predicted=self.predicted and answers[0], scores=self.scores and answers[-1]
        )
        return kept, found

    @property
    def are_elements(self) -> bool:
        return self.elements is not None and self.elements.are_nested


def top_labels(
    elements: Elements, scores: Values, name: str, meaning: Meaning, classes: list[Label] | None
) -> tuple[Column, list[Label]] | None:
    """Each element's class of highest score, and the classes. None if there is no class axis."""
    tensor = elements.tensor(scores, name, meaning.class_axis)
    if tensor is None or isinstance(tensor[0], np.ma.MaskedArray) or tensor[0].dtype.kind not in "biuf":
        column = elements.answers(scores, name, meaning.class_axis)
        if column.values.ndim == 1:
            return None
        values, gaps = as_numbers(column), column.missing()
        tensor = (values if gaps is None else np.where(gaps[:, None], np.nan, values)), 1
        if column_names(column) is not None:
            raise InputError(
                f"{name} has named columns, which cannot be cut down to labels here. Pass an array."
            )
    values, axis = tensor
    if axis is None or values.shape[axis] == 1:
        return None
    size = values.shape[axis]
    if classes is not None and len(classes) != size:
        raise InputError(
            f"{name} has scores for {counted(size, 'class', 'classes')}, but {option('classes')} lists "
            f"{len(classes):,}. List one for each, in order."
        )
    labels: list[Label] = classes or list(range(size))
    values, absent = (
        meaning.score_type.turned(values * 1.0) if meaning.score_type is ScoreType.LOWER else values,
        None,
    )
    if (places := top_places(values, axis, labels)) is None:
        absent = np.isnan(values).any(axis=axis).reshape(-1)
        places = top_places(np.where(np.isnan(values), 0, values), axis, labels)
    assert places is not None
    levels = None if labels == list(range(size)) else labels
    return Column(name, places, levels, absent, elements.truth.place), labels


class BinaryScores(NamedTuple):
    truth: Column
    scores: Column
    positive: Label
    classes: list[Label] | None


def of_confidence(
    truth: Column, predicted: Column, scores: Column, positive: Label, classes: list[Label] | None
) -> BinaryScores:
    """Of two classes, the chance of the positive one. Of more, the right answers against the wrong."""
    kind = kind_of(
        truth, [predicted], [], positive=positive, classes=classes, average=None, policy=Policy.METRIC
    )
    if kind == "multilabel" or truth.meaning.background is not None:
        raise InputError(
            f"{option('score_type', 'confidence')} needs one label to a row, and takes no average over classes."
        )
    if kind == "binary":
        sides = mark_positives(truth, [predicted], positive, classes)
        chances = chance_of_positive(scores.values, sides.flags[1])
        return BinaryScores(
            truth, scores._replace(values=chances, meaning=Meaning(ScoreType.PROBABILITY)), positive, classes
        )
    codes = class_codes(truth, predicted, classes)
    wrong: Array = (codes.truth != codes.predicted).view(np.uint8)
    return BinaryScores(
        Column(truth.name, wrong, RIGHT_AND_WRONG), scores, RIGHT_AND_WRONG[0], [*RIGHT_AND_WRONG]
    )
