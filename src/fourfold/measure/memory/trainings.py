"""Measures each fold and run as a group, and finds each row's influence on the average over them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.groups import ONE_GROUP, Groups, Segments, group_numbers
from fourfold.measure.memory.answers import Answers
from fourfold.measure.plans import SummaryFunction
from fourfold.measure.record import OverTrainings, TrainingStatistics
from fourfold.measure.trainings import Trainings
from fourfold.uncertainty.spread import Units
from fourfold.uncertainty.trainings import TrainingSpread

# Folds are measured one by one only while their tables of each class stay fewer than this.
MOST_TABLES = 1 << 20


class TrainingValues(NamedTuple):
    """One model's metric over the trainings."""

    by_run: Array
    by_training: Array  # NaN where the folds were not measured
    is_averaged: bool  # over folds, as opposed to measured on their pooled rows
    replicates: Array  # the values whose scatter shows the luck of training
    influence: Array  # on the average
    pooled_influence: Array  # on the metric of all the rows as one sample

    def minus(self, other: TrainingValues) -> TrainingValues:
        with np.errstate(invalid="ignore"):
            by_run, is_alike = self.by_run - other.by_run, self.is_averaged == other.is_averaged
            return TrainingValues(
                by_run,
                self.by_training - other.by_training,
                self.is_averaged and other.is_averaged,
                self.replicates - other.replicates if is_alike else by_run,
                self.influence - other.influence,
                self.pooled_influence - other.pooled_influence,
            )


class _InGroups:
    """One model, measured in each of some groups of rows."""

    def __init__(self, answers: Answers) -> None:
        self.answers, self.units = answers, answers.units()
        self._found = answers.measured(self.units, variances=False)

    def metric(self, name: str) -> tuple[Array, Array]:
        """The groups' values, and each entry's influence on that of its group."""
        answers = self.answers
        if not isinstance(metric := answers.plan.selection.metrics[name], SummaryFunction):
            return np.atleast_1d(self._found.statistics.metrics[name].value), self._found.of_rows(name)
        parts = np.split(np.arange(answers.sampling.rows), answers.groups.starts[1:])
        groups = (answers.take(rows, answers.sampling.take(rows), ONE_GROUP) for rows in parts)
        values = [metric(group.summaries()) for group in groups]
        return np.array(values), np.full(self.units.sampling.rows, np.nan)

    def each(self, by_group: Array) -> Array:
        return self.units.groups.each(by_group.reshape(self.units.groups.shape))

    def weighed(self, weights: Array) -> Array:
        """What turns an influence within a group into one on the weighted sum of the groups' values."""
        masses = np.atleast_1d(self.units.mass)
        return self.each(weights * masses.sum() / masses)


