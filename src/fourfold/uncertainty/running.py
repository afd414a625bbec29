"""Sums by cluster at every threshold of a ranking, in one pass that moves the rows across it one at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.groups import Segments
from fourfold.metrics.spans import SPAN_BLOCKS


def running_products(
    clusters: Array, cuts: Array, first: Array, steps: Array, products: Sequence[tuple[int, ...]], size: int
) -> Array:
    """By product and cut: the sum over clusters of a product of their totals, such as (0, 0) for the first squared.

    Entries come in order of cluster, and then of the cut at which each moves, from 1 to below `size`. `first` and
    `steps` have a row for each total: what an entry adds to it at cut 0, and what its move adds.
    """
    edges = np.append(np.flatnonzero(np.diff(clusters, prepend=-1)), len(clusters))
    # Whole clusters at a time, so that the work stays in cache.
    bounds = np.unique(np.searchsorted(edges, [*range(0, len(clusters), SPAN_BLOCKS), len(clusters)]))
    changes = np.empty((len(products), len(clusters)))

    def multiplied(totals: Array) -> Array:
        return np.array([math.prod(totals[row] for row in product) for product in products])

    def follow(number: int) -> Array:
        starts = edges[bounds[number] : bounds[number + 1] + 1]
        part, own = slice(starts[0], starts[-1]), Segments(starts[:-1] - starts[0], starts[-1] - starts[0])
        initial = own.total(first[:, part])
        moves = np.ascontiguousarray(steps[:, part])
        after = np.array([own.running(row, start) for row, start in zip(moves, initial, strict=True)])
        changes[:, part] = multiplied(after) - multiplied(after - moves)
        return multiplied(initial).sum(axis=1)

    at_first = np.sum(kernels.run(follow, len(bounds) - 1), axis=0)
    sums = np.array([np.bincount(cuts, row, size) for row in changes])
    sums[:, 0] = at_first
    return np.maximum(np.cumsum(sums, axis=1, out=sums), 0, out=sums)
