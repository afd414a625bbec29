"""Paired differences between a baseline and its challengers, and the sentence that sums each up."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fourfold.analysis.estimates import Difference, Estimate, clipped
from fourfold.analysis.models import ModelAnalysis
from fourfold.analysis.trainings import averaged_difference
from fourfold.arrays import of_group
from fourfold.errors import joined
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import OverTrainings
from fourfold.metrics.catalog import LEADING
from fourfold.metrics.metric import NEITHER, Metric
from fourfold.metrics.ranks import OperatingPoint
from fourfold.uncertainty import differences
from fourfold.uncertainty.bootstrap import has_width, is_fit, percentiles
from fourfold.uncertainty.differences import Bounded, Paired, mover
from fourfold.uncertainty.limits import NO_VARIANCE, NOTHING_MISSED, Errors, is_single, z_score
from fourfold.uncertainty.methods import CLUSTERED, JACKKNIFED
from fourfold.uncertainty.statistic import Statistic
from fourfold.wording import numbers


class Pair(NamedTuple):
    """Two models in one group, with how their difference in a metric varies."""

    metric: Metric
    baseline: ModelAnalysis
    challenger: ModelAnalysis
    group: int
    paired: Paired | None  # of each group
    over: OverTrainings | None  # with folds or runs

    @classmethod
    def of(cls, metric: Metric, baseline: ModelAnalysis, challenger: ModelAnalysis, group: int) -> Pair:
        trainings = challenger.trainings
        over = trainings[group].paired[challenger.name][metric.name] if trainings else None
        return cls(metric, baseline, challenger, group, challenger.paired(metric.name), over)

    @property
    def statistics(self) -> tuple[Statistic, Statistic]:
        return self.baseline.found.metrics[self.metric.name], self.challenger.found.metrics[self.metric.name]


def difference(pair: Pair, level: float | None = None) -> Difference:
    """The one paired test, of comparisons, slices and leaderboards, before any correction for their number."""
    level = level or pair.baseline.level
    pooled = _of_pooled_rows(pair, level)
    if pair.over is None:
        return pooled
    rows = pair.baseline.rows_part(pair.metric.name, pair.group)._replace(level=level)
    return averaged_difference(pair.metric, pooled, pair.over, rows)


def _of_pooled_rows(pair: Pair, level: float) -> Difference:
    (before, after), group, interval = pair.statistics, pair.group, pair.baseline.interval
    value = after.value.item(group) - before.value.item(group)
    if interval is None or not math.isfinite(value):
        return Difference(value)
    # Where the bootstrap fails for either model it fails for their difference, and not only there.
    is_drawn = pair.paired is None or (
        interval == "bootstrap"
        and is_fit(pair.paired.errors)[group]
        and pair.baseline.table.is_drawn(pair.metric.name, group)
        and pair.challenger.table.is_drawn(pair.metric.name, group)
    )
    if is_drawn and before.replicates is not None and after.replicates is not None:
        with np.errstate(invalid="ignore"):
            replicates = after.replicates[group] - before.replicates[group]
        low, high = percentiles(replicates, level)
        if has_width(low, high):
            p_value = differences.bootstrap_p(replicates)
            return Difference(value, min(low, value), max(high, value), p_value, "bootstrap", p_value)
    return Difference(value) if pair.paired is None else _by_formula(pair, pair.paired, value, level)


def _by_formula(pair: Pair, pairing: Paired, value: float, level: float) -> Difference:
    metric, interval, (before, after) = pair.metric, pair.baseline.interval, pair.statistics
    variance, errors, test = of_group(pairing, pair.group)
    units = min(before.units.item(pair.group), after.units.item(pair.group))
    published = interval == "published"
    is_delong = metric.test == "delong" and variance > NO_VARIANCE
    if math.isnan(variance):
        return Difference(value)
    if test and not math.isnan(rows := float(test.rows)):
        up, down = (float(share) for share in (test.won, test.lost)[:: metric.better or 1])
        below = differences.tango_margin(up, down, rows, level)
        above = differences.tango_margin(down, up, rows, level)
        won, lost = round(up * rows), round(down * rows)
        p_value, method = differences.mcnemar(won, lost, may_be_exact=not published)
    elif (
        is_single(units)
        or pair.baseline.is_one_cluster[pair.group]
        or (published and variance <= NO_VARIANCE < max(errors.missed))
    ):
        below, above, p_value, method = _from_own_intervals(pair, value, level)
    elif isinstance(metric, OperatingPoint) and not published:
        # Its variance rests on a slope that few rows show poorly, so it gives only the correlation of the two.
        first, second = (each.errors(*metric.bounds).variance.item(pair.group) for each in (before, after))
        together = (first + second - errors.variance) / max(2 * math.sqrt(first * second), NO_VARIANCE)
        below, above, p_value, method = _from_own_intervals(pair, value, level, min(max(together, 0), 1))
    elif published or (is_delong and interval == "delong"):
        freedom = units - 1 if metric.by_student and math.isinf(errors.freedom) else errors.freedom
        below, above, p_value = differences.margins(value, Errors(variance, freedom, NOTHING_MISSED), level)
        method = "delong" if metric.test == "delong" else "paired-t" if metric.by_student else "influence"
        method += f"+{JACKKNIFED}" * math.isfinite(errors.freedom)
    else:
        below, above, p_value = differences.margins(value, errors, level)
        method = "half-row-paired" + f"+{CLUSTERED}" * math.isfinite(errors.freedom)
        weighs_alike = before.tail is None or math.isclose(before.tail[pair.group], 1)
        is_plain = math.isinf(errors.freedom) and weighs_alike and before.allowance is None
        if is_delong and is_plain and units >= differences.DELONG_FROM:
            p_value, method = differences.two_sided_p(value / math.sqrt(variance)), "delong-half-row"
    nearer = differences.agreeing_margin(abs(value), below if value > 0 else above, p_value, level)
    below, above = (nearer, above) if value > 0 else (below, nearer)
    if before.unknown and after.unknown and method != "mover":
        down, up = (np.array(after.unknown) + np.array(before.unknown)[::-1])[:, pair.group].tolist()
        left = max(abs(value) - (down if value > 0 else up), 0)
        p_value = max(p_value, differences.two_sided_p(left * z_score(level) / max(nearer, 1e-14)))
        below, above = below + down, above + up
    return clipped(metric, value, below, above, p_value, method)


def _from_own_intervals(
    pair: Pair, value: float, level: float, correlation: float = 0
) -> tuple[float, float, float, str]:
    """One unit or a perfect sample shows no variation, yet proves nothing: combine the models' own intervals."""
    old, new = (own.table.of_group(pair.group)[pair.metric.name] for own in (pair.baseline, pair.challenger))
    gap, stretch = gap_between(new, old, correlation), z_score(level) / z_score(pair.baseline.level)
    below, above = (gap.value - gap.low) * stretch, (gap.high - gap.value) * stretch
    error = (below if value > 0 else above) / z_score(level)
    return below, above, differences.two_sided_p(value / error) if error >= 1e-14 else 1.0, "mover"


