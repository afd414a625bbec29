"""Finds the smallest test set that reaches a margin or a power."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from fourfold.analysis.differences import unseen_variance, usual_freedom
from fourfold.analysis.estimation import EstimateTable
from fourfold.analysis.pilots import Makeup, Pilot, Rival, Sample
from fourfold.arrays import Array, Label
from fourfold.errors import InputError
from fourfold.uncertainty.paired import critical_value
from fourfold.uncertainty.planning import enlarged, enlarged_tables, margins_of_runs, normal_power
from fourfold.uncertainty.proportions import Confidence
from fourfold.uncertainty.trainings import TrainingSpread
from fourfold.wording import plan_notes

MOST_UNITS = 10**13
# It takes two rows to show any variation. With fewer clusters than this, the width of an interval is mostly luck.
FEWEST_UNITS, FEWEST_CLUSTERS = 2, 8

# From the factor by which the pilot is enlarged, the margin or the power
Forecast = Callable[[float], float]


class Aim(NamedTuple):
    measure: Literal["margin", "power"]
    target: float
    level: float
    difference: float | None = None  # between two models
    against: float | None = None  # a fixed value


class Size(NamedTuple):
    rows: int
    classes: dict[Label, int]
    clusters: int | None
    queries: int | None
    reached: float  # the margin or the power


class Sizing(NamedTuple):
    metric: str
    aim: Aim
    of_difference: bool
    is_binary: bool
    needed: Size
    beside: Sequence[Size]  # half and twice that
    basis: str
    notes: Sequence[str]


def _error(variance: float, runs: TrainingSpread | None, factor: float) -> float:
    """No number of rows removes the variance between the runs."""
    return math.sqrt(variance / factor + (0 if runs is None else float(runs.excess)))


def _bars(sample: Sample, variance: float, runs: TrainingSpread | None, level: float, factor: float) -> Array:
    """The margins that a test may have."""
    critical = critical_value(level, usual_freedom(sample.metric, enlarged(sample.statistic, factor)))
    return np.hypot(critical * math.sqrt(variance / factor), margins_of_runs(runs, factor, level))


def own_margin(sample: Sample, level: float, factor: float) -> float:
    """Half the width of the interval that `evaluate` would give."""
    name, tables = sample.metric.name, sample.tables and enlarged_tables(sample.tables, factor)
    found = {name: enlarged(sample.statistic, factor)}
    table = EstimateTable({name: sample.metric}, found, tables, Confidence(level))
    return float(np.hypot((table.highs - table.lows) / 2, margins_of_runs(sample.runs, factor, level)).mean())


def own_power(sample: Sample, against: float, variance_there: float, level: float, factor: float) -> float:
    """That the interval leaves out a fixed value, at which the metric would have the given variance."""
    bars = _bars(sample, variance_there, sample.runs, level, factor)
    return normal_power(abs(sample.value - against), bars, _error(sample.variance, sample.runs, factor))


def _guarded(sample: Sample, rival: Rival, factor: float) -> float:
    """The variance that the test goes by, at the pilot's size."""
    found = enlarged(sample.statistic, factor)
    guard = 1 + unseen_variance(sample.metric, found, found)
    return rival.pairing.variance.item() * guard + rival.pairing.padding.item() / factor


def paired_margin(sample: Sample, rival: Rival, level: float, factor: float) -> float:
    return float(_bars(sample, _guarded(sample, rival, factor), rival.runs, level, factor).mean())


def paired_power(sample: Sample, rival: Rival, difference: float, level: float, factor: float) -> float:
    variance, tested = rival.pairing.variance.item(), _guarded(sample, rival, factor)
    if (test := rival.pairing.discordance) is not None and test.countable:
        # Connor's formula. The models must disagree on at least the share by which they differ.
        rows = test.rows.item()
        tested = max(test.variance.item(), abs(difference) / rows)
        variance = max(tested - difference**2 / rows, 0)
    bars = _bars(sample, tested, rival.runs, level, factor)
    return normal_power(abs(difference), bars, _error(variance, rival.runs, factor))


def paired_forecast(sample: Sample, rivals: Sequence[Rival], aim: Aim) -> Forecast:
    """For the pair that needs the most rows. Holm's correction is at worst Bonferroni's."""
    if aim.measure == "margin":
        return lambda factor: max(paired_margin(sample, rival, aim.level, factor) for rival in rivals)
    level = 1 - (1 - aim.level) / len(rivals)
    each = [
        partial(paired_power, sample, rival, aim.difference or rival.difference, level) for rival in rivals
    ]
    return lambda factor: min(power(factor) for power in each)


def sized(pilot: Pilot, aim: Aim, forecast: Forecast) -> Sizing:
    makeup = pilot.makeup

    def is_enough(units: int) -> bool:
        reached = forecast(units / makeup.units)
        return reached <= aim.target if aim.measure == "margin" else reached >= aim.target

    if not is_enough(MOST_UNITS):
        spreads = [rival.runs for rival in pilot.rivals] or [pilot.sample.runs]
        has_runs = any(each is not None and each.excess for each in spreads)
        raise InputError(
            f"No number of rows reaches that {aim.measure}. "
            + (
                "The runs differ too much: train more of them, or ask for less."
                if has_runs
                else "Ask for less."
            )
        )
    fewest = FEWEST_UNITS if makeup.clusters is None else FEWEST_CLUSTERS
    low, high = fewest - 1, MOST_UNITS
    while high - low > 1:
        middle = min(max(math.isqrt(low * high), low + 1), high - 1)
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    needed, *beside = (
        _size(makeup, units, forecast(units / makeup.units))
        for units in (high, max(high // 2, FEWEST_UNITS), 2 * high)
    )
    name = pilot.sample.metric.name
    notes = pilot.notes + [str(plan_notes.fewest_clusters(fewest))] * (needed.clusters == fewest)
    return Sizing(name, aim, bool(pilot.rivals), makeup.is_binary, needed, beside, pilot.basis, notes)


def _size(makeup: Makeup, units: int, reached: float) -> Size:
    def scaled(count: float) -> int:
        return math.ceil(count * units / makeup.units * (1 - 1e-12))

    rows, shares = scaled(makeup.rows), np.array([*makeup.classes.values()], float) / makeup.rows
    if math.isclose(shares.sum(), 1):
        # Rounding the running total makes the classes add up to the rows.
        counts = np.diff(np.ceil(np.cumsum(shares) * rows * (1 - 1e-12)), prepend=0).astype(int).tolist()
    else:
        counts = [*map(scaled, makeup.classes.values())]
    clusters, queries = (
        None if count is None else scaled(count) for count in (makeup.clusters, makeup.queries)
    )
    return Size(rows, dict(zip(makeup.classes, counts, strict=True)), clusters, queries, reached)
