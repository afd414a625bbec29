"""The inner loops of the search for slices, which NumPy runs several times more slowly."""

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


def find_bins(const double[::1] values, const double[::1] edges, uint8_t[::1] bins):
    """How many of 255 rising edges each value reaches. Eight searches at a time, with no branch to mispredict."""
    cdef Py_ssize_t[8] found
    cdef Py_ssize_t group, lane, lanes, step, rows = values.shape[0]
    with nogil:
        for group in range((rows + 7) >> 3):
            lanes, step = min(8, rows - 8 * group), 128
            for lane in range(8):
                found[lane] = 0
            while step:
                for lane in range(lanes):
                    found[lane] += step * (values[8 * group + lane] >= edges[found[lane] + step - 1])
                step >>= 1
            for lane in range(lanes):
                bins[8 * group + lane] = <uint8_t>found[lane]
