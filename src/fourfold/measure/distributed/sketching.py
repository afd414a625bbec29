"""Makes the sketch that charts are drawn from, in the two passes that measure a ranking."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from fourfold.arrays import Array
from fourfold.measure.distributed.job import Job, Layers
from fourfold.measure.distributed.rankings import Key, Piece
from fourfold.measure.distributed.rows import WHOLE, BatchRows
from fourfold.measure.distributed.units import Entries, Sums
from fourfold.summaries.sketches.plan import BINS, SketchPlan, SpanOutline, SpanSums, class_shares, outline
from fourfold.summaries.sketches.sketch import Sketch
from fourfold.uncertainty.spread import unit_shares


class Sketcher:
    """Sketches some layers' rankings. Call `outline` in the first pass, then `plan`, and `count` in a second pass."""

    def __init__(self, thresholds: dict[int, float | None]) -> None:
        self._thresholds = thresholds  # by layer
        self._plans: dict[int, SketchPlan] = {}
        self.keys = {(layer, WHOLE) for layer in thresholds}

    def outline(self, piece: Piece) -> SpanOutline | None:
        return outline(piece.span) if piece.key in self.keys else None

    def plan(self, outlines: dict[Key, list[Any]], rows: int) -> None:
        for layer, threshold in self._thresholds.items():
            self._plans[layer] = SketchPlan.of(outlines[layer, WHOLE], rows, threshold)

    def count(self, piece: Piece) -> SpanSums | None:
        return self._plans[piece.key[0]].sums(piece.span, piece.squares) if piece.key in self.keys else None

    def finish(
        self, job: Job, layers_of: Layers, counted: dict[Key, list[Any]], whole: Array, level: float
    ) -> dict[int, Sketch]:
        """`whole` is the mass of all the rows."""
        plans = {layer: plan.fitted(counted[layer, WHOLE]) for layer, plan in self._plans.items()}
        clustered = _cluster_sums(job, layers_of, plans, whole) if job.clustered else {}
        return {
            layer: plan.finished(counted[layer, WHOLE], whole, level, clustered.get(layer))
            for layer, plan in plans.items()
        }


def _cluster_sums(
    job: Job, layers_of: Layers, plans: dict[int, SketchPlan], whole: Array
) -> dict[int, tuple[Array, Array, Array]]:
    stride = max(len(plan.cutoffs) for plan in plans.values()) * BINS

    def entries(rows: BatchRows) -> Iterator[Entries]:
        shares = unit_shares(rows.sampling, whole, clustered=True)
        for layer, truth, scores, _ in layers_of(rows):
            if layer in plans:
                slots = layer * stride + plans[layer].slots(scores)
                yield Entries(WHOLE, rows.units, slots, class_shares(shares, truth))

    def read(sums: Sums) -> dict[tuple[int, int], Array]:
        found, (layers, slots) = {}, divmod(sums.slots, stride)
        for layer, plan in plans.items():
            own = layers == layer
            found[layer, 0], found[layer, 1], found[layer, 2] = plan.cluster_sums(
                sums.units[own], slots[own], sums.amounts[own]
            )
        return found

    found = job.by_unit(entries, (len(plans), 2), read)
    return {layer: (found[layer, 0], found[layer, 1], found[layer, 2]) for layer in plans}
