"""Reduces checked columns of many classes to summaries."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, listed, option
from fourfold.inputs.classes import class_codes
from fourfold.inputs.column import Column
from fourfold.inputs.groups import ONE_GROUP
from fourfold.inputs.label_sets import label_sets
from fourfold.inputs.labels import is_multilabel, refuse_odd_classes
from fourfold.inputs.meaning import RIGHT_AND_WRONG, ScoreType
from fourfold.inputs.numbers import check_number, reaches
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.scores import class_scores, top_classes
from fourfold.summaries.binary.score_table import ScoreTable, tabulate
from fourfold.summaries.classes.score_matrix import ScoreMatrix, why_not_probabilities
from fourfold.summaries.classes.tallies import LabelTally, PairTally, tally_label_sets, tally_pairs
from fourfold.summaries.classes.tally import ClassTally, Naming

Classes: TypeAlias = list[Any] | None


class LabelPairs(NamedTuple):
    """Rows with one true and one predicted label."""

    naming: Naming
    true: Array
    predicted: Array
    sampling: Sampling

    @property
    def right(self) -> Array:
        return (self.true == self.predicted).view(np.uint8)

    def tally(self) -> PairTally:
        return tally_pairs(self.naming, self.true, self.predicted, self.sampling)


def refuse_positive(positive: Any) -> None:
    if positive is not None:
        raise InputError(
            f"{option('positive')} is for two classes with one label and one score to a row, and here each "
            "class has its turn. Leave it out, or pass that class's column alone."
        )


def read_classes(
    truth: Column, predicted: Column | None, scores: Column | None, sampling: Sampling, declared: Classes
) -> tuple[LabelPairs | None, ScoreMatrix | None]:
    """For one label to a row. Score columns declare the classes for the predictions too."""
    rows = matrix = None
    ordered, scale = declared is not None, truth.scale or (predicted and predicted.scale)
    if scores is not None:
        bound = class_scores(truth, scores, declared)
        declared = bound.classes
        naming = Naming(declared, [], True, ordered, scale, truth.meaning.unaveraged(declared))
        matrix = ScoreMatrix(
            naming, bound.truth, bound.scores, sampling, ONE_GROUP, scores.meaning.score_type
        )
    if predicted is not None:
        classes, invalid, *codes = class_codes(truth, predicted, declared)
        background = truth.meaning.unaveraged(classes)
        naming = Naming(classes, invalid, declared is not None, ordered, scale, background)
        rows = LabelPairs(naming, codes[0], codes[1], sampling)
    if not ordered:
        refuse_odd_classes(naming.classes, truth)
    return rows, matrix


def read_label_sets(
    truth: Column, predicted: Column | None, scores: Column | None, sampling: Sampling, declared: Classes
) -> tuple[LabelTally | None, ScoreMatrix | None]:
    """For several labels to a row."""
    sets = label_sets(truth, predicted, scores, declared)
    naming, tally, matrix = Naming(sets.classes, sets.invalid, sets.declared), None, None
    if sets.predicted is not None:
        tally = tally_label_sets(naming, sets.truth, sets.predicted, sampling, sets.unjudged)
    if scores is not None and sets.scores is not None:
        indicators = np.zeros(sets.scores.shape, bool)
        indicators[sets.truth] = True
        naming, score_type = naming._replace(invalid=[]), scores.meaning.score_type
        matrix = ScoreMatrix(naming, indicators, sets.scores, sampling, ONE_GROUP, score_type, sets.unjudged)
    return tally, matrix


def tally_classes(truth: Column, predicted: Column, sampling: Sampling, declared: Classes) -> ClassTally:
    read = read_label_sets if is_multilabel(truth, predicted) else read_classes
    answers, _ = read(truth, predicted, None, sampling, declared)
    assert answers is not None
    return answers.tally() if isinstance(answers, LabelPairs) else answers


def rank_classes(truth: Column, scores: Column, sampling: Sampling, declared: Classes) -> ScoreMatrix:
    read = read_label_sets if is_multilabel(truth) else read_classes
    _, matrix = read(truth, None, scores, sampling, declared)
    assert matrix is not None
    return matrix


def confidence_table(right: Array, confidence: Array, sampling: Sampling) -> ScoreTable:
    """How the confidence in an answer ranks the right answers above the wrong."""
    return tabulate(right, confidence, sampling, RIGHT_AND_WRONG)._replace(score_type=ScoreType.CONFIDENCE)


def top_answers(matrix: ScoreMatrix) -> tuple[LabelPairs, int]:
    """Each row's class of highest score as its prediction, and how many rows have several."""
    top, ties = top_classes(matrix.scores, matrix.classes)
    return LabelPairs(matrix.naming, matrix.truth, top, matrix.sampling), ties


def label_thresholds(
    given: Mapping[Label, float], classes: list[Label], default: float | None
) -> list[float]:
    """One for each class. On the command line every label is text, so its spelling will do."""
    places = {key: at for at, label in enumerate(classes) for key in (str(label), label)}
    if strays := [label for label in given if label not in places]:
        raise InputError(
            f"{option('threshold')} names {listed(strays)}, but the labels are {listed(classes)}."
        )
    own = {places[label]: check_number("threshold", value) for label, value in given.items()}
    if default is None and (rest := [label for at, label in enumerate(classes) if at not in own]):
        raise InputError(
            f"These scores have no default threshold. Add {listed(rest)} to {option('threshold')}."
        )
    return [own.get(at, default or 0.0) for at in range(len(classes))]


def answers_at(matrix: ScoreMatrix, threshold: float | Mapping[Label, float]) -> LabelTally:
    """A label is predicted where its score reaches the threshold, or its own."""
    score_type, size = matrix.score_type, len(matrix.classes)
    if isinstance(threshold, Mapping):
        default = None if why_not_probabilities(matrix, None, summed=False) else score_type.default_threshold
        own = label_thresholds(threshold, matrix.classes, default)
        called = np.column_stack([reaches(matrix.scores[:, at], own[at], score_type) for at in range(size)])
    else:
        called = reaches(matrix.scores, threshold, score_type)
    true, predicted = (np.divmod(np.flatnonzero(marks), size) for marks in (matrix.indicators(), called))
    return tally_label_sets(matrix.naming, true, predicted, matrix.sampling, matrix.unjudged)
