"""Cuts rows into slices, and finds the slices that stand out by more than chance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.analysis.estimates import Estimate
from fourfold.arrays import Array
from fourfold.errors import InputError, joined, option
from fourfold.evaluation.assessment import Assessment
from fourfold.evaluation.task import Task
from fourfold.inputs.column import Column
from fourfold.inputs.keys import group_numbers, group_rows
from fourfold.inputs.labels import in_order
from fourfold.measure.selection import OwnMetric
from fourfold.metrics.metric import HIGHER, NEITHER, Metric
from fourfold.options import Options
from fourfold.uncertainty.proportions import clopper_pearson, z_score

MOST_SLICES = 10_000
# The tests reach far into the tails, where an approximation from fewer units than this cannot be trusted.
FEWEST_TESTED = 10
# These come out too high on few rows, so the errors of many small slices do not cancel.
FLATTERING = ("average_precision", "ks")


class Slicing(NamedTuple):
    keys: list[tuple[Any, ...]]  # each slice's value in each column; None where it is missing
    rows: list[Array]

    def cut(self, task: Task) -> list[Task]:
        return kernels.run(lambda number: task.take(self.rows[number]), len(self.rows))


def check_slice_count(count: int, columns: Sequence[str]) -> None:
    if count > MOST_SLICES:
        raise too_many_slices(f"{count:,}", columns)


def too_many_slices(count: str, columns: Sequence[str]) -> InputError:
    return InputError(
        f"Slicing by {joined(list(columns))} gives {count} slices, and the limit is {MOST_SLICES:,}. "
        f"Bin the values, or, for a column of IDs, use {option('cluster')} or {option('query')}."
    )


def _coded(column: Column) -> tuple[Array, list[Any]]:
    """Each row's index among the column's sorted values, of which None comes last."""
    gaps = column.missing()
    if gaps is not None:
        codes, present = np.zeros(len(gaps), np.int64), np.flatnonzero(~gaps)
        names: list[Any] = []
        if len(present):
            codes[present], names = _coded(column.take(present))
        codes[gaps] = len(names)
        return codes, [*names, None]
    codes, found = group_rows(column)
    check_slice_count(len(found), [column.name])
    if column.levels is None:
        return codes, found.tolist()
    places = {name: place for place, name in enumerate(in_order(found.tolist()))}
    return np.array([places[name] for name in found])[codes], list(places)


def slice_rows(by: dict[str, Column]) -> Slicing:
    """One slice for each combination of values that occurs."""
    first, *others = by.values()
    codes, names = _coded(first)
    keys: list[tuple[Any, ...]] = [(name,) for name in names]
    for column in others:
        more_codes, names = _coded(column)
        codes, pairs = group_numbers(codes * len(names) + more_codes)
        check_slice_count(len(pairs), list(by))
        keys = [(*keys[pair // len(names)], names[pair % len(names)]) for pair in pairs.tolist()]
    return Slicing(keys, kernels.rows_by_code(codes, len(keys)))


def tested_metrics(task: Task) -> list[str]:
    names = task.selection.main if task.selection.asked else task.watched()
    return [name for name in names if name in task.metrics and task.metrics[name].better != NEITHER]


def worse_than_rest(slices: Sequence[Assessment], options: Options) -> list[list[str]]:
    """For each slice, the metrics on which it is clearly worse than the other slices together.

    Bonferroni's correction over slices and metrics keeps the chance of any false flag below 1 - level.
    """
    flags: list[list[str]] = [[] for _ in slices]
    tasks = [each.task for each in slices]
    if options.interval is None or len(slices) < 2:
        return flags
    estimates = [each.estimates for each in slices]
    if options.interval != "auto":
        estimates = type(tasks[0]).estimates(tasks, options.level, "auto")
    names = [name for name in tested_metrics(tasks[0]) if not isinstance(tasks[0].metrics[name], OwnMetric)]
    testable = {
        name: np.array(
            [
                math.isfinite(e[name].value) and t.units(name) > FEWEST_TESTED - 0.5
                for t, e in zip(tasks, estimates, strict=True)
            ]
        )
        for name in names
    }
    tests = sum(int(marks.sum()) for marks in testable.values())
    for name in names if tests else []:
        masses = np.array([task.mass(name) for task in tasks])
        column = [each[name] for each in estimates]
        worse = _below_rest(
            tasks[0].metrics[name], column, masses, options.level, (1 - options.level) / tests
        )
        for number in np.flatnonzero(worse & testable[name]):
            flags[number].append(name)
    return flags


def _below_rest(
    metric: Metric, estimates: list[Estimate], masses: Array, level: float, chance: float
) -> Array:
    value, low, high = np.array([(each.value, each.low, each.high) for each in estimates]).T
    floor, ceiling = metric.bounds
    if metric.better != HIGHER:
        value, low, high, floor, ceiling = -value, -high, -low, -ceiling, -floor
    z, far_level = z_score(level), 1 - 2 * min(chance, 0.25)
    stretch = z_score(far_level) / z
    with np.errstate(all="ignore"):
        reach = (high - value) * stretch
        if math.isfinite(ceiling - floor):
            # Read the interval as Wilson's to get a number of trials, whose exact tail is safer than a normal one.
            share, top = (value - floor) / (ceiling - floor), (high - floor) / (ceiling - floor)
            trials = z**2 * top * (1 - top) / (top - share) ** 2
            reach = (clopper_pearson(share, trials, far_level)[1] - share) * (ceiling - floor)
        known = np.isfinite(value) & np.isfinite(low)
        weights = np.where(known, masses / masses.max(), 0)

        def of_the_rest(terms: Array) -> Array:
            terms = np.where(known, terms, 0)
            return terms.sum() - terms

        rest = of_the_rest(weights * value) / of_the_rest(weights)
        rest_reach = np.sqrt(of_the_rest((weights * (value - low) * stretch) ** 2)) / of_the_rest(weights)
        if metric.name in FLATTERING:
            rest_reach = np.maximum(rest_reach, of_the_rest(weights * (value - low)) / of_the_rest(weights))
        return rest - value > np.hypot(reach, rest_reach)


def slice_name(columns: Sequence[str], key: Sequence[Any]) -> str:
    return ", ".join(f"{c}={'(missing)' if v is None else v}" for c, v in zip(columns, key, strict=True))


def flag_note(
    opening: str, columns: list[str], keys: list[tuple[Any, ...]], flags: list[list[str]]
) -> list[str]:
    flagged = [
        f"{slice_name(columns, key)} ({joined(list(names))})"
        for key, names in zip(keys, flags, strict=True)
        if names
    ]
    more = f"; and {len(flagged) - 10:,} more" if len(flagged) > 10 else ""
    allowing = f"allowing for the number of slices ({len(flags):,})"
    return [f"{opening}, {allowing}: {'; '.join(flagged[:10])}{more}."] if flagged else []
