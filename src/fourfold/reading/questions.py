"""Graded attempts, from tables or a harness's logs, as a table with a row for each question."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, counted, joined, listed, on_command_line, option, shown
from fourfold.inputs.column import (
    Column,
    as_text,
    refuse_gaps,
    refuse_unequal,
    same_kind,
    stacked,
    with_levels,
)
from fourfold.inputs.groups import group_rows, one_of_each
from fourfold.inputs.numbers import same_numbers
from fourfold.metrics.means import ATTEMPTS
from fourfold.options import MetricChoice, Options
from fourfold.reading.inputs import Provenance
from fourfold.reading.rows import no_rows_error
from fourfold.sources.cases import keeping
from fourfold.sources.joining import alike_ids
from fourfold.sources.labels import as_number
from fourfold.sources.model_tables import ModelTables, by_model
from fourfold.sources.number_text import MISSING_WORDS
from fourfold.sources.table import Log, Request, Role, Table, loose

_WORDS = dict.fromkeys(("pass", "passed", "correct", "right", "success", "true", "yes"), 1.0)
_WORDS |= dict.fromkeys(("fail", "failed", "incorrect", "wrong", "failure", "false", "no"), 0.0)
_WORDS |= dict.fromkeys(("", *MISSING_WORDS), np.nan)


def passes(column: Column, passing: Label) -> Array:
    """A file or a flag may give a number as text."""
    coded = with_levels(column)
    marks = [as_text(each) == as_text(passing) for each in coded.listed_levels]
    return np.array([*marks, False])[coded.values]


def credit_in(column: Column, passing: Label | None) -> Array:
    """From 0 to 1, with NaN for a gap. With `passing`, that label earns 1 and any other 0."""

    def of_level(level: Label) -> float:
        text = as_text(level).strip().lower()
        number = level if isinstance(level, int | float) else as_number(text)
        return _WORDS.get(text, np.inf) if number is None else number

    if column.values.ndim > 1:
        raise InputError(f"{column.name} has several values to a row. Give each attempt a row of its own.")
    if passing is not None:
        credit = passes(column, passing) * 1.0
    elif column.levels is None:
        credit = column.values.astype(float)
    else:
        credit = np.array([*map(of_level, column.levels), np.nan], float)[column.values]
    if (gaps := column.missing()) is not None:
        credit[gaps] = np.nan
    if (is_odd := (credit < 0) | (credit > 1)).any():
        raise InputError(
            f"{column.has(is_odd)}, and an outcome is pass or fail, or credit from 0 to 1. Rescale it, or name the "
            f"value that passes as {option('positive')}."
        )
    return credit


class Attempts(NamedTuple):
    """Rows of one model."""

    model: str
    outcomes: Column  # as they were given
    questions: Column
    table: Table | None = None  # that has their other columns
    columns: Sequence[str] = ()  # the names there of these two
    is_logged: bool = False  # by a harness, which leaves an attempt with no score out of its own figures


def read_attempts(model: str, table: Table, outcome: str, query: str | None, options: Options) -> Attempts:
    """With no `query`, each row is a question."""

    def read(role: Role) -> list[Column]:
        keys = [Request(table.resolve(query), "key")] if query else []
        return table.fetch([Request(table.resolve(outcome), role), *keys], options.missing == "drop")

    try:
        outcomes, *ids = read("number" if options.positive is None else "key")
    except InputError:  # words such as "pass"
        outcomes, *ids = read("key")
    ids.append(Column("the question", np.arange(1, len(outcomes.values) + 1)))
    return Attempts(model, outcomes, ids[0], table, [outcome, query or ""])


class Questions(Table):
    """Any column of the attempts' tables can be read, if it has one value for each question."""

    def __init__(self, parts: Sequence[Attempts], passing: Label | None, missing: str) -> None:
        if passing is not None and not any(passes(part.outcomes, passing).any() for part in parts):
            raise InputError(
                f"No outcome is {shown(passing)}. Give {option('positive')} the value that passes, as it is written "
                f"in {parts[0].outcomes.name}."
            )
        tables = [part.table for part in parts if part.table]
        origin = [*dict.fromkeys(name for table in tables for name in table.origin)]
        columns = [*dict.fromkeys(name for table in tables for name in table.columns)]
        super().__init__(columns, origin, from_file=False)
        self.is_checked, self._parts, self._own = True, parts, dict[str, Column]()
        self.named: dict[str, Any] = {}  # by role, the columns as the user named them
        self.add_notes(*(note for table in tables for note in table.notes))
        ids = stacked(alike_ids([part.questions for part in parts]))
        if not len(ids.values):
            raise no_rows_error(parts[0].outcomes.name)
        refuse_gaps(ids, "question")
        codes = group_rows(ids)[0]
        self._names = ids.take(one_of_each(codes))
        self._codes = np.split(codes, np.cumsum([len(part.questions.values) for part in parts])[:-1])
        totals = {part.model: np.zeros((len(self._names.values), 3)) for part in parts}
        for part, own in zip(parts, self._codes, strict=True):
            credit = self._graded(part, own, credit_in(part.outcomes, passing), missing)
            amounts = ~np.isnan(credit), np.nan_to_num(credit), (credit > 0) & (credit < 1)
            for total, each in zip(totals[part.model].T, amounts, strict=True):
                total += np.bincount(own, each, len(total))
        self.unlabelled: Array | None = None
        if missing == "unlabelled":
            self._kept = np.arange(len(self._names.values))
            self.unlabelled = np.any([each[:, ATTEMPTS] == 0 for each in totals.values()], axis=0)
        else:
            self._kept = self._shared(totals, missing == "drop")
        self.names = self._names.take(self._kept)
        self.totals = {model: each[self._kept] for model, each in totals.items()}
        self._note_attempts()

    def _named(self, questions: Array) -> str:
        names = listed(map(self._names.value, questions.tolist()), 5)
        return f"{counted(len(questions), 'question')} ({names})"

    def _graded(self, part: Attempts, questions: Array, credit: Array, missing: str) -> Array:
        if missing == "unlabelled" or not (gaps := np.isnan(credit)).any():
            return credit
        if missing == "error" and not part.is_logged:
            raise InputError(
                f"{part.outcomes.name} has no outcome at {part.outcomes.place(int(gaps.argmax()))}. Count such "
                f"attempts as failed with {option('missing', 'invalid')}, or leave them out with "
                f"{option('missing', 'drop')}. If nobody graded them, give {option('missing', 'unlabelled')}."
            )
        done = "Counted as failed" if missing == "invalid" else "Left out"
        attempts = f"{gaps.sum():,} of {counted(len(gaps), 'attempt')}{part.model and f' by {part.model}'}"
        why = "with no outcome"
        if part.is_logged:
            why = f"that errored or got no score, at {self._named(np.unique(questions[gaps]))}"
        self.notes.append(f"{done}: {attempts} {why}.")
        return np.nan_to_num(credit) if missing == "invalid" else credit

    def _shared(self, totals: Mapping[str, Array], drops: bool) -> Array:
        """The questions that every model has."""
        has = np.array([each[:, ATTEMPTS] > 0 for each in totals.values()])
        kept, asked = np.flatnonzero(has.all(axis=0)), has.any(axis=0)
        if not len(kept):
            raise InputError(f"No question has an outcome{' from every model' * (len(has) > 1)}.")
        for model, own in zip(totals, has, strict=True):
            if len(lacking := np.flatnonzero(asked & ~own)):
                if not drops:
                    raise InputError(
                        f"{model} has no outcome for {self._named(lacking)}. Add what is lacking, or keep only the "
                        f"{counted(len(kept), 'question')} that every model has, with {option('missing', 'drop')}."
                    )
                self.notes.append(
                    f"Dropped for every model: {counted(len(lacking), 'question')} that {model} lacks."
                )
        return kept

    def _note_attempts(self) -> None:
        def spelled(attempts: Array) -> str:
            return " to ".join(f"{n:,.0f}" for n in dict.fromkeys([attempts.min(), attempts.max()]))

        sizes = {model: spelled(each[:, ATTEMPTS].clip(1)) for model, each in self.totals.items()}
        if (distinct := {*sizes.values()}) != {"1"} and self.unlabelled is None:
            said = (
                ", ".join(f"{n} by {model}" for model, n in sizes.items())
                if len(distinct) > 1
                else min(distinct)
            )
            self.notes.append(f"Each question counts once. Attempts at each: {said}.")

    def one_each(self, columns: Mapping[int, Column], are_numbers: bool = False) -> Column:
        """Each question's value, given a column for the attempts of some parts, by their places."""
        whole, *others = columns.values()
        if others:
            whole = stacked((same_numbers if are_numbers else same_kind)([whole, *others]))
        codes = np.concatenate([self._codes[at] for at in columns])
        refuse_unequal(whole, Column("outcome", codes))
        source = np.full(len(self._names.values), -1)
        source[codes] = np.arange(len(codes))
        gaps = np.zeros(len(codes), bool) if (found := whole.missing()) is None else found
        unlike = (whole.values != whole.values[source[codes]]).reshape(len(codes), -1).any(axis=1)
        for row in np.flatnonzero((gaps != gaps[source[codes]]) | (unlike & ~gaps))[:1].tolist():
            raise InputError(
                f"{whole.name} differs between {whole.place(row)} and {whole.place(int(source[codes[row]]))}, which "
                f"are both about the question {shown(self._names.value(codes[row]))}. It needs one value for each "
                f"question. If it tells models apart, give it to compare or leaderboard as {option('model')}."
            )
        if source[self._kept].min() < 0:
            raise InputError(f"{whole.name} lacks {self._named(self._kept[source[self._kept] < 0])}.")
        return whole.take(source[self._kept])

    def mean_of(self, model: str, said: Column, passing: Label | None) -> Column:
        """What a judge said of a model's attempts at each question: credit if it can be read as that."""
        at = [part.model for part in self._parts].index(model)
        if len(said.values) == len(codes := self._codes[at]):
            with suppress(InputError):
                said = Column(said.name, credit_in(said, passing))
        if said.levels is not None or len(said.values) != len(codes):
            return self.one_each({at: said})
        sums, sizes = (np.bincount(codes, each, len(self._kept)) for each in (said.values, None))
        return Column(said.name, sums / np.where(sizes, sizes, np.nan))

    def added(self, name: str, column: Column) -> str:
        """Takes in a column that has a row for each question, and gives its name back."""
        self._own[name] = column
        self.columns += [name] * (name not in self.columns)
        return name

    def as_named(self, provenance: Provenance) -> Provenance:
        """Without the stand-ins."""
        return provenance._replace(data=provenance.data or None, y_true=None, y_score=None, **self.named)

    def discover(self, name: str) -> None:
        for table in (part.table for part in self._parts if part.table):
            table.discover(name)
            self.columns += [name] * (name in table.columns and name not in self.columns)

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        others = [request for request in requests if request.column not in self._own]
        places = {part.table: at for at, part in enumerate(self._parts) if part.table}
        read = {at: table.fetched(others, drop_unmatched) for table, at in places.items()}
        return [
            self._own.get(each.column)
            or self.one_each({at: own[each] for at, own in read.items()}, each.role == "number")
            for each in requests
        ]

    def keep_features(self) -> None:
        """Forget the columns that describe an attempt, as opposed to its question."""

        def is_feature(name: str) -> bool:
            if self._parts[0].is_logged and not name.startswith(("doc.", "metadata.", "task")):
                return False
            try:
                return bool(self.fetch([Request(name, "key")], True))
            except InputError:
                return False

        used = {loose(each) for part in self._parts for each in part.columns}
        self.columns = [n for n in self.columns if n in self._own or (loose(n) not in used and is_feature(n))]


