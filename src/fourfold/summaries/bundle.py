"""The summaries that one model leaves of some rows."""

from __future__ import annotations

from typing import NamedTuple

from fourfold.arrays import DType, Label
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tally import ClassTally
from fourfold.summaries.merging import Labels
from fourfold.summaries.set_aside import NOTHING, SetAside
from fourfold.summaries.sketches.sketch import Sketch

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
