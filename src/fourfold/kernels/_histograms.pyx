"""The inner loop of the search for slices. NumPy would take a pass for the places, and one for each amount."""

from libc.stdint cimport uint8_t, uint16_t

ctypedef fused bin_t:
    uint8_t
    uint16_t


def add_by_bins(const uint8_t[::1] first, const bin_t[::1] second, const double[:, ::1] amounts, double[:, :, ::1] table):
    """Adds each row's two or three amounts to the table's cell for its two bins."""
    cdef Py_ssize_t row, rows = amounts.shape[0], width = table.shape[1]
    cdef double *cells = &table[0, 0, 0]
    cdef double *cell
    cdef const double *own
    cdef double mass, loss
    if not rows:
        return
    own = &amounts[0, 0]
    with nogil:
        if amounts.shape[1] == 2:
            for row in range(rows):
                cell = cells + 2 * (first[row] * width + second[row])
                mass, loss = cell[0] + own[2 * row], cell[1] + own[2 * row + 1]
                cell[0], cell[1] = mass, loss
        else:
            for row in range(rows):
                cell = cells + 3 * (first[row] * width + second[row])
                mass, loss = cell[0] + own[3 * row], cell[1] + own[3 * row + 1]
                cell[2] += own[3 * row + 2]
                cell[0], cell[1] = mass, loss
