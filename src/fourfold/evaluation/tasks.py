"""Tells from the input which shape of problem it is."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.evaluation.binary_setup import binary_tasks
from fourfold.evaluation.class_setup import class_tasks, has_many_classes
from fourfold.evaluation.queries import query_tasks
from fourfold.evaluation.task import Task
from fourfold.measure.columns import Inputs
from fourfold.options import Options


def make_tasks(inputs: Inputs, options: Options) -> Sequence[tuple[Task, list[str]]]:
    """A task for each model, with the notes that hold for all its rows."""
    if inputs.query is not None:
        return query_tasks(inputs, options)
    if has_many_classes(inputs, options):
        return class_tasks(inputs, options)
    return binary_tasks(inputs, options)
