"""Measures many models on the same rows, with the covariance of the metric that ranks them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fourfold import kernels, progress
from fourfold.arrays import Array
from fourfold.errors import InputError, listed, option
from fourfold.measure.memory.answers import Answers, CallOwn
from fourfold.measure.memory.reading import read_answers
from fourfold.measure.memory.study import of_inputs, study_measured
from fourfold.measure.memory.trainings import TrainingRows
from fourfold.measure.plans import Plan
from fourfold.measure.record import ModelStatistics, Study, TrainingStatistics
from fourfold.measure.trainings import read_trainings
from fourfold.metrics.catalog import LEADING
from fourfold.metrics.metric import NEITHER
from fourfold.options import Options, Use
from fourfold.reading.inputs import Inputs
from fourfold.uncertainty.trainings import TrainingSpread, covariance_between
from fourfold.uncertainty.units import Units

# Models of up to so many scores are measured a batch at a time, on a thread each.
SMALL_MODEL, MODELS_AT_ONCE = 1 << 19, 32
SCRATCH_BYTES = 24 << 20


class JointStudy(NamedTuple):
    study: Study
    metric: str  # the one that ranks the models
    covariance: Array  # of that metric on the pooled rows, between the models
    spread: TrainingSpread | None  # with folds or runs; its variances are such matrices too


def study_jointly(inputs: Inputs, options: Options, call_own: CallOwn) -> JointStudy:
    inputs, trainings = read_trainings(inputs)
    names, read = [model.name for model in inputs.models], read_answers(inputs, options)
    metrics = _shared_metrics(dict(zip(names, (model.plan for model in read), strict=True)), options)
    models = [replace(model, plan=_narrowed(model.plan, metrics)) for model in read]
    found, covariance = _measured(models, metrics[0])
    study, spread = study_measured(dict(zip(names, models, strict=True)), found, options, call_own), None
    if trainings is not None:
        layout = TrainingRows(models[0], trainings, np.arange(inputs.sampling.rows), call_own)
        over, spread = _over_trainings(models, metrics, layout)
        study = study._replace(whole=study.whole._replace(trainings=[over]))
    return JointStudy(of_inputs(study, inputs, options, call_own), metrics[0], covariance, spread)


def _measured(models: Sequence[Answers], metric: str) -> tuple[list[ModelStatistics], Array]:
    """One Gram matrix of the models' influences serves every pair of them."""
    units = models[0].units()
    factors = _jackknife_factors(units)
    sums = np.zeros((len(models), units.sampling.rows if factors is None else len(factors)))

    def measure(start: int, place: int) -> ModelStatistics:
        number = start + place
        own, influence = models[number].linearized(with_variances=True)
        if np.isfinite(own.metrics[metric].value):
            with np.errstate(all="ignore"):
                sums[number] = units.sums(influence(metric))
        return own

    # Once it has freed so large a block, glibc keeps one model's scratch memory for the next. Getting it anew from
    # the system doubles the time.
    np.empty(SCRATCH_BYTES, np.uint8)
    found: list[ModelStatistics] = []
    # A large model keeps the threads busy on its own, and several at once would multiply its memory.
    step = (
        MODELS_AT_ONCE if models[0].sampling.rows * max(len(models[0].plan.classes), 1) <= SMALL_MODEL else 1
    )
    for start in range(0, len(models), step):
        progress.listener.get()("Measuring", start / len(models))
        found += kernels.run(partial(measure, start), min(step, len(models) - start))
    if factors is not None:
        sums *= factors
    return found, _products(sums)


def _over_trainings(
    models: Sequence[Answers], metrics: list[str], layout: TrainingRows
) -> tuple[TrainingStatistics, TrainingSpread]:
    summaries, sums, by_run, replicates = [], [], [], []
    for number, model in enumerate(models):
        progress.listener.get()("Measuring each training", number / len(models))
        measured = layout.measured(model)
        found = {name: measured.metric(name) for name in metrics}
        summaries.append({name: layout.summary(each) for name, each in found.items()})
        first = found[metrics[0]]
        by_run.append(first.by_run)
        replicates.append(first.replicates)
        with np.errstate(all="ignore"):
            in_runs = layout.units_in_runs.sums(first.influence)
            sums.append(
                (layout.units.sums(first.influence), in_runs, layout.units.sums(first.pooled_influence))
            )
    # If one model's folds had to be pooled, only the runs can be paired.
    scatter = np.array(replicates if len({*map(len, replicates)}) == 1 else by_run)
    of_rows, in_runs, of_pooled = (_products(np.array(each)) for each in zip(*sums, strict=True))
    spread = layout.spread(of_rows, in_runs, of_pooled, covariance_between(scatter), scatter.shape[1])
    return layout.record(summaries), spread


def _products(sums: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.nan_to_num(sums @ sums.T, posinf=0, neginf=0)


def _jackknife_factors(units: Units) -> Array | None:
    """What turns the clusters' sums into those whose squares add up to the leave-one-out variance."""
    if units.clusters is None:
        return None
    shares = units.sums(1.0)
    return np.sqrt(max(1 - shares @ shares, 0)) / np.maximum(1 - shares, 1e-9)


def _shared_metrics(plans: dict[str, Plan], options: Options) -> list[str]:
    """The one that ranks comes first. Unless others were asked for, it is the only one."""
    first = next(iter(plans.values()))
    selection = first.selection
    shared = [name for name in selection.metrics if all(name in p.selection.metrics for p in plans.values())]
    directed = [name for name in shared if selection.metrics[name].better != NEITHER]
    if selection.asked and (leading := selection.main[0]) not in directed:
        raise InputError(
            f"The first of {option('metrics')} ranks the models, and it is not known whether a higher or a lower "
            f"{leading} is better. Put another first, such as {LEADING[first.kind][0]}."
        )
    listed_first = selection.asked and "all" not in (
        [asked] if isinstance(asked := options.metrics, str) else asked or ()
    )
    preferred = [] if listed_first else [name for name in LEADING[first.kind] if name in directed]
    if not directed:
        labelled = [name for name, plan in plans.items() if plan.has_predictions]
        raise InputError(
            f"The models have no metric in common, since only {listed(labelled)} predict labels. Give all as "
            f"scores or all as labels, or give the scores a {option('threshold')}."
        )
    lead = [*preferred, *directed][0]
    if options.metrics is None:
        given = options.given(Use.PARAMETER)
        shared = [
            n for n in shared if (p := selection.metrics[n].parameter) and p.adds_metrics and p.name in given
        ]
    return list(dict.fromkeys([lead, *(n for n in shared if options.metrics is None or n in selection.main)]))


def _narrowed(plan: Plan, names: list[str]) -> Plan:
    selection = plan.selection
    return plan._replace(
        selection=selection._replace(
            metrics={name: selection.metrics[name] for name in names},
            main=names,
            asked=True,
            bootstrapped=[name for name in selection.bootstrapped if name in names],
        )
    )
