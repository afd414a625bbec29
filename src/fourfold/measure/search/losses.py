"""Turns a metric into a loss for each row, which is what a search can sum."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, option
from fourfold.inputs.column import Column
from fourfold.inputs.features import as_feature
from fourfold.kernels.threads import run_chunks
from fourfold.measure.memory.answers import Answers
from fourfold.measure.memory.binary import BinaryAnswers
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.plans import Selection
from fourfold.measure.search.histograms import steps
from fourfold.metrics.calibration import oe_ratio
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.means import MeanMetric
from fourfold.metrics.metric import HIGHER, LOWER, NEITHER, Metric
from fourfold.metrics.probabilities import MeanLoss, brier
from fourfold.summaries.classes.answers import LabelPairs
from fourfold.uncertainty.scan import LossSums, RowLosses

ROWS_IN_STRATUM = 50


class Objective(NamedTuple):
    metric: Metric
    losses: RowLosses  # with two models, the challenger's minus the baseline's
    counted: Array  # marks the rows that the metric reads
    # Whether a slice's metric follows from its mean loss. If not, the losses are influence values, and only a guide.
    is_mean: bool


class Surprises(NamedTuple):
    """Each row's loss, less the mean loss of the rows that have such scores or, with no scores, its class."""

    losses: RowLosses
    whole: LossSums
    by_scores: bool


