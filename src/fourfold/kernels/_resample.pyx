"""The Poisson bootstrap. A draw is a hash of the seed, the unit and the replicate, so none is stored."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from fourfold.kernels._sweep cimport pairs_below, precision_credit

cdef enum:
    LANES = 64

REPLICATES_PER_SWEEP = LANES

cdef extern from "dispatch.h":
    pass


cdef inline double larger(double first, double second) noexcept nogil:
    return first if first > second else second


cdef inline double smaller(double first, double second) noexcept nogil:
    return first if first < second else second


cdef inline uint64_t mix(uint64_t seed, uint64_t number) noexcept nogil:
    """The SplitMix64 generator's output at a position."""
    cdef uint64_t x = seed + number * 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline uint32_t replicate_key(uint64_t seed, Py_ssize_t replicate) noexcept nogil:
    return <uint32_t>mix(seed, ~(<uint64_t>replicate))


cdef inline int32_t draw(uint64_t unit_key, uint32_t key) noexcept nogil:
    """A Poisson(1) count, in 32-bit arithmetic so that replicates run side by side in vector lanes."""
    cdef uint32_t x = (<uint32_t>unit_key ^ key) * 0x9E3779B1U
    x = ((x ^ (x >> 16)) + <uint32_t>(unit_key >> 32)) * 0x85EBCA6BU
    x = (x ^ (x >> 15)) * 0xC2B2AE35U
    # AVX2 compares only signed integers, and Clang would see through a shift.
    cdef int32_t u = <int32_t>(x ^ 0x80000000U)
    # 2^32 times P(count > k), less 2^31, for k from 0 to 9. The chance of more than 10 is 1e-8.
    return (
        (u < 567453480) + (u < -1012576690) + (u < -1802591774) + (u < -2065930136) + (u < -2131764726)
        + (u < -2144931644) + (u < -2147126130) + (u < -2147439628) + (u < -2147478816) + (u < -2147483170)
    )


cdef inline void draw_lanes(uint64_t unit_key, const uint32_t* keys, int32_t* counts) noexcept nogil:
    """A loop of its own, since beside doubles Clang fills only half of each vector with integers."""
    cdef Py_ssize_t lane
    for lane in range(LANES):
        counts[lane] = draw(unit_key, keys[lane])


cdef void __fastcall draw_all(uint64_t seed, uint32_t key, Py_ssize_t size, double* out) noexcept nogil:
    cdef Py_ssize_t unit
    for unit in range(size):
        out[unit] = draw(mix(seed, unit), key)


def draw_units(uint64_t seed, Py_ssize_t replicate, double[::1] out):
    """How many times each unit is in a replicate."""
    with nogil:
        draw_all(seed, replicate_key(seed, replicate), out.shape[0], &out[0])


cdef void __fastcall sweep_lanes(
    uint64_t seed, Py_ssize_t first, Py_ssize_t size,
    const int64_t* blocks, const uint8_t* truth, const int64_t* units, const double* masses, double* out,
) noexcept nogil:
    cdef uint32_t[LANES] keys
    cdef int32_t[LANES] counts
    cdef double[2][LANES] tied
    cdef double[LANES] tp, fp, wins, losses, credit
    cdef Py_ssize_t row, lane, label
    cdef double mass, drawn
    cdef bint goes_on, in_tie = False
    for lane in range(LANES):
        keys[lane] = replicate_key(seed, first + lane)
        tied[0][lane] = tied[1][lane] = tp[lane] = fp[lane] = wins[lane] = losses[lane] = credit[lane] = 0
    for row in range(size):
        draw_lanes(mix(seed, units[row]), keys, counts)
        mass, label = masses[row], truth[row]
        goes_on = row + 1 < size and blocks[row + 1] == blocks[row]
        if in_tie or goes_on:
            for lane in range(LANES):
                tied[label][lane] += mass * counts[lane]
            in_tie = goes_on
            for lane in range(0 if in_tie else LANES):
                losses[lane] += pairs_below(tied[1][lane], fp[lane], tied[0][lane])
                wins[lane] += pairs_below(tied[0][lane], tp[lane], tied[1][lane])
                tp[lane] += tied[1][lane]
                fp[lane] += tied[0][lane]
                credit[lane] += precision_credit(tied[1][lane], tp[lane], fp[lane])
                tied[0][lane] = tied[1][lane] = 0
        elif label:
            for lane in range(LANES):
                drawn = mass * counts[lane]
                losses[lane] += pairs_below(drawn, fp[lane], 0)
                tp[lane] += drawn
                credit[lane] += precision_credit(drawn, tp[lane], fp[lane])
        else:
            for lane in range(LANES):
                drawn = mass * counts[lane]
                wins[lane] += pairs_below(drawn, tp[lane], 0)
                fp[lane] += drawn
    for lane in range(LANES):
        out[4 * lane], out[4 * lane + 1] = wins[lane], losses[lane]
        out[4 * lane + 2], out[4 * lane + 3] = credit[lane], tp[lane]


