"""Merges score tables."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.errors import InputError
from fourfold.inputs.numbers import sortable
from fourfold.inputs.precision import common_numbers
from fourfold.inputs.sampling import Sampling
from fourfold.summaries.binary.score_table import Members, ScoreTable, of_members, restored
from fourfold.summaries.merging import check_total, joined_sampling, merged_labels, merged_score_type


def merge_tables(tables: Sequence[ScoreTable]) -> ScoreTable:
    """One table from many, with one sort."""
    labels, score_type = tables[0].labels, merged_score_type([table.score_type for table in tables])
    for table in tables[1:]:
        labels = merged_labels(labels, table.labels)
    check_total([table.masses for table in tables])
    scores = joined_scores([table.scores for table in tables])
    places = kernels.locate(sortable(scores))
    distinct, blocks = restored(places.scores, scores.dtype), places.blocks
    if any(table.clustered for table in tables):
        return of_members(distinct, _joined_members(tables, blocks), labels)._replace(score_type=score_type)

    def totals(parts: Array) -> Array:
        return np.stack([np.bincount(blocks, side, len(distinct)) for side in parts])

    masses = np.concatenate([table.masses for table in tables], axis=1)
    merged, norms = totals(masses).astype(masses.dtype), None
    if any(table.norms is not None for table in tables):
        parts = np.concatenate([np.sqrt(t.masses) if t.norms is None else t.norms for t in tables], axis=1)
        scale = kernels.unit_scale(parts.max())
        norms = np.sqrt(totals(np.square(parts * scale))) / scale
    return ScoreTable(
        distinct, merged, norms, sum(table.rows for table in tables), labels, score_type=score_type
    )


def joined_scores(parts: list[Array]) -> Array:
    as_floats = np.result_type(*(part.dtype for part in parts)).kind == "f"
    for part in parts:
        if as_floats and part.dtype.kind != "f" and max(int(part.max()), -int(part.min())) > 2**53:
            raise InputError(
                f"One ranking has {part.dtype} scores too large to merge exactly with the other's dtype. "
                "Give both the same dtype."
            )
    parts = common_numbers(parts) or parts
    return np.concatenate(parts).view(parts[0].dtype)


def _joined_members(tables: Sequence[ScoreTable], blocks: Array) -> Members:
    sampling = joined_sampling([table.members.sampling if table.members else Sampling(0) for table in tables])
    parts = [table.members for table in tables if table.members]
    starts = np.cumsum([0, *(len(table.scores) for table in tables)])
    moved = np.concatenate([blocks[start + part.blocks] for start, part in zip(starts, parts, strict=False)])
    return Members(np.concatenate([part.truth for part in parts]), moved, sampling)
