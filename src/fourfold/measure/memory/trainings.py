"""Measures each fold and run as a group, and finds each row's influence on the average over them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.groups import ONE_GROUP, Groups, Segments, group_numbers, group_rows
from fourfold.inputs.labels import in_order
from fourfold.inputs.sampling import Sampling
from fourfold.measure.memory.answers import Answers, Measured, in_batches
from fourfold.measure.plans import SummaryFunction
from fourfold.measure.record import OverTrainings, Statistics, Training, TrainingStatistics
from fourfold.metrics.metric import Metric
from fourfold.reading.inputs import Inputs
from fourfold.uncertainty.spread import Units
from fourfold.uncertainty.trainings import TrainingSpread


class Trainings(NamedTuple):
    runs: Array  # each row's
    codes: Array  # each row's training. They are numbered by run, and then by fold.
    keys: list[tuple[Label | None, Label | None]]  # each training's run and fold; None where there is none
    folds: float  # in a run, on average; 0 without cross-validation


def read_trainings(inputs: Inputs) -> tuple[Inputs, Trainings | None]:
    """With runs, the inputs come back with each case as a cluster, since it is the same case in every run."""
    if not inputs.trainings:
        return inputs, None
    if inputs.asked is not None:
        raise InputError(
            f"{option(next(iter(inputs.trainings)))} does not apply here: {option('abstain')} is for one "
            "training. Evaluate each apart, or leave it out."
        )
    (runs, run_names), (folds, fold_names) = (_coded(inputs, name) for name in ("run", "fold"))
    codes, pairs = group_numbers(runs * len(fold_names) + folds)
    of_runs, of_folds = np.divmod(pairs, len(fold_names))
    keys = [(run_names[r], fold_names[f]) for r, f in zip(of_runs.tolist(), of_folds.tolist(), strict=True)]
    has_folds = "fold" in inputs.trainings
    if has_folds and (counts := np.bincount(of_runs)).min() < 2:
        raise InputError(
            f"The run {shown(run_names[counts.argmin()])} has only one fold. {option('run')} numbers the "
            f"repeats of a cross-validation, and {option('fold')} the folds within each."
        )
    trainings = Trainings(runs, codes, keys, has_folds * len(keys) / len(run_names))
    inputs = replace(inputs, notes=[*inputs.notes])
    if has_folds:
        inputs.notes += _leaks(inputs, trainings)
    if "run" in inputs.trainings and not inputs.sampling.clustered:
        cases, names = _positions(inputs, trainings) if inputs.query is None else group_rows(inputs.query)
        given, inputs.sampling = inputs.sampling, Sampling(*inputs.sampling[:3], cases, names)
        if given.strata is not None:
            strata = given.strata.codes[given.clusters]
            inputs.sampling = inputs.sampling.stratified(strata, given.strata.names)
    if inputs.query is not None:
        # Each training ranks a list of its own.
        queries, names = group_rows(inputs.query)
        inputs.query = Column(inputs.query.name, codes * len(names) + queries, place=inputs.query.place)
    return inputs, trainings


def _coded(inputs: Inputs, name: str) -> tuple[Array, list[Label | None]]:
    if (column := inputs.trainings.get(name)) is None:
        return np.zeros(inputs.sampling.rows, np.int64), [None]
    codes, found = group_rows(column)
    if len(found) < 2:
        raise InputError(
            f"Every row is of the same {name} in {column.name}. Give the rows of two or more {name}s, "
            f"or leave {option(name)} out."
        )
    places = {label: place for place, label in enumerate(in_order(found.tolist()))}
    return np.array([places[label] for label in found.tolist()])[codes], list(places)


def _leaks(inputs: Inputs, trainings: Trainings) -> list[str]:
    """A note, if the rows of a cluster or query lie in several folds of one run."""
    units, noun = inputs.sampling.clusters, "cluster"
    if units is None and inputs.query is not None:
        units, noun = group_rows(inputs.query)[0], "query"
    if units is None:
        return []
    size = int(units.max()) + 1
    in_runs, in_folds = (len(group_numbers(of * size + units)[1]) for of in (trainings.runs, trainings.codes))
    leak = (
        f"Some {noun} has rows in several folds, so it was scored by a model that was trained on it. That "
        f"flatters the figures, and no interval allows for it. Keep each {noun} in one fold."
    )
    repeated = f" If the cross-validation was repeated, number the repeats as {option('run')}."
    return [leak + repeated * ("run" not in inputs.trainings)] * (in_folds > in_runs)


def _positions(inputs: Inputs, trainings: Trainings) -> tuple[Array, Array]:
    """Each row's place in its run, where all the runs appear to list the same cases in the same order."""
    sizes, doubt = np.bincount(trainings.runs), None
    if inputs.sampling.counts is not None:
        doubt = f"a row with {option('counts')} is not one case"
    elif np.ptp(sizes):
        doubt = "the runs differ in their number of rows"
    else:
        by_run = np.argsort(trainings.runs, kind="stable").reshape(len(sizes), -1)
        truth, changes = inputs.truth.values[by_run], np.count_nonzero(np.diff(trainings.codes[by_run]))
        if (truth != truth[0]).any():
            doubt = "their true labels come in different orders"
        elif trainings.folds and changes == len(trainings.keys) - len(sizes):
            doubt = "their rows come fold after fold"
    if doubt:
        raise InputError(
            f"The cases of the runs cannot be matched by position, since {doubt}. "
            f"Give each case's ID as {option('cluster')}."
        )
    places = np.empty(inputs.sampling.rows, np.int64)
    places[by_run] = np.arange(sizes[0])
    return places, np.arange(sizes[0])


