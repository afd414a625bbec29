"""The first pass over rows of many classes: their confusion matrices."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np

from fourfold.arrays import Array, concatenated
from fourfold.inputs.classes import true_labels
from fourfold.inputs.groups import group_numbers
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.sampling import pooled
from fourfold.inputs.scores import column_classes, in_class_order, top_classes
from fourfold.measure.distributed.job import Job, Totals
from fourfold.measure.distributed.rows import CodedBatch
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.metrics.means import Predictions
from fourfold.reading.inputs import Inputs
from fourfold.summaries.classes.answers import LabelPairs
from fourfold.summaries.classes.naming import Naming
from fourfold.summaries.classes.pair_tally import PairTally

Tallies: TypeAlias = list[list[PairTally]]  # by model and group


class BatchAnswers(NamedTuple):
    """One model on some rows."""

    true: Array
    predicted: Array
    scores: Array | None  # in the order of the classes
    ties: int


class ClassReader(NamedTuple):
    """How rows turn into one model's answers."""

    model: int
    naming: Naming
    true: Array  # of each representative row
    predicted: Array
    columns: Array | None  # each class's column of scores
    score_type: ScoreType

    @classmethod
    def of(cls, number: int, sample: ClassAnswers, inputs: Inputs) -> ClassReader:
        """`sample` is of the representative rows."""
        rows, scores, columns = sample.labels, inputs.models[number].scores, None
        assert isinstance(rows, LabelPairs)
        if scores is not None and sample.matrix is not None:
            given = column_classes(scores, true_labels(inputs.truth, inputs.classes).found, inputs.classes)
            columns = in_class_order(np.arange(len(given))[None], given, rows.naming.classes)[0]
        return cls(
            number, rows.naming, rows.true.astype(np.int64), rows.predicted, columns, sample.plan.score_type
        )

    def __call__(self, rows: CodedBatch) -> BatchAnswers:
        given, scores = rows.predicted[self.model], rows.scores[self.model]
        scores = None if scores is None or self.columns is None else scores[:, self.columns]
        if given is not None or scores is None:
            # Where answers are counted, a model with scores alone answers alike in every row.
            predicted = self.predicted[rows.truth if given is None else given]
            return BatchAnswers(self.true[rows.truth], predicted, scores, 0)
        top, ties = top_classes(scores, self.naming.classes)
        return BatchAnswers(self.true[rows.truth], top, scores, ties)

    def cells(self, answers: BatchAnswers, groups: Array) -> Array:
        """One number for each row's group, true class and answer."""
        return (
            groups.astype(np.int64) * self.naming.width + answers.true
        ) * self.naming.width + answers.predicted

    def rows(self, rows: CodedBatch) -> Predictions:
        (true, predicted, matrix, _), labels = self(rows), self.naming.classes + self.naming.invalid
        scores = rows.scores[self.model] if matrix is None else matrix
        return Predictions(true, predicted, scores, self.score_type, labels, rows.columns)


class ClassCounts(NamedTuple):
    """Of one model."""

    cells: Array  # those that have rows, rising
    masses: Array
    norms: Array | None
    ties: int
    rights: list[Totals]  # for each baseline: by whether that is right, times 2, plus whether this model is

    def merge(self, other: ClassCounts) -> ClassCounts:
        (cells, masses, norms), rights = (
            concatenated([self[:3], other[:3]]),
            map(Totals.merge, self.rights, other.rights),
        )
        places, cells = group_numbers(cells)
        return ClassCounts(
            cells, *pooled(places, len(cells), masses, norms), self.ties + other.ties, [*rights]
        )

    def entries(self, reader: ClassReader, group: int) -> slice:
        return slice(
            *np.searchsorted(self.cells, np.array([group, group + 1]) * reader.naming.width**2).tolist()
        )

    def tally(self, reader: ClassReader, group: int, rows: int) -> PairTally:
        own = self.entries(reader, group)
        true, predicted = np.divmod(self.cells[own] % reader.naming.width**2, reader.naming.width)
        norms = None if self.norms is None else self.norms[own]
        return PairTally(reader.naming, rows, self.masses[own], true, predicted, norms)


def count_classes(job: Job, readers: list[ClassReader]) -> list[ClassCounts]:
    size, baselines = job.groups, job.baselines

    def read(rows: CodedBatch) -> list[ClassCounts]:
        groupings, found, rights = rows.groupings(), [], []
        for reader in readers:
            answers, parts = reader(rows), []
            for groups in groupings:
                places, cells = group_numbers(reader.cells(answers, groups))
                parts.append((cells, *rows.sampling.totals(places, len(cells))))
            rights.append(right := (answers.true == answers.predicted).view(np.uint8))
            crossed = [
                Totals.of(rows, 2 * rights[n] + right, size, 4) for n in baselines if n <= reader.model
            ]
            found.append(ClassCounts(*concatenated(parts), answers.ties, crossed))
        return found

    counted = job.reduce(read, lambda first, second: [*map(ClassCounts.merge, first, second)])
    job.weigh(counted[0].rights[0])
    return counted
