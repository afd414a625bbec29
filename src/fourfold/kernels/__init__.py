"""The compiled loops, and the code that spreads them over threads. Callers check the input."""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.kernels._counts import (
    PairCounter,
    add_counts,
    add_weights,
    count_ones,
    list_rows,
    mark_top,
    narrow,
)
from fourfold.kernels._histograms import add_by_bins, find_bins
from fourfold.kernels._objects import encode_objects
from fourfold.kernels._ranges import Ranges, score_keys, sweep_plain, write_runs
from fourfold.kernels._resample import (
    REPLICATES_PER_SWEEP,
    corner_replicates,
    draw_units,
    sweep_replicates,
    total_replicates,
)
from fourfold.kernels._sums import (
    add_lines,
    cells_in_order,
    count_leading,
    gram_changes,
    likelihoods,
    moments,
    unit_squares,
)
from fourfold.kernels._tables import cells_among, credit_slopes, sweep_tables, widest_gaps
from fourfold.kernels.threads import CHUNK_ROWS, copied, run, run_chunks, run_each, run_in_order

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


# A range of this many rows is sorted within a core's own cache.
RANGE_ROWS = 1 << 14
# Past this, scattering to so many places at once costs more than the smaller ranges save.
MOST_RANGES = 2048
SAMPLE_PER_RANGE = 16
MOST_CHUNKS = 64
HALFWAY = np.array([2**63 - 1], np.uint64)


def sample_rows(rows: int, size: int) -> Array:
    """Steps of the golden ratio spread a sample evenly and follow no period in the data."""
    return (np.arange(size) * 0.6180339887498949 % 1 * rows).astype(np.intp)


def choose_splitters(sample_keys: Array, ranges: int) -> Array:
    """Rising keys that cut a sample into even ranges. A score that would fill a range gets its own."""
    ordered = np.sort(sample_keys)
    step = max(1, len(ordered) // ranges)
    cuts = ordered[step::step]
    heavy = cuts[(cuts == ordered[step - step // 2 - 1 :: step][: len(cuts)]) & (cuts > 0)]
    splitters = np.sort(np.concatenate([cuts, heavy - np.uint64(1), HALFWAY]))
    # No key lies beyond the largest, so that one splits nothing.
    return splitters[splitters != np.append(splitters[1:], np.uint64(2**64 - 1))]


def _split(truth: Array, scores: Array, weights: Array | None = None, numbered: bool = False) -> Ranges:
    rows = len(scores)
    ranges = min(rows // RANGE_ROWS, MOST_RANGES)
    splitters = HALFWAY
    if ranges > 1:
        splitters = choose_splitters(score_keys(scores[sample_rows(rows, ranges * SAMPLE_PER_RANGE)]), ranges)
    chunk_rows = max(CHUNK_ROWS, -(-rows // MOST_CHUNKS))
    group_ranges = len(splitters) // -(-rows // chunk_rows) + 1
    scale = 1.0 if weights is None else unit_scale(weights.max())
    job = Ranges(truth, scores, weights, scale, numbered, splitters, chunk_rows, group_ranges)
    run(job.count, job.chunks)
    job.plan()
    run(job.scatter, job.chunks)
    return job


def sweep_rows(truth: Array, scores: Array, weights: Array | None) -> list[tuple[float, float, float, float]]:
    """Wins, losses, precision credit and positives of each group of ranges. No table is kept."""
    job = _split(truth, scores, weights)
    return run(job.sweep, job.groups)


def sweep_short(truth: object, scores: object) -> tuple[float, float, float, float] | None:
    """The same sums straight from a caller's short arrays, or None if they need the usual checks."""
    if type(truth) is not np.ndarray or type(scores) is not np.ndarray or scores.size >= 2 * RANGE_ROWS:
        return None
    return sweep_plain(truth, scores) if truth.dtype.kind in "biu" and scores.dtype.char in "df" else None


def _sorted(job: Ranges) -> tuple[int, Callable[..., None]]:
    """Sort all groups. Gives the number of distinct scores, and a function that writes them out."""
    places = [0, *accumulate(run(job.sort, job.groups))]

    def write(writer: Callable[..., None], *outputs: Array | None) -> None:
        run(lambda group: writer(group, places[group], *outputs), job.groups)

    return places[-1], write


def tabulate(truth: Array, scores: Array, weights: Array | None) -> tuple[Array, Array, Array | None]:
    """The distinct scores, highest first; the positive and negative mass at each; and, if weighted, norms."""
    job = _split(truth, scores, weights)
    size, write = _sorted(job)
    distinct = np.empty(size, scores.dtype)
    if weights is None:
        counts = np.empty((2, size), np.int64)
        write(job.write_counts, distinct, counts, None)
        return distinct, counts, None
    masses, norms = np.empty((2, size)), np.empty((2, size))
    write(job.write_masses, distinct, masses, norms)
    return distinct, masses, norms


class Ranked(NamedTuple):
    scores: Array  # distinct, highest first
    counts: Array  # a row of positives and one of negatives: int64, or uint8 if all are small
    order: Array | None  # the rows, score by score, with each score's positives first
    starts: Array  # where each run begins among the scores


def _row_numbers(rows: int) -> Array:
    return np.empty(rows, np.int32 if rows < 2**31 else np.int64)


def rank(truth: Array, scores: Array, with_order: bool) -> Ranked:
    """All the rows as one run."""
    job = _split(truth, scores, numbered=with_order)
    size, write = _sorted(job)
    distinct = np.empty(size, scores.dtype)
    counts = np.empty((2, size), np.int64 if job.long_ties else np.uint8)
    order = _row_numbers(len(scores)) if with_order else None
    write(job.write_counts, distinct, counts, order)
    return Ranked(distinct, counts, order, np.zeros(1, np.int64))


def rank_runs(truth: Array, scores: Array, starts: Array, with_order: bool) -> Ranked:
    """Each run of rows alone, with int64 counts."""
    rows, firsts = len(scores), np.empty(len(starts), np.int64)
    distinct, counts = np.empty(rows, scores.dtype), np.empty((2, rows), np.int64)
    order = _row_numbers(rows) if with_order else None
    size = write_runs(truth, scores, starts, distinct, counts, order, firsts)
    return Ranked(distinct[:size], counts[:, :size], order, firsts)


class Places(NamedTuple):
    scores: Array  # distinct, highest first
    blocks: Array  # each row's index among them
    order: Array  # the rows, highest score first


def locate(scores: Array) -> Places:
    """Where each row stands among the distinct scores."""
    job = _split(np.zeros(len(scores), np.uint8), scores, numbered=True)
    size, write = _sorted(job)
    places = Places(np.empty(size, scores.dtype), *np.empty((2, len(scores)), np.int64))
    write(job.write_places, *places)
    return places
