"""The notes on traps that show in the input of many classes, for reports, functions and batches alike."""

from __future__ import annotations

import numpy as np

from fourfold.inputs import traps
from fourfold.inputs.column import Column
from fourfold.inputs.labels import in_order
from fourfold.inputs.meaning import ScoreType
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.traps import table_traps
from fourfold.summaries.bundle import Core
from fourfold.summaries.classes.naming import Naming
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.wording import trap_notes
from fourfold.wording.hints import are_other_codes
from fourfold.wording.notes import Note

# Up to here, sets are quicker than NumPy.
FEW_PAIRS = 200


def class_traps(naming: Naming) -> list[Note]:
    """Classes that the user listed are meant."""
    if naming.ordered or not naming.classes:
        return []
    if (label := traps.padding_among(naming.classes)) is not None and label not in naming.background:
        return [trap_notes.like_padding(label)]
    joined = traps.joined_label(naming.classes)
    return [trap_notes.like_joined_labels(*joined)] if joined else []


def code_traps(tally: PairTally) -> list[Note]:
    """The predictions may write the classes otherwise than the truth, such as from 1 and not from 0."""
    if len(tally.true) <= FEW_PAIRS and {*tally.true.tolist()} == {*tally.predicted.tolist()}:
        return []
    labels = [*tally.classes, *tally.naming.invalid]
    true, predicted = (
        [labels[code] for code in np.flatnonzero(np.bincount(codes)).tolist()]
        for codes in (tally.true, tally.predicted)
    )
    return (
        [trap_notes.other_codes(in_order(true), in_order(predicted))]
        if are_other_codes(true, predicted)
        else []
    )


def shape_traps(truth: Column, answers: Column | None, has_classes: bool) -> list[Note]:
    """Of rows that were read as several labels each."""
    if answers is not None and traps.are_like_sequences(truth, answers):
        return [trap_notes.like_sequences()]
    is_mask = not has_classes and traps.is_like_mask(truth)
    return [trap_notes.like_mask(truth.values.shape[1])] if is_mask else []


def score_traps(matrix: ScoreMatrix) -> list[Note]:
    is_odd = matrix.score_type is ScoreType.UNSTATED and traps.are_like_logits(matrix.scores)
    return [trap_notes.like_logits(matrix.multilabel)] if is_odd else []


def summary_traps(core: Core) -> list[Note]:
    if isinstance(core, ScoreMatrix) and not core.multilabel:
        return class_traps(core.naming) + score_traps(core)
    if isinstance(core, PairTally):
        return class_traps(core.naming) + code_traps(core)
    return table_traps(core) if isinstance(core, ScoreTable) else []
