"""Splits rows into score ranges, then sorts and reads each range alone.

Range r holds the keys in (splitters[r - 1], splitters[r]]. A row is stored as its key's distance from the
start of its range, doubled, plus its label. One splitter always halves the key space, so that this fits.
"""

import numpy as np

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport INT64_MAX, UINT64_MAX, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from fourfold.kernels._buffers cimport is_plain, is_plain_integers, run_end
from fourfold.kernels._sort cimport Bare, Item, Loaded, Sorter, bit_length, counters_needed, float_key, sort_items
from fourfold.kernels._sweep cimport Sweep, add_block, add_negatives

cdef enum:
    BATCH = 256  # keys are made this many at a time, so that the loops over them vectorise
    LOOKUP_BITS = 14

cdef enum Kind:
    FLOAT64, FLOAT32, INT64, UINT64

cdef dict KINDS = {np.dtype("f8"): FLOAT64, np.dtype("f4"): FLOAT32, np.dtype("i8"): INT64, np.dtype("u8"): UINT64}

cdef extern from "dispatch.h":
    void PREFETCH(const void*) nogil


cdef void __fastcall sort_range(
    void* items, void* spare, uint32_t* counters, Py_ssize_t size, int loaded
) noexcept nogil:
    if loaded:
        sort_items(<Loaded*>items, <Loaded*>spare, counters, size, <Sorter>sort_range)
    else:
        sort_items(<Bare*>items, <Bare*>spare, counters, size, <Sorter>sort_range)


