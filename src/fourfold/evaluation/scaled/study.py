"""Checks and measures rows that are not loaded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fourfold.errors import option, shown
from fourfold.evaluation.binary import BinaryTask
from fourfold.evaluation.columns import Inputs, Model, load
from fourfold.evaluation.options import Options
from fourfold.evaluation.scaled.binary import binary_tasks
from fourfold.evaluation.scaled.choosing import refusal, roles_of
from fourfold.evaluation.selection import OwnMetric
from fourfold.evaluation.slices import slice_rows, too_many_slices
from fourfold.evaluation.task import Task
from fourfold.evaluation.tasks import make_tasks
from fourfold.inputs.numbers import as_numbers
from fourfold.inputs.rows import no_rows_error
from fourfold.scale.backend import Backend
from fourfold.scale.job import Job
from fourfold.scale.rows import Coder
from fourfold.scale.survey import MOST_WITNESSES, Miniature, survey


class Measured(NamedTuple):
    inputs: Inputs  # of the witnesses; its notes and record hold for all the rows
    slice_keys: list[tuple[Any, ...]]
    # For each model: its task on the whole, then on each slice; and its notes
    models: list[tuple[Sequence[Task], list[str]]]


def measure(backend: Backend, y_true: Any, models: list[Model], options: Options) -> Measured:
    roles = roles_of(backend.table, y_true, models, options)
    if options.interval == "bootstrap":
        raise refusal(option("interval", "bootstrap"), backend, "Use the default intervals")
    if any(len(labels) > 1 for labels in (roles.truth, *roles.predicted)):
        raise refusal("Multi-label input", backend, "Evaluate one label at a time")
    batches = backend.batches(roles.requests)
    found = survey(batches, roles, backend.group_rows)
    if found is None:
        raise no_rows_error(f"column {shown(roles.requests[0].column)}")
    inputs = load(y_true, models, replace(options, data=Miniature(backend, roles, found)))
    if "slices" in found.crowded:
        raise too_many_slices(f"over {MOST_WITNESSES:,}", list(inputs.by))
    slicing = slice_rows(inputs.by) if inputs.by else None
    witnessed, notes = zip(*make_tasks(inputs, options), strict=True)
    if found.crowded:
        raise refusal(f"A column with more than {MOST_WITNESSES:,} distinct labels", backend, "Group them")
    if any(isinstance(metric, OwnMetric) for metric in witnessed[0].metrics.values()):
        raise refusal(f"A function of your own in {option('metrics')}", backend)
    dtypes = [None if model.scores is None else as_numbers(model.scores).dtype for model in inputs.models]
    job = Job(backend, batches, found, Coder(roles, found, slicing.rows if slicing else [], dtypes))
    tasks: Sequence[Sequence[Task]]
    if isinstance(witnessed[0], BinaryTask):
        tasks = binary_tasks(job, witnessed, inputs, options)
    else:
        raise refusal("Multi-label input", backend, "Evaluate one label at a time")
    return Measured(inputs, slicing.keys if slicing else [], list(zip(tasks, notes, strict=True)))
