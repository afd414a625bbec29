"""The metrics of many classes: averages of 2x2 tables, and those that read the whole confusion matrix."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, listed, option, shown
from fourfold.metrics import counts
from fourfold.metrics.counts import MARGINS, NEGATIVES, POSITIVES, CountMetric, mask
from fourfold.metrics.metric import LOWER, Metric
from fourfold.metrics.spans import dot

AVERAGES = ("macro", "micro", "weighted")
# With several labels to a row, each row has a table of its own, and those can be averaged too.
LABEL_AVERAGES = (*AVERAGES, "samples")


def check_average(average: Any, choices: tuple[str, ...] = AVERAGES) -> str:
    if not isinstance(average, str) or average not in choices:
        allowed = listed(choices).replace(" and ", " or ")
        raise InputError(f"{option('average')} must be {allowed} for this input, not {shown(average)}.")
    return average


def occurring(cells: Array) -> Array:
    """Marks the tables whose class is in the truth or among the predictions."""
    return np.asarray(cells[:, :3].any(axis=1))


def support(cells: Array) -> Array:
    return cells[:, 0] + cells[:, 2]


def class_values(metric: CountMetric, cells: Array) -> Array:
    """Each table's value as an average counts it. NaN leaves the table out.

    Where only the predictions make a value 0/0, it earns nothing, so that ignoring a class never pays.
    """
    values, judged = metric(cells), occurring(cells)
    for margin in {POSITIVES, NEGATIVES}.intersection(metric.needs):
        judged &= ~np.isnan(values) | (cells @ mask(MARGINS[margin]) > 0)
    nothing = 1.0 if metric.bounds == (0, math.inf) else 0.0
    return np.where(judged, np.where(np.isnan(values), nothing, values), np.nan)


def mean_of_defined(values: Array, sizes: Any = 1.0) -> Any:
    """The mean along the last axis, weighted by sizes, of the values that are not NaN."""
    sizes = np.where(np.isnan(values), 0.0, sizes)
    with np.errstate(all="ignore"):
        sizes = counts.rescaled(sizes)
        return (np.where(sizes > 0, values, 0) * sizes).sum(axis=-1) / sizes.sum(axis=-1)


def class_weights(values: Array, supports: Array, average: str) -> tuple[Array, Array]:
    """Each class's part in a macro or weighted average, and the average's derivative by its support."""
    sizes = np.where(np.isnan(values), 0.0, supports if average == "weighted" else 1.0)
    with np.errstate(all="ignore"):
        pull = np.where(sizes > 0, values - mean_of_defined(values, sizes), 0) / sizes.sum()
        return sizes / sizes.sum(), pull if average == "weighted" else np.zeros(len(values))


def pooled(cells: Array) -> Array:
    """The one table that a micro average reads."""
    return cells[occurring(cells)].sum(axis=0, dtype=float)


def averaged(metric: CountMetric, cells: Array, average: str) -> float:
    """A count metric over classes, from a row of TP, FP, FN and TN for each."""
    if average == "micro":
        return float(metric(pooled(cells)))
    sizes = support(cells) if average == "weighted" else 1.0
    return float(mean_of_defined(class_values(metric, cells), sizes))


def averaged_gradient(metric: CountMetric, shares: Array, average: str) -> Array:
    """The derivative of `averaged` by each cell of each class."""
    with np.errstate(all="ignore"):
        if average == "micro":
            return np.outer(occurring(shares), metric.gradient(pooled(shares)))
        weights, pull = class_weights(class_values(metric, shares), support(shares), average)
        varies = (weights > 0) & ~np.isnan(metric(shares))
        gradient = np.outer(pull, mask(MARGINS[POSITIVES]))
        gradient[varies] += weights[varies, None] * metric.gradient(shares[varies])
        return gradient


class Fitted(NamedTuple):
    value: float
    influence: Array  # for each entry, the value's derivative by that entry's share of the mass
    # Seen as a proportion of its range, the metric rests on this many trials for each independent row.
    trials: float = 1.0


def mean(values: Array, masses: Array) -> Fitted:
    """The mean of the entries' values, leaving out those that are NaN."""
    value, defined = float(mean_of_defined(values, masses)), ~np.isnan(values)
    part = masses[defined].sum() / masses.sum()
    with np.errstate(all="ignore"):
        return Fitted(value, np.where(defined, values - value, 0) / part, part)


class Pairs(NamedTuple):
    """The cells of a confusion matrix, in any order. A cell may be listed more than once."""

    true: Array  # indexes below `size`
    predicted: Array  # likewise, or `size` itself for an invalid answer
    masses: Array
    size: int
    positions: Array | None = None  # where each class stands on an ordered scale

    def shares(self) -> tuple[Array, Array, Array]:
        """The part of the mass in each cell, in each true class and in each predicted class."""
        shares = self.masses / self.masses.sum()
        true, predicted = (np.bincount(side, shares, self.size + 1) for side in self[:2])
        return shares, true, predicted


def _others(shares: Array) -> Array:
    """For each class, the share of all the others. 1 - share would lose a tiny rest."""
    rest, largest = shares.sum() - shares, shares.argmax()
    rest[largest] = np.delete(shares, largest).sum()
    return rest


