"""Reduces a score matrix to the few numbers that a report needs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.numbers import sortable
from fourfold.inputs.sampling import Sampling
from fourfold.metrics import classes as formulas
from fourfold.metrics import ranks
from fourfold.metrics.class_scores import RowMetric
from fourfold.metrics.classes import Fitted
from fourfold.metrics.counts import NEGATIVES
from fourfold.metrics.metric import Metric
from fourfold.metrics.spans import ScoreMetric, dot
from fourfold.summaries.binary.score_table import of_places
from fourfold.summaries.classes.score_matrix import ClassColumn, ScoreMatrix
from fourfold.uncertainty.classes import Measure, averaged_units
from fourfold.uncertainty.influence import Reading, Sizes, fit_all

UNDEFINED = Reading(np.nan, np.nan, np.nan, np.nan, Sizes(0.0, 0.0, 0.0))


class ScoreFindings(NamedTuple):
    """By the metrics' names."""

    supports: Array  # the mass of each class's true rows
    prevalences: Array
    measures: dict[str, Measure]
    per_class: dict[str, Reading]  # each a stack over the classes
    influences: dict[str, Array]  # of each row; only pairing two models needs them


def _read(
    metrics: Sequence[ScoreMetric], truth: Array, scores: Array, sampling: Sampling
) -> list[tuple[Reading, Array | None]]:
    """Each metric of binary rows, and each row's influence on it if it is finite."""
    table = of_places(truth, kernels.locate(sortable(scores)), scores.dtype, sampling, (None, None))
    spans, sizes = table.spans(), table.sizes()
    fits = fit_all(metrics, spans)
    return [
        (reading, table.row_influence(fit, sizes) if np.isfinite(fit.value) else None)
        for fit, reading in zip(fits, table.readings(fits, spans, sizes), strict=True)
    ]


def units_behind(metric: ScoreMetric, sizes: Sizes) -> Array:
    if NEGATIVES in metric.needs:
        return np.minimum(sizes.positives, sizes.negatives)
    return sizes.positives if metric.needs else sizes.rows


def _by_class(
    matrix: ScoreMatrix, metrics: Sequence[ScoreMetric], average: str, rows: float
) -> tuple[list[Reading], list[Fitted]]:
    """Each class against the rest, and the macro or weighted average of those."""
    prevalences = matrix.prevalences
    sizes = prevalences if average == "weighted" else np.ones(len(prevalences))
    readings = [[UNDEFINED] * len(sizes) for _ in metrics]

    def read(columns: list[ClassColumn]) -> Array:
        sums = np.zeros((len(metrics), matrix.sampling.rows))
        for place, truth, scores in columns:
            for number, (reading, influence) in enumerate(_read(metrics, truth, scores, matrix.sampling)):
                readings[number][place] = reading
                sums[number] += 0 if influence is None else sizes[place] * influence
        return sums

    sums = sum(matrix.by_columns(read, all(metric.needs for metric in metrics)))
    stacks, fitted = [Reading.stack(each) for each in readings], []
    for metric, stack, total in zip(metrics, stacks, np.asarray(sums), strict=True):
        weights, pull = formulas.class_weights(stack.value, prevalences, average)
        pulls = np.einsum("ij,j", matrix.truth, pull) if matrix.multilabel else pull[matrix.truth]
        influence = total / sizes[~np.isnan(stack.value)].sum() + pulls
        units = averaged_units(weights, units_behind(metric, stack.sizes), rows)
        fitted.append(Fitted(matrix.averaged(stack.value, average), influence, units / rows))
    return stacks, fitted


def _micro(matrix: ScoreMatrix, metrics: Sequence[ScoreMetric], rows: float) -> list[Fitted]:
    fitted = []
    for metric, (reading, influence) in zip(metrics, _read(metrics, *matrix.flattened()), strict=True):
        by_cell = np.full(matrix.scores.shape, np.nan) if influence is None else influence
        trials = min(float(units_behind(metric, reading.sizes)) / rows, 1)
        fitted.append(Fitted(reading.value, by_cell.reshape(matrix.scores.shape).mean(axis=1), trials))
    return fitted


def _one_vs_one(matrix: ScoreMatrix, rows: float) -> Fitted:
    _, ((value, influence, trials),) = _by_class(matrix.balanced(), [ranks.roc_auc], "macro", rows)
    # More mass in one row is taken from the rest of its class, since each class's total is held.
    prevalences, truth = matrix.prevalences, matrix.truth
    means = np.bincount(truth, matrix.sampling.shares() * influence, len(prevalences)) / prevalences
    return Fitted(
        value, (influence - means[truth]) / prevalences[truth] / np.count_nonzero(prevalences), trials
    )


def no_skill_of(matrix: ScoreMatrix, metric: Metric, values: Array | None, average: str) -> float:
    if isinstance(metric, RowMetric):
        return metric.no_skill(matrix.prevalences)
    if not isinstance(metric, ScoreMetric) or metric is ranks.roc_auc or values is None:
        return 0.5
    if average in ("micro", "samples"):
        return metric.no_skill(float(matrix.prevalences.mean())) if average == "micro" else np.nan
    weights, _ = formulas.class_weights(values, matrix.supports, average)
    return float(dot(weights, np.array([metric.no_skill(share) for share in matrix.prevalences.tolist()])))


def score_findings(matrix: ScoreMatrix, metrics: Sequence[Metric], average: str) -> ScoreFindings:
    sampling = matrix.sampling
    rows = sampling.effective_size(np.ones(sampling.rows))
    binary = [metric for metric in metrics if isinstance(metric, ScoreMetric)]
    per_class: dict[str, Reading] = {}
    fits: dict[str, Fitted] = {}
    with np.errstate(all="ignore"):
        if binary:
            stacks, fitted = _by_class(matrix, binary, average, rows)
            fitted = _micro(matrix, binary, rows) if average == "micro" else fitted
            for each, stack, fit in zip(binary, stacks, fitted, strict=True):
                per_class[each.name], fits[each.name] = stack, fit
        for metric in metrics:
            if isinstance(metric, RowMetric) or (isinstance(metric, ScoreMetric) and average == "samples"):
                fits[metric.name] = formulas.mean(matrix.row_values(metric), matrix.masses)
            elif metric.name not in fits:
                fits[metric.name] = _one_vs_one(matrix, rows)
        measures = {}
        for metric in metrics:
            value, influence, trials = fits[metric.name]
            values = per_class[metric.name].value if metric.name in per_class else None
            no_skill = no_skill_of(matrix, metric, values, average)
            measures[metric.name] = Measure(value, sampling.variance(influence), trials * rows, no_skill)
    influences = {name: fit.influence for name, fit in fits.items()}
    return ScoreFindings(matrix.supports, matrix.prevalences, measures, per_class, influences)
