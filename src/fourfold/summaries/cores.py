"""Merges any number of tallies, tables or matrices at once, where adding one by one would sort each time."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.errors import InputError
from fourfold.summaries.binary.score_merge import merge_tables
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.bundle import Core
from fourfold.summaries.classes.label_tally import LabelTally, merge_label_tallies
from fourfold.summaries.classes.pair_tally import PairTally, merge_pairs, pairs_of_binary
from fourfold.summaries.classes.score_matrix import ScoreMatrix, merge_matrices
from fourfold.summaries.classes.tally import ClassTally


def _made_from(core: Core) -> str:
    if isinstance(core, ScoreTable):
        return "one score for each row"
    return "a score for each class" if isinstance(core, ScoreMatrix) else "predicted labels"


def is_weighted(core: Core) -> bool:
    if isinstance(core, ScoreMatrix):
        return core.sampling.weights is not None
    return (core.masses if isinstance(core, ScoreTable) else core.cells).dtype.kind == "f"


def merge_cores(parts: Sequence[Core]) -> Core:
    first, *rest = parts
    if not rest:
        return first
    if other := next((made for made in map(_made_from, rest) if made != _made_from(first)), None):
        raise InputError(f"One summary is of {_made_from(first)} and another of {other}. Build all alike.")
    if tables := [part for part in parts if isinstance(part, ScoreTable)]:
        return merge_tables(tables)
    if matrices := [part for part in parts if isinstance(part, ScoreMatrix)]:
        return merge_matrices(matrices)
    tallies = [part for part in parts if isinstance(part, Tally | ClassTally)]
    if any(isinstance(tally, ClassTally) for tally in tallies):
        return merge_class_tallies(tallies)
    # By halves, so that no cluster is copied once for each part.
    left, right = merge_cores(parts[: len(parts) // 2]), merge_cores(parts[len(parts) // 2 :])
    if not (isinstance(left, Tally) and isinstance(right, Tally)):
        return merge_cores([left, right])
    # Parts of rows labelled -1, 0 and 1 can each look binary.
    three_classes = {left.labels, right.labels} == {(1, 0), (1, -1)}
    return merge_class_tallies([left, right]) if three_classes else left.merge(right)


def merge_class_tallies(parts: Sequence[Tally | ClassTally]) -> ClassTally:
    tallies = [pairs_of_binary(part) if isinstance(part, Tally) else part for part in parts]
    pairs = [tally for tally in tallies if isinstance(tally, PairTally)]
    sets = [tally for tally in tallies if isinstance(tally, LabelTally)]
    if pairs and sets:
        raise InputError(
            "One summary has one label for each row and another has several. Give each row's labels as a set."
        )
    return merge_pairs(pairs) if pairs else merge_label_tallies(sets)
