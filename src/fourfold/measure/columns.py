"""Finds the columns that `evaluate` and `compare` were given, in memory or by name in `data=`."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fourfold import progress
from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.classes import true_labels
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column, as_table, side_by_side
from fourfold.inputs.elements import Elements, has_elements
from fourfold.inputs.label_sets import as_labels
from fourfold.inputs.labels import declared_classes, in_order
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.meant_rows import gather_meant
from fourfold.inputs.rows import GatheredRows, dropped_note
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.score_reading import ScoreReading, assumes_sorted_columns, require_predictions
from fourfold.measure.provenance import Provenance
from fourfold.measure.slice_columns import slice_columns, slice_option, with_values
from fourfold.options import Options, Use, options_for
from fourfold.wording import meaning_notes, trap_notes

if TYPE_CHECKING:
    from fourfold.sources import Table


class Model(NamedTuple):
    """One model's answers: as the caller gave them, or as columns."""

    name: str
    predicted: Values
    scores: Values


@dataclass
class Inputs:
    """Complete, aligned rows."""

    truth: Column
    models: list[Model]
    sampling: Sampling
    by: dict[str, Column]
    query: Column | None
    positive: Label | None
    classes: list[Label] | None
    notes: list[str] = field(default_factory=list)
    provenance: Provenance = field(default_factory=Provenance)
    is_trec_run: bool = False
    trainings: dict[str, Column] = field(default_factory=dict)  # "fold" and "run", where given
    ignored: int = 0  # rows
    readings: list[ScoreReading] = field(default_factory=list)  # what was done to each model's scores
    # With `abstain`: the rows with those that were not answered. Only that record has each model's `answered`.
    asked: Inputs | None = None
    answered: list[Array] = field(default_factory=list)


def load(y_true: Values, models: list[Model], options: Options) -> Inputs:
    if options.data is None:
        return replace(_gathered(y_true, models, options), provenance=_sampling_provenance(options))
    with opened(options) as table:
        return _from_table(table, y_true, models, options)


def opened(options: Options, as_models: bool = False) -> AbstractContextManager[Table]:
    from fourfold.sources import open_table
    from fourfold.sources.labels import Declared

    reading = options.given(Use.READING)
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


def _from_table(table: Table, y_true: Values, models: list[Model], options: Options) -> Inputs:
    from fourfold.sources.nested import with_nested_cells

    predicted = [column_names("y_pred", model.predicted, several=True) for model in models]
    scores = [column_names("y_score", model.scores, several=True) for model in models]
    truth = column_names("y_true", y_true, several=True)
    numbers, keys = option_columns(options, Use.NUMBERS), option_columns(options, Use.KEYS)
    if keys["query"] and options.join is not None:
        from fourfold.sources.retrieval import with_both_sides

        table = with_both_sides(table, keys["query"][0], truth[0], [n for group in scores for n in group])
    by = slice_columns(options, table)
    sliced = {role: [c.given for c in by if c.is_named and c.role == role] for role in ("number", "key")}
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

    def together(role: str, columns: dict[str, Column], group: list[str]) -> Column | None:
        headers = [table.resolve(name) for name in group]
        return side_by_side(f"the {role} columns", [columns[n] for n in group], headers) if group else None

    classes = declared_classes(options.classes)
    in_memory = replace(
        options,
        positive=None if options.positive is None else loaded.label(options.positive),
        classes=None if classes is None else [loaded.label(label) for label in classes],
        ignore=[*map(loaded.label, options.meaning.ignore)] or None,
        abstain=[*map(loaded.label, options.meaning.abstain)] or None,
        background=loaded.label(options.meaning.background),
    )
    setattr(in_memory, slice_option(options), with_values(by, loaded) or None)
    for found, named in ((loaded.numbers, numbers), (loaded.keys, keys)):
        vars(in_memory).update({name: found[group[0]] for name, group in named.items() if group})
    columns = [
        Model(
            model.name,
            together("prediction", loaded.labels, labels),
            together("score", loaded.numbers, numbers),
        )
        for model, labels, numbers in zip(models, predicted, scores, strict=True)
    ]
    inputs = _gathered(together("label", loaded.labels, truth), columns, in_memory)
    inputs.notes[:0], inputs.is_trec_run = table.notes, table.trec == "run"
    inputs.provenance = _provenance(table.origin, y_true, models, options)
    if by:
        is_list = len(by) > 1 or isinstance(getattr(options, slice_option(options)), list | tuple)
        typed: dict[str, Any] = {slice_option(options): [*map(str, by)] if is_list else str(by[0])}
        inputs.provenance = inputs.provenance._replace(**typed)
    return inputs