# The logs of a harness. Where those hold several measurements, these ask which.


class Logged(NamedTuple):
    model: str
    table: Table  # of one file
    log: Log


def logs_in(table: Table, named: bool = False) -> list[Logged]:
    """None, unless every file is one. If the models are `named`, the logs' own names give way."""
    tables = table.tables if isinstance(table, ModelTables) else {"": table}
    parts = [(name, part) for name, each in tables.items() for part in each.parts()]
    found = [Logged(name if named else log.model, part, log) for name, part in parts if (log := part.log)]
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
    parts = [read_attempts(model, own, outcome, options.query, options) for model, own, _ in logs]
    parts = [part._replace(is_logged=True) for part in parts]
    return parts, replace(options, outcome=outcome, metrics=_metrics(logs[0], options))


def _check_log(logged: Logged, options: Options) -> None:
    _, table, log = logged
    if log.status != "success" and options.missing != "drop":
        raise InputError(
            f"The run in {table.name} ended with the status {shown(log.status)}, so it may lack samples. Finish it "
            f"with `inspect eval-retry`, or measure those that it has with {option('missing', 'drop')}."
        )
    has_filters = "filter" in table.columns and log.id == "doc_id"
    if has_filters and (filters := sorted(str(name) for (name,) in table.look(["filter"], "distinct")))[1:]:
        raise InputError(
            f"{table.name} scores each answer under the filters {listed(filters)}. Choose one, such as with "
            f"{keeping(table, 'filter', filters[0])}."
        )


def _question_column(logs: list[Logged], options: Options) -> str:
    tasks = [*dict.fromkeys(each.log.task for each in logs if each.log.task)]
    if not tasks[1:] and len({each.log.id for each in logs}) == 1:
        return logs[0].log.id
    slices = [options.by, options.by_each]
    if any("task" in (each if isinstance(each, list | tuple | Mapping) else [each]) for each in slices):
        return "question"
    raise InputError(
        f"These are the logs of the tasks {listed(tasks)}. Choose one, such as with "
        f"{keeping(logs[0].table, 'task', logs[0].log.task)}; see each with {option('by', 'task')}; or take all "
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
    pairs = product(logged.log.reducers, ours)
    printed = [found.expand(ours[theirs]) for each, theirs in pairs if (found := re.fullmatch(theirs, each))]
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
