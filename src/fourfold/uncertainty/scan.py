"""Tests whether a slice's mean loss is above that of other rows, far enough into the tail for a search.

A normal test fails there, since losses are skewed. This one is a likelihood ratio: each side's size times Cramér's
rate function of the pooled losses at that side's mean, which for errors is the G-test. With weights the sizes are
Kish's. The statistic is divided by the design effect, as Rao and Scott do for surveys.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.groups import dot
from fourfold.inputs.sampling import Sampling
from fourfold.uncertainty.differences import Bounded, agreeing_margin, critical_value, mover, two_sided_p
from fourfold.uncertainty.limits import wilson, z_score
from fourfold.uncertainty.spread import effective_size

METHOD = "scan"
POWER = 0.8
# All the clusters show how clusters vary, but not how far one may stray. So a slice that lies in few of them gets
# this many degrees of freedom for each beyond the first.
FREEDOM_OF_CLUSTER = 3


class LossSums(NamedTuple):
    """Of some rows: by distinct loss, and by cluster if there are any. Those of disjoint rows add."""

    values: Array
    masses: Array
    squares: Array  # of the weights
    cluster_masses: Array
    cluster_losses: Array

    def without(self, part: LossSums) -> LossSums:
        # Rounding must not leave a trace of rows that are gone.
        left = (
            np.where(abs(a - b) > 1e-12 * abs(a), a - b, 0) for a, b in zip(self[1:], part[1:], strict=True)
        )
        return LossSums(self.values, *left)

    @property
    def mass(self) -> float:
        return float(self.masses.sum())

    @property
    def mean(self) -> float:
        return float(self.masses @ self.values) / self.mass

    @property
    def size(self) -> float:
        return float(effective_size(self.masses.sum(), self.squares.sum()))

    @property
    def clusters(self) -> float:
        return float(effective_size(self.masses.sum(), _squares(self.cluster_masses)))

    @property
    def residual_squares(self) -> float:
        return float(self.squares @ (self.values - self.mean) ** 2)

    @property
    def cluster_residuals(self) -> Array:
        return self.cluster_losses - self.mean * self.cluster_masses


class RowLosses(NamedTuple):
    codes: Array  # each row's index among the values
    values: Array
    sampling: Sampling

    @classmethod
    def of(cls, losses: Array, sampling: Sampling) -> RowLosses:
        """Losses that agree to eight bits become one value, their mean."""
        if losses.dtype.kind in "iub":
            low, high = int(losses.min()), int(losses.max())
            return cls((losses.astype(np.int8) - low).view(np.uint8), np.arange(low, high + 1.0), sampling)
        codes = ((losses - losses.mean()).astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
        used = (counts := np.bincount(codes)) > 0
        values = np.bincount(codes, losses)[used] / counts[used]
        return cls((np.cumsum(used) - 1).astype(np.uint16)[codes], values, sampling)

    @property
    def are_counts(self) -> bool:
        """Whether a row's loss is a number of errors."""
        return self.codes.dtype == np.uint8

    def amounts(self, rows: Array | slice) -> tuple[Array | None, Array | None]:
        """The rows' masses and squared weights, or None where all are 1."""
        weights, counts = (None if each is None else each[rows] for each in self.sampling[1:3])
        masses = Sampling(0, weights, counts).masses
        return masses, masses if weights is None or masses is None else masses * weights

    def sums(self, rows: Array) -> LossSums:
        """Of the rows that a mask marks."""
        codes, (masses, squares) = self.codes[rows], self.amounts(rows)
        by_value = np.bincount(codes, masses, len(self.values)).astype(float)
        by_cluster = [np.zeros(0)] * 2
        if self.sampling.clusters is not None and self.sampling.cluster_names is not None:
            clusters, count = self.sampling.clusters[rows], len(self.sampling.cluster_names)
            losses = self.values[codes] if masses is None else self.values[codes] * masses
            by_cluster = [np.bincount(clusters, each, count).astype(float) for each in (masses, losses)]
        squared = by_value if squares is masses else np.bincount(codes, squares, len(self.values))
        return LossSums(self.values, by_value, squared, *by_cluster)


def rate(shares: Array, distances: Array) -> tuple[float, float]:
    """Cramér's rate, for a mean of 0, of a distribution of `distances`; and its variance when tilted to that mean."""
    shares, distances = shares[shares > 0], distances[shares > 0]
    distances = -distances if shares @ distances > 0 else distances
    top, tiny = distances.max(), 1e-12 * np.abs(distances).max()
    if top <= tiny:
        return max(-math.log(shares[distances >= top - tiny].sum()), 0.0), 0.0
    low, tilt, high = 0.0, 0.0, math.inf
    for _ in range(100):
        total = (tilted := shares * np.exp(tilt * (distances - top))).sum()
        mean = tilted @ distances / total
        variance = tilted @ (distances - mean) ** 2 / total
        if mean**2 <= 1e-14 * variance:
            break
        low, high = (tilt, high) if mean < 0 else (low, tilt)
        # Newton's step, or bisection where that would leave the bracket
        tilt -= mean / max(variance, tiny**2)
        tilt = tilt if low < tilt < high else (low + high) / 2
    return max(-math.log(total) - tilt * top, 0.0), float(variance)


