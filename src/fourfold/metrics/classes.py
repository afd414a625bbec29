"""The metrics of many classes: averages of 2x2 tables, and those that read the whole confusion matrix."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, one_of, option, shown
from fourfold.inputs.groups import ONE_GROUP, Groups, dot
from fourfold.metrics import counts
from fourfold.metrics.counts import FN, FP, NEGATIVES, POSITIVES, TN, TP, CountMetric
from fourfold.metrics.means import Linearized, Ratio
from fourfold.metrics.metric import LOWER, Metric, by_name

AVERAGES = ("macro", "micro", "weighted")
# With several labels to a row, each row has a table of its own, and those can be averaged too.
LABEL_AVERAGES = (*AVERAGES, "samples")


def check_average(average: object, choices: tuple[str, ...] = AVERAGES) -> str:
    if not isinstance(average, str) or average not in choices:
        allowed = one_of(choices)
        raise InputError(f"{option('average')} must be {allowed} for this input, not {shown(average)}.")
    return average


def occurring(cells: Array) -> Array:
    """Marks the tables whose class is in the truth or among the predictions."""
    return (cells[..., TP] > 0) | (cells[..., FP] > 0) | (cells[..., FN] > 0)


def support(cells: Array) -> Array:
    return cells[..., TP] + cells[..., FN]


def mean_of_defined(values: Array, sizes: Array | float = 1.0) -> Array:
    """The mean along the last axis, weighted by sizes, of the values that are not NaN."""
    sizes = np.where(np.isnan(values), 0.0, sizes)
    with np.errstate(all="ignore"):
        sizes = counts.rescaled(sizes)
        return (np.where(sizes > 0, values, 0) * sizes).sum(axis=-1) / sizes.sum(axis=-1)


class Averaged(NamedTuple):
    """A macro or weighted average over the last axis."""

    value: Array
    weights: Array  # each class's part in it
    pulls: Array  # its derivative by each class's support

    @classmethod
    def of(cls, values: Array, supports: Array, average: str) -> Averaged:
        sizes = np.where(np.isnan(values), 0.0, supports if average == "weighted" else 1.0)
        value = mean_of_defined(values, sizes)
        total = sizes.sum(-1, keepdims=True)
        pulls = np.zeros(sizes.shape)
        with np.errstate(all="ignore"):
            if average == "weighted":
                pulls = np.where(sizes > 0, values - value[..., None], 0) / total
            return cls(value, sizes / total, pulls)


class ClassTables:
    """TP, FP, FN and TN of each class against the rest. Leading axes run over groups."""

    def __init__(self, cells: Array, averaged: Array | bool = True) -> None:
        """`averaged` marks the classes that count in an average."""
        # Each table has the whole mass, but for ignored cells, so one power of two brings them all near 1.
        exponents = np.frexp(cells[..., :1, :].sum(-1, keepdims=True))[1]
        self.cells = cells * np.ldexp(1.0, np.minimum(-exponents, 1000))
        self.occurring, self.support = occurring(self.cells) & averaged, support(self.cells)

    @cached_property
    def pooled(self) -> Array:
        """The one table that a micro average reads."""
        return (self.cells * self.occurring[..., None]).sum(axis=-2)

    def values(self, metric: CountMetric) -> Array:
        """Each table's value as an average counts it. NaN leaves the table out.

        Where only the predictions make a value 0/0, it earns nothing, so that ignoring a class never pays.
        """
        values, judged = metric.of_shares(self.cells), self.occurring
        undefined = np.isnan(values)
        if POSITIVES in metric.needs:
            judged = judged & (~undefined | (self.support > 0))
        if NEGATIVES in metric.needs:
            judged = judged & (~undefined | (self.cells[..., FP] + self.cells[..., TN] > 0))
        if metric.bounds == (0, 1):
            # 0/0 makes the NaN. In many small slices, this is three times as fast as choosing by the masks.
            with np.errstate(invalid="ignore"):
                return np.fmax(values, 0) * (marks := judged * 1.0) / marks
        nothing = 1.0 if metric.bounds == (0, math.inf) else 0.0
        return np.where(judged, np.where(undefined, nothing, values), np.nan)

    def average(self, metric: CountMetric, average: str) -> Array:
        if average == "micro":
            return metric(self.pooled)
        return mean_of_defined(self.values(metric), self.support if average == "weighted" else 1.0)


def class_values(metric: CountMetric, cells: Array) -> Array:
    return ClassTables(cells).values(metric)


def micro_gradient(metric: CountMetric, tables: ClassTables, shares: Array) -> Array:
    """By each cell of each class, as a share of the mass."""
    with np.errstate(all="ignore"):
        slopes = metric.gradient((shares * tables.occurring[..., None]).sum(axis=-2))
        return tables.occurring[..., None] * slopes[..., None, :]


class MatrixCells(NamedTuple):
    """The cells of a confusion matrix, in any order within each group. A cell may be listed more than once."""

    true: Array  # indexes below `size`
    predicted: Array  # likewise, or `size` itself for an invalid answer
    masses: Array
    size: int
    positions: Array | None = None  # where each class stands on an ordered scale
    groups: Groups = ONE_GROUP

    def shares(self) -> tuple[Array, Array, Array]:
        """The part of the mass in each cell, in each true class and in each predicted class."""
        shares = self.masses / self.groups.each(self.groups.total(self.masses))
        true, predicted = (
            self.groups.totals_by(side, shares, self.size + 1) for side in (self.true, self.predicted)
        )
        return shares, true, predicted

    def of_class(self, by_class: Array, side: Array) -> Array:
        """For each cell, the value of its true or its predicted class."""
        return by_class.reshape(-1)[self.groups.flat(side, self.size + 1)]


def _others(shares: Array) -> Array:
    """For each class, the share of all the others. 1 - share would lose a tiny rest."""
    largest = np.arange(shares.shape[-1]) == shares.argmax(axis=-1)[..., None]
    return np.where(largest, dot(shares, ~largest)[..., None], shares.sum(axis=-1, keepdims=True) - shares)


def mcc(cells: MatrixCells, limit: float = 1) -> Linearized:
    """Gorodkin's correlation: the covariance of the true and predicted indicators over their spreads."""
    t, p, each, at = cells.true, cells.predicted, cells.groups.each, cells.of_class
    shares, true, predicted = cells.shares()
    not_true, not_predicted = _others(true), _others(predicted)
    chance, wrong = dot(true, not_predicted), cells.groups.total(shares * (t != p))
    of_true, of_predicted = dot(true, not_true), dot(predicted, not_predicted)
    with np.errstate(all="ignore"):
        spread = abs(of_true) * np.sqrt(of_predicted / of_true)
        value = np.where(spread > 0, (chance - wrong) / spread, np.nan)
        covariance = at(not_predicted, t) + at(not_true, p) - (t != p) - each(2 * chance - wrong)
        spreads = at(not_true, t) / each(of_true) + at(not_predicted, p) / each(of_predicted) - 2
        influence = covariance / each(spread) - each(value) * spreads
    return Linearized(np.clip(value, -limit, limit), influence, 2 * spread)


