"""Makes the sketch that charts are drawn from, riding on the two passes over a ranking."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from fourfold.arrays import Array
from fourfold.measure.distributed.job import Job, Layers
from fourfold.measure.distributed.rankings import Key, Piece
from fourfold.measure.distributed.rows import WHOLE, Rows
from fourfold.measure.distributed.units import Entries, Sums, unit_shares
from fourfold.summaries.sketches.plan import BINS, SketchPlan, SpanOutline, SpanSums, class_shares, outline
from fourfold.summaries.sketches.sketch import Sketch


class Sketcher:
    """Sketches some layers' rankings of all the rows. `glimpse` rides on the first pass, and `count` on a second."""

    def __init__(self, thresholds: dict[int, float | None]) -> None:
        self._thresholds = thresholds  # by layer
        self._drafts: dict[int, SketchPlan] = {}
        self.keys = {(layer, WHOLE) for layer in thresholds}

    def glimpse(self, piece: Piece) -> SpanOutline | None:
        return outline(piece.span) if piece.key in self.keys else None

    def draft(self, glimpses: dict[Key, list[Any]], rows: int) -> None:
        for layer, threshold in self._thresholds.items():
            self._drafts[layer] = SketchPlan.of(glimpses[layer, WHOLE], rows, threshold)

    def count(self, piece: Piece) -> SpanSums | None:
        return self._drafts[piece.key[0]].sums(piece.span, piece.squares) if piece.key in self.keys else None

    def finish(
        self, job: Job, layers_of: Layers, counted: dict[Key, list[Any]], cells: Array, level: float
    ) -> dict[int, Sketch]:
        """`cells` are those of any table of all the rows."""
        clustered = _cluster_sums(job, layers_of, self._drafts, cells.sum()) if job.clustered else {}
        return {
            layer: draft.finished(counted[layer, WHOLE], cells.sum(), level, clustered.get(layer))
            for layer, draft in self._drafts.items()
        }


def _cluster_sums(
    job: Job, layers_of: Layers, drafts: dict[int, SketchPlan], whole: float
) -> dict[int, tuple[Array, Array]]:
    stride = max(len(draft.cutoffs) for draft in drafts.values()) * BINS

    def entries(rows: Rows) -> Iterator[Entries]:
        shares = unit_shares(rows.sampling, whole, clustered=True)
        for layer, truth, scores in layers_of(rows):
            if layer in drafts:
                slots = layer * stride + drafts[layer].slots(scores)
                yield Entries(WHOLE, rows.units, slots, class_shares(shares, truth))

    def read(sums: Sums) -> dict[tuple[int, int], Array]:
        found, (layers, slots) = {}, divmod(sums.slots, stride)
        for layer, draft in drafts.items():
            own = layers == layer
            found[layer, 0], found[layer, 1] = draft.cluster_sums(
                sums.units[own], slots[own], sums.amounts[own]
            )
        return found

    found = job.by_unit(entries, (len(drafts), 2), read)
    return {layer: (found[layer, 0], found[layer, 1]) for layer in drafts}