def _provenance(origin: list[str], y_true: Values, models: list[Model], options: Options) -> Provenance:
    def by_model(answers: dict[str, Values]) -> Values:
        given = {name: columns for name, columns in answers.items() if columns is not None}
        return answers[models[0].name] if len(models) == 1 else given or None

    predicted, scores = (
        by_model({m.name: m.predicted for m in models}),
        by_model({m.name: m.scores for m in models}),
    )
    return Provenance(
        origin, y_true, predicted, scores, on=options.on, **options.given(Use.NUMBERS | Use.KEYS)
    )


def _sampling_provenance(options: Options) -> Provenance:
    """For values in memory. A report must still say that its rows were weighted or clustered."""
    given = options.given(Use.SAMPLING | Use.TRAINING).items()
    return Provenance(**{role: str(getattr(values, "name", None) or "an array") for role, values in given})


def _one_label_a_row(column: Column) -> bool:
    return column.values.ndim == 1 and not any(isinstance(level, tuple) for level in column.levels or ())


def _with_empty_answers(predicted: Column) -> Column:
    """A gap becomes the answer "", which is then invalid like any other that is outside the classes."""
    if (gaps := predicted.missing()) is None or not _one_label_a_row(predicted):
        return predicted
    from fourfold.sources.levels import replace_levels, with_levels

    coded = with_levels(predicted)
    levels = [*(coded.levels or ()), ""]
    codes = np.where(gaps, len(levels) - 1, coded.values.astype(np.intp))
    return replace_levels(coded._replace(values=codes, absent=None), levels)


def _score_types(models: list[Model], options: Options) -> list[ScoreType]:
    given, scored = options.score_type, [model.name for model in models if model.scores is not None]
    if not scored:
        options.refuse(["score_type", "class_axis"], "no scores are given")
    if not isinstance(given, Mapping):
        return [ScoreType.named(given if model.name in scored else None) for model in models]
    if len(models) == 1:
        raise InputError(f"There is one model here, so give {option('score_type')} one type, with no name.")
    named = {str(name): each for name, each in given.items()}
    if strays := [name for name in named if name not in scored]:
        raise InputError(
            f"{option('score_type')} names {listed(strays)}, but the models with scores are {listed(scored)}."
        )
    return [ScoreType.named(named.get(model.name)) for model in models]


def _by_element(elements: Elements, options: Options) -> Options:
    """With a weight and a cluster for each element. An item's own go to all its elements."""

    given: dict[str, Values] = {
        name: elements.beside(values, name) for name, values in options.given(Use.NUMBERS | Use.KEYS).items()
    }
    if options.cluster is None and options.query is None and elements.are_nested:
        given["cluster"] = elements.items
    return replace(options, **given)


def _training_column(values: Values, name: str) -> Column:
    if isinstance(values, int) or hasattr(values, "get_n_splits"):
        raise InputError(
            f"{option(name)} takes each row's {name}, not {shown(values)}: fourfold trains nothing. Record the "
            f"{name} of each prediction as you make it."
        )
    return as_column(values, name)


