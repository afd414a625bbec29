"""A quick part of `python -m benchmarks.simulate`. With so few trials, the bounds allow for chance."""

import numpy as np
import pytest
from scored_rows import assert_same_limits

import fourfold as ff
from benchmarks.simulation import comparison, coverage, designs, populations, practice, trials
from benchmarks.simulation.table import Table, stream

SEED = 7
pytestmark = pytest.mark.simulation


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("FOURFOLD_THREADS", "1")


def named(chosen):
    return pytest.mark.parametrize("design", chosen, ids=lambda design: design.name)


@named([design for design in designs.SMALL if design.least])
def test_small_samples(design):
    cell, metrics = design.cells(design.positives[0])[1], designs.AREAS + coverage.COUNTS
    found = trials.coverage(cell, stream(SEED, design.name), 400, metrics=metrics)
    assert min(found[name].rate for name in designs.AREAS) >= design.least - 0.01
    assert np.mean([found[name].rate for name in coverage.COUNTS]) >= design.least - 0.01


@pytest.mark.parametrize("name", practice.DESIGNS)
def test_designs_from_practice(name):
    sample, metrics = practice.DESIGNS[name]
    found = trials.coverage(practice.Practice(sample), stream(SEED, name), 200, metrics=metrics).values()
    assert min(each.rate for each in found) >= 0.9
    assert np.median([each.ratio for each in found]) <= 1.4


def test_large_samples_are_not_over_covered():
    problem = designs.PLAIN[4].problem
    found = trials.coverage(problem, stream(SEED, "large"), 1000, metrics=designs.AREAS + coverage.COUNTS)
    assert (
        0.93
        <= min(each.rate for each in found.values())
        <= max(each.rate for each in found.values())
        <= 0.972
    )


@named([*designs.CLUSTERS[:2], *designs.CLASSES[2:7:2], designs.CLASSES[11], designs.QUERIES[0]])
def test_clusters_classes_and_queries_cover_and_are_not_too_wide(design):
    found = trials.coverage(design.problem, stream(SEED, design.name), 200, **design.options)
    assert min(each.rate for each in found.values()) >= 0.89
    assert np.median([each.ratio for each in found.values()]) <= coverage.WIDEST


def test_a_model_at_the_margin_seldom_passes():
    assert comparison.wrong_passes(40, 0.05, 0.01) <= comparison.MOST_WRONG_PASSES


@named(designs.PAIRED[1:])
def test_false_alarms(design):
    metrics = ("roc_auc", "average_precision", "accuracy")
    rates = trials.alarms(design.problem, stream(SEED, design.name), 500, metrics=metrics)
    assert 0.02 <= min(rates.values()) <= max(rates.values()) <= 0.08


def test_few_positives_raise_no_extra_alarms():
    problem = designs.Normal(populations.Population(0.05, 0.7), 4)
    assert trials.alarms(problem, stream(SEED, "few"), 400, metrics=("roc_auc",))["roc_auc"] <= 0.08


def test_ignoring_clusters_raises_false_alarms():
    problem, rng = designs.PAIRED[-1].problem, stream(SEED, "naive")
    columns, (old, new) = trials.stacked([problem.draw(rng, (0, 0)) for _ in range(100)])
    found = ff.compare(**columns | {"cluster": None}, y_score={"old": old, "new": new}, metrics="roc_auc")
    assert np.mean([part["new"]["roc_auc"].p_value < 0.05 for part in found.slices.values()]) > 0.15


@named([comparison.SLICED[1]])
def test_slice_flags(design):
    rng = stream(SEED, design.name)
    assert np.mean([comparison.flags(design, rng).any(axis=1) for _ in range(60)], axis=0).max() <= 0.09
    assert np.mean([comparison.flags(design, rng, bad=True)[:, 0] for _ in range(10)], axis=0).min() >= 0.5


@pytest.mark.parametrize("traits", [(), (2.0,), (1.0, True)])
def test_the_true_values_are_those_of_a_huge_sample(traits):
    population = populations.Population(0.2, 0.85, *traits)
    sample = populations.plain(np.random.default_rng(SEED), population, 200_000)
    options = {"threshold": population.threshold, "max_fpr": populations.MAX_FPR, "interval": None}
    found = ff.evaluate(sample.truth, y_score=sample.scores, **options)
    for name, value in (population.rank_truths() | population.count_truths()).items():
        assert found[name].value == pytest.approx(value, abs=0.004), name


def test_condensing_changes_no_interval():
    population = populations.Population(0.005, 0.9)
    sample = populations.condensed(np.random.default_rng(SEED), population, 20)
    options = {"threshold": population.threshold, "metrics": designs.AREAS + coverage.COUNTS}
    truth, scores = (each.repeat(sample.counts.astype(int)) for each in (sample.truth, sample.scores))
    # Each negative gets a score of its own again, within its gap.
    scores = scores + np.random.default_rng(0).random(len(scores)) * 1e-9
    condensed = ff.evaluate(sample.truth, y_score=sample.scores, counts=sample.counts, **options)
    assert_same_limits(condensed, ff.evaluate(truth, y_score=scores, **options))


def test_a_missed_target_is_bold_and_is_recorded_if_it_is_beyond_chance():
    table = Table("", [], trials=1000)
    shown = [table.rate("x", rate, 0.93, 0.97) for rate in (0.9, 0.925, 0.95, 0.99)]
    assert shown == ["**90.0**", "**92.5**", "95.0", "**99.0**"]
    assert [table.ratio("x", ratio, 1.4) for ratio in (1.4, 1.42, 1.6)] == ["1.40", "**1.42**", "**1.60**"]
    assert len(table.misses) == 3
