"""Checks and measures rows that are not loaded."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from fourfold.errors import InputError, option, shown
from fourfold.evaluation.scaled.binary import binary_tasks
from fourfold.evaluation.scaled.classes import class_tasks
from fourfold.evaluation.scaled.queries import query_tasks
from fourfold.evaluation.scaled.summed import Made
from fourfold.evaluation.slices import slice_rows, too_many_slices
from fourfold.evaluation.tasks import make_tasks
from fourfold.inputs.numbers import as_numbers
from fourfold.inputs.rows import no_rows_error
from fourfold.measure.backends import refusal, roles_of
from fourfold.measure.columns import Inputs, Model, load
from fourfold.measure.distributed.backend import Backend
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.rows import Coder
from fourfold.measure.distributed.survey import MOST_REPRESENTATIVES, RepresentativeRows, survey
from fourfold.measure.selection import OwnMetric
from fourfold.metrics.class_scores import roc_auc_ovo
from fourfold.options import Options

_BY_KIND: dict[str, Callable[..., Made]] = {
    "binary": binary_tasks,
    "multiclass": class_tasks,
    "query": query_tasks,
}


class Measured(NamedTuple):
    inputs: Inputs  # of the witnesses; its notes and record hold for all the rows
    slice_keys: list[tuple[Any, ...]]
    models: Made


def measure(backend: Backend, y_true: Any, models: list[Model], options: Options) -> Measured:
    roles = roles_of(backend.table, y_true, models, options)
    if options.interval == "bootstrap":
        raise refusal(option("interval", "bootstrap"), backend, "Use the default intervals")
    if any(len(labels) > 1 for labels in (roles.truth, *roles.predicted)):
        raise _multilabel(backend)
    batches = backend.batches(roles.requests)
    found = survey(batches, roles, backend.group_rows)
    if found is None:
        raise no_rows_error(f"column {shown(roles.requests[0].column)}")
    inputs = load(y_true, models, replace(options, data=RepresentativeRows(backend, roles, found)))
    if "slices" in found.crowded:
        raise too_many_slices(f"over {MOST_REPRESENTATIVES:,}", list(inputs.by))
    slicing = slice_rows(inputs.by) if inputs.by else None
    witnessed = make_tasks(inputs, options)
    first, metrics = witnessed[0][0], [metric for task, _ in witnessed for metric in task.metrics.values()]
    if found.crowded:
        raise refusal(
            f"A column with more than {MOST_REPRESENTATIVES:,} distinct labels", backend, "Group them"
        )
    if any(isinstance(metric, OwnMetric) for metric in metrics):
        raise refusal(f"A function of your own in {option('metrics')}", backend)
    if first.kind == "multilabel":
        raise _multilabel(backend)
    if roc_auc_ovo in metrics:
        raise refusal(roc_auc_ovo.name, backend, f"Name the others in {option('metrics')}")
    dtypes = [None if model.scores is None else as_numbers(model.scores).dtype for model in inputs.models]
    job = Job(backend, batches, found, Coder(roles, found, slicing.rows if slicing else [], dtypes))
    made = _BY_KIND[first.kind](job, witnessed, inputs, options)
    return Measured(inputs, slicing.keys if slicing else [], made)


def _multilabel(backend: Backend) -> InputError:
    return refusal("Multi-label input", backend, "Evaluate one label at a time")