def mcc(pairs: Pairs, limit: float = 1) -> Fitted:
    """Gorodkin's correlation: the covariance of the true and predicted indicators over their spreads."""
    t, p = pairs[:2]
    shares, true, predicted = pairs.shares()
    not_true, not_predicted = _others(true), _others(predicted)
    chance, wrong = dot(true, not_predicted), shares[t != p].sum()
    of_true, of_predicted = dot(true, not_true), dot(predicted, not_predicted)
    with np.errstate(all="ignore"):
        spread = abs(of_true) * np.sqrt(of_predicted / of_true)
        value = (chance - wrong) / spread if spread > 0 else np.nan
        covariance = not_predicted[t] + not_true[p] - (t != p) - (2 * chance - wrong)
        spreads = not_true[t] / of_true + not_predicted[p] / of_predicted - 2
        return Fitted(float(np.clip(value, -limit, limit)), covariance / spread - value * spreads, 2 * spread)


def _mean_distances(shares: Array, positions: Array, power: int) -> Array:
    """The sum of share × distance^power from each class to all classes, with no square table."""
    mass = shares.sum()
    if power == 2:
        # Measured from the commonest class, a lone class gives exactly 0.
        offsets = positions - positions[shares.argmax()]
        return mass * offsets**2 - 2 * offsets * dot(shares, offsets) + dot(shares, offsets**2)
    order = np.argsort(positions)
    gaps, ordered, sums = np.diff(positions[order]), shares[order], np.zeros(len(shares))
    sums[order[1:]] += np.cumsum(gaps * np.cumsum(ordered)[:-1])
    sums[order[-2::-1]] += np.cumsum(gaps[::-1] * np.cumsum(ordered[::-1])[:-1])
    return sums


def kappa(pairs: Pairs, power: int = 0, limit: float = 1) -> Fitted:
    """1 - observed / chance disagreement, where a mistake costs its distance to a power: 0, 1 or 2.

    An invalid answer costs as much as the worst mistake.
    """
    t, p = pairs[:2]
    shares, true, predicted = pairs.shares()
    if power == 0:
        costs, to_predicted, to_true = (t != p) * 1.0, _others(predicted), _others(true)
    else:
        places = np.arange(pairs.size) if pairs.positions is None else pairs.positions
        places = (places - places.min()) / (np.ptp(places) or 1)
        costs = np.where(p < pairs.size, np.abs(places[t] - places.take(p, mode="clip")) ** power, 1)
        to_predicted = np.append(_mean_distances(predicted[:-1], places, power) + predicted[-1], 0)
        to_true = np.append(_mean_distances(true[:-1], places, power), 1)
    observed, chance = dot(shares, costs), dot(true, to_predicted)
    with np.errstate(all="ignore"):
        ratio = observed / chance
        influence = (ratio * (to_predicted[t] + to_true[p] - chance) - costs) / chance
    return Fitted(float(np.clip(1 - ratio, -limit, limit)), influence, 2 * chance)


def top_k_credit(truth: Array, scores: Array, k: int) -> Array:
    """For each row, the chance that its true class is among the top k when ties are broken at random."""
    own = np.take_along_axis(scores, truth[:, None], axis=1)
    above, tied = np.count_nonzero(scores > own, axis=1), np.count_nonzero(scores == own, axis=1)
    return np.clip((k - above) / tied, 0, 1)


class WholeMetric(Metric):
    """A metric of all classes at once, which takes no average."""

    of_pairs: Callable[[Pairs], Fitted] | None = None
    ordinal = False  # it needs the classes in order
    reason = "it is 0/0 on these rows"

    def why_undefined(self, margins: Mapping[str, float]) -> str:
        return self.reason


def whole_metric(like: Metric | None = None, **declared: Any) -> WholeMetric:
    metric = WholeMetric()
    for field in ("name", "meaning", "bounds", "better", "main") if like else ():
        setattr(metric, field, getattr(like, field))
    vars(metric).update(declared)
    return metric


def optional(metric: CountMetric) -> CountMetric:
    """The metric, which a report on many classes gives only when asked."""
    chosen = CountMetric()
    vars(chosen).update(vars(metric), by_default=False)
    return chosen


def _linear_kappa(pairs: Pairs) -> Fitted:
    return kappa(pairs, 1)


def _quadratic_kappa(pairs: Pairs) -> Fitted:
    return kappa(pairs, 2)


_ONE_CLASS = "the truth and the predictions hold one and the same class"
_ORDINAL: dict[str, Any] = {"ordinal": True, "by_default": False, "reason": _ONE_CLASS}

WHOLE_METRICS = {
    metric.name: metric
    for metric in (
        whole_metric(counts.accuracy),
        whole_metric(counts.error_rate),
        whole_metric(counts.balanced_accuracy),
        whole_metric(counts.mcc, of_pairs=mcc, reason="the truth or the predictions hold only one class"),
        whole_metric(counts.kappa, of_pairs=kappa, reason=_ONE_CLASS),
        whole_metric(
            counts.kappa,
            name="linear_kappa",
            meaning="Agreement beyond chance on ordered classes, where a mistake costs its distance.",
            of_pairs=_linear_kappa,
            **_ORDINAL,
        ),
        whole_metric(
            counts.kappa,
            name="quadratic_kappa",
            meaning="Agreement beyond chance on ordered classes, where a mistake costs its squared distance.",
            of_pairs=_quadratic_kappa,
            **_ORDINAL,
        ),
    )
}
hamming_loss = whole_metric(
    name="hamming_loss",
    meaning="The share of all labels of all rows that are wrong.",
    better=LOWER,
    main=True,
)
WHOLE_LABEL_METRICS = {
    "accuracy": whole_metric(
        counts.accuracy, meaning="The share of rows whose labels are all correct (subset accuracy)."
    ),
    "error_rate": whole_metric(counts.error_rate, meaning="The share of rows with any label wrong."),
    "hamming_loss": hamming_loss,
}
