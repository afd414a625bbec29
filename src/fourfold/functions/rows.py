"""The options that all the functions share, and the rows that they make of the arguments."""

from __future__ import annotations

from typing import NamedTuple, Unpack

from fourfold.arrays import Label, Values
from fourfold.errors import InputError, option, warn, warn_of_traps
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_table
from fourfold.inputs.elements import Elements, has_elements
from fourfold.inputs.label_sets import as_labels, is_multilabel
from fourfold.inputs.labels import declared_classes
from fourfold.inputs.meaning import PLAIN, Meaning, MeaningOptions, ScoreType, ScoreTypeName
from fourfold.inputs.one_model import ModelColumns, of_confidence, top_labels
from fourfold.inputs.rows import Missing, gather, reported
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.score_reading import check_scorer_column, read_scores
from fourfold.summaries.classes.naming import Naming
from fourfold.summaries.classes.traps import class_traps, shape_traps
from fourfold.summaries.set_aside import NOTHING, SetAside
from fourfold.wording import meaning_notes


class ScoreMeaning(MeaningOptions, total=False):
    score_type: ScoreTypeName | None
    y_pred: Values  # for a confidence, or for `abstain`


class CheckedRows(NamedTuple):
    truth: Column
    answers: Column  # predicted labels, or scores
    sampling: Sampling
    positive: Label
    classes: list[Label] | None
    set_aside: SetAside = NOTHING


def _either(name: str, value: Values, other_name: str, other: Values) -> Values:
    if value is not None and other is not None:
        raise InputError(f"{option(name)} and {option(other_name)} mean the same. Give one of them.")
    return other if value is None else value


def own_names(
    positive: Label, weights: Values, pos_label: Label, sample_weight: Values
) -> tuple[Label, Values]:
    """The positive label and the weights, under fourfold's names or scikit-learn's."""
    positive = _either("positive", positive, "pos_label", pos_label)
    return positive, _either("weights", weights, "sample_weight", sample_weight)


def checked_rows(
    y_true: Values,
    given: Values,
    are_scores: bool,
    *,
    positive: Label = None,
    classes: Values = None,
    weights: Values = None,
    counts: Values = None,
    cluster: Values = None,
    missing: Missing = "error",
    pos_label: Label = None,
    sample_weight: Values = None,
    **stated: Unpack[ScoreMeaning],
) -> CheckedRows:
    if pos_label is not None or sample_weight is not None:
        positive, weights = own_names(positive, weights, pos_label, sample_weight)
    if are_scores and positive is not None and stated.get("score_type") != "lower":
        check_scorer_column(given, positive)
    declared = declared_classes(classes)
    if not stated:
        # Looking at the shapes first would slow the usual call.
        try:
            truth = as_labels(y_true, "y_true")
            columns = [truth, as_table(given, "y_score") if are_scores else as_labels(given, "y_pred")]
        except InputError:
            if not has_elements(y_true, [given], PLAIN):
                raise
        else:
            (truth, answers), sampling, _ = reported(
                gather(columns, weights=weights, counts=counts, cluster=cluster, missing=missing)
            )
            if are_scores and positive is not None and answers.values.ndim == 2:
                answers = read_scores(truth, answers, ScoreType.UNSTATED, positive, declared)
            return CheckedRows(truth, answers, sampling, positive, declared)
    if unknown := stated.keys() - (ScoreMeaning if are_scores else MeaningOptions).__annotations__.keys():
        raise TypeError(f"This function got an unexpected keyword argument {min(unknown)!r}")
    y_pred = stated.pop("y_pred", None)
    meaning = Meaning.of(**stated)  # type: ignore[misc]  # y_pred is gone
    if are_scores:
        if y_pred is not None and meaning.score_type is not ScoreType.CONFIDENCE and not meaning.abstain:
            raise InputError(
                f"Beside scores, {option('y_pred')} is for {option('score_type', 'confidence')} or {option('abstain')}."
            )
        read = ModelColumns.of(y_true, y_pred, given, meaning)
    else:
        read, declared = _predictions(y_true, given, meaning, declared)
    read, found = read.gathered(meaning, weights=weights, counts=counts, cluster=cluster, missing=missing)
    sampling, aside = reported(found.rows).sampling, SetAside.of(found, meaning, read.are_elements)
    if read.scores is None:
        assert read.predicted is not None
        return CheckedRows(read.truth, read.predicted, sampling, positive, declared, aside)
    truth, scores = read.truth, read_scores(read.truth, read.scores, meaning.score_type, positive, declared)
    if meaning.score_type is ScoreType.CONFIDENCE and read.predicted is not None:
        truth, scores, positive, declared = of_confidence(truth, read.predicted, scores, positive, declared)
    return CheckedRows(truth, scores, sampling, positive, declared, aside)


def _predictions(
    y_true: Values, y_pred: Values, meaning: Meaning, classes: list[Label] | None
) -> tuple[ModelColumns, list[Label] | None]:
    """A tensor with a class axis predicts the class of highest score."""
    if not has_elements(y_true, [y_pred], meaning):
        return ModelColumns.of(y_true, y_pred, None, meaning), classes
    elements = Elements.of(y_true)
    predicted, classes = top_labels(elements, y_pred, "y_pred", meaning, classes) or (
        elements.answers(y_pred, "y_pred", meaning.class_axis),
        classes,
    )
    return ModelColumns(elements.truth, predicted, None, elements), classes


def check_classes(rows: CheckedRows, naming: Naming, unaveraged_metric: str | None = None) -> None:
    """`unaveraged_metric` names the one metric that is asked for, if it is no average over classes."""
    if is_multilabel(rows.truth):
        warn_of_traps(shape_traps(rows.truth, rows.answers, rows.classes is not None))
    else:
        warn_of_traps(class_traps(naming))
    if (background := rows.truth.meaning.background) is None:
        return
    if unaveraged_metric:
        raise InputError(
            f"{unaveraged_metric} is no average over classes, so {option('background')} does not apply. "
            f"To leave out the rows of a true label, give {option('ignore')}."
        )
    if background not in naming.background:
        warn(str(meaning_notes.absent_background(background, naming.classes)))
