"""Which trained model scored each row: that of a run, of a fold, or of a fold in a run."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.groups import group_numbers, group_rows
from fourfold.inputs.labels import in_order
from fourfold.inputs.sampling import Sampling
from fourfold.reading.inputs import Inputs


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
            inputs.sampling = inputs.sampling.stratified(
                given.strata.codes[given.clusters], given.strata.names
            )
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
