"""Finds the slices that stand out by more than chance.

The tests are one-sided. Bonferroni's correction over slices, metrics and challengers keeps the chance of any
false flag below 1 - level.
"""

import math

import numpy as np

from fourfold.analysis.differences import Pair, difference
from fourfold.analysis.estimates import Difference, EstimateTable
from fourfold.analysis.models import ModelAnalysis
from fourfold.arrays import Array
from fourfold.measure.plans import MetricPlan
from fourfold.metrics.catalog import WATCHED
from fourfold.metrics.metric import HIGHER, NEITHER, Metric
from fourfold.uncertainty.differences import critical_value, two_sided_p
from fourfold.uncertainty.limits import Confidence, clopper_pearson, z_score
from fourfold.uncertainty.methods import CLUSTERED, JACKKNIFED
from fourfold.uncertainty.statistic import Statistic

# The tests reach far into the tails, where an approximation from fewer units than this cannot be trusted.
FEWEST_TESTED = 10

# The metrics on which a slice is clearly worse, by its number
Flags = dict[int, list[str]]


def tested_metrics(plan: MetricPlan) -> dict[str, Metric]:
    metrics = plan.selection.metrics
    names = plan.selection.main if plan.selection.asked else WATCHED[plan.kind]
    return {name: metrics[name] for name in names if name in metrics and metrics[name].better != NEITHER}


def _testable(found: Statistic) -> Array:
    return np.isfinite(found.value) & (found.units > FEWEST_TESTED - 0.5)


def untested(model: ModelAnalysis) -> dict[str, int]:
    """For each metric that flags are raised on, how many slices are too small to be tested, if any are."""
    names = tested_metrics(model.plan) if model.interval is not None and len(model.rows) > 1 else ()
    return {name: count for name in names if (count := int((~_testable(model.found.metrics[name])).sum()))}


def worse_than_rest(model: ModelAnalysis, whole: ModelAnalysis, partitions: Array) -> Flags:
    """Where a model is clearly worse than in the other slices of the same partition together."""
    flags: Flags = {}
    metrics, found, level = tested_metrics(model.plan), model.found, model.level
    if model.interval is None or len(model.rows) < 2 or not metrics:
        return flags
    table = model.table
    if model.confidence != Confidence(level):
        table = EstimateTable(metrics, found.metrics, found.tables, Confidence(level))
    testable = {name: _testable(found.metrics[name]) for name in metrics}
    tests = sum(int(marked.sum()) for marked in testable.values())
    for name, metric in metrics.items() if tests else ():
        row = table.names.index(name)
        figures = table.values[row], table.lows[row], table.highs[row]
        worse = _below_rest(metric, *figures, found.metrics[name], partitions, level, (1 - level) / tests)
        for number in np.flatnonzero(worse & testable[name]).tolist():
            # With folds or runs, its interval must also miss the overall value.
            own = model.estimates(number)[name] if model.trainings else None
            if own is None or not own.low <= whole.estimates(0)[name].value <= own.high:
                flags.setdefault(number, []).append(name)
    return flags


def _below_rest(
    metric: Metric,
    value: Array,
    low: Array,
    high: Array,
    found: Statistic,
    partitions: Array,
    level: float,
    chance: float,
) -> Array:
    floor, ceiling = metric.bounds
    if metric.better != HIGHER:
        value, low, high, floor, ceiling = -value, -high, -low, -ceiling, -floor
    z, far_level = z_score(level), 1 - 2 * min(chance, 0.25)
    stretch = z_score(far_level) / z
    with np.errstate(all="ignore"):
        reach = (high - value) * stretch
        if math.isfinite(ceiling - floor):
            # Read the interval as Wilson's to get a number of trials, whose exact tail is safer than a normal one.
            share, top = (value - floor) / (ceiling - floor), (high - floor) / (ceiling - floor)
            trials = z**2 * top * (1 - top) / (top - share) ** 2
            reach = (clopper_pearson(share, trials, far_level)[1] - share) * (ceiling - floor)
        known = np.isfinite(value) & np.isfinite(low)
        weights = np.where(known, found.mass / found.mass.max(), 0)

        def of_the_rest(terms: Array) -> Array:
            terms = np.where(known, terms, 0)
            return np.bincount(partitions, terms)[partitions] - terms

        rest = of_the_rest(weights * value) / of_the_rest(weights)
        rest_reach = np.sqrt(of_the_rest((weights * (value - low) * stretch) ** 2)) / of_the_rest(weights)
        if metric.flatters or (found.allowance is not None and np.any(found.allowance)):
            # This metric is biased on few rows, so the errors of many small slices do not cancel.
            rest_reach = np.maximum(rest_reach, of_the_rest(weights * (value - low)) / of_the_rest(weights))
        return rest - value > np.hypot(reach, rest_reach)


def regressions(baseline: ModelAnalysis, *challengers: ModelAnalysis) -> list[Flags]:
    """For each challenger, where it is clearly worse than the baseline."""
    flags: list[Flags] = [{} for _ in challengers]
    level, tests, behind = baseline.level, 0, list[tuple[Flags, Pair]]()
    for name, metric in tested_metrics(baseline.plan).items() if baseline.interval else ():
        for own, challenger in zip(flags, challengers, strict=True):
            if (after := challenger.found.metrics.get(name)) is not None:
                before = baseline.found.metrics[name]
                tests += (testable := _testable(before) & np.isfinite(after.value)).sum()
                is_behind = metric.better * after.value < metric.better * before.value
                groups = np.flatnonzero(testable & is_behind)
                behind += [(own, Pair.of(metric, baseline, challenger, group)) for group in groups.tolist()]
    bar = min(2 * (1 - level) / max(tests, 1), 0.5)
    for own, pair in behind:
        found = difference(pair._replace(over=None))
        freedom = pair.statistics[0].units.item(pair.group) - 1
        is_student = found.method == "paired-t" or str(found.method).endswith((CLUSTERED, JACKKNIFED))
        # Student's full tail, turned into the p-value that this test gives at the same statistic.
        needed = two_sided_p(critical_value(1 - bar, freedom), freedom if is_student else math.inf)
        # With folds or runs, it must also be clear given the variance between them.
        if _tail(found, level) < needed and (
            pair.over is None or difference(pair).p_value < (1 - level) / len(baseline.rows)
        ):
            own.setdefault(pair.group, []).append(pair.metric.name)
    return flags


def _tail(found: Difference, level: float) -> float:
    """The p-value. Counting replicates cannot give a very small one, so theirs is read from the interval."""
    if found.method != "bootstrap":
        return found.raw_p_value
    reach = max(found.high - found.value, found.value - found.low)
    return two_sided_p(found.value / reach * z_score(level))
