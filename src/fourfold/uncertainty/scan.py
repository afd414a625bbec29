"""Tests whether a slice's mean loss is above that of other rows, far enough into the tail for a search.

A normal test fails there, since losses are skewed. This one is a likelihood ratio: each side's size times Cramér's
rate function of the pooled losses at that side's mean, which for errors is the G-test. With weights the sizes are
Kish's. The statistic is divided by the design effect, as Rao and Scott do for surveys.
"""

import math
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.uncertainty.differences import Bounded, agreeing_margin, critical_value, mover, two_sided_p
from fourfold.uncertainty.limits import wilson, z_score
from fourfold.uncertainty.spread import effective_size

METHOD = "scan"
POWER = 0.8
# All the clusters show how clusters vary, but not how far one may stray. So a slice that lies in few of them gets
# this many degrees of freedom for each beyond the first.
FREEDOM_OF_CLUSTER = 3


class LossSums(NamedTuple):
    """Of some rows, by distinct loss."""

    values: Array
    masses: Array
    squares: Array  # of the weights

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
    def residual_squares(self) -> float:
        return float(self.squares @ (self.values - self.mean) ** 2)


class Sides(NamedTuple):
    """A slice and the other rows."""

    inside: LossSums
    outside: LossSums
    # The Gram matrix of the clusters' mass and loss inside, and their mass and loss outside. Zeros if there are none.
    gram: Array

    @property
    def clustered(self) -> bool:
        return bool(self.gram.any())

    def _squares(self, *factors: float) -> float:
        return max(float(factors @ self.gram @ factors), 0)

    def mass_squares(self, inside: float, outside: float) -> float:
        """Over the clusters, the sum of the squares of their masses on the two sides times these factors."""
        return self._squares(inside, 0, outside, 0)

    def residual_squares(self, inside: float, outside: float) -> float:
        """The same for their losses beyond each side's mean."""
        return self._squares(-inside * self.inside.mean, inside, -outside * self.outside.mean, outside)

    def clusters(self, inside: float, outside: float) -> float:
        """The effective number on the sides that are given as 1."""
        mass = inside * self.inside.mass + outside * self.outside.mass
        return mass**2 / (self.mass_squares(inside, outside) or math.inf)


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


def above_rest(both: Sides) -> Contrast:
    (inside, outside), values = (sides := both[:2]), both.inside.values
    sizes, means = np.array([[side.size, side.mean] for side in sides]).T
    pooled = sum(side.masses / side.mass * side.size for side in sides) / sizes.sum()
    rates, variances = np.array([rate(np.asarray(pooled), values - mean) for mean in means]).T
    assumed, measured = variances @ (1 / sizes), sum(side.residual_squares / side.mass**2 for side in sides)
    effect, freedom, error = 1.0, math.inf, math.sqrt(measured)
    if both.clustered:
        effect, fewest = _effect_of_clusters(both), min(both.clusters(1, 0), both.clusters(0, 1))
        freedom = max(min(both.clusters(1, 1) - 2, FREEDOM_OF_CLUSTER * (fewest - 1)), 1)
        by_cluster = both.residual_squares(1 / inside.mass, -1 / outside.mass)
        error, measured = math.sqrt(max(measured * effect, by_cluster)), by_cluster
    effect = max(effect, measured / assumed if assumed > 0 else 1)
    gap = float(means[0] - means[1])
    p_value = two_sided_p(math.sqrt(2 * (sizes @ rates) / effect), freedom) if gap > 0 else 1.0
    are_flags = values.tolist() == [0, 1]
    return Contrast(gap, error, p_value, freedom, (means, sizes / effect) if are_flags else None)


def _effect_of_clusters(both: Sides) -> float:
    """From the correlation within all clusters, since a slice may hold too few to show its own."""
    inside, outside, _ = both
    own = inside.residual_squares + outside.residual_squares
    squares = (inside.squares + outside.squares).sum()
    if (pairs := both.mass_squares(1, 1) - squares) <= 1e-9 * squares:
        return 1.0
    shared = (both.residual_squares(1, 1) - own) / pairs
    correlation = min(max(shared * squares / own, 0), 1) if own > 0 else 1
    together = both.mass_squares(1 / inside.mass, -1 / outside.mass) / (1 / inside.size + 1 / outside.size)
    return max(float(1 + correlation * (together - 1)), 1.0)


def above_zero(both: Sides) -> Contrast:
    """For the differences between two models' losses. For errors, this is McNemar's test."""
    inside = both.inside
    mean, squares = inside.mean, float(inside.squares @ inside.values**2)
    error, freedom = math.sqrt(inside.residual_squares) / inside.mass, math.inf
    p_value = two_sided_p(mean * inside.mass / math.sqrt(squares)) if mean > 0 else 1.0
    if both.clustered:
        freedom = max(both.clusters(1, 0) - 1, 1)
        error = max(error, math.sqrt(both.residual_squares(1, 0) * (1 + 1 / freedom)) / inside.mass)
        p_value = max(p_value, two_sided_p(mean / error, freedom) if error > 0 else 0)
    return Contrast(mean, error, p_value, freedom)


def p_of_drawing(size: float, cases: Array, distances: Array) -> float:
    """The chance that so many, drawn from the cases at each distance, reach a mean distance of 0."""
    exponent = size / (1 - size / cases.sum()) * rate(cases / cases.sum(), distances)[0]
    return two_sided_p(math.sqrt(2 * exponent))


def detectable(every: Sides, share: float, level: float) -> float:
    """The gap that a slice with some share of independent rows needs, to be found with a chance of `POWER`."""
    whole, freedom = every.inside, max(every.clusters(1, 0) - 2, 1) if every.clustered else math.inf
    needed = (critical_value(level, freedom) + z_score(2 * POWER - 1)) ** 2 / 2
    shares, mean, size = whole.masses / whole.mass, whole.mean, whole.size * share / (1 - share)
    low, high = mean, float(whole.values[whole.masses > 0].max())
    if size * rate(shares, whole.values - high)[0] < needed:
        return math.nan
    while high - low > 0.01 * (high - mean):
        middle = (low + high) / 2
        is_short = size * rate(shares, whole.values - middle)[0] < needed
        low, high = (middle, high) if is_short else (low, middle)
    return (high - mean) / (1 - share)
