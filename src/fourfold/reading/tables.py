"""Finds the columns that `evaluate` and `compare` were given, in memory or by name in `data=`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from itertools import chain
from typing import TYPE_CHECKING, Any

from fourfold.arrays import Values
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.containers import side_by_side
from fourfold.options import Options, Use, options_for
from fourfold.reading.entities import are_sentences
from fourfold.reading.inputs import Inputs, Model, Provenance
from fourfold.reading.problem import Asked
from fourfold.reading.reader import read, relabelled
from fourfold.reading.slice_columns import SliceColumn, slice_columns, slice_option
from fourfold.wording.labels import without_folders

if TYPE_CHECKING:
    from fourfold.sources.table import Role, Table


_OF_DESIGN = Use.SAMPLING | Use.TRAINING
_LIKE_A_NUMBER = re.compile(
    r"\W*(?!0\d)(\d[\d.,' ]*(e[-+]?\d+)?|true|false|nan?|inf)[\s%€$£]*", re.IGNORECASE
)


def load(y_true: Values, models: list[Model], options: Options, asked: Asked | None = None) -> Inputs:
    """By default, as a report needs them."""
    asked = asked or Asked.of_report(options.metrics)
    if options.data is not None:
        with opened(options) as table:
            return _from_table(table, y_true, models, options, asked)
    if options.metrics is not None and options.columns is None and (names := options.metric_columns):
        raise InputError(
            f"A metric reads {listed(names)}. Give a frame or dict that has it as {option('data')}."
        )
    inputs = read(y_true, models, options, asked)
    # A report must still say that its rows were weighted or clustered.
    if given := options.given(_OF_DESIGN):
        inputs.provenance = Provenance(
            **{role: str(getattr(values, "name", None) or "an array") for role, values in given.items()}
        )
    return inputs


def opened(
    options: Options, as_models: bool = False, named: Iterable[object] = ()
) -> AbstractContextManager[Table]:
    """`named` are the arguments that name columns."""
    from fourfold.sources import open_table
    from fourfold.sources.table import ROW_NUMBER

    reading = options.given(Use.READING)
    reading["named"] = [name for name in named if isinstance(name, str)]
    if options.outcome is not None:
        # A mapping names its models in any case. Whether they may be paired by position is checked later.
        reading["query"] = options.query or (ROW_NUMBER if isinstance(options.data, Mapping) else None)
    return open_table(options.data, as_models=as_models, **reading)


def column_names(argument: str, given: Any, several: bool = False) -> list[str]:
    """The columns that an argument names."""
    if given is None:
        return []
    names = list(given) if several and isinstance(given, list | tuple) else [given]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"With {option('data')}, {argument} must name a column, not be {shown(given)}.")
    return names


def named_columns(
    table: Table, y_true: Values, models: list[Model], options: Options
) -> dict[str, list[str]]:
    """The real names of the columns in each argument."""
    named = {"y_true": column_names("y_true", y_true, several=True)}
    for role, place in (("y_pred", 1), ("y_score", 2)):
        named[role] = [name for model in models for name in column_names(role, model[place], several=True)]
    named |= option_columns(options, Use.COLUMN)
    named["by"] = [each.given for each in slice_columns(options, table) if each.is_named]
    return {role: [*map(table.resolve, names)] for role, names in named.items()}


def option_columns(options: Options, use: Use) -> dict[str, list[str]]:
    """The column that each option of some use names, if it is given."""
    return {name: column_names(option(name), getattr(options, name)) for name in options_for(use)}


def role_of(name: str) -> Role:
    """How the column of an option is read."""
    return "number" if name in options_for(Use.NUMBERS) else "key"


def metric_roles(table: Table, options: Options) -> dict[str, Role]:
    """A column of users' metrics or of a judge holds numbers, unless its first rows show words or codes such as 007."""

    def role(name: str) -> Role:
        seen = (text for (text,) in table.look([name], "first") if text)
        return "number" if all(map(_LIKE_A_NUMBER.fullmatch, seen)) else "key"

    return {name: role(name) for name in (*options.metric_columns, *judge_columns(options).values())}


def judge_columns(options: Options) -> dict[str, str]:
    """By model, or under no name for all."""
    given = options.judge if isinstance(options.judge, Mapping) else {"": options.judge}
    return {model: name for model, each in given.items() for name in column_names(option("judge"), each)}


