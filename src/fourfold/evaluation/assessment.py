"""Gives tasks their estimates, by formula or by the bootstrap."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fourfold.analysis.estimates import Estimate
from fourfold.arrays import Array
from fourfold.errors import InputError, joined, on_command_line
from fourfold.evaluation.binary_notes import FEW_UNITS
from fourfold.evaluation.task import Task
from fourfold.measure.selection import OwnMetric
from fourfold.options import Options
from fourfold.uncertainty.bootstrap import Resampler, has_width, percentiles


class Assessment(NamedTuple):
    task: Task
    estimates: dict[str, Estimate]
    replicates: dict[str, Array]  # for the metrics that were bootstrapped
    notes: list[str]


def assess(tasks: Sequence[Task], options: Options) -> list[Assessment]:
    """For one task, or for the slices of one."""
    resampling = options.interval == "bootstrap"
    by_formula = type(tasks[0]).estimates(tasks, options.level, "auto" if resampling else options.interval)
    return [_completed(task, estimates, options) for task, estimates in zip(tasks, by_formula, strict=True)]


def _completed(task: Task, estimates: dict[str, Estimate], options: Options) -> Assessment:
    own = {name: Estimate(task.own_value(m)) for name, m in task.metrics.items() if isinstance(m, OwnMetric)}
    estimates = {name: own.get(name) or estimates[name] for name in task.metrics}
    names = [] if options.interval is None else list(estimates if options.interval == "bootstrap" else own)
    replicates, notes = {}, []
    if names:
        if task.sampling is None:
            raise InputError(
                "The bootstrap draws rows, and this input holds none. Pass the rows, or use the default intervals."
                + " For a function of your own, pass interval=None." * (not on_command_line.get())
            )
        replicates = task.replicates(names, Resampler(task.sampling, options.replicates, options.seed))
        estimates |= {name: _bootstrapped(estimates[name], replicates[name], options.level) for name in names}
        notes = _replicate_notes(estimates, replicates)
    if options.interval in ("delong", "bootstrap"):
        notes += _narrow_notes(task, estimates)
    return Assessment(task, estimates, replicates, task.notes(estimates) + notes)


def _narrow_notes(task: Task, estimates: dict[str, Estimate]) -> list[str]:
    names = [name for name, estimate in estimates.items() if estimate.method in ("delong", "bootstrap")]
    if not any(task.units(name) < FEW_UNITS - 0.5 for name in names if name in task.selection.main):
        return []
    return [
        f"On so small a sample, {estimates[names[0]].method} intervals are often too narrow. "
        "The default intervals are safer."
    ]


def _bootstrapped(estimate: Estimate, replicates: Array, level: float) -> Estimate:
    low, high = percentiles(replicates, level)
    # Every replicate of a perfect sample is perfect, so there the interval by formula stays.
    if math.isnan(estimate.value) or not has_width(low, high):
        return estimate
    return replace(estimate, low=min(low, estimate.value), high=max(high, estimate.value), method="bootstrap")


def _replicate_notes(estimates: dict[str, Estimate], replicates: dict[str, Array]) -> list[str]:
    defined = [name for name in replicates if not math.isnan(estimates[name].value)]
    flat = [name for name in defined if estimates[name].method != "bootstrap"]
    gaps = {name: share for name in defined if (share := np.isnan(replicates[name]).mean()) > 0.01}
    notes = []
    if flat:
        notes.append(
            f"The bootstrap replicates of {joined(flat)} do not vary, so the default interval is given if there is one."
        )
    if gaps:
        notes.append(
            f"Up to {max(gaps.values()):.0%} of the bootstrap replicates leave {joined(list(gaps))} undefined, and "
            "are left out."
        )
    return notes
