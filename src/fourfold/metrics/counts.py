"""The metrics of a 2x2 table. Each formula broadcasts over classes, thresholds, slices and replicates."""

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import combinations, product
from typing import Any, TypeVar

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics.metric import HIGHER, LOWER, NEITHER, Family, Metric, Parameter

CELLS = ("tp", "fp", "fn", "tn")
TP, FP, FN, TN = range(4)
POSITIVES, NEGATIVES = "positives", "negatives"
CALLED, CLEARED = "predicted positives", "predicted negatives"
MARGINS = {POSITIVES: "tp fn", NEGATIVES: "fp tn", CALLED: "tp fp", CLEARED: "fn tn"}
ALL = "tp fp fn tn"
_EYE, STEP = np.eye(4), 1e-100
Counted = TypeVar("Counted", bound="CountMetric")

BETA = Parameter("beta", 0, 1e100, example="2", adds_metrics=True)
PREVALENCE = Parameter("prevalence", 0, 1, example="0.01", adds_metrics=True)
# It is the report's, and decides the table too. One in a metric's name makes a `NetBenefitAt`.
THRESHOLD = Parameter("threshold", 0, 1, "[)")


@cache
def mask(cells: str) -> Array:
    marks = np.array([cell in cells.split() for cell in CELLS], float)
    marks.flags.writeable = False
    return marks


def margins(cells: Array) -> dict[str, float]:
    return {name: float(cells @ mask(members)) for name, members in MARGINS.items()}


def rescaled(cells: Array) -> Array:
    """Tables brought to a total near 1 by a power of two, which rounds nothing."""
    return np.ldexp(cells, -np.frexp(cells.sum(axis=-1, keepdims=True))[1])


def from_rates(prevalence: Array, recall: Array | float, fpr: Array | float) -> Array:
    """The table, in shares, that has these rates."""
    rest = 1 - prevalence
    return as_tables([prevalence * recall, rest * fpr, prevalence * (1 - recall), rest * (1 - fpr)])


def as_tables(cells: Sequence[Array] | Array) -> Array:
    """From the four cells of some tables. Each cell stays contiguous, which makes formulas several times as fast."""
    stack = np.asarray(cells)
    return stack.transpose(*range(1, stack.ndim), 0)


def cells_of(tables: Array) -> Array:
    return tables.transpose(-1, *range(tables.ndim - 1))


def steps_like(cells: Array) -> Array:
    """One in each cell in turn, to be added to `cells[:, None]`."""
    return _EYE.reshape(4, 4, *(1,) * (cells.ndim - 1))


class CountMetric(Metric):
    """A function of TP, FP, FN and TN that multiplying all four by a constant does not change."""

    formula: Callable[..., Array]
    among: str | None = None  # if the metric is a proportion, the cells of its denominator
    beats_constants: bool = False  # its no-skill value is the better of always yes and always no

    def of_cells(self, *cells: Array) -> Array:
        return self.formula(*cells) if self.parameter is None else self.formula(*cells, self.argument)

    def of_shares(self, shares: Array) -> Array:
        """The metric of each table in an array whose last axis is TP, FP, FN and TN, with a total near 1."""
        with np.errstate(all="ignore"):
            return np.minimum(np.maximum(self.of_cells(*cells_of(shares)), self.bounds[0]), self.bounds[1])

    def __call__(self, cells: Array) -> Array:
        """The same at any scale."""
        return self.of_shares(rescaled(cells))

    def gradient(self, shares: Array) -> Array:
        """The influence of a row in each cell. A tiny imaginary step gives derivatives with no rounding."""
        with np.errstate(all="ignore"):
            return slopes_of([self], shares)[0]

    def __reduce__(self) -> str | tuple[Any, ...]:
        # The formula's name now stands for the metric, so pickle could not find the formula by it.
        return _restored, (self.formula.__name__, {k: v for k, v in vars(self).items() if k != "formula"})


def slopes_of(metrics: Sequence[CountMetric], shares: Array) -> Array:
    """The same at the same tables. The metrics that take an imaginary step share it."""
    cells = cells_of(shares)
    stepped = tuple(cells[:, None] + 1j * STEP * steps_like(cells))
    found = [
        m.of_cells(*stepped).imag / STEP
        if type(m).gradient is CountMetric.gradient
        else cells_of(m.gradient(shares))
        for m in metrics
    ]
    return np.array(found).transpose(0, *range(2, shares.ndim + 1), 1)


def values_of(metrics: Sequence[CountMetric], shares: Array) -> Array:
    """By metric and table. One call for all spares a small report most of its time."""
    cells = tuple(cells_of(shares))
    (floors, ceilings) = _bounds(tuple(m.bounds for m in metrics), shares.ndim)
    with np.errstate(all="ignore"):
        return np.minimum(np.maximum(np.array([m.of_cells(*cells) for m in metrics]), floors), ceilings)


