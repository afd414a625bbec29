"""Turns a metric into a loss for each row, which is what a search can sum, and sums it over any subset of the rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np

from fourfold import progress
from fourfold.arrays import Array, of_group
from fourfold.errors import InputError, option
from fourfold.inputs.binning import bin_codes
from fourfold.inputs.column import Column
from fourfold.inputs.features import as_feature
from fourfold.inputs.sampling import Sampling
from fourfold.kernels.threads import run_chunks
from fourfold.measure.distributed.backend import Dataset, Result
from fourfold.measure.memory.answers import Answers
from fourfold.measure.memory.binary import BinaryAnswers
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.search.rows import FeatureBins, OnePart, Part, Rule, SearchRows, Subset
from fourfold.metrics.calibration import oe_ratio
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.means import MeanMetric
from fourfold.metrics.metric import HIGHER, LOWER, NEITHER, Metric
from fourfold.metrics.probabilities import MeanLoss
from fourfold.summaries.classes.answers import LabelPairs
from fourfold.uncertainty.scan import LossSums, Sides, p_of_drawing
from fourfold.uncertainty.spread import gram

SEARCHING = "Searching"
STEP_ROWS, ROWS_IN_STRATUM = 1 << 15, 50
# Of scores: a byte for the bin, and a bit for the call
MOST_STRATA = 512


@dataclass(eq=False)
class LossRows:
    """One part of the rows."""

    bins: FeatureBins
    sampling: Sampling  # its heaviest weight is about 1
    counted: Array  # marks the rows that the metric reads
    classes: Array | None
    strata: Array | None  # rows of one stratum are expected to have one mean loss
    losses: Array  # once they are rounded, each one's index among the values
    values: Array = field(default_factory=lambda: np.zeros(0))
    _pools: dict[tuple[Rule, ...], tuple[Array, list[Array]]] = field(default_factory=dict, init=False)

    def _pool(self, aside: tuple[Rule, ...]) -> tuple[Array, list[Array]]:
        """The counted rows that are not set aside, and their sums. Those of all and the latest are remembered."""
        if aside not in self._pools:
            marked = self.counted & Subset((), aside).marks(self.bins, len(self.losses))
            before, sums = self._pools.get(aside[:-1], (None, []))
            sums = self._sums(marked) if before is None else _without(sums, self._sums(before & ~marked))
            self._pools = {key: own for key, own in self._pools.items() if not (key and aside)}
            self._pools[aside] = marked, sums
        return self._pools[aside]

    def marks(self, subset: Subset) -> Array:
        """Its counted rows."""
        return subset._replace(aside=()).marks(self.bins, len(self.losses)) & self._pool(subset.aside)[0]

    def _amounts(self, rows: Array | slice) -> tuple[Array | None, Array | None]:
        """The rows' masses and squared weights, or None where all are 1."""
        weights, counts = of_group(self.sampling[1:3], rows)
        masses = Sampling(0, weights, counts).masses
        return masses, masses if weights is None or masses is None else masses * weights

    def _sums(self, marked: Array) -> list[Array]:
        """The masses and squared weights by distinct loss, and the masses and losses by cluster."""
        codes, (masses, squares) = self.losses[marked], self._amounts(marked)
        by_value, by_cluster = np.bincount(codes, masses, len(self.values)), list[Any]([[0], [0]])
        if self.sampling.clusters is not None and self.sampling.cluster_names is not None:
            clusters, count = self.sampling.clusters[marked], len(self.sampling.cluster_names)
            losses = self.values[codes] if masses is None else self.values[codes] * masses
            by_cluster = [np.bincount(clusters, each, count) for each in (masses, losses)]
        squared = by_value if squares is masses else np.bincount(codes, squares, len(self.values))
        return [np.array([by_value, squared], float), np.array(by_cluster, float)]

    def sides(self, subset: Subset) -> tuple[Array, Array, Array]:
        whole = self._pool(subset.aside)[1]
        inside = self._sums(self.marks(subset)) if subset.rule else whole
        outside = _without(whole, inside)
        return inside[0], outside[0], gram(np.vstack([inside[1], outside[1]]))

    def steps(self, marked: Array) -> Iterator[tuple[Array | slice, Array]]:
        """A few rows at a time, which stay in cache: each one's mass, its loss and, if weighted, its squared weight."""
        # Where few rows are marked, a step reaches further, so that its fixed costs stay small.
        reach = STEP_ROWS * min(len(marked) // max(int(np.count_nonzero(marked)), 1), 32)
        for start in range(0, len(marked), reach):
            progress.listener.get()(SEARCHING, None)
            part = slice(start, start + reach)
            rows = part if marked[part].all() else np.flatnonzero(marked[part]) + start
            own, (masses, squares) = self.values.take(self.losses[rows]), self._amounts(rows)
            amounts = [np.ones(len(own)), own] if masses is None else [masses, own * masses]
            amounts += [] if squares is None or squares is masses else [squares]
            yield rows, np.column_stack(amounts)

    def totals_by(self, codes: Any, size: int) -> Array:
        """The mass and the loss of the rows with each code."""
        totals = np.zeros((2, size))
        for rows, amounts in self.steps(np.ones(len(codes), bool)):
            totals += [np.bincount(codes[rows], amounts[:, kind], size) for kind in range(2)]
        return totals


def _without(whole: list[Array], part: list[Array]) -> list[Array]:
    """Rounding must not leave a trace of rows that are gone."""
    return [(a - b) * (abs(a - b) > 1e-12 * abs(a)) for a, b in zip(whole, part, strict=True)]


class Losses(NamedTuple):
    """Of all the rows."""

    parts: Dataset[LossRows]
    values: Array

    @classmethod
    def rounded(cls, parts: Dataset[LossRows]) -> Losses:
        """Losses whose distances from the mean agree to eight bits become one value, their own mean."""
        total, size = parts.total(SEARCHING, lambda part: (part.losses.sum(), len(part.losses)))

        def coded(part: LossRows) -> tuple[LossRows, Array]:
            if part.losses.dtype.kind in "iub":
                return part, part.losses.astype(np.int8, copy=False).view(np.uint8) ^ 128
            distances = (part.losses - total / size).astype(np.float32)
            return part, (distances.view(np.uint32) >> 16).astype(np.uint16)

        def totals(part: LossRows, codes: Array) -> Array:
            return np.array([np.bincount(codes, each, 256**codes.itemsize) for each in (None, part.losses)])

        with_codes = parts.map(coded)
        counts, sums = with_codes.total(SEARCHING, lambda own: totals(*own))
        places, values = np.cumsum(used := counts > 0) - 1, sums[used] / counts[used]
        places = places.astype(np.min_scalar_type(len(values)))
        parts = with_codes.map(lambda own: replace(own[0], losses=places.take(own[1]), values=values))
        return cls(parts, values)

    def total(self, read: Callable[[LossRows], Result]) -> Result:
        return self.parts.total(SEARCHING, read)

    def sides(self, subset: Subset) -> Sides:
        inside, outside, products = self.total(lambda part: part.sides(subset))
        return Sides(LossSums(self.values, *inside), LossSums(self.values, *outside), products)

    def covers(self, subset: Subset, rule: Rule) -> bool:
        """Whether a subset holds most of the rows that meet a rule."""

        def lead(part: LossRows) -> int:
            own, other = (each.marks(part.bins, len(part.losses)) for each in (subset, Subset(rule)))
            return int(2 * np.count_nonzero(own & other) - np.count_nonzero(other))

        return self.total(lead) > 0

    def by_class(self, subset: Subset, size: int) -> Array:
        """The masses and the losses of all the rows: by class in the rest, and in a subset."""

        def read(part: LossRows) -> Array:
            sides = np.int32(size) * subset.marks(part.bins, len(part.losses))
            return part.totals_by(sides + np.asarray(part.classes), 2 * size)

        return self.total(read).reshape(2, 2, size)

    def p_of_random_rows(self, subset: Subset, mean: float) -> float:
        """The chance that as many weighted rows, drawn from those that are not set aside, reach a slice's mean.

        Weights may go with the loss, as when negatives were thinned out. A slice that by chance holds no heavy row
        then looks bad, and its own weights give no warning.
        """

        def distances(part: LossRows) -> LossRows:
            """As losses, with the slice's rows as the counted ones."""
            pool = part.marks(Subset((), subset.aside))
            weights, counts = of_group(part.sampling[1:3], pool)
            own = (part.values - mean)[part.losses[pool]] * np.asarray(weights)
            return LossRows((), Sampling(len(own), None, counts), part.marks(subset)[pool], None, None, own)

        def cases(part: LossRows) -> Array:
            counts, size = part.sampling.counts, len(part.values)
            own = part.counted if counts is None else part.counted * counts
            return np.array([np.bincount(part.losses, each, size) for each in (counts, own)])

        # A row elsewhere that outweighs the whole slice is no reason to doubt the slice.
        parts = self.parts.map(distances)
        most = parts.total(SEARCHING, lambda part: float(part.losses[part.counted].max(initial=0)), max)
        parts = parts.map(lambda part: replace(part, losses=np.minimum(part.losses, most)))
        drawn = Losses.rounded(parts)
        pool, inside = drawn.total(cases)
        return p_of_drawing(inside.sum(), pool, drawn.values)


def _stored(rows: SearchRows, parts: Dataset[LossRows]) -> Losses:
    losses = Losses.rounded(parts)
    return losses._replace(parts=rows.stored(losses.parts))


class Objective(NamedTuple):
    metric: Metric
    losses: Losses  # with two models, the challenger's minus the baseline's
    # Whether a slice's metric follows from its mean loss. If not, the losses are influence values, and only a guide.
    is_mean: bool
    reads_all: bool  # the metric reads every row
    counts_errors: bool  # a row's loss is a number of them
    # Each row's loss, less the mean loss of the rows that have such scores or, with no scores, its class
    surprises: Losses | None
    by_scores: bool


def _sureness(model: Answers) -> Array | None:
    """For each row, one number that says how sure the model is."""
    if isinstance(model, ClassAnswers):
        return model.confidence if model.matrix is None else model.matrix.scores.max(axis=1)
    return model.scores if isinstance(model, BinaryAnswers) else None


def _strata_of_scores(rows: SearchRows, scores: Array) -> Callable[[Part], Array]:
    """From the sample's `_sureness`."""
    bins = as_feature("scores", Column("scores", scores))
    merged = min(math.ceil(ROWS_IN_STRATUM * bins.size / len(scores)), 255)
    # In memory the sample is the one part.
    known, edges = bins.codes if isinstance(rows.parts, OnePart) else None, cast(list[float], bins.values[1:])

    def strata(part: Part) -> Array:
        codes = bin_codes(np.asarray(_sureness(part.models[0])), edges) if known is None else known
        codes = (codes // merged).astype(np.uint16)
        return 2 * codes + part.models[0].predicted if isinstance(part.models[0], BinaryAnswers) else codes

    return strata


def _surprises(rows: SearchRows, losses: Losses) -> Losses:
    size = max(MOST_STRATA, len(rows.models[0].plan.classes))
    masses, totals = losses.total(lambda part: part.totals_by(part.strata, size))
    means = (totals / np.where(masses > 0, masses, 1)).astype(np.float32)

    def left(part: LossRows) -> LossRows:
        own = part.values.astype(np.float32)[part.losses]
        own -= means[part.strata]
        return replace(part, losses=own, classes=None, strata=None)

    return _stored(rows, losses.parts.map(left))


def objectives_of(rows: SearchRows, name: str | None, has_decisions: bool) -> list[Objective]:
    """With no metric named: errors if the user gave labels or a threshold, or else the best that the scores allow."""
    models = rows.models
    if name is not None:
        metric = models[0].plan.selection.metrics[name]
        is_sided = metric.name == oe_ratio.name and len(models) == 1
        sides = [metric.variant(better=each) for each in (LOWER, HIGHER)] if is_sided else [metric]
        if found := [*filter(None, (_objective(rows, side) for side in sides))]:
            return found
        why = f"infinite: {metric.infinite_when}" if metric.infinite_when else "undefined"
        raise InputError(f"On all the rows, {metric.name} is {why}. Search by another {option('metric')}.")
    of_labels = ["hamming_loss" if models[0].plan.kind == "multilabel" else "error_rate"]
    of_scores = ["log_loss", "brier"]
    for each in [*(of_labels + of_scores if has_decisions else of_scores + of_labels), "roc_auc"]:
        is_shared = all(each in model.plan.selection.metrics for model in models)
        if is_shared and (objective := _objective(rows, models[0].plan.selection.metrics[each])):
            return [objective]
    raise InputError(
        "There is no metric to search by. The rows need both classes, and two models need both scores or both "
        f"labels. Or give the scores a {option('threshold')}."
    )


def _objective(rows: SearchRows, metric: Metric) -> Objective | None:
    """None if the metric has no finite value."""
    if metric.better == NEITHER:
        raise InputError(
            f"Neither a higher nor a lower {metric.name} is worse, so {option('metric')} needs another. "
            f"To see it in each slice, evaluate with {option('by_each')}."
        )
    heaviest = None if (weights := rows.inputs.sampling.weights) is None else weights.max()

    def with_means(part: Part) -> tuple[Part, list[tuple[Array, Array]]]:
        means = [found for model in part.models if (found := _row_losses(model, metric)) is not None]
        # Each model's precision, for one, is a mean over rows of its own.
        is_shared = len(means) == len(part.models) and np.array_equal(means[0][1], means[-1][1])
        return part, means if is_shared else []

    def influences(model: Answers) -> Array:
        found = model.only([metric.name]).measured(model.units())
        with np.errstate(all="ignore"):
            return -metric.better * (found.of_rows(metric.name) + found.statistics.metrics[metric.name].value)

    def losses_of(part: Part, means: list[tuple[Array, Array]]) -> LossRows:
        *before, own = [each for each, _ in means] if is_mean else map(influences, part.models)
        sampling, counted = part.models[0].sampling, means[0][1] if is_mean else np.ones(len(own), bool)
        sampling = sampling if heaviest is None else sampling._replace(weights=sampling.weights / heaviest)
        with np.errstate(invalid="ignore"):
            own = own - before[0] if before else own
        classes = part.classes
        return LossRows(part.bins, sampling, counted, classes, strata(part) if strata else classes, own)

    def survey(part: LossRows) -> Array:
        finite, size = np.isfinite(total := part.losses.sum()), len(part.losses)
        kinds = np.count_nonzero(part.counted), part.losses.dtype.kind == "f"
        return np.array([total if finite else 0, size * finite, size, *kinds])

    found = rows.parts.map(with_means)
    is_mean = not found.total(SEARCHING, lambda own: int(not own[1]))
    has_reasons = len(rows.models) == 1 and metric.name != oe_ratio.name and rows.sample.classes is not None
    scores = _sureness(rows.sample.models[0]) if is_mean and has_reasons else None
    strata = None if scores is None else _strata_of_scores(rows, scores)
    parts = found.map(lambda own: losses_of(*own))
    total, finite, size, counted, fractions = parts.total(SEARCHING, survey).tolist()
    if not counted or finite < (size if is_mean else 1):
        return None
    if finite < size:  # A part may lack a class. Its rows then guide nowhere.
        mean = total / finite
        parts = parts.map(lambda p: replace(p, losses=np.where(np.isfinite(p.losses), p.losses, mean)))
    losses = _stored(rows, parts)
    del found, parts  # in memory they hold every loss as it was
    surprises = _surprises(rows, losses) if has_reasons and counted == size else None
    by_scores = bool(surprises and strata)
    return Objective(metric, losses, is_mean, counted == size, not fractions, surprises, by_scores)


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
