"""How 2x2 tables vary.

`shares` holds TP, FP, FN and TN as parts of their total. `gram` is the 4x4 sum, over the independent units
(cases or clusters), of the outer product of each unit's shares. A metric with the gradient g then has the
variance g' gram g, whatever the weights and clusters. Leading axes run over classes or slices.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, of_group
from fourfold.metrics import counts
from fourfold.metrics.counts import ALL, MARGINS, NEGATIVES, POSITIVES, as_tables, cells_of, mask, steps_like
from fourfold.metrics.metric import Metric
from fourfold.uncertainty.limits import missed_weights
from fourfold.uncertainty.spread import effective_size

_EYE = np.eye(4)


def covariance(first: Array, gram: Array, second: Array) -> Array:
    return np.einsum("...i,...ij,...j", first, gram, second)


def totals_in(cells: Array, *cell_sets: str) -> Array:
    """By set of cells and table."""
    return np.einsum("mi,...i->m...", _members(cell_sets)[0], cells)


def units_in(shares: Array, gram: Array, *cell_sets: str) -> Array:
    """Likewise, the effective number of units: with plain rows, the number of rows."""
    squares = np.einsum("mij,...ij->m...", _members(cell_sets)[1], gram)
    return effective_size(totals_in(shares, *cell_sets), squares)


@lru_cache(64)
def _members(cell_sets: tuple[str, ...]) -> tuple[Array, Array]:
    members = np.array([mask(cells) for cells in cell_sets])
    return members, members[:, :, None] * members[:, None]


class Sizes(NamedTuple):
    """Effective numbers of independent units."""

    positives: Array
    negatives: Array
    rows: Array
    prevalence: Array  # the positives' share of the mass
    of_rows: Sizes | None = None  # where those are numbers of clusters

    @classmethod
    def of_table(cls, shares: Array, gram: Array) -> Sizes:
        positives, negatives, rows = units_in(shares, gram, MARGINS[POSITIVES], MARGINS[NEGATIVES], ALL)
        with np.errstate(invalid="ignore"):
            return cls(positives, negatives, rows, counts.prevalence.formula(*shares.T).T)

    def behind(self, metric: Metric) -> Array:
        """Those of the scarcer class, unless the metric is a mean over all rows."""
        return np.minimum(self.positives, self.negatives) if metric.needs else self.rows

    def needed_by(self, metric: Metric) -> Array:
        """The same, but the positives alone if the metric has a value with no negatives."""
        return self.positives if metric.needs and NEGATIVES not in metric.needs else self.behind(metric)

    def enlarged(self, factor: float) -> Sizes:
        positives, negatives, rows = (each * factor for each in self[:3])
        of_rows = self.of_rows and self.of_rows.enlarged(factor)
        return Sizes(positives, negatives, rows, self.prevalence, of_rows)

    @property
    def of_contrast(self) -> Array:
        """The size behind a difference between the classes."""
        return self.positives * self.negatives / (self.positives + self.negatives)


class Tables(NamedTuple):
    """2x2 tables, and how they vary."""

    cells: Array  # int64, or float64 if weighted
    gram: Array
    squares: Array | None = None  # with clusters: the sum of the rows' squared shares in each cell

    @classmethod
    def of_cases(cls, cells: Array, norms: Array | None = None) -> Tables:
        """For independent rows. `norms` is the root of each cell's sum of squared weights."""
        whole = _whole(cells)
        squares = cells / whole / np.maximum(whole, 1e-300) if norms is None else (norms / whole) ** 2
        return cls(cells, squares[..., None] * _EYE)

    def clustered(self, gram: Array) -> Tables:
        """The same rows, in clusters with this Gram matrix."""
        return Tables(self.cells, gram, np.einsum("...ii->...i", self.gram))

    @property
    def of_rows(self) -> Tables:
        """As if there were no clusters."""
        return self if self.squares is None else Tables(self.cells, self.squares[..., None] * _EYE)

    def enlarged(self, factor: float) -> Tables:
        return Tables(self.cells, self.gram / factor, None if self.squares is None else self.squares / factor)

    def at(self, index: Array | int) -> Tables:
        return of_group(self, index)

    @property
    def shares(self) -> Array:
        return self.cells / _whole(self.cells)

    @property
    def row_squares(self) -> Array:
        return np.einsum("...ii->...i", self.gram) if self.squares is None else self.squares

    @property
    def sizes(self) -> Sizes:
        sizes = Sizes.of_table(self.shares, self.gram)
        return sizes if self.squares is None else sizes._replace(of_rows=self.of_rows.sizes)


def _whole(cells: Array) -> Array:
    whole = np.add.reduce(cells, -1, keepdims=True)
    return whole + (whole == 0)


def missed_in_cells(shares: Array, squares: Array, ratio: Array | float = np.nan) -> Array:
    """The share of a row missed in each of some cells, which take turns between the classes as TP, FP, FN and TN do.

    A cell's weight is that of its rows, each counting as much as it weighs. `ratio` is as `WeightRange` has it.
    """
    with np.errstate(all="ignore"):
        even = squares.sum(axis=-1, keepdims=True) / shares.sum(axis=-1, keepdims=True)
    if (np.abs(squares - even * shares) <= 1e-12 * squares).all():
        return np.broadcast_to(even, shares.shape)
    in_pairs = (each.reshape(*each.shape[:-1], -1, 2) for each in (shares, squares))
    shares, squares = (np.moveaxis(each, (-1, -2), (0, 1)) for each in in_pairs)
    with np.errstate(all="ignore"):
        weights = squares / shares
        of_class = squares.sum(axis=1, keepdims=True) / shares.sum(axis=1, keepdims=True)
        others = np.where(np.isnan(weights[::-1]), weights, weights[::-1])
        ratios = weights[0] / weights[1]
        # The lightest rows may show that the classes were sampled alike, but not that they were not.
        lightest = np.where(np.isnan(ratios).all(axis=0), np.nan, ratio)
        found = np.fmax(missed_weights(others, of_class, np.array([*ratios, lightest])[:, None]), weights)
    found = np.where(np.isnan(found), found[::-1], found)
    found = np.where(np.isnan(found), np.fmax(*of_class), found)
    return np.moveaxis(found, (0, 1), (-1, -2)).reshape(*found.shape[2:], -1)


def with_one_more(shares: Array, missed: Array) -> Array:
    """By cell, the tables with a missed row there."""
    cells = cells_of(shares)
    return as_tables(cells[:, None] + steps_like(cells) * cells_of(missed))
