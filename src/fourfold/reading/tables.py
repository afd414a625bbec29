"""Finds the columns that `evaluate` and `compare` were given, in memory or by name in `data=`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fourfold import progress
from fourfold.arrays import Values
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.containers import side_by_side
from fourfold.inputs.labels import declared_classes
from fourfold.options import Options, Use, options_for
from fourfold.reading.entities import are_sentences
from fourfold.reading.inputs import Inputs, Model, Provenance
from fourfold.reading.problem import Asked
from fourfold.reading.reader import read
from fourfold.reading.slice_columns import slice_columns, slice_option
from fourfold.wording.labels import without_folders

if TYPE_CHECKING:
    from fourfold.sources import Table
    from fourfold.sources.table import Role


_LIKE_A_NUMBER = re.compile(
    r"\W*(?!0\d)(\d[\d.,' ]*(e[-+]?\d+)?|true|false|nan?|inf)[\s%€$£]*", re.IGNORECASE
)


def load(y_true: Values, models: list[Model], options: Options, asked: Asked | None = None) -> Inputs:
    """By default, as a report needs them."""
    asked = asked or Asked.of_report(options.metrics)
    if options.data is None:
        if options.metrics is not None and options.columns is None and (names := options.metric_columns):
            raise InputError(
                f"A metric reads {listed(names)}. Give a frame or dict that has it as {option('data')}."
            )
        inputs = read(y_true, models, options, asked)
        inputs.provenance = _sampling_provenance(options)
    else:
        with opened(options) as table:
            inputs = _from_table(table, y_true, models, options, asked)
        if options.outcome is not None:
            inputs.provenance = options.data.as_named(inputs.provenance)
    return inputs


def opened(
    options: Options, as_models: bool = False, named: Iterable[object] = ()
) -> AbstractContextManager[Table]:
    """`named` are the arguments that name columns."""
    from fourfold.sources import open_table
    from fourfold.sources.labels import Declared
    from fourfold.sources.names import ROW_NUMBER

    reading = options.given(Use.READING)
    reading["named"] = [name for name in named if isinstance(name, str)]
    if options.outcome is not None:
        # A mapping names its models in any case. Whether they may be paired by position is checked later.
        reading["query"] = options.query or (ROW_NUMBER if isinstance(options.data, Mapping) else None)
    declared = Declared.of(
        declared_classes(options.classes), options.positive, options.missing, options.meaning
    )
    return open_table(
        options.data, progress=progress.listener.get(), declared=declared, as_models=as_models, **reading
    )


def column_names(argument: str, given: Any, several: bool = False) -> list[str]:
    """The columns that an argument names."""
    if given is None:
        return []
    names = list(given) if several and isinstance(given, list | tuple) else [given]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"With {option('data')}, {argument} must name a column, not be {shown(given)}.")
    return names


def option_columns(options: Options, use: Use) -> dict[str, list[str]]:
    """The column that each option of some use names, if it is given."""
    return {name: column_names(option(name), getattr(options, name)) for name in options_for(use)}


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
    from fourfold.reading.logs import refuse_scores_as_answers
    from fourfold.sources.table import with_nested_cells

    predicted = [column_names("y_pred", model.predicted, several=True) for model in models]
    scores = [column_names("y_score", model.scores, several=True) for model in models]
    truth = column_names("y_true", y_true, several=True)
    answers = {table.resolve(name) for group in (*predicted, *scores) for name in group}
    if same := [name for name in map(table.resolve, truth) if name in answers]:
        raise InputError(
            f"The same column, {shown(same[0])}, is both the truth and a model's answer, which would be compared "
            "with itself. Name the column of each."
        )
    refuse_scores_as_answers(table, sorted(answers))
    numbers, keys = option_columns(options, Use.NUMBERS), option_columns(options, Use.KEYS)
    if keys["query"] and options.join is not None:
        from fourfold.sources.retrieval import with_both_sides

        ranked = [name for group in scores for name in group]
        table = with_both_sides(table, keys["query"][0], truth[0], ranked, options.skip_empty_queries)
    by = slice_columns(options, table)
    own = metric_roles(table, options)
    if options.missing == "unlabelled":
        table.may_lack(truth)
    roles = [*((each.given, each.role) for each in by if each.is_named), *own.items()]
    sliced = {role: [name for name, its in roles if its == role] for role in ("number", "key")}
    # The scores of a sequence may be any number of lists, which no column of numbers holds.
    by_element = options.flatten or options.class_axis is not None
    nested = [group[0] for group in scores if len(group) == 1 and by_element]
    loaded = table.read(
        labels=[name for group in (truth, *predicted) for name in group],
        numbers=[
            n for group in (*scores, *numbers.values(), sliced["number"]) for n in group if n not in nested
        ],
        keys=[name for group in (*keys.values(), sliced["key"], nested) for name in group],
        drop_unmatched=options.missing == "drop",
    )
    if by_element:
        loaded = with_nested_cells(loaded, nested)
    if options.entities and not (options.cluster or are_sentences(loaded.labels[truth[0]])):
        # A CoNLL file has this column. After a join of two, it has the name of each in front.
        keys["cluster"] = [name for name in table.columns if name.rpartition(".")[2] == "sentence"][:1]
        loaded.keys.update(table.read(keys=keys["cluster"], drop_unmatched=options.missing == "drop").keys)
        options = options.but(cluster=next(iter(keys["cluster"]), None))

    def together(role: str, columns: dict[str, Column], group: list[str]) -> Column | None:
        headers = [table.resolve(name) for name in group]
        return side_by_side(f"the {role} columns", [columns[n] for n in group], headers) if group else None

    classes = declared_classes(options.classes)
    extra = {name: (loaded.numbers if role == "number" else loaded.keys)[name] for name, role in own.items()}
    in_memory = replace(
        options,
        positive=None if options.positive is None else loaded.label(options.positive),
        classes=None if classes is None else [loaded.label(label) for label in classes],
        ignore=[*map(loaded.label, options.meaning.ignore)] or None,
        abstain=[*map(loaded.label, options.meaning.abstain)] or None,
        background=loaded.label(options.meaning.background),
        columns={name: extra[name] for name in options.metric_columns},
    )
    if judges := {model: extra[name] for model, name in judge_columns(options).items()}:
        in_memory.judge = judges if isinstance(options.judge, Mapping) else judges[""]
    found = {"number": loaded.numbers, "key": loaded.keys}
    slices = {c.name: c.holding(found[c.role][c.given] if c.is_named else c.given) for c in by}
    setattr(in_memory, slice_option(options), slices or None)
    for role, named in (("number", numbers), ("key", keys)):
        vars(in_memory).update({name: found[role][group[0]] for name, group in named.items() if group})
    columns = [
        Model(
            model.name,
            together("prediction", loaded.labels, labels),
            together("score", loaded.numbers, numbers),
        )
        for model, labels, numbers in zip(models, predicted, scores, strict=True)
    ]
    inputs = read(together("label", loaded.labels, truth), columns, in_memory, asked)
    inputs.notes[:0], inputs.is_trec_run = without_folders(table.notes, table.origin), table.trec == "run"
    inputs.provenance = _provenance(without_folders(table.origin, table.origin), y_true, models, options)
    if by:
        is_list = len(by) > 1 or isinstance(getattr(options, slice_option(options)), list | tuple)
        typed: dict[str, Any] = {slice_option(options): [*map(str, by)] if is_list else str(by[0])}
        inputs.provenance = inputs.provenance._replace(**typed)
    return inputs


def _provenance(origin: list[str], y_true: Values, models: list[Model], options: Options) -> Provenance:
    def by_model(answers: dict[str, Values]) -> Values:
        given = {name: columns for name, columns in answers.items() if columns is not None}
        return answers[models[0].name] if len(models) == 1 else given or None

    predicted = by_model({m.name: m.predicted for m in models})
    scores = by_model({m.name: m.scores for m in models})
    return Provenance(
        origin, y_true, predicted, scores, on=options.on, judge=options.judge, **options.given(Use.COLUMN)
    )


def _sampling_provenance(options: Options) -> Provenance:
    """For values in memory. A report must still say that its rows were weighted or clustered."""
    given = options.given(Use.SAMPLING | Use.TRAINING).items()
    return Provenance(**{role: str(getattr(values, "name", None) or "an array") for role, values in given})
