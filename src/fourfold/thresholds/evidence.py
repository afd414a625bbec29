"""What a ranking's rows say about one proportion, good / (good + bad), at a few thousand cuts at a time."""

from __future__ import annotations

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.groups import dot
from fourfold.inputs.sampling import WeightRange
from fourfold.metrics.counts import mask
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.table_curves import running_cells
from fourfold.thresholds.cuts import Cuts
from fourfold.uncertainty import guarantees
from fourfold.uncertainty.guarantees import Evidence
from fourfold.uncertainty.tables import missed_in_cells

# Values that differ by less than this part of their size differ by rounding alone.
ROUNDING = 1e-12


class EvidenceReader:
    def __init__(self, cuts: Cuts, good_cells: str, bad_cells: str) -> None:
        self._cuts, self._sides, table = cuts, (mask(good_cells), mask(bad_cells)), cuts.by_span
        self._scale = self._tail = 1.0
        if table.norms is not None:
            self._scale, masses = cuts.scale, table.masses.sum(axis=1) * cuts.scale
            typical = np.square(table.norms * cuts.scale).sum(axis=1) / np.where(masses > 0, masses, np.nan)
            self._tail = float(np.nanmax(WeightRange(masses, typical, cuts.heaviest, {}).tail))

    def at(self, cuts: Array) -> Evidence:
        """The cuts may come in any order."""
        scale, (table, places), (of_good, of_bad) = self._scale, self._cuts.coarse(cuts), self._sides
        cells = squares = running_cells(table.masses * scale)[places]
        unseen = np.ones(len(cuts))
        if table.norms is not None:
            squares = running_cells(np.square(table.norms * scale))[places]
            missed = missed_in_cells(cells, squares, np.divide(*self._cuts.lightest))
            unseen = (missed * of_bad).max(axis=1) * self._tail
        found = Evidence(
            dot(cells, of_good), dot(cells, of_bad), dot(squares, of_good), dot(squares, of_bad), unseen
        )
        if not self._cuts.clustered:
            return found
        rising, order = np.unique(cuts, return_inverse=True)
        return found.in_clusters(*self._cuts.cluster_sums(rising, self._sides, scale)[:, order])


def _classes(side: Array) -> Array:
    """The rows of a table's masses that the marked cells draw on."""
    return np.flatnonzero(side[:2] + side[2:])


def grid(cuts: Cuts, cells: str) -> Array:
    """Every cut if they are few. Otherwise both ends, and those at which the cells' mass takes each of some steps.

    The steps are even and geometric. The cells are all called positive, or all not.
    """
    steps, starts = guarantees.STEPS, cuts.starts
    if cuts.blocks < 2 * steps:
        return np.arange(cuts.blocks + 1)
    classes, step = _classes(mask(cells)), 1 if mask(cells)[:2].any() else -1

    def rising(table: ScoreTable) -> Array:
        return np.cumsum(table.masses[classes].sum(axis=0)[::step])

    def lightest(_: int, table: ScoreTable) -> float:
        masses = rising(table)
        return float(masses[(masses > 0).argmax()])

    reached, numbers = rising(cuts.by_span), np.arange(len(starts) - 1)[::step]
    [first] = cuts.read(lightest, [numbers[(reached > 0).argmax()]])
    wanted = np.append(np.linspace(first, reached[-1], steps), np.geomspace(first, reached[-1], steps))
    # How sums of weights round must not decide which cut reaches a step.
    wanted = np.minimum(wanted, reached[-1]) * (1 - ROUNDING * cuts.by_span.weighted)
    places = np.searchsorted(reached, wanted)
    owners, within = numbers[places], wanted - np.append(0, reached)[places]

    def find(number: int, table: ScoreTable) -> Array:
        blocks = 1 + np.searchsorted(rising(table)[:-1], within[owners == number])
        return starts[number] + blocks if step == 1 else starts[number + 1] - blocks

    return np.unique(np.concatenate([[0, cuts.blocks], *cuts.read(find, np.unique(owners).tolist())]))