@lru_cache(64)
def _bounds(bounds: tuple[tuple[float, float], ...], axes: int) -> tuple[Array, ...]:
    return tuple(np.array(bounds).T.reshape(2, -1, *(1,) * (axes - 1)))


def no_skill_values(metrics: Sequence[CountMetric], cells: Array) -> Array:
    """By metric and table, what a classifier with no skill scores: by default, random answers at this rate of yes."""
    share, rate = values_of([prevalence, alert_rate], rescaled(cells))
    rates = np.array([0 * rate, 0 * rate + 1, rate, 0 * rate + 0.5])
    never, always, guessed, tossed = values_of(metrics, from_rates(share, rates, rates)).swapaxes(0, 1)
    # Rounding would show the 0 of an MCC as 1e-17.
    found = np.where(np.isnan(guessed), tossed, guessed).round(15) + 0.0
    for number, metric in enumerate(metrics):
        if metric.beats_constants:
            found[number] = (np.fmax if metric.better == HIGHER else np.fmin)(never[number], always[number])
    return found


# Tables on which no two formulas agree by chance
_TELLING = np.array([[13, 29, 7, 51], [41, 5, 31, 23], [2, 61, 26, 11]]) / 100
_EMPTIED = [*combinations(MARGINS, 1), *product((POSITIVES, NEGATIVES), (CALLED, CLEARED))]
_PROBES = np.vstack(
    [
        _TELLING,
        # No, yes, a guess and a perfect model
        from_rates(np.array(0.3), np.array([0, 1, 0.4, 1]), np.array([0, 1, 0.4, 0])),
        [_TELLING[0] * (mask(" ".join(MARGINS[name] for name in names)) == 0) for names in _EMPTIED],
    ]
)


@cache
def _proportions() -> dict[tuple[float, ...], tuple[str, str]]:
    """The cells in the numerator and in the denominator of each, by its values on the telling tables."""
    sets = [" ".join(cells) for size in range(1, 5) for cells in combinations(CELLS, size)]
    totals = {cells: _TELLING @ mask(cells) for cells in sets}
    parts = ((part, whole) for part, whole in product(sets, sets) if {*part.split()} < {*whole.split()})
    return {tuple((totals[part] / totals[whole]).round(9).tolist()): (part, whole) for part, whole in parts}


def family_of(among: str | None) -> Family:
    return Family.PROPORTION if among else Family.GENERAL


def with_form(metric: Counted) -> Counted:
    """With what its formula shows: the empty counts that leave it undefined, its paired test and its baseline."""
    values = metric.variant(argument=0.5).of_shares(_PROBES).round(9).tolist()
    undefined = [{*names} for names, value in zip(_EMPTIED, values[7:], strict=True) if math.isnan(value)]
    needed = {name for names in undefined if not any(other < names for other in undefined) for name in names}
    part, among = _proportions().get(tuple(values[:3]), ("", None))
    # McNemar's test is for the share of some fixed rows that are right, or wrong.
    outcome = {HIGHER: ("tp", "tn"), LOWER: ("fp", "fn")}.get(metric.better, ())
    is_fixed = among in (ALL, MARGINS[POSITIVES], MARGINS[NEGATIVES])
    test = "mcnemar" if is_fixed and {*part.split()} == {*str(among).split()} & {*outcome} else "influence"
    # Always yes or always no is the baseline, unless it is perfect, as for recall, or no better than a guess.
    never, always, guessed, perfect = (value * metric.better for value in values[3:7])
    beats = bool(guessed < np.fmax(never, always) < perfect)
    return metric.variant(
        beats_constants=beats,
        needs=tuple(name for name in MARGINS if name in needed),
        among=among,
        test=test,
        family=family_of(among),
    )


COUNT_METRICS: dict[str, CountMetric] = {}


def _restored(formula: str, declared: dict[str, object]) -> CountMetric:
    return COUNT_METRICS[formula].variant(**declared)


def count_metric(**declared: object) -> Callable[[Callable[..., Array]], CountMetric]:
    def register(formula: Callable[..., Array]) -> CountMetric:
        name, meaning = formula.__name__, formula.__doc__
        metric = CountMetric().variant(name=name, meaning=meaning, formula=formula, **declared)
        return COUNT_METRICS.setdefault(metric.name, with_form(metric))

    return register


