"""The first pass over rows of many classes: their confusion matrices, and the sums of the metrics of one row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.classes import true_labels
from fourfold.inputs.keys import group_numbers
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.score_columns import column_classes, in_class_order, top_classes
from fourfold.measure.distributed.job import Job, Totals
from fourfold.measure.distributed.rows import WHOLE, BatchRows
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.metrics.class_scores import RowMetric
from fourfold.reading.inputs import Inputs
from fourfold.summaries.classes.answers import PairRows
from fourfold.summaries.classes.naming import Naming
from fourfold.summaries.classes.pair_tally import PairTally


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
    row_metrics: list[RowMetric]
    score_type: ScoreType

    @classmethod
    def of(cls, number: int, sample: ClassAnswers, inputs: Inputs) -> ClassReader:
        """`sample` is of the representative rows."""
        rows, scores, columns = sample.labels, inputs.models[number].scores, None
        assert isinstance(rows, PairRows)
        if scores is not None and sample.matrix is not None:
            given = column_classes(scores, true_labels(inputs.truth, inputs.classes).found, inputs.classes)
            columns = in_class_order(np.arange(len(given))[None], given, rows.naming.classes)[0]
        row_metrics = sample.plan.selection.of_type(RowMetric)
        return cls(
            number,
            rows.naming,
            rows.true.astype(np.int64),
            rows.predicted,
            columns,
            row_metrics,
            sample.plan.score_type,
        )

    def __call__(self, rows: BatchRows) -> BatchAnswers:
        given, scores = rows.predicted[self.model], rows.scores[self.model]
        scores = None if scores is None or self.columns is None else scores[:, self.columns]
        if given is not None or scores is None:
            # Where answers are counted, a model with scores alone answers alike in every row.
            predicted = self.predicted[rows.truth if given is None else given]
            return BatchAnswers(self.true[rows.truth], predicted, scores, 0)
        top, ties = top_classes(scores, self.naming.classes)
        return BatchAnswers(self.true[rows.truth], top, scores, ties)

    def cells(self, answers: BatchAnswers, scopes: Array) -> Array:
        """One number for each row's scope, true class and answer."""
        return (
            scopes.astype(np.int64) * self.naming.width + answers.true
        ) * self.naming.width + answers.predicted

    def row_values(self, answers: BatchAnswers) -> Iterator[Array]:
        assert answers.scores is not None or not self.row_metrics
        return (
            metric.of_rows(answers.true, np.asarray(answers.scores), self.score_type)
            for metric in self.row_metrics
        )


class ClassCounts(NamedTuple):
    """Of one model."""

    cells: Array  # those that have rows, rising
    masses: Array
    norms: Array | None
    row_sums: Array  # by row metric and scope: mass times value, where the heaviest weight counts as about 1
    ties: int
    # By whether the baseline is right, times 2, plus whether this model is: with weights, and without
    rights: Totals
    cases: Totals

    def merge(self, other: ClassCounts) -> ClassCounts:
        places, cells = group_numbers(np.append(self.cells, other.cells))
        mine, theirs = places[: len(self.cells)], places[len(self.cells) :]
        masses, norms = np.zeros(len(cells), self.masses.dtype), None
        masses[mine] = self.masses
        masses[theirs] += other.masses
        if self.norms is not None and other.norms is not None:
            norms = np.zeros(len(cells))
            norms[mine] = self.norms
            norms[theirs] = np.hypot(norms[theirs], other.norms)
        sums = self.row_sums + other.row_sums, self.ties + other.ties
        return ClassCounts(
            cells, masses, norms, *sums, self.rights.merge(other.rights), self.cases.merge(other.cases)
        )

    def entries(self, reader: ClassReader, scope: int) -> slice:
        return slice(
            *np.searchsorted(self.cells, np.array([scope, scope + 1]) * reader.naming.width**2).tolist()
        )

    def tally(self, reader: ClassReader, scope: int, rows: int) -> PairTally:
        own = self.entries(reader, scope)
        true, predicted = np.divmod(self.cells[own] % reader.naming.width**2, reader.naming.width)
        norms = None if self.norms is None else self.norms[own]
        return PairTally(reader.naming, rows, self.masses[own], true, predicted, norms)


def _cell_totals(rows: BatchRows, by_scoping: list[Array]) -> tuple[Array, Array, Array | None]:
    parts = [
        (cells, *rows.sampling.totals(places, len(cells))) for places, cells in map(group_numbers, by_scoping)
    ]
    cells, masses, norms = zip(*parts, strict=True)
    return np.concatenate(cells), np.concatenate(masses), None if norms[0] is None else np.concatenate(norms)


def count_classes(job: Job, readers: list[ClassReader], scale: float) -> list[ClassCounts]:
    """`scale` brings the heaviest weight near 1."""
    size = job.scopes

    def read(rows: BatchRows) -> list[ClassCounts]:
        scopings, found, first_right = rows.scopings(), [], None
        scaled = scale * (1 if rows.sampling.masses is None else rows.sampling.masses)
        for reader in readers:
            answers = reader(rows)
            cells, masses, norms = _cell_totals(rows, [reader.cells(answers, scopes) for scopes in scopings])
            sums = [
                sum(np.bincount(scopes, scaled * values, size) for scopes in scopings)
                for values in reader.row_values(answers)
            ]
            right = (answers.true == answers.predicted).view(np.uint8)
            first_right = right if first_right is None else first_right
            unweighted = rows._replace(sampling=rows.sampling._replace(weights=None))
            rights = (Totals.of(each, 2 * first_right + right, size, 4) for each in (rows, unweighted))
            found.append(ClassCounts(cells, masses, norms, np.array(sums), answers.ties, *rights))
        return found

    counted = job.reduce(read, lambda first, second: [a.merge(b) for a, b in zip(first, second, strict=True)])
    job.check_total(counted[0].rights.masses[WHOLE])
    return counted
