"""The summaries that one model leaves of some rows, and what they keep of those beside their counts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, DType, Label
from fourfold.errors import InputError, option
from fourfold.inputs.sampling import Sampling, WeightRange
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.classes.answers import LabelPairs
from fourfold.summaries.classes.naming import Naming
from fourfold.summaries.classes.pair_tally import PairTally, merge_pairs
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tally import ClassTally
from fourfold.summaries.merging import Labels
from fourfold.summaries.sketches.sketch import Sketch
from fourfold.wording.labels import without_folders

ANSWERS = Naming(["answered", "unanswered"], [], declared=True, ordered=True)


def answer_rows(answered: Array, sampling: Sampling) -> LabelPairs:
    """Rows that all ought to be answered, so that the accuracy on them is the answer rate."""
    return LabelPairs(ANSWERS, np.zeros(len(answered), np.int32), (~answered).astype(np.int32), sampling)


class SetAside(NamedTuple):
    ignored: int = 0  # rows
    ignored_labels: tuple[Label, ...] = ()
    answers: PairTally | None = None  # the tally of `answer_rows`, if some predictions mean no answer
    loose_elements: bool = False  # the rows are elements of sequences or images, and have no clusters
    # The mark of each summary whose rows are in this one, and the file that it was read from or else ""
    parts: dict[int, str] | None = None
    weights: WeightRange | None = None  # which no total keeps

    def require_units(self, what: str) -> None:
        if self.loose_elements:
            raise InputError(
                f"{what} needs independent rows, and these are elements of sequences or images. Build the summary "
                f"with {option('cluster')}, an ID for each sequence or image."
            )

    @property
    def origin(self) -> list[str] | None:
        """What a report says that it read, if any of it was saved."""
        files = [*dict.fromkeys((self.parts or {}).values())]
        return [file or "values in memory" for file in without_folders(files, files)] if any(files) else None


NOTHING = SetAside()


def merge_set_aside(parts: Sequence[SetAside]) -> SetAside:
    answers = [part.answers for part in parts if part.answers is not None]
    weights = [part.weights for part in parts if part.weights]
    return SetAside(
        sum(part.ignored for part in parts),
        tuple(dict.fromkeys(label for part in parts for label in part.ignored_labels)),
        merge_pairs(answers) if answers else None,
        any(part.loose_elements for part in parts),
        weights=WeightRange.of_parts(weights) if weights else None,
    )


# What a public summary holds, and what a saved file does.
Core = Tally | ClassTally | ScoreTable | ScoreMatrix


class SketchedRanking(NamedTuple):
    """What rows on disk or on Spark leave of a ranking."""

    sketch: Sketch
    dtype: DType  # of the scores
    rows: int
    labels: Labels
    source: object = None  # how `measure` can read the rows again


class Summaries(NamedTuple):
    confusion: Tally | ClassTally | None = None
    # Of many classes on disk or on Spark, the largest ones keep a sketch each.
    ranking: ScoreTable | ScoreMatrix | SketchedRanking | dict[Label, SketchedRanking] | None = None
    average: str | None = None  # over classes
    # Of many classes: the right answers against the wrong, by the confidence in them
    top_label: ScoreTable | SketchedRanking | None = None
    set_aside: SetAside = NOTHING
