"""Checks and measures rows that are not loaded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TypeAlias, cast

from fourfold.arrays import Values, of_group, stacked
from fourfold.errors import option, shown
from fourfold.inputs.binning import Bins
from fourfold.measure.answer_rates import rate_answers, with_answer_rates
from fourfold.measure.backends import roles_of
from fourfold.measure.distributed.backend import MULTILABEL, Backend
from fourfold.measure.distributed.binary import measure_binary
from fourfold.measure.distributed.classes import measure_classes
from fourfold.measure.distributed.job import Job, ModelByGroup, Surveyed
from fourfold.measure.distributed.means import add_means, measure_queries
from fourfold.measure.distributed.mistakes import with_unread
from fourfold.measure.distributed.rows import WHOLE
from fourfold.measure.distributed.survey import MOST_REPRESENTATIVES, Representatives, survey
from fourfold.measure.memory.answers import Answers
from fourfold.measure.memory.reading import read_answers
from fourfold.measure.memory.standings import JointRecord, entrants
from fourfold.measure.plans import SummaryFunction
from fourfold.measure.record import (
    Record,
    Slices,
    Statistics,
    has_few_clusters,
    with_cluster_values,
    with_emptied_slices,
)
from fourfold.measure.slices import Slicing, slice_rows, too_many_slices
from fourfold.metrics.class_scores import roc_auc_ovo
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import Options, Use
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.rows import no_rows_error
from fourfold.reading.slice_columns import SliceColumn, slice_columns
from fourfold.reading.tables import load
from fourfold.uncertainty.differences import covariance_of

# Each pair of them takes its own sums.
MOST_ENTRANTS = 50
Reader: TypeAlias = Callable[[Inputs, Options], Sequence[Answers]]


def surveyed(
    backend: Backend, y_true: Values, models: list[Model], options: Options, read: Reader = read_answers
) -> Job:
    """A few representative rows are read as any rows in memory are. That checks the input and makes the plans."""
    check_named(backend, slice_columns(options, backend.table), "by")
    refuse = backend.refusal
    if options.flatten or options.class_axis is not None:
        name = option("flatten", True) if options.flatten else option("class_axis")
        raise refuse(name, f"Store one element in each row, with its sequence as {option('cluster')}")
    roles = roles_of(backend.table, y_true, models, options)
    if any(at in roles.unsliced() or roles.by.count(at) > 1 for at in roles.binnings):
        raise refuse("Binning a column that is also used in another way", "Bin a copy of it")
    for name in options.given(Use.TRAINING):
        raise refuse(option(name), f"See each {name} on its own with {option('by')}")
    if options.missing == "unlabelled":
        raise refuse(
            option("missing", "unlabelled"), "Choose the rows to label with sample, and evaluate those"
        )
    if options.interval == "bootstrap":
        raise refuse(option("interval", "bootstrap"), "Use the default intervals")
    if any(len(labels) > 1 for labels in (roles.truth, *roles.predicted)):
        raise refuse(*MULTILABEL)
    batches = backend.batches(roles.requests)
    found = survey(batches, roles, backend.bucket_rows)
    if found is None:
        raise no_rows_error(f"column {shown(roles.requests[0].column)}")
    inputs = load(y_true, models, options.but(data=Representatives(backend, roles, found.representatives)))
    if "slices" in found.crowded:
        raise too_many_slices(f"over {MOST_REPRESENTATIVES:,}", list(inputs.by))
    slicing, answers = _slicing(inputs, options), read(inputs, options)
    plan, metrics = answers[0].plan, [m for each in answers for m in each.plan.selection.metrics.values()]
    if found.crowded:
        raise refuse(f"A column with more than {MOST_REPRESENTATIVES:,} distinct labels", "Group them")
    if any(isinstance(metric, SummaryFunction) for metric in metrics):
        raise refuse(f"A function of your own in {option('metrics')}", "Define it with fourfold.metric")
    if plan.kind == "multilabel":
        raise refuse(*MULTILABEL)
    is_pooled = plan.average == "micro" and any(isinstance(metric, ScoreMetric) for metric in metrics)
    if is_pooled and inputs.truth.meaning.unaveraged([*plan.classes]):
        what = f"A micro average of scores that leaves a class out, as {option('background')} does,"
        raise refuse(what, f"Name only metrics of labels in {option('metrics')}")
    if roc_auc_ovo in metrics:
        raise refuse(roc_auc_ovo.name, f"Name the others in {option('metrics')}")
    return Job(Surveyed(backend, roles, batches, found, options), inputs, answers, slicing)


def check_named(backend: Backend, columns: Sequence[SliceColumn], argument: str) -> None:
    for column in columns:
        if not column.is_named:
            raise backend.refusal(f"An array in {option(argument)}", "Name a column")
        if isinstance(column.binning, Bins) and column.binning.quantiles:
            raise backend.refusal("Cutting bins at quantiles", "List their edges")


def _slicing(inputs: Inputs, options: Options) -> Slicing | None:
    return slice_rows(inputs.by, options.by_each is not None) if inputs.by else None


def record_unloaded(backend: Backend, y_true: Values, models: list[Model], options: Options) -> Record:
    job = surveyed(backend, y_true, models, options)
    record = with_unread(_of_inputs(record_of(job), job), job)
    if has_few_clusters(record, options):
        apart = options.but(by=options.cluster, by_each=None, cluster=None, strata=None, interval=None)
        slices = record_of(surveyed(backend, y_true, models, apart).but(has_curves=False)).slices
        record = with_cluster_values(record, cast(Slices, slices).statistics)
    return record


def jointly_unloaded(backend: Backend, y_true: Values, models: list[Model], options: Options) -> JointRecord:
    """Every pair of models is compared, and the variances of their differences give their covariance."""
    if len(models) > MOST_ENTRANTS:
        what = f"A leaderboard of over {MOST_ENTRANTS} models"
        raise backend.refusal(what, "Rank them on a part of the rows first")
    job = surveyed(backend, y_true, models, options.but(interval=options.interval or "auto"), entrants)
    found = _measured(job := job.but(baselines=range(len(models)), has_curves=False))
    lead = next(iter(found[0].plan.selection.metrics.values()))
    changes = {(a, b): found[b].changes[a, WHOLE][lead.name] for a, b in combinations(job.baselines, 2)}
    covariance = covariance_of(lead, [own.groups[WHOLE].metrics[lead.name] for own in found], changes)
    record = _of_inputs(record_of(job, found), job)
    return JointRecord(record, lead.name, covariance, lambda *pair: (stacked([changes[pair]]), None))


def _of_inputs(record: Record, job: Job) -> Record:
    """With what is known of the rows besides: their notes and source, and how many each model answered."""
    inputs, options = job.inputs, job.options
    record = with_emptied_slices(record._replace(notes=inputs.notes, provenance=inputs.provenance), inputs)
    if (asked := inputs.asked) is None:
        return record
    asked = replace(asked, models=[model._replace(scores=None) for model in asked.models])
    rates = Job(job.table, asked, rate_answers(asked, options), _slicing(asked, options))
    return with_answer_rates(record, record_of(rates))


def _measured(job: Job) -> list[ModelByGroup]:
    found, kind = [ModelByGroup.of(model.plan, job.groups) for model in job.models], job.models[0].plan.kind
    {"binary": measure_binary, "multiclass": measure_classes, "query": measure_queries}[kind](job, found)
    if kind != "query":
        add_means(job, found)
    return found


def record_of(job: Job, found: list[ModelByGroup] | None = None) -> Record:
    found, slicing = found or _measured(job), job.slicing

    def of_groups(groups: slice) -> Statistics:
        models = tuple(stacked(model.groups[groups]) for model in found)
        return Statistics(job.rows[groups], models, of_group(job.weights, groups))

    return Record(
        {model.name: own.plan for model, own in zip(job.inputs.models, found, strict=True)},
        of_groups(slice(WHOLE + 1)),
        slicing and Slices(slicing.by, slicing.keys, of_groups(slice(WHOLE + 1, None)), slicing.arrangement),
        clustered=job.clustered,
        weighted=job.weights is not None,
        strata=job.design.strata,
    )
