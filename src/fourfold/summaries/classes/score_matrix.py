"""Rows with a score for each class, and what their metrics and intervals need."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label, concatenated, of_group
from fourfold.inputs.column import Column
from fourfold.inputs.groups import ONE_GROUP, Groups, Segments
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import outside_unit_range, sortable
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.scores import unnormalised
from fourfold.metrics import classes as formulas
from fourfold.metrics import ranks
from fourfold.metrics.means import MeanMetric, Predictions, Ratio
from fourfold.metrics.metric import Metric
from fourfold.metrics.spans import ScoreMetric
from fourfold.summaries.binary.score_table import RankOrder, ScoreTable, tabulate
from fourfold.summaries.classes.tally import Naming, judged_sampling
from fourfold.uncertainty.influence import first_pass

T = TypeVar("T")

# Columns are copied out this many at a time, so that each line of memory is read once.
COLUMNS_AT_ONCE = 8
CELLS_IN_CACHE = 1 << 15


class ClassColumn(NamedTuple):
    """One class against the rest."""

    place: int
    truth: Array
    scores: Array
    rows: Array | None = None  # those that these stand for, if the label is ignored in others


@dataclass(eq=False)
class ScoreMatrix:
    """It keeps the rows. They take less room than a table of distinct scores for each class would, and the
    variance of an average over classes depends on which scores share a row."""

    naming: Naming
    truth: Array  # each row's index among the classes or, for several labels to a row, a boolean matrix
    scores: Array
    sampling: Sampling
    groups: Groups = ONE_GROUP  # of the rows
    score_type: ScoreType = ScoreType.UNSTATED
    # Marks the ignored cells of `truth`, which are False there. No row is all ignored.
    unjudged: Array | None = None

    @property
    def classes(self) -> list[Label]:
        return self.naming.classes

    @property
    def multilabel(self) -> bool:
        return self.truth.ndim == 2

    @property
    def averages(self) -> tuple[str, ...]:
        return formulas.LABEL_AVERAGES if self.multilabel else formulas.AVERAGES

    @cached_property
    def masses(self) -> Array:
        masses = np.ones(self.sampling.rows) if self.sampling.masses is None else self.sampling.masses
        return masses.astype(np.int64) if self.sampling.weights is None else masses

    @cached_property
    def supports(self) -> Array:
        """The mass of each class's true rows."""
        rows, labels = np.nonzero(self.truth) if self.multilabel else (np.arange(len(self.truth)), self.truth)
        size, groups = len(self.classes), self.groups
        places = groups.flat(labels, size, rows if self.multilabel else None)
        sums = np.bincount(places, self.masses[rows], groups.count * size).reshape(*groups.shape, size)
        return sums.astype(np.int64) if self.sampling.weights is None else sums

    @property
    def prevalences(self) -> Array:
        return np.minimum(self.supports / self.groups.total(self.masses)[..., None], 1)

    @property
    def judged(self) -> Array | float:
        """For each class, the share of the mass in which it is not ignored."""
        if self.unjudged is None:
            return 1.0
        return (self.groups.total(~self.unjudged.T * self.masses) / self.groups.total(self.masses)).T

    def indicators(self) -> Array:
        return self.truth if self.multilabel else self.truth[:, None] == np.arange(len(self.classes))

    def _column(self, place: int, scores: Array) -> ClassColumn:
        marks = (self.truth[:, place].copy() if self.multilabel else self.truth == place).view(np.uint8)
        if self.unjudged is None or not self.unjudged[:, place].any():
            return ClassColumn(place, marks, scores)
        rows = np.flatnonzero(~self.unjudged[:, place])
        return ClassColumn(place, marks[rows], scores[rows], rows)

    def sampling_of(self, column: ClassColumn) -> Sampling:
        if column.rows is None:
            return self.sampling
        return judged_sampling(self.sampling, column.rows, self.classes[column.place])

    def table(self, place: int) -> ScoreTable:
        column = self._column(place, self.scores[:, place])
        table = tabulate(column.truth, column.scores, self.sampling_of(column), (self.classes[place], None))
        return table._replace(score_type=self.score_type)

    def take(self, rows: Array, sampling: Sampling, groups: Groups = ONE_GROUP) -> ScoreMatrix:
        truth, scores, unjudged = of_group((self.truth, self.scores, self.unjudged), rows)
        return ScoreMatrix(self.naming, truth, scores, sampling, groups, self.score_type, unjudged)

    def of_own_class(self, by_class: Array) -> Array:
        """For each row, its group's value for its true class, or their sum over its labels."""
        if self.multilabel:
            axes = "ij,ji->i" if self.groups.shape else "ij,j"
            return np.einsum(axes, self.truth, self.groups.each(by_class.T))
        return by_class.reshape(-1)[self.groups.flat(self.truth, len(self.classes))]

    def detached(self) -> ScoreMatrix:
        """With no view of a caller's array."""
        truth, scores = self.truth.copy(), kernels.copied(self.scores)
        return replace(self, truth=truth, scores=scores, sampling=self.sampling.copy(), groups=ONE_GROUP)

    def by_columns(self, read: Callable[[list[ClassColumn]], T], needs_positives: bool = True) -> list[T]:
        """`read` on a few classes at a time, on threads. A background is not among them."""
        parts = self._parts(needs_positives)
        return kernels.run(lambda number: read(self._columns(parts[number])), len(parts))

    def by_columns_in_order(
        self, read: Callable[[list[ClassColumn]], Callable[[], object]], needs_positives: bool
    ) -> None:
        """The same, where `read` gives a last step that adds to one sum."""
        parts = self._parts(needs_positives)
        kernels.run_in_order(lambda number: read(self._columns(parts[number])), len(parts))

    def _parts(self, needs_positives: bool) -> list[Array]:
        has_rows = self.supports.reshape(-1, len(self.classes)).any(axis=0)
        is_judged = True if self.unjudged is None else ~self.unjudged.all(axis=0)
        places = np.flatnonzero((has_rows | (not needs_positives)) & self.naming.averaged & is_judged)
        return [places[start : start + COLUMNS_AT_ONCE] for start in range(0, len(places), COLUMNS_AT_ONCE)]

    def _columns(self, places: Array) -> list[ClassColumn]:
        columns = np.empty((len(places), len(self.scores)), self.scores.dtype)
        for start in range(0, len(self.scores), CELLS_IN_CACHE // COLUMNS_AT_ONCE):
            rows = slice(start, start + CELLS_IN_CACHE // COLUMNS_AT_ONCE)
            columns[:, rows] = self.scores[rows, places].T
        return [*map(self._column, places.tolist(), columns)]

    def flattened(self) -> tuple[Array, Array, Sampling]:
        """Every row's every class as a binary row of its own, as a micro average reads them."""
        columns = self.naming.averaged if self.naming.background else slice(None)
        scores = self.scores[:, columns]
        weights, counts = (None if a is None else np.repeat(a, scores.shape[1]) for a in self.sampling[1:3])
        truth = np.ascontiguousarray(self.indicators()[:, columns]).reshape(-1).view(np.uint8)
        scores, sampling = scores.reshape(-1), Sampling(scores.size, weights, counts)
        if self.unjudged is None:
            return truth, scores, sampling
        cells = np.flatnonzero(~self.unjudged)
        return truth[cells], scores[cells], sampling.take(cells)

    def balanced(self) -> ScoreMatrix:
        """With the same mass in each class. Its AUC against the rest is then the mean AUC against each."""
        weights = 1.0 if self.sampling.weights is None else self.sampling.weights
        sampling = self.sampling._replace(weights=weights / self.of_own_class(self.supports))
        return replace(self, sampling=sampling)

    def class_values(self, metric: ScoreMetric) -> Array:
        """Each class against the rest."""
        values = np.full(len(self.classes), np.nan)

        def read(columns: list[ClassColumn]) -> None:
            for own in columns:
                rows = own.truth, own.scores, self.sampling_of(own)
                values[own.place] = _binary_value(metric, *rows, self.score_type)

        self.by_columns(read, bool(metric.needs))
        return values

    def terms(self, metric: MeanMetric | ScoreMetric) -> Ratio:
        """What each row scores alone."""

        def read(part: slice) -> Ratio:
            truth, scores = self.truth[part], self.scores[part]
            if isinstance(metric, MeanMetric):
                return metric.terms(Predictions(truth, None, scores, self.score_type))
            # Each row is a ranking of its own.
            judged = np.ones(truth.shape, bool) if self.unjudged is None else ~self.unjudged[part]
            rows, flags = Segments.of_codes(np.nonzero(judged)[0]), truth[judged].view(np.uint8)
            cells = flags, scores[judged], Sampling(len(flags))
            ranked = RankOrder.of_rows(*cells, self.score_type, groups=rows, with_order=False)
            values = first_pass([metric], ranked.table.spans())[0].value
            return Ratio(np.where(gaps := np.isnan(values), 0, values), ~gaps * 1.0)

        step = max(1, 4 * CELLS_IN_CACHE // len(self.classes))
        return concatenated(kernels.run_chunks(read, len(self.truth), step))

    def value(self, metric: Metric, average: str) -> float:
        """`average` applies to a binary metric; the others read all classes at once."""
        if isinstance(metric, MeanMetric) or (isinstance(metric, ScoreMetric) and average == "samples"):
            return float(self.terms(metric).linearized(self.sampling.masses).value)
        if not isinstance(metric, ScoreMetric):
            return self.balanced().value(ranks.roc_auc, "macro")
        if average == "micro":
            return _binary_value(metric, *self.flattened(), self.score_type)
        return self.averaged(self.class_values(metric), average)

    def averaged(self, values: Array, average: str) -> float:
        return float(formulas.mean_of_defined(values, self.supports if average == "weighted" else 1.0))


def _binary_value(
    metric: ScoreMetric, truth: Array, scores: Array, sampling: Sampling, score_type: ScoreType
) -> float:
    """One metric of binary rows, by the shortest way."""
    if isinstance(metric, ranks.SweptMetric):
        return metric.of_sweeps(kernels.sweep_rows(truth, sortable(scores), sampling.masses))
    plain = sampling.unclustered()
    return metric(tabulate(truth, scores, plain, (None, None))._replace(score_type=score_type).spans())


def confidence_in(scores: Array, predicted: Array, score_type: ScoreType) -> Array:
    """From a column for each class. An answer that is no class has a probability of 0."""
    own = scores[np.arange(len(predicted)), np.minimum(predicted, scores.shape[1] - 1)]
    own = score_type.probabilities(own) if score_type is ScoreType.LOGIT else own
    return np.where(predicted < scores.shape[1], own, 0)


def why_not_probabilities(matrix: ScoreMatrix, source: Column | None, summed: bool) -> str | None:
    """`source` says where the scores came from, and `summed` whether each row must sum to 1."""
    if matrix.score_type is ScoreType.LOGIT or matrix.score_type.is_marker:
        return matrix.score_type.why_no_probabilities()
    source = source or Column("y_score", matrix.scores)
    outside = outside_unit_range(source, matrix.scores)
    return outside or (unnormalised(source, matrix.scores) if summed else None)
