"""The two forms of a tally: a confusion matrix as a list of its filled cells, and rows with several labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label
from fourfold.errors import InputError
from fourfold.inputs.groups import ONE_GROUP, Groups, group_numbers, one_of_each
from fourfold.inputs.label_sets import expanded_runs
from fourfold.inputs.sampling import Sampling, Strata, pooled
from fourfold.metrics import classes as formulas
from fourfold.metrics.classes import MatrixCells, WholeMetric
from fourfold.metrics.counts import FN, FP, TN, TP, CountMetric
from fourfold.metrics.means import Linearized, Ratio
from fourfold.metrics.metric import Metric
from fourfold.summaries.binary.tally import cell_codes
from fourfold.summaries.classes.tally import ClassTally, Naming, Placements

# Up to this many cells, counting into a square table is quicker than sorting.
DENSE_CELLS = 1 << 20
Marked: TypeAlias = tuple[Array, Array]  # the row and the index of each label


@dataclass(eq=False)
class PairTally(ClassTally):
    """An entry for each distinct true and predicted label; with clusters, for each in each cluster."""

    averages, multilabel = formulas.AVERAGES, False
    whole_metrics = formulas.WHOLE_METRICS

    true: Array
    predicted: Array
    norms: Array | None = None  # the root of each entry's sum of squared weights; None if unweighted
    clusters: Array | None = None
    cluster_names: Array | None = None
    strata: Strata | None = None

    @cached_property
    def sampling(self) -> Sampling:
        rows = Sampling(len(self.masses), None, self.masses * 1.0)
        rows = rows if self.norms is None else Sampling.of_totals(self.masses, self.norms)
        return Sampling(*rows[:3], self.clusters, self.cluster_names, self.strata)

    @cached_property
    def placements(self) -> Placements:
        right = self.true == self.predicted
        wrong = np.flatnonzero(~right)
        return Placements(
            np.concatenate([np.arange(len(right)), wrong]),
            np.concatenate([self.true, self.predicted[wrong]]),
            np.concatenate([np.where(right, TP, FN), np.full(len(wrong), FP)]),
        )

    def reweighted(self, masses: Array) -> Self:
        return replace(self, masses=masses)

    def _of_entries(self, metric: Metric) -> Linearized:
        assert isinstance(metric, WholeMetric)
        size, positions = len(self.classes), None
        if metric.ordinal and (reason := self.naming.why_unordered()):
            raise InputError(f"{metric.name} cannot be measured: {reason}.")
        if metric.ordinal and not self.naming.ordered:
            positions = self.naming.positions()
        predicted = np.minimum(self.predicted, size)
        return metric.of_matrix(MatrixCells(self.true, predicted, self.masses, size, positions, self.groups))

    def pooled(self) -> PairTally:
        """With each cell listed once, whatever the clusters."""
        if self.clusters is None:
            return self
        return grouped(replace(self, clusters=None, cluster_names=None, strata=None))

    def matrix(self, shown: list[Label]) -> Array:
        """Truth by rows and predictions by columns, with the invalid answers in one last column.

        `shown` has every class that occurs, and perhaps more.
        """
        index = {label: place for place, label in enumerate(shown)}
        places = np.array([index.get(label, len(shown)) for label in self.classes + self.naming.invalid])
        matrix = np.zeros((len(shown), len(shown) + 1), self.masses.dtype)
        np.add.at(matrix, (places[self.true], places[self.predicted]), self.masses)
        return matrix

    def most_confused(self, limit: int) -> list[tuple[Label, Label, float]]:
        cells = self.pooled()
        wrong = np.flatnonzero(~cells.correct & (cells.predicted < len(self.classes)) & (cells.masses > 0))
        top = wrong[np.argsort(-cells.masses[wrong], kind="stable")[:limit]].tolist()
        pairs = zip(cells.true[top], cells.predicted[top], cells.masses[top].tolist(), strict=True)
        return [(self.classes[true], self.classes[predicted], mass) for true, predicted, mass in pairs]


def group_pairs(
    naming: Naming, true: Array, predicted: Array, clusters: Array | None
) -> tuple[Array, Array, Array, Array | None]:
    """Each row's entry, and each entry's true label, predicted label and cluster."""
    width = naming.width
    entries, pairs = group_numbers(true.astype(np.int64, copy=False) * width + predicted)
    if clusters is not None:
        entries, keys = group_numbers(clusters * len(pairs) + entries)
        clusters, pairs = keys // len(pairs), pairs[keys % len(pairs)]
    return entries, pairs // width, pairs % width, clusters


def tally_entries(
    naming: Naming, true: Array, predicted: Array, sampling: Sampling, groups: Groups = ONE_GROUP
) -> tuple[PairTally, Array]:
    """The tally, and each row's entry in it."""
    owners = sampling.clusters
    if owners is None and groups is not ONE_GROUP:
        owners = groups.flat(np.zeros(1, np.int64), 1)
    entries, true, predicted, owners = group_pairs(naming, true, predicted, owners)
    masses, norms = sampling.totals(entries, len(true))
    if norms is not None:
        # Each entry has a row, though a weight that is tiny beside the largest may be rounded to nothing.
        masses = np.maximum(masses, np.finfo(float).smallest_subnormal)
    clusters = None if sampling.clusters is None else owners
    groups = groups if groups is ONE_GROUP else groups.of_parts(one_of_each(entries))
    units = clusters, sampling.cluster_names, sampling.strata
    return PairTally(naming, sampling.rows, masses, true, predicted, norms, *units, groups=groups), entries


