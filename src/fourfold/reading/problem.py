"""Decides which kind of problem some rows pose, and what their scores mean."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Label
from fourfold.errors import InputError, option
from fourfold.inputs.classes import has_many_labels
from fourfold.inputs.column import Column
from fourfold.inputs.label_sets import label_sets
from fourfold.inputs.labels import (
    FEW_ROWS,
    FEWEST_ROWS,
    first_labels,
    imply_positive,
    in_order,
    is_multilabel,
    refuse_absent_background,
    refuse_stray_answers,
)
from fourfold.inputs.meaning import Meaning, ScoreType
from fourfold.inputs.scores import AS_GIVEN, ScoreReading, column_names
from fourfold.metrics.catalog import METRICS_BY_KIND, Kind
from fourfold.metrics.class_scores import top_k_accuracy
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import parse_name
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import MetricChoice, Options
from fourfold.reading import signs
from fourfold.reading.inputs import Inputs, Model


class Asked(NamedTuple):
    """What the metrics need of the rows."""

    positive: bool = True  # some are of one class against the rest, so one of two must be the positive
    many: bool = False  # they are defined for many classes alone
    averages: bool = True  # some may be averaged over the classes
    ranks: bool = True  # some read more of a row's scores than their order
    intervals: bool = False

    @classmethod
    def of_report(cls, metrics: MetricChoice) -> "Asked":
        """Whichever metrics it has, a report on many classes lists each class."""
        entries = metrics if isinstance(metrics, list | tuple) else [metrics]
        names = tuple(str(getattr(entry, "__name__", entry)) for entry in entries)
        return asked_by(names)._replace(averages=True, intervals=True)


# Any metric may be read from a summary later, and it can treat two classes alike.
BY_SUMMARY = Asked(positive=False)


@lru_cache(256)
def asked_by(names: tuple[str, ...]) -> Asked:
    """A name that is no metric's, such as "default", may need anything."""
    defined = [parse_name(name).defined_as for name in names]
    known = METRICS_BY_KIND["multilabel"] | METRICS_BY_KIND["binary"] | METRICS_BY_KIND["multiclass"]
    metrics = [known.get(name) for name in defined]
    of_a_class = any(metric is None or isinstance(metric, CountMetric | ScoreMetric) for metric in metrics)
    many = any(name in known and name not in METRICS_BY_KIND["binary"] for name in defined)
    ranks = any(metric is None or (metric.of_scores and metric is not top_k_accuracy) for metric in metrics)
    return Asked(positive=of_a_class, many=many, averages=of_a_class, ranks=ranks)


class Earlier(NamedTuple):
    """What is known where the rows are one batch of many. It may be empty, and may show any sign by chance."""

    labels: Sequence[Label]
    kind: Kind | None  # None for the first batch
    keeps_scores: bool


def settle(inputs: Inputs, options: Options, asked: Asked, earlier: Earlier | None) -> None:
    """Decides the kind of problem, and brings the scores to the form that the metrics read."""
    for _, _, scores in inputs.models:
        if scores and scores.values.ndim == 2:
            _settle_matrices(inputs, options, asked, earlier)
            break
    if inputs.classes is not options.classes:  # one-hot columns or unanswered rows have shown them
        options = options.but(classes=inputs.classes)
    truth, models = inputs.truth, inputs.models
    inputs.kind = kind_of(truth, inputs.predictions, inputs.scores, options, asked)
    if inputs.kind == "multiclass" and asked.averages and inputs.classes is None and not earlier:
        for _, predicted, scores in models:
            if predicted and not (scores and scores.values.ndim == 2):
                refuse_stray_answers(truth, predicted)
        if truth.meaning.background is not None and len(inputs.predictions) == len(models):
            refuse_absent_background([truth, *inputs.predictions], truth.meaning.background)
    inputs.readings = [_read_scores(inputs, number, options, earlier) for number in range(len(models))]


def kind_of(
    truth: Column, predicted: Sequence[Column], scores: Sequence[Column], options: Options, asked: Asked
) -> Kind:
    """A binary problem may end in a refusal, which names a third label or asks which class is positive."""
    if options.query is not None:
        return "query"
    for column in predicted or (None,):
        if is_multilabel(truth, column):
            return "multilabel"
    if options.average is not None or options.background is not None:
        if options.positive is not None:
            other = "average" if options.background is None else "background"
            raise InputError(
                f"{option('positive')} picks one class, and {option(other)} is for an average over classes. "
                "Leave one out."
            )
        return "multiclass"
    if options.positive is not None:
        return "binary"
    # A confidence in predicted labels says nothing of how many classes there are.
    shaped = [column for column in scores if column.meaning.score_type is not ScoreType.CONFIDENCE]
    matrices = [column for column in shaped if column.values.ndim == 2]
    if shaped and not matrices:
        return "binary"
    if asked.many or not all(map(_is_pair, matrices)):
        return "multiclass"
    needs_positive = asked.positive or len(shaped) < len(scores)
    return "binary" if _has_two_sides(truth, predicted, options.classes, needs_positive) else "multiclass"


def _is_pair(scores: Column) -> bool:
    """Whether either of two columns says all that both do."""
    is_logit = scores.meaning.score_type is ScoreType.LOGIT
    return scores.values.shape[1] == 2 and (is_logit or signs.are_exclusive(scores))


def _has_two_sides(
    truth: Column, predicted: Sequence[Column], classes: list[Label] | None, needs_positive: bool
) -> bool:
    columns = [truth, *predicted]
    if len(classes) > 2 if classes else has_many_labels(columns):
        if classes or not needs_positive or has_many_labels([truth]):
            return False
        # The third label among the predictions is a slip, unless so few rows could well lack a class.
        are_digits = all(label in range(10) for column in predicted for label in first_labels(column, 10))
        return truth.rows >= (FEW_ROWS if are_digits else FEWEST_ROWS)
    return needs_positive or imply_positive(classes or [each for c in columns for each in first_labels(c, 2)])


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
            if signs.are_logits(scores, are_ranked, name if models[1:] else None):
                models[number] = Model(name, predicted, scores._replace(meaning=Meaning(ScoreType.LOGIT)))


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
            labels = sets.classes + sets.invalid
            predicted = predicted._replace(values=sets.predicted[1], levels=labels, headers=None)
        scores = scores._replace(values=sets.scores, headers=sets.classes)
        inputs.models[number] = Model(name, predicted, scores)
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
        model = name if inputs.models[1:] else None
        signs.refuse_odd_scores(truth, predicted, scores, positive, inputs.query, model)
    return reading
