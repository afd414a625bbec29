"""For kernels that check their own input, because on short arrays Python's checks cost more than the work."""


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
