"""The one reader: from the values that a call was given to complete rows, read as they are meant."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fourfold.arrays import Label, Values
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.classes import true_labels
from fourfold.inputs.column import Column, plain_values, replace_levels, with_levels
from fourfold.inputs.containers import as_column, as_table
from fourfold.inputs.elements import Elements, distinct_pairs, has_elements
from fourfold.inputs.groups import group_rows
from fourfold.inputs.label_sets import as_labels, label_sets
from fourfold.inputs.labels import (
    declared_classes,
    in_order,
    is_multilabel,
    refuse_absent_background,
    refuse_stray_answers,
)
from fourfold.inputs.meaning import Meaning, ScoreType
from fourfold.inputs.scores import AS_GIVEN, ScoreReading, column_names, require_predictions
from fourfold.inputs.spelling import respelled
from fourfold.metrics.catalog import Kind
from fourfold.options import Options, Use
from fourfold.reading import signs
from fourfold.reading.entities import Tokens, answers_in, are_sentences, as_sentences, top_tags
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.problem import Asked, kind_of
from fourfold.reading.rows import GatheredRows, check_indexes, dropped_note, gather, gather_meant
from fourfold.wording import notes

if TYPE_CHECKING:
    from fourfold.reading.slice_columns import SliceColumn

# The options that ask nothing of `_plain_rows`. Those of a report are never so few.
_PLAIN = {"positive", "average", "weights"}


class Earlier(NamedTuple):
    """What is known where the rows are one batch of many. It may be empty, and may show any sign by chance."""

    labels: Sequence[Label]
    kind: Kind | None  # None for the first batch
    keeps_scores: bool


def read(
    y_true: Values, models: list[Model], options: Options, asked: Asked, earlier: Earlier | None = None
) -> Inputs:
    if (
        earlier is None
        and vars(options).keys() <= _PLAIN
        and (inputs := _plain_rows(y_true, models[0], options))
    ):
        _settle(inputs, (), options, asked, None)
        return inputs
    by: list[SliceColumn] = []
    if options.by is not None or options.by_each is not None:
        from fourfold.reading.slice_columns import slice_columns

        by = slice_columns(options)
    _check_indexes(y_true, models, options, by)
    if options.outcome is not None:  # `outcomes.py` has made a row of each question
        return replace(_complete_rows(y_true, models, by, None, options, None), kind="outcome")
    if options.classes is not None:
        options = options.but(classes=declared_classes(options.classes))
    if options.entities:
        return _tokens(y_true, models, by, options, earlier)
    score_types, elements = _score_types(models, options), None
    if has_elements(y_true, [each for model in models for each in model[1:]], options.meaning):
        elements = Elements.of(y_true)
        truth, models, options = _by_element(elements, models, options, asked, earlier)
    else:
        truth, models = as_labels(y_true, "y_true"), [_as_columns(model, len(models)) for model in models]
    if truth.levels is not None or any(each and each.levels is not None for _, each, _ in models):
        truth, models, options = _respelled(truth, models, options, earlier)
    inputs = _complete_rows(truth, models, by, elements, options, earlier)
    if options.missing == "unlabelled" and not asked.intervals:
        from fourfold.reading.unlabelled import refuse_unknown

        refuse_unknown(inputs)
    if inputs.sampling.rows:
        _settle(inputs, score_types, options, asked, earlier)
        if inputs.kind == "multilabel" and not (earlier and earlier.kind):
            for model in inputs.models:
                signs.refuse_odd_shapes(y_true, inputs.truth, model.predicted, options.classes is not None)
    return inputs


# From what was given to columns


def _plain_rows(y_true: Values, model: Model, options: Options) -> Inputs | None:
    """Two arrays of numbers have no index, spelling or elements. Looking for those costs more than a small sort."""
    name, predicted, scores = model
    answers: Values = scores if predicted is None else predicted if scores is None else None
    for each in (y_true, answers):
        if type(each) is not np.ndarray or each.dtype.kind not in "biuf" or not each.dtype.isnative:
            return None
    by_class = predicted is None and answers.ndim == 2 and answers.shape[1] > 1
    if y_true.ndim != 1 or not (answers.ndim == 1 or by_class):
        return None
    weights = options.weights
    if weights is not None and type(weights) is not np.ndarray:
        return None
    columns = Column("y_true", y_true), Column("y_score" if predicted is None else "y_pred", answers)
    (truth, kept), sampling, _ = gather(columns, weights=weights, predictions=predicted is not None)
    model = Model(name, None, kept) if predicted is None else Model(name, kept, None)
    return Inputs(truth, [model], sampling, options.positive, None)


def _argument(argument: str, model: Model, models: int) -> str:
    return argument if models == 1 else f"{argument}[{model.name!r}]"


def _check_indexes(y_true: Values, models: list[Model], options: Options, by: list[SliceColumn]) -> None:
    given = {"y_true": y_true}
    for model in models:
        given[_argument("y_pred", model, len(models))] = model.predicted
        given[_argument("y_score", model, len(models))] = model.scores
    given |= {**(options.columns or {}), **options.given(Use.COLUMN), "judge": options.judge}
    check_indexes(given | {column.argument: column.given for column in by} if by else given)


def _score_types(models: list[Model], options: Options) -> list[ScoreType]:
    given = options.score_type
    if given is None and options.class_axis is None:
        return [ScoreType.UNSTATED] * len(models)
    if not (scored := [model.name for model in models if model.scores is not None]):
        options.refuse(["score_type"], "no scores are given")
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


def _as_columns(model: Model, models: int) -> Model:
    name, predicted, scores = model
    return Model(
        name,
        None if predicted is None else as_labels(predicted, _argument("y_pred", model, models)),
        None if scores is None else as_table(scores, _argument("y_score", model, models)),
    )


def _by_element(
    elements: Elements, models: list[Model], options: Options, asked: Asked, earlier: Earlier | None
) -> tuple[Column, list[Model], Options]:
    """With a row for each element. An item's weight and cluster go to all its elements."""
    beside = {name: elements.beside(values, name) for name, values in options.given(Use.COLUMN).items()}
    if asked.intervals and options.cluster is None and options.query is None and elements.are_nested:
        beside["cluster"] = Column("cluster", elements.items)
    truth, classes, axis, found = elements.truth, options.classes, options.class_axis, []
    # Finding the top class where the scores lie costs far less than moving them into rows.
    counts_only = earlier is not None and not earlier.keeps_scores and options.positive is None
    for model in models:
        name, predicted, scores = model
        of_labels, of_scores = (_argument(each, model, len(models)) for each in ("y_pred", "y_score"))
        top = None
        if predicted is not None and scores is None:
            top = elements.top_labels(predicted, of_labels, axis, classes)
        elif predicted is None and counts_only:
            top = elements.top_labels(scores, of_scores, axis, classes, options.score_type == "lower")
        if top is None:
            predicted = None if predicted is None else elements.answers(predicted, of_labels)
            found.append(
                Model(name, predicted, None if scores is None else elements.answers(scores, of_scores, axis))
            )
            continue
        predicted, classes = top
        if earlier is not None and not beside and options.abstain is None:
            truth, predicted = distinct_pairs(truth, predicted, len(classes))
        found.append(Model(name, predicted, None))
    if classes is options.classes and not any(model.scores for model in found):
        options.refuse(["class_axis"] * (classes is None), "no scores are given")
    return truth, found, options.but(classes=classes, **beside)


