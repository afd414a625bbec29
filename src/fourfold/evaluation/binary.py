"""The binary task."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from fourfold import kernels
from fourfold.analysis.estimates import Estimate, estimates_of
from fourfold.arrays import Array
from fourfold.evaluation import binary_notes
from fourfold.evaluation.task import Summaries, Task
from fourfold.inputs.numbers import sortable
from fourfold.inputs.sampling import Sampling
from fourfold.measure.selection import Selection
from fourfold.metrics import counts
from fourfold.metrics.counts import CELLS, CountMetric, mask
from fourfold.metrics.ranks import SweptMetric, average_precision
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import Interval
from fourfold.results.confusion import Confusion
from fourfold.results.ranking import Ranking
from fourfold.results.summary import holding
from fourfold.results.threshold_choice import ThresholdChoice, tuning_table
from fourfold.summaries.binary.score_table import ScoreTable, of_places, tabulate
from fourfold.summaries.binary.tally import Tally, cell_codes, tally_flags
from fourfold.summaries.merging import Labels
from fourfold.uncertainty.bootstrap import Resampler
from fourfold.uncertainty.influence import Fit, Reading, Sizes, fit_all
from fourfold.uncertainty.paired import Pairing, paired_tables
from fourfold.uncertainty.ranked import has_heavy_negatives, precision_understatement
from fourfold.uncertainty.scores import score_limits
from fourfold.uncertainty.tables import TableIntervals, effective_size
from fourfold.wording.notes import tuned_here

# On smaller slices, threads spend longer waiting for the interpreter than working.
THREADED_SLICE_ROWS = 30_000


class Plan(NamedTuple):
    """What is decided once for all the rows, and holds in each slice."""

    selection: Selection
    labels: Labels
    has_predictions: bool  # predicted labels, or scores with a threshold
    threshold: float | None = None
    keeps_members: bool = False  # pairing and the bootstrap need each row's place in the ranking
    choice: ThresholdChoice | None = None  # where the threshold came from, if it was tuned


class BinaryRows(NamedTuple):
    truth: Array
    predicted: Array  # all zero where the plan has no predictions
    scores: Array | None
    sampling: Sampling


class BinaryTask(Task):
    kind = "binary"

    def __init__(
        self, plan: Plan, tally: Tally, table: ScoreTable | None, source: BinaryRows | None = None
    ) -> None:
        self.plan, self.tally, self.table, self.source = plan, tally, table, source
        self.selection, self.rows = plan.selection, tally.rows
        self.sampling = None if source is None else source.sampling
        self.places: kernels.Places | None = None
        self._fits: dict[str, Fit] | None = None
        self._readings: dict[str, Reading] | None = None

    @classmethod
    def of_rows(cls, plan: Plan, source: BinaryRows) -> Self:
        truth, predicted, scores, sampling = source
        task = cls(plan, tally_flags(truth, predicted, sampling, plan.labels), None, source)
        if scores is not None and plan.keeps_members:
            task.places = kernels.locate(sortable(scores))
            task.table = of_places(truth, task.places, scores.dtype, sampling, plan.labels)
        elif scores is not None:
            task.table = tabulate(truth, scores, sampling, plan.labels)
        return task

    @property
    def clustered(self) -> bool:
        return self.tally.cluster_names is not None

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes.of_table(self.tally.shares, self.tally.gram)

    def fits(self) -> dict[str, Fit]:
        if self._fits is None:
            self._fit(with_variances=False)
        return self._fits or {}

    def readings(self) -> dict[str, Reading]:
        if self._readings is None:
            self._fit(with_variances=True)
        return self._readings or {}

    def _fit(self, with_variances: bool) -> None:
        metrics = [metric for metric in self.metrics.values() if isinstance(metric, ScoreMetric)]
        if not metrics or self.table is None:
            return
        spans = self.table.spans()
        self._fits = fits = self._fits or {fit.metric.name: fit for fit in fit_all(metrics, spans)}
        if with_variances:
            found = self.table.readings(list(fits.values()), spans, self.sizes)
            self._readings = dict(zip(fits, found, strict=True))

    @classmethod
    def estimates(
        cls, tasks: Sequence[Self], level: float, interval: Interval | None
    ) -> list[dict[str, Estimate]]:
        cells = np.stack([task.tally.cells for task in tasks])
        if interval is not None:
            shares, grams = np.stack([t.tally.shares for t in tasks]), np.stack([t.tally.gram for t in tasks])
            tables = TableIntervals(shares, grams, level, exact=interval == "exact")
            if sum(task.rows for task in tasks) >= THREADED_SLICE_ROWS * len(tasks):
                readings = kernels.run(lambda number: tasks[number].readings(), len(tasks))
            else:
                readings = [task.readings() for task in tasks]
        columns = {}
        for name, metric in tasks[0].metrics.items():
            limits: Any = None
            if isinstance(metric, CountMetric):
                values, no_skill_values = metric(cells), metric.no_skill(cells)
                limits = interval and tables.of(metric)
            elif isinstance(metric, ScoreMetric):
                values = np.array([task.fits()[name].value for task in tasks])
                no_skill_values = np.array(
                    [metric.no_skill(share) for share in counts.prevalence(cells).tolist()]
                )
                if interval is not None:
                    stacked = Reading.stack([each[name] for each in readings])
                    limits = score_limits(metric, stacked, level, delong=interval == "delong")
            else:
                continue
            columns[name] = estimates_of(values, limits, no_skill_values)
        return [{name: column[number] for name, column in columns.items()} for number in range(len(tasks))]

    def notes(self, estimates: dict[str, Estimate]) -> list[str]:
        tuned = None if self.plan.choice is None else tuning_table(self.plan.choice)
        is_tuned = (
            tuned is not None
            and tuned.rows == self.tally.rows
            and np.allclose(tuned.shares, self.tally.shares, rtol=1e-9, atol=0)
        )
        return [str(tuned_here())] * is_tuned + binary_notes.notes(
            self.tally, self.sizes, self.plan.has_predictions, self.clustered, self.metrics, estimates
        )

    def margins(self) -> dict[str, float]:
        return counts.margins(self.tally.cells)

    def summaries(self) -> Summaries:
        return Summaries(
            holding(Confusion, self.tally) if self.plan.has_predictions else None,
            None if self.table is None else holding(Ranking, self.table.detached()),
        )

    def details(self) -> dict[str, Any]:
        tp, fp, fn, tn = cells = self.tally.cells.tolist()
        return {
            "positive": self.plan.labels[0],
            "negative": self.plan.labels[1],
            "positives": tp + fn,
            "negatives": fp + tn,
            "threshold": self.plan.threshold,
            "confusion": dict(zip(CELLS, cells, strict=True)) if self.plan.has_predictions else None,
        }

    def take(self, rows: Array) -> Self:
        truth, predicted, scores, sampling = self._source
        taken = BinaryRows(
            truth.take(rows),
            predicted.take(rows),
            None if scores is None else scores[rows],
            sampling.take(rows),
        )
        return self.of_rows(self.plan, taken)

    def resampled(self, sampling: Sampling) -> Self:
        tally = tally_flags(self._source.truth, self._source.predicted, sampling, self.plan.labels)
        return type(self)(self.plan, tally, None if self.table is None else self.table.resampled(sampling))

    def values(self, names: Sequence[str]) -> list[float]:
        chosen = [self.metrics[name] for name in names]
        of_scores = [metric for metric in chosen if isinstance(metric, ScoreMetric)]
        fits = iter(fit_all(of_scores, self.table.spans()) if of_scores and self.table else [])
        return [
            float(m(self.tally.cells)) if isinstance(m, CountMetric) else next(fits).value for m in chosen
        ]

    def replicates(self, names: Sequence[str], resampler: Resampler) -> dict[str, Array]:
        found: dict[str, Array] = {}
        chosen, (truth, predicted, _, _) = [self.metrics[name] for name in names], self._source
        if (
            (swept := [m for m in chosen if isinstance(m, SweptMetric)])
            and self.places
            and resampler.draws_units
        ):
            sums = resampler.sweeps(truth, self.places).T
            with np.errstate(all="ignore"):
                found |= {metric.name: np.clip(metric.of_sums(*sums), 0, 1) for metric in swept}
        if of_counts := [metric for metric in chosen if isinstance(metric, CountMetric)]:
            cells = resampler.totals(cell_codes(truth, predicted), 4)
            found |= {metric.name: metric(cells) for metric in of_counts}
        return found | super().replicates([name for name in names if name not in found], resampler)

    def influence(self, name: str) -> Array:
        metric = self.metrics[name]
        if isinstance(metric, CountMetric):
            return metric.gradient(self.tally.shares)[cell_codes(self._source.truth, self._source.predicted)]
        assert self.table is not None
        if not np.isfinite(self.fits()[name].value):
            return np.full(self.rows, np.nan)
        return self.table.row_influence(self.fits()[name], self.sizes)

    def pair(self, challenger: Self, names: Sequence[str]) -> dict[str, Pairing]:
        of_counts = [metric for name in names if isinstance(metric := self.metrics[name], CountMetric)]
        found = super().pair(
            challenger, [name for name in names if not isinstance(self.metrics[name], CountMetric)]
        )
        if of_counts:
            truth, predicted, _, sampling = self._source
            joint = 4 * cell_codes(truth, predicted) + cell_codes(truth, challenger._source.predicted)
            by_cluster = None
            if self.tally.cluster_cells is not None and challenger.tally.cluster_cells is not None:
                both = (
                    np.hstack([self.tally.cluster_cells, challenger.tally.cluster_cells])
                    / self.tally.cells.sum()
                )
                by_cluster = np.einsum("ui,uj", both, both)
            found |= paired_tables(of_counts, *sampling.totals(joint, 16), by_cluster)
        return found

    def understatement(self, challenger: Self, name: str) -> float:
        if name != average_precision.name or not has_heavy_negatives(self.sizes):
            return 1.0
        return precision_understatement(self.readings()[name], challenger.readings()[name])

    def units(self, name: str) -> float:
        metric = self.metrics[name]
        among = metric.among if isinstance(metric, CountMetric) else None
        if among is not None and metric.needs:
            return float(effective_size(self.tally.shares, self.tally.gram, among))
        sizes = self.sizes
        return float(min(sizes.positives, sizes.negatives) if metric.needs else sizes.rows)

    def mass(self, name: str) -> float:
        return float(self.tally.cells @ mask(getattr(self.metrics[name], "among", None) or counts.ALL))

    def watched(self) -> list[str]:
        # Unlike precision, these do not fall merely because positives are rarer in a slice.
        return ["roc_auc", "recall", "specificity"]

    @property
    def _source(self) -> BinaryRows:
        assert self.source is not None
        return self.source
