"""Merges any number of summaries at once, where `+` would sort again for each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fourfold.errors import InputError
from fourfold.results.class_ranking import ClassRanking
from fourfold.results.confusion import ClassConfusion, merge_confusions
from fourfold.results.ranking import Ranking
from fourfold.results.summary import average_of, core_of, holding
from fourfold.results.wrapping import Summary
from fourfold.summaries.binary.score_merge import merge_tables
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.classes.score_matrix import ScoreMatrix, merge_matrices


def _made_from(summary: Summary) -> str:
    if isinstance(summary, Ranking):
        return "one score for each row"
    return "a score for each class" if isinstance(summary, ClassRanking) else "predicted labels"


def is_weighted(summary: Summary) -> bool:
    core = core_of(summary)
    if isinstance(core, ScoreMatrix):
        return core.sampling.weights is not None
    return (core.masses if isinstance(core, ScoreTable) else core.cells).dtype.kind == "f"


def merged(parts: Sequence[Any]) -> Summary:
    first, *rest = parts
    if not rest:
        return first
    if other := next((part for part in rest if _made_from(part) != _made_from(first)), None):
        raise InputError(
            f"One summary is of {_made_from(first)} and another of {_made_from(other)}. Build all alike."
        )
    if isinstance(first, Ranking):
        return holding(Ranking, merge_tables([core_of(part) for part in parts]))
    if isinstance(first, ClassRanking):
        return holding(ClassRanking, merge_matrices([core_of(part) for part in parts]), average_of(first))
    if of_classes := [part for part in parts if isinstance(part, ClassConfusion)]:
        return holding(ClassConfusion, merge_confusions(parts), average_of(of_classes[0]))
    return _added(parts)


def _added(parts: Sequence[Any]) -> Any:
    """By halves, so that no cluster is copied once for each part."""
    half = len(parts) // 2
    return _added(parts[:half]) + _added(parts[half:]) if half else parts[0]
