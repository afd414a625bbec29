"""The share of rows that were answered. It is of other rows than the rest, so it is measured apart and then added."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from fourfold.arrays import of_group
from fourfold.errors import counted
from fourfold.inputs.groups import ONE_GROUP
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.plans import MetricPlan, Selection
from fourfold.measure.record import ModelStatistics, Record, Statistics
from fourfold.metrics.class_scores import answer_rate
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.summaries.bundle import ANSWERS, Summaries, answer_rows
from fourfold.summaries.classes.tallies import PairTally

NAME = answer_rate.name


def rate_plan(bootstrap: bool = False) -> MetricPlan:
    selection = Selection({NAME: answer_rate}, [NAME], True, [NAME] * bootstrap)
    return MetricPlan("multiclass", selection, [], classes=ANSWERS.classes, average="macro")


def rate_answers(asked: Inputs, options: Options) -> list[ClassAnswers]:
    plan, sampling = rate_plan(options.interval == "bootstrap"), asked.sampling
    return [
        ClassAnswers(plan, sampling, ONE_GROUP, answer_rows(marks, sampling), None)
        for marks in asked.answered
    ]


def with_answer_rates(record: Record, rates: Record) -> Record:
    """`rates` has the same models, and every slice that the record has."""
    asked, answered = rates.whole.rows.item(), record.whole.rows.item()
    others = counted(answered, "row")
    rest = (
        f"the same {others}, which all the models answered"
        if len(record.plans) > 1
        else f"the other {others}"
    )
    unanswered = f"{asked - answered:,} of {counted(asked, 'row')} got no answer"
    unanswered += " from some model" * (len(record.plans) > 1)
    said = [f"{unanswered}. Every metric but answer_rate is of {rest}."] * (asked > answered)
    slices = record.slices
    if slices and rates.slices:
        places = {key: place for place, key in enumerate(rates.slices.keys)}
        kept = [places[key] for key in slices.keys]
        slices = slices._replace(statistics=_with_rates(slices.statistics, rates.slices.statistics, kept))
    own = next(iter(rates.plans.values())).selection
    return record._replace(
        plans={
            name: plan._replace(selection=_led_by(own, plan.selection)) for name, plan in record.plans.items()
        },
        whole=_with_rates(record.whole, rates.whole, [0]),
        slices=slices,
        notes=[*record.notes, *said],
    )


def _led_by(first: Selection, rest: Selection) -> Selection:
    return rest._replace(
        metrics=first.metrics | rest.metrics,
        main=first.main + rest.main,
        bootstrapped=first.bootstrapped + rest.bootstrapped,
    )


def _with_rates(found: Statistics, rates: Statistics, groups: Sequence[int]) -> Statistics:
    def joined(own: ModelStatistics, rate: ModelStatistics) -> ModelStatistics:
        metrics, changes = of_group((rate.metrics, rate.changes), groups)
        # A summary can tell its answer rate only if it leaves out no row for another model's sake.
        alone = len(found.models) == 1
        return own._replace(
            metrics=own.metrics | metrics,
            changes=own.changes | changes,
            summaries=[partial(_summaries_with_rate, own, at, rate, group) for at, group in enumerate(groups)]
            if alone
            else own.summaries,
        )

    return found._replace(models=tuple(map(joined, found.models, rates.models)))


def _summaries_with_rate(own: ModelStatistics, at: int, rate: ModelStatistics, group: int) -> Summaries:
    summaries, answers = own.summaries_of(at), rate.summaries_of(group).confusion
    assert isinstance(answers, PairTally)
    return summaries._replace(set_aside=summaries.set_aside._replace(answers=answers))
