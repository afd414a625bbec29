"""Finds the smallest test set that reaches a margin or a power."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from fourfold.analysis.estimates import EstimateTable
from fourfold.analysis.pilots import Makeup, Pilot, Rival, Sample
from fourfold.arrays import Array, Label, of_group
from fourfold.errors import InputError, option
from fourfold.uncertainty.differences import Change, Discordance, Paired, margins
from fourfold.uncertainty.limits import NO_VARIANCE, Confidence, Errors, Missed
from fourfold.uncertainty.spread import Spread
from fourfold.uncertainty.trainings import TrainingSpread

MOST_UNITS = 10**13
# It takes two rows to show any variation. With fewer clusters than this, the width of an interval is mostly luck.
FEWEST_UNITS, FEWEST_CLUSTERS = 2, 8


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


def _margins_of_runs(runs: TrainingSpread | None, factor: float, level: float) -> Array:
    """Equally likely values of what the runs add to a margin, since a few runs scatter more or less by chance."""
    if runs is None:
        return np.zeros(1)
    from scipy.special import chdtri

    noise, luck = runs.noise / factor, chdtri(runs.freedom, np.arange(0.5, 100) / 100) / runs.freedom
    planned = runs.mapped(lambda variance: variance / factor)
    return planned._replace(between=(noise + runs.excess) * luck).margin(0.0, level)


def _power(distance: float, bars: Array, variance: float, runs: TrainingSpread | None) -> float:
    """The chance that an estimate, which is `distance` on average, passes one of `bars` taken at random."""
    from scipy.special import ndtr

    # No number of rows removes the variance between the runs.
    error = math.sqrt(variance + (0 if runs is None else float(runs.excess)))
    return float(np.mean(ndtr((distance - bars) / error) if error else distance > bars))


def _bars(sample: Sample, errors: Errors, runs: TrainingSpread | None, level: float, factor: float) -> Array:
    """The margins that a test may have, given the `errors` at the pilot's size."""
    freedom = sample.statistic.enlarged(factor).errors(*sample.metric.bounds).freedom
    errors = Errors(errors.variance / factor, freedom, Missed(*(each / factor for each in errors.missed)))
    below, above, _ = margins(0.0, of_group(errors, 0), level)
    return np.hypot((below + above) / 2, _margins_of_runs(runs, factor, level))


def _plain(variance: float) -> Errors:
    """For a test that allows for no missed row."""
    return Errors(np.array([variance]), np.full(1, np.inf), Missed(*np.zeros((2, 1))))


def _own_margin(sample: Sample, level: float, factor: float) -> float:
    """Half the width of the interval that `evaluate` would give."""
    name, tables = sample.metric.name, sample.tables and sample.tables.enlarged(factor)
    found = {name: sample.statistic.enlarged(factor)}
    table = EstimateTable({name: sample.metric}, found, tables, Confidence(level))
    of_runs = _margins_of_runs(sample.runs, factor, level)
    return float(np.hypot((table.highs - table.lows) / 2, of_runs).mean())


def _own_power(sample: Sample, against: float, variance_there: float, level: float, factor: float) -> float:
    """That the interval leaves out a fixed value, at which the metric would have the given variance."""
    found, errors = sample.statistic, _plain(variance_there)
    errors = errors if found.is_plain else errors._replace(missed=found.missed)
    bars = _bars(sample, errors, sample.runs, level, factor)
    return _power(abs(sample.value - against), bars, sample.variance / factor, sample.runs)


def _paired_power(sample: Sample, rival: Rival, difference: float, level: float, factor: float) -> float:
    variance, tested = rival.pairing.variance.item(), rival.pairing.errors
    if (test := rival.pairing.discordance) is not None and not math.isnan(rows := test.rows.item()):
        # Connor's formula. The models must disagree on at least the share by which they differ.
        if_equal = max((test.won + test.lost).item(), abs(difference)) / rows
        variance, tested = max(if_equal - difference**2 / rows, 0), _plain(if_equal)
    elif sample.metric.test == "delong" and sample.statistic.clustering is None:
        tested = _plain(variance)
    bars = _bars(sample, tested, rival.runs, level, factor)
    return _power(abs(difference), bars, variance / factor, rival.runs)


def _paired_forecast(sample: Sample, rivals: Sequence[Rival], aim: Aim, factor: float) -> float:
    """For the pair that needs the most rows. Holm's correction is at worst Bonferroni's."""
    if aim.measure == "margin":
        bars = (_bars(sample, each.pairing.errors, each.runs, aim.level, factor) for each in rivals)
        return max(float(own.mean()) for own in bars)
    level = 1 - (1 - aim.level) / len(rivals)
    powers = (_paired_power(sample, own, aim.difference or own.difference, level, factor) for own in rivals)
    return min(powers)


