"""The one reader: from the values that a call was given to complete rows, read as they are meant."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from fourfold.arrays import Label, Values
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column, as_table
from fourfold.inputs.elements import Elements, distinct_pairs, has_elements
from fourfold.inputs.label_sets import as_labels
from fourfold.inputs.labels import declared_classes, one_label, respelled
from fourfold.inputs.meaning import Meaning, ScoreType
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.scores import require_predictions
from fourfold.options import Options, Use
from fourfold.reading import signs
from fourfold.reading.entities import Tokens, are_sentences, top_tags
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.problem import Asked, Earlier, settle
from fourfold.reading.rows import check_indexes, complete_rows
from fourfold.reading.slice_columns import slice_columns

# The options that ask nothing of `_plain_rows`. Those of a report are never so few.
_PLAIN = {"positive", "average", "weights"}


def read(
    y_true: Values, models: list[Model], options: Options, asked: Asked, earlier: Earlier | None = None
) -> Inputs:
    is_plain = earlier is None and vars(options).keys() <= _PLAIN
    if is_plain and (inputs := _plain_rows(y_true, models[0], options)):
        settle(inputs, options, asked, None)
        return inputs
    _check_arguments(y_true, models, options)
    if options.outcome is not None:  # `outcomes.py` has made a row of each question
        return replace(_rows(y_true, models, None, options, asked, None), kind="outcome")
    if options.classes is not None:
        options = options.but(classes=declared_classes(options.classes))
    if options.entities:
        return _tokens(y_true, models, options, asked, earlier)
    score_types, elements = _score_types(models, options), None
    if has_elements(y_true, [each for model in models for each in model[1:]], options.meaning):
        elements = Elements.of(y_true, "y_true")
        truth, models, options = _by_element(elements, models, options, earlier)
    else:
        truth, models = as_labels(y_true, "y_true"), [_as_columns(model, models) for model in models]
    for number, stated in enumerate(score_types):
        name, predicted, scores = models[number]
        if scores is not None and stated is not ScoreType.UNSTATED:
            require_predictions(stated, predicted is not None)
            models[number] = Model(name, predicted, scores._replace(meaning=Meaning(stated)))
    if truth.levels is not None or any(each and each.levels is not None for _, each, _ in models):
        truth, models, options = _respelled(truth, models, options, earlier)
    inputs = _rows(truth, models, elements, options, asked, earlier)
    if inputs.sampling.rows:
        settle(inputs, options, asked, earlier)
        if inputs.kind == "multilabel" and not (earlier and earlier.kind):
            for model in inputs.models:
                signs.refuse_odd_shapes(y_true, inputs.truth, model.predicted, options.classes is not None)
    return inputs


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
    truth, given = Column("y_true", y_true), Column("y_score" if predicted is None else "y_pred", answers)
    model = Model(name, None, given) if predicted is None else Model(name, given, None)
    if options.weights is truth.missing() is given.missing() is None and len(y_true) == len(answers) > 0:
        return Inputs(truth, [model], Sampling(len(y_true)), options.positive, None)
    return complete_rows(truth, [model], options)


def _rows(
    truth: Column,
    models: list[Model],
    elements: Elements | None,
    options: Options,
    asked: Asked,
    earlier: Earlier | None,
) -> Inputs:
    """An item's weight and cluster go to all its elements. For intervals, it is a cluster unless one is given."""
    reader, are_nested = elements.beside if elements else as_column, bool(elements and elements.are_nested)
    are_clusters = are_nested and asked.intervals and options.cluster is options.query is None
    if elements and are_clusters:
        options = options.but(cluster=elements.numbers)
    if options.missing == "unlabelled":
        from fourfold.reading.unlabelled import labelled_rows

        if earlier is not None:
            raise InputError(
                f"{option('missing', 'unlabelled')} needs all the rows at once. Give them to evaluate."
            )
        inputs = labelled_rows(truth, models, options, reader, asked.intervals)
    else:
        if options.missing == "drop" and earlier is None:
            from fourfold.reading.unlabelled import refuse_biased_drop

            refuse_biased_drop(truth, models, options)
        inputs = complete_rows(truth, models, options, reader, earlier is not None)
    inputs.are_elements = are_nested
    if are_clusters and (items := inputs.sampling.cluster_names) is not None:
        inputs.notes.append(
            f"Each of the {inputs.sampling.rows:,} elements is a row. The intervals take the {len(items):,} "
            "sequences or images as independent, and not their elements."
        )
    return inputs


def _argument(argument: str, model: Model, models: list[Model]) -> str:
    return argument if len(models) == 1 else f"{argument}[{model.name!r}]"


