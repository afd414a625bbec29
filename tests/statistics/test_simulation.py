"""A quick part of `python -m benchmarks.simulate`. With so few trials, the bounds allow for chance."""

import numpy as np
import pytest
from scored_rows import assert_same_limits

import fourfold as ff
from benchmarks.simulation import comparison, coverage, populations, slices
from benchmarks.simulation.table import Table
from benchmarks.simulation.trials import plan_for, task_of
from fourfold.evaluation.binary import BinaryTask

pytestmark = pytest.mark.simulation

SEED = 7


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("FOURFOLD_THREADS", "1")


@pytest.mark.parametrize("design", coverage.DESIGNS, ids=lambda design: design.name)
def test_coverage(design):
    found = coverage.Cell(design, design.positives[0], design.prevalences[0], 0.9).coverage(SEED, 400)
    assert min(found[name] for name in coverage.RANKS) >= design.least - 0.01
    assert np.mean([found[name] for name in coverage.COUNTS]) >= design.least - 0.01


def test_large_samples_are_not_over_covered():
    found = coverage.Cell(coverage.DESIGNS[0], 1000, 0.5, 0.9).coverage(SEED, 1000)
    assert 0.93 <= min(found.values()) <= max(found.values()) <= 0.972


@pytest.mark.parametrize("design", [comparison.DESIGNS[place] for place in (0, 2, 4)], ids=lambda d: d.name)
def test_false_alarms(design):
    rates = comparison.false_alarms(design, SEED, 500, ["roc_auc", "average_precision", "accuracy"])
    assert 0.02 <= min(rates.values()) <= max(rates.values()) <= 0.08


def test_few_positives_raise_no_extra_alarms():
    design = comparison.Design("Plain", populations.plain, 4, 0.05, auc=0.7)
    assert comparison.false_alarms(design, SEED, 400, ["roc_auc"])["roc_auc"] <= 0.08


def test_ignoring_clusters_raises_false_alarms():
    assert comparison.false_alarms(comparison.NAIVE, SEED, 100, ["roc_auc"])["roc_auc"] > 0.15


def test_slice_flags():
    design = slices.Design("Mixed sizes", 6, (12, 40), 0.2, 100)
    assert slices.flags(design, SEED, 100).any(axis=2).mean(axis=0).max() <= 0.09
    assert slices.flags(design, SEED, 10, bad=True)[:, :, 0].mean(axis=0).min() >= 0.9


@pytest.mark.parametrize("traits", [(), (2.0,), (1.0, True)])
def test_the_true_values_are_those_of_a_huge_sample(traits):
    population = populations.Population(0.2, 0.85, *traits)
    truth, scores, _ = populations.plain(np.random.default_rng(SEED), population, 200_000)
    threshold = population.thresholds()[1]
    found = ff.evaluate(
        truth, y_score=scores, threshold=threshold, max_fpr=populations.MAX_FPR, interval=None
    )
    for name, value in (population.rank_truths() | population.count_truths(threshold)).items():
        assert found[name].value == pytest.approx(value, abs=0.004), name


def test_condensing_changes_no_interval():
    population, plan = populations.Population(0.005, 0.9), plan_for(coverage.RANKS + coverage.COUNTS)
    sample = populations.condensed(np.random.default_rng(SEED), population, 20, 1.0)
    counts = sample.sampling.counts.astype(int)
    truth, scores = sample.truth.repeat(counts), sample.scores.repeat(counts)
    # Each negative gets a score of its own again, within its gap.
    scores = scores + np.random.default_rng(0).random(len(scores)) * 1e-9
    expected = ff.evaluate(truth, y_score=scores, threshold=1.0, metrics=coverage.RANKS + coverage.COUNTS)
    assert_same_limits(BinaryTask.estimates([task_of(plan, sample, 1.0)], 0.95, "auto")[0], expected)


def test_a_missed_target_is_recorded():
    table = Table("", [])
    assert [table.checked("x", rate, 0.93, 0.97) for rate in (0.92, 0.95, 0.98)] == [
        "**92.0**",
        "95.0",
        "**98.0**",
    ]
    assert len(table.misses) == 2
