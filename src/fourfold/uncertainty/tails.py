"""Signs, in a sample, of a heavy tail. The rows that matter most are then often missing, and no variance shows them."""

from __future__ import annotations

import math

from fourfold.uncertainty.statistic import Statistic

# Log-normal weights leave more of the rows than this until their spread passes 1.
UNEVEN_WEIGHTS = 1 / 3
# With this many effective rows, a sample has seen enough of the tail.
ENOUGH_WEIGHTED, ENOUGH_LOSSES = 1000, 30


def has_heavy_weights(effective: float, scarcest: float, rows: int) -> bool:
    """`effective` is counted within each class and added, so that down-sampling a whole class does not count."""
    return effective < UNEVEN_WEIGHTS * rows and scarcest < ENOUGH_WEIGHTED


def rows_behind_loss(loss: Statistic, group: int) -> float:
    """The number of equal losses, among rows that have none, that would give this mean and variance."""
    value = loss.value.item(group)
    variance = (loss.clustering.row_variance if loss.clustering else loss.known_variance).item(group)
    return value**2 / variance if variance > 0 else math.inf
