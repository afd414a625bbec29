"""What a larger or smaller sample of the same kind would show, and the power of a test on it."""

from __future__ import annotations

import math

import numpy as np

from fourfold.arrays import Array
from fourfold.uncertainty.averages import Allowance
from fourfold.uncertainty.clusters import Clustering, ClusterMoments, bessel
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Sizes, Tables
from fourfold.uncertainty.trainings import TrainingSpread


def enlarged_tables(tables: Tables, factor: float) -> Tables:
    squares = None if tables.squares is None else tables.squares / factor
    return Tables(tables.cells, tables.gram / factor, squares)


def enlarged(found: Statistic, factor: float) -> Statistic:
    """The statistic of `factor` times as many units, each like these."""

    def times(values: Array | None, by: float) -> Array | None:
        return None if values is None else values * by

    def of_sizes(sizes: Sizes | None) -> Sizes | None:
        return sizes and sizes.divided(np.asarray(1 / factor))._replace(of_rows=of_sizes(sizes.of_rows))

    old, root = found.allowance, math.sqrt(factor)
    allowance = old and Allowance(old.shift / factor, old.below / root, old.above / root, old.hidden / factor)
    return found._replace(
        units=found.units * factor,
        variance=times(found.variance, 1 / factor),
        trials=times(found.trials, factor),
        sizes=of_sizes(found.sizes),
        from_positives=times(found.from_positives, 1 / factor),
        from_negatives=times(found.from_negatives, 1 / factor),
        replicates=None,
        clustering=found.clustering and _more_clusters(found.clustering, factor),
        allowance=allowance,
    )


def _more_clusters(found: Clustering, factor: float) -> Clustering:
    """A sandwich variance is too low by what the jackknife adds, and that part fades as clusters are added."""
    old, inflation = found.moments, np.where(found.inflation > 1, bessel(found.clusters * factor), 1)
    left_out = old.left_out * inflation / found.inflation
    kept, squares = np.maximum(1 - old.squares, 1e-9), np.minimum(old.squares / factor, 0.5)
    variance = left_out * kept / factor
    moments = ClusterMoments(
        variance / (1 - squares),
        old.between * (old.number - 1 / factor) / np.maximum(old.number - 1, 1),
        0 * variance,
        old.number * factor,
        squares,
        old.roots * math.sqrt(factor),
    )
    rows, clusters = found.rows * factor, found.clusters * factor
    return Clustering(
        variance * (1 - squares), moments, found.row_variance / factor, rows, clusters, inflation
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