def _tokens(
    y_true: Values, models: list[Model], by: list[SliceColumn], options: Options, earlier: Earlier | None
) -> Inputs:
    """Each model's predicted tags, or else those of highest score. A sentence is a cluster, unless one is given."""
    elements = as_sentences(y_true, "y_true") if are_sentences(y_true) else None
    if elements is None and options.cluster is None:
        raise InputError(
            f"{option('entities', options.entities)} needs to know where each sentence ends. Give a list of tags "
            f"for each, or name each token's sentence as {option('cluster')}."
        )
    if elements is None:
        truth, sentences = as_column(y_true, "y_true"), as_column(options.cluster, "cluster")
    else:
        truth, sentences = elements.truth, Column("y_true", elements.items)
        beside = {name: elements.beside(values, name) for name, values in options.given(Use.COLUMN).items()}
        options = options.but(**{"cluster": sentences} | beside)

    def tags(model: Model) -> Model:
        role, given = ("y_score", model.scores) if model.predicted is None else ("y_pred", model.predicted)
        name = _argument(role, model, len(models))
        found = answers_in(elements, given, name, options.class_axis) if elements else as_table(given, name)
        return Model(model.name, top_tags(found, options.classes), None)

    numbers = {"token": Column("", np.arange(len(truth.values)))}
    rows = _complete_rows(truth, [*map(tags, models)], by, elements, options, earlier, numbers)
    return (
        Tokens.of(rows, sentences, rows.columns.pop("token").astype(np.intp)) if rows.sampling.rows else rows
    )


