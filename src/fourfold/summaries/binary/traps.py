"""The notes on binary scores that seem not to rise with the chance of the positive class, outside reports."""

from __future__ import annotations

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label
from fourfold.inputs import traps
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics.ranks import roc_auc
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.wording import trap_notes
from fourfold.wording.notes import Note


def _of_sides(auc: float, in_upper_half: bool, sides: list[float], positive: Label) -> list[Note]:
    if in_upper_half and auc < traps.POOR_AUC and traps.has_many_negatives(*sides):
        return [trap_notes.like_confidence(False)]
    return [trap_notes.reversed_scores(roc_auc.name, positive, False)] * traps.is_reversed(auc, *sides)


def _effective_rows(masses: Array, norms: Array) -> float:
    """Kish's. The scaling keeps tiny weights from rounding to nothing."""
    return float((masses / norms.max()).sum() ** 2 / ((norms / norms.max()) ** 2).sum())


def row_traps(
    wins: float, losses: float, truth: Array, scores: Array, positive: Label, weights: Array | None = None
) -> list[Note]:
    """`wins` and `losses` are the pairs that the scores order rightly and wrongly."""
    if not wins < traps.POOR_AUC * (wins + losses):
        return []
    auc, in_upper_half = wins / (wins + losses), traps.stays_in_upper_half(scores)
    if auc >= traps.LOW_AUC and not in_upper_half:
        return []
    sides = [
        float(np.count_nonzero(side)) if weights is None else _effective_rows(weights[side], weights[side])
        for side in (truth > 0, truth <= 0)
    ]
    return _of_sides(auc, in_upper_half, sides, positive)


def table_traps(table: ScoreTable) -> list[Note]:
    if table.score_type is not ScoreType.UNSTATED or len(table.scores) < 2:
        return []
    (high, low), (others_high, others_low) = np.add.reduceat(
        table.masses, [0, len(table.scores) // 2], 1
    ).tolist()
    sides = [high + low, others_high + others_low]
    in_upper_half = 0.5 <= table.scores.item(-1) < table.scores.item(0) <= 1
    # Reversed scores put a larger share of the negatives than of the positives in their top half.
    if not all(sides) or not (in_upper_half or high / sides[0] < others_high / sides[1] - 0.1):
        return []
    sums = kernels.sweep_tables(table.masses[0] / sides[0], table.masses[1] / sides[1], np.zeros(1, np.intp))
    if table.norms is not None:
        sides = [*map(_effective_rows, table.masses, table.norms)]
    return _of_sides(float(roc_auc.of_sums(*sums[:, 0])), in_upper_half, sides, table.labels[0])
