"""Two sums that every span needs, and that NumPy makes several times more slowly."""

import numpy as np

from libc.stdint cimport int64_t


def running_total(const double[::1] values, const int64_t[::1] starts, const double[::1] initial, bint backward):
    """Within each run that begins at one of `starts`: its initial amount plus the values so far."""
    totals = np.empty(values.shape[0])
    cdef double[::1] out = totals
    cdef Py_ssize_t run, i, stop, last = starts.shape[0] - 1
    cdef double total
    with nogil:
        for run in range(last + 1):
            total, stop = initial[run], values.shape[0] if run == last else starts[run + 1]
            if backward:
                for i in range(stop - 1, starts[run] - 1, -1):
                    total += values[i]
                    out[i] = total
            else:
                for i in range(starts[run], stop):
                    total += values[i]
                    out[i] = total
    return totals


def weighted_squares(const double[::1] weights, const double[::1] values):
    """The sum of weight × value², in eight strands so that the additions overlap."""
    cdef double[8] strands = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t group, i, lane, size = values.shape[0]
    with nogil:
        for group in range(size >> 3):
            for lane in range(8):
                i = 8 * group + lane
                strands[lane] += weights[i] * values[i] * values[i]
        for i in range(size & ~7, size):
            strands[0] += weights[i] * values[i] * values[i]
    return sum(strands)
