"""The Poisson bootstrap: each case, or each cluster, enters a replicate a Poisson(1) number of times."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from fourfold import kernels, progress
from fourfold.arrays import Array, stacked
from fourfold.inputs.sampling import Sampling, Strata
from fourfold.metrics.means import Ratio
from fourfold.uncertainty.design import stratum_factors
from fourfold.uncertainty.limits import Errors

# The bootstrap covers under about 92% with fewer mistakes or clusters than these, or more standard errors of bias.
FEWEST_EVENTS, FEWEST_CLUSTERS, MOST_BIAS = 6, 20, 0.2


class Resampler:
    """The replicates of some rows. Models on the same rows get the same draws, which pairs them."""

    def __init__(self, sampling: Sampling, replicates: int, seed: int) -> None:
        self.sampling, self.replicates, self._seed = sampling, replicates, seed
        # Nearby seeds must give unrelated streams.
        self._key = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])

    @property
    def draws_units(self) -> bool:
        """Whether each unit gets a Poisson draw: not in strata, nor where a row stands for several cases."""
        sampling = self.sampling
        return sampling.strata is None and (sampling.counts is None or sampling.clusters is not None)

    def replicate(self, number: int) -> Sampling:
        """The same rows, with a count of how often each was drawn. Counts may be zero."""
        rows, weights, counts, clusters, names, strata = self.sampling
        if strata is not None:
            draws = _within_strata(strata, np.random.default_rng([self._seed, number]))
            stretches = stratum_factors(strata)[0][strata.codes[clusters]]
            weights = stretches if weights is None else weights * stretches
        elif self.draws_units:
            draws = np.empty(rows if names is None else len(names))
            kernels.draw_units(self._key, number, draws)
        else:
            draws = np.random.default_rng([self._seed, number]).poisson(np.asarray(counts)) * 1.0
            return Sampling(rows, weights, draws)
        draws = draws if clusters is None else draws[clusters]
        return Sampling(rows, weights, draws if counts is None else draws * counts)

    def sums(self, summands: Sequence[tuple[Array, int, Array | float]]) -> list[Array]:
        """Each summand has the rows' codes, how many codes there are, and the rows' amounts per unit of mass.

        Gives its total by replicate and code. All totals share some scale, which keeps them in range.
        """
        if not self.draws_units:

            def totals(number: int) -> tuple[Array, ...]:
                masses = np.asarray(self.replicate(number).masses)
                masses = masses * kernels.unit_scale(masses.sum())
                return tuple(np.bincount(codes, masses * amounts, size) for codes, size, amounts in summands)

            return [*stacked(kernels.run(totals, self.replicates))]
        masses, clusters = self._masses(), self.sampling.clusters
        units = np.arange(len(masses)) if clusters is None else clusters
        ends = np.cumsum([each[1] for each in summands])
        slots, amounts = np.empty((len(masses), len(ends)), np.int64), np.empty((len(masses), len(ends)))
        for column, (codes, size, amount) in enumerate(summands):
            slots[:, column], amounts[:, column] = codes + (ends[column] - size), masses * amount

        def total(first: int) -> Array:
            found = np.zeros((ends[-1], kernels.REPLICATES_PER_SWEEP))
            kernels.total_replicates(self._key, first, units, slots, amounts, found)
            return found.T

        return np.split(self._in_passes(total), ends[:-1], axis=1)

    def means(self, terms: Ratio) -> Array:
        """An infinite amount counts only where some row that has it is drawn."""
        amounts, denominators = terms
        is_infinite = np.isinf(amounts)
        finite = is_infinite.view(np.uint8), 2, np.where(is_infinite, np.sign(amounts), amounts)
        below = np.zeros(len(amounts), np.uint8), 1, 1.0 if denominators is None else denominators
        (total, infinite), (size,) = (each.T for each in self.sums([finite, below]))
        with np.errstate(all="ignore"):
            return np.where(infinite, infinite * np.inf, total / size)

    def sweeps(self, truth: Array, places: kernels.Places) -> Array:
        """Each replicate's wins, losses, precision credit and positives."""
        return self._in_order(kernels.sweep_replicates, 4, truth, places)

    def outlines(self, truth: Array, places: kernels.Places) -> Array:
        """By class, replicate and block: tables of four blocks that keep the widest gap and the equal error rate."""
        corners = self._in_order(kernels.corner_replicates, 8, truth, places).reshape(-1, 2, 4)
        return np.diff(np.sort(corners), prepend=0).swapaxes(0, 1)

    def _masses(self) -> Array:
        masses = self.sampling.masses
        return np.ones(self.sampling.rows) if masses is None else masses * kernels.unit_scale(masses.sum())

    def _in_order(
        self, kernel: Callable[..., None], width: int, truth: Array, places: kernels.Places
    ) -> Array:
        order, clusters = places.order, self.sampling.clusters
        units = order if clusters is None else clusters[order]
        rows = places.blocks[order], truth[order], units, self._masses()[order]

        def read(first: int) -> Array:
            found = np.empty((kernels.REPLICATES_PER_SWEEP, width))
            kernel(self._key, first, *rows, found)
            return found

        return self._in_passes(read)

    def _in_passes(self, read: Callable[[int], Array]) -> Array:
        """One pass over the rows serves many replicates, from the given one on."""
        firsts = range(0, self.replicates, kernels.REPLICATES_PER_SWEEP)

        def one(number: int) -> Array:
            progress.listener.get()("Bootstrapping", number / len(firsts))
            return read(firsts[number])

        return np.concatenate(kernels.run(one, len(firsts)))[: self.replicates]


def _within_strata(strata: Strata, rng: np.random.Generator) -> Array:
    """Rao and Wu's draws: n - 1 of each stratum's n units. A lone unit gets a Poisson draw."""
    codes, sizes = strata.codes, strata.sizes
    starts, order = np.cumsum(sizes) - sizes, np.argsort(codes, kind="stable")
    places = starts.repeat(sizes - 1) + rng.integers(sizes.repeat(sizes - 1))
    picks = np.bincount(places, minlength=sizes.sum())
    picks[starts[sizes == 1]] = rng.poisson(size=np.count_nonzero(sizes == 1))
    # A slice has only some of a stratum's units. They take its first places.
    draws, ordered = np.empty(len(codes)), codes[order]
    draws[order] = picks[starts[ordered] + np.arange(len(codes)) - np.searchsorted(ordered, ordered)]
    return draws


def is_fit(errors: Errors, bias: Array | float = 0.0) -> Array:
    """Whether replicates can show how a value varies. They lack what the sample lacks, and have its bias twice."""
    error = np.sqrt(errors.variance)
    return ~(
        (FEWEST_EVENTS * np.square(errors.missed).max(axis=0) > errors.variance)
        | (errors.freedom < FEWEST_CLUSTERS)
        | (np.abs(bias) > MOST_BIAS * error)
    )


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