def _from_table(table: Table, y_true: Values, models: list[Model], options: Options, asked: Asked) -> Inputs:
    from fourfold.reading.questions import refuse_scores_as_answers
    from fourfold.sources.labels import Declared
    from fourfold.sources.table import with_nested_cells

    predicted = [column_names("y_pred", model.predicted, several=True) for model in models]
    scores = [column_names("y_score", model.scores, several=True) for model in models]
    truth = column_names("y_true", y_true, several=True)
    named = named_columns(table, y_true, models, options)
    answers = {*named["y_pred"], *named["y_score"]}
    if same := [name for name in named["y_true"] if name in answers]:
        raise InputError(
            f"The same column, {shown(same[0])}, is both the truth and a model's answer, which would be compared "
            "with itself. Name the column of each."
        )
    refuse_scores_as_answers(table, sorted(answers))
    own: dict[str, tuple[str, Role]] = {  # each option's column, and how it is read
        name: (named[name][0], role_of(name)) for name in options_for(Use.COLUMN) if named[name]
    }
    scored, drops = [*chain(*scores)], options.missing == "drop"
    if options.query is not None and options.join is not None:
        from fourfold.sources.joining import Join, Retrieval

        if isinstance(table, Join) and len({*map(table.side_of, [truth[0], *scored])}) > 1:
            table = Retrieval(table, options.query, truth[0], scored, options.skip_empty_queries)
    by, extra = slice_columns(options, table), metric_roles(table, options)
    if options.missing == "unlabelled":
        table.may_lack(truth)
    roles = [*own.values(), *((each.given, each.role) for each in by if each.is_named), *extra.items()]
    # The scores of a sequence may be any number of lists, which no column of numbers holds.
    by_element = options.flatten or options.class_axis is not None
    nested = [group[0] for group in scores if len(group) == 1 and by_element]
    loaded = table.read(
        labels=[*chain(truth, *predicted)],
        numbers=[name for name in scored if name not in nested]
        + [n for n, role in roles if role == "number"],
        keys=[name for name, role in roles if role == "key"] + nested,
        drop_unmatched=drops,
        declared=Declared.of(options),
    )
    loaded = with_nested_cells(loaded, nested) if by_element else loaded
    if options.entities and not (options.cluster or are_sentences(loaded.labels[truth[0]])):
        # A CoNLL file has this column. After a join of two, it has the name of each in front.
        for name in [name for name in table.columns if name.rpartition(".")[2] == "sentence"][:1]:
            loaded.keys.update(table.read(keys=[name], drop_unmatched=drops).keys)
            options, own["cluster"] = options.but(cluster=name), (name, "key")

    def together(noun: str, columns: dict[str, Column], group: list[str]) -> Column | None:
        headers = [table.resolve(name) for name in group]
        return side_by_side(f"the {noun} columns", [columns[n] for n in group], headers) if group else None

    found = {"number": loaded.numbers, "key": loaded.keys}
    values: dict[str, Values] = {argument: found[role][name] for argument, (name, role) in own.items()}
    values["columns"] = {name: found[extra[name]][name] for name in options.metric_columns}
    if judges := {model: found[extra[name]][name] for model, name in judge_columns(options).items()}:
        values["judge"] = judges if isinstance(options.judge, Mapping) else judges[""]
    slices = {c.name: c.holding(found[c.role][c.given] if c.is_named else c.given) for c in by}
    values[slice_option(options)] = slices or None
    columns = [
        Model(name, together("prediction", loaded.labels, labels), together("score", loaded.numbers, numbers))
        for (name, _, _), labels, numbers in zip(models, predicted, scores, strict=True)
    ]
    in_memory = relabelled(options, loaded.label).but(**values)
    inputs = read(together("label", loaded.labels, truth), columns, in_memory, asked)
    inputs.notes[:0], inputs.is_trec_run = without_folders(table.notes, table.origin), table.trec == "run"
    inputs.provenance = _provenance(without_folders(table.origin, table.origin), y_true, models, options, by)
    return inputs


def _provenance(
    origin: list[str], y_true: Values, models: list[Model], options: Options, by: list[SliceColumn]
) -> Provenance:
    named: dict[str, Any] = options.given(Use.COLUMN) | {"on": options.on, "judge": options.judge}
    for role, place in (("y_pred", 1), ("y_score", 2)):
        given = {model.name: model[place] for model in models if model[place] is not None}
        named[role] = (given or None) if models[1:] else models[0][place]
    if by:
        is_list = len(by) > 1 or isinstance(getattr(options, slice_option(options)), list | tuple)
        named[slice_option(options)] = [*map(str, by)] if is_list else str(by[0])
    found = Provenance(origin, y_true, **named)
    return found if options.outcome is None else options.data.as_named(found)