def _mean_distances(shares: Array, positions: Array, power: int) -> Array:
    """The sum of share × distance^power from each class to all classes, with no square table."""
    if power == 2:
        # Measured from the commonest class, a lone class gives exactly 0.
        offsets = positions - positions[shares.argmax(axis=-1)][..., None]
        mass, first, second = ((shares * offsets**n).sum(axis=-1, keepdims=True) for n in range(3))
        return mass * offsets**2 - 2 * offsets * first + second
    order = np.argsort(positions)
    gaps, ordered, sums = np.diff(positions[order]), shares[..., order], np.zeros(shares.shape)
    sums[..., order[1:]] += np.cumsum(gaps * ordered.cumsum(axis=-1)[..., :-1], axis=-1)
    sums[..., order[-2::-1]] += np.cumsum(gaps[::-1] * ordered[..., ::-1].cumsum(axis=-1)[..., :-1], axis=-1)
    return sums


def kappa(cells: MatrixCells, power: int = 0, limit: float = 1) -> Linearized:
    """1 - observed / chance disagreement, where a mistake costs its distance to a power: 0, 1 or 2.

    An invalid answer costs as much as the worst mistake.
    """
    t, p, each, at = cells.true, cells.predicted, cells.groups.each, cells.of_class
    shares, true, predicted = cells.shares()
    if power == 0:
        costs, to_predicted, to_true = (t != p) * 1.0, _others(predicted), _others(true)
    else:
        places = np.arange(cells.size) if cells.positions is None else cells.positions
        places = (places - places.min()) / (np.ptp(places) or 1)
        costs = np.where(p < cells.size, np.abs(places[t] - places.take(p, mode="clip")) ** power, 1)
        to_predicted, to_true = np.zeros(true.shape), np.ones(true.shape)
        to_predicted[..., :-1] = _mean_distances(predicted[..., :-1], places, power) + predicted[..., -1:]
        to_true[..., :-1] = _mean_distances(true[..., :-1], places, power)
    observed, chance = cells.groups.dot(shares, costs), dot(true, to_predicted)
    with np.errstate(all="ignore"):
        ratio = observed / chance
        of_chance = at(to_predicted, t) + at(to_true, p) - each(chance)
        influence = (each(ratio) * of_chance - costs) / each(chance)
    return Linearized(np.clip(1 - ratio, -limit, limit), influence, 2 * chance)


