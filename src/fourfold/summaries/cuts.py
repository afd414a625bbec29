"""Reads a score table at every cut: with none of its blocks called positive, one, two, and so on to all."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.metrics.counts import mask
from fourfold.metrics.spans import SPAN_BLOCKS, dot
from fourfold.summaries.score_table import Members, ScoreTable
from fourfold.uncertainty.guarantees import Evidence, heavy_cluster

Formula = Callable[[Any, Any, Any, Any], Any]  # of TP, FP, FN and TN


def at_cuts(formula: Formula, masses: Array, scale: float) -> Array:
    """A formula of the scaled table at each cut. Only a span's tables exist at a time."""
    sums = np.add.reduceat(masses, np.arange(0, masses.shape[1], SPAN_BLOCKS), axis=1) * scale
    above, below = _both_sides(sums)
    values = np.empty(masses.shape[1] + 1)

    def fill(number: int) -> None:
        start = number * SPAN_BLOCKS
        called, cleared = _both_sides(masses[:, start : start + SPAN_BLOCKS] * scale)
        called += above[:, number, None]
        cleared += below[:, number + 1, None]
        with np.errstate(all="ignore"):
            found = formula(called[0], called[1], cleared[0], cleared[1])
        # A span's first cut is the last of the span before, which another thread may be writing.
        skip = min(number, 1)
        values[start + skip : start + len(found)] = found[skip:]

    kernels.run(fill, sums.shape[1])
    return values


def _both_sides(masses: Array) -> tuple[Array, Array]:
    before, after = np.zeros((2, 2, masses.shape[1] + 1))
    np.cumsum(masses, axis=1, out=before[:, 1:])
    # Summed from the bottom, since a difference from the total would lose a light row.
    np.cumsum(masses[:, ::-1], axis=1, out=after[:, -2::-1])
    return before, after


def evidence_of(table: ScoreTable, good_cells: str, bad_cells: str) -> Evidence:
    """What the rows say, at each cut, about the proportion good / (good + bad)."""
    totals = table.masses.sum(axis=1)
    scale = kernels.unit_scale(totals.sum())
    sides = mask(good_cells), mask(bad_cells)

    def sums(masses: Array, factor: float) -> list[Array]:
        def of(side: Array) -> Formula:
            return lambda *cells: sum(cell for cell, used in zip(cells, side, strict=True) if used)

        return [at_cuts(of(side), masses, factor) for side in sides]

    good, bad = sums(table.masses, scale)
    squares = None if table.norms is None else np.square(table.norms * scale)
    unseen = scale
    if squares is not None:
        # A down-sampled class shows how heavy its rows are even where none of them is an error.
        can_be_bad = np.flatnonzero(sides[1].reshape(2, 2).any(axis=0))
        unseen = max(_heavy_row(table.masses[side] * scale, squares[side]) for side in can_be_bad)
    if table.members is not None and table.clustered:
        of_good, of_bad, products, cubes = _cluster_sums(table.members, len(table.scores), sides, scale)
        unseen = max(unseen, heavy_cluster(bad, of_bad, cubes))
        return Evidence(good, bad, of_good, of_bad, unseen, products, cubes)
    of_good, of_bad = (good * scale, bad * scale) if squares is None else sums(squares, 1.0)
    return Evidence(good, bad, of_good, of_bad, unseen)


def _heavy_row(masses: Array, squares: Array) -> float:
    """The mean weight of a class's rows, each counting as much as it adds to the variance."""
    weights = np.divide(squares, masses, out=np.zeros_like(squares), where=masses > 0)
    return float(dot(weights, squares) / (squares.sum() or 1))


def _cluster_sums(members: Members, blocks: int, sides: tuple[Array, Array], scale: float) -> list[Array]:
    """Over clusters, the sums of good², bad², good × bad and bad³ at each cut, by moving one row at a time."""
    sampling = members.sampling
    assert sampling.clusters is not None
    order = kernels.locate(-(sampling.clusters.astype(np.int64) * blocks + members.blocks)).order
    clusters, negative, places = sampling.clusters[order], 1 - members.truth[order], members.blocks[order]
    masses = scale if sampling.masses is None else sampling.masses[order] * scale
    firsts = np.flatnonzero(np.diff(clusters, prepend=-1))
    lengths = np.diff(firsts, append=len(order))

    def follow(side: Array) -> tuple[Array, Array, Array]:
        """Each cluster's mass on a side at the first cut; and that mass before and after each of its rows moves."""
        initial = np.add.reduceat(side[2:][negative] * masses, firsts)
        steps = (side[:2] - side[2:])[negative] * masses
        after = np.cumsum(steps)
        after += np.repeat(initial - (after[firsts] - steps[firsts]), lengths)
        return initial, after - steps, after

    def total(term: Callable[[Array, Array], Array]) -> Array:
        initial, before, after = map(term, good, bad)
        changes = np.bincount(places, after - before, blocks)
        return np.maximum(np.cumsum(np.concatenate([[initial.sum()], changes])), 0)

    good, bad = map(follow, sides)
    terms = (lambda g, b: g * g, lambda g, b: b * b, lambda g, b: g * b, lambda g, b: b * b * b)
    return [total(term) for term in terms]
