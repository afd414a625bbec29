"""Checks and measures rows that are not loaded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from fourfold.arrays import Values, of_group, stacked
from fourfold.errors import InputError, option, shown
from fourfold.inputs.binning import Bins
from fourfold.measure.answer_rates import rate_answers, with_answer_rates
from fourfold.measure.backends import refusal, roles_of
from fourfold.measure.distributed.backend import Backend
from fourfold.measure.distributed.binary import measure_binary
from fourfold.measure.distributed.class_scores import measure_classes
from fourfold.measure.distributed.job import Job, ModelByGroup
from fourfold.measure.distributed.queries import measure_queries
from fourfold.measure.distributed.rows import WHOLE, Coder
from fourfold.measure.distributed.survey import MOST_REPRESENTATIVES, Representatives, survey
from fourfold.measure.memory.answers import Answers
from fourfold.measure.memory.binary import BinaryAnswers
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.memory.queries import QueryAnswers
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
from fourfold.metrics.class_scores import answer_rate, roc_auc_ovo
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import Options, Use
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.rows import no_rows_error
from fourfold.reading.slice_columns import slice_columns
from fourfold.reading.tables import load
from fourfold.uncertainty.differences import covariance_of

# Each pair of them takes its own sums.
MOST_ENTRANTS = 50


class Surveyed(NamedTuple):
    job: Job
    # Of the representative rows
    inputs: Inputs
    answers: Sequence[Answers]
    slicing: Slicing | None


def surveyed(
    backend: Backend,
    y_true: Values,
    models: list[Model],
    options: Options,
    read: Callable[[Inputs, Options], Sequence[Answers]] = read_answers,
) -> Surveyed:
    """A few representative rows are read as any rows in memory are. That checks the input and makes the plans."""
    _check_slices(backend, options)
    if options.flatten or options.class_axis is not None:
        name = option("flatten", True) if options.flatten else option("class_axis")
        raise refusal(
            name, backend, f"Store one element in each row, with its sequence as {option('cluster')}"
        )
    roles = roles_of(backend.table, y_true, models, options)
    if any(at in roles.unsliced() or roles.by.count(at) > 1 for at in roles.binnings):
        raise refusal("Binning a column that is also used in another way", backend, "Bin a copy of it")
    for name in options.given(Use.TRAINING):
        raise refusal(option(name), backend, f"See each {name} on its own with {option('by')}")
    if options.missing == "unlabelled":
        raise refusal(
            option("missing", "unlabelled"),
            backend,
            "Choose the rows to label with sample, and evaluate those",
        )
    if options.interval == "bootstrap":
        raise refusal(option("interval", "bootstrap"), backend, "Use the default intervals")
    if any(len(labels) > 1 for labels in (roles.truth, *roles.predicted)):
        raise _multilabel(backend)
    batches = backend.batches(roles.requests)
    found = survey(batches, roles, backend.bucket_rows)
    if found is None:
        raise no_rows_error(f"column {shown(roles.requests[0].column)}")
    inputs = load(y_true, models, replace(options, data=Representatives(backend, roles, found)))
    if "slices" in found.crowded:
        raise too_many_slices(f"over {MOST_REPRESENTATIVES:,}", list(inputs.by))
    slicing = slice_rows(inputs.by, options.by_each is not None) if inputs.by else None
    answers = read(inputs, options)
    metrics = [metric for each in answers for metric in each.plan.selection.metrics.values()]
    if found.crowded:
        raise refusal(
            f"A column with more than {MOST_REPRESENTATIVES:,} distinct labels", backend, "Group them"
        )
    if any(isinstance(metric, SummaryFunction) for metric in metrics):
        raise refusal(
            f"A function of your own in {option('metrics')}", backend, "Define it with fourfold.metric"
        )
    if answers[0].plan.kind == "multilabel":
        raise _multilabel(backend)
    first = answers[0].plan
    if (
        first.average == "micro"
        and inputs.truth.meaning.unaveraged([*first.classes])
        and any(isinstance(metric, ScoreMetric) for metric in metrics)
    ):
        what = f"A micro average of scores that leaves a class out, as {option('background')} does,"
        raise refusal(what, backend, f"Name only metrics of labels in {option('metrics')}")
    if roc_auc_ovo in metrics:
        raise refusal(roc_auc_ovo.name, backend, f"Name the others in {option('metrics')}")
    job = Job(backend, batches, found, Coder(roles, found, slicing, inputs))
    return Surveyed(job, inputs, answers, slicing)


def record_unloaded(backend: Backend, y_true: Values, models: list[Model], options: Options) -> Record:
    record = _with_rates(surveyed(backend, y_true, models, options), options)
    if has_few_clusters(record, options):
        apart = options.but(by=options.cluster, by_each=None, cluster=None, strata=None, interval=None)
        slices = _record(surveyed(backend, y_true, models, apart), apart).slices
        record = with_cluster_values(record, cast(Slices, slices).statistics)
    return record


def jointly_unloaded(backend: Backend, y_true: Values, models: list[Model], options: Options) -> JointRecord:
    """Every pair of models is compared, and the variances of their differences give their covariance."""
    if len(models) > MOST_ENTRANTS:
        raise refusal(
            f"A leaderboard of over {MOST_ENTRANTS} models", backend, "Rank them on a part of the rows first"
        )
    options = options.but(interval=options.interval or "auto")
    found = surveyed(backend, y_true, models, options, entrants)
    found.job.baselines = range(len(models))
    record = _with_rates(found, options)
    selection = next(iter(record.plans.values())).selection
    lead = next(selection.metrics[name] for name in selection.main if name != answer_rate.name)
    changes = {(a, b): own[lead.name] for (a, b, _), own in found.job.changes.items() if lead.name in own}
    statistics = [of_group(model.metrics[lead.name], WHOLE) for model in record.whole.models]
    covariance = covariance_of(lead, statistics, changes)
    return JointRecord(record, lead.name, covariance, lambda *pair: (stacked([changes[pair]]), None))


def _with_rates(found: Surveyed, options: Options) -> Record:
    record = with_emptied_slices(_record(found, options), found.inputs)
    if (asked := found.inputs.asked) is None:
        return record
    asked = replace(asked, models=[model._replace(scores=None) for model in asked.models])
    slicing = slice_rows(asked.by, options.by_each is not None) if asked.by else None
    rates = Surveyed(found.job.of_rows(asked, slicing), asked, rate_answers(asked, options), slicing)
    return with_answer_rates(record, _record(rates, options))


def _record(found: Surveyed, options: Options) -> Record:
    job, inputs, answers, slicing = found
    measured = _measure(job, answers, inputs, options)
    for (baseline, model, group), changes in job.changes.items():
        measured[model].groups[group].changes.update(changes if baseline == 0 else {})

    def of_groups(groups: slice) -> Statistics:
        return Statistics(
            job.rows[groups],
            tuple(stacked(model.groups[groups]) for model in measured),
            of_group(job.weights, groups),
        )

    return Record(
        {model.name: own.plan for model, own in zip(inputs.models, measured, strict=True)},
        of_groups(slice(WHOLE + 1)),
        slicing and Slices(slicing.by, slicing.keys, of_groups(slice(WHOLE + 1, None)), slicing.arrangement),
        clustered=job.clustered,
        weighted=inputs.sampling.weights is not None,
        strata=job.unit_sums.design.strata,
        notes=inputs.notes,
        provenance=inputs.provenance,
    )


def _check_slices(backend: Backend, options: Options) -> None:
    for column in slice_columns(options, backend.table):
        if not column.is_named:
            raise refusal(f"An array in {option('by')}", backend, "Name a column")
        if isinstance(column.binning, Bins) and column.binning.quantiles:
            raise refusal("Cutting bins at quantiles", backend, "List their edges")


def _measure(job: Job, answers: Sequence[Answers], inputs: Inputs, options: Options) -> list[ModelByGroup]:
    if binary := [each for each in answers if isinstance(each, BinaryAnswers)]:
        return measure_binary(job, binary, inputs, options)
    if classes := [each for each in answers if isinstance(each, ClassAnswers)]:
        return measure_classes(job, classes, inputs, options)
    return measure_queries(job, [each for each in answers if isinstance(each, QueryAnswers)], options)


def _multilabel(backend: Backend) -> InputError:
    return refusal("Multi-label input", backend, "Evaluate one label at a time")
