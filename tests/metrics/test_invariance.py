"""What must change no metric. A new binary metric is tested here as soon as it is in the catalog."""

import pickle

import numpy as np
import oracles
import pytest
from scored_rows import example_name

import fourfold as ff
from fourfold.metrics.catalog import BINARY_METRICS, SCORE_METRICS

TRUTH, SCORES, WEIGHTS = oracles.sample(0, 400, decimals=2)


def argument(name):
    parameter = BINARY_METRICS[name].parameter
    return {} if parameter is None else {parameter.name: float(parameter.example or 0.5)}


def by_function(name, rows=slice(None), labels=(0, 1), weights=WEIGHTS, **options):
    labels = np.array(labels)
    answers = SCORES if name in SCORE_METRICS or name == "net_benefit" else labels[(SCORES >= 0.5) * 1]
    weights = None if weights is None else weights[rows]
    return getattr(ff, name)(labels[TRUTH][rows], answers[rows], weights=weights, **argument(name), **options)


def summary(name, rows, **options):
    options = {option: values[rows] for option, values in options.items()}
    if name in SCORE_METRICS:
        return ff.ranking(TRUTH[rows], SCORES[rows], **options)
    return ff.confusion(TRUTH[rows], SCORES[rows] >= 0.5, **options)


def by_attribute(name, table):
    found = getattr(table, name)
    return found(*argument(name).values()) if argument(name) else found


each_metric = pytest.mark.parametrize("name", BINARY_METRICS)


def same(value):
    return pytest.approx(value, rel=1e-12)


@each_metric
def test_row_order(name):
    assert by_function(name, np.random.default_rng(0).permutation(400)) == same(by_function(name))


@each_metric
@pytest.mark.parametrize("scale", [1e-300, 1e-9, 3, 1e300])
def test_weight_scale(name, scale):
    assert by_function(name, weights=WEIGHTS * scale) == same(by_function(name))
    assert by_attribute(name, summary(name, slice(None), weights=WEIGHTS * scale)) == same(by_function(name))


@each_metric
@pytest.mark.parametrize(
    ("labels", "positive"),
    [((False, True), None), ((-1, 1), None), ((0.0, 1.0), None), ((1, 0), 0), (("z", "a"), "a")],
)
def test_class_names(name, labels, positive):
    assert by_function(name, labels=labels, positive=positive) == same(by_function(name))


@each_metric
def test_counts_and_whole_weights_equal_repeated_rows(name):
    counts = np.random.default_rng(0).integers(0, 4, 400)
    repeated = np.repeat(np.arange(400), counts)
    assert by_function(name, weights=None, counts=counts) == same(by_function(name, repeated, weights=None))
    assert by_function(name, weights=counts) == same(by_function(name, repeated, weights=None))
    assert by_function(name, counts=counts) == same(by_function(name, repeated))


DESIGNS = {
    "plain": {},
    "weights": {"weights": WEIGHTS},
    "counts": {"counts": np.arange(400) % 3 + 1},
    "clusters": {"cluster": np.array([f"c{row % 70}" for row in range(400)])},
    "all": {"weights": WEIGHTS, "counts": np.arange(400) % 3 + 1, "cluster": np.arange(400) % 70},
}


@each_metric
@pytest.mark.parametrize("design", DESIGNS)
def test_split_pickle_and_merge(name, design):
    # The first part holds one row, so it lacks a class.
    parts = [summary(name, rows, **DESIGNS[design]) for rows in np.split(np.arange(400), [1, 150])]
    merged, whole = sum(pickle.loads(pickle.dumps(parts))), summary(name, slice(None), **DESIGNS[design])
    assert merged.rows == 400
    assert by_attribute(name, merged) == same(by_attribute(name, whole))
    if name != "net_benefit":
        name = example_name(BINARY_METRICS[name])
        found, expected = (ff.evaluate(each, metrics=[name])[name] for each in (merged, whole))
        assert (found.low, found.high) == pytest.approx((expected.low, expected.high), rel=1e-9)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_summary_gives_the_report_of_its_rows(design):
    direct = ff.evaluate(TRUTH, y_score=SCORES, **DESIGNS[design])
    summarised = ff.evaluate(ff.ranking(TRUTH, SCORES, **DESIGNS[design]))
    assert list(direct) == list(summarised)
    for name, found in summarised.items():
        assert (found.value, found.low, found.high) == same(
            (direct[name].value, direct[name].low, direct[name].high)
        )


@each_metric
def test_functions_pickle_and_carry_their_names(name):
    function = getattr(ff, name)
    assert (pickle.loads(pickle.dumps(function)), function.__name__) == (function, name)
    assert function.__doc__
    assert name in ff.__all__


@pytest.mark.parametrize(
    "spread",
    [
        lambda ranks: 1 + ranks * 2.0**-52,
        lambda ranks: (ranks - 50) * 5e-324,
        lambda ranks: (ranks - 50) * 1e306,
        lambda ranks: ranks + np.int64(2**63 - 200),
        lambda ranks: ranks + np.int64(-(2**63)),
        lambda ranks: ranks.astype(np.uint64) + np.uint64(2**63 - 50),
    ],
)
def test_only_the_order_of_scores_matters(spread):
    ranks = np.unique(SCORES, return_inverse=True)[1]
    np.testing.assert_array_equal(
        ff.ranking(TRUTH, spread(ranks)).roc_curve()[:2], ff.ranking(TRUTH, SCORES).roc_curve()[:2]
    )


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"positive": "a"}, {"positive": "b"}, "different positive classes"),
        ({"positive": "a"}, {"positive": "a", "y_true": ["a", "c"]}, "a binary problem has two"),
        (
            {"positive": "a", "cluster": [1, 2]},
            {"positive": "a"},
            "Only some of these summaries have clusters",
        ),
        ({"positive": "a", "cluster": [1, 2]}, {"positive": "a", "cluster": ["1", "2"]}, "Use one type"),
        ({"positive": "a"}, {"positive": "a", "y_score": [2**60, 2**60 + 1]}, "too large to merge exactly"),
    ],
)
def test_summaries_that_do_not_belong_together(first, second, message):
    a, b = (
        ff.ranking(**{"y_true": ["a", "b"], "y_score": [0.7, 0.2], **options}) for options in (first, second)
    )
    with pytest.raises(ff.InputError, match=message):
        a + b
