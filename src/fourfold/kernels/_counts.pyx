"""Single passes that check, count and total rows."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from fourfold.kernels._buffers cimport is_plain_integers

ctypedef fused Word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused Code:
    uint8_t
    int32_t
    int64_t

ctypedef fused Float:
    float
    double

cdef extern from "dispatch.h":
    void PREFETCH(const void*) nogil
    const char* chosen_clones()

VECTOR_CODE = chosen_clones().decode("ascii")


cdef inline void count_words(const Word* truth, const Word* predicted, Py_ssize_t size, uint64_t* out) noexcept nogil:
    cdef Py_ssize_t start = 0, i, stop
    cdef Word both, true, called, bits = 0
    # Sums stay in the labels' own width, which packs the most into a vector. A byte can count 128 rows.
    cdef Py_ssize_t stride = 128 if Word is uint8_t else 32768
    while start < size:
        stop = min(size, start + stride)
        both = true = called = 0
        for i in range(start, stop):
            both += truth[i] & predicted[i]
            true += truth[i]
            called += predicted[i]
            bits |= truth[i] | predicted[i]
        out[0] += both
        out[1] += true
        out[2] += called
        start = stop
    out[3] = bits


cdef void __fastcall count_any(
    const void* truth, const void* predicted, int width, Py_ssize_t size, uint64_t* out
) noexcept nogil:
    if width == 1:
        count_words(<uint8_t*>truth, <uint8_t*>predicted, size, out)
    elif width == 2:
        count_words(<uint16_t*>truth, <uint16_t*>predicted, size, out)
    elif width == 4:
        count_words(<uint32_t*>truth, <uint32_t*>predicted, size, out)
    else:
        count_words(<uint64_t*>truth, <uint64_t*>predicted, size, out)


def count_ones(const uint8_t[::1] truth, const uint8_t[::1] predicted, int width):
    """Given the bytes of two integer arrays: the ones in both, in each, and the OR of all entries."""
    cdef uint64_t[4] out = [0, 0, 0, 0]
    with nogil:
        count_any(&truth[0], &predicted[0], width, truth.shape[0] // width, out)
    return out[0], out[1], out[2], out[3]


cdef inline bint pair_words(
    const Word* truth, const Word* predicted, Py_ssize_t rows, uint64_t classes, int64_t* cells
) noexcept:
    cdef Py_ssize_t i
    cdef Word highest = 0
    for i in range(rows):
        highest = max(highest, max(truth[i], predicted[i]))
    if highest >= classes:
        return False
    for i in range(rows):
        cells[truth[i] * classes + predicted[i]] += 1
    return True


cdef int __fastcall pair_any(
    const void* truth, const void* predicted, int width, Py_ssize_t rows, uint64_t classes, int64_t* cells
) noexcept:
    if width == 1:
        return pair_words(<uint8_t*>truth, <uint8_t*>predicted, rows, classes, cells)
    if width == 2:
        return pair_words(<uint16_t*>truth, <uint16_t*>predicted, rows, classes, cells)
    if width == 4:
        return pair_words(<uint32_t*>truth, <uint32_t*>predicted, rows, classes, cells)
    return pair_words(<uint64_t*>truth, <uint64_t*>predicted, rows, classes, cells)


cdef class PairCounter:
    """Adds batches of integer labels, from 0 up, to a square int64 matrix with a row for each true label."""

    cdef readonly object matrix
    cdef object truth_dtype, predicted_dtype
    cdef int64_t[:, ::1] cells

    # Read without their sign, negative labels of any width lie at or above this.
    MOST_CLASSES = 128

    def __init__(self, matrix, truth_dtype, predicted_dtype):
        self.cells = self.matrix = matrix
        self.truth_dtype, self.predicted_dtype = truth_dtype, predicted_dtype

    def add(self, truth, predicted):
        """Gives False, and counts nothing, unless the arrays are plain, alike and within the classes."""
        if truth.dtype != self.truth_dtype or predicted.dtype != self.predicted_dtype:
            return False
        cdef Py_buffer first, second
        PyObject_GetBuffer(truth, &first, PyBUF_RECORDS_RO)
        try:
            PyObject_GetBuffer(predicted, &second, PyBUF_RECORDS_RO)
            counted = self.count(&first, &second)
            PyBuffer_Release(&second)
        finally:
            PyBuffer_Release(&first)
        return counted

    cdef bint count(self, Py_buffer* truth, Py_buffer* predicted) noexcept:
        if not (is_plain_integers(truth) and is_plain_integers(predicted)):
            return False
        if truth.itemsize != predicted.itemsize or truth.len != predicted.len:
            return False
        cdef Py_ssize_t rows = truth.shape[0]
        if self.cells.shape[0] != 2:
            return pair_any(truth.buf, predicted.buf, truth.itemsize, rows, self.cells.shape[0], &self.cells[0, 0])
        cdef uint64_t[4] ones = [0, 0, 0, 0]
        count_any(truth.buf, predicted.buf, truth.itemsize, rows, ones)
        if ones[3] > 1:
            return False
        self.cells[1, 1] += ones[0]
        self.cells[1, 0] += ones[1] - ones[0]
        self.cells[0, 1] += ones[2] - ones[0]
        self.cells[0, 0] += rows - ones[1] - ones[2] + ones[0]
        return True


cdef inline uint64_t narrow_words(const Word* labels, Py_ssize_t size, uint8_t* out) noexcept nogil:
    cdef Py_ssize_t i
    cdef Word bits = 0
    for i in range(size):
        out[i] = <uint8_t>labels[i]
        bits |= labels[i]
    return bits


cdef uint64_t __fastcall narrow_any(const void* labels, int width, Py_ssize_t size, uint8_t* out) noexcept nogil:
    if width == 2:
        return narrow_words(<uint16_t*>labels, size, out)
    if width == 4:
        return narrow_words(<uint32_t*>labels, size, out)
    return narrow_words(<uint64_t*>labels, size, out)


def narrow(const uint8_t[::1] labels, uint8_t[::1] out):
    """Given the bytes of a wider integer array: copy each entry to one byte, and return the OR of them all."""
    cdef uint64_t bits
    with nogil:
        bits = narrow_any(&labels[0], labels.shape[0] // out.shape[0], out.shape[0], &out[0])
    return bits


def add_counts(const Code[::1] codes, int64_t[::1] counts):
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            counts[codes[i]] += 1


def list_rows(const int64_t[::1] codes, int64_t[::1] places, int64_t[::1] order):
    """Write each row's number at its code's place in `order`, and move that place on."""
    cdef Py_ssize_t i, last = codes.shape[0] - 1
    with nogil:
        for i in range(codes.shape[0]):
            PREFETCH(&places[codes[min(i + 64, last)]])
            PREFETCH(&order[0] + places[codes[min(i + 32, last)]])
            order[places[codes[i]]] = i
            places[codes[i]] += 1


def add_weights(
    const Code[::1] codes, const double[::1] weights, const double[::1] counts, double scale, double[:, ::1] sums
):
    """Add each row's scaled weight to sums[code, 0] and its square to sums[code, 1], `counts` times over."""
    cdef Py_ssize_t i
    cdef double weight, mass
    cdef bint repeated = counts is not None
    with nogil:
        for i in range(codes.shape[0]):
            weight = weights[i] * scale
            mass = weight * counts[i] if repeated else weight
            sums[codes[i], 0] += mass
            sums[codes[i], 1] += mass * weight


