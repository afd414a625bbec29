"""What a judge would say alone, how far it agrees with the truth, and how many labels it saves."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.column import Column, as_text, with_levels
from fourfold.inputs.sampling import Sampling
from fourfold.measure.record import Judging, Record
from fourfold.metrics.means import ATTEMPTS, CREDIT
from fourfold.reading.inputs import Inputs, Model

Measure = Callable[[Inputs], Record]
# Shares are turned into counts of so many cases, to see how random labels would vary.
CASES = 1 << 30


def judgings(record: Record, inputs: Inputs, measure: Measure, has_intervals: bool) -> dict[str, Judging]:
    """By model. The cells part the judge's answers, so the labelled rows stand for all in those too."""
    sampling, found = inputs.sampling, {}
    assert sampling.strata is not None
    assert sampling.strata.labelling is not None
    as_cases = Sampling(sampling.rows, counts=np.ceil(sampling.shares() * CASES))
    at_random = measure(replace(inputs, sampling=as_cases, by={}, judges={}))
    for number, model in enumerate(inputs.models):
        if (judge := inputs.judges.get(model.name)) is None:
            continue
        selection = record.plans[model.name].selection
        lead = selection.metrics[selection.main[0]]
        own, random = (each.whole.models[number].metrics[lead.name] for each in (record, at_random))
        with np.errstate(all="ignore"):
            # As many random labels would vary as little, but there are no more than the rows.
            alike = random.variance.item() * CASES / own.errors(*lead.bounds).moved()[1].mean()
            saved = np.clip(alike, sampling.rows, sampling.strata.labelling.rows) - sampling.rows
        alone, agreement = _alone(judge, number, inputs, measure)
        labels = round(saved) if has_intervals and saved >= 0 else None
        found[model.name] = Judging(alone, agreement, labels, lead.name)
    return found


def _alone(judge: Column, number: int, inputs: Inputs, measure: Measure) -> tuple[dict[str, float], float]:
    """The metrics with the judge as the truth, and its agreement. Both need answers in the truth's terms."""
    shares = inputs.sampling.shares()
    if inputs.kind == "outcome":
        said, totals = np.nan_to_num(judge.values), inputs.models[number].scores.values
        if judge.levels is not None or said.min() < 0 or said.max() > 1:
            return {}, np.nan
        gaps = np.abs(said - totals[:, CREDIT] / totals[:, ATTEMPTS])
        return {"mean": float(shares @ said)}, float(1 - shares @ gaps)
    if inputs.truth.values.ndim > 1:
        return {}, np.nan
    truth = with_levels(inputs.truth)
    codes = _in_terms_of(truth, judge)
    if shares[rows := np.flatnonzero(codes >= 0)].sum() < 0.5:
        return {}, np.nan
    some = replace(
        inputs,
        truth=truth._replace(values=codes).take(rows),
        models=[Model(own.name, *(each and each.take(rows) for each in own[1:])) for own in inputs.models],
        sampling=inputs.sampling.unclustered().take(rows),
        columns={name: each[rows] for name, each in inputs.columns.items()},
        by={},
        judges={},
    )
    values = {name: each.value.item() for name, each in measure(some).whole.models[number].metrics.items()}
    return values, float(shares @ (codes == truth.values))


def _in_terms_of(truth: Column, judge: Column) -> Array:
    """The truth's codes, or -1 for any other answer. A chance of one of two labels is rounded."""

    def spelled(label: object) -> str:
        return as_text(int(label) if isinstance(label, bool) else label).strip().casefold()

    codes, gaps = {spelled(each): at for at, each in enumerate(truth.levels or ())}, judge.missing()
    if judge.levels is None and len(codes) <= 2:
        judge = judge._replace(values=np.round(judge.values * 1.0))
    judge = with_levels(judge)
    found = np.array([*(codes.get(spelled(each), -1) for each in judge.levels or ()), -1])[judge.values]
    return found if gaps is None else np.where(gaps, -1, found)
