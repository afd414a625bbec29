"""Measures many models on the same rows, with the covariance of the metric that ranks them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fourfold import kernels, progress
from fourfold.arrays import Array, stacked
from fourfold.errors import InputError, listed, option
from fourfold.measure.memory.answers import Answers, Measured, RowInfluences, pair
from fourfold.measure.memory.ranking import MeasuredRanking
from fourfold.measure.memory.reading import read_answers
from fourfold.measure.memory.record import of_inputs, record_answers
from fourfold.measure.memory.trainings import TrainingLayout, TrainingValues, read_trainings
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import OverTrainings, Record, Statistics
from fourfold.metrics.catalog import LEADING
from fourfold.metrics.metric import NEITHER
from fourfold.options import Options, Use
from fourfold.reading.inputs import Inputs
from fourfold.uncertainty.differences import Change
from fourfold.uncertainty.spread import Units

# Models of up to so many scores are measured a batch at a time, on a thread each.
SMALL_MODEL, MODELS_AT_ONCE = 1 << 19, 32
SCRATCH_BYTES = 24 << 20


class JointRecord(NamedTuple):
    record: Record
    metric: str  # the one that ranks the models
    covariance: Array  # of that metric, between the models
    # For any two models, what `compare` would have of the second against the first
    paired: Callable[[int, int], tuple[Change, OverTrainings | None]]


def record_jointly(inputs: Inputs, options: Options) -> JointRecord:
    inputs, trainings = read_trainings(inputs)
    models = entrants(inputs, options)
    named = {given.name: model for given, model in zip(inputs.models, models, strict=True)}
    lead, units = next(iter(models[0].plan.selection.metrics.values())), models[0].units()
    found, influences = _measured(models, lead.name, units)
    statistics = tuple(each.statistics for each in found)
    whole = Statistics(np.asarray(inputs.sampling.rows), statistics, models[0].weight_range())
    record = record_answers(named, None, options, stacked([whole]))
    layout = trainings and TrainingLayout(models[0], trainings, np.arange(inputs.sampling.rows))
    leads, over = list[TrainingValues](), {}
    if layout is None:
        covariance = units.covariance(influences)
    else:
        for (name, model), pooled in zip(named.items(), record.whole.models, strict=True):
            progress.listener.get()("Measuring each training", len(leads) / len(models))
            values = {metric: make() for metric, make in layout.measured(model).items()}
            over[name] = {m: layout.summary(values[m], pooled.metrics[m].variance[0]) for m in values}
            leads.append(values[lead.name])
        record = record._replace(whole=record.whole._replace(trainings=[layout.record(over, {})]))
        spreads = [own[lead.name].spread for own in over.values()]
        # Variation between trainings is taken as independent across models, which makes the correction stricter.
        of_rows = layout.units.covariance(np.array([own.influence for own in leads]))
        covariance = spreads[0].overlap * np.nan_to_num(of_rows, posinf=0, neginf=0)
        covariance += np.diag(np.nan_to_num([each.excess for each in spreads]))

    def paired(baseline: int, challenger: int) -> tuple[Change, OverTrainings | None]:
        change = pair(found[baseline], found[challenger], [lead], units)[lead.name]
        if layout is None:
            return stacked([change]), None
        apart = leads[challenger].minus(leads[baseline])
        return stacked([change]), layout.summary(apart, change.spread.variance)

    return JointRecord(of_inputs(record, inputs, options), lead.name, covariance, paired)


def _measured(models: Sequence[Answers], metric: str, units: Units) -> tuple[list[Measured], Array]:
    """With no more of each model's rows than their influence on one metric, which is also given as a matrix."""
    influences = np.zeros((len(models), units.sampling.rows))

    def measure(start: int, place: int) -> Measured:
        model, row = models[start + place], influences[start + place]
        own = model.measured(units)
        if np.isfinite(own.statistics.metrics[metric].value):
            row[:] = own.of_rows(metric)
        kept = RowInfluences(row) if isinstance(whole := own.influences[metric], MeasuredRanking) else whole
        return Measured(own.statistics, {metric: kept})

    # Once it has freed so large a block, glibc keeps one model's scratch memory for the next. Getting it anew from
    # the system doubles the time.
    np.empty(SCRATCH_BYTES, np.uint8)
    found: list[Measured] = []
    # A large model keeps the threads busy on its own, and several at once would multiply its memory.
    is_small = models[0].sampling.rows * max(len(models[0].plan.classes), 1) <= SMALL_MODEL
    for start in range(0, len(models), step := MODELS_AT_ONCE if is_small else 1):
        progress.listener.get()("Measuring", start / len(models))
        found += kernels.run(partial(measure, start), min(step, len(models) - start))
    return found, influences


def _shared_metrics(plans: dict[str, MetricPlan], options: Options) -> list[str]:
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
    asked = [options.metrics] if isinstance(options.metrics, str) else options.metrics or ()
    listed_first = selection.asked and "all" not in asked
    preferred = [] if listed_first else [name for name in LEADING[first.kind] if name in directed]
    if not directed:
        labelled = [name for name, plan in plans.items() if plan.has_predictions]
        raise InputError(
            f"The models have no metric in common, since only {listed(labelled)} predict labels. Give all as "
            f"scores or all as labels, or give the scores a {option('threshold')}."
        )
    lead = [*preferred, *directed][0]
    if options.metrics is not None:
        beside = [name for name in shared if name in selection.main]
    else:
        given = options.given(Use.PARAMETER)
        parameters = {name: selection.metrics[name].parameter for name in shared}
        beside = [name for name, own in parameters.items() if own and own.adds_metrics and own.name in given]
    return list(dict.fromkeys([lead, *beside]))


def entrants(inputs: Inputs, options: Options) -> list[Answers]:
    """With only the metrics that a leaderboard shows."""
    read = read_answers(inputs, options)
    plans = {given.name: own.plan for given, own in zip(inputs.models, read, strict=True)}
    names = _shared_metrics(plans, options)
    return [model.only(names) for model in read]
