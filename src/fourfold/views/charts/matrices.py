"""A confusion matrix of any size, with the names of its rows and columns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.analysis.report import BinaryDetails, Cells, Details, QueryDetails
from fourfold.arrays import Array
from fourfold.wording.labels import label


class Matrix(NamedTuple):
    true: list[str]
    predicted: list[str]
    counts: list[list[float]]

    @property
    def shades(self) -> Array:
        return row_shades(np.array(self.counts, float))


def row_shades(counts: Array) -> Array:
    """Each cell's part of its row, so that a rare class is as legible as a common one."""
    totals = counts.sum(axis=-1, keepdims=True)
    return counts / np.where(totals > 0, totals, 1)


def binary_matrix(details: BinaryDetails, cells: Cells) -> Matrix:
    sides = {"positive": details.positive, "negative": details.negative}
    names = [side if name is None else label(name) for side, name in sides.items()]
    return Matrix(names, names, [[cells.tp, cells.fn], [cells.fp, cells.tn]])


def matrix_of(details: Details) -> Matrix | None:
    if isinstance(details, BinaryDetails):
        return None if details.confusion is None else binary_matrix(details, details.confusion)
    if isinstance(details, QueryDetails) or (table := details.confusion) is None:
        return None
    names = [label(name) for name in table.classes]
    if not any(table.invalid):
        return Matrix(names, names, table.matrix)
    rows = [[*row, invalid] for row, invalid in zip(table.matrix, table.invalid, strict=True)]
    return Matrix(names, [*names, "(invalid)"], rows)
