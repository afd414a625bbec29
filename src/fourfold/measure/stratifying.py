"""Cuts rows into strata, and shares out the labels, by a guess at where a model is wrong.

The guess goes by the order of the scores alone. A poor one costs width: the weights are right in any case.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from fourfold.arrays import Array

# The class that each model, and then the judge, gives a row
Calls: TypeAlias = tuple[str | None, ...]

# A class is taken to be wrong on this share of its rows, or of the other rows if they are fewer.
WRONG = 0.2
# Where another model or a judge disagrees, that is taken to reveal this share of those mistakes.
REVEALED = 0.75
# The labels that go by Neyman's rule, in proportion to the rows (which bounds the weights), and equally to each cell
NEYMAN, PROPORTIONAL, EQUAL = 0.55, 0.3, 0.15
RANGES, LABELS_IN_RANGE = 12, 25
MOST_CELLS, LABELS_IN_CELL = 100, 10


class Pilot(NamedTuple):
    """Random rows with each combination of calls, which stand for all that have it."""

    combinations: list[Calls]
    codes: Array  # indexes into them
    weights: Array
    scores: Array  # the first model's, or zeros
    is_of_positive: bool  # they score the positive class, and not the class that is called


class Cell(NamedTuple):
    called: str | None  # the first model's class
    is_pooled: bool  # it holds the classes that are too many for a cell each
    is_disputed: bool


class Strata(NamedTuple):
    cells: dict[Calls, int]
    edges: Array  # of all the cells
    table: Array  # the stratum of each cell between each two edges

    def of_rows(self, combinations: Mapping[int, Calls], codes: Array, scores: Array) -> Array:
        cells = [self.cells.get(combinations.get(code, ()), 0) for code in range(max(combinations) + 1)]
        ranges = np.zeros(len(codes), np.min_scalar_type(len(self.edges)))
        for edge in self.edges:  # several times as fast as a binary search
            ranges += scores.reshape(-1) >= edge
        return self.table.take((np.array(cells) * self.table.shape[1]).take(codes) + ranges)


class Design(NamedTuple):
    strata: Strata
    shares: Array  # of the labels, for each stratum
    planned: Array  # the labels of each, going by the pilot
    of_pilot: Array  # the stratum of each of its rows
    doubts: Array  # the guessed chance that the first model has that row wrong


def _cells(pilot: Pilot, size: int) -> list[Cell]:
    """Of each combination. The commonest one with a class is agreement, however the others spell that class."""
    rows = dict(zip(pilot.combinations, np.bincount(pilot.codes, pilot.weights), strict=True))
    agreed = {calls[0]: calls for calls in sorted(rows, key=rows.__getitem__)}
    classes = Counter[str | None]()
    for calls, count in rows.items():
        classes[calls[0]] += count
    most = max(2, min(size // LABELS_IN_CELL, MOST_CELLS) // (1 + (len(rows) > len(classes))))
    kept = dict(classes.most_common(most))
    return [Cell(c[0] if c[0] in kept else None, c[0] not in kept, c != agreed[c[0]]) for c in rows]


def _error_rate(cell: Cell, rows: Mapping[Cell, float], size: int) -> float:
    agreed, disputed = (rows.get(cell._replace(is_disputed=each), 0) for each in (False, True))
    # A model that calls next to nothing positive may still miss something.
    wrong = WRONG * min(agreed + disputed, max(sum(rows.values()) - agreed - disputed, size / 4))
    revealed = min(REVEALED * wrong, disputed / 2)
    return revealed / disputed if cell.is_disputed else min((wrong - revealed) / agreed, 0.5)


def designed(pilot: Pilot, size: int, positive: str | None) -> Design:
    found = _cells(pilot, size)
    numbers = {cell: number for number, cell in enumerate(dict.fromkeys(found))}
    of_rows = np.array([numbers[cell] for cell in found])[pilot.codes]
    members = {cell: np.flatnonzero(of_rows == number) for cell, number in numbers.items()}
    rows = {cell: pilot.weights[own].sum() for cell, own in members.items()}
    doubts = np.empty(len(of_rows))
    for cell, own in members.items():
        members[cell] = own = own[np.argsort(pilot.scores[own])]
        rate, shares = _error_rate(cell, rows, size), pilot.weights[own] / rows[cell]
        # Mistakes thin out with the share of the rows that are less sure.
        _, tie, tied = np.unique(pilot.scores[own], return_inverse=True, return_counts=True)
        below = (np.bincount(tie, np.cumsum(shares) - shares / 2) / tied)[tie]
        shape = (
            1 + (1 - below if pilot.is_of_positive and cell.called != positive else below) / rate
        ) ** -1.5
        doubts[own] = np.minimum(rate * shape / (shape @ shares), 0.5)
    spread = pilot.weights * np.sqrt(doubts * (1 - doubts))
    labels = NEYMAN * spread / spread.sum() + PROPORTIONAL * pilot.weights / pilot.weights.sum()
    labels += EQUAL * spread / np.bincount(of_rows, spread)[of_rows] / len(rows)
    edges = [_edges(pilot.scores[own], labels[own], size) for own in members.values()]
    starts, every = np.cumsum([0, *(len(own) + 1 for own in edges)]), np.unique(np.concatenate(edges))
    table = [
        start + np.searchsorted(own, [-np.inf, *every], "right")
        for start, own in zip(starts, edges, strict=False)
    ]
    cells = {calls: numbers[cell] for calls, cell in zip(pilot.combinations, found, strict=True)}
    ranges = Strata(cells, every, np.array(table))
    strata = ranges.of_rows(dict(enumerate(pilot.combinations)), pilot.codes, pilot.scores)
    shares = np.bincount(strata, labels)
    return Design(ranges, shares, allotted(shares, np.bincount(strata, pilot.weights), size), strata, doubts)


def _edges(scores: Array, labels: Array, size: int) -> Array:
    """Among rising scores. Each range gets about as many labels, as by the cumulative root frequency rule."""
    total = labels.sum()
    count = max(1, min(round(total * RANGES) + 1, int(total * size / LABELS_IN_RANGE)))
    edges = np.unique(scores[np.searchsorted(np.cumsum(labels), total * np.arange(1, count) / count)])
    return edges[edges > scores[0]]


def allotted(shares: Array, rows: Array, size: int) -> Array:
    """Whole labels, by Webster's method. A stratum gets two, which show its variance, and at most its rows."""
    most = np.minimum(np.ceil(rows), size).astype(int)
    owners, seats = np.repeat(np.arange(len(most)), most), np.concatenate([*map(np.arange, most)])
    claims = shares[owners] / (seats + 0.5) + (seats < 2)
    return np.bincount(owners[np.argsort(-claims, kind="stable")[:size]], minlength=len(most))
