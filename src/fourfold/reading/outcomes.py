"""Reads `outcome=`: finds each model's graded attempts, and restates the call as one on a row for each question."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Values
from fourfold.errors import InputError, blank, counted, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column, list_cells
from fourfold.inputs.elements import Elements, shape_of
from fourfold.options import Options, Use, options_for
from fourfold.reading.inputs import Model
from fourfold.reading.questions import Attempts, Questions, logged_attempts, logs_in, read_attempts
from fourfold.reading.rows import Reader, check_indexes
from fourfold.reading.slice_columns import slice_columns, slice_option
from fourfold.reading.tables import column_names, named_columns, opened
from fourfold.reading.unlabelled import check_judged
from fourfold.sources.cases import refuse_chosen_rows
from fourfold.sources.model_tables import ModelTables, model_tables_of
from fourfold.sources.table import ROW_NUMBER, Request, Table, loose, named_as

# The options about rows that it takes, beside those of the sampling
_TAKEN = {"outcome", "query", "positive", "judge", "by", "by_each", "data", *options_for(Use.SAMPLING)}
_QUESTIONS = {"question", "task", "problem", "prompt"}


class Graded(NamedTuple):
    """As the reader takes them. The truth is a stand-in, and a model's scores are its totals for each question."""

    y_true: str
    models: list[Model]
    options: Options


@contextmanager
def graded(labels: Sequence[Values], options: Options, as_models: bool = False) -> Iterator[Graded]:
    """`labels` are whatever the call has for the truth and the answers."""
    _check_options(labels, options)
    if options.data is None:
        parts, reader = _in_memory(options, as_models)
        yield _restated(parts, options, as_models, reader)
        return
    column_names(option("query"), options.query)
    is_one_column = not isinstance(options.outcome, Mapping | list | tuple)
    with opened(options, as_models and is_one_column, [options.outcome]) as table:
        refuse_chosen_rows(table, options.weights, [each.name for each in slice_columns(options, table)])
        parts, options = (logged_attempts if logs_in(table) else _in_table)(table, options, as_models)
        yield _restated(parts, options, as_models, as_column)


def _restated(parts: list[Attempts], options: Options, as_models: bool, reader: Reader) -> Graded:
    """The columns that are added have names that no user's has."""
    if (count := len({part.model for part in parts})) > 1 and not as_models:
        raise InputError(f"These are the outcomes of {count:,} models. Give them to compare or leaderboard.")
    if options.query is not None:
        options.refuse(["counts"], "each attempt at a question needs a row of its own")
    elif len({part.questions.values.max(initial=-1) for part in parts}) > 1:
        raise InputError(
            f"The models differ in their numbers of questions, so their order cannot pair them. Name each model's "
            f"questions, as {option('query')}."
        )
    check_judged(options.judge, [part.model for part in parts])
    if options.judge is not None and len(parts) > count:
        options.refuse(["judge"], "a model's attempts are in several tables. Put them in one")
    questions, in_memory = Questions(parts, options.positive, options.missing), options.data is None
    if parts[0].is_logged and all(part.table and "doc_hash" in part.table.columns for part in parts):
        questions.fetch([Request("doc_hash", "key")], False)  # refuses one ID for two documents

    def of_questions(values: Values, name: str) -> Column:
        return questions.one_each({0: reader(values, name)})

    arrays = options.given(Use.SAMPLING) if in_memory else {}
    changes: dict[str, object] = {
        name: questions.added(name, of_questions(each, name)) for name, each in arrays.items()
    }
    by = {}
    for each in slice_columns(options, None if in_memory else questions):
        given = each.given if each.is_named and not in_memory else of_questions(each.given, each.argument)
        by[each.name] = each.holding(given)
    changes |= {slice_option(options): by or None, "data": questions, "join": None, "positive": None}
    changes["query"] = questions.added("\0query", questions.names)
    questions.named = (
        dict.fromkeys(["outcome", *arrays], "an array") | {"query": None}
        if in_memory
        else {"outcome": options.outcome, "query": options.query}
    )
    if options.judge is not None:
        judges = {part.model * (count > 1): _judge_of(part, options, reader) for part in parts}
        changes["judge"] = {
            model: questions.added(
                f"\0judge of {model}", questions.mean_of(model or parts[0].model, own, options.positive)
            )
            for model, own in judges.items()
            if own is not None
        }
        questions.named["judge"] = "an array" if in_memory else options.judge
    stand_in = np.zeros(len(questions.names.values), np.uint8)
    truth = questions.added("\0", Column(parts[0].outcomes.name, stand_in, absent=questions.unlabelled))
    models = [
        Model(name if count > 1 else "", None, questions.added(f"\0of {name}", Column(name, totals)))
        for name, totals in questions.totals.items()
    ]
    return Graded(truth, models, options.but(**changes))


def _judge_of(part: Attempts, options: Options, reader: Reader) -> Column | None:
    given = options.judge.get(part.model) if isinstance(options.judge, Mapping) else options.judge
    if given is None or part.table is None:
        return None if given is None else reader(given, "judge")
    return read_attempts("", part.table, column_names(option("judge"), given)[0], None, options).outcomes


