"""The checked rows that all measuring starts from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, option
from fourfold.inputs.classes import class_codes, mark_positives
from fourfold.inputs.column import Column
from fourfold.inputs.labels import first_labels, is_multilabel, rows_with
from fourfold.inputs.meaning import RIGHT_AND_WRONG, Meaning, ScoreType
from fourfold.inputs.sampling import Sampling, WeightRange
from fourfold.inputs.scores import ScoreReading, chance_of_positive
from fourfold.metrics.catalog import Kind
from fourfold.summaries.bundle import SetAside, answer_rows

ColumnNames: TypeAlias = str | Sequence[str]


class Provenance(NamedTuple):
    """The files, and the columns as the user named them. None stands for what was not given."""

    data: Sequence[str] | None = None
    y_true: ColumnNames | None = None
    # In a comparison, each model's columns
    y_pred: ColumnNames | Mapping[str, ColumnNames] | None = None
    y_score: ColumnNames | Mapping[str, ColumnNames] | None = None
    outcome: ColumnNames | Mapping[str, str] | None = None
    weights: str | None = None
    counts: str | None = None
    cluster: str | None = None
    strata: str | None = None
    judge: str | Mapping[str, str] | None = None
    by: ColumnNames | None = None
    by_each: ColumnNames | None = None
    query: str | None = None
    fold: str | None = None
    run: str | None = None
    on: ColumnNames | None = None


_UNKNOWN = Provenance()


class Model(NamedTuple):
    """One model's answers: as the caller gave them, or as columns."""

    name: str
    predicted: Values
    scores: Values


@dataclass(eq=False, repr=False)
class Inputs:
    """Complete, aligned rows."""

    truth: Column
    models: list[Model]
    sampling: Sampling
    positive: Label | None
    classes: list[Label] | None
    kind: Kind = "binary"
    by: dict[str, Column] = field(default_factory=dict)
    query: Column | None = None
    columns: dict[str, Array] = field(default_factory=dict)  # those that users' metrics read
    trainings: dict[str, Column] = field(default_factory=dict)  # "fold" and "run", where given
    judges: dict[str, Column] = field(default_factory=dict)  # by model
    notes: list[str] = field(default_factory=list)
    provenance: Provenance = _UNKNOWN
    is_trec_run: bool = False
    kept: Array | None = None  # which of the given rows these are, if any may have been left out
    dropped: int = 0  # rows with a missing value
    ignored: int = 0  # rows
    given_by: dict[str, Column] = field(default_factory=dict)  # `by` with every row, if any was left out
    are_elements: bool = False  # of sequences or images
    readings: Sequence[ScoreReading] = ()  # what was done to each model's scores
    # With `abstain`: the rows with those that were not answered. Only that record has each model's `answered`.
    asked: Inputs | None = None
    answered: Sequence[Array] = ()

    @property
    def predictions(self) -> list[Column]:
        """Of the models that have them, as with `scores`."""
        return [predicted for _, predicted, _ in self.models if predicted]

    @property
    def scores(self) -> list[Column]:
        return [scores for _, _, scores in self.models if scores]

    def set_aside(self) -> SetAside:
        """What a summary of the first model keeps of the rows that it does not count."""
        asked, answers = self.asked, None
        if asked is not None and asked.sampling.rows:
            answers = answer_rows(asked.answered[0], asked.sampling.copy()).tally()
        labels = self.truth.meaning.ignore if self.ignored else ()
        is_loose = self.are_elements and not self.sampling.clustered
        return SetAside(self.ignored, labels, answers, is_loose, weights=self._weight_range())

    def _weight_range(self) -> WeightRange | None:
        if self.sampling.weights is None or not self.sampling.rows:
            return None
        labels = {} if is_multilabel(self.truth) else first_labels(self.truth, 3)
        classes = {label: rows_with(self.truth, label) for label in labels} if len(labels) < 3 else {}
        return WeightRange.of(self.sampling, classes=classes)

    def ranked_by_confidence(self) -> Inputs:
        """One model's confidence as binary scores. Of two classes, the chance of the positive one; of more, the
        right answers against the wrong.
        """
        ((name, predicted, scores),), truth = self.models, self.truth
        if self.kind == "multilabel" or truth.meaning.background is not None:
            raise InputError(
                f"{option('score_type', 'confidence')} needs one label to a row, and takes no average over classes."
            )
        if self.kind == "binary":
            called = mark_positives(truth, [predicted], self.positive, self.classes).flags[1]
            chances = chance_of_positive(scores.values, called)
            scores = scores._replace(values=chances, meaning=Meaning(ScoreType.PROBABILITY))
            return replace(self, models=[Model(name, None, scores)])
        codes = class_codes(truth, predicted, self.classes)
        wrong = (codes.truth != codes.predicted).view(np.uint8)
        return replace(
            self,
            truth=Column(truth.name, wrong, RIGHT_AND_WRONG, meaning=truth.meaning),
            models=[Model(name, None, scores)],
            positive=RIGHT_AND_WRONG[0],
            classes=[*RIGHT_AND_WRONG],
            kind="binary",
        )
