"""Chooses the metrics of a report."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from fourfold.errors import InputError, joined, option, shown
from fourfold.metrics.catalog import averaged
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import NEITHER, Family, Metric
from fourfold.metrics.names import ALIASES, MetricName, did_you_mean, parse_name
from fourfold.options import MetricChoice, Options, OwnFunction, Use, options_for

M = TypeVar("M", bound=Metric)


class SummaryFunction(Metric):
    """A user's function of a summary."""

    meaning = "A function of your own."
    family = Family.BOOTSTRAP
    bounds = (-math.inf, math.inf)
    better = NEITHER
    undefined_when = "the function returned NaN"

    def __init__(self, name: str, function: OwnFunction) -> None:
        self.name, self.function = name, function

    def __getstate__(self) -> dict[str, str]:
        # A result keeps its metrics, and must pickle even if the function is a lambda.
        return {"name": self.name}


class Selection(NamedTuple):
    metrics: dict[str, Metric]
    main: list[str]  # those that a table shows
    asked: bool  # whether the user named them
    bootstrapped: list[str]  # those whose intervals come from the bootstrap

    def of_type(self, kind: type[M]) -> list[M]:
        """With those that are measured only as checks on others."""
        checks = {m.checked_by.name: m.checked_by for m in self.metrics.values() if m.checked_by}
        measured = self.metrics | checks if checks else self.metrics
        return [metric for metric in measured.values() if isinstance(metric, kind)]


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
        if metric.parameter is None:
            return metric
        if metric.parameter.name not in arguments:
            raise _needs_argument(metric)
        return metric.given(arguments[metric.parameter.name])

    chosen: dict[str, Metric] = {}
    requests = _requests(options.metrics)
    for name, function in requests or [(MetricName("default"), None)]:
        if function is not None and not (hasattr(function, "definition") or _is_ours(function)):
            if name.base in known or name.base in chosen:
                raise _named_twice(name.base)
            chosen[name.base] = SummaryFunction(name.base, function)
        elif str(name) in ("all", "default"):
            chosen |= {
                n: ready(m)
                for n, m in possible.items()
                if m.by_default or (name.base == "all" and m.family is not Family.NONE)
            }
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
            added = [
                m for name in takers if (m := possible.get(name)) and m.parameter and m.parameter.adds_metrics
            ]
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
    return InputError(f"Two metrics are called {shown(name)}. Name yours with a dict: {{'name': f}}.")


def _why_unused(takers: list[str], unavailable: Mapping[str, str]) -> str:
    if not takers:
        return "no metric of this kind of input takes it"
    return unavailable.get(takers[0], f"it is for {joined(takers)}, which {option('metrics')} omits")


def _needs_argument(metric: Metric) -> InputError:
    assert metric.parameter is not None
    example = option("metrics", [f"{metric.name}({metric.parameter.example})"])
    return InputError(f"{metric.name} needs its {metric.parameter.name} in its name, such as {example}.")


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
        raise InputError(f"{option('metrics')} must list names or functions, not {shown(metrics)}.")
    return [(parse_name(str(name)) if f is None else MetricName(str(name)), f) for name, f in pairs]


def _is_ours(function: object) -> bool:
    return str(getattr(function, "__module__", "")).startswith("fourfold.functions")