def _check_options(labels: Sequence[Values], options: Options) -> None:
    has_labels = any(each is not None for each in labels)
    if options.outcome is True and (has_labels or options.data is None):
        raise _nothing_to_measure()
    if has_labels:
        raise InputError(
            f"{option('outcome')} takes the place of the truth and the predictions. Leave those out."
        )
    because = f"graded answers have no labels, and their attempts are averaged within each {option('query')}"
    options.refuse(["threshold", "average", *(n for n in options_for(Use.ROWS) if n not in _TAKEN)], because)
    if options.interval in ("delong", "exact"):
        options.refuse(["interval"], f"{options.interval} is not for graded answers")
    if type(options.data).__module__.startswith("pyspark"):
        raise InputError(f"{option('outcome')} does not work on Spark. Pass its columns with .toPandas().")


def _nothing_to_measure() -> InputError:
    return InputError(
        f"Give the true labels as {option('y_true')}, or how well each answer went as {option('outcome')}."
    )


def _in_memory(options: Options, as_models: bool) -> tuple[list[Attempts], Reader]:
    """With the way to read what is given beside the first model's outcomes."""
    given = options.outcome
    if as_models and hasattr(given, "columns"):
        given = {name: given[name] for name in getattr(given, "column_names", given.columns)}
    models = given if isinstance(given, Mapping) else {"": given}
    if not models:
        raise _nothing_to_measure()
    parts, readers, query = list[Attempts](), list[Reader](), options.query
    shared = (
        {} if isinstance(query, Mapping) else {f"outcome[{name!r}]": each for name, each in models.items()}
    )
    for model, values in models.items():
        name = f"outcome[{model!r}]" if model != "" else "outcome"
        if isinstance(options.query, Mapping) and (query := options.query.get(model)) is None:
            raise InputError(f"{option('query')} has no questions for the model {shown(model)}.")
        check_indexes(
            {name: values, "query": query} | ({} if parts else shared | options.given(Use.SAMPLING))
        )
        if len(shape_of(values)) > 1 or list_cells(values, name) is not None:
            lists = Elements.of(values, name)
            outcomes, numbers = lists.truth, lists.items
            if (0,) in lists.item_shapes and options.missing != "drop":
                raise InputError(
                    f"{name} has no attempt at position {lists.item_shapes.index((0,))}. Give it one, or leave such "
                    f"questions out with {option('missing', 'drop')}."
                )
            readers.append(lists.beside)
        else:
            outcomes = as_column(values, name)
            numbers = np.arange(len(outcomes.values))
            readers.append(as_column)
        ids = Column("query", numbers) if query is None else readers[-1](query, "query")
        if len(ids.values) != len(outcomes.values):
            raise InputError(
                f"The lengths differ: {name} has {counted(len(outcomes.values), 'row')} and query has "
                f"{len(ids.values):,}. Where models have rows of their own, map each name to its questions."
            )
        parts.append(Attempts(str(model), outcomes, ids))
    return parts, readers[0]


def _in_table(table: Table, options: Options, as_models: bool) -> tuple[list[Attempts], Options]:
    if options.outcome is True:
        raise _nothing_to_measure()
    query = options.query
    if isinstance(table, ModelTables):
        if query is None and (options.on is None or table.on[1:]):
            raise InputError(
                f"Name the column of the questions, by which the models are paired, as {blank('query', 'COLUMN')}. "
                f"If there is none, and they come in the same order, give {option('on', ROW_NUMBER)}."
            )
        query = query or next(iter(table.on), None)
        (name,) = column_names("outcome", options.outcome)
        found = {model: (own, name) for model, own in table.tables.items()}
    elif model_tables_of(table):
        raise InputError(f"With a table for each model, {option('outcome')} takes no {option('join')}.")
    else:
        found = {model: (table, name) for model, name in _model_columns(table, options, as_models).items()}
    for own in dict.fromkeys(own for own, _ in found.values()):
        _refuse_mixed_rows(own, query, options)
    parts = [read_attempts(model, own, name, query, options) for model, (own, name) in found.items()]
    return parts, replace(options, query=query)


def _model_columns(table: Table, options: Options, as_models: bool) -> Mapping[str, str]:
    if isinstance(given := options.outcome, Mapping):
        return {str(model): column_names("outcome", name)[0] for model, name in given.items()}
    taken = {loose(name) for name in options.given(Use.COLUMN).values() if isinstance(name, str)}
    names = [name for each in column_names("outcome", given, True) for name in table.matching(each, taken)]
    return {name if as_models or names[1:] else "": name for name in names}


def _refuse_mixed_rows(table: Table, query: str | None, options: Options) -> None:
    """A table's other columns may show that its rows are attempts, or are those of several models."""
    meant = {name for names in named_columns(table, None, [], options).values() for name in names}
    free = [name for name in table.columns if name not in meant]
    ids = [*named_as("id", free), *(name for name in free if loose(name) in _QUESTIONS)]
    ids = [table.resolve(query)] if query else ids
    for kind in ("model", "repeat")[: 1 if query or options.cluster else 2]:
        for key, column in product(ids, named_as(kind, free)):
            seen = {*table.look([key, column], "lowest")}
            if len(seen) < 1.5 * len({question for question, _ in seen}) or not seen:
                continue
            fix = f"so the rows are attempts. Add {option('query', key)}."
            if kind == "model":
                fix = (
                    "so these are several models' answers. Keep one, or give compare or leaderboard "
                    f"{option('model', column)} and {option('query', key)}."
                )
            raise InputError(
                f"Each {shown(key)} of {table.name} comes with more than one {shown(column)}, {fix}"
            )
