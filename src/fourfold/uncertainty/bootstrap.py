"""The Poisson bootstrap: each case, or each cluster, enters a replicate a Poisson(1) number of times."""

from __future__ import annotations

import math

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.sampling import Sampling


class Resampler:
    """The replicates of some rows. Models on the same rows get the same draws, which pairs them."""

    def __init__(self, sampling: Sampling, replicates: int, seed: int) -> None:
        self._sampling, self.replicates, self._seed = sampling, replicates, seed
        # Nearby seeds must give unrelated streams.
        self._key = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])

    @property
    def draws_units(self) -> bool:
        """False where a row stands for several independent cases, each of which needs a draw."""
        return self._sampling.counts is None or self._sampling.clusters is not None

    def replicate(self, number: int) -> Sampling:
        """The same rows, with a count of how often each was drawn. Counts may be zero."""
        rows, weights, counts, clusters, names = self._sampling
        if not self.draws_units:
            assert counts is not None
            return Sampling(rows, weights, np.random.default_rng([self._seed, number]).poisson(counts) * 1.0)
        draws = np.empty(rows if names is None else len(names))
        kernels.draw_units(self._key, number, draws)
        draws = draws if clusters is None else draws[clusters]
        return Sampling(rows, weights, draws if counts is None else draws * counts)

    def totals(self, codes: Array, size: int) -> Array:
        """The mass of each code in each replicate."""
        found = kernels.run(lambda number: self.replicate(number).totals(codes, size)[0], self.replicates)
        return np.stack(found)

    def sweeps(self, truth: Array, places: kernels.Places) -> Array:
        """Each replicate's wins, losses, precision credit and positives, many replicates to a pass."""
        order, clusters, masses = places.order, self._sampling.clusters, self._sampling.masses
        masses = np.ones(len(order)) if masses is None else masses[order] * kernels.unit_scale(masses.sum())
        ordered = (places.blocks[order], truth[order], order if clusters is None else clusters[order], masses)
        width = kernels.REPLICATES_PER_SWEEP
        sums = np.empty((-(-self.replicates // width), width, 4))
        kernels.run(
            lambda part: kernels.sweep_replicates(self._key, part * width, *ordered, sums[part]), len(sums)
        )
        return sums.reshape(-1, 4)[: self.replicates]


def percentiles(values: Array, level: float) -> tuple[float, float]:
    """The middle `level` of the replicates in which the metric is defined, rounded outward."""
    defined = np.sort(values[~np.isnan(values)])
    if not len(defined):
        return np.nan, np.nan
    outside = max(int((len(defined) + 1) * (1 - level) / 2 + 1e-9) - 1, 0)
    return float(defined[outside]), float(defined[-1 - outside])


def has_width(low: float, high: float) -> bool:
    """Whether replicates differ by more than rounding."""
    return low < high and not math.isclose(low, high, rel_tol=1e-12, abs_tol=1e-14)
