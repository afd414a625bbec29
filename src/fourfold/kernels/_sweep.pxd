"""What one block of tied scores adds to ROC AUC and average precision, given the rows that score higher."""

from libc.float cimport DBL_MIN


cdef inline double pairs_below(double mass, double others_above, double others_tied) noexcept nogil:
    """The pairs in which these rows rank below a row of the other class. A tie counts half."""
    return mass * (others_above + 0.5 * others_tied)


cdef inline double precision_credit(double positives, double tp, double fp) noexcept nogil:
    # DBL_MIN keeps an empty top block from being 0/0, and changes no other quotient.
    return positives * (tp / (tp + fp + DBL_MIN))


cdef struct Sweep:
    double tp, fp  # the mass passed so far
    double wins, losses, credit, positives


cdef inline void add_block(Sweep* sweep, double positives, double negatives) noexcept nogil:
    sweep.wins += pairs_below(negatives, sweep.tp, positives)
    sweep.losses += pairs_below(positives, sweep.fp, negatives)
    sweep.tp += positives
    sweep.fp += negatives
    sweep.credit += precision_credit(positives, sweep.tp, sweep.fp)
    sweep.positives += positives


cdef inline void add_negatives(Sweep* sweep, double negatives) noexcept nogil:
    """A block with no positives needs no division."""
    sweep.wins += pairs_below(negatives, sweep.tp, 0)
    sweep.fp += negatives