def _respelled(
    truth: Column, models: list[Model], options: Options, earlier: Earlier | None
) -> tuple[Column, list[Model], Options]:
    predictions = [model.predicted for model in models if model.predicted]
    (truth, *spelled), folded = respelled(
        [truth, *predictions], options.spelling, earlier.labels if earlier else ()
    )
    models = [Model(name, predicted and spelled.pop(0), scores) for name, predicted, scores in models]
    return truth, models, options.respelled(folded) if folded else options


# From columns to complete rows


def _with_empty_answers(predicted: Column) -> Column:
    """A gap becomes the answer "", which is then invalid like any other that is outside the classes."""
    if (gaps := predicted.missing()) is None or is_multilabel(predicted):
        return predicted
    coded = with_levels(predicted)
    levels = [*(coded.levels or ()), ""]
    codes = np.where(gaps, len(levels) - 1, coded.values.astype(np.intp))
    return replace_levels(coded._replace(values=codes, absent=None), levels)


def _key_column(values: Values, name: str) -> Column:
    if name in ("fold", "run") and (isinstance(values, int) or hasattr(values, "get_n_splits")):
        raise InputError(
            f"{option(name)} takes each row's {name}, not {shown(values)}: fourfold trains nothing. Record the "
            f"{name} of each prediction as you make it."
        )
    return as_column(values, name)