# Folds are measured one by one only while their tables of each class stay fewer than this.
MOST_TABLES = 1 << 20
ByModel = dict[str, dict[str, OverTrainings]]


class TrainingValues(NamedTuple):
    """One model's metric over the trainings."""

    by_run: Array
    by_training: Array  # NaN where the folds were not measured
    is_averaged: bool  # over folds, as opposed to measured on their pooled rows
    replicates: Array  # the values whose scatter shows the luck of training
    influence: Array  # on the average

    def minus(self, other: TrainingValues) -> TrainingValues:
        with np.errstate(invalid="ignore"):
            by_run, is_alike = self.by_run - other.by_run, self.is_averaged == other.is_averaged
            return TrainingValues(
                by_run,
                self.by_training - other.by_training,
                self.is_averaged and other.is_averaged,
                self.replicates - other.replicates if is_alike else by_run,
                self.influence - other.influence,
            )


class Averages:
    """One model in each of some folds or runs. The average is the mean, over the runs, of each one's mean."""

    def __init__(self, model: Answers, order: Array, groups: Segments, runs: Array) -> None:
        """`runs` numbers the run of each group."""

        def measure(models: list[Answers]) -> tuple[Measured, Units]:
            return models[0].measured(units := models[0].units(), variances=False), units

        plain = replace(model, sampling=model.sampling.unclustered())
        self._parts = in_batches(measure, [plain], order, np.append(groups.starts, len(order)))
        self._runs, self._sizes = runs, np.bincount(runs)
        masses = np.hstack([units.mass for _, units in self._parts])
        self._factors = masses.sum() / masses / (self._sizes[runs] * len(self._sizes))

    def values(self, metric: Metric) -> Array:
        """In each group."""
        parts = [found.statistics for found, _ in self._parts]
        if isinstance(metric, SummaryFunction):
            summaries = (own.summaries_of(at) for own in parts for at in range(len(own.summaries)))
            return np.array([*map(metric, summaries)])
        return np.hstack([own.metrics[metric.name].value for own in parts])

    def averaged(self, name: str, values: Array, by_fold: Array | None = None) -> TrainingValues:
        """Where the groups are runs, `by_fold` has what is known of the folds that were pooled."""
        ends, influences = np.cumsum([units.groups.count for _, units in self._parts])[:-1], []
        with np.errstate(all="ignore"):
            by_run = np.bincount(self._runs, values) / self._sizes
            # A row also counts by how its fold stands out. Of a fold that is one cluster, nothing else does.
            lines = np.split(np.array([values - by_run[self._runs], self._factors]), ends, axis=1)
            for (found, units), (offsets, factors) in zip(self._parts, lines, strict=True):
                own = found.of_rows(name) if name in found.influences else np.full(units.count, np.nan)
                influences.append((units.groups.each(offsets) + own) * units.groups.each(factors))
        by_training = values if by_fold is None or len(by_fold) == len(values) else by_fold
        replicates = by_run if len(by_run) > 1 else values
        return TrainingValues(by_run, by_training, by_fold is None, replicates, np.concatenate(influences))