def _gathered(y_true: Values, models: list[Model], options: Options) -> Inputs:
    meaning, score_types = options.meaning, _score_types(models, options)
    given = [values for model in models for values in (model.predicted, model.scores)]
    elements = Elements.of(y_true) if has_elements(y_true, given, meaning) else None
    clusters_by_item = elements is not None and options.cluster is None
    options = options if elements is None else _by_element(elements, options)

    def read(values: Values, argument: str, model: Model) -> Column | None:
        name = argument if len(models) == 1 else f"{argument}[{model.name!r}]"
        if values is None or elements is None:
            return None if values is None else (as_labels if argument == "y_pred" else as_table)(values, name)
        return elements.answers(values, name, None if argument == "y_pred" else meaning.class_axis)

    truth = as_labels(y_true, "y_true") if elements is None else elements.truth
    answers = [
        (read(model.predicted, "y_pred", model), read(model.scores, "y_score", model)) for model in models
    ]
    if options.missing == "invalid":
        answers = [(labels and _with_empty_answers(labels), scores) for labels, scores in answers]
    query = None if options.query is None else as_column(options.query, "query")
    by = slice_columns(options)
    sliced = [
        column.read() if elements is None else elements.beside(column.given, column.argument) for column in by
    ]
    trainings = {name: _training_column(values, name) for name, values in options.given(Use.TRAINING).items()}
    required = (truth, *(c for pair in answers for c in pair), query, *trainings.values())
    found = gather_meant(
        [column for column in required if column is not None],
        meaning,
        [labels for labels, _ in answers if labels],
        [scores for _, scores in answers if scores],
        weights=options.weights,
        counts=options.counts,
        cluster=options.cluster,
        missing="drop" if options.missing == "drop" else "error",
        optional=sliced,
        ranked=[] if query is None else [truth, *(scores for _, scores in answers if scores)],
        answers=[labels for labels, _ in answers if labels and _one_label_a_row(labels)],
    )

    def of_rows(rows: GatheredRows) -> Inputs:
        kept = iter(rows.columns)
        return Inputs(
            truth=next(kept),
            models=[
                Model(model.name, *(None if column is None else next(kept) for column in pair))
                for model, pair in zip(models, answers, strict=True)
            ],
            query=None if query is None else next(kept),
            trainings={name: next(kept) for name in trainings},
            by={column.name: column.cut(next(kept), rows.sampling.masses) for column in by},
            sampling=rows.sampling,
            positive=options.positive,
            classes=declared_classes(options.classes),
            notes=[dropped_note(rows.dropped)] if rows.dropped else [],
        )

    inputs = _with_scores_read(of_rows(found.rows), score_types)
    if found.asked is not None:
        inputs.asked, marks = of_rows(found.asked), iter(found.answered)
        inputs.asked.answered = [
            np.ones(found.asked.sampling.rows, bool) if labels is None else next(marks)
            for labels, _ in answers
        ]
        if inputs.classes is None and all(s is None or s.values.ndim == 1 for _, s in answers):
            # A class whose every row was refused must not change the kind of problem.
            left, asked = (true_labels(each.truth).found for each in (inputs, inputs.asked))
            inputs.classes = in_order(asked) if len(left) < min(len(asked), 3) else None
        # Both have the same bins.
        kept = np.flatnonzero(np.logical_and.reduce(found.answered))
        inputs.by = {name: column.take(kept) for name, column in inputs.asked.by.items()}
    if query is not None and found.rows.dropped:
        inputs.notes.append(str(trap_notes.dropped_from_lists()))
    if found.ignored:
        inputs.ignored = found.ignored
        inputs.notes.append(
            str(meaning_notes.ignored_rows(found.ignored, meaning.ignore, truth.values.ndim == 2))
        )
    if clusters_by_item and (items := inputs.sampling.cluster_names) is not None:
        inputs.notes.append(str(meaning_notes.elements_as_rows(inputs.sampling.rows, len(items))))
    return inputs


def _with_scores_read(inputs: Inputs, score_types: list[ScoreType]) -> Inputs:
    for number, (model, score_type) in enumerate(zip(inputs.models, score_types, strict=True)):
        reading = ScoreReading()
        if model.scores is not None:
            require_predictions(score_type, model.predicted is not None)
            reading = ScoreReading.of(inputs.truth, model.scores, score_type, inputs.positive, inputs.classes)
            inputs.models[number] = model._replace(scores=reading.of_column(model.scores))
            if assumes_sorted_columns(model.scores, reading, inputs.positive, inputs.classes):
                note = str(meaning_notes.sorted_columns(inputs.positive, reading.column or 0))
                inputs.notes += [note] * (note not in inputs.notes)
        inputs.readings.append(reading)
    return inputs
