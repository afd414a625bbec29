"""What a larger or smaller sample of the same kind would show, and the power of a test on it."""

from __future__ import annotations

import math

import numpy as np

from fourfold.arrays import Array
from fourfold.uncertainty.limits import Allowance, Missed
from fourfold.uncertainty.statistic import Clustering, Statistic
from fourfold.uncertainty.tables import Sizes, Tables
from fourfold.uncertainty.trainings import TrainingSpread


def enlarged_tables(tables: Tables, factor: float) -> Tables:
    squares = None if tables.squares is None else tables.squares / factor
    return Tables(tables.cells, tables.gram / factor, squares)


def enlarged(found: Statistic, factor: float) -> Statistic:
    """The statistic of `factor` times as many units, each like these."""

    def of_sizes(sizes: Sizes | None) -> Sizes | None:
        return sizes and Sizes(
            sizes.positives * factor,
            sizes.negatives * factor,
            sizes.rows * factor,
            sizes.prevalence,
            of_sizes(sizes.of_rows),
        )

    own, rows = found.clustering, found.units if found.clustering is None else found.clustering.rows
    return found._replace(
        units=found.units * factor,
        variance=found.variance / factor,
        missed=Missed(*(each * (rows + 1) / (rows * factor + 1) for each in found.missed)),
        sizes=of_sizes(found.sizes),
        replicates=None,
        detail=found.detail if found.sizes or found.detail is None else found.detail / factor,
        clustering=own
        and Clustering(
            own.jackknife / factor,
            (own.freedom + 1) * factor - 1,
            own.number * factor,
            own.row_variance / factor,
            rows * factor,
        ),
        allowance=found.allowance and Allowance(*(each / factor for each in found.allowance)),
    )


def margins_of_runs(runs: TrainingSpread | None, factor: float, level: float) -> Array:
    """Equally likely values of what the runs add to a margin, since a few runs scatter more or less by chance."""
    if runs is None:
        return np.zeros(1)
    from scipy.special import chdtri

    noise, luck = runs.noise / factor, chdtri(runs.freedom, np.arange(0.5, 100) / 100) / runs.freedom
    planned = runs.mapped(lambda variance: variance / factor)
    return planned._replace(between=(noise + runs.excess) * luck).margin(0.0, level)


def binormal_variance(auc: float) -> float:
    """Of one row's share of well-ordered pairs, if both classes' scores can be made normal with one spread."""
    from scipy.special import ndtri, owens_t

    return auc * (1 - auc) - 2 * float(owens_t(ndtri(auc), 1 / math.sqrt(3))) if 0 < auc < 1 else 0.0


def normal_power(distance: float, bars: Array, error: float) -> float:
    """The chance that an estimate, which is `distance` on average, passes one of `bars` taken at random."""
    from scipy.special import ndtr

    return float(np.mean(ndtr((distance - bars) / error) if error else distance > bars))
