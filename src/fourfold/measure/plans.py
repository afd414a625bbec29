"""Decides what to measure of a model. That is done once for all the rows, and holds in each slice."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from inspect import isfunction
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Label
from fourfold.errors import InputError, UndefinedMetricWarning, joined, option, shown, some_classes
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import check_number
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts
from fourfold.metrics.catalog import BINARY_METRICS, METRICS_BY_KIND, Kind, averaged
from fourfold.metrics.class_scores import TopLabelMetric, answer_rate, confidence_auc
from fourfold.metrics.classes import WholeMetric
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import (
    ALIASES,
    NEITHER,
    AnyMetric,
    Family,
    Metric,
    MetricName,
    did_you_mean,
    parse_name,
)
from fourfold.metrics.own import OwnMean
from fourfold.metrics.probabilities import NetBenefitAt, brier
from fourfold.metrics.queries import QUERY_METRICS, FbetaAtK, QueryMetric
from fourfold.options import MetricChoice, Options, OwnFunction, Use, options_for
from fourfold.summaries.binary.tally import Labels, Tally
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.classes.tally import Naming


class SummaryFunction(Metric):
    """A user's function of a summary."""

    meaning = "A function of your own."
    family = Family.BOOTSTRAP
    bounds = (-math.inf, math.inf)
    better = NEITHER
    undefined_when = "the function returned NaN"

    def __init__(self, name: str, function: OwnFunction, options: Options) -> None:
        self.name, self._function, self._present = name, function, options.present
        if isfunction(function) and function.__code__.co_argcount - len(function.__defaults__ or ()) > 1:
            raise InputError(f"{name} takes more than a summary. Put @fourfold.metric(better=...) above it.")

    def __call__(self, summaries: Summaries) -> float:
        with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
            return float(self._function(self._present(summaries)))

    def __getstate__(self) -> dict[str, str]:
        # A result keeps its metrics, and must pickle even if the function is a lambda.
        return {"name": self.name}


class Selection(NamedTuple):
    metrics: dict[str, Metric]
    main: list[str]  # those that a table shows
    asked: bool  # whether the user named them
    bootstrapped: list[str]  # those whose intervals come from the bootstrap

    def of_type(self, kind: type[AnyMetric]) -> list[AnyMetric]:
        return [metric for metric in self.metrics.values() if isinstance(metric, kind)]

    def only(self, names: Iterable[str]) -> Selection:
        """Those of some metrics that it has, in that order."""
        metrics = {name: self.metrics[name] for name in names if name in self.metrics}
        main, drawn = ([name for name in each if name in metrics] for each in (self.main, self.bootstrapped))
        return Selection(metrics, main, self.asked, drawn)


def select(
    known: Mapping[str, Metric], unavailable: Mapping[str, str], options: Options, **defaults: object
) -> Selection:
    """From the metrics of a kind of problem, given why some cannot be had for this input.

    A metric's argument comes from its name, else from `defaults`, else from its option.
    """
    arguments = {name: getattr(options, name) for name in options_for(Use.PARAMETER)} | defaults
    possible = {
        name: metric
        for name, metric in known.items()
        if name not in unavailable
        and (metric.parameter is None or arguments.get(metric.parameter.name) is not None)
    }

    def ready(metric: Metric) -> Metric:
        if (parameter := metric.parameter) is None:
            return metric
        if parameter.name not in arguments:
            example = option("metrics", [f"{metric.name}({parameter.example})"])
            raise InputError(f"{metric.name} needs its {parameter.name} in its name, such as {example}.")
        return metric.given(arguments[parameter.name])

    chosen: dict[str, Metric] = {}
    requests = _requests(options.metrics)
    for name, function in requests or [(MetricName("default"), None)]:
        if function is not None and not (hasattr(function, "definition") or _is_ours(function)):
            if name.base in known or name.base in chosen:
                raise _named_twice(name.base)
            chosen[name.base] = SummaryFunction(name.base, function, options)
        elif str(name) in ("all", "default"):
            chosen |= {
                n: ready(m)
                for n, m in possible.items()
                if m.by_default or (name.base == "all" and m.family is not Family.NONE)
            }
        elif name.base == NetBenefitAt.name and name.argument is not None and name.base in known:
            if brier.name in unavailable:  # which needs just the same
                raise InputError(f"{name} cannot be measured: {unavailable[brier.name]}.")
            chosen[str(name)] = _named(NetBenefitAt(), name)
        elif name.defined_as in unavailable:
            raise InputError(f"{name} cannot be measured: {unavailable[name.defined_as]}.")
        elif name.defined_as in known:
            metric = known[name.defined_as].called(name.base)
            chosen[str(name)] = ready(metric) if name.argument is None else _named(metric, name)
        else:
            names = [each for each in known if each not in unavailable]
            hint = did_you_mean(name.base, [*names, *(each for each in ALIASES if ALIASES[each] in names)])
            raise InputError(
                f"There is no metric {shown(str(name))} here.{hint} The metrics are {joined(names)}."
            )
    for parameter in options_for(Use.PARAMETER):
        if getattr(options, parameter) is None:
            continue
        # A metric with its argument in its name is not among the known names, and so takes no option.
        takers = [name for name, m in known.items() if m.parameter and m.parameter.name == parameter]
        if not chosen.keys() & takers:
            offered = (possible[name] for name in takers if name in possible)
            added = [metric for metric in offered if metric.parameter and metric.parameter.adds_metrics]
            chosen |= {metric.name: ready(metric) for metric in added}
            if not added:
                options.refuse([parameter], _why_unused(takers, unavailable))
    named = {str(name) for name, _ in requests}
    asked = bool(named) and "default" not in named
    main = [name for name, metric in chosen.items() if asked or metric.main or {name, "all"} & named]
    own = [name for name, metric in chosen.items() if metric.family is Family.BOOTSTRAP and options.interval]
    return Selection(chosen, main, asked, list(chosen) if options.interval == "bootstrap" else own)