def _check_arguments(y_true: Values, models: list[Model], options: Options) -> None:
    given = {"y_true": y_true}
    for model in models:
        given[_argument("y_pred", model, models)] = model.predicted
        given[_argument("y_score", model, models)] = model.scores
    given |= {**(options.columns or {}), **options.given(Use.COLUMN), "judge": options.judge}
    check_indexes(given | {column.argument: column.given for column in slice_columns(options)})
    for name, values in (("fold", options.fold), ("run", options.run)):
        if isinstance(values, int) or hasattr(values, "get_n_splits"):
            raise InputError(
                f"{option(name)} takes each row's {name}, not {shown(values)}: fourfold trains nothing. Record the "
                f"{name} of each prediction as you make it."
            )


def _score_types(models: list[Model], options: Options) -> list[ScoreType]:
    """Each model's, if any is stated."""
    given = options.score_type
    if given is None and options.class_axis is None:
        return []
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


def _as_columns(model: Model, models: list[Model]) -> Model:
    name, predicted, scores = model
    return Model(
        name,
        None if predicted is None else as_labels(predicted, _argument("y_pred", model, models)),
        None if scores is None else as_table(scores, _argument("y_score", model, models)),
    )


def _by_element(
    elements: Elements, models: list[Model], options: Options, earlier: Earlier | None
) -> tuple[Column, list[Model], Options]:
    """With a row for each element."""
    truth, classes, axis, found = elements.truth, options.classes, options.class_axis, []
    # Finding the top class where the scores lie costs far less than moving them into rows.
    counts_only = earlier is not None and not earlier.keeps_scores and options.positive is None
    for model in models:
        name, predicted, scores = model
        of_labels, of_scores = (_argument(each, model, models) for each in ("y_pred", "y_score"))
        top = None
        if predicted is not None and scores is None:
            top = elements.top_labels(predicted, of_labels, axis, classes)
        elif predicted is None and counts_only:
            top = elements.top_labels(scores, of_scores, axis, classes, options.score_type == "lower")
        if top is None:
            predicted = None if predicted is None else elements.answers(predicted, of_labels)
            scores = None if scores is None else elements.answers(scores, of_scores, axis)
        else:
            (predicted, classes), scores = top, None
            if earlier is not None and not options.given(Use.COLUMN) and options.abstain is None:
                truth, predicted = distinct_pairs(truth, predicted, len(classes))
        found.append(Model(name, predicted, scores))
    if classes is None and not any(model.scores for model in found):
        options.refuse(["class_axis"], "no scores are given")
    return truth, found, options.but(classes=classes)


def _tokens(
    y_true: Values, models: list[Model], options: Options, asked: Asked, earlier: Earlier | None
) -> Inputs:
    """Each model's predicted tags, or else those of highest score. A sentence is a cluster, unless one is given."""
    if elements := Elements.of(y_true, "y_true") if are_sentences(y_true) else None:
        truth, sentences = elements.truth, Column("y_true", elements.items)
        options = options.but(cluster=elements.numbers) if options.cluster is None else options
    elif options.cluster is not None:
        truth, sentences = as_column(y_true, "y_true"), as_column(options.cluster, "cluster")
    else:
        raise InputError(
            f"{option('entities', options.entities)} needs to know where each sentence ends. Give a list of tags "
            f"for each, or name each token's sentence as {option('cluster')}."
        )

    def tags(model: Model) -> Model:
        role, given = ("y_score", model.scores) if model.predicted is None else ("y_pred", model.predicted)
        name = _argument(role, model, models)
        found = elements.answers(given, name, options.class_axis) if elements else as_table(given, name)
        return Model(model.name, top_tags(found, options.classes), None)

    rows = _rows(truth, [*map(tags, models)], elements, options, asked, earlier)
    return Tokens.of(rows, sentences) if rows.sampling.rows else rows


def _respelled(
    truth: Column, models: list[Model], options: Options, earlier: Earlier | None
) -> tuple[Column, list[Model], Options]:
    columns = [truth, *(model.predicted for model in models if model.predicted)]
    (truth, *spelled), folded = respelled(columns, options.spelling, earlier.labels if earlier else ())
    models = [Model(name, predicted and spelled.pop(0), scores) for name, predicted, scores in models]
    return truth, models, relabelled(options, lambda label: folded.get(label, label)) if folded else options


def relabelled(options: Options, change: Callable[[Label], Label]) -> Options:
    """With the labels that they name in the form that the columns hold."""
    meaning, twin = options.meaning, options.but()
    twin.positive, twin.background = change(one_label(options.positive)), change(meaning.background)
    twin.classes, twin.ignore, twin.abstain = (
        [*dict.fromkeys(map(change, labels))] or None
        for labels in (declared_classes(options.classes) or (), meaning.ignore, meaning.abstain)
    )
    return twin
