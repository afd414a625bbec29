"""Every metric, by its one name, in the order that reports use."""

from fourfold.metrics import probabilities, ranks
from fourfold.metrics.counts import COUNT_METRICS
from fourfold.metrics.metric import Metric
from fourfold.metrics.queries import QUERY_METRICS
from fourfold.metrics.spans import ScoreMetric

SCORE_METRICS: dict[str, ScoreMetric] = {
    metric.name: metric
    for module in (ranks, probabilities)
    for metric in vars(module).values()
    if isinstance(metric, ScoreMetric)
}
BINARY_METRICS: dict[str, Metric] = {**COUNT_METRICS, **SCORE_METRICS}
METRICS_BY_KIND: dict[str, dict[str, Metric]] = {"binary": BINARY_METRICS, "query": {**QUERY_METRICS}}


def describe(name: str, kind: str) -> Metric | None:
    """The metric that a result of some kind reports under a name; None for a user's own function."""
    return METRICS_BY_KIND[kind].get(name)