def own_metrics(
    metrics: MetricChoice, known: Mapping[str, Metric], over_classes: bool = False
) -> dict[str, Metric]:
    """Those that were given as definitions, or as our functions under other names, beside the `known` ones."""
    found: dict[str, Metric] = {}
    for (name, _), function in _requests(metrics):
        if function is None:
            continue
        if hasattr(function, "definition"):
            metric = function.definition.called(name).ready()
            metric = averaged(metric) if over_classes and isinstance(metric, CountMetric) else metric
        elif (
            not _is_ours(function) or (metric := known.get(MetricName(function.__name__).defined_as)) is None
        ):
            continue
        if name in known or name in found or name in (*ALIASES, "all", "default"):
            raise _named_twice(name)
        found[name] = metric.called(name)
    return found


def _named_twice(name: str) -> InputError:
    return InputError(
        f"Two metrics are called {shown(name)}, perhaps one of ours. Name yours with a dict: {{'name': f}}."
    )


def _why_unused(takers: list[str], unavailable: Mapping[str, str]) -> str:
    if not takers:
        return "no metric of this kind of input takes it"
    return unavailable.get(takers[0], f"it is for {joined(takers)}, which {option('metrics')} omits")


def _named(metric: Metric, name: MetricName) -> Metric:
    parameter = metric.parameter
    if parameter is None:
        raise InputError(f"{name.base} takes no parameter. Write {name.base} in place of {shown(str(name))}.")
    if not parameter.example:
        raise InputError(
            f"{name.base} takes its {parameter.name} from {option(parameter.name)}, not from its name."
        )
    try:
        return metric.given(name.argument).variant(name=str(name))
    except InputError:
        raise InputError(
            f"Cannot measure {shown(str(name))}: the {parameter.name} must be {parameter.allowed}, "
            f"as in {name.base}({parameter.example})."
        ) from None


def _requests(metrics: MetricChoice) -> list[tuple[MetricName, OwnFunction | None]]:
    if metrics is None:
        return []
    pairs: list[tuple[object, OwnFunction | None]]
    if isinstance(metrics, Mapping):
        pairs = [(name, None if _is_ours(f) and f.__name__ == name else f) for name, f in metrics.items()]
    else:
        entries = metrics if isinstance(metrics, list | tuple) else [metrics]
        pairs = [(getattr(e, "__name__", e), e if callable(e) and not _is_ours(e) else None) for e in entries]
    if not pairs or not all(isinstance(name, str) and (f is None or callable(f)) for name, f in pairs):
        raise InputError(
            f"{option('metrics')} must list names or named functions, or map names to functions, not {shown(metrics)}."
        )
    return [(parse_name(str(name)) if f is None else MetricName(str(name)), f) for name, f in pairs]


def _is_ours(function: object) -> bool:
    return str(getattr(function, "__module__", "")).startswith("fourfold.functions")


DEFAULT_K = 10


class TunedThreshold(NamedTuple):
    threshold: float
    table: Tally  # there, on the rows that it was tuned on


