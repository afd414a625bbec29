"""The share of rows that were answered. It is of other rows than the rest, so it is measured apart and then added."""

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
    others, has_rivals = counted(answered, "row"), len(record.plans) > 1
    rest = f"the same {others}, which all the models answered" if has_rivals else f"the other {others}"
    unanswered = f"{asked - answered:,} of {counted(asked, 'row')} got no answer"
    unanswered += " from some model" * has_rivals
    said = [f"{unanswered}. Every metric but answer_rate is of {rest}."] * (asked > answered)
    slices = record.slices
    if slices and rates.slices:
        places = {key: place for place, key in enumerate(rates.slices.keys)}
        kept = [places[key] for key in slices.keys]
        slices = slices._replace(statistics=_with_rates(slices.statistics, rates.slices.statistics, kept))
    first, plans = next(iter(rates.plans.values())).selection, {}
    for name, plan in record.plans.items():
        metrics, main, is_asked, drawn = plan.selection
        own = Selection(first.metrics | metrics, first.main + main, is_asked, first.bootstrapped + drawn)
        plans[name] = plan._replace(selection=own)
    whole = _with_rates(record.whole, rates.whole, [0])
    return record._replace(plans=plans, whole=whole, slices=slices, notes=[*record.notes, *said])


def _with_rates(found: Statistics, rates: Statistics, groups: Sequence[int]) -> Statistics:
    def joined(own: ModelStatistics, rate: ModelStatistics) -> ModelStatistics:
        metrics, changes = of_group((rate.metrics, rate.changes), groups)
        both = own._replace(metrics=own.metrics | metrics, changes=own.changes | changes)
        if len(found.models) > 1:
            return both
        # A summary can tell its answer rate only if it leaves out no row for another model's sake.
        summaries = (partial(_summaries_with_rate, own, at, rate, group) for at, group in enumerate(groups))
        return both._replace(summaries=[*summaries])

    return found._replace(models=tuple(map(joined, found.models, rates.models)))


def _summaries_with_rate(own: ModelStatistics, at: int, rate: ModelStatistics, group: int) -> Summaries:
    summaries, answers = own.summaries_of(at), rate.summaries_of(group).confusion
    assert isinstance(answers, PairTally)
    return summaries._replace(set_aside=summaries.set_aside._replace(answers=answers))
