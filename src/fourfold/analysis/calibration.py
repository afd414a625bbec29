"""Finds the groups in which a model's probabilities are clearly off."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fourfold.analysis.estimates import EstimateTable
from fourfold.arrays import Array
from fourfold.measure.plans import Selection
from fourfold.metrics.calibration import calibration_intercept, calibration_slope, oe_ratio
from fourfold.metrics.probabilities import calibration_error
from fourfold.uncertainty.limits import Confidence
from fourfold.uncertainty.statistic import Statistic
from fourfold.wording.numbers import number

# On enough rows any departure is clear. A ratio or a slope this near to 1 is not worth a note.
TOLERATED = 0.9
# A bin with this share of the expected positives, and of the expected negatives, has nearly all that matters.
ONE_BIN = 0.9


class Miscalibration(NamedTuple):
    way: str  # the probabilities are too "high", "low", "extreme" or "timid"
    metric: str  # on which that is clear
    # Its value or, from calibration_error's bins, observed over expected positives or their slope
    figure: float
    distance: float  # of the metric from its right value
    least_distance: float  # that of its nearer limit

    def __str__(self) -> str:
        if self.metric != calibration_error.name:
            ideal = int(self.metric != calibration_intercept.name)
            return f"{self.metric} is {number(self.figure, 2)}, where {ideal} is right"
        if self.way in _MEANINGS:
            return f"they {_MEANINGS[self.way]}"
        return f"there are {number(self.figure, 2)} times as many positives as they expect"


class _Departure(NamedTuple):
    metric: str
    ways: tuple[str, str]  # for a ratio below 1, and above
    figure: Array
    ratio: Array
    ideal: float  # the metric's value where nothing is wrong


_LEVEL, _SPREAD = ("high", "low"), ("extreme", "timid")
_MEANINGS = {"extreme": "lie too near 0 and 1", "timid": "stay too near the average risk"}


def _departures(found: Mapping[str, Statistic]) -> Iterator[_Departure]:
    """One test of the level and one of the spread. A metric made for it is keener than the bins."""
    bins = found[calibration_error.name].detail if calibration_error.name in found else None
    if bins is not None:
        mass, observed, expected = bins.swapaxes(0, 1)
        positives, forecast = observed.sum(axis=-1), expected.sum(axis=-1)
        is_level = 2 * np.abs(positives - forecast) >= found[calibration_error.name].value
        offsets = np.where(mass > 0, expected / mass - forecast[:, None], 0)
    if own := found.get(calibration_intercept.name):
        yield _Departure(calibration_intercept.name, _LEVEL, own.value, np.exp(own.value), 0)
    elif own := found.get(oe_ratio.name):
        yield _Departure(oe_ratio.name, _LEVEL, own.value, own.value, 1)
    elif bins is not None:
        odds = positives * (1 - forecast) / (forecast * (1 - positives))
        yield _Departure(calibration_error.name, _LEVEL, positives / forecast, np.where(is_level, odds, 1), 0)
    if own := found.get(calibration_slope.name):
        yield _Departure(calibration_slope.name, _SPREAD, own.value, own.value, 1)
    elif bins is not None:
        slope = (offsets * observed).sum(axis=-1) / (offsets * expected).sum(axis=-1)
        yield _Departure(calibration_error.name, _SPREAD, slope, np.where(is_level, 1, slope), 0)


def miscalibrated(
    selection: Selection, found: Mapping[str, Statistic], table: EstimateTable, confidence: Confidence | None
) -> dict[int, list[Miscalibration]]:
    """By group, where probabilities are clearly too high, too low, too extreme or too timid.

    The tests use the metrics that were measured, with Bonferroni's correction over those and the groups.
    """
    findings: dict[int, list[Miscalibration]] = {}
    names = {each.name for each in (calibration_error, calibration_intercept, calibration_slope, oe_ratio)}
    tested = {name: metric for name, metric in selection.metrics.items() if name in names}
    if confidence is None or (tested.keys() <= {calibration_error.name} and not _any_gap(table)):
        return findings
    with np.errstate(all="ignore"):
        departures = list(_departures(found))
    tests = table.values.shape[1] * len({each.metric for each in departures})
    stricter = Confidence(1 - (1 - confidence.level) / tests)
    is_same = tests == 1 and not confidence.published
    strict = table if is_same else EstimateTable(tested, found, None, stricter)
    for each in departures:
        # A slope below 0 is of scores that are reversed, which has a note of its own.
        is_far = ((each.ratio >= 0) & (each.ratio < TOLERATED)) | (each.ratio > 1 / TOLERATED)
        row = strict.names.index(each.metric)
        least = np.maximum(strict.lows[row] - each.ideal, each.ideal - strict.highs[row])
        for group in np.flatnonzero(is_far & (least > 0)).tolist():
            way = each.ways[int(each.ratio[group] > 1)]
            distance = abs(strict.values.item(row, group) - each.ideal)
            finding = Miscalibration(way, each.metric, each.figure.item(group), distance, least.item(group))
            findings.setdefault(group, []).append(finding)
    return findings


def _any_gap(table: EstimateTable) -> bool:
    """Where the binned error is all there is, this spares most reports the rest."""
    name = calibration_error.name
    return name in table.names and not (table.lows[table.names.index(name)] == 0).all()


def is_in_one_bin(found: Mapping[str, Statistic], group: int) -> bool:
    """Whether the binned error was measured, and could see next to nothing."""
    if calibration_error.name not in found or (bins := found[calibration_error.name].detail) is None:
        return False
    mass, _, expected = bins[group].tolist()
    fullest = mass.index(max(mass))
    positives = sum(expected)
    return bool(
        0 < ONE_BIN * positives <= expected[fullest]
        and 0 < ONE_BIN * (1 - positives) <= mass[fullest] - expected[fullest]
    )
