"""What a study says of the rows that it leaves out: the slices that lost them all, and the share that was answered.

That share is of other rows than the rest, so it is a study of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from fourfold.arrays import of_group
from fourfold.inputs.groups import ONE_GROUP
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.plans import Plan, Selection
from fourfold.measure.record import ModelStatistics, Statistics, Study
from fourfold.measure.slices import slice_rows
from fourfold.metrics.class_scores import answer_rate
from fourfold.options import Options
from fourfold.reading.inputs import Inputs
from fourfold.summaries.bundle import ANSWERS, Summaries, answer_rows
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.wording import notes
from fourfold.wording.labels import slice_name

NAME = answer_rate.name


def with_emptied_slices(study: Study, inputs: Inputs) -> Study:
    """A gate on each slice must know of those whose every row was unanswered, ignored, dropped or weightless."""
    if not (study.slices and inputs.given_by):
        return study
    by, keys, _, arrangement = study.slices
    asked = slice_rows(inputs.asked.by, arrangement.each).keys if inputs.asked else []
    kept, unanswered = set(keys), set(asked)
    filler = {None, *inputs.truth.meaning.ignore}  # blank lines and padding make no slice
    emptied = [
        arrangement.where(by, key)
        for key in slice_rows(inputs.given_by, arrangement.each).keys
        if key not in kept and (key in unanswered or filler.isdisjoint(key))
    ]
    said = [str(notes.emptied_slices([*map(slice_name, emptied)]))] * bool(emptied)
    return study._replace(emptied=emptied, notes=[*study.notes, *said])


def rate_plan(bootstrap: bool = False) -> Plan:
    selection = Selection({NAME: answer_rate}, [NAME], True, [NAME] * bootstrap)
    return Plan("multiclass", selection, [], classes=ANSWERS.classes, average="macro")


def rate_answers(asked: Inputs, options: Options) -> list[ClassAnswers]:
    plan, sampling = rate_plan(options.interval == "bootstrap"), asked.sampling
    return [
        ClassAnswers(plan, sampling, ONE_GROUP, answer_rows(marks, sampling), None)
        for marks in asked.answered
    ]


def with_answer_rates(study: Study, rates: Study) -> Study:
    """`rates` has the same models, and every slice that the study has."""
    asked, answered = rates.whole.rows.item(), study.whole.rows.item()
    said = [notes.unanswered_rows(asked - answered, asked, len(study.plans))] * (asked > answered)
    slices = study.slices
    if slices and rates.slices:
        places = {key: place for place, key in enumerate(rates.slices.keys)}
        kept = [places[key] for key in slices.keys]
        slices = slices._replace(statistics=_with_rates(slices.statistics, rates.slices.statistics, kept))
    own = next(iter(rates.plans.values())).selection
    return study._replace(
        plans={
            name: plan._replace(selection=_led_by(own, plan.selection)) for name, plan in study.plans.items()
        },
        whole=_with_rates(study.whole, rates.whole, [0]),
        slices=slices,
        notes=[*study.notes, *map(str, said)],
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
