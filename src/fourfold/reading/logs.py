"""Takes each model's attempts from the logs of a harness. Where those hold several measurements, it asks which."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from fourfold.errors import InputError, joined, listed, on_command_line, option, shown
from fourfold.options import MetricChoice, Options
from fourfold.reading.questions import Attempts, read_attempts
from fourfold.sources.engine import literal
from fourfold.sources.files import Files
from fourfold.sources.model_tables import ModelTables, by_model
from fourfold.sources.scan import Log
from fourfold.sources.table import Table


class Logged(NamedTuple):
    model: str
    table: Table  # of one file
    log: Log


def logs_in(table: Table, named: bool = False) -> list[Logged]:
    """None, unless every file is one. If the models are `named`, the logs' own names give way."""
    tables = table.tables if isinstance(table, ModelTables) else {"": table}
    parts = [(name, part) for name, each in tables.items() for part in each.parts()]
    found = [
        Logged(name if named else log.model, part, log)
        for name, part in parts
        if isinstance(part, Files) and (log := part.scans[0].log)
    ]
    return found if len(found) == len(parts) else []


def logged_attempts(table: Table, options: Options, as_models: bool) -> tuple[list[Attempts], Options]:
    # A condition may leave nothing of some file.
    logs = logs_in(table, isinstance(options.data, Mapping))
    logs = [each for each in logs if each.table.look([each.log.id], "first")] or logs
    is_typed = options.query is not None
    if options.query in (None, logs[0].log.id):
        options = replace(options, query=_question_column(logs, options))
    for each in logs:
        _check_log(each, options)
    if len({(each.model, each.log.task) for each in logs}) < len(logs):
        logs = _of_one_model(logs, as_models, is_typed, options)
    outcome = _score_column(logs, options)
    parts = [read_attempts(each.model, each.table, outcome, options.query, options) for each in logs]
    parts = [part._replace(is_logged=True) for part in parts]
    return parts, replace(options, outcome=outcome, metrics=_metrics(logs[0], options))


def _check_log(logged: Logged, options: Options) -> None:
    _, table, log = logged
    if log.status != "success" and options.missing != "drop":
        raise InputError(
            f"The run in {table.name} ended with the status {shown(log.status)}, so it may lack samples. Finish it "
            f"with `inspect eval-retry`, or measure those that it has with {option('missing', 'drop')}."
        )
    has_filters = isinstance(table, Files) and "filter" in table.scans[0].columns and log.id == "doc_id"
    if has_filters and (filters := sorted(str(name) for (name,) in table.look(["filter"], "distinct")))[1:]:
        raise InputError(
            f"{table.name} scores each answer under the filters {listed(filters)}. Choose one, such as with "
            f"{_keeping('filter', filters[0])}."
        )


def _keeping(column: str, value: str) -> str:
    where = option("where", f"{column} = {literal(value)}")
    return where if on_command_line.get() else f"fourfold.source(path, {where})"


def _question_column(logs: list[Logged], options: Options) -> str:
    tasks = [*dict.fromkeys(each.log.task for each in logs if each.log.task)]
    if not tasks[1:] and len({each.log.id for each in logs}) == 1:
        return logs[0].log.id
    slices = [options.by, options.by_each]
    if any("task" in (each if isinstance(each, list | tuple | Mapping) else [each]) for each in slices):
        return "question"
    raise InputError(
        f"These are the logs of the tasks {listed(tasks)}. Choose one, such as with "
        f"{_keeping('task', logs[0].log.task)}; see each with {option('by', 'task')}; or take all "
        f"their questions as one test set with {option('query', 'question')}."
    )


def _of_one_model(logs: list[Logged], as_models: bool, are_attempts: bool, options: Options) -> list[Logged]:
    """Several runs of one model on one task, such as with two prompts."""
    if as_models and not isinstance(options.data, Mapping) and len({each.log.task for each in logs}) == 1:
        names = by_model([each.table.name for each in logs])
        if len(names) == len(logs):
            return [each._replace(model=name) for each, name in zip(logs, names, strict=True)]
    if are_attempts:
        return logs
    raise InputError(
        f"{listed((each.table.name for each in logs), 3, 200)} hold more than one run of a model on a task. Name "
        f"one, or give them to compare. If they are further attempts, say so with {option('query', options.query)}."
    )


def _score_column(logs: list[Logged], options: Options) -> str:
    if isinstance(options.outcome, str):
        return options.outcome
    scores = [*dict.fromkeys(name for each in logs for name in each.log.scores)]
    if options.outcome is True and len(scores) == 1:
        return scores[0]
    raise InputError(
        f"{logs[0].table.name} has the scores {listed(scores, 40)}. Choose one, such as with "
        f"{option('outcome', next(iter(scores), 'acc'))}."
    )


def _metrics(logged: Logged, options: Options) -> MetricChoice:
    """By default, those that Inspect made of a sample's epochs."""
    asked = ["default"] if options.metrics is None else options.metrics
    if not logged.log.reducers or not isinstance(asked, list) or "default" not in asked:
        return options.metrics
    ours = {r"mean": "mean", r"pass_at_(\d+)": r"pass_at_k(\1)", r"pass_k_(\d+)": r"pass_all_k(\1)"}
    printed = [
        m.expand(to)
        for each in logged.log.reducers
        for of, to in ours.items()
        if (m := re.fullmatch(of, each))
    ]
    if not printed:
        raise InputError(
            f"In {logged.table.name}, Inspect reduced each sample's epochs by {joined([*logged.log.reducers])}. "
            f"Choose mean, pass_at_k(k) or pass_all_k(k) in its place, as {option('metrics')}."
        )
    return [*printed, *(each for each in asked if each != "default")]


def refuse_scores_as_answers(table: Table, names: Sequence[str]) -> None:
    """A harness's 1 for a right answer would be compared with the number of the right choice."""
    homes = [each for name in names for each in table.homes(name).items()]
    for home, own in homes:
        if any(own in each.log.scores for each in logs_in(home)):
            fix = f"Pass {option('outcome', own)}, with no truth or prediction."
            if on_command_line.get():
                files = [*dict.fromkeys(path for each, _ in homes for path in each.origin)]
                models = {each.model for home, _ in homes for each in logs_in(home)}
                command = {1: "evaluate", 2: "compare"}.get(len(models), "leaderboard")
                fix = f"Run:\n  fourfold {command} {shlex.join(files)} {option('outcome', own)}"
            raise InputError(
                f"Column {shown(own)} of {home.name} says how well each answer went, not what it was. {fix}"
            )
