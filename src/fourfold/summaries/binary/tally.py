"""The four cells of a binary table, with what is needed to tell how they vary."""

from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label, Values
from fourfold.inputs.classes import mark_positives, zero_one_labels
from fourfold.inputs.column import Column
from fourfold.inputs.labels import one_label
from fourfold.inputs.sampling import Sampling, Strata
from fourfold.uncertainty.spread import Units, gram
from fourfold.uncertainty.tables import Tables

Labels = tuple[Label, Label]  # positive and negative; None where unknown
Named = tuple[Array, Strata | None]  # the units' names, and their strata


class Tally(NamedTuple):
    cells: Array  # TP, FP, FN and TN: int64, or float64 if weighted
    rows: int
    labels: Labels = (None, None)
    # As uncertainty.tables defines it. None where each unit of each cell is one independent case.
    known_gram: Array | None = None
    # Each cluster's own cells, kept because a cluster may go on in a summary that is added later
    cluster_names: Array | None = None
    cluster_cells: Array | None = None
    # With clusters, as `Tables` has them. None where weighted rows were saved without them.
    squares: Array | None = None
    strata: Strata | None = None  # with them, a row that is a unit is kept as a cluster would be

    @property
    def weighted(self) -> bool:
        return self.cells.dtype.kind == "f"

    @property
    def clustered(self) -> bool:
        return self.cluster_names is not None and (self.strata is None or self.strata.of_clusters)

    @property
    def masses(self) -> Array:
        return self.cells

    @property
    def tables(self) -> Tables:
        if self.known_gram is None:
            return Tables.of_cases(self.cells)
        squares = None if self.strata and not self.clustered else self.squares
        return Tables(self.cells, self.known_gram, squares)

    @property
    def cluster_shares(self) -> Array | None:
        """By cell and cluster."""
        cells = self.cluster_cells
        return None if cells is None else np.divide(cells.T, cells.sum(), order="C")

    @property
    def shares(self) -> Array:
        return self.tables.shares

    @property
    def gram(self) -> Array:
        return self.tables.gram


def of_clusters(by_cluster: Array, units: Named, rows: int, labels: Labels, squares: Array | None) -> Tally:
    """Unweighted rows need no `squares`."""
    (names, strata), cells = units, by_cluster.sum(axis=0)
    squares = squares if cells.dtype.kind == "f" else Tables.of_cases(cells).gram.diagonal()
    tally = Tally(cells, rows, labels, None, names, by_cluster, squares, strata)
    return tally._replace(known_gram=gram(np.asarray(tally.cluster_shares)))


def of_cells(cells: Array, norms: Array | None, rows: int, labels: Labels) -> Tally:
    """For independent rows. `norms` is the root of each cell's sum of squared weights."""
    return Tally(cells, rows, labels, None if norms is None else Tables.of_cases(cells, norms).gram)


def cell_codes(truth: Array, predicted: Array) -> Array:
    """Each row's place in TP, FP, FN, TN."""
    return 3 - 2 * predicted - truth


def tally_flags(truth: Array, predicted: Array, sampling: Sampling, labels: Labels) -> Tally:
    rows, weights, counts, clusters, names, strata = sampling
    if weights is None and counts is None and clusters is None:
        return Tally(np.array(kernels.count_cells(truth, predicted)), rows, labels)
    codes = cell_codes(truth, predicted)
    if clusters is None or names is None:
        return of_cells(*sampling.totals(codes, 4), rows, labels)
    by_cluster, _ = sampling.totals(clusters * 4 + codes, len(names) * 4)
    squares = None if weights is None else Tables.of_cases(*sampling.totals(codes, 4)).gram.diagonal()
    return of_clusters(by_cluster.reshape(-1, 4), (names, strata), rows, labels, squares)


def tables_of(codes: Array, units: Units) -> tuple[Tables, Array | None]:
    """Each group's table, from its rows' `cell_codes`, and any clusters' shares in each cell."""
    tables, by_cluster = Tables.of_cases(*units.totals_by(codes, 4)), units.cluster_shares(codes)
    if by_cluster is not None and units.sampling.clustered:
        tables = tables.clustered(gram(by_cluster, units.unit_groups))
    return tables, by_cluster


def plain_tally(truth: Values, predicted: Values) -> Tally | None:
    """The commonest case, checked and counted in one pass: arrays of one integer type, all 0 or 1."""
    a, b = truth, predicted
    if (
        type(a) is type(b) is np.ndarray
        and a.dtype == b.dtype
        and a.dtype.kind in "biu"
        and a.dtype.isnative
        and a.shape == b.shape == (a.size or None,)
        and a.flags.c_contiguous & a.flags.aligned & b.flags.c_contiguous & b.flags.aligned
        and (cells := kernels.count_cells(a, b))
    ):
        return Tally(np.array(cells), len(a), zero_one_labels(a, cells[0] < len(a)))
    return None


def tally_labels(
    truth: Column, predicted: Column, sampling: Sampling, positive: Label | None, classes: list[Label] | None
) -> Tally:
    if (
        sampling.weights is sampling.counts is sampling.clusters is None
        and truth.levels is predicted.levels is None
        and classes is None
        and one_label(positive) in (None, 1)
        and (tally := plain_tally(truth.values, predicted.values))
    ):
        return tally
    marks = mark_positives(truth, [predicted], positive, classes)
    return tally_flags(marks.flags[0], marks.flags[1], sampling, (marks.positive, marks.negative))