class WholeMetric(Metric):
    """A metric of all classes at once, which takes no average."""

    ordinal = False  # it needs the classes in order
    same_as: tuple[CountMetric, str] | None = None  # a count metric and its average, if it is just that
    # With one label to a row, it reads the confusion matrix. With several, each row's own table over the labels.
    of_matrix: Callable[[MatrixCells], Linearized]
    of_row_tables: Callable[[Array, int, Array, Groups], Linearized]


def whole_metric(like: Metric | None = None, **declared: object) -> WholeMetric:
    shared = ("name", "meaning", "bounds", "better", "main", "test", "family") if like else ()
    return WholeMetric().variant(**{field: getattr(like, field) for field in shared} | declared)


def _accuracy(cells: MatrixCells, right: bool = True) -> Linearized:
    return Ratio((cells.true == cells.predicted) == right).linearized(cells.masses, cells.groups)


def _commonest(prevalences: Array, right: bool = True) -> Array:
    share = np.minimum(prevalences.max(axis=-1), 1)
    return share if right else 1 - share


def _one_class_of_all(prevalences: Array) -> Array:
    classes = np.count_nonzero(prevalences, axis=-1)
    return 1 / np.where(classes > 0, classes, np.nan)


def _kappa(power: int, **declared: object) -> WholeMetric:
    return whole_metric(
        counts.kappa,
        of_matrix=partial(kappa, power=power),
        chance=0.0,
        undefined_when="the truth and the predictions hold one and the same class",
        ordinal=power > 0,
        by_default=power == 0,
        **declared,
    )


_ON_ORDER = "Agreement beyond chance on ordered classes, where a mistake costs its {}."
WHOLE_METRICS = by_name(
    whole_metric(counts.accuracy, of_matrix=_accuracy, no_skill=_commonest),
    whole_metric(
        counts.error_rate,
        of_matrix=partial(_accuracy, right=False),
        no_skill=partial(_commonest, right=False),
    ),
    whole_metric(counts.balanced_accuracy, same_as=(counts.recall, "macro"), no_skill=_one_class_of_all),
    whole_metric(
        counts.mcc,
        of_matrix=mcc,
        chance=0.0,
        undefined_when="the truth or the predictions hold only one class",
    ),
    _kappa(0),
    _kappa(1, name="linear_kappa", meaning=_ON_ORDER.format("distance")),
    _kappa(2, name="quadratic_kappa", meaning=_ON_ORDER.format("squared distance")),
)


def _subset_accuracy(
    cells: Array, labels: int, masses: Array, groups: Groups, right: bool = True
) -> Linearized:
    return Ratio((cells[:, FP] + cells[:, FN] == 0) == right).linearized(masses, groups)


def _hamming_loss(cells: Array, labels: int, masses: Array, groups: Groups) -> Linearized:
    mistakes, judged = (np.minimum(each, labels) for each in (cells[:, FP] + cells[:, FN], cells.sum(axis=1)))
    value, influence, _ = Ratio(mistakes, judged).linearized(masses, groups)
    return Linearized(np.minimum(value, 1), influence)


def _best_constants(prevalences: Array) -> Array:
    return np.minimum(prevalences, 1 - prevalences).mean(axis=-1)


hamming_loss = whole_metric(
    name="hamming_loss",
    meaning="The share of all labels of all rows that are wrong.",
    better=LOWER,
    main=True,
    of_row_tables=_hamming_loss,
    no_skill=_best_constants,
)
# The best constant answer for whole rows would take a search, and is not worked out.
WHOLE_LABEL_METRICS = by_name(
    whole_metric(
        counts.accuracy,
        meaning="The share of rows whose labels are all correct (subset accuracy).",
        of_row_tables=_subset_accuracy,
    ),
    whole_metric(
        counts.error_rate,
        meaning="The share of rows with any label wrong.",
        of_row_tables=partial(_subset_accuracy, right=False),
    ),
    hamming_loss,
)