class Scoring(NamedTuple):
    """What a model's scores are like."""

    score_type: ScoreType = ScoreType.UNSTATED
    outside: str | None = None  # why they are not probabilities, if so
    given: bool = True  # for many classes, one for each

    def threshold(self, chosen: float | TunedThreshold | None) -> float | None:
        """For scores alone."""
        if chosen is None:
            return self.score_type.default_threshold if self.outside is None else None
        return chosen.threshold if isinstance(chosen, TunedThreshold) else check_number("threshold", chosen)


NO_SCORES = Scoring(given=False)


class MetricPlan(NamedTuple):
    kind: Kind
    selection: Selection
    notes: Sequence[str]  # on what was left out, and how the input was read
    has_predictions: bool = True  # predicted labels, or scores with a threshold
    threshold: float | None = None  # in the user's units
    score_type: ScoreType = ScoreType.UNSTATED
    # Of two classes
    labels: Labels = (None, None)
    tuned_on: Tally | None = None
    # Of many
    classes: Sequence[Label] = ()
    average: str = ""
    label_thresholds: Sequence[float] = ()  # for each class, where they were given one by one
    ties: int = 0  # the rows whose prediction is one of several classes that share the top score


def refuse_threshold(threshold: object, because: str) -> None:
    if threshold is not None:
        raise InputError(f"{option('threshold')} does not apply here: {because}. Leave it out.")


def _select(
    known: Mapping[str, Metric], unavailable: dict[str, str], options: Options, **defaults: object
) -> Selection:
    """`answer_rates.py` adds the answer rate, which is of other rows."""
    name = answer_rate.name
    if name in known and options.abstain is None:
        unavailable[name] = f"it needs the predictions that mean no answer, as {option('abstain')}"
    found = select(known, unavailable, options, **defaults)
    return found.only(each for each in found.metrics if each != name)


def binary_plan(
    options: Options,
    labels: Labels,
    given: float | TunedThreshold | None,
    scoring: Scoring = NO_SCORES,
    *,
    has_labels: bool,
) -> MetricPlan:
    score_type, outside, has_scores = scoring
    options.refuse(["average"], "a binary report has one positive class")
    if given is not None and has_labels:
        raise InputError(
            f"{option('threshold')} applies to scores, but the predicted labels are given. Omit one."
        )
    threshold = None if has_labels else scoring.threshold(given)
    risk = None if threshold is None else float(score_type.probabilities(np.array(threshold, float)))
    has_predictions, unavailable = has_labels or threshold is not None, {}
    own = own_metrics(options.metrics, METRICS_BY_KIND["binary"])
    for name, metric in (BINARY_METRICS | own).items():
        if not has_scores and (metric.of_scores or metric.of_probabilities):
            unavailable[name] = f"it needs scores, as {option('y_score')}"
        elif outside and metric.of_probabilities:
            unavailable[name] = f"it needs probabilities in [0, 1], but {outside}"
        elif metric.parameter is counts.THRESHOLD and (risk is None or not 0 <= risk < 1):
            unavailable[name] = f"it needs scores alone, and a {option('threshold')} from 0 to below 1"
        elif not has_predictions and metric.of_labels:
            unavailable[name] = (
                f"the scores are not probabilities, so there is no default threshold. Give {option('threshold')}"
            )
    selection = _select(METRICS_BY_KIND["binary"] | own, unavailable, options, threshold=risk)
    said = _left_out(selection, has_predictions, outside, score_type, is_binary=True)
    tuned_on = given.table if isinstance(given, TunedThreshold) else None
    return MetricPlan("binary", selection, said, has_predictions, threshold, score_type, labels, tuned_on)


def _left_out(
    selection: Selection, has_predictions: bool, outside: str | None, score_type: ScoreType, is_binary: bool
) -> list[str]:
    if score_type is ScoreType.CONFIDENCE and is_binary:
        return [
            "These scores are the confidence in answers among many classes, so the positives are the right answers: "
            "prevalence is the accuracy, and calibration_error is that of the top label."
        ]
    why = "No threshold was used, because the scores go outside 0 to 1, and 0.5 means nothing for them"
    if score_type.is_marker:
        stated = option("score_type", score_type.value)
        why = f"With {stated} there is no default threshold, and no metric of probabilities"
    is_table = is_binary and not score_type.is_marker
    wanted = "the confusion table and its metrics" if is_table else "the metrics of predicted labels"
    found = [] if has_predictions else [f"{why}. Give {option('threshold')} to get {wanted}."]
    if outside and not score_type.is_marker:
        names = "log_loss, brier and calibration" if is_binary else "log_loss and brier"
        found.append(f"{names} are left out: they need probabilities, but {outside}.")
    return [] if selection.asked else found


