"""Cuts a ranking into bins of equal mass, such as deciles."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.numbers import check_whole
from fourfold.summaries.binary.score_table import ScoreTable


class RankBins(NamedTuple):
    """An entry for each bin, the most positive scores first. NaN stands for what is undefined."""

    threshold: Array  # it calls this bin positive, and those before it
    rows: Array
    events: Array
    mean_score: Array
    event_rate: Array
    lift: Array
    # At the threshold:
    recall: Array
    cumulative_lift: Array
    ks: Array


def equal_bins(masses: Array, bins: int) -> Array:
    """Where each bin starts. An entry goes whole to the bin that holds its middle, so some bins may vanish."""
    passed = np.cumsum(masses, dtype=float)
    places = np.minimum(np.floor((passed - masses / 2) / passed[-1] * bins - 1e-9), bins - 1).clip(0)
    return np.flatnonzero(np.diff(places, prepend=-1))


def rank_bins(table: ScoreTable, bins: int, means: Array | None = None) -> RankBins:
    """`means` are the blocks' mean scores, where a block holds more than one score."""
    masses, kind = table.masses.sum(axis=0), table.score_type
    starts = equal_bins(masses, check_whole("bins", bins, 1, 1000))
    events, others = np.add.reduceat(table.masses, starts, axis=1)
    rows, lowest = events + others, table.scores[np.append(starts[1:], len(masses)) - 1]
    with np.errstate(all="ignore"):
        shares = masses / rows.repeat(np.diff(starts, append=len(masses)))
        mean = np.add.reduceat(
            shares * (kind.probabilities(table.scores) if means is None else means), starts
        )
        recall, fpr, called = (np.cumsum(each) / each.sum() for each in (events, others, rows))
        rate, prevalence = events / rows, events.sum() / rows.sum()
        return RankBins(
            kind.turned(lowest),
            rows,
            events,
            kind.turned(mean),
            rate,
            rate / prevalence,
            recall,
            recall / called,
            recall - fpr,
        )