class TrainingLayout:
    """Some rows, in order of training."""

    def __init__(self, first: Answers, trainings: Trainings, rows: Array) -> None:
        self._order = order = rows[np.argsort(trainings.codes[rows], kind="stable")]
        self._folds, sampling = trainings.folds, first.sampling.take(order)
        self._plain = sampling.unclustered()
        (codes, used), (runs, _) = (group_numbers(of[order]) for of in (trainings.codes, trainings.runs))
        self._by_training, self._by_run = Segments.of_codes(codes), Segments.of_codes(runs)
        self._runs_of = runs[self._by_training.starts]
        self._keys = [trainings.keys[code] for code in used.tolist()]
        self.units = self.units_in_runs = first.take(order, sampling, ONE_GROUP).units()
        if self.runs > 1 and (cases := self.units.clusters) is not None:
            in_runs = self._taken(first, self._by_run).units().groups.flat(cases, int(cases.max()) + 1)
            (codes, keys), own = group_numbers(in_runs), self.units.sampling
            own = own.in_clusters_of(own, codes, keys % (int(cases.max()) + 1))
            self.units_in_runs = Units(
                own._replace(strata=own.strata and own.strata._replace(sizes=own.strata.sizes * self.runs))
            )
        count = self._by_training.count
        self._measures_folds = bool(
            self._folds and self.runs < count < len(rows) and count * len(first.plan.classes) <= MOST_TABLES
        )
        self._lacks_a_class = bool(self._folds) and count > self.runs
        if self._measures_folds:
            present = self._taken(first, self._by_training).classes_present()
            self._lacks_a_class = bool((present != present.any(axis=0)).any())

    @property
    def runs(self) -> int:
        return self._by_run.count

    def _taken(self, model: Answers, groups: Groups) -> Answers:
        return model.take(self._order, self._plain, groups)

    def measured(self, model: Answers) -> ModelOverTrainings:
        def in_groups(groups: Groups) -> _InGroups:
            return _InGroups(self._taken(model, groups))

        pooled = in_groups(ONE_GROUP)
        return ModelOverTrainings(
            pooled,
            in_groups(self._by_run) if self.runs > 1 else pooled,
            in_groups(self._by_training) if self._measures_folds else None,
            self._runs_of,
            self._lacks_a_class,
        )

    def summary(self, found: TrainingValues) -> OverTrainings:
        with np.errstate(all="ignore"):
            count = len(found.replicates)
            between = np.asarray(found.replicates.var() / max(count - 1, 1))
            of_rows = self.units.spread(found.influence).variance
            in_runs = self.units_in_runs.spread(found.influence).variance if self.runs > 1 else of_rows
            variances = (
                of_rows,
                in_runs * self.runs,
                self.units.spread(found.pooled_influence).variance,
                between,
            )
            if np.isnan(of_rows):  # a user's function has no influence values
                variances = np.zeros(()), np.zeros(()), of_rows, between * (self.runs > 1)
        spread = TrainingSpread(*variances, self.runs, self._folds, count - 1)
        return OverTrainings(float(found.by_run.mean()), found.by_training, found.is_averaged, spread)

    def record(
        self, models: Sequence[dict[str, OverTrainings]], paired: Sequence[dict[str, OverTrainings]] = ()
    ) -> TrainingStatistics:
        return TrainingStatistics(
            self._keys, self._by_training.lengths, self._lacks_a_class, tuple(models), tuple(paired)
        )


class ModelOverTrainings(NamedTuple):
    pooled: _InGroups
    runs: _InGroups
    folds: _InGroups | None
    runs_of: Array  # each training's run
    lacks_a_class: bool

    def metric(self, name: str) -> TrainingValues:
        whole = self.pooled.metric(name)
        by_training, folds_in = np.full(len(self.runs_of), np.nan), np.bincount(self.runs_of)
        with np.errstate(all="ignore"):
            if self.folds is not None:
                by_training, influence = self.folds.metric(name)
                if not self.lacks_a_class and np.isfinite(by_training).all():
                    by_run = np.bincount(self.runs_of, by_training) / folds_in
                    # A row also counts by how its fold stands out. Of a fold that is one cluster, nothing else does.
                    influence = influence + self.folds.each(by_training - by_run[self.runs_of])
                    influence *= self.folds.weighed(1 / (folds_in[self.runs_of] * len(by_run)))
                    replicates = by_run if len(by_run) > 1 else by_training
                    return TrainingValues(by_run, by_training, True, replicates, influence, whole[1])
            by_run, influence = whole if self.runs is self.pooled else self.runs.metric(name)
            influence = influence * self.runs.weighed(np.full(len(by_run), 1 / len(by_run)))
        by_training = by_run if len(by_run) == len(by_training) else by_training
        return TrainingValues(by_run, by_training, False, by_run, influence, whole[1])


def measure_trainings(models: Sequence[Answers], trainings: Trainings, rows: Array) -> TrainingStatistics:
    """Each model on some rows, and each challenger's differences from the first."""
    layout = TrainingLayout(models[0], trainings, rows)
    baseline: dict[str, TrainingValues] = {}
    own, paired = [], []
    for number, model in enumerate(models):
        measured, alone, differences = layout.measured(model), {}, {}
        for name in model.plan.selection.metrics:
            found = measured.metric(name)
            alone[name] = layout.summary(found)
            if number == 0 and len(models) > 1:
                baseline[name] = found
            elif name in baseline:
                differences[name] = layout.summary(found.minus(baseline[name]))
        own.append(alone)
        paired.append(differences)
    return layout.record(own, paired)
