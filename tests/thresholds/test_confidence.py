"""Choices with confidence: against exact binomial results, and in repeated samples."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

import fourfold as ff
from benchmarks.simulation import thresholds as simulation
from fourfold.results.summary import core_of
from fourfold.thresholds import cuts
from fourfold.uncertainty import guarantees

GOALS = [{"min_precision": 0.8}, {"min_recall": 0.8}, {"min_specificity": 0.9}, {"max_alert_rate": 0.2}]


def sample(rows, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < 0.3
    return truth, rng.normal(size=rows) + 2.5 * truth


def sure(ranking, **goal):
    return ranking.choose_threshold(**goal, confidence=0.95)


def most_errors(trials, rate, risk=0.05):
    """The most errors at which the exact binomial test still shows a lower rate."""
    return int((stats.binom.cdf(np.arange(trials), trials, rate) <= risk).sum()) - 1


@pytest.mark.parametrize("rows", [150, 1000, 100_000])
def test_monotone_goals_use_the_exact_order_statistic(rows):
    truth, scores = sample(rows)
    ranking, positives, negatives = ff.ranking(truth, scores), np.sort(scores[truth]), np.sort(scores[~truth])

    def recall_at(threshold):
        return (positives >= threshold).sum()

    missed = most_errors(len(positives), 0.1)
    assert sure(ranking, min_recall=0.9).confusion.fp == (negatives >= positives[missed]).sum()
    first_barred = negatives[-1 - most_errors(len(negatives), 0.1)]
    assert sure(ranking, min_specificity=0.9).confusion.tp == recall_at(first_barred)
    last_allowed = np.sort(scores)[-most_errors(rows, 0.2)]
    assert sure(ranking, max_alert_rate=0.2).confusion.tp == recall_at(last_allowed)
    assert sure(ranking, max_alerts=rows // 5).threshold == sure(ranking, max_alert_rate=0.2).threshold


def test_recall_of_90_percent_takes_29_positives():
    # 0.9**29 < 0.05 < 0.9**28, and 0.05**(1/28) is 0.8985.
    def perfect(positives):
        return ff.ranking([0] + [1] * positives, np.arange(positives + 1))

    assert sure(perfect(29), min_recall=0.9).threshold == 1
    with pytest.warns(ff.UnmetGoalWarning, match=r"support is recall >= 0\.89, at 1\."):
        assert math.isnan(sure(perfect(28), min_recall=0.9).threshold)


@pytest.mark.parametrize("goal", ["min_precision", "min_recall", "min_specificity"])
def test_no_sample_proves_perfection_and_the_offer_instead_can_be_had(goal):
    ranking = ff.ranking(*sample(1000))
    with pytest.warns(ff.UnmetGoalWarning) as caught:
        choice = sure(ranking, **{goal: 1})
    offer = float(str(caught[0].message).rpartition(">= ")[2].partition(",")[0])
    assert 0.9 < offer < 1
    assert sure(ranking, **{goal: offer}).threshold == choice.closest_threshold


def test_a_model_that_is_always_wrong_gets_an_answer():
    with pytest.warns(ff.UnmetGoalWarning):
        assert not sure(ff.ranking([0, 1], [1, 0]), min_precision=0.9).met


def test_two_constraints_share_the_risk():
    truth, scores = sample(3000)
    choice = sure(ff.ranking(truth, scores), min_recall=0.5, min_specificity=0.9)
    barred = np.sort(scores[~truth])[-1 - most_errors((~truth).sum(), 0.1, risk=0.025)]
    assert choice.confusion.tp == (scores[truth] > barred).sum()


@pytest.mark.parametrize("goal", GOALS)
def test_the_same_information_gives_the_same_choice(goal):
    truth, scores = sample(1000)
    plain, rows = sure(ff.ranking(truth, scores), **goal).threshold, np.arange(1000)
    copies = np.repeat(rows, 5)
    for same in (
        ff.ranking(truth, scores, weights=np.full(1000, 1e-150 / 3)),
        ff.ranking(truth, scores, cluster=rows),
        ff.ranking(truth[copies], scores[copies], cluster=copies),
        ff.ranking(truth, scores, counts=np.full(1000, 5), cluster=rows),
        ff.ranking(truth[:400], scores[:400]) + ff.ranking(truth[400:], scores[400:]),
    ):
        assert sure(same, **goal).threshold == plain
    counted = sure(ff.ranking(truth, scores, counts=np.full(1000, 5)), **goal).threshold
    assert counted == sure(ff.ranking(truth[copies], scores[copies]), **goal).threshold != plain


def test_an_unseen_false_positive_is_as_heavy_as_the_other_negatives():
    truth = np.arange(400) >= 200
    assert sure(ff.ranking(truth, np.arange(400)), min_precision=0.9).met
    with pytest.warns(ff.UnmetGoalWarning):
        sure(ff.ranking(truth, np.arange(400), weights=np.where(truth, 1, 50)), min_precision=0.9)


def evidence_of(ranking, good, bad):
    every = cuts.TableCuts(core_of(ranking))
    return cuts.evidence_at(every, good, bad, np.arange(every.blocks + 1))


def test_down_sampled_precision_has_the_exact_conditional_test():
    truth, scores = sample(300)
    ranking = ff.ranking(truth, scores, weights=np.where(truth, 1, 4))
    tp = np.cumsum(truth[np.argsort(-scores)])
    # Of the sampled rows, a precision of 0.8 leaves 0.8 positives to 0.2 / 4 negatives.
    expected = stats.binom.sf(tp - 1, np.arange(1, 301), 0.8 / 0.85)
    found = evidence_of(ranking, "tp", "fp").p_values(0.8, np.arange(1, 301))
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_sums_over_clusters_are_those_of_a_recount(monkeypatch):
    monkeypatch.setattr(cuts, "SPAN_BLOCKS", 16)
    rng, (truth, scores) = np.random.default_rng(1), sample(200)
    scores, weights, clusters = scores.round(1), rng.uniform(1, 3, 200), rng.integers(0, 25, 200)
    table = core_of(ff.ranking(truth, scores, weights=weights, cluster=clusters))
    found = cuts.TableCuts(table).cluster_grams(np.arange(len(table.scores) + 1), 1.0)
    for cut, threshold in enumerate([math.inf, *np.unique(scores)[::-1]]):
        cells = np.where(scores >= threshold, np.where(truth, "tp", "fp"), np.where(truth, "fn", "tn"))
        totals = np.array(
            [np.bincount(clusters, weights * (cells == each)) for each in ("tp", "fp", "fn", "tn")]
        )
        np.testing.assert_allclose(found[cut], totals @ totals.T, atol=1e-9)


def chance_of_any_rejection(first, last, chance, level):
    """Exactly, by following the number of failures before each success."""
    failures = np.arange(int(last * (1 - chance) / chance) + 2)
    alive, rejected = (failures == 0) * 1.0, 0.0
    for successes in range(1, last + 1):
        alive = lfilter([chance], [1, chance - 1], alive)
        if successes >= first:
            # One more failure than SciPy's quantile would not pass; the quantile itself may.
            edge = int(stats.nbinom.ppf(level, successes, chance))
            edge += stats.nbinom.cdf(edge, successes, chance) <= level
            rejected += alive[:edge].sum()
            alive[:edge] = 0
    return rejected


@pytest.mark.parametrize("risk", [0.3, 0.05, 0.01])
@pytest.mark.parametrize("start", [0, 0.3, 0.9])
@pytest.mark.parametrize(("last", "chance"), [(10, 0.01), (50, 0.1), (200, 0.5), (500, 0.9), (1000, 0.99)])
def test_the_band_spends_most_of_the_risk_and_no_more(last, chance, start, risk):
    first = int(start * last)
    level = guarantees.band_level(first, last, chance, risk)
    assert 0.45 * risk < chance_of_any_rejection(first, last, chance, level) <= risk


def test_a_long_ranking_loses_little_to_the_grid(monkeypatch):
    ranking = ff.ranking(*sample(50_000))
    on_grid = sure(ranking, min_precision=0.9).confusion.recall
    monkeypatch.setattr(guarantees, "STEPS", 50_000)
    assert on_grid == pytest.approx(sure(ranking, min_precision=0.9).confusion.recall, abs=0.001)


@pytest.mark.parametrize(
    "cell",
    [
        simulation.Cell("Fraud", simulation.FRAUD, "down-sampled", 1000),
        simulation.Cell("Common", simulation.COMMON, "plain", 400, simulation.GOALS[:2]),
        simulation.Cell("Common", simulation.COMMON, "mixed clusters", 300, simulation.GOALS[:2]),
        simulation.Cell("Poor top", simulation.POOR_TOP, "plain", 1000, (("min_precision", 0.7),)),
    ],
    ids=lambda cell: f"{cell.name}, {cell.draw}",
)
@pytest.mark.simulation
def test_the_constraint_holds_in_repeated_samples(cell):
    # 300 trials have an error of 1.3 points. The full simulation holds the bar at 94%.
    for naive, confident in cell.outcomes(seed=0, trials=300).values():
        assert naive.held < 0.65
        assert confident.held >= 0.92
        assert confident.declined < 0.25
        assert confident.gained > 0.7 * naive.gained


@pytest.mark.simulation
def test_the_search_is_allowed_for_where_every_threshold_just_fails():
    (outcomes,) = simulation.Cell("Flat", simulation.FLAT, "plain", 1000).outcomes(0, 300).values()
    assert outcomes[0].held < 0.1
    assert outcomes[1].held >= 0.94
