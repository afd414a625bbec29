"""Numbers the distinct values in an array of Python objects."""

import numpy as np

from libc.stdint cimport int32_t


def encode_objects(objects):
    """Each entry's index among the distinct values, and those values in order of first appearance."""
    cdef list entries = objects.tolist()
    cdef dict seen = {}
    codes = np.empty(len(entries), np.int32)
    cdef int32_t[::1] out = codes
    cdef Py_ssize_t row
    for row in range(len(entries)):
        code = seen.get(entries[row])
        if code is None:
            code = seen[entries[row]] = len(seen)
        out[row] = code
    return codes, list(seen)
