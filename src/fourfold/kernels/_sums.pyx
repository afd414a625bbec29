"""Sums and searches within runs of entries, which NumPy makes several times more slowly. Runs begin at `starts`."""

import numpy as np

from libc.math cimport exp, fabs, log
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport free, malloc

from fourfold.kernels._buffers cimport run_end

ctypedef fused Count:
    uint8_t
    int64_t

cdef enum:
    STRANDS = 32  # sums are taken in this many strands, so that the additions go side by side
    PIECE = 1024  # so many entries are still in cache for a second reading
    SHORT = 256  # and so many, in each of a few arrays, for many readings
    AHEAD = 24  # how many rows ahead a random place is fetched

cdef extern from "dispatch.h":
    void PREFETCH(const void*) nogil


def gram_changes(
    const int64_t[::1] clusters, const double[:] positives, const double[:] negatives, const int64_t[::1] order,
    const int64_t[::1] counts, Py_ssize_t units,
):
    """What calling each run of entries positive, in turn, adds to the Gram matrix of the clusters' TP, FP, FN and TN.

    `order` lists the entries run by run, and `counts` says how many each run has.
    """
    changes = np.empty((counts.shape[0], 4, 4))
    cdef double[:, :, ::1] out = changes
    cdef double[:, ::1] cells = np.zeros((units, 4))
    cdef double[4] before
    cdef double[4][4] change
    cdef double* own
    cdef Py_ssize_t last = order.shape[0] - 1, at = 0, stop, run, entry, ahead, i, j
    with nogil:
        for entry in range(clusters.shape[0]):
            cells[clusters[entry], 2] += positives[entry]
            cells[clusters[entry], 3] += negatives[entry]
        for run in range(counts.shape[0]):
            for i in range(4):
                for j in range(4):
                    change[i][j] = 0
            stop = at + counts[run]
            while at < stop:
                ahead = order[min(at + 2 * AHEAD, last)]
                PREFETCH(&clusters[ahead])
                PREFETCH(&positives[ahead])
                PREFETCH(&negatives[ahead])
                PREFETCH(&cells[clusters[order[min(at + AHEAD, last)]], 0])
                entry = order[at]
                own = &cells[clusters[entry], 0]
                for i in range(4):
                    before[i] = own[i]
                own[0], own[2] = own[0] + positives[entry], own[2] - positives[entry]
                own[1], own[3] = own[1] + negatives[entry], own[3] - negatives[entry]
                for i in range(4):
                    for j in range(4):
                        change[i][j] += own[i] * own[j] - before[i] * before[j]
                at += 1
            for i in range(4):
                for j in range(4):
                    out[run, i, j] = change[i][j]
    return changes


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