@count_metric(main=True)
def accuracy(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """The share of all rows that are classified correctly."""
    return (tp + tn) / (tp + fp + fn + tn)


@count_metric(better=LOWER)
def error_rate(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """The share of all rows that are classified wrongly."""
    return (fp + fn) / (tp + fp + fn + tn)


@count_metric(main=True, over_classes=True)
def precision(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Of the rows called positive, the share that are (positive predictive value)."""
    return tp / (tp + fp)


@count_metric(main=True, over_classes=True)
def recall(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Of the positive rows, the share that are found (sensitivity)."""
    return tp / (tp + fn)


@count_metric(main=True, over_classes=True)
def f1(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """The harmonic mean of precision and recall."""
    return 2 * tp / (2 * tp + fn + fp)


@count_metric(main=True, parameter=BETA, over_classes=True)
def fbeta(tp: Array, fp: Array, fn: Array, tn: Array, beta: float) -> Array:
    """Like F1, with recall counting beta times as much as precision."""
    return (1 + beta**2) * tp / ((1 + beta**2) * tp + beta**2 * fn + fp)


@count_metric(main=True)
def specificity(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Of the negative rows, the share that are called negative."""
    return tn / (tn + fp)


@count_metric(main=True)
def npv(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Of the rows called negative, the share that are (negative predictive value)."""
    return tn / (tn + fn)


@count_metric(better=LOWER)
def fpr(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Of the negative rows, the share that are called positive (false positive rate)."""
    return fp / (fp + tn)


@count_metric(better=LOWER)
def fnr(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Of the positive rows, the share that are missed (false negative rate)."""
    return fn / (fn + tp)


@count_metric(main=True)
def balanced_accuracy(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """The mean of each class's recall, so that a rare class counts as much as a common one."""
    return (recall.formula(tp, fp, fn, tn) + specificity.formula(tp, fp, fn, tn)) / 2


def _geometric_mean(cell: Array, row: Array, column: Array) -> Array:
    """√(cell/row × cell/column), in a form that has a derivative where the cell is 0."""
    return cell / row * np.sqrt(row / column)


@count_metric(main=True, bounds=(-1.0, 1.0))
def mcc(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """The correlation between truth and prediction (Matthews): 0 for guessing, 1 for perfect."""
    # (tp·tn − fp·fn) / √((tp+fp)(tp+fn)(tn+fp)(tn+fn)), as a difference of two products of ratios:
    # nothing can underflow, and a perfect table gives exactly 1.
    agreement = _geometric_mean(tp, tp + fp, tp + fn) * _geometric_mean(tn, tn + fp, tn + fn)
    return agreement - _geometric_mean(fp, tp + fp, tn + fp) * _geometric_mean(fn, tp + fn, tn + fn)


@count_metric(bounds=(-1.0, 1.0))
def kappa(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Agreement beyond chance (Cohen): 0 for guessing, 1 for perfect."""
    return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


@count_metric(over_classes=True)
def jaccard(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Of the rows that are positive or called so, the share that are both."""
    return tp / (tp + fp + fn)


@count_metric(bounds=(-1.0, 1.0))
def youden_j(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Recall minus the false positive rate: 0 for guessing, 1 for perfect."""
    return recall.formula(tp, fp, fn, tn) - fpr.formula(tp, fp, fn, tn)


@count_metric(bounds=(0.0, math.inf), infinite_when="there are no false positives")
def positive_likelihood_ratio(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """The factor by which a positive call multiplies the odds of being positive."""
    return recall.formula(tp, fp, fn, tn) / fpr.formula(tp, fp, fn, tn)


@count_metric(
    bounds=(0.0, math.inf),
    better=LOWER,
    infinite_when="there are no true negatives",
)
def negative_likelihood_ratio(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """The factor by which a negative call multiplies the odds of being positive."""
    return fnr.formula(tp, fp, fn, tn) / specificity.formula(tp, fp, fn, tn)


@count_metric(
    bounds=(0.0, math.inf),
    by_default=False,
    infinite_when="there are no false positives, or no false negatives",
)
def diagnostic_odds_ratio(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """The odds of a positive call among the positives, over those among the negatives: 1 for guessing."""
    return tp * tn / (fp * fn)


@count_metric(better=NEITHER, of_model=False)
def prevalence(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """The share of all rows that are positive."""
    return (tp + fn) / (tp + fp + fn + tn)


@count_metric(better=NEITHER)
def alert_rate(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """The share of all rows that are called positive."""
    return (tp + fp) / (tp + fp + fn + tn)


def _moved(tp: Array, fp: Array, fn: Array, tn: Array, share: float) -> tuple[Array, ...]:
    up, down = share / (tp + fn), (1 - share) / (fp + tn)
    return tp * up, fp * down, fn * up, tn * down


@count_metric(main=True, parameter=PREVALENCE)
def ppv_at_prevalence(tp: Array, fp: Array, fn: Array, tn: Array, share: float) -> Array:
    """The precision to expect where the positive class has another prevalence."""
    return precision.formula(*_moved(tp, fp, fn, tn, share))


@count_metric(main=True, parameter=PREVALENCE)
def npv_at_prevalence(tp: Array, fp: Array, fn: Array, tn: Array, share: float) -> Array:
    """The NPV to expect where the positive class has another prevalence."""
    return npv.formula(*_moved(tp, fp, fn, tn, share))


@count_metric(bounds=(-math.inf, 1.0), of_probabilities=True, parameter=THRESHOLD)
def net_benefit(tp: Array, fp: Array, fn: Array, tn: Array, threshold: Array) -> Array:
    """True positives per row, less false positives at the exchange rate that the threshold implies."""
    return (tp - fp * threshold / (1 - threshold)) / (tp + fp + fn + tn)
