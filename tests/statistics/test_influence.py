"""Each metric's influence values are its derivatives by the rows' weights."""

import numpy as np
import pytest
from scored_rows import EVERYTHING, scored_rows

from fourfold.evaluation.reports import study_rows
from fourfold.measure.columns import Model
from fourfold.metrics import ranks, spans
from fourfold.metrics.catalog import BINARY_METRICS, SCORE_METRICS
from fourfold.options import Options

ROWS, STEP = 40, 1e-6


def task_of(truth, scores, weights):
    options = Options(weights=weights, interval="bootstrap", **EVERYTHING)
    return study_rows(truth, [Model("", None, scores)], options).subjects[0].task


@pytest.mark.parametrize("decimals", [1, 6], ids=["tied", "distinct"])
@pytest.mark.parametrize("span_blocks", [3, 1000])
def test_influence_is_the_derivative(decimals, span_blocks, monkeypatch):
    monkeypatch.setattr(spans, "SPAN_BLOCKS", span_blocks)
    monkeypatch.setenv("FOURFOLD_THREADS", "1")
    # Its slope is smoothed over a window on purpose; in a narrow one it is the derivative.
    monkeypatch.setattr(ranks.EqualErrorRate, "WINDOW", 1e-5)
    truth, scores, _ = scored_rows(ROWS, seed=3, decimals=decimals)
    weights = np.random.default_rng(1).uniform(0.5, 3, ROWS)
    task, names = task_of(truth, scores, weights), list(BINARY_METRICS)

    def moved(row, step):
        return np.array(task_of(truth, scores, weights + step * (np.arange(ROWS) == row)).values(names))

    slopes = (
        np.array([moved(row, STEP) - moved(row, -STEP) for row in range(ROWS)]) / (2 * STEP) * weights.sum()
    )
    sizes = np.array(
        [side.sum() ** 2 / (side**2).sum() for side in (weights[truth == 0], weights[truth == 1])]
    )
    for name, expected in zip(names, slopes.T, strict=True):
        stretch = np.sqrt(sizes / (sizes - 1))[truth] if name in SCORE_METRICS else 1
        assert np.abs(expected).max() > 0.01, name
        np.testing.assert_allclose(
            task.influence(name), expected * stretch, rtol=1e-4, atol=1e-5, err_msg=name
        )