def _sized(pilot: Pilot, aim: Aim, forecast: Callable[[float], float]) -> Sizing:
    """`forecast` gives the margin or the power, from the factor by which the pilot is enlarged."""
    makeup = pilot.makeup

    def is_enough(units: int) -> bool:
        reached = forecast(units / makeup.units)
        return reached <= aim.target if aim.measure == "margin" else reached >= aim.target

    if not is_enough(MOST_UNITS):
        spreads = [rival.runs for rival in pilot.rivals] or [pilot.sample.runs]
        has_runs = any(each is not None and each.excess for each in spreads)
        fix = "The runs differ too much: train more of them, or ask for less" if has_runs else "Ask for less"
        raise InputError(f"No number of rows reaches that {aim.measure}. {fix}.")
    fewest = FEWEST_UNITS if makeup.clusters is None else FEWEST_CLUSTERS
    low, high = fewest - 1, MOST_UNITS
    while high - low > 1:
        middle = min(max(math.isqrt(low * high), low + 1), high - 1)
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    sizes = high, max(high // 2, FEWEST_UNITS), 2 * high
    needed, *beside = (_size(makeup, units, forecast(units / makeup.units)) for units in sizes)
    name = pilot.sample.metric.name
    floor = f"A plan has at least {fewest} clusters, since fewer say little of how clusters vary."
    notes = pilot.notes + [floor] * (needed.clusters == fewest)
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
    clusters, queries = (None if n is None else scaled(n) for n in (makeup.clusters, makeup.queries))
    return Size(rows, dict(zip(makeup.classes, counts, strict=True)), clusters, queries, reached)


# Models that are worth comparing mostly agree more than this, so it errs toward more rows.
USUAL_CORRELATION = 0.5


def plan_study(pilot: Pilot, aim: Aim, correlation: float | None) -> Sizing:
    sample = pilot.sample
    if aim.measure == "margin" and aim.target >= (span := sample.metric.bounds[1] - sample.metric.bounds[0]):
        raise InputError(
            f"{option('margin')} is in the units of {sample.metric.name}, whose range is only {span:g}. "
            "For 3 points, give 0.03."
        )
    if aim.against is not None:
        _check_within(sample, aim.against, "against")
        if math.isclose(aim.against, sample.value):
            raise InputError(
                f"{option('against')} is the expected value itself, so no test could leave it out."
            )
        there = _variance_at(pilot, aim.against)
        return _sized(pilot, aim, partial(_own_power, sample, aim.against, there, aim.level))
    if not pilot.rivals and (aim.difference is not None or correlation is not None):
        rho = USUAL_CORRELATION if correlation is None else correlation
        assumed = (
            f"The two models' estimates are taken to have {option('correlation', rho)}. The more alike they are, "
            "the fewer rows it takes. A pilot that compares them would show it."
        )
        rival = _assumed_rival(pilot, aim.difference or 0.0, rho)
        pilot = pilot._replace(rivals=[rival], notes=[*pilot.notes, assumed])
    if not pilot.rivals:
        return _sized(pilot, aim, partial(_own_margin, sample, aim.level))
    for rival in pilot.rivals:
        if not rival.pairing.variance.item() > NO_VARIANCE:
            raise InputError(
                f"The difference of {rival.name} shows no variation, so it cannot tell how many rows are needed. "
                f"Use a larger pilot, or an {option('expected')} value short of perfect."
            )
        if aim.measure == "power" and not (aim.difference or rival.difference):
            raise InputError(
                f"{rival.name} ties in the pilot. Give the {option('difference')} worth showing."
            )
    notes = [*pilot.notes]
    if aim.measure == "power" and aim.difference is None:
        aim = aim._replace(difference=None if pilot.rivals[1:] else pilot.rivals[0].difference)
        notes.append(
            "The difference is the pilot's own, which luck may have enlarged. "
            f"It is safer to give the smallest {option('difference')} that would matter."
        )
    if (count := len(pilot.rivals)) > 1:
        corrected = ", and allows for trying so many" * (aim.measure == "power")
        notes.append(
            f"The plan is for whichever of the {count:,} challengers needs the most rows{corrected}."
        )
    return _sized(pilot._replace(notes=notes), aim, partial(_paired_forecast, sample, pilot.rivals, aim))


def _check_within(sample: Sample, value: float, name: str) -> None:
    floor, ceiling = sample.metric.bounds
    if not floor - 1e-9 <= value <= ceiling + 1e-9:
        raise InputError(
            f"That {option(name)} puts {sample.metric.name} at {value:g}, but it lies from {floor:g} to {ceiling:g}."
        )


def _variance_at(pilot: Pilot, value: float) -> float:
    """That of the metric at another value. Like a proportion, it varies less as it nears either end."""
    if pilot.sample_at is not None:
        return pilot.sample_at(value).variance
    floor, ceiling = (sample := pilot.sample).metric.bounds
    here, there = ((each - floor) * (ceiling - each) for each in (sample.value, value))
    if not sample.variance > NO_VARIANCE:
        raise InputError(
            f"The pilot's {sample.metric.name} shows no variation, so it cannot tell the power of a test. "
            f"Use a larger pilot, or plan from {option('expected')} values."
        )
    return sample.variance * (max(there, 0) / here if 0 < here < math.inf else 1)


def _assumed_rival(pilot: Pilot, difference: float, correlation: float) -> Rival:
    metric, found, *_ = sample = pilot.sample
    _check_within(sample, sample.value + difference, "difference")
    own = sample.variance
    theirs = _variance_at(pilot, float(np.clip(sample.value + difference, *metric.bounds)))
    variance = np.array([own + theirs - 2 * correlation * math.sqrt(own * theirs)])
    pairing = Paired.of(metric, Change(Spread(variance)), found, found)
    if metric.test == "mcnemar" and found.clustering is None:
        # Only the share of disagreements is needed, and not how they fall.
        each = (variance * found.units + difference**2) / 2
        pairing = pairing._replace(discordance=Discordance(each, each, found.units))
    runs = sample.runs and sample.runs.mapped(lambda each: 2 * each)
    return Rival("the second model", difference, pairing, runs)
