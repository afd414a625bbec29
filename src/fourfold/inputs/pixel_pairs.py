"""Counts the pairs of true and predicted class of millions of pixels, so that only the distinct pairs are checked."""

from __future__ import annotations

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.column import Column, Place

FEW_CELLS = 1 << 12


def distinct_pairs(truth: Column, top: Column, classes: int) -> tuple[Column, Column]:
    """Each pair once, with its `repeats`, if the labels are integers that lie close together. Otherwise as given."""
    true, has_gaps = truth.values, truth.absent is not None or top.absent is not None
    if has_gaps or truth.levels is not None or true.dtype.kind not in "iu" or not len(true):
        return truth, top
    lowest = true.min()
    cells = (int(true.max()) - int(lowest) + 1) * classes
    if cells > max(len(true), FEW_CELLS) or not np.can_cast(true.dtype, np.int64):
        return truth, top

    def count(part: slice) -> Array:
        codes = np.subtract(true[part], lowest, dtype=np.int64)
        codes *= classes
        codes += top.values[part]
        return kernels.totals(codes, cells)[0]

    totals = np.sum(kernels.run_chunks(count, len(true), max(1 << 16, 4 * cells)), axis=0)
    labels, answers = np.divmod(used := np.flatnonzero(totals), classes)
    labels += lowest

    def first_place(pair: int) -> Place:
        return truth.place(int((true == labels[pair]).argmax()))

    return (
        Column(truth.name, labels, place=first_place, repeats=totals[used]),
        Column(top.name, answers, top.levels, place=first_place),
    )
