"""Puts models in order, and finds those that may be the best."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from fourfold.analysis.details import Details
from fourfold.analysis.differences import Pair, difference
from fourfold.analysis.estimates import Estimate
from fourfold.analysis.models import ModelAnalysis, analyses
from fourfold.analysis.report import GroupReport, StudyDesign, design_of, opening_notes
from fourfold.errors import InputError, option
from fourfold.measure.memory.standings import JointRecord
from fourfold.measure.record import TrainingStatistics
from fourfold.metrics.catalog import Kind
from fourfold.metrics.metric import Metric
from fourfold.options import Options
from fourfold.reading.inputs import Provenance
from fourfold.uncertainty.differences import Paired
from fourfold.uncertainty.methods import SELECTED
from fourfold.uncertainty.selection import Lead, Race

# A percentile is rough with fewer replicates than this beyond the two limits.
FEWEST_BEYOND = 10


class Placing(NamedTuple):
    rank: int | None  # equal values share one, and an undefined value has none
    estimates: Mapping[str, Estimate]
    behind: float  # its distance from the best
    is_contender: bool
    averaged: Mapping[str, int]  # as `rows_averaged` gives them


class Standings(NamedTuple):
    kind: Kind
    level: float
    metrics: Mapping[str, Metric]  # the first ranks the models
    models: Mapping[str, Placing]  # the best first
    in_reach: int  # how many could have come first
    joint_level: float  # that of each interval taken alone
    rows: int
    details: Details  # of the best model
    trainings: TrainingStatistics | None
    notes: Sequence[str]
    provenance: Provenance
    settings: Mapping[str, object]
    design: StudyDesign

    @property
    def metric(self) -> str:
        return next(iter(self.metrics))

    @property
    def best(self) -> str:
        return next(iter(self.models))

    @property
    def contenders(self) -> list[str]:
        return [name for name, model in self.models.items() if model.is_contender]


def _value(model: ModelAnalysis, name: str) -> float:
    over = model.trainings[0].models[model.name][name] if model.trainings else None
    return over.value if over else model.found.metrics[name].value.item()


def _leads(joint: JointRecord, metric: Metric, models: Sequence[ModelAnalysis], racing: list[int]) -> Lead:
    """`racing` has the numbers of the models in the race, in its order."""

    @cache
    def pair_of(*numbers: int) -> Pair:
        (change, over), (before, after) = joint.paired(*numbers), (models[number] for number in numbers)
        statistics = (model.found.metrics[metric.name] for model in (before, after))
        return Pair(metric, before, after, 0, Paired.of(metric, change, *statistics), over)

    def lead(model: int, rival: int, level: float) -> float:
        # In the order in which they were given, as `compare` would take them
        found = difference(pair_of(*sorted((racing[model], racing[rival]))), level)
        margin = found.value - found.low if found.value > 0 else found.high - found.value
        return abs(found.value) / (margin + 1e-14) if margin >= 0 else 0.0

    return lead


def standings_of(joint: JointRecord, options: Options) -> Standings:
    record = joint.record

    def analysed(level: float, interval: str | None) -> dict[str, ModelAnalysis]:
        return analyses(record, record.whole, options.but(level=level, interval=interval))

    # Replicates say too little of the far tails that many models reach into.
    by_formula = "auto" if options.interval in (None, "bootstrap") else options.interval
    plan, models = next(iter(record.plans.values())), analysed(options.level, by_formula)
    metric, names = plan.selection.metrics[joint.metric], list(models)
    values = metric.better * np.array([_value(each, metric.name) for each in models.values()])
    # By name among equals, so that the order of the input changes nothing
    order = np.lexsort((names, -np.nan_to_num(values), np.isnan(values))).tolist()
    racing = [at for at in order if np.isfinite(values[at])]
    if not racing or values[order[0]] == math.inf:
        raise _unranked(metric, names[order[0]], GroupReport(models, 0))
    lead = _leads(joint, metric, [*models.values()], racing)
    covariance = np.nan_to_num(joint.covariance[np.ix_(racing, racing)], posinf=0, neginf=0)
    race = Race(values[racing], covariance, lead, options.level, options.seed)
    contenders = {at for place, at in enumerate(racing) if race.is_contender(place)}
    in_reach = race.in_reach()
    level = race.joint_level(in_reach)
    if (level, options.interval) != (options.level, by_formula):
        models = analysed(level, options.interval)
    group = GroupReport(models, 0, opening=opening_notes(record))
    notes = list(group.notes)
    if plan.selection.bootstrapped and options.replicates * (1 - level) < FEWEST_BEYOND:
        notes.append(
            "There are too few bootstrap samples to allow for a lucky winner, so the intervals are rough. "
            f"Give {option('replicates', math.ceil(FEWEST_BEYOND / (1 - level)))} or more."
        )

    def standing(at: int) -> Placing:
        model = group.models[names[at]]
        estimates = {
            name: replace(each, method=f"{each.method}+{SELECTED}") if each.method and in_reach[1:] else each
            for name, each in model.estimates.items()
        }
        rank = None if np.isnan(values[at]) else 1 + int((values > values[at] + 1e-14).sum())
        behind = float(values[order[0]] - values[at])
        return Placing(rank, estimates, behind, at in contenders, model.rows_averaged)

    return Standings(
        plan.kind,
        options.level,
        {metric.name: metric, **plan.selection.metrics},
        {names[at]: standing(at) for at in order},
        len(in_reach),
        level,
        group.rows,
        group.models[names[order[0]]].details,
        group.trainings,
        notes,
        record.provenance,
        options.recorded(),
        design_of(record, options, group),
    )


def _unranked(metric: Metric, first: str, group: GroupReport) -> InputError:
    facts = f"of {first} is infinite: {metric.infinite_when}"
    if why := group.models[first].undefined.get(metric.name):
        facts = f"is undefined for every model: {why}"
    return InputError(f"{metric.name} {facts}. Rank by another, as the first of {option('metrics')}.")
