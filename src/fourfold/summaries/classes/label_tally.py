"""The true and predicted labels of rows that may have several, with no dense matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.groups import ONE_GROUP, Groups, group_numbers
from fourfold.inputs.label_sets import expanded_runs
from fourfold.inputs.sampling import Sampling
from fourfold.metrics import classes as formulas
from fourfold.metrics.classes import WholeMetric
from fourfold.metrics.counts import FN, FP, TN, TP, CountMetric
from fourfold.metrics.means import Linearized, Ratio
from fourfold.metrics.metric import Metric
from fourfold.summaries.classes.naming import Naming, check_truth, merged_naming
from fourfold.summaries.classes.tally import ClassTally, Placements
from fourfold.summaries.merging import check_total, joined_sampling


@dataclass(eq=False)
class LabelTally(ClassTally):
    """An entry for each row, since few rows need be alike."""

    averages = formulas.LABEL_AVERAGES
    whole_metrics = formulas.WHOLE_LABEL_METRICS

    row_placements: Placements  # in the order of the rows
    row_sampling: Sampling

    @classmethod
    def of_rows(
        cls, naming: Naming, placements: Placements, sampling: Sampling, groups: Groups = ONE_GROUP
    ) -> Self:
        masses = np.ones(sampling.rows) if sampling.masses is None else sampling.masses
        masses = masses.astype(np.int64 if sampling.weights is None else float)
        return cls(naming, sampling.rows, masses, placements, sampling, groups=groups)

    @property
    def sampling(self) -> Sampling:
        return self.row_sampling

    @property
    def placements(self) -> Placements:
        return self.row_placements

    def reweighted(self, masses: Array) -> Self:
        replicate = replace(self, masses=masses)
        replicate.row_cells, replicate.correct = self.row_cells, self.correct
        return replicate

    @cached_property
    def _runs(self) -> tuple[Array, Array]:
        sizes = np.bincount(self.placements.entries, minlength=len(self.masses))
        return np.cumsum(sizes) - sizes, sizes

    def take(self, rows: Array, sampling: Sampling, groups: Groups) -> Self:
        entries, picks = expanded_runs(*self._runs, rows)
        placements = Placements(entries, self.placements.labels[picks], self.placements.cells[picks])
        return self.of_rows(self.naming, placements, sampling, groups)

    @cached_property
    def row_cells(self) -> Array:
        """Each row's own table, over the labels. An invalid answer is a false positive here."""
        entries, labels, cells = self.placements
        size, rows = len(self.classes), len(self.masses)
        tables = np.bincount(entries * 4 + cells, minlength=4 * rows).reshape(rows, 4)
        tables[:, TN] = size - np.bincount(entries[labels < size], minlength=rows)
        return tables

    def indicators(self) -> tuple[Array, Array]:
        """The truth and the predictions, by row and label."""
        cells = np.full((len(self.masses), self.naming.width), TN, np.uint8)
        cells[self.placements[:2]] = self.placements.cells
        return np.isin(cells[:, : len(self.classes)], (TP, FN)), np.isin(
            cells[:, : len(self.classes)], (TP, FP)
        )

    def _of_entries(self, metric: Metric) -> Linearized:
        if isinstance(metric, CountMetric):
            return Ratio.of_defined(formulas.class_values(metric, self.row_cells)).linearized(
                self.masses, self.groups
            )
        assert isinstance(metric, WholeMetric)
        return metric.of_row_tables(self.row_cells, len(self.classes), self.masses, self.groups)


def tally_label_sets(
    naming: Naming,
    truth: tuple[Array, Array],
    predicted: tuple[Array, Array],
    sampling: Sampling,
    unjudged: Array | None = None,
) -> LabelTally:
    """From the row and the index of each true and each predicted label, and a matrix that marks ignored cells."""
    width, sides = naming.width, [truth, predicted, *([] if unjudged is None else [np.nonzero(unjudged)])]
    keys = np.concatenate([rows * width + labels for rows, labels in sides])
    places, keys = group_numbers(keys) if len(keys) else (keys, keys)
    is_true, is_predicted = np.zeros((2, len(keys)), bool)
    true, called, ignored = np.split(places, np.cumsum([len(truth[0]), len(predicted[0])]))
    is_true[true] = is_predicted[called] = True
    is_true[ignored] = is_predicted[ignored] = False
    return LabelTally.of_rows(
        naming, Placements.of(keys // width, keys % width, is_true, is_predicted), sampling.copy()
    )


def merge_label_tallies(parts: Sequence[LabelTally]) -> LabelTally:
    naming, places = merged_naming([part.naming for part in parts])
    check_total([part.masses for part in parts])
    starts = np.cumsum([0, *(len(part.masses) for part in parts[:-1])])
    placements = Placements(
        np.concatenate([part.placements.entries + start for start, part in zip(starts, parts, strict=True)]),
        np.concatenate([new[part.placements.labels] for new, part in zip(places, parts, strict=True)]),
        np.concatenate([part.placements.cells for part in parts]),
    )
    check_truth(naming, placements.labels[placements.cells != FP])
    return LabelTally.of_rows(naming, placements, joined_sampling([part.sampling for part in parts]))