cdef double __fastcall dot(const double* first, const double* second, Py_ssize_t size) noexcept nogil:
    cdef double[STRANDS] sums
    cdef Py_ssize_t group, lane, i
    cdef double total = 0
    if size >= STRANDS:
        for lane in range(STRANDS):
            sums[lane] = 0
        for group in range(size // STRANDS):
            for lane in range(STRANDS):
                sums[lane] += first[STRANDS * group + lane] * second[STRANDS * group + lane]
        total = joined(sums)
    for i in range(size - size % STRANDS, size):
        total += first[i] * second[i]
    return total


cdef void __fastcall multiply(double* out, const double* first, const double* second, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i] = first[i] * second[i]


cdef void __fastcall add_times(double* out, const double* values, double factor, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i] += factor * values[i]


cdef void __fastcall over_rest(double* out, double* shares, Py_ssize_t size) noexcept nogil:
    """1 / (1 - share). A share that is undefined counts as none."""
    cdef Py_ssize_t i
    for i in range(size):
        shares[i] = shares[i] if shares[i] > 0 else 0
        out[i] = 1 / (1 - shares[i] if 1 - shares[i] > 1e-9 else 1e-9)


cdef inline void combine(
    double* out, const double[:, :] rows, const double[:, :, :] factors, Py_ssize_t number, Py_ssize_t run,
    Py_ssize_t at, Py_ssize_t size,
) noexcept nogil:
    """A piece of one combination of contiguous rows or, with no factors, of one row."""
    cdef Py_ssize_t row, i
    if factors is None:
        for i in range(size):
            out[i] = rows[number, at + i]
        return
    for i in range(size):
        out[i] = 0
    for row in range(rows.shape[0]):
        if factors[number, row, run] != 0:
            add_times(out, &rows[row, at], factors[number, row, run], size)


def unit_squares(
    const double[:, :] sums, const double[:, :, :] slopes, const double[:, :] shares, const double[:, :, :] reads,
    const double[::1] stretches, const int64_t[::1] starts,
):
    """By metric and run, four sums over the units: of S², (S / (1 - h))², h² and stretch × S².

    A metric's S is its row of `sums` or, given `slopes` by metric, row and run, that combination of the rows. Its h
    comes likewise from `shares` and `reads`, where a lone row serves all. Without h or stretches, their sums are 0.
    """
    cdef Py_ssize_t metrics = sums.shape[0] if slopes is None else slopes.shape[0], run, at, size, stop, number, row
    found = np.zeros((4, metrics, starts.shape[0]))
    cdef double[:, :, ::1] out = found
    cdef double[SHORT] own, share, factor, scaled
    cdef double squared_shares = 0
    cdef bint is_new
    with nogil:
        for run in range(starts.shape[0]):
            at, stop = starts[run], run_end(starts, run, sums.shape[1])
            while at < stop:
                size = min(stop - at, <Py_ssize_t>SHORT)
                for number in range(metrics):
                    combine(own, sums, slopes, number, run, at, size)
                    out[0, number, run] += dot(own, own, size)
                    if stretches is not None:
                        multiply(scaled, own, &stretches[at], size)
                        out[3, number, run] += dot(own, scaled, size)
                    if shares is None:
                        continue
                    is_new = number == 0 or (reads is None and shares.shape[0] > 1)
                    for row in range(0 if is_new or reads is None else reads.shape[1]):
                        is_new |= reads[number, row, run] != reads[number - 1, row, run]
                    if is_new:
                        combine(share, shares, reads, number, run, at, size)
                        over_rest(factor, share, size)
                        squared_shares = dot(share, share, size)
                    multiply(scaled, own, factor, size)
                    out[1, number, run] += dot(scaled, scaled, size)
                    out[2, number, run] += squared_shares
                at += SHORT
    return found


def likelihoods(
    const double[:, :] features, const double[:, :, :] coefficients, const double[::1] offsets,
    const double[::1] positives, const double[::1] negatives, const int64_t[::1] starts,
):
    """By run, the log likelihood of a logistic regression, its gradient and the information.

    `features` are contiguous rows, and `coefficients` are by feature and run, within an axis of length 1.
    """
    cdef Py_ssize_t width = features.shape[0], runs = starts.shape[0], run, at, stop, size, i, j
    found = np.zeros(runs), np.zeros((runs, width)), np.zeros((runs, width, width))
    cdef double[::1] heights = found[0]
    cdef double[:, ::1] slopes = found[1]
    cdef double[:, :, ::1] information = found[2]
    cdef double[SHORT] linear, odds, residuals, curvatures, scaled
    cdef double height, likely, unlikely, right, wrong, mass, both
    with nogil:
        for run in range(runs):
            at, stop = starts[run], run_end(starts, run, features.shape[1])
            while at < stop:
                size, height = min(stop - at, <Py_ssize_t>SHORT), 0
                combine(linear, features, coefficients, 0, run, at, size)
                if offsets is not None:
                    add_times(linear, &offsets[at], 1, size)
                # One exponential gives both probabilities, and loses no digits near 0 or 1.
                for i in range(size):
                    odds[i] = exp(-fabs(linear[i]))
                for i in range(size):
                    scaled[i] = log(1 + odds[i])
                for i in range(size):
                    right, wrong = positives[at + i], negatives[at + i]
                    if linear[i] <= 0:
                        right, wrong = wrong, right
                    mass, both = right + wrong, 1 + odds[i]
                    likely = 1 / both
                    unlikely = odds[i] * likely
                    # The logarithm gets back what adding 1 rounded away.
                    height += mass * (scaled[i] + (odds[i] - (both - 1))) + wrong * fabs(linear[i])
                    residuals[i] = (right * unlikely - wrong * likely) * (1 if linear[i] > 0 else -1)
                    curvatures[i] = mass * likely * unlikely
                heights[run] -= height
                for i in range(width):
                    slopes[run, i] += dot(&features[i, at], residuals, size)
                    multiply(scaled, &features[i, at], curvatures, size)
                    for j in range(i + 1):
                        information[run, i, j] += dot(&features[j, at], scaled, size)
                        information[run, j, i] = information[run, i, j]
                at += SHORT
    return found


def cells_in_order(const Count[:, :] counts):
    """For rows that come block by block, positives first: each one's place in the flattened counts."""
    cdef Py_ssize_t blocks = counts.shape[1], at = 0, block, row
    cells = np.empty(np.sum(counts, dtype=np.int64), np.int64)
    cdef int64_t[::1] out = cells
    with nogil:
        for block in range(blocks):
            for row in range(counts[0, block] + counts[1, block]):
                out[at] = block + blocks * (row >= counts[0, block])
                at += 1
    return cells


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