def _complete_rows(
    truth: Column,
    models: list[Model],
    by: list[SliceColumn],
    elements: Elements | None,
    options: Options,
    earlier: Earlier | None,
    carried: Mapping[str, Column] = {},
) -> Inputs:
    """The `carried` columns lose the same rows as the others, and come back among the inputs' `columns`."""
    if options.missing == "unlabelled":
        from fourfold.reading.unlabelled import population_of

        if earlier is not None:
            raise InputError(
                f"{option('missing', 'unlabelled')} needs all the rows at once. Give them to evaluate."
            )
        if population := population_of(truth, models, options):
            rows, weighted = (
                {"\0row": Column("", np.arange(len(truth.values)))},
                population.options.but(missing="error"),
            )
            return population.settle(_complete_rows(truth, models, by, elements, weighted, None, rows))
    elif options.missing == "drop" and earlier is None:
        from fourfold.reading.unlabelled import refuse_biased_drop

        refuse_biased_drop(truth, models, options)
    elif options.missing == "invalid":
        models = [
            Model(name, labels and _with_empty_answers(labels), scores) for name, labels, scores in models
        ]
    given = {"strata": options.strata, "query": options.query, "fold": options.fold, "run": options.run}
    keys = {name: _key_column(values, name) for name, values in given.items() if values is not None}
    own = {
        name: (elements.beside if elements else as_column)(each, name)
        for name, each in (options.columns or {}).items()
    } | {**carried}
    sliced = [each.read() if elements is None else elements.beside(each.given, each.argument) for each in by]
    meaning = options.meaning
    found = gather_meant(
        truth,
        [labels for _, labels, _ in models if labels],
        [scores for _, _, scores in models if scores],
        meaning,
        keys=[*keys.values(), *own.values()],
        slices=sliced,
        weights=options.weights,
        counts=options.counts,
        cluster=options.cluster,
        drops=options.missing == "drop",
        are_lists="query" in keys,
        may_be_empty=earlier is not None,
    )

    # Bins are cut from the rows that were asked, and all other rows take the same, so that their slices match.
    asked = found.asked or found.rows
    by = [each.fitted(asked.columns[at], asked.sampling.masses) for at, each in enumerate(by, -len(by))]

    def of_rows(rows: GatheredRows) -> Inputs:
        kept = iter(rows.columns)
        own_truth, labels = next(kept), [predicted and next(kept) for _, predicted, _ in models]
        answers = [Model(name, labels.pop(0), scores and next(kept)) for name, _, scores in models]
        inputs = Inputs(own_truth, answers, rows.sampling, options.positive, options.classes)
        if keys or own or by:
            inputs.trainings = {name: next(kept) for name in keys}
            inputs.query = inputs.trainings.pop("query", None)
            if (strata := inputs.trainings.pop("strata", None)) is not None and rows.sampling.rows:
                queries = inputs.query and group_rows(inputs.query)[0]
                inputs.sampling = rows.sampling.stratified(*group_rows(strata), queries)
            inputs.columns = {name: plain_values(next(kept)) for name in own}
            inputs.by = {column.name: column.cut(next(kept)) for column in by}
        return inputs

    inputs = of_rows(found.rows)
    if found.asked is not None:
        inputs.asked, marks = of_rows(found.asked), iter(found.answered)
        everyone = np.ones(found.asked.sampling.rows, bool)
        inputs.asked.answered = [next(marks) if model.predicted else everyone for model in models]
        if inputs.classes is None and not earlier and all(not s or s.values.ndim == 1 for _, _, s in models):
            # A class whose every row was refused must not change the kind of problem.
            left, of_all = (true_labels(each.truth).found for each in (inputs, inputs.asked))
            inputs.classes = in_order(of_all) if len(left) < min(len(of_all), 3) else None
    if inputs.sampling.rows < len(truth.values):
        inputs.given_by = {column.name: column.cut(read) for column, read in zip(by, sliced, strict=True)}
    if found.rows.dropped:
        inputs.dropped = found.rows.dropped
        inputs.notes.append(dropped_note(inputs.dropped))
    if found.ignored:
        inputs.ignored = found.ignored
        inputs.notes.append(notes.ignored_rows(found.ignored, meaning.ignore, truth.values.ndim == 2))
    inputs.are_elements = elements is not None and elements.are_nested
    return inputs


# What the rows mean


def _settle(
    inputs: Inputs, score_types: Sequence[ScoreType], options: Options, asked: Asked, earlier: Earlier | None
) -> None:
    """Decides the kind of problem, and brings the scores to the form that the metrics read."""
    for number, stated in enumerate(score_types):
        name, predicted, scores = inputs.models[number]
        if scores is not None and stated is not ScoreType.UNSTATED:
            require_predictions(stated, predicted is not None)
            inputs.models[number] = Model(name, predicted, scores._replace(meaning=Meaning(stated)))
    predictions, scored = _answers(inputs.models)
    if scored and max([scores.values.ndim for scores in scored]) == 2:
        _settle_matrices(inputs, options, asked, earlier)
        predictions, scored = _answers(inputs.models)
    if inputs.classes is not options.classes:
        options = options.but(classes=inputs.classes)
    truth, models = inputs.truth, inputs.models
    inputs.kind = kind_of(truth, predictions, scored, options, asked)
    if inputs.kind == "multiclass" and asked.averages and inputs.classes is None and not earlier:
        for _, predicted, scores in models:
            if predicted and not (scores and scores.values.ndim == 2):
                refuse_stray_answers(truth, predicted)
        if truth.meaning.background is not None and len(predictions) == len(models):
            refuse_absent_background([truth, *predictions], truth.meaning.background)
    inputs.readings = [_read_scores(inputs, number, options, earlier) for number in range(len(models))]