cdef void __fastcall make_keys(
    const char* scores, int kind, Py_ssize_t start, Py_ssize_t size, uint64_t* keys
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint64_t flip = INT64_MAX if kind == INT64 else UINT64_MAX
    if kind == FLOAT64:
        for i in range(size):
            keys[i] = float_key((<const double*>scores)[start + i])
    elif kind == FLOAT32:
        for i in range(size):
            keys[i] = float_key((<const float*>scores)[start + i])
    else:
        for i in range(size):
            keys[i] = (<const uint64_t*>scores)[start + i] ^ flip


cdef inline void store_score(char* scores, Kind kind, Py_ssize_t place, uint64_t key) noexcept nogil:
    cdef double score
    cdef uint64_t bits = key ^ (((key >> 63) - 1) >> 1)
    memcpy(&score, &bits, 8)
    if kind == FLOAT64:
        (<double*>scores)[place] = score
    elif kind == FLOAT32:
        (<float*>scores)[place] = <float>score
    else:
        (<uint64_t*>scores)[place] = key ^ (<uint64_t>INT64_MAX if kind == INT64 else UINT64_MAX)


cdef char* address(array) except NULL:
    cdef const uint8_t[::1] memory = array.view(np.uint8)
    return <char*>&memory[0]


cdef void* zeroed(size_t count, size_t size) except NULL:
    cdef void* memory = calloc(count, size)
    if memory == NULL:
        raise MemoryError
    return memory


def score_keys(scores):
    """Integers that rise as the scores fall, and are equal exactly where the scores are."""
    keys = np.empty(len(scores), np.uint64)
    if len(scores):
        make_keys(address(scores), KINDS[scores.dtype], 0, len(scores), <uint64_t*>address(keys))
    return keys


cdef struct Table:
    # Where the distinct scores, their counts of rows and, if they are wanted, the rows' numbers are written
    char* scores
    char* positives
    char* negatives
    char* order
    Kind kind
    bint byte_counts, short_order


cdef Table table_of(scores, counts, order) except *:
    positives, negatives = counts
    cdef Table table = Table(
        address(scores), address(positives), address(negatives), NULL, KINDS[scores.dtype], counts.itemsize == 1, False
    )
    if order is not None:
        table.order, table.short_order = address(order), order.itemsize == 4
    return table


cdef inline Py_ssize_t write_sorted(
    Table table, Item* items, Py_ssize_t size, uint64_t floor, Py_ssize_t place, Py_ssize_t rank
) noexcept nogil:
    """Write blocks from `place` on and rows from `rank` on, a block's positives first. Gives the next place."""
    cdef Py_ssize_t at = 0, start, positives, row, spot
    cdef Py_ssize_t[2] spots
    while at < size:
        start, positives = at, items[at].key & 1
        at += 1
        while at < size and (items[at].key ^ items[start].key) <= 1:
            positives += items[at].key & 1
            at += 1
        store_score(table.scores, table.kind, place, floor + (items[start].key >> 1))
        if table.byte_counts:
            (<uint8_t*>table.positives)[place], (<uint8_t*>table.negatives)[place] = positives, at - start - positives
        else:
            (<int64_t*>table.positives)[place], (<int64_t*>table.negatives)[place] = positives, at - start - positives
        place += 1
        if Item is Loaded:
            spots[1], spots[0] = rank + start, rank + start + positives
            for row in range(start, at):
                spot = spots[items[row].key & 1]
                spots[items[row].key & 1] += 1
                if table.short_order:
                    (<int32_t*>table.order)[spot] = <int32_t>items[row].load.row
                else:
                    (<int64_t*>table.order)[spot] = items[row].load.row
    return place


cdef Py_ssize_t sort_runs(
    Table table, Item* items, Py_ssize_t largest, const uint8_t[::1] truth, const char* scores,
    const int64_t[::1] starts, int64_t[::1] firsts,
) noexcept nogil:
    cdef Item* spare = items + largest
    cdef uint64_t* keys = <uint64_t*>spare
    cdef Py_ssize_t place = 0, run, row, start, size, front, back
    for run in range(starts.shape[0]):
        start = starts[run]
        size = run_end(starts, run, truth.shape[0]) - start
        front, back = 0, size - 1
        make_keys(scores, table.kind, start, size, keys)
        # The sort reads 63 bits of a key, so the top bit first parts the rows in two.
        for row in range(size):
            items[front].key = items[back].key = (keys[row] << 1) | truth[start + row]
            if Item is Loaded:
                items[front].load.row = items[back].load.row = start + row
            front += 1 - (keys[row] >> 63)
            back -= keys[row] >> 63
        sort_range(items, spare, <uint32_t*>(spare + largest), front, Item is Loaded)
        sort_range(items + front, spare, <uint32_t*>(spare + largest), size - front, Item is Loaded)
        firsts[run] = place
        place = write_sorted(table, items, front, 0, place, start)
        place = write_sorted(table, items + front, size - front, <uint64_t>1 << 63, place, start + front)
    return place


def write_runs(const uint8_t[::1] truth, scores, const int64_t[::1] starts, distinct, counts, order, int64_t[::1] firsts):
    """Sorts each run of rows alone, and writes its table and where that starts. Gives the number of blocks."""
    cdef Table table = table_of(distinct, counts, order)
    cdef const char* source = address(scores)
    cdef Py_ssize_t run, blocks, largest = 0
    for run in range(starts.shape[0]):
        largest = max(largest, run_end(starts, run, truth.shape[0]) - starts[run])
    cdef void* items = malloc(2 * largest * sizeof(Loaded) + counters_needed(largest) * sizeof(uint32_t))
    if items == NULL:
        raise MemoryError
    with nogil:
        if table.order:
            blocks = sort_runs(table, <Loaded*>items, largest, truth, source, starts, firsts)
        else:
            blocks = sort_runs(table, <Bare*>items, largest, truth, source, starts, firsts)
    free(items)
    return blocks


cdef struct Block:
    double positives, negatives, positive_squares, negative_squares


cdef inline Py_ssize_t read_block(
    Item* items, Py_ssize_t at, Py_ssize_t stop, double scale, Block* block
) noexcept nogil:
    """Total the rows tied with the one at `at`, and return the place after them."""
    cdef uint64_t key = items[at].key | 1
    cdef Py_ssize_t start = at, positives = 0
    cdef double weight, positive, negative
    block[0] = Block(0, 0, 0, 0)
    while True:
        if Item is Bare:
            positives += items[at].key & 1
        else:
            weight = items[at].load.weight * scale
            positive = weight * <int>(items[at].key & 1)
            negative = weight - positive
            block.positives += positive
            block.negatives += negative
            block.positive_squares += positive * positive
            block.negative_squares += negative * negative
        at += 1
        if at == stop or (items[at].key | 1) != key:
            break
    if Item is Bare:
        block.positives = positives
        block.negatives = at - start - positives
    return at


cdef inline uint64_t label_at(Py_buffer* truth, Py_ssize_t row) noexcept:
    if truth.itemsize == 8:
        return (<uint64_t*>truth.buf)[row]
    if truth.itemsize == 4:
        return (<uint32_t*>truth.buf)[row]
    return (<uint16_t*>truth.buf)[row] if truth.itemsize == 2 else (<uint8_t*>truth.buf)[row]


cdef sweep_halves(Py_buffer* truth, Py_buffer* scores):
    """The two ranges of the halving splitter fill one array from both ends."""
    cdef Py_ssize_t rows = scores.shape[0], row, at, stop, front = 0, back = rows - 1
    cdef Bare* items = <Bare*>malloc(2 * rows * sizeof(Bare) + counters_needed(rows) * sizeof(uint32_t))
    if items == NULL:
        raise MemoryError
    cdef uint64_t* keys = <uint64_t*>(items + rows)
    cdef uint64_t key, label, unusual = 0, highest = float_key(INFINITY), span = float_key(-INFINITY) - highest
    cdef Sweep sweep = Sweep(0, 0, 0, 0, 0, 0)
    cdef Block block
    make_keys(<char*>scores.buf, FLOAT64 if scores.itemsize == 8 else FLOAT32, 0, rows, keys)
    for row in range(rows):
        key, label = keys[row], label_at(truth, row)
        unusual |= (label >> 1) | (key - highest > span)  # NaN's keys lie beyond the infinities'
        items[front].key = items[back].key = (key << 1) | label
        front += 1 - (key >> 63)
        back -= key >> 63
    if not unusual:
        with nogil:
            for row in range(2):
                at, stop = front * row, rows if row else front
                sort_range(items + at, keys, <uint32_t*>(keys + rows), stop - at, False)
                while at < stop:
                    at = read_block(items, at, stop, 1, &block)
                    add_block(&sweep, block.positives, block.negatives)
    free(items)
    return None if unusual else (sweep.wins, sweep.losses, sweep.credit, sweep.positives)


def sweep_plain(truth, scores):
    """The four sums of plain arrays of 0 and 1 and of floats, with no NaN. For any other numbers, None."""
    cdef Py_buffer labels, values
    PyObject_GetBuffer(truth, &labels, PyBUF_RECORDS_RO)
    try:
        PyObject_GetBuffer(scores, &values, PyBUF_RECORDS_RO)
        try:
            if is_plain_integers(&labels) and values.format[0] in b"df" and is_plain(&values):
                return sweep_halves(&labels, &values) if labels.shape[0] == values.shape[0] else None
        finally:
            PyBuffer_Release(&values)
    finally:
        PyBuffer_Release(&labels)


cdef class Ranges:
    """One sort. Call `count` for each chunk of rows, `plan`, `scatter` for each chunk, then read the groups.

    All arrays are contiguous and aligned. Rows carry their weight, or their position if `numbered`.
    """

    cdef readonly Py_ssize_t chunks, groups
    cdef readonly bint long_ties  # once sorted: whether a byte may be too small to count the rows of some score
    cdef object owners
    cdef const char* scores
    cdef const uint8_t* truth
    cdef const double* weights
    cdef double scale
    cdef Kind kind
    cdef bint numbered, loaded
    cdef Py_ssize_t rows, width, chunk_rows, ranges, group_ranges
    cdef uint64_t* splitters
    cdef uint64_t* floors
    cdef uint16_t* lookup
    cdef uint64_t lookup_low, last_cell
    cdef int lookup_shift, first_step
    cdef uint16_t* codes  # each row's range, doubled, plus its label
    cdef char* items
    cdef int64_t* counts  # by chunk and code
    cdef double* masses  # by chunk and code
    cdef int64_t* cursors  # by chunk and range
    cdef int64_t* starts  # by range
    cdef double* above  # by code

    def __cinit__(
        self, truth, scores, weights, double scale, bint numbered,
        const uint64_t[::1] splitters, Py_ssize_t chunk_rows, Py_ssize_t group_ranges,
    ):
        self.rows = len(scores)
        self.numbered = numbered
        self.loaded = numbered or weights is not None
        # NumPy asks the system for huge pages, which makes the first write to these far cheaper.
        codes = np.empty(self.rows, np.uint16)
        items = np.empty(self.rows * (2 if self.loaded else 1), np.uint64)
        self.owners = [codes, items, truth, scores, weights]
        self.codes = <uint16_t*>address(codes)
        self.items = address(items)
        self.truth = <uint8_t*>address(truth)
        self.scores = address(scores)
        self.weights = NULL if weights is None else <double*>address(weights)
        self.scale = scale
        self.kind = KINDS[scores.dtype]
        self.width = scores.itemsize
        self.chunk_rows = chunk_rows
        self.chunks = (self.rows + chunk_rows - 1) // chunk_rows
        self.ranges = splitters.shape[0] + 1
        self.group_ranges = group_ranges
        self.groups = (self.ranges + group_ranges - 1) // group_ranges
        self.counts = <int64_t*>zeroed(self.chunks * self.ranges * 2, sizeof(int64_t))
        self.masses = <double*>zeroed(self.chunks * self.ranges * 2, sizeof(double))
        self.cursors = <int64_t*>zeroed(self.chunks * self.ranges, sizeof(int64_t))
        self.starts = <int64_t*>zeroed(self.ranges + 1, sizeof(int64_t))
        self.above = <double*>zeroed(self.ranges * 2, sizeof(double))
        self.floors = <uint64_t*>zeroed(self.ranges, sizeof(uint64_t))
        # The search may step past the last splitter, so the end is padded with keys that nothing exceeds.
        self.splitters = <uint64_t*>zeroed(self.ranges * 3, sizeof(uint64_t))
        cdef Py_ssize_t r
        for r in range(self.ranges * 3):
            self.splitters[r] = splitters[r] if r < self.ranges - 1 else UINT64_MAX
        for r in range(1, self.ranges):
            self.floors[r] = splitters[r - 1] + 1
        self.build_lookup()

    def __dealloc__(self):
        free(self.counts)
        free(self.masses)
        free(self.cursors)
        free(self.starts)
        free(self.above)
        free(self.floors)
        free(self.splitters)
        free(self.lookup)

    cdef build_lookup(self):
        """A table from a key's leading bits to the first range that it can be in."""
        cdef Py_ssize_t first = 0, last = self.ranges - 2
        # The halving splitter lies far from the rest when all scores have one sign: leave it out of the table.
        if last > 0 and self.splitters[last] == <uint64_t>INT64_MAX:
            last -= 1
        elif last > 0 and self.splitters[0] == <uint64_t>INT64_MAX:
            first = 1
        self.lookup_low = self.splitters[first]
        cdef uint64_t span = self.splitters[last] - self.lookup_low
        self.lookup_shift = max(0, bit_length(span) - LOOKUP_BITS)
        cdef Py_ssize_t cells = (span >> self.lookup_shift) + 1
        self.lookup = <uint16_t*>zeroed(cells + 1, sizeof(uint16_t))
        cdef Py_ssize_t cell, r = 0, crowd = 0
        for cell in range(1, cells):
            while self.splitters[r] < self.lookup_low + (<uint64_t>cell << self.lookup_shift):
                r += 1
            self.lookup[cell] = r
            crowd = max(crowd, r - self.lookup[cell - 1])
        # One more cell takes all later keys. Where no cell holds two splitters, one comparison finds the range.
        self.last_cell, self.lookup[cells] = cells, last + 1
        crowd = max(crowd, last + 1 - r)
        self.first_step = 1 << (bit_length(crowd) - 1)

    def count(self, Py_ssize_t chunk):
        """Find each row's range, and total the rows by range and label."""
        cdef uint64_t[BATCH] keys
        cdef uint32_t[BATCH] found
        cdef Py_ssize_t start = chunk * self.chunk_rows, stop = min(start + self.chunk_rows, self.rows)
        cdef Py_ssize_t size, i
        cdef int64_t* counts = self.counts + chunk * self.ranges * 2
        cdef double* masses = self.masses + chunk * self.ranges * 2
        cdef const uint64_t* splitters = self.splitters
        cdef const uint16_t* lookup = self.lookup
        cdef const uint8_t* truth = self.truth
        cdef uint16_t* codes = self.codes
        cdef uint64_t low = self.lookup_low, last_cell = self.last_cell
        cdef int shift = self.lookup_shift
        cdef uint32_t step, code
        with nogil:
            while start < stop:
                size = min(<Py_ssize_t>BATCH, stop - start)
                make_keys(self.scores, self.kind, start, size, keys)
                for i in range(size):
                    found[i] = lookup[min((max(keys[i], low) - low) >> shift, last_cell)]
                # A binary search of fixed depth has no branch to mispredict.
                step = self.first_step
                while step > 1:
                    for i in range(size):
                        found[i] += step * (splitters[found[i] + step - 1] < keys[i])
                    step >>= 1
                for i in range(size):
                    PREFETCH(self.scores + (start + i + BATCH) * self.width)
                    code = 2 * (found[i] + (splitters[found[i]] < keys[i])) + truth[start + i]
                    codes[start + i] = code
                    counts[code] += 1
                if self.weights:
                    for i in range(start, start + size):
                        masses[codes[i]] += self.weights[i] * self.scale
                start += size

    def plan(self):
        """Give each chunk its place in each range, and each range the mass above it."""
        cdef Py_ssize_t r, chunk, label, entry
        cdef int64_t place = 0
        cdef double[2] passed = [0, 0]
        for r in range(self.ranges):
            self.above[2 * r], self.above[2 * r + 1] = passed[0], passed[1]
            for chunk in range(self.chunks):
                self.cursors[chunk * self.ranges + r] = place
                for label in range(2):
                    entry = 2 * (chunk * self.ranges + r) + label
                    place += self.counts[entry]
                    passed[label] += self.masses[entry] if self.weights else self.counts[entry]
            self.starts[r + 1] = place

    def scatter(self, Py_ssize_t chunk):
        with nogil:
            if self.loaded:
                scatter_chunk(self, <Loaded*>self.items, chunk)
            else:
                scatter_chunk(self, <Bare*>self.items, chunk)

    def sweep(self, Py_ssize_t group):
        """Sort a group of ranges, and return its wins, losses, precision credit and positives."""
        cdef Sweep sweep = Sweep(0, 0, 0, 0, 0, 0)
        if self.loaded:
            sort_group(self, <Loaded*>self.items, group, &sweep)
        else:
            sort_group(self, <Bare*>self.items, group, &sweep)
        return sweep.wins, sweep.losses, sweep.credit, sweep.positives

    def sort(self, Py_ssize_t group):
        """Sort a group of ranges, and return how many distinct scores it has."""
        if self.loaded:
            return sort_group(self, <Loaded*>self.items, group, NULL)
        return sort_group(self, <Bare*>self.items, group, NULL)

    def write_counts(self, Py_ssize_t group, Py_ssize_t place, scores, counts, order):
        """From `place` on, write a sorted group's distinct scores and their counts and, if numbered, its rows."""
        cdef Table table = table_of(scores, counts, order)
        cdef Py_ssize_t r, at, size
        with nogil:
            for r in range(group * self.group_ranges, self.group_end(group)):
                at, size = self.starts[r], self.starts[r + 1] - self.starts[r]
                if self.numbered:
                    place = write_sorted(table, <Loaded*>self.items + at, size, self.floors[r], place, at)
                else:
                    place = write_sorted(table, <Bare*>self.items + at, size, self.floors[r], place, at)

    def write_masses(self, Py_ssize_t group, Py_ssize_t place, scores, double[:, ::1] masses, double[:, ::1] norms):
        """For weighted rows: the scores, their masses, and the root of each sum of squared weights."""
        cdef char* out = address(scores)
        cdef Loaded* items = <Loaded*>self.items
        cdef Py_ssize_t r, at
        cdef double unscale = 1 / self.scale
        cdef Block block
        with nogil:
            for r in range(group * self.group_ranges, self.group_end(group)):
                at = self.starts[r]
                while at < self.starts[r + 1]:
                    store_score(out, self.kind, place, self.floors[r] + (items[at].key >> 1))
                    at = read_block(items, at, self.starts[r + 1], self.scale, &block)
                    masses[0, place] = block.positives * unscale
                    masses[1, place] = block.negatives * unscale
                    norms[0, place] = sqrt(block.positive_squares) * unscale
                    norms[1, place] = sqrt(block.negative_squares) * unscale
                    place += 1

    def write_places(self, Py_ssize_t group, Py_ssize_t place, scores, int64_t[::1] blocks, int64_t[::1] order):
        """Write a sorted group's distinct scores, each row's index among them, and the rows in order."""
        cdef char* out = address(scores)
        cdef Loaded* items = <Loaded*>self.items
        cdef Py_ssize_t r, at
        with nogil:
            for r in range(group * self.group_ranges, self.group_end(group)):
                for at in range(self.starts[r], self.starts[r + 1]):
                    if at == self.starts[r] or (items[at].key ^ items[at - 1].key) > 1:
                        store_score(out, self.kind, place, self.floors[r] + (items[at].key >> 1))
                        place += 1
                    order[at] = items[at].load.row
                    blocks[items[at].load.row] = place - 1

    cdef inline Py_ssize_t group_end(self, Py_ssize_t group) noexcept nogil:
        return min((group + 1) * self.group_ranges, self.ranges)


cdef void scatter_chunk(Ranges self, Item* items, Py_ssize_t chunk) noexcept nogil:
    cdef uint64_t[BATCH] keys
    cdef Py_ssize_t start = chunk * self.chunk_rows, stop = min(start + self.chunk_rows, self.rows)
    cdef Py_ssize_t size, i, place
    cdef int64_t* cursors = self.cursors + chunk * self.ranges
    cdef const uint64_t* floors = self.floors
    cdef const uint16_t* codes = self.codes
    cdef uint32_t code
    while start < stop:
        size = min(<Py_ssize_t>BATCH, stop - start)
        make_keys(self.scores, self.kind, start, size, keys)
        for i in range(size):
            PREFETCH(self.scores + (start + i + BATCH) * self.width)
            code = codes[start + i]
            place = cursors[code >> 1]
            cursors[code >> 1] = place + 1
            PREFETCH(items + place + 8)
            items[place].key = ((keys[i] - floors[code >> 1]) << 1) | (code & 1)
            if Item is Loaded:
                if self.numbered:
                    items[place].load.row = start + i
                else:
                    items[place].load.weight = self.weights[start + i]
        start += size


cdef bint sweep_untied(Bare* items, Py_ssize_t size, uint32_t* places, Sweep* total) noexcept nogil:
    """Where no scores tie, each run of negatives can be one block. Gives False, and adds nothing, if some do."""
    cdef Py_ssize_t i, positives = 0, passed = 0
    cdef Sweep sweep = total[0]
    for i in range(size):
        PREFETCH(items + i + size)  # the next range
        if i and (items[i].key ^ items[i - 1].key) <= 1:
            return False
        places[positives] = i
        positives += items[i].key & 1
    for i in range(positives):
        add_negatives(&sweep, places[i] - passed)
        add_block(&sweep, 1, 0)
        passed = places[i] + 1
    add_negatives(&sweep, size - passed)
    total[0] = sweep
    return True


cdef Py_ssize_t sort_group(Ranges self, Item* items, Py_ssize_t group, Sweep* total) except -1:
    """Sort each range and, while it is still in cache, sweep it or else count its distinct scores."""
    cdef Py_ssize_t r, i, at, stop, size, largest = 1, distinct = 0
    cdef Py_ssize_t first = group * self.group_ranges, last = self.group_end(group)
    cdef Block block
    cdef Sweep sweep = Sweep(self.above[2 * first + 1], self.above[2 * first], 0, 0, 0, 0)
    for r in range(first, last):
        if self.floors[r] != self.splitters[r]:
            largest = max(largest, self.starts[r + 1] - self.starts[r])
    cdef Item* spare = <Item*>malloc(largest * sizeof(Item) + counters_needed(largest) * sizeof(uint32_t))
    if spare == NULL:
        raise MemoryError
    with nogil:
        for r in range(first, last):
            at, stop = self.starts[r], self.starts[r + 1]
            size = stop - at
            if self.floors[r] != self.splitters[r]:
                sort_range(items + at, spare, <uint32_t*>(spare + largest), size, self.loaded)
            if total:
                if Item is Bare:
                    if size <= largest and sweep_untied(items + at, size, <uint32_t*>spare, &sweep):
                        continue
                while at < stop:
                    PREFETCH(items + at + size)  # the next range
                    at = read_block(items, at, stop, self.scale, &block)
                    add_block(&sweep, block.positives, block.negatives)
            else:
                distinct += at < stop
                for i in range(at + 1, stop):
                    distinct += (items[i].key ^ items[i - 1].key) > 1
                # 256 tied rows hold two of these places.
                for i in range(at + 128, stop, 128):
                    if (items[i].key ^ items[i - 128].key) <= 1:
                        self.long_ties = True
    free(spare)
    if total:
        total[0] = sweep
    return distinct
