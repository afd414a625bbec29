"""Makes a sample of two classes that has the values which a plan assumes."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from fourfold.analysis.pilots import Makeup, Pilot, Sample
from fourfold.arrays import Array, Label
from fourfold.errors import InputError, option, shown
from fourfold.inputs.numbers import check_number
from fourfold.metrics.counts import ALL, MARGINS, NEGATIVES, POSITIVES, CountMetric, from_rates
from fourfold.metrics.metric import NEITHER, Family, Metric
from fourfold.metrics.names import parse_name
from fourfold.uncertainty.planning import binormal_variance
from fourfold.uncertainty.statistic import Statistic, table_statistics
from fourfold.uncertainty.tables import Tables
from fourfold.wording import plan_notes

ROWS = 1e6  # any number would do, since a plan scales it


def assumed_pilot(metric: Metric, expected: float | Mapping[str, float], prevalence: float | None) -> Pilot:
    if not (isinstance(metric, CountMetric) and metric.better != NEITHER) and metric.family is not Family.AUC:
        raise InputError(
            f"How {metric.name} varies depends on more than its value. Measure some rows first, and give the "
            f"result as {option('pilot')}."
        )
    is_of_all = getattr(metric, "among", None) == ALL and not isinstance(expected, Mapping)
    if prevalence is None and not is_of_all:
        raise InputError(
            f"The rows that {metric.name} needs depend on the share of them that are positive. "
            f"Give it as {option('prevalence')}."
        )
    share = 0.5 if prevalence is None else check_number("prevalence", prevalence, 1e-9, 1 - 1e-9)
    notes = []
    if isinstance(expected, Mapping):
        sample = _of_table(metric, _typed_table(metric, expected, share))
    else:
        sample = assumed_sample(metric, check_number("expected", expected, *metric.bounds), share)
        notes += [plan_notes.binormal()] * (metric.family is Family.AUC)
        notes += [plan_notes.even_mistakes()] * (isinstance(metric, CountMetric) and not _is_rate(metric))
    classes: dict[Label, float] = {"positive": ROWS * share, "negative": ROWS * (1 - share)}
    makeup = Makeup(ROWS, {}) if prevalence is None else Makeup(ROWS, classes, is_binary=True)
    basis = plan_notes.from_values(metric.name, sample.value, prevalence)
    return Pilot(sample, makeup, [], str(basis), [*map(str, notes)])


def _is_rate(metric: CountMetric) -> bool:
    """Whether it is a share of one true class or of all the rows, so that nothing else bears on its variance."""
    return metric.among in (MARGINS[POSITIVES], MARGINS[NEGATIVES], ALL)


def assumed_sample(metric: Metric, value: float, prevalence: float) -> Sample:
    if isinstance(metric, CountMetric):
        return _of_table(metric, _table_with(metric, value, prevalence))
    (floor, ceiling), tables = metric.bounds, _tables(from_rates(np.asarray(prevalence), 0.5, 0.5))
    each, sizes = (
        binormal_variance((value - floor) / (ceiling - floor)) * (ceiling - floor) ** 2,
        tables.sizes,
    )
    found = Statistic(
        np.array([value]), np.array([np.nan]), sizes.behind(metric), sizes.rows, each / sizes.of_contrast
    )
    return Sample(metric, found._replace(sizes=sizes), tables)


def _tables(shares: Array) -> Tables:
    return Tables.of_cases(shares[None] * ROWS)


def _of_table(metric: Metric, shares: Array) -> Sample:
    assert isinstance(metric, CountMetric)
    tables = _tables(shares)
    found = table_statistics([metric], tables, tables.sizes)[metric.name]
    if not np.isfinite(found.value):
        raise InputError(f"{metric.name} has no finite value with those. Change {option('expected')}.")
    return Sample(metric, found, tables)


def _table_with(metric: CountMetric, value: float, prevalence: float) -> Array:
    """In shares. Where it matters, there are as many false positives as false negatives."""

    def table(wrong: float) -> Array:
        if _is_rate(metric):
            return from_rates(np.asarray(prevalence), 1 - wrong, wrong)
        each = wrong * min(prevalence, 1 - prevalence)
        return np.array([prevalence - each, each, each, 1 - prevalence - each])

    low, high = 0.0, 1.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if metric.better * (metric(table(middle)) - value) > 0 else (low, middle)
    if not np.isclose(metric(table(low)), value, rtol=1e-6, atol=1e-9):
        raise InputError(
            f"No table with as many false positives as false negatives has {metric.name} {value:g} at that "
            f"prevalence. Give the recall and the specificity as {option('expected')}."
        )
    return table(low)


def _typed_table(metric: Metric, expected: Mapping[str, float], prevalence: float) -> Array:
    given = {parse_name(str(name)).defined_as: value for name, value in expected.items()}
    if not isinstance(metric, CountMetric):
        raise InputError(f"For {metric.name}, {option('expected')} is one number: its value.")
    if given.keys() not in ({"recall", "specificity"}, {"recall", "precision"}):
        raise InputError(
            f"{option('expected')} takes the metric's value, or else the recall together with the specificity "
            f"or the precision, not {shown(dict(expected))}."
        )
    recall = check_number("expected", given["recall"], 0, 1)
    if "specificity" in given:
        fpr = 1 - check_number("expected", given["specificity"], 0, 1)
    else:
        precision = check_number("expected", given["precision"], 0, 1, ends="(]")
        fpr = recall * prevalence * (1 / precision - 1) / (1 - prevalence)
    if fpr > 1:
        raise InputError(
            "At that recall and prevalence, even flagging every negative gives a higher precision. "
            f"Check {option('expected')}."
        )
    return from_rates(np.asarray(prevalence), recall, fpr)
