"""Each metric's influence values are its derivatives by the rows' weights."""

import numpy as np
import pytest
from scored_rows import EVERYTHING, scored_rows

import fourfold as ff
from fourfold.measure.memory.reading import binary_answers
from fourfold.metrics import ranks, spans
from fourfold.metrics.catalog import BINARY_METRICS, SCORE_METRICS
from fourfold.options import Options
from fourfold.reading.inputs import Model
from fourfold.reading.tables import load

ROWS, STEP = 40, 1e-6


def influences(truth, scores, weights):
    options = Options(weights=weights, **EVERYTHING)
    (answers,) = binary_answers(load(truth, [Model("", None, scores)], options), options)
    influence = answers.measured(answers.units()).of_rows
    return {name: influence(name) for name in answers.plan.selection.metrics}


@pytest.mark.parametrize("decimals", [1, 6], ids=["tied", "distinct"])
@pytest.mark.parametrize("span_blocks", [3, 1000])
@pytest.mark.slow
def test_influence_is_the_derivative(decimals, span_blocks, monkeypatch):
    monkeypatch.setattr(spans, "SPAN_BLOCKS", span_blocks)
    monkeypatch.setenv("FOURFOLD_THREADS", "1")
    # Its slope is smoothed over a window on purpose; in a narrow one it is the derivative.
    monkeypatch.setattr(ranks.EqualErrorRate, "WINDOW", 1e-5)
    monkeypatch.setattr(ranks.OperatingPoint, "WINDOW", 1e-5)
    truth, scores, _ = scored_rows(ROWS, seed=3, decimals=decimals)
    weights = np.random.default_rng(1).uniform(0.5, 3, ROWS)
    found = influences(truth, scores, weights)
    names = list(found)
    assert len(names) == len(BINARY_METRICS)

    def moved(row, step):
        nudged = weights + step * (np.arange(ROWS) == row)
        result = ff.evaluate(truth, y_score=scores, weights=nudged, interval=None, **EVERYTHING)
        return np.array([result[name].value for name in names])

    slopes = (
        np.array([moved(row, STEP) - moved(row, -STEP) for row in range(ROWS)]) / (2 * STEP) * weights.sum()
    )
    sizes = np.array(
        [side.sum() ** 2 / (side**2).sum() for side in (weights[truth == 0], weights[truth == 1])]
    )
    for name, expected in zip(names, slopes.T, strict=True):
        stretch = np.sqrt(sizes / (sizes - 1))[truth] if name.partition("(")[0] in SCORE_METRICS else 1
        assert np.abs(expected).max() > 0.01, name
        np.testing.assert_allclose(found[name], expected * stretch, rtol=1e-4, atol=1e-5, err_msg=name)
