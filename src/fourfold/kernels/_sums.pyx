"""Two sums that every span needs, and that NumPy makes several times more slowly."""

import numpy as np


def running_total(const double[::1] values, double start, bint backward=False):
    """`start` plus the values up to and including each place, or from the end back to it."""
    totals = np.empty(values.shape[0])
    cdef double[::1] out = totals
    cdef Py_ssize_t i
    with nogil:
        if backward:
            for i in range(values.shape[0] - 1, -1, -1):
                start += values[i]
                out[i] = start
        else:
            for i in range(values.shape[0]):
                start += values[i]
                out[i] = start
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
