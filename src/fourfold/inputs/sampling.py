"""How the rows were sampled: their weights, how many cases each stands for, and their clusters."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array


class Sampling(NamedTuple):
    rows: int
    weights: Array | None = None  # float64, above zero
    counts: Array | None = None  # float64, whole and above zero
    clusters: Array | None = None  # each row's index into cluster_names
    cluster_names: Array | None = None

    @property
    def masses(self) -> Array | None:
        """What each row adds to a count, or None where that is 1."""
        if self.weights is None or self.counts is None:
            return self.counts if self.weights is None else self.weights
        return self.weights * self.counts

    def take(self, rows: Array) -> Sampling:
        weights, counts, clusters = (None if a is None else a[rows] for a in self[1:4])
        names = self.cluster_names
        if clusters is not None and names is not None:
            used = kernels.locate(clusters)
            clusters, names = used.blocks, names[used.scores]
        return Sampling(len(rows), weights, counts, clusters, names)

    def unclustered(self) -> Sampling:
        return Sampling(self.rows, self.weights, self.counts)

    def copy(self) -> Sampling:
        """With no view of a caller's array."""
        return Sampling(self.rows, *(None if array is None else kernels.copied(array) for array in self[1:]))

    def totals(self, codes: Array, size: int) -> tuple[Array, Array | None]:
        """The mass of each code and, if weighted, the root of its sum of squared weights."""
        return kernels.totals(codes, size, self.weights, self.counts)

    def shares(self) -> Array:
        """Each row's part of the whole mass."""
        masses = self.masses
        return np.full(self.rows, 1 / self.rows) if masses is None else masses / masses.sum()