def surprises_of(model: Answers, objective: Objective) -> Surprises | None:
    if (strata := true_classes(model)) is None or not objective.counted.all():
        return None
    scores = None  # for each row, one number that says how sure the model is
    if objective.is_mean and isinstance(model, BinaryAnswers):
        scores = model.scores
    elif objective.is_mean and isinstance(model, ClassAnswers):
        scores = model.confidence if model.matrix is None else model.matrix.scores.max(axis=1)
    if scores is not None:
        bins = as_feature("scores", Column("scores", scores))
        merged = min(math.ceil(ROWS_IN_STRATUM * bins.size / len(scores)), 255)
        strata = (bins.codes // merged).astype(np.uint16)
        if isinstance(model, BinaryAnswers):
            strata = 2 * strata + model.predicted
    losses, means = objective.losses, _means_by(strata, objective.losses, objective.counted)[1]
    left = losses.values.astype(np.float32)[losses.codes]
    left -= means.astype(np.float32)[strata]
    found = RowLosses.of(left, losses.sampling)
    return Surprises(found, found.sums(objective.counted), scores is not None)


def excess_within_classes(losses: RowLosses, classes: Array, marked: Array) -> float:
    """How far the marked rows' mean loss is above that of the other rows of the same classes."""
    (masses, own), (others, rest) = (_means_by(classes, losses, each) for each in (marked, ~marked))
    return float(masses @ np.where(others > 0, own - rest, 0) / masses.sum())


def _means_by(codes: Array, losses: RowLosses, marked: Array) -> tuple[Array, Array]:
    """The mass and the mean loss of the marked rows with each code."""
    size = int(codes.max()) + 1
    masses, totals = np.zeros((2, size))
    for rows, amounts in steps(losses, marked):
        masses += np.bincount(codes[rows], amounts[:, 0], size)
        totals += np.bincount(codes[rows], amounts[:, 1], size)
    return masses, totals / np.where(masses > 0, masses, 1)


def only(model: Answers, names: Sequence[str]) -> Answers:
    """The same answers, to be measured on those of some metrics that they have."""
    known = model.plan.selection.metrics
    metrics = {name: known[name] for name in names if name in known}
    return replace(model, plan=model.plan._replace(selection=Selection(metrics, [*metrics], True, [])))


def with_calibration(model: Answers) -> Answers:
    """With `oe_ratio` among the metrics, if the scores allow it: it says which way they are off in a slice."""
    selection = model.plan.selection
    if not isinstance(model, BinaryAnswers) or brier.name not in selection.metrics:
        return model
    selection = selection._replace(metrics=selection.metrics | {oe_ratio.name: oe_ratio})
    return replace(model, plan=model.plan._replace(selection=selection))


def true_classes(model: Answers) -> Array | None:
    """Each row's, unless it may have several."""
    if isinstance(model, BinaryAnswers):
        return model.truth
    if isinstance(model, ClassAnswers) and isinstance(model.labels, LabelPairs):
        return model.labels.true
    return None


def objectives_of(models: Sequence[Answers], name: str | None, has_decisions: bool) -> list[Objective]:
    """With no metric named: errors if the user gave labels or a threshold, or else the best that the scores allow."""
    if name is not None:
        metric = models[0].plan.selection.metrics[name]
        is_sided = metric.name == oe_ratio.name and len(models) == 1
        sides = [metric.variant(better=each) for each in (LOWER, HIGHER)] if is_sided else [metric]
        if found := [*filter(None, (_objective(models, side) for side in sides))]:
            return found
        why = f"infinite: {metric.infinite_when}" if metric.infinite_when else "undefined"
        raise InputError(f"On all the rows, {metric.name} is {why}. Search by another {option('metric')}.")
    of_labels = ["hamming_loss" if models[0].plan.kind == "multilabel" else "error_rate"]
    of_scores = ["log_loss", "brier"]
    for each in [*(of_labels + of_scores if has_decisions else of_scores + of_labels), "roc_auc"]:
        is_shared = all(each in model.plan.selection.metrics for model in models)
        if is_shared and (objective := _objective(models, models[0].plan.selection.metrics[each])):
            return [objective]
    raise InputError(
        "There is no metric to search by. The rows need both classes, and two models need both scores or both "
        f"labels. Or give the scores a {option('threshold')}."
    )


def _objective(models: Sequence[Answers], metric: Metric) -> Objective | None:
    """None if the metric has no finite value."""
    if metric.better == NEITHER:
        raise InputError(
            f"Neither a higher nor a lower {metric.name} is worse, so {option('metric')} needs another. "
            f"To see it in each slice, evaluate with {option('by_each')}."
        )
    means = [found for model in models if (found := _row_losses(model, metric)) is not None]
    # Each model's precision, for one, is a mean over rows of its own.
    is_mean = len(means) == len(models) and np.array_equal(means[0][1], means[-1][1])
    losses = [each for each, _ in means] if is_mean else [_influences(model, metric) for model in models]
    counted = means[0][1] if is_mean else np.ones(len(losses[0]), bool)
    if not counted.any() or not all(np.isfinite(each.sum()) for each in losses):
        return None
    sampling = models[0].sampling
    if sampling.weights is not None:
        sampling = sampling._replace(weights=sampling.weights / sampling.weights.max())
    return Objective(
        metric, RowLosses.of(losses[1] - losses[0] if losses[1:] else losses[0], sampling), counted, is_mean
    )


def _row_losses(model: Answers, metric: Metric) -> tuple[Array, Array] | None:
    """If the metric is a mean over rows: each row's loss, and which rows it is a mean of."""
    every = np.ones(model.sampling.rows, bool)
    if isinstance(model, BinaryAnswers) and isinstance(metric, CountMetric) and metric.among:
        by_cell, cells = metric(np.eye(4)), model.cells
        return (by_cell == (metric.better != HIGHER)).view(np.int8)[cells], ~np.isnan(by_cell)[cells]
    if isinstance(model, BinaryAnswers) and isinstance(metric, MeanLoss) and model.scores is not None:
        losses, truth, scores = np.empty(len(every)), model.truth, model.scores

        def fill(part: slice) -> None:
            with np.errstate(divide="ignore"):
                losses[part] = np.where(truth[part], *metric.losses_of(scores[part], model.plan.score_type))

        run_chunks(fill, len(every))
        return -losses if metric.better == HIGHER else losses, every
    if isinstance(metric, MeanMetric) and (terms := model.terms(metric)).denominators is None:
        return -metric.better * terms.amounts, every
    if not isinstance(model, ClassAnswers) or not isinstance(model.labels, LabelPairs):
        return None
    return (1 - model.labels.right.view(np.int8), every) if metric.test == "mcnemar" else None


def _influences(model: Answers, metric: Metric) -> Array:
    found = only(model, [metric.name]).measured(model.units())
    with np.errstate(all="ignore"):
        return -metric.better * (found.of_rows(metric.name) + found.statistics.metrics[metric.name].value)
