"""Decides which kind of problem some rows pose, from their labels and the metrics that were asked for."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from fourfold.arrays import Label
from fourfold.errors import InputError, option
from fourfold.inputs.classes import has_many_labels
from fourfold.inputs.column import Column
from fourfold.inputs.labels import FEW_ROWS, FEWEST_ROWS, first_labels, imply_positive, is_multilabel
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics.catalog import METRICS_BY_KIND, Kind
from fourfold.metrics.class_scores import top_k_accuracy
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import parse_name
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import MetricChoice, Options
from fourfold.reading.signs import are_exclusive


class Asked(NamedTuple):
    """What the metrics need of the rows."""

    positive: bool = True  # some are of one class against the rest, so one of two must be the positive
    many: bool = False  # they are defined for many classes alone
    averages: bool = True  # some may be averaged over the classes
    ranks: bool = True  # some read more of a row's scores than their order
    intervals: bool = False

    @classmethod
    def of_report(cls, metrics: MetricChoice) -> Asked:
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
    return Asked(
        positive=of_a_class,
        many=any(name in known and name not in METRICS_BY_KIND["binary"] for name in defined),
        averages=of_a_class,
        ranks=any(
            metric is None or (metric.of_scores and metric is not top_k_accuracy) for metric in metrics
        ),
    )


def kind_of(
    truth: Column, predicted: Sequence[Column], scores: Sequence[Column], options: Options, asked: Asked
) -> Kind:
    """`predicted` and `scores` hold a column for each model that has one, and the options' `classes` are a list.

    "binary" may end in a refusal, which names a third label or asks which class is positive.
    """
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
    return scores.values.shape[1] == 2 and (is_logit or are_exclusive(scores))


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
