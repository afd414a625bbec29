"""Puts models in order, and finds those that may be the best."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fourfold.analysis.differences import unseen_variance, usual_freedom
from fourfold.analysis.estimates import Estimate
from fourfold.analysis.models import ModelAnalysis, Setting
from fourfold.analysis.report import Details, StudyDesign, TrainingReport
from fourfold.analysis.reporting import ModelsInGroup, analyses, design_of
from fourfold.arrays import Array
from fourfold.errors import InputError, option
from fourfold.measure.assembly import label_padding
from fourfold.measure.memory.standings import JointStudy
from fourfold.metrics.catalog import Kind
from fourfold.metrics.metric import Metric
from fourfold.options import Options
from fourfold.reading.provenance import Provenance
from fourfold.uncertainty.methods import SELECTED
from fourfold.uncertainty.paired import critical_value
from fourfold.uncertainty.proportions import is_single, z_score
from fourfold.uncertainty.selection import Race, pair_variances
from fourfold.wording import leaderboard_notes

# A percentile is rough with fewer replicates than this beyond the two limits.
FEWEST_BEYOND = 10


class Placing(NamedTuple):
    rank: int | None  # equal values share one, and an undefined value has none
    estimates: Mapping[str, Estimate]
    behind: float  # its distance from the best
    is_contender: bool


class Standings(NamedTuple):
    kind: Kind
    level: float
    metrics: Mapping[str, Metric]  # the first ranks the models
    models: Mapping[str, Placing]  # the best first
    in_reach: int  # how many could have come first
    joint_level: float  # that of each interval taken alone
    rows: int
    details: Details  # of the best model
    trainings: TrainingReport | None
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


class _Pairs:
    """The paired tests of `compare`, for one model against all the others at once."""

    def __init__(
        self, metric: Metric, models: Sequence[ModelAnalysis], joint: JointStudy, places: list[int]
    ) -> None:
        """`places` are those of `models` in the study."""
        self._metric, self._models, among = metric, models, np.ix_(places, places)
        found = [model.found.metrics[metric.name] for model in models]
        self._units = float(np.median([each.units.item() for each in found]))
        self.covariance = joint.covariance[among]
        self._variances = pair_variances(self.covariance)
        self._variances *= 1 + np.median([unseen_variance(metric, each, each) for each in found])
        if not metric.of_scores and models[0].found.queries is None and np.isfinite(metric.bounds).all():
            self._variances += np.median([label_padding(metric, each) for each in found])
        self._freedom, self._spread = usual_freedom(metric, found[0]), None
        if joint.spread is not None:
            own = joint.spread.mapped(lambda matrix: matrix[among])
            self._spread = pairs = own.mapped(pair_variances)
            self._variances = np.maximum(self._variances - pairs.of_pooled, 0) + pairs.overlap * pairs.of_rows
            # Variation between trainings is taken as independent across models, which makes the correction stricter.
            self.covariance = own.overlap * own.of_rows + np.diag(own.mapped(np.diag).excess)

    def margins(self, model: int, level: float) -> Array:
        variances, better = self._variances[model], self._metric.better
        margins = critical_value(level, self._freedom) * np.sqrt(variances)
        # One unit or a perfect sample shows no variation, yet proves nothing: combine the models' own intervals.
        for other in np.flatnonzero((variances == 0) | is_single(self._units)).tolist():
            reach = math.hypot(self._reach(model, better), self._reach(other, -better))
            margins[other] = reach * z_score(level) / z_score(self._models[0].setting.level)
        if self._spread is not None:
            margins = self._spread.mapped(lambda matrix: matrix[model]).margin(margins, level)
        return margins + 1e-14

    def _reach(self, model: int, side: int) -> float:
        table = self._models[model].table
        row = table.names.index(self._metric.name)
        return abs((table.highs if side > 0 else table.lows)[row].item() - table.values[row].item())


def standings_of(joint: JointStudy, options: Options) -> Standings:
    study = joint.study

    def analysed(level: float, interval: str | None) -> dict[str, ModelAnalysis]:
        return analyses(study, study.whole, Setting(level, interval, study.clustered, study.weighted))

    plan, models = next(iter(study.plans.values())), analysed(options.level, "auto")
    metric, names = plan.selection.metrics[joint.metric], list(models)
    values = metric.better * np.array([each.estimates(0)[metric.name].value for each in models.values()])
    # By name among equals, so that the order of the input changes nothing
    order = sorted(
        range(len(names)), key=lambda at: (np.isnan(values[at]), -np.nan_to_num(values[at]), names[at])
    )
    racing = [at for at in order if np.isfinite(values[at])]
    if not racing or values[order[0]] == math.inf:
        raise _unranked(metric, names[order[0]], ModelsInGroup(models, 0))
    pairs = _Pairs(metric, [models[names[at]] for at in racing], joint, racing)
    race = Race(values[racing], pairs.covariance, pairs.margins, options.level, options.seed)
    contenders, in_reach = (
        {at for place, at in enumerate(racing) if race.is_contender(place)},
        race.in_reach(),
    )
    level = race.joint_level(in_reach)
    if (level, options.interval) != (options.level, "auto"):
        models = analysed(level, options.interval)
    group = ModelsInGroup(models, 0, opening=study.notes)
    notes = list(group.notes)
    if plan.selection.bootstrapped and options.replicates * (1 - level) < FEWEST_BEYOND:
        notes.append(str(leaderboard_notes.few_replicates(math.ceil(FEWEST_BEYOND / (1 - level)))))

    def standing(at: int) -> Placing:
        estimates = {
            name: replace(each, method=f"{each.method}+{SELECTED}") if each.method and in_reach[1:] else each
            for name, each in group.models[names[at]].estimates.items()
        }
        rank = None if np.isnan(values[at]) else 1 + int((values > values[at] + 1e-14).sum())
        return Placing(rank, estimates, float(values[order[0]] - values[at]), at in contenders)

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
        study.provenance,
        options.recorded(),
        design_of(study, options),
    )


def _unranked(metric: Metric, first: str, group: ModelsInGroup) -> InputError:
    why = group.models[first].undefined.get(metric.name)
    facts = (
        f"is undefined for every model: {why}" if why else f"of {first} is infinite: {metric.infinite_when}"
    )
    return InputError(f"{metric.name} {facts}. Rank by another, as the first of {option('metrics')}.")
