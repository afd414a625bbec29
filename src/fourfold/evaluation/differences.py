"""Paired differences between a baseline and its challengers, and the sentence that sums each up."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.arrays import Array
from fourfold.errors import joined
from fourfold.evaluation.assessment import Assessment
from fourfold.evaluation.slices import FEWEST_TESTED, tested_metrics
from fourfold.evaluation.task import Task
from fourfold.measure.selection import OwnMetric
from fourfold.metrics.metric import NEITHER, Metric
from fourfold.options import Options
from fourfold.uncertainty import paired
from fourfold.uncertainty.bootstrap import has_width, percentiles
from fourfold.uncertainty.proportions import is_single, z_score
from fourfold.wording import numbers


def differences(baseline: Assessment, challenger: Assessment, options: Options) -> dict[str, Difference]:
    """For each metric that both models have. Prevalence belongs to the rows, not to a model."""
    names = [name for name in baseline.estimates if name in challenger.estimates and name != "prevalence"]
    found = {
        name: Difference(challenger.estimates[name].value - baseline.estimates[name].value) for name in names
    }
    if options.interval is None:
        return found
    pending = [name for name in names if math.isfinite(found[name].value)]
    for name in pending:
        if name in baseline.replicates:
            with np.errstate(invalid="ignore"):
                found[name] = _bootstrapped(
                    found[name], challenger.replicates[name] - baseline.replicates[name], options
                )
    task = baseline.task
    pending = [
        name
        for name in pending
        if found[name].method is None and not isinstance(task.metrics[name], OwnMetric)
    ]
    for name, pairing in task.pair(challenger.task, pending).items():
        units = min(task.units(name), challenger.task.units(name))
        # Padding already guards a few rows, and DeLong's test is given as published if it is asked for.
        as_normal = pairing.padding > 0 or (options.interval == "delong" and name == "roc_auc")
        freedom = math.inf if as_normal and not task.clustered else paired.freedom_of(units, task.clustered)
        both = baseline.estimates[name], challenger.estimates[name]
        pairing = pairing._replace(variance=pairing.variance * task.understatement(challenger.task, name))
        found[name] = _by_formula(task.metrics[name], *both, pairing, units, freedom, options.level)
    return found


def _bootstrapped(difference: Difference, replicates: Array, options: Options) -> Difference:
    low, high = percentiles(replicates, options.level)
    if not has_width(low, high):
        return difference
    value, p_value = difference.value, paired.bootstrap_p(replicates)
    return Difference(value, min(low, value), max(high, value), p_value, "bootstrap", p_value)


def _by_formula(
    metric: Metric,
    before: Estimate,
    after: Estimate,
    pairing: paired.Pairing,
    units: float,
    freedom: float,
    level: float,
) -> Difference:
    value, error = after.value - before.value, math.sqrt(pairing.variance + pairing.padding)
    error = 0.0 if error < 1e-14 else error  # rounding alone, between models that agree on every unit
    method = ("delong" if metric.name == "roc_auc" else "influence") + "-t" * math.isfinite(freedom)
    below = above = paired.critical_value(level, freedom) * error
    if math.isnan(error):
        return Difference(value)
    if is_single(units) or (error == 0 and (abs(value) > 1e-12 or before.value in metric.bounds)):
        # One unit or a perfect sample shows no variation, yet proves nothing: combine the models' own intervals.
        below = math.hypot(after.value - after.low, before.high - before.value)
        above = math.hypot(after.high - after.value, before.value - before.low)
        error, method, freedom = (below if value > 0 else above) / z_score(level), "mover", math.inf
    p_value = paired.two_sided_p(value / error, freedom) if error >= 1e-14 else 1.0
    if pairing.discordance is not None:
        p_value, method = paired.mcnemar(pairing.discordance, pairing.padding)
        nearer = paired.agreeing_reach(abs(value), below if value > 0 else above, p_value, level)
        below, above = (nearer, above) if value > 0 else (below, nearer)
    span = metric.bounds[1] - metric.bounds[0]
    return Difference(value, max(value - below, -span), min(value + above, span), p_value, method, p_value)


def corrected(by_challenger: Sequence[dict[str, Difference]]) -> list[dict[str, Difference]]:
    """With Holm's correction across the challengers, metric by metric."""
    result = [dict(each) for each in by_challenger]
    for name in dict.fromkeys(name for each in result for name in each):
        holders = [each for each in result if name in each]
        for each, p_value in zip(
            holders, paired.holm([each[name].raw_p_value for each in holders]), strict=True
        ):
            each[name] = replace(each[name], p_value=p_value)
    return result


