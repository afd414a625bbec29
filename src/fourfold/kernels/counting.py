"""Counts and totals rows. Arrays are contiguous, aligned and not empty."""

import math

import numpy as np

from fourfold.arrays import Array
from fourfold.kernels._counts import add_counts, add_weights, count_ones, list_rows, mark_top, narrow
from fourfold.kernels.threads import run_chunks

# These loops run at the speed of memory, so a thread pays for itself only on a large piece.
STREAM_ROWS = 1 << 19


def unit_scale(magnitude: float) -> float:
    """A power of two that brings `magnitude` near 1. It rounds nothing, and keeps products in range."""
    return math.ldexp(1.0, -max(-1000, min(1000, math.frexp(magnitude)[1])))


def count_cells(truth: Array, predicted: Array) -> tuple[int, int, int, int] | None:
    """TP, FP, FN and TN of two integer arrays of one width, or None unless all entries are 0 or 1."""
    width, rows = truth.itemsize, len(truth)
    parts = run_chunks(
        lambda part: count_ones(truth[part].view(np.uint8), predicted[part].view(np.uint8), width),
        rows,
        STREAM_ROWS,
    )
    tp = positives = called = 0
    for both, true, predicted_true, bits in parts:
        if bits > 1:
            return None
        tp, positives, called = tp + both, positives + true, called + predicted_true
    return tp, called - tp, positives - tp, rows - positives - called + tp


def as_flags(labels: Array) -> Array | None:
    """An integer or boolean array as bytes, or None unless all entries are 0 or 1."""
    if labels.itemsize == 1:
        flags = labels.view(np.uint8)
        return flags if flags.max() <= 1 else None
    flags = np.empty(len(labels), np.uint8)
    bits = run_chunks(lambda part: narrow(labels[part].view(np.uint8), flags[part]), len(labels), STREAM_ROWS)
    return flags if max(bits) <= 1 else None


def totals(
    codes: Array, size: int, weights: Array | None = None, counts: Array | None = None
) -> tuple[Array, Array | None]:
    """The mass of each code below `size` and, if weighted, the root of its sum of squared weights.

    Codes are uint8, int32 or int64; weights and counts are float64. Unweighted masses are int64.
    """
    if weights is None and counts is not None:
        return np.bincount(codes, counts, size).astype(np.int64), None
    scale = 1.0 if weights is None else unit_scale(weights.max())

    def total(part: slice) -> Array:
        found: Array
        if weights is None:
            found = np.zeros(size, np.int64)
            add_counts(codes[part], found)
        else:
            found = np.zeros((size, 2))
            add_weights(codes[part], weights[part], None if counts is None else counts[part], scale, found)
        return found

    sums, *others = run_chunks(total, len(codes), max(STREAM_ROWS, 16 * size))
    for other in others:
        sums += other
    return (sums, None) if weights is None else (sums[:, 0] / scale, np.sqrt(sums[:, 1]) / scale)


def order_by_code(codes: Array, size: int) -> tuple[Array, Array]:
    """The rows in order of their int64 codes, which are below `size`, and how many have each. It is stable."""
    counts, _ = totals(codes, size)
    order = np.empty(len(codes), np.int64)
    list_rows(codes, np.cumsum(counts) - counts, order)
    return order, counts


def top_of_planes(scores: Array, order: Array) -> Array | None:
    """Each element's class of highest score, from float32 or float64 by item, class and element.

    A tie goes to the class that comes first in the int32 `order`. None if any score is NaN.
    """
    items, classes, width = scores.shape
    top = np.empty(items * width, np.int32)
    complete = run_chunks(
        lambda part: mark_top(scores, order, part.start, min(part.stop, len(top)), top),
        len(top),
        max(1 << 12, 4 * STREAM_ROWS // classes),
    )
    return top if all(complete) else None
