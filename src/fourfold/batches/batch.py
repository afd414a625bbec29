"""Checked rows that wait to be summarised."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Label
from fourfold.inputs.classes import coded
from fourfold.inputs.column import Column
from fourfold.inputs.precision import common_numbers
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.sequences import from_codes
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
