"""Intervals for the metrics of 2x2 tables.

`shares` holds TP, FP, FN and TN as parts of their total. `gram` is the 4x4 sum, over the independent units
(cases or clusters), of the outer product of each unit's shares. A metric with the gradient g then has the
variance g' gram g, whatever the weights and clusters. Leading axes run over classes or slices.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics import counts
from fourfold.metrics.counts import (
    ALL,
    MARGINS,
    NEGATIVES,
    POSITIVES,
    CountMetric,
    from_rates,
    mask,
    values_of,
)
from fourfold.metrics.metric import Metric
from fourfold.uncertainty.proportions import Confidence, Limits, equivalent_size
from fourfold.uncertainty.spread import effective_size

# Every table is set by these three proportions.
RATES = (counts.prevalence, counts.recall, counts.fpr)
# The ways in which two or three of the rates can move together
JOINT_MOVES = np.array([way for way in itertools.product((-1.0, 0.0, 1.0), repeat=3) if way.count(0) < 2])
_EYE = np.eye(4)


def covariance(first: Array, gram: Array, second: Array) -> Array:
    return np.einsum("...i,...ij,...j", first, gram, second)


def units_in(shares: Array, gram: Array, *cell_sets: str) -> Array:
    """By set of cells and table, the effective number of units: with plain rows, the number of rows."""
    members, pairs = _members(cell_sets)
    squares = np.einsum("mij,...ij->m...", pairs, gram)
    return effective_size(np.einsum("mi,...i->m...", members, shares), squares)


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
        return cls(positives, negatives, rows, counts.prevalence.of_shares(shares))

    def divided(self, by: Array) -> Sizes:
        return Sizes(self.positives / by, self.negatives / by, self.rows / by, self.prevalence)

    def behind(self, metric: Metric) -> Array:
        """Those of the scarcer class, unless the metric is a mean over all rows."""
        return np.minimum(self.positives, self.negatives) if metric.needs else self.rows

    @property
    def of_contrast(self) -> Array:
        """The size behind a difference between the classes."""
        return self.positives * self.negatives / (self.positives + self.negatives)

    @property
    def of_mean(self) -> Array:
        """The plain rows that would show the prevalence, or any mean, as precisely as these units do.

        Where one class is down-sampled, that is far more than Kish's count of all the rows.
        """
        size = self.of_contrast / (self.prevalence * (1 - self.prevalence))
        return np.where(np.isfinite(size) & (size > 0), size, self.rows)


class Tables(NamedTuple):
    """2x2 tables, and how they vary."""

    cells: Array  # int64, or float64 if weighted
    gram: Array
    squares: Array | None = None  # with clusters: the sum of the rows' squared shares in each cell

    @classmethod
    def of_cases(cls, cells: Array, norms: Array | None = None) -> Tables:
        """For independent rows. `norms` is the root of each cell's sum of squared weights."""
        whole = _whole(cells)
        return cls(
            cells,
            (cells / whole / np.maximum(whole, 1e-300) if norms is None else (norms / whole) ** 2)[..., None]
            * _EYE,
        )

    def clustered(self, gram: Array) -> Tables:
        """The same rows, in clusters with this Gram matrix."""
        return Tables(self.cells, gram, np.einsum("...ii->...i", self.gram))

    @property
    def of_rows(self) -> Tables:
        """As if there were no clusters."""
        return self if self.squares is None else Tables(self.cells, self.squares[..., None] * _EYE)

    def at(self, index: Array | int) -> Tables:
        return Tables(
            self.cells[index], self.gram[index], None if self.squares is None else self.squares[index]
        )

    @property
    def shares(self) -> Array:
        return self.cells / _whole(self.cells)

    @property
    def sizes(self) -> Sizes:
        sizes = Sizes.of_table(self.shares, self.gram)
        return sizes if self.squares is None else sizes._replace(of_rows=self.of_rows.sizes)


def _whole(cells: Array) -> Array:
    whole = cells.sum(axis=-1, keepdims=True)
    return whole + (whole == 0)


def is_plain(shares: Array, gram: Array) -> bool:
    """Whether the tables vary as those of equally weighted, independent rows do."""
    per_row = gram.sum(axis=(-2, -1))[..., None, None]
    return bool((np.abs(gram - per_row * shares[..., None] * _EYE) <= 1e-9 * gram).all())


def _joint_steps(correlation: Array) -> Array:
    """Each joint move ends on the ellipsoid that the rates' intervals and correlations outline."""
    steps = np.einsum("wa,...ab->bw...", JOINT_MOVES, correlation)
    return steps / np.sqrt(np.maximum(np.einsum("bw...,wb->w...", steps, JOINT_MOVES), 1e-12))


_PLAIN_STEPS = _joint_steps(np.eye(3))


