"""The metrics of the top label. They are those of a binary ranking of each model's right answers above its wrong."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fourfold.inputs.meaning import RIGHT_AND_WRONG, ScoreType
from fourfold.measure.distributed.binary import Calls, ModelRows, measure_calls
from fourfold.measure.distributed.class_counts import ClassReader
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.rows import BatchRows
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.plans import Plan
from fourfold.measure.record import ModelInScopes, ModelStatistics
from fourfold.measure.selection import Selection
from fourfold.metrics.top_label import TopLabelMetric
from fourfold.options import Options
from fourfold.summaries.bundle import SketchedRanking
from fourfold.summaries.classes.score_matrix import confidence_in


@dataclass(frozen=True)
class _RightAnswers(Calls):
    readers: Sequence[ClassReader]
    scored: Sequence[int]

    def models(self, rows: BatchRows) -> Iterator[ModelRows]:
        for number, reader in enumerate(self.readers):
            true, predicted, matrix, _ = reader(rows)
            right, confidence = (true == predicted).view(np.uint8), None
            if number in self.scored:
                own = rows.scores[number]
                confidence = own if matrix is None else confidence_in(matrix, predicted, reader.score_type)
            yield ModelRows(right, right, confidence, ScoreType.CONFIDENCE)


def _binary_plan(plan: Plan) -> Plan:
    metrics = {each.binary.name: each.binary for each in plan.selection.of_type(TopLabelMetric)}
    return Plan("binary", Selection({**metrics}, [], True, []), [], False, labels=RIGHT_AND_WRONG)


def with_top_label(
    job: Job,
    readers: Sequence[ClassReader],
    samples: Sequence[ClassAnswers],
    found: list[ModelInScopes],
    options: Options,
) -> list[ModelInScopes]:
    scored = [number for number, sample in enumerate(samples) if sample.confidence is not None]
    if not scored:
        return found
    plans = [_binary_plan(sample.plan) for sample in samples]
    ranked = measure_calls(job, _RightAnswers(readers, scored), plans, scored, options)

    def joined(plan: Plan, own: ModelStatistics, top: ModelStatistics) -> ModelStatistics:
        names = {each.binary.name: each.name for each in plan.selection.of_type(TopLabelMetric)}
        ranking = top.summaries_of(0).ranking
        assert ranking is None or isinstance(ranking, SketchedRanking)
        return own._replace(
            metrics=own.metrics | {names[name]: each for name, each in top.metrics.items()},
            paired=own.paired | {names[name]: each for name, each in top.paired.items()},
            summaries=[own.summaries_of(0)._replace(top_label=ranking)],
        )

    return [
        own._replace(scopes=[joined(own.plan, *pair) for pair in zip(own.scopes, top.scopes, strict=True)])
        for own, top in zip(found, ranked, strict=True)
    ]
