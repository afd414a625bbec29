import math

import numpy as np
import pytest
from scipy import stats
from scored_rows import assert_same_limits, scored_rows

import fourfold as ff
from fourfold import kernels
from fourfold.inputs.sampling import Sampling
from fourfold.uncertainty import bootstrap
from fourfold.uncertainty.bootstrap import Resampler, percentiles

TRUTH, SCORES, OTHER = scored_rows(300, decimals=2)
RNG = np.random.default_rng(4)
WEIGHTS, COUNTS, CLUSTERS = RNG.uniform(0.2, 5, 300), RNG.integers(1, 4, 300), RNG.integers(0, 60, 300)
DESIGNS = [
    {},
    {"weights": WEIGHTS},
    {"counts": COUNTS},
    {"cluster": CLUSTERS},
    {"weights": WEIGHTS, "counts": COUNTS, "cluster": CLUSTERS},
]
OWN = {
    "own_auc": lambda ranked: ranked.roc_auc,
    "own_precision": lambda ranked: ranked.average_precision,
    "own_f1": lambda ranked: ranked.at(0.5).f1,
    "own_ks": lambda ranked: ranked.ks,
    "own_equal_error_rate": lambda ranked: ranked.equal_error_rate,
    "own_log_loss": lambda ranked: ranked.log_loss,
    "own_calibration_error": lambda ranked: ranked.calibration_error,
}
BUILT_IN = ["roc_auc", "average_precision", "f1", "ks", "equal_error_rate", "log_loss", "calibration_error"]


def bootstrapped(**options):
    options = {"replicates": 100, "metrics": [*BUILT_IN, "brier"]} | options
    return ff.evaluate(TRUTH, y_score=SCORES, interval="bootstrap", **options)


def draws(seed, units, replicates):
    resampler = Resampler(Sampling(units), replicates, seed)
    return np.array([resampler.replicate(number).counts for number in range(replicates)]).astype(int)


def test_the_seed_decides():
    assert bootstrapped(seed=5) == bootstrapped(seed=5)
    assert bootstrapped(seed=5)["roc_auc"].low != bootstrapped(seed=6)["roc_auc"].low


@pytest.mark.parametrize("design", DESIGNS)
def test_threads_change_nothing(design, monkeypatch):
    results = []
    for threads in "13":
        monkeypatch.setenv("FOURFOLD_THREADS", threads)
        results.append(bootstrapped(**design))
    assert results[0] == results[1]


@pytest.mark.parametrize("design", DESIGNS)
def test_the_fast_path_equals_the_general_one(design, monkeypatch):
    monkeypatch.setattr(bootstrap, "FEWEST_EVENTS", 0)
    fast, general = bootstrapped(metrics=BUILT_IN, **design), bootstrapped(metrics=OWN, **design)
    assert_same_limits(dict(zip(BUILT_IN, general.values(), strict=True)), fast)
    assert {estimate.method for estimate in (*fast.values(), *general.values())} == {"bootstrap"}


def test_a_replicate_is_the_rows_repeated():
    seen = []
    bootstrapped(metrics={"seen": lambda ranked: seen.append(ranked) or 0.0}, replicates=3, seed=9)
    for ranked, counts in zip(seen[1:], draws(9, 300, 3), strict=True):
        assert ranked == ff.ranking(TRUTH.repeat(counts), SCORES.repeat(counts))


@pytest.mark.parametrize("design", DESIGNS)
def test_the_width_agrees_with_the_formula(design):
    by_formula = ff.evaluate(TRUTH, y_score=SCORES, interval="delong", **design)["roc_auc"]
    found = bootstrapped(metrics="roc_auc", replicates=2000, **design)["roc_auc"]
    assert found.high - found.low == pytest.approx(by_formula.high - by_formula.low, rel=0.08)


def test_one_sort_serves_the_value_and_one_all_replicates(monkeypatch):
    sorts, split = [], kernels._split
    monkeypatch.setattr(kernels, "_split", lambda *a, **k: sorts.append(1) or split(*a, **k))
    bootstrapped(metrics=["roc_auc", "ks", "f1", OWN["own_auc"]], weights=WEIGHTS)
    assert len(sorts) == 2


def test_models_share_their_draws():
    models = {"old": SCORES, "new": OTHER}
    by_formula = ff.compare(TRUTH, y_score=models, metrics="roc_auc")["new"]["roc_auc"]
    found = ff.compare(TRUTH, y_score=models, metrics="roc_auc", interval="bootstrap")["new"]["roc_auc"]
    assert found.method == "bootstrap"
    assert found.high - found.low == pytest.approx(by_formula.high - by_formula.low, rel=0.1)


def test_percentiles_leave_out_undefined_replicates():
    assert percentiles(np.append(np.arange(1.0, 1000), math.nan), 0.95) == (25, 975)


def test_draws_are_poisson():
    found = np.bincount(draws(0, 4000, 500).ravel().clip(max=8))
    chances = np.append(stats.poisson.pmf(range(8), 1), stats.poisson.sf(7, 1))
    assert stats.chisquare(found, chances * found.sum()).pvalue > 1e-3


@pytest.mark.parametrize("lag", [1, 2, 64])
@pytest.mark.parametrize("across", ["units", "replicates", "seeds"])
def test_neighbouring_draws_are_independent(across, lag):
    first = draws(0, 2000, 256).clip(max=4)
    second = {"units": np.roll(first, lag, 1), "replicates": np.roll(first, lag, 0)}.get(across)
    second = draws(lag, 2000, 256).clip(max=4) if second is None else second
    assert stats.chi2_contingency(np.bincount((5 * first + second).ravel()).reshape(5, 5)).pvalue > 1e-3


@pytest.mark.parametrize("of_units", [False, True])
def test_no_pair_of_replicates_or_units_is_correlated(of_units):
    found = draws(1, 300, 6000).T if of_units else draws(1, 6000, 300)
    errors = np.corrcoef(found)[np.triu_indices(300, 1)] * math.sqrt(6000)
    assert errors.std() == pytest.approx(1, abs=0.02)
    assert np.abs(errors).max() < 5.5