class TableIntervals:
    def __init__(self, shares: Array, gram: Array, level: float, exact: bool = False) -> None:
        self._shares, self._gram, self._level = shares, gram, level
        self._limits, self._name = Confidence(level, "exact" if exact else "auto").for_proportions
        self._plain = is_plain(shares, gram)

    def of_all(self, metrics: Sequence[CountMetric]) -> list[Limits]:
        # Weighted precision is not among these: with no false positive seen, only the negatives' own rate
        # shows how heavy an unseen one would be.
        direct = [m for m in metrics if m.among and (self._plain or _is_rate(m))]
        recovered = [metric for metric in metrics if metric not in direct]
        found: dict[CountMetric, Limits] = {}
        with np.errstate(all="ignore"):
            values, lows, highs = self._proportions([*RATES, *direct])
            for metric, low, high in zip(direct, lows[3:], highs[3:], strict=True):
                found[metric] = Limits(low, high, self._name if self._plain else f"{self._name}-effective")
            if recovered:
                limits = self._recovered(recovered, values[:3], lows[:3], highs[:3])
                for metric, low, high in zip(recovered, *limits, strict=True):
                    found[metric] = Limits(low, high, f"mover-{self._name}")
        return [found[metric] for metric in metrics]

    def _proportions(self, metrics: list[CountMetric]) -> tuple[Array, Array, Array]:
        shares, gram = self._shares, self._gram
        values, sizes = values_of(metrics, shares), units_in(shares, gram, *(str(m.among) for m in metrics))
        if not self._plain:
            sizes[[not metric.of_model for metric in metrics]] = Sizes.of_table(shares, gram).of_mean
            gradients = np.array([metric.gradient(shares) for metric in metrics])
            sizes = equivalent_size(values, covariance(gradients, gram, gradients), sizes)
        lows, highs = self._limits(values, sizes, self._level)
        return values, lows, highs

    def _correlation(self) -> Array:
        """Of the three rates. Among plain rows they have none."""
        if self._plain:
            return np.eye(3)
        gradients = np.stack([rate.gradient(self._shares) for rate in RATES], axis=-2)
        joint = np.einsum("...ai,...ij,...bj->...ab", gradients, self._gram, gradients)
        errors = np.sqrt(np.einsum("...aa->...a", joint))
        correlation = joint / errors[..., None] / errors[..., None, :]
        known = np.isfinite(correlation) & (np.minimum(errors[..., None], errors[..., None, :]) > 1e-14)
        return np.where(known, np.clip(correlation, -1, 1), np.eye(3))

    def _moved_tables(self, rates: Array, low: Array, high: Array, correlation: Array) -> Array:
        """With each rate in turn at its lower limit, then at its upper, and then several part of the way there."""
        # A rate with no rows behind it could be anything.
        rates, low, high = (
            np.where(np.isnan(each), unknown, each)[:, None]
            for each, unknown in ((rates, 0.5), (low, 0), (high, 1))
        )
        axes = (1,) * (rates.ndim - 2)
        alone = np.eye(3, dtype=bool).reshape(3, 3, *axes)
        steps = _PLAIN_STEPS.reshape(3, -1, *axes) if self._plain else _joint_steps(correlation)
        together = rates + steps * np.where(steps > 0, high - rates, rates - low)
        moves = (
            np.where(alone, low, rates),
            np.where(alone, high, rates),
            np.minimum(np.maximum(together, low), high),
        )
        return from_rates(*np.concatenate(moves, axis=1))

    def _recovered(self, metrics: list[CountMetric], rates: Array, lows: Array, highs: Array) -> list[Array]:
        """Square and add what each rate's limits do to a metric, as Newcombe does for a difference."""
        correlation, value = self._correlation(), values_of(metrics, self._shares)
        moved = values_of(metrics, self._moved_tables(rates, lows, highs, correlation)).swapaxes(0, 1)
        reached, together = moved[:6], moved[6:]
        is_ratio = np.reshape([m.bounds == (0, math.inf) for m in metrics], (-1, *(1,) * (value.ndim - 1)))
        centre = np.where(is_ratio, np.log(value), value)
        shifts = np.where(is_ratio, np.log(reached), reached) - centre
        floors, ceilings = np.array([metric.bounds for metric in metrics]).T.reshape(2, *is_ratio.shape)
        limits = []
        for side, extreme in ((-1, np.fmin), (1, np.fmax)):
            by_lower, by_upper = np.fmax(side * shifts, 0).reshape(2, 3, *value.shape)
            moves = np.where(by_lower > by_upper, -by_lower, by_upper)
            limit = centre + side * np.sqrt(
                np.maximum(np.einsum("a...,...ab,b...", moves, correlation, moves), 0)
            )
            limit = np.where(is_ratio, np.exp(limit), limit)
            # A ratio of 0 or infinity has no log to add to: the one rate that moves it sets the limit.
            furthest = extreme(extreme.reduce(reached), value)
            limit = np.where(np.isfinite(centre) & np.isfinite(moves).all(axis=0), limit, furthest)
            # In a small sample, one rate's move can matter only once another has moved too.
            limits.append(np.minimum(np.maximum(extreme(limit, extreme.reduce(together)), floors), ceilings))
        return limits


def _is_rate(metric: CountMetric) -> bool:
    """Whether it is one of the `RATES`, or the complement of one."""
    return not metric.of_model or metric.needs in ((POSITIVES,), (NEGATIVES,))