class Contrast(NamedTuple):
    """A slice's mean loss minus that of other rows, or minus zero."""

    value: float
    error: float
    p_value: float  # two-sided, for this slice alone; 1 if the slice is not the worse
    freedom: float
    # If every loss is 0 or 1: the two proportions, and the numbers of plain rows that they are worth
    proportions: tuple[Array, Array] | None = None

    def limits(self, level: float) -> tuple[float, float]:
        critical = critical_value(level, self.freedom)
        low, high = self.value - critical * self.error, self.value + critical * self.error
        if self.proportions is not None:
            shares, sizes = self.proportions
            sides = np.array([shares, *wilson(shares, sizes * (z_score(level) / critical) ** 2, level)]).T
            _, low, high = map(float, mover(Bounded(*sides[0]), Bounded(*sides[1])))
        return self.value - agreeing_margin(self.value, self.value - low, self.p_value, level), high


def above_rest(inside: LossSums, outside: LossSums) -> Contrast:
    sides, values = (inside, outside), inside.values
    sizes, means = np.array([[side.size, side.mean] for side in sides]).T
    pooled = sum(side.masses / side.mass * side.size for side in sides) / sizes.sum()
    rates, variances = np.array([rate(np.asarray(pooled), values - mean) for mean in means]).T
    assumed, measured = variances @ (1 / sizes), sum(side.residual_squares / side.mass**2 for side in sides)
    effect, freedom, error = 1.0, math.inf, math.sqrt(measured)
    if len(inside.cluster_masses):
        effect = _effect_of_clusters(inside, outside)
        freedom = max(float(effective_size(*_totals(inside.cluster_masses + outside.cluster_masses))) - 2, 1)
        freedom = min(freedom, max(FREEDOM_OF_CLUSTER * (min(inside.clusters, outside.clusters) - 1), 1))
        by_cluster = inside.cluster_residuals / inside.mass - outside.cluster_residuals / outside.mass
        error = math.sqrt(max(measured * effect, measured := float(_squares(by_cluster))))
    effect = max(effect, measured / assumed if assumed > 0 else 1)
    gap = float(means[0] - means[1])
    p_value = two_sided_p(math.sqrt(2 * (sizes @ rates) / effect), freedom) if gap > 0 else 1.0
    are_flags = values.tolist() == [0, 1]
    return Contrast(gap, error, p_value, freedom, (means, sizes / effect) if are_flags else None)


def _squares(sums: Array) -> Array:
    return dot(sums, sums)


def _totals(amounts: Array) -> tuple[Array, Array]:
    return amounts.sum(), _squares(amounts)


def _effect_of_clusters(inside: LossSums, outside: LossSums) -> float:
    """From the correlation within all clusters, since a slice may hold too few to show its own."""
    own = inside.residual_squares + outside.residual_squares
    squares = (inside.squares + outside.squares).sum()
    pairs = _squares(inside.cluster_masses + outside.cluster_masses) - squares
    if pairs <= 1e-9 * squares:
        return 1.0
    shared = (_squares(inside.cluster_residuals + outside.cluster_residuals) - own) / pairs
    correlation = min(max(shared * squares / own, 0), 1) if own > 0 else 1
    shares = inside.cluster_masses / inside.mass - outside.cluster_masses / outside.mass
    together = _squares(shares) / (1 / inside.size + 1 / outside.size)
    return max(float(1 + correlation * (together - 1)), 1.0)


def above_zero(inside: LossSums) -> Contrast:
    """For the differences between two models' losses. For errors, this is McNemar's test."""
    mean, squares = inside.mean, float(inside.squares @ inside.values**2)
    error, freedom = math.sqrt(inside.residual_squares) / inside.mass, math.inf
    p_value = two_sided_p(mean * inside.mass / math.sqrt(squares)) if mean > 0 else 1.0
    if len(inside.cluster_masses):
        freedom = max(inside.clusters - 1, 1)
        by_cluster = math.sqrt(_squares(inside.cluster_residuals) * (1 + 1 / freedom)) / inside.mass
        error = max(error, by_cluster)
        p_value = max(p_value, two_sided_p(mean / error, freedom) if error > 0 else 0)
    return Contrast(mean, error, p_value, freedom)


def p_of_random_rows(losses: RowLosses, inside: Array, pool: Array, mean: float) -> float:
    """The chance that as many weighted rows, drawn from the pool, reach a slice's mean.

    Weights may go with the loss, as when negatives were thinned out. A slice that by chance holds no heavy row then
    looks bad, and its own weights give no warning.
    """
    weights, counts = losses.sampling.weights, losses.sampling.counts
    assert weights is not None
    distances = (losses.values - mean)[losses.codes[pool]]
    distances *= weights[pool]
    # A row elsewhere that outweighs the whole slice is no reason to doubt the slice.
    np.minimum(distances, max(distances[inside[pool]].max(), 0), out=distances)
    drawn = RowLosses.of(distances, losses.sampling)
    cases = np.bincount(drawn.codes, None if counts is None else counts[pool])
    size = np.count_nonzero(inside) if counts is None else counts[inside].sum()
    exponent = size / (1 - size / cases.sum()) * rate(cases / cases.sum(), drawn.values)[0]
    return two_sided_p(math.sqrt(2 * exponent))


def detectable(whole: LossSums, share: float, level: float) -> float:
    """The gap that a slice with some share of independent rows needs, to be found with a chance of `POWER`."""
    freedom = max(whole.clusters - 2, 1) if len(whole.cluster_masses) else math.inf
    needed = (critical_value(level, freedom) + z_score(2 * POWER - 1)) ** 2 / 2
    shares, mean, size = whole.masses / whole.mass, whole.mean, whole.size * share / (1 - share)
    low, high = mean, float(whole.values[whole.masses > 0].max())
    if size * rate(shares, whole.values - high)[0] < needed:
        return math.nan
    while high - low > 0.01 * (high - mean):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if size * rate(shares, whole.values - middle)[0] < needed else (low, middle)
        )
    return (high - mean) / (1 - share)
