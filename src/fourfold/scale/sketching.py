"""Makes the sketch that charts are drawn from, riding on the two passes over a ranking."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.numbers import sortable
from fourfold.metrics.probabilities import bin_edges, bin_totals, find_bins
from fourfold.metrics.spans import Span
from fourfold.scale.job import Job, Layers
from fourfold.scale.rankings import Key, Piece
from fourfold.scale.rows import WHOLE, Rows
from fourfold.scale.units import Entries, Sums
from fourfold.summaries import sketch
from fourfold.summaries.sketch_marks import POINTS, Landmarks, Marks, choose_marks, landmarks
from fourfold.summaries.table_curves import cluster_bin_squares, reliability_of_bins

BINS = 10


class Glimpse(NamedTuple):
    """What the first pass keeps of a span."""

    blocks: int
    thinned: Landmarks
    every: Landmarks | None  # in case the whole ranking is as short as a picture
    quantiles: dict[int, Any]  # the inner edges of bins of equal mass that lie in it


def glimpse(span: Span) -> Glimpse:
    masses = span.positives + span.negatives
    below = span.whole - span.tp[-1] - span.fp[-1]
    targets, quantiles = bin_edges(BINS) * span.whole, {}
    # With a margin for rounding: of the spans that claim an edge, the lowest has it.
    near = (targets >= below - 1e-9) & (targets <= below + masses.sum() + 1e-9)
    if near.any():
        places = np.searchsorted(below + np.cumsum(masses[::-1]), targets, side="right")
        quantiles = {int(n): span.scores[~places[n]] for n in np.flatnonzero(near & (places < len(masses)))}
    every = landmarks(span, every=True) if len(masses) <= POINTS else None
    return Glimpse(len(masses), landmarks(span), every, quantiles)


class Draft(NamedTuple):
    """The thresholds and bins of a sketch, before anything is counted."""

    marks: Marks
    cutoffs: list[Any]
    edges: Array | None  # of the reliability curve's bins; None unless the scores are probabilities

    @classmethod
    def of(cls, glimpses: Sequence[Glimpse], rows: int, threshold: float | None) -> Draft:
        is_short = sum(each.blocks for each in glimpses) <= POINTS
        found = [each.every if is_short and each.every else each.thinned for each in glimpses]
        marks, edges = choose_marks(found, rows, threshold), None
        if marks.are_probabilities and marks.highest < sketch.SMALL_SCORES:
            edges = np.unique(
                [*{n: edge for each in glimpses for n, edge in each.quantiles.items()}.values()]
            )
        elif marks.are_probabilities:
            edges = bin_edges(BINS)
        return cls(marks, sketch.cutoffs_of(marks, found[0].scores.dtype), edges)

    def sums(self, piece: Piece) -> tuple[tuple[int, Array], Array | None]:
        """The second pass: the sums in each band, and the totals and the squares in each bin."""
        span, squares, by_bin = piece.span, piece.squares, None
        if self.edges is not None:
            bins, by_bin = find_bins(span, self.edges), np.zeros((6, len(self.edges) + 1))
            by_bin[:3] = bin_totals(span, self.edges)
            for row, amounts in zip(by_bin[3:], squares, strict=False):
                if np.ndim(bins):
                    row[:] = np.bincount(bins, amounts, len(row))
                else:
                    row[bins] = amounts.sum()
        return sketch.band_sums(span, self.cutoffs, squares), by_bin

    def finished(
        self, counted: Sequence[Any], cells: Array, level: float, clustered: tuple[Array, Array] | None
    ) -> sketch.Sketch:
        """`clustered` has the Gram matrix at each threshold and the squares in each bin."""
        reliability = None
        if self.edges is not None:
            totals, squares = np.split(np.sum([by_bin for _, by_bin in counted], axis=0), 2)
            squares, used = squares if clustered is None else clustered[1], totals[0] > 0
            reliability = reliability_of_bins(
                totals[:, used], squares[:, : len(used)][:, used], cells.sum(), level
            )
        drawn = sketch.of_bands(self.marks, [bands for bands, _ in counted], cells.dtype, reliability)
        return drawn if clustered is None else sketch.with_grams(drawn, clustered[0])

    def slots(self, scores: Array) -> Array:
        """Each row's band and bin, as one number."""
        scores = sortable(scores) if scores.dtype.kind != "f" else scores
        least, most = scores.min().item(), scores.max().item()
        inside = [cutoff for cutoff in self.cutoffs if least < cutoff <= most]
        last = sum(cutoff > least for cutoff in self.cutoffs)
        bands = last - np.searchsorted(np.array(inside[::-1], scores.dtype), scores, side="right")
        if self.edges is None:
            return bands * BINS
        edges = self.edges.astype(scores.dtype) if scores.dtype.kind == "f" else self.edges
        return bands * BINS + np.searchsorted(edges, scores, side="right")


class Sketcher:
    """Sketches some layers' rankings of all the rows. `glimpse` rides on the first pass, and `count` on a second."""

    def __init__(self, thresholds: dict[int, float | None]) -> None:
        self._thresholds = thresholds  # by layer
        self._drafts: dict[int, Draft] = {}
        self.keys = {(layer, WHOLE) for layer in thresholds}

    def glimpse(self, piece: Piece) -> Glimpse | None:
        return glimpse(piece.span) if piece.key in self.keys else None

    def draft(self, glimpses: dict[Key, list[Any]], rows: int) -> None:
        for layer, threshold in self._thresholds.items():
            self._drafts[layer] = Draft.of(glimpses[layer, WHOLE], rows, threshold)

    def count(self, piece: Piece) -> Any:
        return self._drafts[piece.key[0]].sums(piece) if piece.key in self.keys else None

    def finish(
        self, job: Job, layers_of: Layers, counted: dict[Key, list[Any]], cells: Array, level: float
    ) -> dict[int, sketch.Sketch]:
        """`cells` are those of any table of all the rows."""
        clustered = _cluster_sums(job, layers_of, self._drafts, cells.sum()) if job.clustered else {}
        return {
            layer: draft.finished(counted[layer, WHOLE], cells, level, clustered.get(layer))
            for layer, draft in self._drafts.items()
        }


def _cluster_sums(
    job: Job, layers_of: Layers, drafts: dict[int, Draft], whole: float
) -> dict[int, tuple[Array, Array]]:
    stride = max(len(draft.cutoffs) for draft in drafts.values()) * BINS

    def entries(rows: Rows) -> Iterator[Entries]:
        shares = (1 if rows.sampling.masses is None else rows.sampling.masses) / whole
        for layer, truth, scores in layers_of(rows):
            if layer in drafts:
                amounts = np.column_stack([shares * truth, shares * (1 - truth)])
                yield Entries(WHOLE, rows.units, layer * stride + drafts[layer].slots(scores), amounts)

    def read(sums: Sums) -> dict[tuple[int, str], Array]:
        found = {}
        for layer, draft in drafts.items():
            own, size = sums.slots // stride == layer, len(draft.cutoffs)
            units, (bands, bins) = sums.units[own], np.divmod(sums.slots[own] % stride, BINS)
            positives, negatives = sums.amounts[own].T
            pairs, places = np.unique(units * size + bands, return_inverse=True)
            by_band = np.bincount(places, positives), np.bincount(places, negatives)
            found[layer, "grams"] = sketch.cluster_grams(pairs // size, pairs % size, *by_band, size)
            found[layer, "bins"] = cluster_bin_squares(units, bins, positives, negatives, BINS)
        return found

    found = job.by_unit(entries, (len(drafts), 2), read)
    return {layer: (found[layer, "grams"], found[layer, "bins"]) for layer in drafts}
