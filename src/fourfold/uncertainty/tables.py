"""Intervals for the metrics of 2x2 tables.

`shares` holds TP, FP, FN and TN as parts of their total. `gram` is the 4x4 sum, over the independent units
(cases or clusters), of the outer product of each unit's shares. A metric with the gradient g then has the
variance g' gram g, whatever the weights and clusters. Leading axes run over classes or slices.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics import counts
from fourfold.metrics.counts import CountMetric, from_rates, mask
from fourfold.uncertainty.proportions import clopper_pearson, equivalent_size, wilson

# Every table is set by these three proportions.
RATES = (counts.prevalence, counts.recall, counts.fpr)
# The ways in which two or three of the rates can move together
JOINT_MOVES = np.array([way for way in itertools.product((-1.0, 0.0, 1.0), repeat=3) if way.count(0) < 2])


def covariance(first: Array, gram: Array, second: Array) -> Any:
    return np.einsum("...i,...ij,...j", first, gram, second)


def effective_size(shares: Array, gram: Array, cells: str) -> Any:
    """Kish's count of equal, independent units in some cells: with plain rows, the number of rows."""
    members = mask(cells)
    squares = covariance(members, gram, members)
    return (shares * members).sum(axis=-1) ** 2 / np.where(squares > 0, squares, np.inf)


def contrast_size(positives: Any, negatives: Any) -> Any:
    return np.divide(positives * negatives, positives + negatives)


def prevalence_size(prevalence: Any, positives: Any, negatives: Any, rows: Any) -> Any:
    """The plain rows that would show the prevalence as precisely as these units do.

    Where one class is down-sampled, that is far more than Kish's count of all the rows.
    """
    size = np.divide(contrast_size(positives, negatives), prevalence * (1 - prevalence))
    return np.where(np.isfinite(size) & (size > 0), size, rows)


def is_plain(shares: Array, gram: Array) -> bool:
    """Whether the tables vary as those of equally weighted, independent rows do."""
    per_row = gram.sum(axis=(-2, -1))[..., None, None]
    return bool((np.abs(gram - per_row * shares[..., None] * np.eye(4)) <= 1e-9 * gram).all())


class TableIntervals:
    def __init__(self, shares: Array, gram: Array, level: float, exact: bool = False) -> None:
        self._shares, self._gram, self._level = shares, gram, level
        self._limits, self._name = (clopper_pearson, "clopper-pearson") if exact else (wilson, "wilson")
        self._plain = is_plain(shares, gram)
        with np.errstate(all="ignore"):
            self._correlation = self._correlate_rates()
            self._moved, self._moved_together = self._move_rates()

    def of(self, metric: CountMetric) -> tuple[Any, Any, str]:
        """The lower and upper limits, and the method's name."""
        with np.errstate(all="ignore"):
            value = metric(self._shares)
            if metric.among and self._plain:
                (low, high), method = self._proportion(metric), self._name
            elif metric is counts.prevalence or metric.needs in ((counts.POSITIVES,), (counts.NEGATIVES,)):
                (low, high), method = self._proportion(metric), f"{self._name}-effective"
            else:
                # Weighted precision goes here too: with no false positive seen, only the negatives'
                # own rate shows how heavy an unseen one would be.
                (low, high), method = self._recovered(metric, value), f"mover-{self._name}"
            return np.clip(low, metric.bounds[0], value), np.clip(high, value, metric.bounds[1]), method

    def _proportion(self, metric: CountMetric) -> tuple[Any, Any]:
        share, size = metric(self._shares), effective_size(self._shares, self._gram, str(metric.among))
        if not self._plain:
            if metric is counts.prevalence:
                sides = (counts.MARGINS[side] for side in (counts.POSITIVES, counts.NEGATIVES))
                positives, negatives = (effective_size(self._shares, self._gram, cells) for cells in sides)
                size = prevalence_size(share, positives, negatives, size)
            gradient = metric.gradient(self._shares)
            size = equivalent_size(share, covariance(gradient, self._gram, gradient), size)
        return self._limits(share, size, self._level)

    def _move_rates(self) -> tuple[Array, Array]:
        """The tables with one rate at a time at each of its limits, and with several part of the way there."""
        # A rate with no rows behind it could be anything.
        rates = np.stack([np.nan_to_num(rate(self._shares), nan=0.5) for rate in RATES], -1)[..., None, :]
        limits = np.stack([np.stack(self._proportion(rate)) for rate in RATES], -1)[..., None, :]
        low, high = np.nan_to_num(limits[0], nan=0), np.nan_to_num(limits[1], nan=1)
        alone = np.where(np.eye(3, dtype=bool), np.stack([low, high]), rates)
        # Each joint move ends on the ellipsoid that the rates' intervals and correlations outline.
        steps = np.einsum("wa,...ab->...wb", JOINT_MOVES, self._correlation)
        steps /= np.sqrt(np.maximum(np.einsum("...wb,wb->...w", steps, JOINT_MOVES), 1e-12))[..., None]
        together = np.clip(rates + steps * np.where(steps > 0, high - rates, rates - low), low, high)
        return from_rates(*np.moveaxis(alone, -1, 0)), from_rates(*np.moveaxis(together, -1, 0))

    def _correlate_rates(self) -> Array:
        gradients = np.stack([rate.gradient(self._shares) for rate in RATES], axis=-2)
        joint = np.einsum("...ai,...ij,...bj->...ab", gradients, self._gram, gradients)
        errors = np.sqrt(np.einsum("...aa->...a", joint))
        correlation = joint / errors[..., None] / errors[..., None, :]
        known = np.isfinite(correlation) & (np.minimum(errors[..., None], errors[..., None, :]) > 1e-14)
        return np.where(known, np.clip(correlation, -1, 1), np.eye(3))

    def _recovered(self, metric: CountMetric, value: Array) -> tuple[Any, Any]:
        """Square and add what each rate's limits do to the metric, as Newcombe does for a difference."""
        reached = metric(self._moved)  # by limit, table and rate
        together = metric(self._moved_together)
        is_ratio = metric.bounds == (0, math.inf)
        centre = np.log(value) if is_ratio else value
        shifts = (np.log(reached) if is_ratio else reached) - np.expand_dims(centre, -1)
        limits = []
        for side, extreme in ((-1, np.fmin), (1, np.fmax)):
            by_lower, by_upper = np.fmax(side * shifts, 0)
            moves = np.where(by_lower > by_upper, -by_lower, by_upper)
            limit = centre + side * np.sqrt(np.maximum(covariance(moves, self._correlation, moves), 0))
            limit = np.exp(limit) if is_ratio else limit
            # A ratio of 0 or infinity has no log to add to: the one rate that moves it sets the limit.
            furthest = extreme(extreme.reduce(reached, axis=(0, -1)), value)
            limit = np.where(np.isfinite(centre) & np.isfinite(moves).all(axis=-1), limit, furthest)
            # In a small sample, one rate's move can matter only once another has moved too.
            limits.append(extreme(limit, extreme.reduce(together, axis=-1)))
        return limits[0], limits[1]