cdef enum:
    # The highest scores so far stay in the first cache for this many columns.
    COLUMNS = 2048


cdef inline bint top_floats(
    const Float* planes, Py_ssize_t width, const int32_t* order, Py_ssize_t classes, Py_ssize_t size, int32_t* out
) noexcept nogil:
    cdef Float[COLUMNS] highest
    cdef int32_t[COLUMNS] best
    cdef const Float* plane = planes + order[0] * width
    cdef Py_ssize_t i, rank
    cdef int32_t place, gaps = 0
    cdef Float score, before
    for i in range(size):
        highest[i], best[i] = plane[i], order[0]
    for rank in range(classes):
        place = order[rank]
        plane = planes + place * width
        for i in range(size):
            score, before = plane[i], highest[i]
            gaps |= score != score
            # A mask, since the compiler does not vectorise a store that may be skipped.
            best[i] ^= (best[i] ^ place) & -<int32_t>(score > before)
            highest[i] = score if score > before else before
    for i in range(size):
        out[i] = best[i]
    return not gaps


cdef bint __fastcall top_any(
    const void* planes, bint is_double, Py_ssize_t width, const int32_t* order, Py_ssize_t classes, Py_ssize_t size,
    int32_t* out
) noexcept nogil:
    if is_double:
        return top_floats(<double*>planes, width, order, classes, size, out)
    return top_floats(<float*>planes, width, order, classes, size, out)


def mark_top(
    const Float[:, :, ::1] scores, const int32_t[::1] order, Py_ssize_t start, Py_ssize_t stop, int32_t[::1] out
):
    """Write the class of highest score for a run of the elements. Gives False if a score is NaN."""
    cdef Py_ssize_t width = scores.shape[2], size
    cdef bint complete = True
    with nogil:
        while start < stop and complete:
            size = min(<Py_ssize_t>COLUMNS, stop - start, width - start % width)
            complete = top_any(
                &scores[start // width, 0, start % width], Float is double, width, &order[0], order.shape[0], size,
                &out[start]
            )
            start += size
    return complete
