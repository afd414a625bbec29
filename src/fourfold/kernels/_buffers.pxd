"""The layout of arrays. Some kernels check their own input, since on short arrays Python's checks cost the most."""

from libc.stdint cimport int64_t


cdef inline Py_ssize_t run_end(const int64_t[::1] starts, Py_ssize_t run, Py_ssize_t size) noexcept nogil:
    """Where one of the runs stops, of those that begin at `starts` and hold `size` entries in all."""
    return starts[run + 1] if run + 1 < starts.shape[0] else size


cdef inline bint is_plain(Py_buffer* view) noexcept:
    """One dimension, not empty, aligned and with no gaps."""
    return (
        view.ndim == 1
        and view.shape[0] > 0
        and view.strides[0] == view.itemsize
        and <size_t>view.buf % view.itemsize == 0
    )


cdef inline bint is_plain_integers(Py_buffer* view) noexcept:
    """Booleans count. An array in another byte order has a format that starts with < or >."""
    return view.format[0] in b"?bBhHiIlLqQ" and is_plain(view)