def sweep_replicates(
    uint64_t seed, Py_ssize_t first, const int64_t[::1] blocks, const uint8_t[::1] truth,
    const int64_t[::1] units, const double[::1] masses, double[:, ::1] out,
):
    """Wins, losses, precision credit and positives of rows in score order, for replicates from `first` on."""
    with nogil:
        sweep_lanes(seed, first, blocks.shape[0], &blocks[0], &truth[0], &units[0], &masses[0], &out[0, 0])


cdef void __fastcall total_lanes(
    uint64_t seed, Py_ssize_t first, Py_ssize_t size, Py_ssize_t width,
    const int64_t* units, const int64_t* slots, const double* amounts, double* out,
) noexcept nogil:
    cdef uint32_t[LANES] keys
    cdef int32_t[LANES] counts
    cdef double[LANES] drawn
    cdef Py_ssize_t row, lane, entry
    cdef double amount
    cdef double* own
    for lane in range(LANES):
        keys[lane] = replicate_key(seed, first + lane)
    for row in range(size):
        draw_lanes(mix(seed, units[row]), keys, counts)
        for lane in range(LANES):
            drawn[lane] = counts[lane]
        for entry in range(row * width, (row + 1) * width):
            own, amount = out + LANES * slots[entry], amounts[entry]
            for lane in range(LANES):
                own[lane] += amount * drawn[lane]


def total_replicates(
    uint64_t seed, Py_ssize_t first, const int64_t[::1] units, const int64_t[:, ::1] slots,
    const double[:, ::1] amounts, double[:, ::1] out,
):
    """Adds each of a row's amounts to its slot, as often as the row is drawn. `out` is by slot and replicate."""
    with nogil:
        total_lanes(seed, first, slots.shape[0], slots.shape[1], &units[0], &slots[0, 0], &amounts[0, 0], &out[0, 0])


cdef void __fastcall corner_lanes(
    uint64_t seed, Py_ssize_t first, Py_ssize_t size,
    const int64_t* blocks, const uint8_t* truth, const int64_t* units, const double* masses, double* out,
) noexcept nogil:
    cdef uint32_t[LANES] keys
    cdef int32_t[LANES] counts
    cdef double[2][LANES] passed, whole, widest, before, after
    cdef double[LANES] gaps
    cdef Py_ssize_t row, lane, side, reading
    cdef double mass, tp, fp, up, across, gap, pairs
    for lane in range(LANES):
        keys[lane], gaps[lane] = replicate_key(seed, first + lane), 0
        passed[0][lane] = passed[1][lane] = 0
    # The first reading finds the totals.
    for reading in range(2):
        for side in range(2):
            for lane in range(LANES):
                whole[side][lane] = after[side][lane] = passed[side][lane]
                passed[side][lane] = widest[side][lane] = before[side][lane] = 0
        for row in range(size):
            draw_lanes(mix(seed, units[row]), keys, counts)
            mass, side = masses[row], 1 - truth[row]
            for lane in range(LANES):
                passed[side][lane] += mass * counts[lane]
            if not reading or (row + 1 < size and blocks[row + 1] == blocks[row]):
                continue
            for lane in range(LANES):
                # Both rates are multiplied by both totals, which spares the divisions.
                tp, fp, pairs = passed[0][lane], passed[1][lane], whole[0][lane] * whole[1][lane]
                up, across = tp * whole[1][lane], fp * whole[0][lane]
                gap = fabs(up - across)
                widest[0][lane] = larger(widest[0][lane], tp * (gap > gaps[lane]))
                widest[1][lane] = larger(widest[1][lane], fp * (gap > gaps[lane]))
                gaps[lane] = larger(gaps[lane], gap)
                before[0][lane] = larger(before[0][lane], tp * (up + across <= pairs))
                before[1][lane] = larger(before[1][lane], fp * (up + across <= pairs))
                after[0][lane] = smaller(after[0][lane], tp + whole[0][lane] * (up + across <= pairs))
                after[1][lane] = smaller(after[1][lane], fp + whole[1][lane] * (up + across <= pairs))
    for lane in range(LANES):
        for side in range(2):
            out[8 * lane + 4 * side], out[8 * lane + 4 * side + 1] = widest[side][lane], before[side][lane]
            out[8 * lane + 4 * side + 2], out[8 * lane + 4 * side + 3] = after[side][lane], whole[side][lane]


def corner_replicates(
    uint64_t seed, Py_ssize_t first, const int64_t[::1] blocks, const uint8_t[::1] truth,
    const int64_t[::1] units, const double[::1] masses, double[:, ::1] out,
):
    """By replicate, the TP and then the FP at four corners of the ROC curve.

    They are the farthest from the diagonal, the two on either side of where the error rates are equal, and the last.
    """
    with nogil:
        corner_lanes(seed, first, blocks.shape[0], &blocks[0], &truth[0], &units[0], &masses[0], &out[0, 0])
