"""Numbers the distinct values in an array of Python objects."""

import numpy as np

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.dict cimport PyDict_GetItemWithError
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t
from libc.string cimport memset

cdef extern from "Python.h":
    # Of borrowed references
    long PyLong_AsLong(PyObject*)
    bint PyUnicode_CheckExact(PyObject*)

cdef enum:
    RECENT = 251  # a prime, since addresses come in even steps


cdef int32_t code_of(dict seen, entry) except -1:
    cdef PyObject* known = PyDict_GetItemWithError(seen, entry)
    if known:
        return PyLong_AsLong(known)
    seen[entry] = len(seen)
    return len(seen) - 1


def encode_objects(objects):
    """Each entry's index among the distinct values, and those values in order of first appearance.

    In the stable ABI every touch of an object is a call, so one that was met lately is known by its address.
    """
    cdef dict seen = {}
    codes = np.empty(len(objects), np.int32)
    cdef int32_t[::1] out = codes
    cdef (PyObject*)[RECENT] recent
    cdef int32_t[RECENT] recent_codes
    cdef PyObject* entry
    cdef Py_ssize_t row, slot
    cdef Py_buffer entries
    memset(recent, 0, sizeof(recent))
    PyObject_GetBuffer(np.ascontiguousarray(objects, object), &entries, PyBUF_SIMPLE)
    try:
        for row in range(out.shape[0]):
            entry = (<PyObject**>entries.buf)[row]
            slot = <size_t>entry % RECENT
            if recent[slot] != entry:
                if not PyUnicode_CheckExact(entry):
                    held = <object>entry  # since its __hash__ may run any code
                recent[slot], recent_codes[slot] = entry, code_of(seen, <object>entry)
            out[row] = recent_codes[slot]
    finally:
        PyBuffer_Release(&entries)
    return codes, list(seen)
