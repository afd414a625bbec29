"""Reads a score table at every cut: with none of its blocks called positive, one, two, and so on to all."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.groups import dot
from fourfold.metrics.counts import mask
from fourfold.metrics.spans import SPAN_BLOCKS
from fourfold.summaries.binary.score_table import Members, ScoreTable
from fourfold.uncertainty.guarantees import Evidence, heavy_cluster
from fourfold.uncertainty.running import running_products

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
    sides = mask(good_cells), mask(bad_cells)
    scale = unseen = 1.0 if table.norms is None else kernels.unit_scale(table.masses.sum())
    good, bad = (_running_sum(table.masses, side, scale) for side in sides)
    if table.norms is not None:
        # A down-sampled class shows how heavy its rows are even where none of them is an error.
        can_be_bad = np.flatnonzero(sides[1][:2] + sides[1][2:])
        unseen = max(_heavy_row(table.masses[row], table.norms[row], scale) for row in can_be_bad)
    if table.members is not None and table.clustered:
        of_good, of_bad, products, cubes = _cluster_sums(table.members, len(table.scores), sides, scale)
        unseen = max(unseen, heavy_cluster(bad, of_bad, cubes))
        return Evidence(good, bad, of_good, of_bad, unseen, products, cubes)
    if table.norms is None:
        return Evidence(good, bad, good, bad, unseen)
    of_good, of_bad = (_running_sum(table.norms, side, scale, power=2) for side in sides)
    return Evidence(good, bad, of_good, of_bad, unseen)


def _running_sum(amounts: Array, side: Array, scale: float, power: int = 1) -> Array:
    """At each cut, the total in the cells that `side` marks: all called positive, or all not."""
    sums, called = np.zeros(amounts.shape[1] + 1), side[:2].any()
    terms = sums[1:] if called else sums[:-1]

    def fill(part: slice) -> None:
        for row in np.flatnonzero(side[:2] + side[2:]):
            terms[part] += (amounts[row, part] * scale) ** power

    kernels.run_chunks(fill, len(terms))
    ordered = terms if called else terms[::-1]
    np.cumsum(ordered, out=ordered)
    return sums


def _heavy_row(masses: Array, norms: Array, scale: float) -> float:
    """The mean weight of a class's rows, each counting as much as it adds to the variance."""

    def sums(part: slice) -> tuple[Array, Array]:
        squares, mass = np.square(norms[part] * scale), masses[part] * scale
        return dot(squares, squares / np.where(mass > 0, mass, 1)), squares.sum()

    cubes, squares = np.sum(kernels.run_chunks(sums, len(masses)), axis=0)
    return float(cubes / (squares or 1))


def _cluster_sums(members: Members, blocks: int, sides: tuple[Array, Array], scale: float) -> Array:
    """Over clusters, the sums of good², bad², good × bad and bad³ at each cut."""
    sampling = members.sampling
    assert sampling.clusters is not None
    order = kernels.locate(-(sampling.clusters.astype(np.int64) * blocks + members.blocks)).order
    clusters, negative, places = sampling.clusters[order], 1 - members.truth[order], members.blocks[order]
    weighted = sampling.masses
    masses = np.broadcast_to(scale, len(order)) if weighted is None else weighted[order] * scale
    called, cleared = np.array(sides)[:, :2], np.array(sides)[:, 2:]
    first, steps = cleared[:, negative] * masses, (called - cleared)[:, negative] * masses
    products = (0, 0), (1, 1), (0, 1), (1, 1, 1)
    return running_products(clusters, places + 1, first, steps, products, blocks + 1)