def _answers(models: list[Model]) -> tuple[list[Column], list[Column]]:
    """The predicted labels and the scores, of the models that have them."""
    predictions, scored = [], []
    for _, predicted, scores in models:
        if predicted:
            predictions.append(predicted)
        if scores:
            scored.append(scores)
    return predictions, scored


def _settle_matrices(inputs: Inputs, options: Options, asked: Asked, earlier: Earlier | None) -> None:
    truth, models = inputs.truth, inputs.models
    may_be_one_hot = options.threshold is None and options.average != "samples"
    if is_multilabel(truth) and may_be_one_hot and not (earlier and earlier.kind == "multilabel"):
        if all(scores and signs.are_exclusive(scores) for _, _, scores in models):
            width = models[0].scores.values.shape[1]
            # A later batch may have a row with two labels, so a matrix that is kept waits for all the rows.
            if not (earlier and earlier.keeps_scores and options.positive is None and width > 2):
                _read_one_hot(inputs)
        elif models[0].scores and not models[0].predicted:
            signs.refuse_one_hot_logits(truth, models[0].scores)
    for number, (name, predicted, scores) in enumerate([] if is_multilabel(inputs.truth) else models):
        if scores and scores.values.ndim == 2 and scores.meaning.score_type is ScoreType.UNSTATED:
            are_ranked = asked.ranks or options.threshold is not None
            found = signs.type_of_matrix(scores, are_ranked, name if models[1:] else None)
            if found is not ScoreType.UNSTATED:
                models[number] = Model(name, predicted, scores._replace(meaning=Meaning(found)))


def _read_one_hot(inputs: Inputs) -> None:
    """Beside probabilities that sum to 1, the one label that each row marks is its class."""
    truth = inputs.truth
    if not signs.is_one_hot(truth):
        return
    found = [label_sets(truth, predicted, scores, inputs.classes) for _, predicted, scores in inputs.models]
    rows = np.arange(len(truth.values))
    if not all(sets.predicted is None or np.array_equal(sets.predicted[0], rows) for sets in found):
        return
    for number, ((name, predicted, scores), sets) in enumerate(zip(inputs.models, found, strict=True)):
        if sets.predicted is not None:
            predicted = predicted._replace(
                values=sets.predicted[1], levels=sets.classes + sets.invalid, headers=None
            )
        inputs.models[number] = Model(
            name, predicted, scores._replace(values=sets.scores, headers=sets.classes)
        )
    inputs.classes = found[0].classes
    inputs.truth = truth._replace(values=found[0].truth[1], levels=inputs.classes, headers=None)


def _read_scores(inputs: Inputs, number: int, options: Options, earlier: Earlier | None) -> ScoreReading:
    (name, predicted, given), truth, positive = inputs.models[number], inputs.truth, inputs.positive
    if given is None:
        return AS_GIVEN
    classes, stated, has_sides = inputs.classes, given.meaning.score_type, inputs.kind == "binary"
    if classes is None and earlier is not None and len(earlier.labels) == 2:
        # A batch with one label alone cannot tell which of two columns is the positive class's.
        classes = in_order(earlier.labels)
    reading = ScoreReading.of(truth, given, has_sides or positive is not None, positive, classes)
    scores = reading.of_column(given)
    inputs.models[number] = Model(name, predicted, scores)
    if earlier is not None or scores.levels is not None or scores.values.ndim == 2 or truth.values.ndim == 2:
        return reading
    if reading.column == 0 and isinstance(positive, str) and not (classes or column_names(given)):
        signs.refuse_other_column(truth, scores, positive)
    is_open = stated is ScoreType.UNSTATED and reading.column is None and options.threshold is None
    if is_open and (has_sides or inputs.query) and signs.may_be_misread(scores.values):
        signs.refuse_odd_scores(
            truth, predicted, scores, positive, inputs.query, name if inputs.models[1:] else None
        )
    return reading
