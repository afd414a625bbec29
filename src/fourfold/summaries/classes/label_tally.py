"""The true and predicted labels of rows that may have several, with no dense matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.keys import group_numbers
from fourfold.inputs.label_sets import spread
from fourfold.inputs.sampling import Sampling
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts
from fourfold.metrics.classes import Fitted, WholeMetric
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import Metric
from fourfold.summaries.classes.merging import check_truth, merged_naming
from fourfold.summaries.classes.tally import FN, FP, TN, ClassTally, Marks, Naming, marks_of
from fourfold.summaries.merging import check_total, joined_sampling


@dataclass(eq=False)
class LabelTally(ClassTally):
    """An entry for each row, since few rows need be alike."""

    averages = formulas.LABEL_AVERAGES
    whole_metrics = formulas.WHOLE_LABEL_METRICS

    row_marks: Marks  # in the order of the rows
    row_sampling: Sampling

    @classmethod
    def of_marks(cls, naming: Naming, marks: Marks, sampling: Sampling) -> Self:
        masses = np.ones(sampling.rows) if sampling.masses is None else sampling.masses
        masses = masses.astype(np.int64 if sampling.weights is None else float)
        return cls(naming, sampling.rows, masses, marks, sampling)

    @property
    def sampling(self) -> Sampling:
        return self.row_sampling

    @property
    def marks(self) -> Marks:
        return self.row_marks

    def reweighted(self, masses: Array) -> Self:
        replicate = replace(self, masses=masses)
        replicate.row_cells, replicate.correct = self.row_cells, self.correct
        return replicate

    @cached_property
    def _runs(self) -> tuple[Array, Array]:
        sizes = np.bincount(self.marks.entries, minlength=len(self.masses))
        return np.cumsum(sizes) - sizes, sizes

    def take(self, rows: Array) -> Self:
        entries, picks = spread(*self._runs, rows)
        marks = Marks(entries, self.marks.labels[picks], self.marks.cells[picks])
        return self.of_marks(self.naming, marks, self.sampling.take(rows))

    @cached_property
    def row_cells(self) -> Array:
        """Each row's own table, over the labels. An invalid answer is a false positive here."""
        entries, labels, cells = self.marks
        size, rows = len(self.classes), len(self.masses)
        tables = np.bincount(entries * 4 + cells, minlength=4 * rows).reshape(rows, 4)
        tables[:, TN] = size - np.bincount(entries[labels < size], minlength=rows)
        return tables

    def fit(self, metric: Metric, average: str) -> Fitted:
        if metric.name == formulas.hamming_loss.name:
            # Whole numbers are summed, and divided only at the end.
            mistakes, size = self.row_cells[:, FP] + self.row_cells[:, FN], len(self.classes)
            value, influence, _ = formulas.mean(np.minimum(mistakes, size), self.masses)
            return Fitted(min(value / size, 1.0), influence / size)
        if isinstance(metric, CountMetric) and average == "samples":
            return formulas.mean(formulas.class_values(metric, self.row_cells), self.masses)
        return super().fit(metric, average)

    def no_skill(self, metric: WholeMetric) -> float:
        """For the best constant answer. Where each row must be right as a whole, none is worked out."""
        if metric.name == formulas.hamming_loss.name:
            return float(counts.error_rate.no_skill(self.cells).mean())
        return np.nan


def tally_label_sets(
    naming: Naming, truth: tuple[Array, Array], predicted: tuple[Array, Array], sampling: Sampling
) -> LabelTally:
    """From the row and the index of each true and each predicted label."""
    width = len(naming.classes) + len(naming.invalid)
    keys = np.concatenate([rows * width + labels for rows, labels in (truth, predicted)])
    places, keys = group_numbers(keys) if len(keys) else (keys, keys)
    is_true, is_predicted = np.zeros((2, len(keys)), bool)
    is_true[places[: len(truth[0])]] = is_predicted[places[len(truth[0]) :]] = True
    return LabelTally.of_marks(
        naming, marks_of(keys // width, keys % width, is_true, is_predicted), sampling.copy()
    )


def merge_label_tallies(parts: Sequence[LabelTally]) -> LabelTally:
    naming, places = merged_naming([part.naming for part in parts])
    check_total([part.masses for part in parts])
    starts = np.cumsum([0, *(len(part.masses) for part in parts[:-1])])
    marks = Marks(
        np.concatenate([part.marks.entries + start for start, part in zip(starts, parts, strict=True)]),
        np.concatenate([new[part.marks.labels] for new, part in zip(places, parts, strict=True)]),
        np.concatenate([part.marks.cells for part in parts]),
    )
    check_truth(naming, marks.labels[marks.cells != FP])
    return LabelTally.of_marks(naming, marks, joined_sampling([part.sampling for part in parts]))