def tally_pairs(naming: Naming, true: Array, predicted: Array, sampling: Sampling) -> PairTally:
    """From each row's index among the classes, and among the classes and invalid answers."""
    width, size = naming.width, len(naming.classes) * naming.width
    if sampling.clusters is not None or size > min(DENSE_CELLS, 16 * sampling.rows):
        return tally_entries(naming, true, predicted, sampling)[0]
    if sampling.weights is None and sampling.counts is None:
        # A piece at a time, the codes of the pairs stay in cache.
        step = max(1 << 16, 16 * size)
        pieces = kernels.run_chunks(
            lambda at: kernels.totals(true[at] * width + predicted[at], size)[0], len(true), step
        )
        masses, norms = np.sum(pieces, axis=0), None
    else:
        masses, norms = sampling.totals(true * width + predicted, size)
    used = np.flatnonzero(masses)
    norms = None if norms is None else norms[used]
    return PairTally(naming, sampling.rows, masses[used], used // width, used % width, norms)


def grouped(tally: PairTally) -> PairTally:
    """With the entries that are alike added up."""
    entries, true, predicted, clusters = group_pairs(
        tally.naming, tally.true, tally.predicted, tally.clusters
    )
    masses, norms = pooled(entries, len(true), tally.masses, tally.norms)
    return replace(tally, masses=masses, true=true, predicted=predicted, norms=norms, clusters=clusters)


@dataclass(eq=False)
class LabelTally(ClassTally):
    """An entry for each row, since few rows need be alike."""

    averages, multilabel = formulas.LABEL_AVERAGES, True
    whole_metrics = formulas.WHOLE_LABEL_METRICS

    row_placements: Placements  # in the order of the rows
    row_sampling: Sampling

    @classmethod
    def of_rows(
        cls, naming: Naming, placements: Placements, sampling: Sampling, groups: Groups = ONE_GROUP
    ) -> Self:
        masses = np.ones(sampling.rows) if sampling.masses is None else sampling.masses
        masses = masses.astype(np.int64 if sampling.weights is None else float)
        return cls(naming, sampling.rows, masses, placements, sampling, groups=groups)

    @property
    def sampling(self) -> Sampling:
        return self.row_sampling

    @property
    def placements(self) -> Placements:
        return self.row_placements

    def reweighted(self, masses: Array) -> Self:
        replicate = replace(self, masses=masses)
        replicate.row_cells, replicate.correct = self.row_cells, self.correct
        return replicate

    @cached_property
    def _runs(self) -> tuple[Array, Array]:
        sizes = np.bincount(self.placements.entries, minlength=len(self.masses))
        return np.cumsum(sizes) - sizes, sizes

    def take(self, rows: Array, sampling: Sampling, groups: Groups) -> Self:
        entries, picks = expanded_runs(*self._runs, rows)
        placements = Placements(entries, self.placements.labels[picks], self.placements.cells[picks])
        return self.of_rows(self.naming, placements, sampling, groups)

    @cached_property
    def row_cells(self) -> Array:
        """Each row's own table, over the labels. An invalid answer is a false positive here."""
        entries, labels, cells = self.placements
        size, rows = len(self.classes), len(self.masses)
        tables = np.bincount(entries * 4 + cells, minlength=4 * rows).reshape(rows, 4)
        tables[:, TN] = size - np.bincount(entries[labels < size], minlength=rows)
        return tables

    def indicators(self) -> tuple[Array, Array]:
        """The truth and the predictions, by row and label."""
        cells = np.full((len(self.masses), self.naming.width), TN, np.uint8)
        cells[self.placements[:2]] = self.placements.cells
        cells = cells[:, : len(self.classes)]
        return np.isin(cells, (TP, FN)), np.isin(cells, (TP, FP))

    def _of_entries(self, metric: Metric) -> Linearized:
        if isinstance(metric, CountMetric):
            by_row = Ratio.of_defined(formulas.class_values(metric, self.row_cells))
            return by_row.linearized(self.masses, self.groups)
        assert isinstance(metric, WholeMetric)
        return metric.of_row_tables(self.row_cells, len(self.classes), self.masses, self.groups)


def tally_label_sets(
    naming: Naming, truth: Marked, predicted: Marked, sampling: Sampling, unjudged: Array | None
) -> LabelTally:
    """`unjudged` is a matrix that marks the ignored cells."""
    width, sides = naming.width, [truth, predicted, *([] if unjudged is None else [np.nonzero(unjudged)])]
    keys = np.concatenate([rows * width + labels for rows, labels in sides])
    places, keys = group_numbers(keys) if len(keys) else (keys, keys)
    is_true, is_predicted = np.zeros((2, len(keys)), bool)
    true, called, ignored = np.split(places, np.cumsum([len(truth[0]), len(predicted[0])]))
    is_true[true] = is_predicted[called] = True
    is_true[ignored] = is_predicted[ignored] = False
    cells = cell_codes(is_true.view(np.uint8), is_predicted.view(np.uint8))
    return LabelTally.of_rows(naming, Placements(keys // width, keys % width, cells), sampling.copy())