def corrected(name: str, models: Mapping[str, ModelAnalysis], group: int) -> dict[str, Difference]:
    """Of each challenger that has a metric, with Holm's correction across them."""
    (_, baseline), *challengers = models.items()
    found = {
        challenger: difference(Pair.of(baseline.plan.selection.metrics[name], baseline, model, group))
        for challenger, model in challengers
        if name in model.plan.selection.metrics
    }
    if len(found) == 1:
        return found
    adjusted = differences.holm([each.raw_p_value for each in found.values()])
    return {each: replace(found[each], p_value=p) for each, p in zip(found, adjusted, strict=True)}


def verdict(
    baseline: str,
    challenger: str,
    plan: MetricPlan,
    found: dict[str, Difference],
    level: float,
    challengers: int,
) -> str:
    metrics = plan.selection.metrics
    directed = [name for name in plan.selection.main if name in found and metrics[name].better != NEITHER]
    preferred = [] if plan.selection.asked else [name for name in LEADING[plan.kind] if name in found]
    defined = [name for name in (*preferred, *directed, *found) if math.isfinite(found[name].value)]
    if not defined:
        return f"{challenger} cannot be compared with {baseline}: no metric is defined for both."
    lead, difference = defined[0], found[defined[0]]
    values = difference.value, difference.low, difference.high
    change, low, high = (numbers.number(each, signed=True) for each in values)
    if math.isnan(difference.p_value):
        return f"{challenger} differs from {baseline} by {change} in {lead}, with no test made."
    limits = f"{numbers.percent(level)} interval {low} to {high}"
    p_clause = numbers.p_clause(difference.p_value)
    figures = f"{change}, {limits}, {p_clause}"
    if challengers > 1:
        # The interval is for this challenger alone, so it stands beside the p-value that agrees with it.
        alone = numbers.p_clause(difference.raw_p_value)
        figures = (
            f"{change}; taken alone, {limits}, {alone}; corrected for {challengers:,} challengers, {p_clause}"
        )
    side = side_of(metrics[lead], difference) if difference.p_value < 1 - level else None
    # A clear move on another metric belongs in the same sentence, but there are many to choose from.
    others = [name for name in directed if name != lead]
    adjusted = differences.holm([found[name].p_value for name in others])
    moves: dict[str, list[str]] = {}
    for name, p_value in zip(others, adjusted, strict=True):
        if p_value < 1 - level and (other := side_of(metrics[name], found[name])) != side:
            moves.setdefault(other, []).append(name)
    rest = " and ".join(f"{way} on {joined(names)}" for way, names in moves.items())
    if side is not None:
        ending = rest and f", but {rest}"
        return f"{challenger} is clearly {side} than {baseline} on {lead} ({figures}){ending}."
    ending = f", but it is clearly {rest}" if rest else ", which does not show that they are equal"
    luck = " once the number of challengers is allowed for" * (difference.raw_p_value < 1 - level)
    return f"{challenger} shows no clear difference from {baseline} on {lead}{luck} ({figures}){ending}."


def side_of(metric: Metric, difference: Difference) -> str:
    if metric.better == NEITHER:
        return "higher" if difference.value > 0 else "lower"
    return "better" if difference.value * metric.better > 0 else "worse"


def gap_between(
    first: Estimate | Difference, second: Estimate | Difference, correlation: float = 0
) -> Difference:
    """From their own intervals."""
    one, other = (Bounded(*np.array([e.value, e.low, e.high])) for e in (first, second))
    value, low, high = mover(one, other, correlation)
    return Difference(float(value), float(low), float(high))


def shared_metrics(baseline: MetricPlan, challenger: MetricPlan) -> list[Metric]:
    before, after = baseline.selection.metrics, challenger.selection.metrics
    return [metric for name, metric in before.items() if name in after and metric.of_model]
