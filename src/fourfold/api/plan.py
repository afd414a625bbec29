"""How large a test set must be."""

from __future__ import annotations

import math
from collections.abc import Mapping

from fourfold.analysis.pilots import assumed_pilot, pilot_of
from fourfold.analysis.planning import Aim, plan_study
from fourfold.errors import InputError, option, shown
from fourfold.inputs.numbers import check_number
from fourfold.measure.plans import lone_metric
from fourfold.metrics.counts import accuracy
from fourfold.metrics.means import OUTCOME_METRICS
from fourfold.metrics.metric import parse_name
from fourfold.options import Options, OwnFunction
from fourfold.results.evaluation import Comparison, Evaluation, report_in
from fourfold.results.study_plan import StudyPlan

USUAL_POWER = 0.8


def plan(
    metric: str | OwnFunction,
    *,
    margin: float | None = None,
    difference: float | None = None,
    against: float | None = None,
    power: float | None = None,
    expected: float | Mapping[str, float] | None = None,
    prevalence: float | None = None,
    correlation: float | None = None,
    pilot: Evaluation | Comparison | None = None,
    level: float = 0.95,
) -> StudyPlan:
    """How many rows it takes to measure a metric to a margin, or to show a difference in it.

    Args:
        metric: Its name, or your own `metric`. Without a `pilot`, `roc_auc`, `gini` or a metric of a 2x2 table.
        margin: The half-width of its interval. With a comparison as `pilot`, or a `correlation`, of a difference's.
        difference: Plan to show that a second model differs by this much, on the same rows.
        against: Plan to show that the metric differs from this fixed value, such as a required recall.
        power: The chance of showing either, in a two-sided test. By default 0.8.
        expected: The metric's assumed value. For a metric of a table, it may instead map "recall", and
            "specificity" or "precision", to theirs.
        prevalence: The assumed share of positives among the rows that will be collected.
        correlation: Between the two models' estimates, if no comparison shows it. By default 0.5.
        pilot: What `evaluate` or `compare` returned, in place of assumed values. Its classes, weights, clusters,
            queries, runs and the correlation between its models carry over.
        level: The confidence level of the interval, or one minus the test's rate of false alarms.

    >>> found = plan("recall", expected=0.9, prevalence=0.1, margin=0.03)
    >>> found.rows, found.positives
    (3871, 388)
    """
    is_comparison = isinstance(pilot, Comparison)
    aim = _aim(
        margin, difference, against, power, check_number("level", level, 0, 1, ends="()"), is_comparison
    )
    if correlation is not None:
        correlation = check_number("correlation", correlation, -1, 1, ends="[)")
    if against is not None and (is_comparison or correlation is not None):
        raise InputError(
            f"{option('against')} is for one model. Give that model's result alone, with no {option('correlation')}."
        )
    if pilot is None:
        if expected is None:
            raise InputError(
                f"Give the value that you assume as {option('expected')}, or some results as {option('pilot')}."
            )
        if parse_name(str(metric)).base in OUTCOME_METRICS.keys() - {"mean"}:
            raise InputError(
                f"How {metric} varies depends on the questions. Give some results as {option('pilot')}."
            )
        # One attempt at each question, which passes or fails, varies as an accuracy does.
        assumed = accuracy.called("mean") if metric == "mean" else lone_metric(metric, Options())
        return StudyPlan(plan_study(assumed_pilot(assumed, expected, prevalence), aim, correlation))
    if not isinstance(pilot, Evaluation | Comparison):
        raise InputError(f"{option('pilot')} takes what evaluate or compare returned, not {shown(pilot)}.")
    shown_by_pilot = {"expected": expected, "prevalence": prevalence}
    for name, value in (shown_by_pilot | ({"correlation": correlation} if is_comparison else {})).items():
        if value is not None:
            raise InputError(
                f"{option(name)} does not apply here: the pilot shows it. Leave one of them out."
            )
    return StudyPlan(
        plan_study(pilot_of(report_in(pilot), getattr(metric, "__name__", str(metric))), aim, correlation)
    )


def _aim(
    margin: float | None,
    difference: float | None,
    against: float | None,
    power: float | None,
    level: float,
    is_comparison: bool,
) -> Aim:
    given = sum(each is not None for each in (margin, difference, against))
    if given > 1 or not (given or (is_comparison and power is not None)):
        raise InputError(
            f"Give one aim: a {option('margin')} for the interval, a {option('difference')} between two models, "
            f"or a fixed value to test {option('against')}."
        )
    if margin is not None:
        if power is not None:
            raise InputError(f"{option('power')} does not apply to a {option('margin')}. Leave it out.")
        return Aim("margin", check_number("margin", margin, 0, math.inf, ends="()"), level)
    if difference is not None and not check_number("difference", difference, -math.inf, math.inf, ends="()"):
        raise InputError(
            f"No test can show a {option('difference')} of 0. Give the smallest that would matter."
        )
    if against is not None:
        check_number("against", against, -math.inf, math.inf, ends="()")
    power = USUAL_POWER if power is None else check_number("power", power, 1 - level, 1, ends="()")
    return Aim("power", power, level, difference, against)