def verdict(baseline: str, challenger: str, task: Task, found: dict[str, Difference], level: float) -> str:
    directed = [
        name for name in task.selection.main if name in found and task.metrics[name].better != NEITHER
    ]
    preferred = [] if task.selection.asked else task.leading()
    defined = [
        name for name in (*preferred, *directed, *found) if name in found and math.isfinite(found[name].value)
    ]
    if not defined:
        return f"{challenger} cannot be compared with {baseline}: no metric is defined for both."
    lead, difference = defined[0], found[defined[0]]
    change, low, high = (
        numbers.number(x, signed=True) for x in (difference.value, difference.low, difference.high)
    )
    if math.isnan(difference.p_value):
        return f"{challenger} differs from {baseline} by {change} in {lead}, with no test made."
    figures = (
        f"{change}, {numbers.percent(level)} interval {low} to {high}, {numbers.p_clause(difference.p_value)}"
    )
    side = _side(task.metrics[lead], difference) if difference.p_value < 1 - level else None
    # A clear move on another metric belongs in the same sentence, but there are many to choose from.
    others = [name for name in directed if name != lead]
    adjusted = paired.holm([found[name].p_value for name in others])
    moves: dict[str, list[str]] = {}
    for name, p_value in zip(others, adjusted, strict=True):
        if p_value < 1 - level and (other := _side(task.metrics[name], found[name])) != side:
            moves.setdefault(other, []).append(name)
    rest = " and ".join(f"{way} on {joined(names)}" for way, names in moves.items())
    if side is not None:
        return (
            f"{challenger} is clearly {side} than {baseline} on {lead} ({figures}){rest and f', but {rest}'}."
        )
    ending = f", but it is clearly {rest}" if rest else ", which does not show that they are equal"
    return f"{challenger} shows no clear difference from {baseline} on {lead} ({figures}){ending}."


def _side(metric: Metric, difference: Difference) -> str:
    if metric.better == NEITHER:
        return "higher" if difference.value > 0 else "lower"
    return "better" if difference.value * metric.better > 0 else "worse"


def regressions(
    tasks: Sequence[Task], by_slice: Sequence[Sequence[dict[str, Difference]]], level: float
) -> list[list[list[str]]]:
    """For each slice and challenger, the metrics on which it is clearly worse than the baseline there.

    The tests are one-sided, with Bonferroni's correction over slices, challengers and metrics.
    """
    names = tested_metrics(tasks[0])
    tests = [
        (number, challenger, name, found[name], units)
        for number, (task, challengers) in enumerate(zip(tasks, by_slice, strict=True))
        for name in names
        if (units := task.units(name)) > FEWEST_TESTED - 0.5
        for challenger, found in enumerate(challengers)
        if name in found and not math.isnan(found[name].raw_p_value)
    ]
    flags: list[list[list[str]]] = [[[] for _ in challengers] for challengers in by_slice]
    for number, challenger, name, difference, units in tests:
        bar = min(2 * (1 - level) / len(tests), 0.5)
        by_student = str(difference.method).endswith("-t")
        freedom = paired.freedom_of(units, tasks[number].clustered) if by_student else math.inf
        # Student's full tail, turned into the p-value that this test gives at the same statistic.
        bar = paired.two_sided_p(paired.critical_value(1 - bar, units - 1), freedom)
        if _side(tasks[0].metrics[name], difference) == "worse" and _tail(difference, level) < bar:
            flags[number][challenger].append(name)
    return flags


def _tail(difference: Difference, level: float) -> float:
    """The p-value. Counting replicates cannot give a very small one, so theirs is read from the interval."""
    if difference.method != "bootstrap":
        return difference.raw_p_value
    reach = max(difference.high - difference.value, difference.value - difference.low)
    return paired.two_sided_p(difference.value / reach * paired.critical_value(level))
