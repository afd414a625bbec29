"""Every metric, by its one name, in the order that reports use."""

from typing import Literal, TypeAlias

from fourfold.metrics import (
    calibration,
    class_scores,
    classes,
    counts,
    operating_points,
    probabilities,
    ranks,
    top_label,
)
from fourfold.metrics.counts import COUNT_METRICS
from fourfold.metrics.metric import Family, Metric
from fourfold.metrics.queries import QUERY_METRICS
from fourfold.metrics.spans import ScoreMetric

Kind: TypeAlias = Literal["binary", "multiclass", "multilabel", "query"]

SCORE_METRICS: dict[str, ScoreMetric] = {
    metric.name: metric
    for module in (ranks, operating_points, probabilities, calibration)
    for metric in vars(module).values()
    if isinstance(metric, ScoreMetric)
}
BINARY_METRICS: dict[str, Metric] = {**COUNT_METRICS, **SCORE_METRICS}


def _named(*metrics: Metric) -> dict[str, Metric]:
    return {metric.name: metric for metric in metrics}


def _averaged(
    *metrics: Metric, family: Family = Family.BOUNDED, by_default: bool = True
) -> dict[str, Metric]:
    """Binary metrics as averages over classes, which vary in another way."""
    test = "delong" if family is Family.MEAN_AUC else "influence"
    return _named(*(metric.variant(family=family, test=test, by_default=by_default) for metric in metrics))


_COUNTED = _averaged(counts.precision, counts.recall, counts.f1, counts.fbeta, counts.jaccard)
_RANKED = _averaged(ranks.roc_auc, family=Family.MEAN_AUC) | _averaged(ranks.average_precision)
METRICS_BY_KIND: dict[Kind, dict[str, Metric]] = {
    "binary": BINARY_METRICS | _named(top_label.answer_rate),
    "multiclass": {
        "accuracy": classes.WHOLE_METRICS["accuracy"],
        **_COUNTED,
        **_averaged(counts.specificity, counts.npv, counts.fpr, counts.fnr, by_default=False),
        **classes.WHOLE_METRICS,
        **_RANKED,
        **_named(class_scores.roc_auc_ovo, class_scores.log_loss, class_scores.brier),
        **_named(class_scores.top_k_accuracy, *top_label.TOP_LABEL_METRICS, top_label.answer_rate),
    },
    "multilabel": {
        **classes.WHOLE_LABEL_METRICS,
        **_COUNTED,
        **_averaged(counts.specificity, counts.balanced_accuracy, counts.mcc, by_default=False),
        **_RANKED,
        **_averaged(probabilities.log_loss, family=Family.MEAN_LOSS),
        **_averaged(probabilities.brier),
    },
    "query": {**QUERY_METRICS},
}
# A report on many classes gives these for each class, and under every average, whichever others it has.
HEADLINE = [_COUNTED[name] for name in ("precision", "recall", "f1")]

# The metrics on which slices are tested, unless the user chose some. These do not fall merely because a slice
# has few positives, as precision does, or few rows of each class, as a macro average of counts does.
WATCHED: dict[Kind, tuple[str, ...]] = {
    "binary": ("roc_auc", "recall", "specificity"),
    "multiclass": ("accuracy", "roc_auc"),
    "multilabel": ("hamming_loss", "roc_auc"),
    "query": ("ndcg_at_k", "grouped_auc"),
}
# The metrics that a comparison's verdict is about, in order of preference
LEADING = WATCHED | {
    "binary": ("roc_auc", "accuracy", "recall", "specificity"),
    "multilabel": ("f1", "roc_auc"),
}


def describe(name: str, kind: Kind) -> Metric | None:
    """The metric that a result of some kind reports under a name; None for a user's own function."""
    return METRICS_BY_KIND[kind].get(name)
