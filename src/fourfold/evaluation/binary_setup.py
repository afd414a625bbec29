"""Makes binary tasks from columns or from a summary."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fourfold.errors import InputError, counted, listed, option, shown
from fourfold.evaluation.binary import BinaryRows, BinaryTask, Plan
from fourfold.inputs.binary import mark_positives
from fourfold.inputs.containers import as_column
from fourfold.inputs.numbers import as_numbers, check_number, cutoff, outside_unit_range
from fourfold.measure.columns import Inputs, Model
from fourfold.measure.selection import OwnMetric, select
from fourfold.metrics.catalog import BINARY_METRICS, SCORE_METRICS
from fourfold.metrics.counts import COUNT_METRICS
from fourfold.options import Options
from fourfold.results.confusion import Confusion
from fourfold.results.ranking import Ranking
from fourfold.results.summary import core_of
from fourfold.results.threshold_choice import ThresholdChoice, usable_threshold
from fourfold.summaries.merging import Labels

DEFAULT_THRESHOLD = 0.5


def make_plan(
    options: Options,
    labels: Labels,
    threshold: Any,
    *,
    has_labels: bool,
    has_scores: bool,
    outside: str | None,
    paired: bool = False,
) -> tuple[Plan, list[str]]:
    """Choose the threshold and the metrics. `outside` says where the scores leave [0, 1], if they do."""
    options.refuse(["average"], "a binary report has one positive class")
    notes: list[str] = []
    unavailable: dict[str, str] = {}
    if threshold is not None and has_labels:
        raise InputError(
            f"{option('threshold')} applies to scores, but the predicted labels are given. Omit one."
        )
    choice = threshold if isinstance(threshold, ThresholdChoice) else None
    if choice is not None:
        threshold = usable_threshold(choice)
    elif threshold is not None:
        threshold = check_number("threshold", threshold)
    elif has_scores and not has_labels and outside is None:
        threshold = DEFAULT_THRESHOLD
    elif not has_labels:
        reason = (
            f"the scores are not probabilities, so there is no default threshold. Give {option('threshold')}"
        )
        unavailable |= dict.fromkeys(COUNT_METRICS.keys() - {"prevalence"}, reason)
        notes.append(
            "No threshold was used, because the scores leave [0, 1] and 0.5 means nothing for them. "
            f"Give {option('threshold')} to get the confusion table and its metrics."
        )
    if not has_scores:
        unavailable |= dict.fromkeys(
            [*SCORE_METRICS, "net_benefit"], f"it needs scores, as {option('y_score')}"
        )
    elif outside is not None:
        names = [name for name, metric in SCORE_METRICS.items() if metric.of_probabilities]
        unavailable |= dict.fromkeys(
            [*names, "net_benefit"], f"it needs probabilities in [0, 1], but {outside}"
        )
        notes.append(f"log_loss, brier and calibration are left out: they need probabilities, but {outside}.")
    elif threshold is None or not 0 <= threshold < 1:
        unavailable["net_benefit"] = f"it needs scores alone, and a {option('threshold')} from 0 to below 1"

    selection = select(BINARY_METRICS, unavailable, options, threshold=threshold)
    resampled = options.interval == "bootstrap" or any(
        isinstance(m, OwnMetric) for m in selection.metrics.values()
    )
    plan = Plan(
        selection, labels, has_labels or threshold is not None, threshold, paired or resampled, choice
    )
    return plan, [] if selection.asked else notes


def threshold_of(model: Model, models: list[Model], threshold: Any) -> Any:
    if not isinstance(threshold, Mapping):
        return threshold
    names = [each.name for each in models]
    if strays := [name for name in threshold if name not in names]:
        raise InputError(f"{option('threshold')} names {listed(strays)}, but the models are {listed(names)}.")
    return threshold.get(model.name)


def invalid_note(invalid: Mapping[Any, int]) -> str:
    answers = [f"{shown(answer, 30)} ({count:,})" for answer, count in list(invalid.items())[:8]]
    more = f" and {len(invalid) - len(answers):,} more" if len(invalid) > len(answers) else ""
    rows = counted(sum(invalid.values()), "row has", "rows have")
    return (
        f"{rows} an invalid answer, outside the classes, which counts as wrong: {', '.join(answers)}{more}."
    )


def binary_tasks(inputs: Inputs, options: Options) -> list[tuple[BinaryTask, list[str]]]:
    """A task for each model, with the notes that hold for all its rows."""
    predictions = [
        as_column(model.predicted, "y_pred") for model in inputs.models if model.predicted is not None
    ]
    marks = mark_positives(as_column(inputs.truth, "y_true"), predictions, inputs.positive, inputs.classes)
    truth, *flags = marks.flags
    answers = zip(flags, marks.invalid, strict=True)
    tasks = []
    for model in inputs.models:
        scores = None if model.scores is None else as_numbers(as_column(model.scores, "y_score"))
        plan, notes = make_plan(
            options,
            (marks.positive, marks.negative),
            threshold_of(model, inputs.models, options.threshold),
            has_labels=model.predicted is not None,
            has_scores=scores is not None,
            outside=None if scores is None else outside_unit_range(model.scores, scores),
            paired=len(inputs.models) > 1,
        )
        if model.predicted is not None:
            predicted, invalid = next(answers)
            notes += [invalid_note(invalid)] if invalid else []
        elif scores is not None and plan.threshold is not None:
            predicted = (scores >= cutoff(plan.threshold, scores.dtype)).view(np.uint8)
        else:
            predicted = np.zeros_like(truth)
        tasks.append((BinaryTask.of_rows(plan, BinaryRows(truth, predicted, scores, inputs.sampling)), notes))
    return tasks


def summary_task(summary: Confusion | Ranking, options: Options) -> tuple[BinaryTask, list[str]]:
    if isinstance(summary, Confusion):
        tally = core_of(summary)
        if not tally.cells.any():
            raise InputError("All four counts are zero, so there is nothing to evaluate.")
        plan, notes = make_plan(
            options, tally.labels, options.threshold, has_labels=True, has_scores=False, outside=None
        )
        return BinaryTask(plan, tally, None), notes
    table = core_of(summary)
    plan, notes = make_plan(
        options,
        table.labels,
        options.threshold,
        has_labels=False,
        has_scores=True,
        outside=table.outside_unit_range(),
    )
    called = 0 if plan.threshold is None else table.blocks_from(plan.threshold)
    return BinaryTask(plan, table.split(called), table), notes
