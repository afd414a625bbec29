"""Turns the estimates and differences of the pooled rows into those of the average over folds and runs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fourfold.analysis.estimates import Difference, Estimate, clipped
from fourfold.errors import option, shown
from fourfold.measure.record import OverTrainings, TrainingStatistics
from fourfold.metrics.metric import Metric
from fourfold.uncertainty.differences import critical_value, two_sided_p
from fourfold.uncertainty.limits import HIGHEST_LEVEL, z_score
from fourfold.uncertainty.trainings import StudentTest, TrainingSpread, nadeau_bengio, obuchowski_rockette
from fourfold.wording import notes
from fourfold.wording.numbers import number

# Folds that scatter this many times as much as the rows explain, overlap included, are not a random split.
UNEQUAL_FOLDS = 3.0


class ErrorParts(NamedTuple):
    """The parts of a standard error, which add in squares."""

    rows: float  # it would remain with any number of runs
    runs: float


class RowsPart(NamedTuple):
    """How the interval of the pooled rows was made."""

    level: float
    freedom: float
    published: bool

    @property
    def critical(self) -> float:
        return critical_value(self.level, self.freedom)

    def reaches(self, pooled: Estimate | Difference, spread: TrainingSpread) -> list[float]:
        """The rows' margin below and above."""
        sides = (pooled.value - pooled.low, pooled.high - pooled.value)
        return [spread.widened(reach, self.critical) for reach in sides]


def method_of(spread: TrainingSpread) -> str | None:
    names = ["folds"] * bool(spread.folds) + ["runs"] * (spread.runs > 1)
    return "+".join(names) or None


def _published(found: OverTrainings) -> StudentTest | None:
    """None where the method needs folds that could not be measured, or would give an interval no width."""
    if found.spread.folds:
        test = nadeau_bengio(found.by_training, found.spread.folds) if found.is_averaged else None
    else:
        test = None if np.isnan(found.spread.of_pooled) else obuchowski_rockette(found.spread)
    return test if test and test.error > 1e-14 else None


def averaged_estimate(metric: Metric, pooled: Estimate, found: OverTrainings, rows: RowsPart) -> Estimate:
    value, spread = found.value, found.spread
    if not math.isfinite(value) or math.isnan(pooled.low):
        return Estimate(value, no_skill=pooled.no_skill)
    if rows.published and method_of(spread):
        if (test := _published(found)) is None:
            return Estimate(value, no_skill=pooled.no_skill)
        margin = critical_value(rows.level, test.freedom) * test.error
        low, high = max(value - margin, metric.bounds[0]), min(value + margin, metric.bounds[1])
        return Estimate(value, low, high, test.method, pooled.no_skill)
    below, above = (float(spread.margin(reach, rows.level)) for reach in rows.reaches(pooled, spread))
    # Many metrics are biased on a fold's few rows, which averaging does not cure. A plain ranking metric is not,
    # and is the one that pooling harms.
    is_biased = found.is_averaged and (metric.flatters or metric.of_probabilities or not metric.of_scores)
    centres = (value, pooled.value) if is_biased else (value,)
    low, high = max(min(centres) - below, metric.bounds[0]), min(max(centres) + above, metric.bounds[1])
    return Estimate(value, low, high, method_of(spread) or pooled.method, pooled.no_skill)


def averaged_difference(
    metric: Metric, pooled: Difference, found: OverTrainings, rows: RowsPart
) -> Difference:
    value, spread = found.value, found.spread
    if not math.isfinite(value) or math.isnan(pooled.low):
        return Difference(value)
    if (method := method_of(spread)) is None:
        return replace(pooled, value=value)
    if not rows.published:
        reaches = rows.reaches(pooled, spread)
        below, above = (float(spread.margin(reach, rows.level)) for reach in reaches)
        p_value = spread.p_value(abs(value), reaches[value < 0] / rows.critical, rows.freedom)
    elif test := _published(found):
        below = above = critical_value(rows.level, test.freedom) * test.error
        p_value, method = two_sided_p(value / test.error, test.freedom), test.method
    else:
        return Difference(value)
    return clipped(metric, value, below, above, p_value, method)


def level_for_folds(found: TrainingStatistics, level: float) -> float:
    """The level at which an interval of the pooled rows is wide enough for the overlap of the training sets."""
    overlap = next(each for own in found.models.values() for each in own.values()).spread.overlap
    return level if overlap == 1 else min(math.erf(z_score(level) * math.sqrt(overlap / 2)), HIGHEST_LEVEL)


def training_notes(found: TrainingStatistics, model: str, main: list[str], published: bool) -> Iterator[str]:
    own = {name: each for name in main if math.isfinite((each := found.models[model][name]).value)}
    names = [n for n, each in own.items() if published and method_of(each.spread) and not _published(each)]
    if names:
        yield (
            f"There is no published interval for {notes.some(names, 4)}: it needs a value from each fold or run, and "
            f"those must vary. Leave {option('interval')} out to get one."
        )
    if not found.is_averaged:
        yield (
            "Some fold lacks a class, so the folds were pooled before they were measured. Pooling ranks the scores "
            "of different models together, which tends to understate the ROC AUC of a weak one."
        )
    elif any(each.is_averaged for each in own.values()):
        if names := [name for name, each in own.items() if not each.is_averaged]:
            yield f"The folds were pooled for {notes.some(names, 4)}, since some fold has no finite value."
        excess = {
            name: s.between / (s.overlap * s.of_rows)
            for name, each in own.items()
            if each.is_averaged and (s := each.spread).runs == 1 and s.of_rows > 0
        }
        if excess and excess[name := max(excess, key=excess.__getitem__)] > UNEQUAL_FOLDS:
            values = own[name].by_training
            odd = int(np.abs(values - np.median(values)).argmax())
            value, rest = (number(float(each), 3) for each in (values[odd], np.delete(values, odd).mean()))
            yield (
                f"Fold {shown(found.trainings[odd].fold)} stands out most: its {name} is {value}, against {rest} in "
                "the others. The folds differ by more than their rows explain, and the intervals allow for that. "
                f"If each fold is a site or a period, give it as {option('cluster')} too."
            )


def error_parts(metrics: Mapping[str, OverTrainings]) -> dict[str, ErrorParts]:
    """Of each that has several runs."""
    return {
        name: ErrorParts(math.sqrt(each.spread.from_rows), math.sqrt(each.spread.from_runs))
        for name, each in metrics.items()
        if each.spread.runs > 1 and math.isfinite(each.value) and not np.isnan(each.spread.of_pooled)
    }
