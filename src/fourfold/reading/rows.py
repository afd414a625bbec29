"""Reads the values that a call was given as they are meant, and lines them up into complete rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fourfold.arrays import Values
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.classes import true_labels
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column, as_table
from fourfold.inputs.elements import Elements, has_elements
from fourfold.inputs.label_sets import as_labels
from fourfold.inputs.labels import declared_classes, in_order
from fourfold.inputs.levels import replace_levels, with_levels
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.meant_rows import gather_meant
from fourfold.inputs.rows import GatheredRows, dropped_note
from fourfold.inputs.score_reading import ScoreReading, assumes_sorted_columns, require_predictions
from fourfold.inputs.spelling import respelled
from fourfold.options import Options, Use
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.slice_columns import slice_columns
from fourfold.wording import meaning_notes


def _one_label_a_row(column: Column) -> bool:
    return column.values.ndim == 1 and not any(isinstance(level, tuple) for level in column.levels or ())


def _with_empty_answers(predicted: Column) -> Column:
    """A gap becomes the answer "", which is then invalid like any other that is outside the classes."""
    if (gaps := predicted.missing()) is None or not _one_label_a_row(predicted):
        return predicted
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


def gathered(y_true: Values, models: list[Model], options: Options) -> Inputs:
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
    (truth, *spelled), folded = respelled([truth, *(each for each, _ in answers if each)], options.spelling)
    answers = [(labels and spelled.pop(0), scores) for labels, scores in answers]
    if folded:
        options = options.respelled(folded)
        meaning = options.meaning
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
        # The answered rows take the bins that were cut from all the rows, so that the slices of both match.
        kept = np.flatnonzero(np.logical_and.reduce(found.answered))
        inputs.by = {name: column.take(kept) for name, column in inputs.asked.by.items()}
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