def class_plan(
    kind: Kind,
    options: Options,
    naming: Naming,
    scoring: Scoring = NO_SCORES,
    has_predictions: bool = True,
) -> MetricPlan:
    score_type, outside, has_scores = scoring
    known, unavailable = METRICS_BY_KIND[kind], {}
    known = known | own_metrics(options.metrics, known, over_classes=True)
    if kind == "multiclass" and score_type is ScoreType.CONFIDENCE:
        known = known | {confidence_auc.name: confidence_auc.variant(by_default=True)}
    choices = formulas.AVERAGES if kind == "multiclass" else formulas.LABEL_AVERAGES
    average = formulas.check_average(options.average or "macro", choices)
    for name, metric in known.items():
        has_own = score_type is ScoreType.CONFIDENCE and isinstance(metric, TopLabelMetric | OwnMean)
        if metric.of_scores and not (has_scores or has_own):
            unavailable[name] = f"it needs a score for each class, as {option('y_score')}"
        elif outside and metric.of_probabilities:
            unavailable[name] = f"it needs probabilities, but {outside}"
        elif (metric.of_labels or isinstance(metric, CountMetric)) and not has_predictions:
            unavailable[name] = f"the scores are not probabilities, so it needs a {option('threshold')}"
        elif isinstance(metric, WholeMetric) and metric.ordinal and (reason := naming.why_unordered()):
            unavailable[name] = reason
    selection = _select(known, unavailable, options)
    left_out = _left_out(selection, has_predictions, outside, score_type, is_binary=False)
    if naming.background:
        background = some_classes(naming.background)
        left_out.append(f"Left out of the averages, though mistakes to and from it count: {background}.")
    plan = MetricPlan(kind, selection, left_out, has_predictions, score_type=score_type)
    return plan._replace(classes=naming.classes, average=average)


def query_plan(options: Options, no_positions: str | None, graded: bool) -> MetricPlan:
    """`no_positions` says why the rows have no definite places in their lists, if so."""
    options.refuse(["threshold", "average", "background"], "queries are judged by the order of their rows")
    if options.interval in ("delong", "exact"):
        raise InputError(
            f"{option('interval', options.interval)} does not apply to queries. Use auto or bootstrap."
        )
    unavailable = {
        name: no_positions for name, m in QUERY_METRICS.items() if m.counts_positions and no_positions
    }
    arguments = {"k": DEFAULT_K if options.k is None else options.k, "weight_by": options.weight_by or "rows"}
    known = {**QUERY_METRICS, **own_metrics(options.metrics, QUERY_METRICS)}
    selection = select(known, unavailable, replace(options, beta=None), **arguments)
    if not all(isinstance(metric, QueryMetric) for metric in selection.metrics.values()):
        raise InputError(
            f"Queries have no table or single rows for a function to read. List names in {option('metrics')}."
        )
    if (fbetas := selection.of_type(FbetaAtK)) and options.beta is not None:
        selection.metrics.update({metric.name: metric.with_beta(options.beta) for metric in fbetas})
    else:
        options.refuse(["beta"], "it is for fbeta_at_k, which is not measured")
    found = []
    if no_positions and not selection.asked:
        found.append(f"Only grouped_auc is given. Each other metric is left out, since {no_positions}.")
    if graded:
        relevant = "above 0" if options.positive is None else f"from {options.positive} up"
        found.append(
            f"The labels are read as grades: nDCG uses them as gains, and any grade {relevant} is relevant."
        )
    return MetricPlan("query", selection, found)


def lone_metric(name: str | OwnFunction, options: Options) -> Metric:
    """One metric with its argument, before the kind of problem is known."""
    if hasattr(name, "definition"):
        return name.definition.ready()
    if not isinstance(name, str) or name in ("all", "default"):
        raise InputError(f"Give the name of one metric, such as 'roc_auc', not {shown(name)}.")
    options = replace(options, metrics=[name])
    if parse_name(name).base in QUERY_METRICS:
        return next(iter(query_plan(options, None, graded=False).selection.metrics.values()))
    # Where kinds share a name, the binary metric stands for it.
    known = {each: metric for named in reversed(METRICS_BY_KIND.values()) for each, metric in named.items()}
    threshold = ScoreType.PROBABILITY.default_threshold if options.threshold is None else options.threshold
    metric, *added = select(known, {}, options, threshold=threshold).metrics.values()
    options.refuse([each.parameter.name for each in added if each.parameter], f"{name} does not take it")
    return metric
