"""The metrics of the top label. They are those of a binary ranking of each model's right answers above its wrong."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from fourfold.inputs.meaning import RIGHT_AND_WRONG, ScoreType
from fourfold.measure.distributed.binary import Calls, measure_calls
from fourfold.measure.distributed.class_counts import ClassReader
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.rows import BatchRows
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.plans import Plan
from fourfold.measure.record import ModelInScopes
from fourfold.measure.selection import Selection
from fourfold.metrics.means import Predictions
from fourfold.metrics.top_label import TopLabelMetric
from fourfold.options import Options
from fourfold.summaries.bundle import SketchedRanking
from fourfold.summaries.classes.score_matrix import confidence_in


@dataclass(frozen=True)
class _RightAnswers(Calls):
    readers: Sequence[ClassReader]
    scored: Sequence[int]

    def models(self, rows: BatchRows) -> Iterator[Predictions]:
        for number, reader in enumerate(self.readers):
            true, predicted, matrix, _ = reader(rows)
            right, confidence = (true == predicted).view(np.uint8), None
            if number in self.scored:
                own = rows.scores[number]
                confidence = own if matrix is None else confidence_in(matrix, predicted, reader.score_type)
            yield Predictions(right, right, confidence, ScoreType.CONFIDENCE)


def _binary_plan(plan: Plan) -> Plan:
    metrics = {each.binary.name: each.binary for each in plan.selection.of_type(TopLabelMetric)}
    return Plan("binary", Selection({**metrics}, [], True, []), [], False, labels=RIGHT_AND_WRONG)


def add_top_label(
    job: Job,
    readers: Sequence[ClassReader],
    samples: Sequence[ClassAnswers],
    found: list[ModelInScopes],
    options: Options,
) -> None:
    scored = [number for number, sample in enumerate(samples) if sample.confidence is not None]
    if not scored:
        return
    plans = [_binary_plan(sample.plan) for sample in samples]
    ranked = measure_calls(job, _RightAnswers(readers, scored), plans, scored, options)
    for model, top in zip(found, ranked, strict=True):
        names = {each.binary.name: each.name for each in model.plan.selection.of_type(TopLabelMetric)}
        for own, more in zip(model.scopes, top.scopes, strict=True):
            own.metrics.update({names[name]: each for name, each in more.metrics.items()})
            own.changes.update({names[name]: each for name, each in more.changes.items()})
            ranking = cast(SketchedRanking | None, more.summaries_of(0).ranking)
            own.summaries[0] = own.summaries_of(0)._replace(top_label=ranking)
