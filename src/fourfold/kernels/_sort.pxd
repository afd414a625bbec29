"""An in-cache radix sort. A key's lowest bit carries the row's label and takes no part in the order."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

cdef struct Bare:
    uint64_t key

cdef union Load:
    double weight
    int64_t row

cdef struct Loaded:
    uint64_t key
    Load load

ctypedef fused Item:
    Bare
    Loaded

ctypedef void (*Sorter)(void*, void*, uint32_t*, Py_ssize_t, int) noexcept nogil

cdef enum:
    FEW = 24  # insertion sort is the quicker up to here
    MOST_BITS = 16


cdef inline uint64_t float_key(double score) noexcept nogil:
    """An integer that rises as the score falls. Adding zero turns -0.0 into 0.0."""
    cdef uint64_t bits
    score = score + 0.0
    memcpy(&bits, &score, 8)
    return bits ^ (((bits >> 63) - 1) >> 1)


cdef inline int bit_length(uint64_t value) noexcept nogil:
    cdef int length = 0, step = 32
    while step:
        if value >> step:
            value >>= step
            length += step
        step >>= 1
    return length + <int>value


cdef inline Py_ssize_t counters_needed(Py_ssize_t size) noexcept nogil:
    """A level with 2^b counters uses up b of a key's 63 bits, and b is at least 5 until the last level."""
    return min(26 * size, 4 << MOST_BITS) + 64


cdef inline void insert_all(Item* source, Item* target, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t taken, place
    cdef Item item
    for taken in range(size):
        item = source[taken]
        place = taken
        while place > 0 and target[place - 1].key > (item.key | 1):
            target[place] = target[place - 1]
            place -= 1
        target[place] = item


cdef inline void order_pairs(Item* items, Py_ssize_t size) noexcept nogil:
    """Put items 0 and 1 in order, then 2 and 3, and so on. It has no branch, so it vectorises."""
    cdef Py_ssize_t pair
    cdef uint64_t first, second
    cdef int64_t change
    for pair in range(size >> 1):
        first, second = items[2 * pair].key, items[2 * pair + 1].key
        items[2 * pair].key = min(first, second)
        items[2 * pair + 1].key = max(first, second)
        if Item is Loaded:
            change = (items[2 * pair].load.row ^ items[2 * pair + 1].load.row) & -<int64_t>(first > second)
            items[2 * pair].load.row ^= change
            items[2 * pair + 1].load.row ^= change


cdef inline void sort_items(Item* items, Item* spare, uint32_t* ends, Py_ssize_t size, Sorter again) noexcept nogil:
    """One counting pass spreads the items, and an insertion sort tidies each bucket.

    A crowded bucket goes to `again`, the caller, since Clang does not inline a function that calls itself.
    """
    if size <= FEW:
        insert_all(items, items, size)
        return
    cdef Py_ssize_t i, bucket
    cdef uint64_t low = items[0].key, high = low
    for i in range(size):
        low = min(low, items[i].key)
        high = max(high, items[i].key)
    low &= ~(<uint64_t>1)
    if high - low <= 1:
        return

    cdef int shift = max(1, bit_length(high - low) - min(bit_length(size), <int>MOST_BITS))
    cdef Py_ssize_t buckets = ((high - low) >> shift) + 1
    cdef uint32_t start = 0, count, fullest = 0
    memset(ends, 0, buckets * sizeof(uint32_t))
    for i in range(size):
        ends[(items[i].key - low) >> shift] += 1
    for bucket in range(buckets):
        count = ends[bucket]
        fullest = max(fullest, count)
        ends[bucket] = start
        start += count
    for i in range(size):
        bucket = (items[i].key - low) >> shift
        spare[ends[bucket]] = items[i]
        ends[bucket] += 1

    # Without this, skewed scores would crowd a few buckets and make the insertion sort quadratic.
    if fullest > FEW:
        start = 0
        for bucket in range(buckets):
            if ends[bucket] - start > FEW:
                again(spare + start, items + start, ends + buckets, ends[bucket] - start, Item is Loaded)
            start = ends[bucket]
    # Most buckets hold one or two items. Settling those without branches spares the insertion sort
    # a misprediction for each.
    for i in range(2):
        order_pairs(spare, size)
        order_pairs(spare + 1, size - 1)
    insert_all(spare, items, size)
