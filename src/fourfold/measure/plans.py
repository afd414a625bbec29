"""Decides what to measure of a model. That is done once for all the rows, and holds in each slice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fourfold.arrays import Label
from fourfold.errors import InputError, option, shown
from fourfold.inputs.numbers import check_number
from fourfold.measure.selection import OwnMetric, Selection, select
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts
from fourfold.metrics.catalog import BINARY_METRICS, METRICS_BY_KIND, Kind
from fourfold.metrics.classes import WholeMetric
from fourfold.metrics.metric import Metric
from fourfold.metrics.names import parse_name
from fourfold.metrics.queries import QUERY_METRICS, FbetaAtK
from fourfold.options import Options
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.classes.tally import Naming
from fourfold.summaries.merging import Labels
from fourfold.wording import notes
from fourfold.wording.notes import Note

DEFAULT_THRESHOLD = 0.5
DEFAULT_K = 10


class TunedThreshold(NamedTuple):
    threshold: float
    table: Tally  # there, on the rows that it was tuned on


class Plan(NamedTuple):
    kind: Kind
    selection: Selection
    notes: Sequence[Note]  # on what was left out, and how the input was read
    has_predictions: bool = True  # predicted labels, or scores with a threshold
    threshold: float | None = None
    # Of two classes
    labels: Labels = (None, None)
    tuned_on: Tally | None = None
    # Of many
    classes: Sequence[Label] = ()
    average: str = ""
    ties: int = 0  # the rows whose prediction is one of several classes that share the top score
    assumes_columns: bool = False  # the classes of the score columns are in doubt


def refuse_threshold(threshold: object, because: str) -> None:
    if threshold is not None:
        raise InputError(f"{option('threshold')} does not apply here: {because}. Leave it out.")


def threshold_for(given: float | TunedThreshold | None, outside: str | None) -> float | None:
    """For scores alone. `outside` says where they leave [0, 1], if they do."""
    if given is None:
        return DEFAULT_THRESHOLD if outside is None else None
    return given.threshold if isinstance(given, TunedThreshold) else check_number("threshold", given)


def binary_plan(
    options: Options,
    labels: Labels,
    given: float | TunedThreshold | None,
    *,
    has_labels: bool,
    has_scores: bool,
    outside: str | None = None,
) -> Plan:
    options.refuse(["average"], "a binary report has one positive class")
    if given is not None and has_labels:
        raise InputError(
            f"{option('threshold')} applies to scores, but the predicted labels are given. Omit one."
        )
    threshold = None if has_labels else threshold_for(given, outside)
    has_predictions, unavailable = has_labels or threshold is not None, {}
    for name, metric in BINARY_METRICS.items():
        if not has_scores and (metric.of_scores or metric.of_probabilities):
            unavailable[name] = f"it needs scores, as {option('y_score')}"
        elif outside and metric.of_probabilities:
            unavailable[name] = f"it needs probabilities in [0, 1], but {outside}"
        elif metric.parameter is counts.THRESHOLD and (threshold is None or not 0 <= threshold < 1):
            unavailable[name] = f"it needs scores alone, and a {option('threshold')} from 0 to below 1"
        elif not has_predictions and not metric.of_scores and metric.of_model:
            unavailable[name] = (
                f"the scores are not probabilities, so there is no default threshold. Give {option('threshold')}"
            )
    selection = select(BINARY_METRICS, unavailable, options, threshold=threshold)
    return Plan(
        "binary",
        selection,
        _left_out(selection, has_predictions, outside, is_binary=True),
        has_predictions,
        threshold,
        labels,
        tuned_on=given.table if isinstance(given, TunedThreshold) else None,
    )


def _left_out(
    selection: Selection, has_predictions: bool, outside: str | None, is_binary: bool
) -> list[Note]:
    found = [] if has_predictions else [notes.no_threshold(is_binary)]
    found += [notes.not_probabilities(is_binary, outside)] if outside else []
    return [] if selection.asked else found


def class_plan(
    kind: Kind,
    options: Options,
    naming: Naming,
    average: str | None,
    *,
    has_scores: bool,
    outside: str | None = None,
    has_predictions: bool = True,
) -> Plan:
    """`average` is a summary's own, and `outside` says why the scores are not probabilities, if so."""
    known, unavailable = METRICS_BY_KIND[kind], {}
    choices = formulas.AVERAGES if kind == "multiclass" else formulas.LABEL_AVERAGES
    average = formulas.check_average(options.average or average or "macro", choices)
    for name, metric in known.items():
        if metric.of_scores and not has_scores:
            unavailable[name] = f"it needs a score for each class, as {option('y_score')}"
        elif outside and metric.of_probabilities:
            unavailable[name] = f"it needs probabilities, but {outside}"
        elif not metric.of_scores and not has_predictions:
            unavailable[name] = f"the scores are not probabilities, so it needs a {option('threshold')}"
        elif isinstance(metric, WholeMetric) and metric.ordinal and (reason := naming.why_unordered()):
            unavailable[name] = reason
    selection = select(known, unavailable, options)
    left_out = _left_out(selection, has_predictions, outside, is_binary=False)
    return Plan(kind, selection, left_out, has_predictions, classes=naming.classes, average=average)


def query_plan(options: Options, no_positions: str | None, graded: bool) -> Plan:
    """`no_positions` says why the rows have no definite places in their lists, if so."""
    options.refuse(["threshold", "average"], "queries are judged by the order of their rows")
    if options.interval in ("delong", "exact"):
        raise InputError(
            f"{option('interval', options.interval)} does not apply to queries. Use auto or bootstrap."
        )
    unavailable = {
        name: no_positions for name, m in QUERY_METRICS.items() if m.counts_positions and no_positions
    }
    arguments = {"k": DEFAULT_K if options.k is None else options.k, "weight_by": options.weight_by or "rows"}
    selection = select(QUERY_METRICS, unavailable, replace(options, beta=None), **arguments)
    if selection.of_type(OwnMetric):
        raise InputError(
            f"Queries have no summary for a function to read. List names in {option('metrics')}."
        )
    if (fbetas := selection.of_type(FbetaAtK)) and options.beta is not None:
        selection.metrics.update({metric.name: metric.with_beta(options.beta) for metric in fbetas})
    else:
        options.refuse(["beta"], "it is for fbeta_at_k, which is not measured")
    found = [notes.no_positions(no_positions)] if no_positions and not selection.asked else []
    return Plan("query", selection, found + [notes.graded_labels(options.positive)] * graded)


def lone_metric(name: str, options: Options) -> Metric:
    """One metric with its argument, before the kind of problem is known."""
    if not isinstance(name, str) or name in ("all", "default"):
        raise InputError(f"Give the name of one metric, such as 'roc_auc', not {shown(name)}.")
    options = replace(options, metrics=[name])
    if parse_name(name).base in QUERY_METRICS:
        return next(iter(query_plan(options, None, graded=False).selection.metrics.values()))
    # Where kinds share a name, the binary metric stands for it.
    known = {each: metric for named in reversed(METRICS_BY_KIND.values()) for each, metric in named.items()}
    threshold = DEFAULT_THRESHOLD if options.threshold is None else options.threshold
    metric, *added = select(known, {}, options, threshold=threshold).metrics.values()
    options.refuse([each.parameter.name for each in added if each.parameter], f"{name} does not take it")
    return metric
