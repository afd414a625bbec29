"""Passes along tables of positive and negative mass by score. The tables lie end to end, and begin at `starts`."""

import numpy as np

from libc.float cimport DBL_MIN
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t, uint64_t

from fourfold.kernels._buffers cimport run_end
from fourfold.kernels._sweep cimport Sweep, add_block

cdef enum:
    BATCH = 256


def sweep_tables(
    const double[::1] positives, const double[::1] negatives, const int64_t[::1] starts, double tp=0, double fp=0,
    double[:, ::1] passed=None,
):
    """Wins, losses, precision credit and positives by table, with `tp` and `fp` above each.

    `passed` gets the positive and the negative mass down to the end of each block.
    """
    sums = np.empty((4, starts.shape[0]))
    cdef double[:, ::1] out = sums
    cdef Py_ssize_t table, block
    cdef bint keeps = passed is not None
    cdef Sweep sweep
    with nogil:
        for table in range(starts.shape[0]):
            sweep = Sweep(tp, fp, 0, 0, 0, 0)
            for block in range(starts[table], run_end(starts, table, positives.shape[0])):
                add_block(&sweep, positives[block], negatives[block])
                if keeps:
                    passed[0, block], passed[1, block] = sweep.tp, sweep.fp
            out[0, table], out[1, table] = sweep.wins, sweep.losses
            out[2, table], out[3, table] = sweep.credit, sweep.positives
    return sums


def credit_slopes(const double[::1] positives, const double[::1] tp, const double[::1] fp, const int64_t[::1] starts):
    """What a positive row in each block adds to its table's precision credit, and what a negative one takes.

    A row moves the precision of its own block and of every block below. Also gives, by table, the same for a row
    above all of it.
    """
    slopes, sums = np.empty((2, positives.shape[0])), np.empty((2, starts.shape[0]))
    cdef double[:, ::1] out = slopes, totals = sums
    cdef Py_ssize_t table, block
    cdef double gain, cost, called, precision, weight
    with nogil:
        for table in range(starts.shape[0]):
            gain = cost = 0
            for block in range(run_end(starts, table, positives.shape[0]) - 1, starts[table] - 1, -1):
                called = tp[block] + fp[block] + DBL_MIN
                precision, weight = tp[block] / called, positives[block] / called
                gain += weight - weight * precision
                cost += weight * precision
                out[0, block], out[1, block] = precision + gain, cost
            totals[0, table], totals[1, table] = gain, cost
    return slopes, sums


def widest_gaps(
    const double[::1] tp, const double[::1] fp, const int64_t[::1] starts,
    const double[::1] positives, const double[::1] negatives, double rounding,
):
    """By table, the first block whose gap between tp / positives and fp / negatives is the widest, but for rounding."""
    blocks = np.empty(starts.shape[0], np.int64)
    cdef int64_t[::1] out = blocks
    cdef Py_ssize_t table, block, first
    cdef double p, n, slack, gap, widest
    with nogil:
        for table in range(starts.shape[0]):
            # Gaps are multiplied by both totals, which spares two divisions a block.
            p, n = positives[table], negatives[table]
            first, widest, slack = starts[table], 0, rounding * p * n
            for block in range(first, run_end(starts, table, tp.shape[0])):
                gap = fabs(tp[block] * n - fp[block] * p)
                if gap > widest:
                    if gap - slack > widest:
                        first = block
                    widest = gap
            while fabs(tp[first] * n - fp[first] * p) < widest - slack:
                first += 1
            out[table] = first
    return blocks


def cells_among(const uint64_t[::1] keys, const uint8_t[::1] truth, const uint64_t[::1] edges):
    """Each row's place in a table with a block for each of the rising `edges`, and one for each gap around them.

    The table is flat: its positives, and then its negatives.
    """
    cells = np.empty(keys.shape[0], np.int64)
    cdef int64_t[::1] out = cells
    cdef int64_t* found
    cdef const uint64_t* own
    cdef Py_ssize_t batch, i, size, left, half, count = edges.shape[0]
    with nogil:
        for batch in range((keys.shape[0] + BATCH - 1) // BATCH):
            found, own = &out[batch * BATCH], &keys[batch * BATCH]
            size, left = min(<Py_ssize_t>BATCH, keys.shape[0] - batch * BATCH), count
            for i in range(size):
                found[i] = 0
            # A binary search of fixed depth has no branch to mispredict. It ends on the last edge not above the key.
            while left > 1:
                half = left >> 1
                for i in range(size):
                    found[i] += half * (edges[found[i] + half] <= own[i])
                left -= half
            for i in range(size):
                found[i] = 2 * found[i] + (edges[found[i]] <= own[i]) + (edges[found[i]] < own[i])
                found[i] += (2 * count + 1) * (1 - truth[batch * BATCH + i])
    return cells
