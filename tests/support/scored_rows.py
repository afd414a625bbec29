"""Small seeded samples for the tests of intervals, and ways to read their results."""

import numpy as np

from fourfold.metrics.catalog import BINARY_METRICS
from fourfold.options import Use, options_for


def example_name(metric):
    """The metric's name in a report, with a typical argument if it needs one there."""
    example = metric.parameter and metric.parameter.example
    return f"{metric.name}({example})" if example else metric.name


_WITH_NO_OPTION = [
    example_name(metric)
    for metric in BINARY_METRICS.values()
    if metric.parameter and metric.parameter.name not in (*options_for(Use.PARAMETER), "threshold")
]
# Asks for every binary metric
EVERYTHING = {
    "metrics": ["all", *_WITH_NO_OPTION],
    "beta": 2,
    "max_fpr": 0.3,
    "prevalence": 0.1,
    "threshold": 0.45,
}


def scored_rows(rows=120, seed=0, decimals=3):
    """Labels, and the probabilities of two related models."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(rows) < 0.4).astype(int)
    old = 1.5 * truth - 0.9 + rng.standard_normal(rows)
    new = old + 0.5 * truth + 0.6 * rng.standard_normal(rows)
    return truth, *((1 / (1 + np.exp(-odds))).round(decimals).clip(0.01, 0.99) for odds in (old, new))


def assert_same_limits(found, expected, fields=("value", "low", "high")):
    """For two evaluations, or two challengers' differences."""
    assert list(found) == list(expected)
    for name in expected:
        pair = ([getattr(each[name], field) for field in fields] for each in (found, expected))
        np.testing.assert_allclose(*pair, rtol=1e-7, atol=1e-10, err_msg=name)
