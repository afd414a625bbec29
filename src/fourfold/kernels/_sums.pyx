"""Sums and searches within runs of entries, which NumPy makes several times more slowly. Runs begin at `starts`."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport free, malloc

from fourfold.kernels._buffers cimport run_end

ctypedef fused Count:
    uint8_t
    int64_t

cdef enum:
    STRANDS = 32  # sums are taken in this many strands, so that the additions go side by side
    PIECE = 1024  # so many entries are still in cache for a second reading
    AHEAD = 24  # how many rows ahead a random place is fetched

cdef extern from "dispatch.h":
    void PREFETCH(const void*) nogil


def running_total(const double[::1] values, const int64_t[::1] starts, const double[::1] initial, bint backward):
    """Each run's initial amount plus its values so far."""
    totals = np.empty(values.shape[0])
    cdef double[::1] out = totals
    cdef Py_ssize_t run, i, stop
    cdef double total
    with nogil:
        for run in range(starts.shape[0]):
            total, stop = initial[run], run_end(starts, run, values.shape[0])
            if backward:
                for i in range(stop - 1, starts[run] - 1, -1):
                    total += values[i]
                    out[i] = total
            else:
                for i in range(starts[run], stop):
                    total += values[i]
                    out[i] = total
    return totals


cdef inline double joined(double* strands) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(8):
        strands[lane] = (strands[lane] + strands[lane + 8]) + (strands[lane + 16] + strands[lane + 24])
    return ((strands[0] + strands[1]) + (strands[2] + strands[3])) + (
        (strands[4] + strands[5]) + (strands[6] + strands[7])
    )


cdef void __fastcall add_moments(
    const double* weights, const double* values, Py_ssize_t size, double* moments
) noexcept nogil:
    """Centres a piece on its own mean, and joins it to what came before as Chan, Golub and LeVeque do."""
    cdef double[STRANDS] totals, sums, squares
    cdef Py_ssize_t group, lane, i, whole = size - size % STRANDS
    for lane in range(STRANDS):
        totals[lane] = sums[lane] = squares[lane] = 0
    for group in range(size // STRANDS):
        for lane in range(STRANDS):
            i = STRANDS * group + lane
            totals[lane] += weights[i]
            sums[lane] += weights[i] * values[i]
    cdef double total = joined(totals), mean = joined(sums)
    for i in range(whole, size):
        total += weights[i]
        mean += weights[i] * values[i]
    if total == 0:
        return
    mean /= total
    for group in range(size // STRANDS):
        for lane in range(STRANDS):
            i = STRANDS * group + lane
            squares[lane] += weights[i] * (values[i] - mean) * (values[i] - mean)
    cdef double spread = joined(squares), step = mean - moments[1], part = total / (moments[0] + total)
    for i in range(whole, size):
        spread += weights[i] * (values[i] - mean) * (values[i] - mean)
    moments[2] += spread + moments[0] * part * step * step
    moments[1] += part * step
    moments[0] += total


def moments(const double[:, ::1] weights, const double[::1] first, const double[::1] second, const int64_t[::1] starts):
    """The total weight, the mean and the weighted squares about it: of two arrays, each with its row of weights."""
    found = np.empty((3, 2, starts.shape[0]))
    cdef double[:, :, ::1] out = found
    cdef double[3] own
    cdef Py_ssize_t side, run, at, stop
    with nogil:
        for side in range(2):
            for run in range(starts.shape[0]):
                at, stop = starts[run], run_end(starts, run, first.shape[0])
                own[0] = own[1] = own[2] = 0
                while at < stop:
                    add_moments(&weights[side, at], &second[at] if side else &first[at], min(stop - at, <Py_ssize_t>PIECE), own)
                    at += PIECE
                out[0, side, run], out[1, side, run], out[2, side, run] = own[0], own[1], own[2]
    return found


def count_leading(const double[::1] values, const int64_t[::1] starts, const double[::1] limits, bint falling):
    """By run and limit: how many of its rising values are at most the limit, or of its falling ones at least."""
    counts = np.empty((starts.shape[0], limits.shape[0]), np.int64)
    cdef int64_t[:, ::1] out = counts
    cdef Py_ssize_t run, limit, low, high, middle
    for run in range(starts.shape[0]):
        for limit in range(limits.shape[0]):
            low, high = starts[run], run_end(starts, run, values.shape[0])
            while low < high:
                middle = (low + high) >> 1
                if values[middle] >= limits[limit] if falling else values[middle] <= limits[limit]:
                    low = middle + 1
                else:
                    high = middle
            out[run, limit] = low - starts[run]
    return counts


def add_lines(
    double[:, ::1] sums, const int64_t[::1] units, const double[::1] shares,
    const Count[::1] positives, const Count[::1] negatives, const int64_t[::1] starts,
    const double[:, :, :, ::1] lines, list bases,
):
    """Adds each row's share × (offset + slope × base) to its unit, in a column of `sums` for each line.

    Rows come block by block, `positives` and then `negatives`. `lines` holds offsets and slopes by column, class
    and run of blocks, and `bases` an array of the blocks for each column and class. Shares of None are all 1.
    With a slope of 0, the base is not read.
    """
    cdef Py_ssize_t width = sums.shape[1], last = units.shape[0] - 1, at = 0, run, block, row, side, column
    cdef const double[::1] base
    cdef const double** columns = <const double**>malloc(2 * width * (sizeof(double*) + 2 * sizeof(double)))
    if columns == NULL:
        raise MemoryError
    cdef double* offsets = <double*>(columns + 2 * width)
    cdef double* slopes = offsets + 2 * width
    cdef double* own
    cdef double rise, share = 1
    cdef bint weighted = shares is not None
    try:
        for column in range(2 * width):
            base = bases[column]
            columns[(column & 1) * width + (column >> 1)] = &base[0]
        with nogil:
            for run in range(starts.shape[0]):
                for side in range(2):
                    for column in range(width):
                        offsets[side * width + column] = lines[0, column, side, run]
                        slopes[side * width + column] = lines[1, column, side, run]
                for block in range(starts[run], run_end(starts, run, positives.shape[0])):
                    for row in range(positives[block] + negatives[block]):
                        own = &sums[units[min(at + AHEAD, last)], 0]
                        PREFETCH(own)
                        PREFETCH(own + width - 1)
                        own, side = &sums[units[at], 0], width * (row >= positives[block])
                        if weighted:
                            share = shares[at]
                        for column in range(side, side + width):
                            rise = slopes[column] * columns[column][block] if slopes[column] else 0
                            own[column - side] += share * (offsets[column] + rise)
                        at += 1
    finally:
        free(columns)
