"""Chooses the metrics of a report."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from fourfold.errors import InputError, joined, option, shown
from fourfold.metrics.metric import NEITHER, Metric
from fourfold.metrics.names import did_you_mean as did_you_mean
from fourfold.options import Options, Statistic

OPTIONAL_PARAMETERS = ("beta", "k", "weight_by", "max_fpr", "prevalence")
# Giving one of these is asking for its metrics, whichever others are named.
ADDING_PARAMETERS = ("beta", "max_fpr", "prevalence")


class OwnMetric(Metric):
    """A user's function of a summary. Its interval is always a bootstrap."""

    bounds = (-math.inf, math.inf)
    better = NEITHER

    def __init__(self, name: str, function: Statistic) -> None:
        self.name, self.function, self.meaning = name, function, "A function of your own."

    def why_undefined(self, margins: Mapping[str, float]) -> str:
        return "the function returned NaN"

    def __getstate__(self) -> dict[str, str]:
        # A pickled result has no use for the function, which may be a lambda.
        return {"name": self.name, "meaning": self.meaning}


class Selection(NamedTuple):
    metrics: dict[str, Metric]
    main: list[str]  # those that a table shows
    asked: bool  # whether the user named them


def select(
    known: Mapping[str, Metric], unavailable: Mapping[str, str], options: Options, **arguments: Any
) -> Selection:
    """From the metrics of a kind of task, given why some cannot be had for this input.

    A metric's argument comes from the option of the same name, unless `arguments` has one.
    """
    arguments = {name: getattr(options, name) for name in OPTIONAL_PARAMETERS} | arguments

    def ready(metric: Metric) -> Metric:
        return metric if metric.parameter is None else metric.given(arguments.get(metric.parameter.name))

    def possible(metric: Metric) -> bool:
        has_argument = metric.parameter is None or arguments.get(metric.parameter.name) is not None
        return has_argument and metric.name not in unavailable

    def defaults() -> dict[str, Metric]:
        return {m.name: ready(m) for m in known.values() if possible(m) and m.by_default}

    chosen: dict[str, Metric] = {}
    wishes = _wishes(options.metrics)
    for name, function in wishes:
        if function is not None:
            if name in known or name in chosen:
                raise InputError(
                    f"Two metrics are called {shown(name)}. Name yours with a dict: {{'name': f}}."
                )
            chosen[name] = OwnMetric(name, function)
        elif name == "all":
            chosen |= {metric.name: ready(metric) for metric in known.values() if possible(metric)}
        elif name == "default":
            chosen |= defaults()
        elif name in unavailable:
            raise InputError(f"{name} cannot be measured: {unavailable[name]}.")
        elif name in known:
            chosen[name] = ready(known[name])
        else:
            raise unknown_metric(name, [name for name in known if name not in unavailable])
    if not wishes:
        chosen = defaults()
    for parameter in ADDING_PARAMETERS:
        if getattr(options, parameter) is not None and all(_option(m) != parameter for m in chosen.values()):
            chosen |= {m.name: ready(m) for m in known.values() if _option(m) == parameter and possible(m)}
    _refuse_unused(chosen, known, unavailable, options)
    named = {name for name, _ in wishes}
    asked = bool(named) and "default" not in named
    main = [name for name, metric in chosen.items() if asked or metric.main or {name, "all"} & named]
    return Selection(chosen, main, asked)


def _option(metric: Metric) -> str | None:
    return metric.parameter.name if metric.parameter else None


def unknown_metric(name: str, names: list[str]) -> InputError:
    hint = did_you_mean(name, names)
    return InputError(f"There is no metric {shown(name)} here.{hint} The metrics are {joined(names)}.")


def _wishes(metrics: Any) -> list[tuple[str, Statistic | None]]:
    if metrics is None:
        return []
    if isinstance(metrics, Mapping):
        wishes = list(metrics.items())
    else:
        entries = metrics if isinstance(metrics, list | tuple) else [metrics]
        wishes = [
            (getattr(e, "__name__", e), e if callable(e) and not _is_ours(e) else None) for e in entries
        ]
    if not wishes or not all(isinstance(name, str) and (f is None or callable(f)) for name, f in wishes):
        raise InputError(
            f"{option('metrics')} must list names or functions of a summary, not {shown(metrics)}."
        )
    return wishes


def _is_ours(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("fourfold.functions")


def _refuse_unused(
    chosen: dict[str, Metric], known: Mapping[str, Metric], unavailable: Mapping[str, str], options: Options
) -> None:
    for parameter in OPTIONAL_PARAMETERS:
        if not any(_option(metric) == parameter for metric in chosen.values()):
            users = [name for name, metric in known.items() if _option(metric) == parameter]
            because = "no metric of this kind of input takes it"
            if users:
                because = unavailable.get(
                    users[0], f"it is for {joined(users)}, which {option('metrics')} omits"
                )
            options.refuse([parameter], because)
