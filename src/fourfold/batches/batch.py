"""Checked rows that wait to be summarised, and the buffer that takes batches like the last with the fewest checks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.inputs.classes import coded
from fourfold.inputs.column import Column
from fourfold.inputs.containers import from_codes
from fourfold.inputs.numbers import common_numbers
from fourfold.inputs.sampling import Sampling
from fourfold.summaries.merging import joined_sampling


class CheckedBatch(NamedTuple):
    truth: Column
    answers: Column  # predicted labels or scores
    sampling: Sampling


def own_copy(column: Column) -> Column:
    """With no view of a caller's array, and nothing that cannot be pickled."""
    return Column(column.name, column.values.copy(), column.levels)


def column_of(labels: Sequence[Label]) -> Column:
    """One row for each label."""
    return from_codes("y_true", np.arange(len(labels)), labels)


def joined_batches(batches: Sequence[CheckedBatch]) -> CheckedBatch:
    if len(batches) == 1:
        return batches[0]
    truth, answers, samplings = zip(*batches, strict=True)
    return CheckedBatch(_joined_columns(truth), _joined_columns(answers), joined_sampling(samplings))


def _joined_columns(columns: Sequence[Column]) -> Column:
    if all(column.levels is None for column in columns) and (
        numbers := common_numbers([c.values for c in columns])
    ):
        return Column(columns[0].name, np.concatenate(numbers).view(numbers[0].dtype))
    index: dict[Label, int] = {}
    parts = []
    for column in columns:
        if column.levels is None:
            found = coded(column)
            codes, levels = found.codes, found.labels.tolist()
        else:
            codes, levels = column.values, column.levels
        parts.append(np.array([index.setdefault(level, len(index)) for level in levels], np.int32)[codes])
    return Column(columns[0].name, np.concatenate(parts), list(index))


# Labels are counted while still in a core's cache. Scores are kept, and cost least to allocate in large pieces.
MOST_LABELS, MOST_SCORES = 1 << 17, 1 << 21


class BatchBuffer:
    """Collects integer labels, with integer predictions or float scores."""

    def __init__(self, truth: Array, answers: Array) -> None:
        self._width = answers.shape[1:]
        self._dtypes = truth.dtype, answers.dtype
        self._are_scores = answers.dtype.kind == "f"
        self._most = (MOST_SCORES if self._are_scores else MOST_LABELS) // answers[0].size
        self._truth = self._answers = np.empty(0)
        self.rows = self._last_rows = 0

    def fits(self, truth: Array, answers: Array) -> bool:
        return (
            (truth.dtype, answers.dtype) == self._dtypes
            and truth.ndim == 1
            and answers.shape == truth.shape + self._width
        )

    def accepts(self, truth: Array, answers: Array, known: range) -> bool:
        """Whether a batch is surely good. Any other needs the full checks."""
        if not (self.fits(truth, answers) and 0 < len(truth) <= self._most and within(truth, known)):
            return False
        if not self._are_scores:
            return within(answers, known)
        least = answers.item(answers.argmin())  # NaN, if there is one
        return least == least

    def has_room(self, rows: int) -> bool:
        return not self.rows or self.rows + rows <= len(self._truth)

    def put(self, truth: Array, answers: Array) -> None:
        start, stop = self.rows, self.rows + len(truth)
        if not start:
            size = min(self._most, 4 * max(self._last_rows, stop))
            self._truth = np.empty(size, truth.dtype)
            self._answers = np.empty((size, *self._width), answers.dtype)
        self._truth[start:stop], self._answers[start:stop] = truth, answers
        self.rows = stop

    def take_rows(self) -> CheckedBatch:
        """The rows, in arrays that the buffer will not write to again."""
        truth, answers = self._truth[: self.rows], self._answers[: self.rows]
        if 4 * self.rows < 3 * len(self._truth):
            truth, answers = truth.copy(), answers.copy()
        self._truth = self._answers = np.empty(0)
        self._last_rows, self.rows = self.rows, 0
        return CheckedBatch(Column("y_true", truth), Column("y_score", answers), Sampling(len(truth)))


def within(labels: Array, known: range) -> bool:
    # On a short array, argmin costs a fifth of what min does.
    return labels.item(labels.argmin()) in known and labels.item(labels.argmax()) in known
