"""Every metric, by its one name, in the order that reports use."""

from collections.abc import Container, Mapping
from types import ModuleType
from typing import Literal, TypeAlias

from fourfold.metrics import calibration, class_scores, classes, counts, probabilities, ranks
from fourfold.metrics.counts import COUNT_METRICS
from fourfold.metrics.metric import AnyMetric, Family, Metric, by_name
from fourfold.metrics.queries import QUERY_METRICS
from fourfold.metrics.spans import ScoreMetric

Kind: TypeAlias = Literal["binary", "multiclass", "multilabel", "query", "outcome", "entity"]


def _defined_in(*modules: ModuleType) -> list[Metric]:
    return [each for module in modules for each in vars(module).values() if isinstance(each, Metric)]


SCORE_METRICS = by_name(
    *(m for m in _defined_in(ranks, probabilities, calibration) if isinstance(m, ScoreMetric))
)
BINARY_METRICS: dict[str, Metric] = {**COUNT_METRICS, **SCORE_METRICS}


def averaged(metric: AnyMetric) -> AnyMetric:
    """A binary metric, as the average of each class against the rest."""
    # Of the others, averaging would hide a bias, or the interval is far too wide in simulation.
    is_simple = not metric.of_scores and metric.better and not (metric.infinite_when or metric.parameter)
    family = Family.GENERAL if metric.over_classes or is_simple or metric.test == "delong" else Family.NONE
    test = "delong" if metric.test == "delong" else "influence"
    return metric.variant(family=family, test=test, by_default=metric.over_classes)


def _averages(binary: Mapping[str, Metric], but: Container[str]) -> dict[str, Metric]:
    """The usual ones first. One that takes the threshold has none for many classes."""
    kept = (m for m in binary.values() if m.name not in but and m.parameter is not counts.THRESHOLD)
    return by_name(*map(averaged, sorted(kept, key=lambda metric: not metric.over_classes)))


_OF_MATRICES = by_name(*_defined_in(class_scores))
METRICS_BY_KIND: dict[Kind, dict[str, Metric]] = {
    "binary": BINARY_METRICS | by_name(class_scores.answer_rate),
    "multiclass": {
        "accuracy": classes.WHOLE_METRICS["accuracy"],
        **_averages(COUNT_METRICS, but=classes.WHOLE_METRICS),
        **classes.WHOLE_METRICS,
        **_averages(SCORE_METRICS, but=_OF_MATRICES),
        **_OF_MATRICES,
    },
    "multilabel": {
        **classes.WHOLE_LABEL_METRICS,
        **_averages(COUNT_METRICS, but=classes.WHOLE_LABEL_METRICS),
        **_averages(SCORE_METRICS, but=()),
    },
    "query": {**QUERY_METRICS},
}
# A report on many classes gives these for each class, and under every average, whichever others it has.
HEADLINE = [averaged(m) for m in COUNT_METRICS.values() if m.over_classes and m.main and m.parameter is None]

# The metrics on which slices are tested, unless the user chose some. These do not fall merely because a slice
# has few positives, as precision does, or few rows of each class, as a macro average of counts does.
WATCHED: dict[Kind, tuple[str, ...]] = {
    "binary": ("roc_auc", "recall", "specificity"),
    "multiclass": ("accuracy", "roc_auc"),
    "multilabel": ("hamming_loss", "roc_auc"),
    "query": ("ndcg_at_k", "grouped_auc"),
    "outcome": ("mean",),
    "entity": ("f1",),
}
# The metrics that a comparison's verdict is about, in order of preference
LEADING = WATCHED | {
    "binary": ("roc_auc", "accuracy", "recall", "specificity"),
    "multilabel": ("f1", "roc_auc"),
}