class TrainingLayout:
    """Some rows, in order of training."""

    def __init__(self, first: Answers, trainings: Trainings, rows: Array) -> None:
        places, sizes = kernels.order_by_code(trainings.codes[rows], len(trainings.keys))
        order, used = rows[places], np.flatnonzero(sizes)
        self._order, self._folds, sampling = order, trainings.folds, first.sampling.take(order)
        self._plain = sampling.unclustered()
        self._by_training = Segments((sizes.cumsum() - sizes)[used], len(rows))
        self._runs_of = group_numbers(trainings.runs[order[self._by_training.starts]])[0]
        self._by_run = Segments(self._by_training.starts[Segments.of_codes(self._runs_of).starts], len(rows))
        self.runs = self._by_run.count
        self._keys = [trainings.keys[code] for code in used.tolist()]
        self.units = self.units_in_runs = first.take(order, sampling, ONE_GROUP).units()
        if self.runs > 1 and (own := self.units.sampling).clusters is not None:
            own = own.take(np.arange(own.rows), self._taken(first, self._by_run).units().groups)
            strata = own.strata and own.strata._replace(sizes=own.strata.sizes * self.runs)
            self.units_in_runs = Units(own._replace(strata=strata))
        count = self._by_training.count
        are_few = count < len(rows) and count * len(first.plan.classes) <= MOST_TABLES
        self._measures_folds = bool(self._folds) and count > self.runs and are_few
        self._lacks_a_class = bool(self._folds) and count > self.runs
        if self._measures_folds:
            present = self._taken(first, self._by_training).classes_present()
            self._lacks_a_class = bool((present != present.any(axis=0)).any())

    def _taken(self, model: Answers, groups: Groups) -> Answers:
        return model.take(self._order, self._plain, groups)

    def measured(self, model: Answers) -> dict[str, Callable[[], TrainingValues]]:
        """Each is made when it is called, since it has a number for every row."""
        in_groups, found = partial(Averages, model, self._order), dict[str, Callable[[], TrainingValues]]()
        folds = in_groups(self._by_training, self._runs_of) if self._measures_folds else None
        runs = cache(lambda: in_groups(self._by_run, np.arange(self.runs)))
        for name, metric in model.plan.selection.metrics.items():
            by_fold = folds.values(metric) if folds else np.full(len(self._runs_of), np.nan)
            if folds and not self._lacks_a_class and np.isfinite(by_fold).all():
                found[name] = partial(folds.averaged, name, by_fold)
            else:
                found[name] = partial(runs().averaged, name, runs().values(metric), by_fold)
        return found

    def summary(self, found: TrainingValues, of_pooled: Array) -> OverTrainings:
        """`of_pooled` is the variance that all the rows have as one sample."""
        with np.errstate(all="ignore"):
            count = len(found.replicates)
            between = np.asarray(found.replicates.var() / max(count - 1, 1))
            of_rows = self.units.spread(found.influence).variance
            in_runs = self.units_in_runs.spread(found.influence).variance if self.runs > 1 else of_rows
            variances = of_rows, in_runs * self.runs, np.nan_to_num(of_pooled), between
            if np.isnan(of_rows):  # a user's function has no influence values
                variances = np.zeros(()), np.zeros(()), of_rows, between * (self.runs > 1)
        spread = TrainingSpread(*variances, self.runs, self._folds, count - 1)
        return OverTrainings(float(found.by_run.mean()), found.by_training, found.is_averaged, spread)

    def record(self, models: ByModel, paired: ByModel) -> TrainingStatistics:
        sizes = self._by_training.lengths.tolist()
        trainings = [Training(*key, rows) for key, rows in zip(self._keys, sizes, strict=True)]
        return TrainingStatistics(trainings, not self._lacks_a_class, models, paired)


def with_trainings(
    found: Statistics, models: Mapping[str, Answers], trainings: Trainings, groups: Sequence[Array]
) -> Statistics:
    """In each group of rows: each model, and each challenger's differences from the first."""
    names = [*{name: None for model in models.values() for name in model.plan.selection.metrics}]
    first, *challengers = models

    def measure(group: int, rows: Array) -> TrainingStatistics:
        layout = TrainingLayout(models[first], trainings, rows)
        makers = {model: layout.measured(answers) for model, answers in models.items()}
        # The keys are laid down first, since threads finish in any order.
        own: dict[str, Any] = {model: dict.fromkeys(makers[model]) for model in models}
        paired: dict[str, Any] = {m: {n: None for n in own[m] if n in own[first]} for m in challengers}

        def summarize(name: str) -> None:
            for model, pooled in zip(models, found.models, strict=True):
                if name not in own[model]:
                    continue
                values = makers[model][name]()
                own[model][name] = layout.summary(values, pooled.metrics[name].variance[group])
                if model == first:
                    baseline = values
                elif name in paired[model]:
                    change = pooled.changes.get(name)
                    variance = np.asarray(change.spread.variance[group] if change else np.nan)
                    paired[model][name] = layout.summary(values.minus(baseline), variance)

        kernels.run_each(summarize, names, len(rows))
        return layout.record(own, paired)

    return found._replace(trainings=[*starmap(measure, enumerate(groups))])
