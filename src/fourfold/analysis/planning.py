"""Turns the question that a plan is asked into a forecast for each size of test set."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from fourfold.analysis.pilots import Pilot, Rival, Sample
from fourfold.analysis.sizing import Aim, Sizing, own_margin, own_power, paired_forecast, sized
from fourfold.errors import InputError, option
from fourfold.uncertainty.paired import Discordance, Paired, label_padding
from fourfold.uncertainty.proportions import NO_VARIANCE
from fourfold.wording import plan_notes

# Models that are worth comparing mostly agree more than this, so it errs toward more rows.
USUAL_CORRELATION = 0.5

# The variance that the metric would have at another value
VarianceAt = Callable[[float], float]


def plan_study(pilot: Pilot, aim: Aim, correlation: float | None, variance_at: VarianceAt | None) -> Sizing:
    sample = pilot.sample
    variance_at = variance_at or partial(_like_a_proportion, sample)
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
        return sized(pilot, aim, partial(own_power, sample, aim.against, variance_at(aim.against), aim.level))
    if not pilot.rivals and (aim.difference is not None or correlation is not None):
        rho = USUAL_CORRELATION if correlation is None else correlation
        pilot = pilot._replace(
            rivals=[_assumed_rival(sample, aim.difference or 0.0, rho, variance_at)],
            notes=[*pilot.notes, str(plan_notes.assumed_correlation(rho))],
        )
    if not pilot.rivals:
        return sized(pilot, aim, partial(own_margin, sample, aim.level))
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
    notes = [plan_notes.seen_difference()] * (aim.measure == "power" and aim.difference is None)
    notes += [plan_notes.several_rivals(len(pilot.rivals), aim.measure == "power")] * (len(pilot.rivals) > 1)
    if aim.measure == "power" and aim.difference is None and len(pilot.rivals) == 1:
        aim = aim._replace(difference=pilot.rivals[0].difference)
    pilot = pilot._replace(notes=[*pilot.notes, *map(str, notes)])
    return sized(pilot, aim, paired_forecast(sample, pilot.rivals, aim))


def _check_within(sample: Sample, value: float, name: str) -> None:
    floor, ceiling = sample.metric.bounds
    if not floor - 1e-9 <= value <= ceiling + 1e-9:
        raise InputError(
            f"That {option(name)} puts {sample.metric.name} at {value:g}, but it lies from {floor:g} to {ceiling:g}."
        )


def _like_a_proportion(sample: Sample, value: float) -> float:
    """A bounded metric varies less as it nears either end."""
    floor, ceiling = sample.metric.bounds
    here, there = ((each - floor) * (ceiling - each) for each in (sample.value, value))
    if not sample.variance > NO_VARIANCE:
        raise InputError(
            f"The pilot's {sample.metric.name} shows no variation, so it cannot tell the power of a test. "
            f"Use a larger pilot, or plan from {option('expected')} values."
        )
    return sample.variance * (max(there, 0) / here if 0 < here < math.inf else 1)


def _assumed_rival(sample: Sample, difference: float, correlation: float, variance_at: VarianceAt) -> Rival:
    metric, found = sample.metric, sample.statistic
    _check_within(sample, sample.value + difference, "difference")
    own, theirs = sample.variance, variance_at(float(np.clip(sample.value + difference, *metric.bounds)))
    variance = np.array([own + theirs - 2 * correlation * math.sqrt(own * theirs)])
    pairing = Paired(variance, label_padding(metric, found))
    if metric.test == "mcnemar" and found.clustering is None:
        # Only the variance of the disagreements is needed, and not how they fall.
        if_equal, unknown = variance + difference**2 / found.units, np.full(1, np.nan)
        pairing = pairing._replace(
            discordance=Discordance(unknown, unknown, if_equal, found.units, np.ones(1, bool))
        )
    runs = sample.runs and sample.runs.mapped(lambda each: 2 * each)
    return Rival("the second model", difference, pairing, runs)
