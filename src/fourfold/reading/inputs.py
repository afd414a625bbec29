"""The checked rows that all measuring starts from."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from fourfold.arrays import Array, Label, Values
from fourfold.inputs.column import Column
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.score_reading import ScoreReading
from fourfold.reading.provenance import Provenance


class Model(NamedTuple):
    """One model's answers: as the caller gave them, or as columns."""

    name: str
    predicted: Values
    scores: Values


@dataclass
class Inputs:
    """Complete, aligned rows."""

    truth: Column
    models: list[Model]
    sampling: Sampling
    by: dict[str, Column]
    query: Column | None
    positive: Label | None
    classes: list[Label] | None
    notes: list[str] = field(default_factory=list)
    provenance: Provenance = field(default_factory=Provenance)
    is_trec_run: bool = False
    trainings: dict[str, Column] = field(default_factory=dict)  # "fold" and "run", where given
    ignored: int = 0  # rows
    readings: list[ScoreReading] = field(default_factory=list)  # what was done to each model's scores
    # With `abstain`: the rows with those that were not answered. Only that record has each model's `answered`.
    asked: Inputs | None = None
    answered: list[Array] = field(default_factory=list)
